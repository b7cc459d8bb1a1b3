"""Collections in several languages, and clusters of documents, as text for people."""

from collections.abc import Iterator
from typing import Any

from tensormill.cli.views.fields import ModelText, Views, field, written
from tensormill.cli.views.retrieval import listed


def _collection(result: dict[str, Any]) -> Iterator[str]:
    for name, own in result["languages"].items():
        centred = (
            "centred"
            if own["centred"]
            else "too few for a mean of their own"
            if result["centre"]
            else "uncentred"
        )
        yield field(
            name,
            f"{own['documents']:,} document(s), {centred}; {own['known_share']:.1%} of their words are known",
        )
        if own["unknown"]:
            yield field("  unknown", ", ".join(own["unknown"][:10]))
    if lacking := result["shape"][1] - sum(own["documents"] for own in result["languages"].values()):
        yield field("no vector", f"{lacking:,} document(s) have no word that the model knows")


def _translations(result: dict[str, Any]) -> Iterator[str]:
    def line(name: str, scores: dict[str, Any]) -> str:
        return field(name, "   ".join(f"{scores[own]:.3f}" for own in ("p1", "p0", "mp5")))

    yield field("queries", f"{result['queries']:,} of {result['documents']:,} documents")
    yield field("", "P1      P0      MP5")
    yield line("overall", result)
    yield line("uncentred", result["uncentred"])
    yield from (line(f"{pair['from']} to {pair['to']}", pair) for pair in result["pairs"])
    if result["best_mp5"] < 1:
        yield field(
            "note", f"with under five versions of a document, MP5 is at most {result['best_mp5']:.3f}"
        )
    yield from written(result)


def _clusters(result: dict[str, Any]) -> Iterator[str]:
    for own in result["clusters"]:
        languages = ", ".join(f"{name} {count:,}" for name, count in own["languages"].items())
        yield f"cluster {own['cluster']}, {own['documents']:,} document(s)" + f" ({languages})" * bool(
            languages
        )
        yield "  " + " ".join(own["words"])
        yield from listed(own["central"], "  ")
    if result["unclustered"]:
        yield f"{result['unclustered']:,} document(s) have no known word, and are given cluster 0"
    yield from written(result)


COLLECTION = ModelText(_collection)
VIEWS: Views = {"translations": _translations, "clusters": _clusters}
