"""Matched documents as text for people."""

from tensormill.cli.views.fields import Facts, Lines, field, short_title, skipped
from tensormill.spec.wording import number_of

_FAMILIES, _MEMBERS = 10, 10
"""How many are printed, unless `top` is given."""
_HEADINGS = {
    "duplicate": "duplicates, the largest groups first",
    "reworded": "rewordings, by the share of their words in common",
    "topical": "closest in their topics",
}


def _named(document: Facts) -> str:
    return f"{document['label']}  {short_title(document.get('title') or '')}".rstrip()


def _pair(pair: Facts, shows_first: bool) -> Lines:
    copies = f" (one of {pair['copies']:,} duplicates)" if pair["copies"] > 1 else ""
    lead = f"{pair['rank']:4}  "
    if shows_first:
        yield lead + _named(pair["first"])
        lead = " " * len(lead)
    yield lead + _named(pair["second"]) + copies
    yield f"        {pair['relation']}: divergence {pair['divergence']:.3g}, overlap {pair['overlap']:.0%}"
    topics = (f"{each['topic']} ({' '.join(each['words'])}) {each['share']:.0%}" for each in pair["topics"])
    yield f"        topics: {', '.join(topics)}"
    yield f"        words: {', '.join(pair['words']) or 'none in common'}"


def _member(member: Facts) -> str:
    relation = (
        "leads" if member["leads"] else "exact" if member["exact"] else f"{int(100 * member['overlap'])}%"
    )
    parts = member["label"], member.get("date"), short_title(member.get("title", ""))
    return f"  {relation:>5}  {'  '.join(filter(None, parts))}"


def _families(result: Facts) -> Lines:
    families, top = result["families"] or [], result.get("top")
    for family in (shown := families[: None if top else _FAMILIES]):
        what = "exact copies" if family["exact"] else "documents"
        yield f"family {family['family']}: {family['size']:,} {what}"
        yield from map(_member, members := family["members"][: None if top else _MEMBERS])
        if more := family["size"] - len(members):
            yield f"         and {more:,} more"
    if more := len(families) - len(shown):
        yield f"and {more:,} more families: -o writes them all to a table"


def matches(result: Facts) -> Lines:
    are_pairs = result["found"] == "pairs"
    left_out = {"empty": result["empty"], "too short for a family": result.get("short")}
    some = " and ".join(f"{number_of(count, 'is', 'are')} {why}" for why, count in left_out.items() if count)
    yield field("documents", f"{result['documents']:,}{f', of which {some}' if some else ''}")
    if copies := result.get("duplicates"):
        yield field("duplicates", f"{copies['documents']:,} in {number_of(copies['groups'], 'group')}")
    if "families" in result:
        yield field(
            "families", "{families:,}, with {documents:,} documents".format(**result["near_duplicates"])
        )
    yield from skipped(result)
    if result.get("unknown"):
        yield field("unknown", ", ".join(result["unknown"]))
    for pair in result.get("pairs") or ():
        if pair["rank"] == 1:
            yield _HEADINGS[pair["relation"]] if are_pairs else f"nearest to {_named(pair['first'])}"
        yield from _pair(pair, are_pairs)
    if "families" in result:
        yield from _families(result)
    yield from (f"nothing matches {label}" for label in result["unmatched"])
