"""Pieces of text that several views use."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

from tensormill.spec.explained import account, explained
from tensormill.spec.wording import in_units, number_of, spelt

Facts = dict[str, Any]
"""A result, or a part of one."""
Lines = Iterator[str]
View = Callable[[Facts], Lines]
_LISTED_WEIGHTS = 12
_TITLE_LENGTH = 80


class ModelText(NamedTuple):
    """What the command line prints of one kind of model."""

    description: View
    """Of what `info` returns, the lines that follow the shape."""
    views: Mapping[str, View] = MappingProxyType({})
    """Of the results that only this kind of model gives, by their "kind"."""


def field(name: str, value: Any) -> str:
    return f"{name:<15}{value}"


def runs_on(plan: Facts) -> Lines:
    workers, threads = plan["workers"], number_of(plan["threads"], "thread")
    memory = f"{in_units(plan['memory_bytes'])} of {in_units(plan['memory_limit_bytes'])}"
    yield field("runs on", f"{number_of(workers, 'worker')} of {threads}" if workers else threads)
    if (sweeping := plan.get("sweeping_workers", workers)) < workers:
        yield field("sweeps on", f"{sweeping} of them, since more would be slower")
    yield field("memory", f"up to {memory} a worker" if workers else f"up to {memory}")
    for number, (what, size) in enumerate(plan.get("whole_copies", {}).items()):
        yield field("" if number else "each worker", f"holds all of {what} ({in_units(size)})")


def ranked(modes: dict[str, list[Facts]], key: str, pattern: str) -> Lines:
    width = max(map(len, modes))
    for name, items in modes.items():
        for at, item in enumerate(items):
            yield f"  {'' if at else name:<{width}}  {item[key]:{pattern}}  {spelt(item)}"


def heading(noun: str, component: Facts) -> str:
    drift = "" if component["drift"] is None else f", drift {component['drift']:.3f}"
    title = f"{noun} {component['component']}, weight {component['weight']:.5g}{drift}"
    return f"{title}: {said}" if (said := "; ".join(account(component))) else title


def short_title(title: object) -> str:
    return " ".join(str(title).split())[:_TITLE_LENGTH]


def sweeps(model: Facts) -> str:
    ending = "converged" if model["converged"] else "stopped at max_iter"
    return field("sweeps", f"{model['sweeps']} ({ending})")


def fitted(model: Facts, particulars: Iterable[str] = ()) -> Lines:
    """Yield what is said of any fit, around the `particulars` of its kind."""
    if "relative_error" in model:
        yield field("explains", explained(model))
        yield field("relative error", f"{model['relative_error']:.6f}")
        yield sweeps(model)
    yield from particulars
    if resumed := model.get("resumed_from"):
        yield field("resumed", f"after sweep {resumed['sweep']} of start {resumed['start'] + 1}")
    if "drift" in model:
        drifts = ("new" if drift is None else f"{drift:.3f}" for drift in model["drift"])
        yield field("drift", ", ".join(map("{}: {}".format, model["component_ids"], drifts)))
        if retired := model["retired_component_ids"]:
            yield field("retired", ", ".join(map(str, retired)))
    weights = " ".join(f"{weight:.5g}" for weight in model["weights"][:_LISTED_WEIGHTS])
    yield field("weights", weights + (" ..." if len(model["weights"]) > _LISTED_WEIGHTS else ""))


def skipped(result: Facts) -> Lines:
    return (field("skipped", f"{count:,}: {reason}") for reason, count in result.get("skipped", {}).items())
