"""Communities as text for people."""

from tensormill.cli.views.cp import matched_rows_of
from tensormill.cli.views.fields import Facts, Lines, ModelText, field, fitted, ranked
from tensormill.spec.options.communities import STABLE, instability
from tensormill.spec.wording import number_of, spelt


def _scores(scores: Facts | None) -> Lines:
    if scores:
        agreement = "{nmi:.3f}, and accuracy {accuracy:.3f}, against {groups:,} groups".format(**scores)
        left_out = "{unlabelled:,} with no label and {unknown:,} not in the graph".format(**scores)
        yield field("NMI", agreement)
        yield field("scored", f"{scores['labelled']:,} nodes; left out are {left_out}")


def _verdict(result: Facts) -> Lines:
    if caution := instability(result.get("stability")):
        yield caution


def _stability(stability: Facts | None) -> Lines:
    if stability:
        others = number_of(stability["starts"], "other attempt")
        yield field("agreement", f"{stability['agreement']:.2f}, with the best {others}")
        shaky = [number for number, share in enumerate(stability["communities"], 1) if share < STABLE]
        if shaky:
            yield field("", f"under {STABLE} for community {', '.join(map(str, shaky))}")


def _in_no_community(count: int) -> str:
    return f"{number_of(count, 'node is', 'nodes are')} in no community"


def _graph(result: Facts) -> Lines:
    loops = number_of(result["self_loops"], "self-loop was", "self-loops were")
    yield field("edges", f"{result['edges']:,}, and {loops} left out")
    if "features" in result:
        yield field("features", matched_rows_of(result["features"]))
    if "method" in result:
        yield field("found by", result["method"])
    yield from _stability(result.get("stability"))
    yield field("modularity", f"{result['modularity']:.3f}")
    yield field("umbrella", _in_no_community(result["umbrella"]))
    yield from _scores(result.get("scores"))


def _communities(result: Facts) -> Lines:
    yield from _verdict(result)
    for community in result["communities"]:
        heading = "community {community}, {size:,} nodes".format(**community)
        if (agreement := community["agreement"]) is not None:
            heading += f", agreement {agreement:.2f}" + (" (unstable)" if agreement < STABLE else "")
        yield heading
        yield from ranked({"influence": community["views"]}, "influence", "4.2f")
        yield from ranked({"members  ": community["members"]}, "membership", "4.2f")
    umbrella = result["umbrella"]
    yield f"umbrella: {_in_no_community(umbrella['size'])}"
    yield from (f"  {spelt(node)}" for node in umbrella["members"])
    yield from _stability(result["stability"])
    yield from _scores(result["scores"])


def _description(model: Facts) -> Lines:
    yield from _verdict(model)
    yield from fitted(model, _graph(model))


COMMUNITIES = ModelText(_description, {"communities": _communities})
