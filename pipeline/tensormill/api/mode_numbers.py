"""Refusing modes that a Python caller gives by number.

`factors` counts modes from 0, as NumPy does, and the command line from 1, so a 1 could be either.
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from numbers import Integral
from typing import Any

from tensormill.api.arrays.from_arrays import describe_modes
from tensormill.api.labelled import Labelled
from tensormill.api.opening import opened
from tensormill.spec.errors import InputError
from tensormill.spec.options.base import KeyedByMode, NamesModes, marked
from tensormill.spec.registry import Command


def refuse_mode_numbers(command: Command, source: Any, given: Mapping[str, Any]) -> None:
    references = {name: given.get(name) for name in marked(command.options, NamesModes)}
    for name in marked(command.options, KeyedByMode):
        if isinstance(given.get(name), Mapping):
            references[name] = list(given[name])
    for name, value in references.items():
        if (number := next(_numbers(value), None)) is not None:
            names = () if command.writes == "tensor" else _mode_names(source)
            raise InputError(f"{name}: give modes by name, since {_readings(number, names)}")


def _numbers(value: Any) -> Iterator[int]:
    if isinstance(value, Integral) and not isinstance(value, bool):
        yield int(value)
    elif isinstance(value, Iterable) and not isinstance(value, str):
        for item in value:
            yield from _numbers(item)


def _mode_names(source: Any) -> tuple[str, ...]:
    """Return the names that the source's modes have or would get, without reading its entries."""
    with suppress(InputError):
        if isinstance(subject := opened(source), Labelled):
            return subject.modes
        return tuple(mode.name for mode in describe_modes(getattr(subject, "shape", ()), None, None))
    return ()


def _readings(number: int, names: tuple[str, ...]) -> str:
    if not names:
        return f"{number} could count from 0 or from 1; the text '{number}' counts from 1"
    readings = []
    if 1 <= number <= len(names):
        readings.append(f"{names[number - 1]!r} if counted from 1, as on the command line")
    if -len(names) <= number < len(names):
        readings.append(f"{names[number]!r} if counted from 0, as in `factors`")
    return f"{number} is {', and '.join(readings) or 'no mode'}; the modes are {', '.join(names)}"
