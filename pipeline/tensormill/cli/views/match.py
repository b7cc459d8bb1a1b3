"""Matched documents as text for people."""

from tensormill.cli.views.fields import Facts, Lines, field, short_title, skipped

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


def matches(result: Facts) -> Lines:
    are_pairs = result["found"] == "pairs"
    empty = f", of which {result['empty']:,} are empty" if result["empty"] else ""
    yield field("documents", f"{result['documents']:,}{empty}")
    yield field("duplicates", "{documents:,} in {groups:,} group(s)".format(**result["duplicates"]))
    yield from skipped(result)
    if result.get("unknown"):
        yield field("unknown", ", ".join(result["unknown"]))
    for pair in result["pairs"] or ():
        if pair["rank"] == 1:
            yield _HEADINGS[pair["relation"]] if are_pairs else f"nearest to {_named(pair['first'])}"
        yield from _pair(pair, are_pairs)
    yield from (f"nothing matches {label}" for label in result["unmatched"])
