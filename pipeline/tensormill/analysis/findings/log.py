"""A log as findings count and cite it: by blocks of its cells."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tensormill.analysis.anomalies.wording import unit_of
from tensormill.analysis.findings.finding import LISTED_EVIDENCE, Overview, Series
from tensormill.analysis.findings.sentences import (
    and_others,
    clipped,
    joined,
    left_out,
    number,
    share,
    spanned,
)
from tensormill.analysis.findings.timing import rhythms
from tensormill.analysis.labels import Item, records_of
from tensormill.analysis.scanning import Scan
from tensormill.analysis.summaries.top_labels import largest
from tensormill.kernels.coordinates import Entries, Tally
from tensormill.spec.wording import number_of, unlike

Block = dict[int, np.ndarray]
"""By mode, a mask of its rows. A mode that is left out has all of them."""


class Counted(NamedTuple):
    """What a block holds."""

    by_time: np.ndarray
    """The amount of its labels in every time bin, or in all if there is no time."""
    cells: Entries
    """Its largest cells."""


class Log:
    def __init__(self, scan: Scan, names: Mapping[str, Mapping[str, str]]) -> None:
        """`names` has, for some modes, what people call each label."""
        self._scan, self._names, self.modes = scan, names, scan.tensor.modes
        self.time = next((at for at, mode in enumerate(self.modes) if mode.unit), None)
        self.labelled = [at for at, mode in enumerate(self.modes) if at != self.time and mode.length > 1]
        recipe = scan.tensor.recipe
        self.unit = unit_of(recipe, is_signed=False) or f"in column {recipe.value}"
        self.whole = "the log" if unit_of(recipe, is_signed=False) else f"the column {recipe.value}"
        """What the whole is called in a sentence whose amounts have their unit, if there is one."""
        self.notes: list[str] = []

    @cached_property
    def totals(self) -> list[np.ndarray]:
        """By mode, the amount of each row."""
        tallies = zip(self._scan.tallies(_by_mode), self.modes, strict=True)
        return [tally.dense(mode.length) for tally, mode in tallies]

    def block(self, rows: Mapping[int, np.ndarray]) -> Block:
        return {at: np.bincount(own, minlength=self.modes[at].length) > 0 for at, own in rows.items()}

    def count(self, blocks: Sequence[Block]) -> list[Counted]:
        bins = 1 if self.time is None else self.modes[self.time].length
        sums, cells = np.zeros((len(blocks), bins)), [list[Entries]() for _ in blocks]
        for found in (
            self._scan.stream(_in_blocks, self._scan.share(blocks), self.time, bins) if blocks else ()
        ):
            for at, (by_time, largest_cells) in enumerate(found):
                sums[at] += by_time
                cells[at].append(largest_cells)
        joined_cells = (Entries(*map(np.hstack, zip(*pieces, strict=True))) for pieces in cells)
        return list(map(Counted, sums, map(_largest, joined_cells)))

    def names(self, at: int, rows: np.ndarray) -> list[str]:
        """Return each label, after its name if it has one. A gloss in brackets is no part of that."""
        known = self._names.get(self.modes[at].name, {})
        return [
            f"{clipped(known[label].partition(' (')[0])} ({clipped(label)})"
            if label in known
            else clipped(label)
            for label in self.modes[at].texts(rows).tolist()
        ]

    def named(self, at: int, rows: np.ndarray) -> str:
        """Return the mode with its first rows, as in "sender a, b, c and 9 others"."""
        names = self.names(at, rows[: 4 if len(rows) == 4 else 3])
        return f"{self.modes[at].name} {and_others(names, len(rows))}"

    def evidence(self, cells: Entries) -> list[Item]:
        shown = [at for at in range(len(self.modes)) if at == self.time or at in self.labelled]
        columns = {self.modes[at].name: np.array(self.names(at, cells.indices[at]), object) for at in shown}
        value = self._scan.tensor.recipe.value or "rows"
        return records_of(columns | {unlike(value, list(columns)): cells.values})

    def series(self, amounts: np.ndarray, marked: slice | np.ndarray = slice(0)) -> Series | None:
        if self.time is None or not (unit := self.modes[self.time].unit):
            return None
        labels, totals = self.modes[self.time].texts(), self.totals[self.time]
        return Series.of(self.unit.removeprefix("in "), labels, unit, amounts, marked, totals)

    def overview(self) -> Overview:
        tensor, total = self._scan.tensor, self.totals[0].sum()
        rows = tensor.summary["rows_used"]
        sentence = f"The log has {number_of(rows, 'row')}"
        sentences, series = [], None
        if self.time is not None:
            time = self.modes[self.time]
            sentence += f", {spanned(time)}"
            sentences += rhythms(self.totals[self.time], time, self.unit)
            series = self.series(self.totals[self.time])
        if tensor.recipe.value:
            sentence += f", whose column {tensor.recipe.value} adds up to {number(total)}"
        for at in self.labelled if all(sums.min() >= 0 for sums in self.totals) else ():
            sums = self.totals[at]
            leaders = largest(sums, 3)
            named = zip(self.names(at, leaders), sums[leaders], strict=True)
            busiest = joined([f"{name} with {share(own, total)}" for name, own in named])
            labels = number_of(np.count_nonzero(sums), "label")
            sentences.append(f"The column {self.modes[at].name} has {labels}, led by {busiest}.")
        return Overview([sentence + ".", *left_out(tensor.summary, "row"), *sentences], "row", rows, series)


def _by_mode(entries: Entries) -> list[Tally]:
    return [Tally.of(indices, entries.values) for indices in entries.indices]


def _largest(cells: Entries) -> Entries:
    """Return the largest cells, with the largest of each label of the first mode before any other."""
    sizes, labels = np.abs(cells.values), cells.indices[0]
    np.maximum.at(most := np.zeros(labels.max(initial=0) + 1), labels, sizes)
    leads = np.flatnonzero(sizes == most[labels])
    sizes[leads[np.unique(labels[leads], return_index=True)[1]]] += most.max()
    places = largest(sizes, LISTED_EVIDENCE)
    return Entries(cells.indices[:, places], cells.values[places])


def _in_blocks(entries: Entries, blocks: Sequence[Block], time: int | None, bins: int) -> list[Counted]:
    found = []
    for block in blocks:
        cells = entries
        for at in block.keys() - {time}:
            cells = cells.where(block[at][cells.indices[at]])
        times = np.zeros(len(cells.values), int) if time is None else cells.indices[time]
        cited = cells.where(block[time][times]) if time is not None and time in block else cells
        found.append(Counted(np.bincount(times, cells.values, bins), _largest(cited)))
    return found
