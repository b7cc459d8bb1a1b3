"""The options that choose the part of a tensor to fit."""

from collections.abc import Iterable, Mapping
from datetime import date
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from tensormill.spec.options.base import KeyedByMode, Names, NamesModes, Options, Repeatable, as_list

SPAN = ".."
"""Between the ends of a range of times or numbers."""


def _text(label: Any) -> str:
    if isinstance(label, slice):
        if label.step is not None:
            raise ValueError("a slice takes no step")
        return SPAN.join("" if end is None else _text(end) for end in (label.start, label.stop))
    return label.isoformat() if isinstance(label, date) else str(label)


def _by_mode(given: Any) -> Any:
    """Return the labels of each mode, from `MODE=LABEL` items or a mapping."""
    labels: dict[str, list[str]] = {}
    if isinstance(given, Mapping):
        for mode, wanted in given.items():
            is_list = isinstance(wanted, Iterable) and not isinstance(wanted, str)
            labels[str(mode)] = list(map(_text, wanted if is_list else [wanted]))
        return labels or None
    if not isinstance(items := as_list(given), list | tuple):
        return given
    for item in items:
        mode, equals, label = (part.strip() for part in str(item).partition("="))
        if not (mode and equals):
            raise ValueError("write each as MODE=LABEL")
        labels.setdefault(mode, []).append(label)
    return labels or None


Where = Annotated[dict[str, tuple[str, ...]] | None, BeforeValidator(_by_mode), Repeatable]


class SelectionOptions(Options):
    where: Annotated[Where, KeyedByMode] = Field(
        None,
        description="Keep only these rows of a mode: MODE=LABEL, or for times and numbers MODE=FIRST..LAST, "
        "where both ends are included and either may be left out. A period such as 2024-03 takes the bins "
        "that begin in it.",
    )
    sum: Annotated[Names | None, NamesModes] = Field(None, description="Sum over these modes, after where.")

    @property
    def step(self) -> dict[str, Any]:
        """Those of these two options that are given."""
        given = self.model_dump(mode="json", include={"where", "sum"})
        return {name: value for name, value in given.items() if value}
