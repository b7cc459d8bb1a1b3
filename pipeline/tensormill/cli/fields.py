"""Pieces of text that several views use."""

from collections.abc import Callable, Iterator
from typing import Any

Views = dict[str, Callable[[dict[str, Any]], Iterator[str]]]
"""By a result's "kind", the function that gives its lines."""


def field(name: str, value: Any) -> str:
    return f"{name:<15}{value}"


def ranked(modes: dict[str, list[dict[str, Any]]], key: str, pattern: str) -> Iterator[str]:
    width = max(map(len, modes))
    for name, items in modes.items():
        for at, item in enumerate(items):
            yield f"  {'' if at else name:<{width}}  {item[key]:{pattern}}  {spelt(item)}"


def spelt(item: dict[str, Any]) -> str:
    """A row as people know it: a word and not its stem, an address with its owner's name."""
    name = f" ({item['name']})" if "name" in item else ""
    return (f"{item['slice']}: " if "slice" in item else "") + f"{item.get('word', item['label'])}{name}"


def heading(noun: str, component: dict[str, Any]) -> str:
    drift = "" if component["drift"] is None else f", drift {component['drift']:.3f}"
    return f"{noun} {component['component']}, weight {component['weight']:.5g}{drift}"


def notes(result: dict[str, Any]) -> Iterator[str]:
    return (f"note: {warning}" for warning in result["warnings"])
