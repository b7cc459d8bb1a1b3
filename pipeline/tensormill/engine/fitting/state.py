"""What an algorithm carries from one sweep to the next, and the lazy values in it."""

from collections.abc import Iterator, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, dataclass_transform

from tensormill.engine.arrays.blocks import PerStrip
from tensormill.engine.arrays.panels import Panels
from tensormill.engine.execution.executor import Executor
from tensormill.engine.execution.graph import Node

SAVED_TYPES: dict[str, type["Saved"]] = {}
"""A checkpoint can name only these, so reading one imports and runs nothing."""


@dataclass_transform(eq_default=False)
class Saved:
    """Base of the dataclasses that a checkpoint holds.

    A field is `Panels`, a `PerStrip`, a Node, an array, a plain value, a `Saved`, or a list or dict of those.
    """

    def __init_subclass__(cls) -> None:
        dataclass(eq=False)(cls)
        SAVED_TYPES[cls.saved_name()] = cls

    @classmethod
    def saved_name(cls) -> str:
        return f"{cls.__module__}.{cls.__qualname__}"


class State(Saved):
    """All that the next sweep needs."""

    _: KW_ONLY
    metrics: Node | None = None
    """After a sweep, a dict of numbers with an "objective" to be minimised.

    If it has a "residual", that must come within `tol`, and not the objective's change.
    """


def lazy_items(value: Any) -> Iterator[Node | Panels | PerStrip]:
    if isinstance(value, Node | Panels | PerStrip):
        yield value
    elif isinstance(value, Saved):
        yield from lazy_items(vars(value))
    elif isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from lazy_items(item)


def nodes_of(value: Any) -> list[Node]:
    return [node for item in lazy_items(value) for node in ([item] if isinstance(item, Node) else item.parts)]


def gather(value: Any, executor: Executor) -> Any:
    """Return `value`, with each lazy item in it computed and brought to the caller."""
    if isinstance(value, list | tuple):
        executor.compute(nodes_of(value), "result")
        return [gather(item, executor) for item in value]
    if isinstance(value, Panels):
        return value.fetched(executor)
    parts = executor.fetch(*nodes_of(value), name="result")
    return parts if isinstance(value, PerStrip) else parts[0] if parts else value
