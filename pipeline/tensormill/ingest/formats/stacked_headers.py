"""A wide table's header of several rows: groups above names, or units below them."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass

from tensormill.ingest.formats.dialects import Record
from tensormill.ingest.formats.units import are_units
from tensormill.recipes.numbers import is_value, is_word

_MOST_LEVELS = 8
_YEAR = re.compile(r"(?:19|20)\d\d")
_DATE = re.compile(rf"\b{_YEAR.pattern}|\d[-/.]\d+[-/.]\d")


@dataclass(frozen=True)
class StackedHeader:
    levels: list[list[str]]
    """The rows from the top down, each with a field for every column."""
    above: int = 0
    below: int = 0
    """How many records the header takes on either side of the one that was first found."""

    def parts(self, at: int) -> list[str]:
        """Return a column's labels from the top down. One merged over several levels is given once."""
        return [text for text, _ in itertools.groupby(level[at] for level in self.levels) if text]

    def name(self, at: int) -> str:
        return " ".join(self.parts(at))

    def names(self, columns: list[int]) -> list[str]:
        """Return the first level that tells the `columns` apart, so years stay years, or else all joined."""
        for level in self.levels:
            if len({level[at] for at in columns} - {""}) == len(columns):
                return [level[at] for at in columns]
        return [self.name(at) or str(at + 1) for at in columns]

    @property
    def lowest(self) -> list[str]:
        """Each column's last label."""
        return ["".join(self.parts(at)[-1:]) for at in range(len(self.levels[0]))]


def stacked_header(
    first: list[str], titles: Sequence[Record], later: Sequence[Record], width: int
) -> StackedHeader:
    """Return the header `first`, with those of the `titles` and of the `later` records that belong to it."""
    rows = [record.fields[: len(first)] for record in later if len(record.fields) == width]
    columns = [at for at in range(1, len(first)) if any(is_value(row[at]) for row in rows)]
    levels = [first]
    for number, record in enumerate(later[: min(_MOST_LEVELS, len(rows) - 1)] if columns and rows else ()):
        row, rest = rows[number], rows[number + 1 :]
        if len(record.fields) != width or not _continues(levels, row, rest, columns):
            break
        levels.append(row)
    below = len(levels) - 1
    for title in reversed(titles[-_MOST_LEVELS:]):
        higher = [title.fields[: len(first)], *levels]
        if len(title.fields) != width or _distinct(higher, columns) <= _distinct(levels, columns):
            break
        levels = higher
    return StackedHeader(_spread(levels), len(levels) - below - 1, below)


def _continues(levels: list[list[str]], row: list[str], rest: list[list[str]], columns: list[int]) -> bool:
    """Return whether `row` is a further level of the header, and not the first row of values."""
    cells = [row[at] for at in columns]
    if not any(levels[-1][at] for at in columns):
        return False
    if not any(cells):
        # Under several levels, pandas gives the name of the row labels a line of its own.
        return len(levels) > 1
    # The next rows may be levels too, so one in the middle stands for the rows of values.
    label = next((other[0] for other in rest[len(rest) // 2 :] if other[0]), "")
    is_unlabelled = row[0] in ("", levels[-1][0]) and bool(label)
    is_unlike = _has_digit(label) and not _has_digit(row[0])
    tells_apart = _distinct([*levels, row], columns) > _distinct(levels, columns)
    names_rows_next = not any(rest[0][at] for at in columns)
    if not any(map(is_value, cells)):
        # One word in every cell, such as `withheld`, more likely stands for the values of a row.
        is_filler = len(cells) > 1 == len(set(cells)) and not names_rows_next
        # Above rows such as `S1`, a row `blank` may have `ND` and `trace` for its values.
        describes = is_unlike and bool(names_rows_next or _DATE.search(label) or are_units(cells))
        return any(map(is_word, cells)) and (tells_apart or is_unlabelled or (describes and not is_filler))
    are_years = all(_YEAR.fullmatch(cell) for cell in cells if cell)
    return tells_apart and (is_unlabelled or (are_years and (is_unlike or names_rows_next)))


def _has_digit(text: str) -> bool:
    return any(map(str.isdigit, text))


def _distinct(levels: list[list[str]], columns: list[int]) -> int:
    """Count the labels of the `columns`, where a blank stands for the label to its left."""
    spread = _spread([*levels, ["x"] * len(levels[0])])
    return len({tuple(level[at] for level in spread) for at in columns})


def _spread(levels: list[list[str]]) -> list[list[str]]:
    """Copy each group's label, which is written above its first column, to its other columns."""
    spread = [list(level) for level in levels]
    for at in range(2, len(levels[0])):
        for depth, level in enumerate(spread):
            if level[at] or not any(lower[at] for lower in levels[depth + 1 :]):
                break
            level[at] = level[at - 1]
    return spread
