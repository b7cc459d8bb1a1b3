"""Communities as text for people."""

from collections.abc import Iterator
from typing import Any

from tensormill.cli.views.cp import matched_rows_of
from tensormill.cli.views.fields import ModelText, field, fitted, notes, ranked
from tensormill.spec.wording import spelt


def _scores(scores: dict[str, Any] | None) -> Iterator[str]:
    if scores:
        yield field(
            "NMI", "{nmi:.3f}, and accuracy {accuracy:.3f}, against {groups:,} groups".format(**scores)
        )
        counts = (
            "{labelled:,} nodes; left out are {unlabelled:,} with no label and {unknown:,} not in the graph"
        )
        yield field("scored", counts.format(**scores))


def _graph(result: dict[str, Any]) -> Iterator[str]:
    yield field("edges", "{edges:,}, and {self_loops:,} self-loops left out".format(**result))
    if "features" in result:
        yield field("features", matched_rows_of(result["features"]))
    yield field("modularity", f"{result['modularity']:.3f}")
    yield field("umbrella", f"{result['umbrella']:,} nodes")
    yield from _scores(result.get("scores"))


def _communities(result: dict[str, Any]) -> Iterator[str]:
    for community in result["communities"]:
        yield "community {community}, {size:,} nodes".format(**community)
        yield from ranked({"influence": community["views"]}, "influence", "4.2f")
        yield from ranked({"members  ": community["members"]}, "membership", "4.2f")
    umbrella = result["umbrella"]
    yield f"umbrella, {umbrella['size']:,} nodes"
    yield from (f"  {spelt(node)}" for node in umbrella["members"])
    yield from _scores(result["scores"])
    yield from notes(result)


COMMUNITIES = ModelText(lambda model: fitted(model, _graph(model)), {"communities": _communities})
