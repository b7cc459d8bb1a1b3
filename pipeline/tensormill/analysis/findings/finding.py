"""A finding, and the chapters in which a report has them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from tensormill.analysis.labels import Item
from tensormill.kernels.coordinates import Tally
from tensormill.recipes.time_bins import bin_labels, bins_named
from tensormill.spec.modes import TimeUnit

LISTED_EVIDENCE = 5


def usual_span(times: np.ndarray, amounts: np.ndarray) -> tuple[int, int]:
    """Return the first and last of these sorted times, but for a few that lie well ahead or behind."""
    first, last = np.quantile(times, [0.005, 0.995], weights=amounts, method="inverted_cdf")
    near = times[(times >= first - (last - first) // 8) & (times <= last + (last - first) // 8)]
    return near.item(0), near.item(-1)


class Series(NamedTuple):
    """What a finding's chart shows: an amount for each period."""

    caption: str
    first: str
    last: str
    amounts: np.ndarray
    is_marked: np.ndarray
    """Which periods the sentence speaks of."""

    @classmethod
    def of(
        cls,
        noun: str,
        labels: np.ndarray,
        unit: TimeUnit,
        amounts: np.ndarray,
        marked: slice | np.ndarray,
        totals: np.ndarray,
    ) -> "Series":
        """Return the series of these periods, with zero for any between them.

        It ends with the `totals`, but for a few that trail far behind or ahead, and would leave it no room.
        """
        bins = bins_named(labels, unit)
        first, last = usual_span(bins, np.abs(totals))
        every = np.arange(bins[marked].min(initial=first), bins[marked].max(initial=last) + 1)
        ends = bin_labels(every[[0, -1]], unit)
        filled = Tally(bins - bins[0], amounts).at(every - bins[0])
        return cls(f"{noun} per {unit}", ends[0], ends[1], filled, np.isin(every, bins[marked]))


@dataclass(frozen=True, eq=False)
class Finding:
    id: str
    """The same in later reports of more data."""
    sentence: str
    count: float
    """The amount that the sentence leads with."""
    details: Sequence[str] = ()
    evidence: Sequence[Item] = ()
    """Some of the messages, documents or rows behind it."""
    quotation: str = ""
    """A sentence that quotes one of those, and so is left out with them."""
    series: Series | None = None


@dataclass(frozen=True, eq=False)
class Chapter:
    title: str
    method: str
    """How its findings were found and counted."""
    findings: list[Finding]
    """The most telling first."""
    leading: int = 1
    """How many of them the report opens with."""
    tables: dict[str, dict[str, Any]] = field(default_factory=dict)
    """By name, the columns of each table that has all that lies behind them."""


@dataclass(frozen=True, eq=False)
class Overview:
    """What the data is."""

    sentences: list[str]
    noun: str
    count: int
    series: Series | None
