"""Pieces of text that several views use."""

from collections.abc import Callable, Iterator
from typing import Any

from tensormill.spec.sizes import in_units
from tensormill.spec.wording import spelt

Views = dict[str, Callable[[dict[str, Any]], Iterator[str]]]
"""By a result's "kind", the function that gives its lines."""


def field(name: str, value: Any) -> str:
    return f"{name:<15}{value}"


def runs_on(plan: dict[str, Any]) -> Iterator[str]:
    workers, threads = plan["workers"], f"{plan['threads']} thread(s)"
    memory = f"{in_units(plan['memory_bytes'])} of {in_units(plan['memory_limit_bytes'])}"
    yield field("runs on", f"{workers} worker(s) of {threads}" if workers else threads)
    yield field("memory", f"up to {memory}" + " a worker" * bool(workers))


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


def written(result: dict[str, Any]) -> Iterator[str]:
    if table := result.get("table"):
        yield f"wrote {table['rows']:,} rows to {table['file']}"
