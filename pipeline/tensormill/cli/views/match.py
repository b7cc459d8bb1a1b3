"""Matched documents as text for people."""

from collections.abc import Iterator
from typing import Any

from tensormill.cli.views.fields import Views, field, skipped

_TITLE_LENGTH = 80
_HEADINGS = {
    "duplicate": "duplicates, the largest groups first",
    "reworded": "rewordings, by the share of their words in common",
    "topical": "closest in their topics",
}


def _named(document: dict[str, Any]) -> str:
    title = " ".join(str(document.get("title") or "").split())[:_TITLE_LENGTH]
    return f"{document['label']}  {title}".rstrip()


def _pair(pair: dict[str, Any], shows_first: bool) -> Iterator[str]:
    copies = f" (one of {pair['copies']:,} duplicates)" if pair["copies"] > 1 else ""
    lead = f"{pair['rank']:4}  "
    if shows_first:
        yield lead + _named(pair["first"])
        lead = " " * len(lead)
    yield lead + _named(pair["second"]) + copies
    yield f"        {pair['relation']}: divergence {pair['divergence']:.3g}, overlap {pair['overlap']:.0%}"
    topics = (
        f"{topic['topic']} ({' '.join(topic['words'])}) {topic['share']:.0%}" for topic in pair["topics"]
    )
    yield f"        topics: {', '.join(topics)}"
    yield f"        words: {', '.join(pair['words']) or 'none in common'}"


def _matches(result: dict[str, Any]) -> Iterator[str]:
    empty, twins, are_pairs = result["empty"], result["duplicates"], result["found"] == "pairs"
    yield field(
        "documents", f"{result['documents']:,}" + (f", of which {empty:,} are empty" if empty else "")
    )
    yield field("duplicates", f"{twins['documents']:,} in {twins['groups']:,} group(s)")
    yield from skipped(result)
    if result.get("unknown"):
        yield field("unknown", ", ".join(result["unknown"]))
    for pair in result["pairs"] or ():
        if pair["rank"] == 1:
            yield _HEADINGS[pair["relation"]] if are_pairs else f"nearest to {_named(pair['first'])}"
        yield from _pair(pair, are_pairs)
    yield from (f"nothing matches {label}" for label in result["unmatched"])


VIEWS: Views = {"matches": _matches}
