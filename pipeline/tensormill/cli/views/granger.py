"""Granger graphs and their clusters as text for people."""

from tensormill.cli.views.fields import Facts, Lines, ModelText, field, fitted, runs_on
from tensormill.spec.options.granger import no_edge
from tensormill.spec.wording import number_of, spelt


def _verdict(result: Facts, edges: int) -> Lines:
    if not edges:
        yield no_edge(result["tests"])


def _tests(result: Facts, edges: int) -> Lines:
    yield field("lags", result["lags"])
    if count := result.get("detrended"):
        yield field("detrended", f"{count:,} series had shifts, a trend or a season, which were taken out")
    if count := result.get("common_level"):
        yield field("common level", f"{count:,} series rise and fall together, which makes no edge")
    yield field("edges", f"{edges:,} of {result['tests']:,} tested pairs")
    if scores := result.get("stability"):
        shuffled = f"shuffled times give {scores['shuffled']:.2f}, and up to {scores['shuffled_high']:.2f}"
        yield field("stability", f"{scores['mean']:.2f} over {scores['resamples']} resamples; {shuffled}")


def _stability(item: Facts) -> str:
    return "" if item.get("stability") is None else f", stability {item['stability']:.2f}"


def _systems(result: Facts) -> Lines:
    yield from _verdict(result, result["edge_count"])
    yield from _tests(result, result["edge_count"])
    for at, (cluster, sent) in enumerate(zip(result["clusters"], result["flow"], strict=True)):
        edges = f"with {number_of(sent[at], 'edge')} within it and {sum(sent) - sent[at]:,} to other clusters"
        yield f"cluster {cluster['cluster']}, {cluster['size']:,} series, {edges}{_stability(cluster)}"
        for member in cluster["members"]:
            yield f"  {spelt(member)} drives {member['drives']:,} series{_stability(member)}"
    for split in result["splits"]:
        yield field("split", "{new} from {cluster}, saving {saving:.4g}".format(**split))
    if result["edges"]:
        yield f"strongest edges, at a false-discovery rate of {result['fdr']:g}"
    for edge in result["edges"]:
        yield "  {source} -> {target}: effect {effect:+.2f}, F {f:.1f}, q {q:.2g}".format(**edge)


def _plan(result: Facts) -> Lines:
    count, length = result["shape"]
    yield field("series", f"{result['series']:,} of {count:,}, over {length:,} times")
    lags = number_of(result["lags"], "lag")
    yield field("regressions", f"{lags} of {result['candidates']} candidates, ridge {result['ridge']:.3g}")
    yield field("resamples", result["resamples"])
    yield from runs_on(result)


def _description(model: Facts) -> Lines:
    yield from _verdict(model, model["edges"])
    yield from fitted(model, _tests(model, model["edges"]))


GRANGER = ModelText(_description, {"systems": _systems, "series plan": _plan})
