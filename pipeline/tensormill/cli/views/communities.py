"""Communities as text for people."""

from tensormill.cli.views.cp import matched_rows_of
from tensormill.cli.views.fields import Facts, Lines, ModelText, field, fitted, ranked
from tensormill.spec.wording import spelt


def _scores(scores: Facts | None) -> Lines:
    if scores:
        agreement = "{nmi:.3f}, and accuracy {accuracy:.3f}, against {groups:,} groups".format(**scores)
        left_out = "{unlabelled:,} with no label and {unknown:,} not in the graph".format(**scores)
        yield field("NMI", agreement)
        yield field("scored", f"{scores['labelled']:,} nodes; left out are {left_out}")


def _graph(result: Facts) -> Lines:
    yield field("edges", "{edges:,}, and {self_loops:,} self-loops left out".format(**result))
    if "features" in result:
        yield field("features", matched_rows_of(result["features"]))
    yield field("modularity", f"{result['modularity']:.3f}")
    yield field("umbrella", f"{result['umbrella']:,} nodes")
    yield from _scores(result.get("scores"))


def _communities(result: Facts) -> Lines:
    for community in result["communities"]:
        yield "community {community}, {size:,} nodes".format(**community)
        yield from ranked({"influence": community["views"]}, "influence", "4.2f")
        yield from ranked({"members  ": community["members"]}, "membership", "4.2f")
    umbrella = result["umbrella"]
    yield f"umbrella, {umbrella['size']:,} nodes"
    yield from (f"  {spelt(node)}" for node in umbrella["members"])
    yield from _scores(result["scores"])


COMMUNITIES = ModelText(lambda model: fitted(model, _graph(model)), {"communities": _communities})
