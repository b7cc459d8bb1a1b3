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
            yield f"  {'' if at else name:<{width}}  {item[key]:{pattern}}  {item['label']}"
