"""Pieces of text that several views use."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

from tensormill.spec.sizes import in_units
from tensormill.spec.wording import spelt

Lines = Callable[[dict[str, Any]], Iterator[str]]
Views = dict[str, Lines]
"""By a result's "kind", the function that gives its lines."""
_LISTED_WEIGHTS = 12


class ModelText(NamedTuple):
    """What the command line prints of one kind of model."""

    description: Lines
    """Of what `info` returns, the lines that follow the shape."""
    views: Mapping[str, Lines] = MappingProxyType({})
    """Of the results that only this kind gives."""


def field(name: str, value: Any) -> str:
    return f"{name:<15}{value}"


def runs_on(plan: dict[str, Any]) -> Iterator[str]:
    workers, threads = plan["workers"], f"{plan['threads']} thread(s)"
    memory = f"{in_units(plan['memory_bytes'])} of {in_units(plan['memory_limit_bytes'])}"
    yield field("runs on", f"{workers} worker(s) of {threads}" if workers else threads)
    yield field("memory", f"up to {memory} a worker" if workers else f"up to {memory}")


def ranked(modes: dict[str, list[dict[str, Any]]], key: str, pattern: str) -> Iterator[str]:
    width = max(map(len, modes))
    for name, items in modes.items():
        for at, item in enumerate(items):
            yield f"  {'' if at else name:<{width}}  {item[key]:{pattern}}  {spelt(item)}"


def heading(noun: str, component: dict[str, Any]) -> str:
    drift = "" if component["drift"] is None else f", drift {component['drift']:.3f}"
    return f"{noun} {component['component']}, weight {component['weight']:.5g}{drift}"


def notes(result: dict[str, Any]) -> Iterator[str]:
    return (f"note: {warning}" for warning in result["warnings"])


def sweeps(model: dict[str, Any]) -> str:
    return field(
        "sweeps", f"{model['sweeps']} ({'converged' if model['converged'] else 'stopped at max_iter'})"
    )


def fitted(model: dict[str, Any], particulars: Iterable[str] = ()) -> Iterator[str]:
    """Yield what is said of any fit, around the `particulars` of its kind."""
    if "relative_error" in model:
        yield field("relative error", f"{model['relative_error']:.6f}")
        yield sweeps(model)
    yield from particulars
    if resumed := model.get("resumed_from"):
        yield field("resumed", f"after sweep {resumed['sweep']} of start {resumed['start'] + 1}")
    if "drift" in model:
        pairs = zip(model["component_ids"], model["drift"], strict=True)
        yield field(
            "drift", ", ".join(f"{id_}: {'new' if drift is None else f'{drift:.3f}'}" for id_, drift in pairs)
        )
        if retired := model["retired_component_ids"]:
            yield field("retired", ", ".join(map(str, retired)))
    weights = [f"{weight:.5g}" for weight in model["weights"]]
    yield field(
        "weights", " ".join(weights[:_LISTED_WEIGHTS]) + (" ..." if len(weights) > _LISTED_WEIGHTS else "")
    )


def skipped(result: dict[str, Any]) -> Iterator[str]:
    return (field("skipped", f"{count:,}: {reason}") for reason, count in result.get("skipped", {}).items())
