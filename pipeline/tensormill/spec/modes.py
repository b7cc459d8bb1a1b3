"""How a user names the modes of a table: `[name=]column[:unit]`."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Literal, NamedTuple, cast, get_args

from tensormill.spec.errors import InputError

CalendarUnit = Literal["hour", "day", "week", "month", "quarter", "year"]
MinuteUnit = Literal[
    "minute", "2min", "3min", "4min", "5min", "6min", "10min", "12min", "15min", "20min", "30min"
]
TimeUnit = Literal[MinuteUnit, CalendarUnit]
Cycle = Literal["hour_of_day", "weekday", "month_of_year"]
MINUTES = {unit: 1 if unit == "minute" else int(unit.removesuffix("min")) for unit in get_args(MinuteUnit)}
"""The length of each unit that divides an hour."""
FILE_COLUMN = "@file"
SERIES_COLUMN = "@series"
"""The same in every row. It makes a matrix of a table with one mode."""
MAX_ORDER = 32
MAX_MODE_LENGTH = 2**31 - 1


class ModeColumn(NamedTuple):
    name: str
    column: str
    unit: TimeUnit | None
    cycle: Cycle | None = None
    """Instead of a unit: the mode is a time's place in the day, the week or the year."""

    @property
    def reads_times(self) -> bool:
        return bool(self.unit or self.cycle)

    @classmethod
    @lru_cache  # Every file and batch of an ingest asks again.
    def parse(cls, text: str) -> "ModeColumn":
        name, _, column = (part.strip() for part in (text if "=" in text else f"={text}").partition("="))
        head, colon, tail = column.rpartition(":")
        unit, cycle, tail = None, None, tail.strip().lower()
        if colon and tail in (*get_args(TimeUnit), "1min"):
            column, unit = head.strip(), cast(TimeUnit, "minute" if tail == "1min" else tail)
        elif colon and tail in get_args(Cycle):
            column, cycle, name = head.strip(), cast(Cycle, tail), name or tail
        if not column:
            raise InputError(f"the mode {text!r} names no column")
        if not name:
            name = f"column{column}" if is_position(column) else column.removeprefix("@")
        return cls(name, column, unit, cycle)


def is_position(column: str) -> bool:
    return column.isascii() and column.isdigit()


def find_mode(reference: str, names: Sequence[str], columns: Sequence[str] = ()) -> int:
    """Return the mode that `reference` means: by name, else by its column, else by number from 1."""
    numbers = [str(number + 1) for number in range(len(names))]
    for spellings in (names, columns or numbers):
        folded = [spelling.casefold() for spelling in spellings]
        if reference.casefold() in folded:
            return folded.index(reference.casefold())
    raise InputError(f"there is no mode {reference!r}; the modes are {', '.join(names)}")
