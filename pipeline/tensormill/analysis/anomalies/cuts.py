"""Cuts in entities' histories, reduced by the workers to a histogram and those that may be changes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tensormill.analysis.anomalies.rarity import Tail
from tensormill.analysis.anomalies.timeline import Timeline
from tensormill.kernels.coordinates import Tally

_CERTAIN = 8.0
"""The z of a change. Days are not independent, so it is far above what chance alone would need."""
_FEW_KEPT = 0.5
"""The most of the likeness of its days that may reach across a change."""
_AS_GOOD_AS_NONE = 0.005
_STEPS, _STEP = 2048, 1 / 16
"""Of the histogram of strengths."""
_FIRST_CUTS = 200
_LEAST_SCALE = 0.5


def windows(timeline: Timeline) -> list[tuple[int, int]]:
    """Return the most active bins that are compared before a change, and their number after it.

    The short window finds a change soon, and the long one tells a lasting change from a passing one.
    """
    return [(60, 10), (200, 30)] if timeline.is_daily else [(24, 8)]


class Cuts(NamedTuple):
    certain: np.ndarray
    """A row has the entity; the first day that is compared, that of the cut, the last, and that on which the
    cut was sure; the share of the days' likeness that is kept across it; and its strength."""
    strengths: Tally
    """How many cuts, certain or not, were sure on each day with each step of strength."""

    @classmethod
    def of(cls, table: np.ndarray, after: int, longest: int) -> "Cuts":
        """Reduce a table of the kernel `turnovers`, which compared `after` days, of at most `longest`."""
        _, since, _, last, sure, early, late, across, held = table.T
        within, pairs = np.sqrt(early.clip(0) * late.clip(0)), held * after
        # Partners in common can be missed by chance, the more so where bins have little in common anyway.
        kept = (across.clip(0) + 1 / pairs) / (within + 1 / pairs)
        z = (within - across).clip(0) / np.sqrt(within / pairs + 1e-12)
        # Partners drift, so a turnover counts for less if the active bins that show it lie far apart.
        density = (held + after) / (last - since + 1)
        strength = (-np.log(kept + _AS_GOOD_AS_NONE) * np.sqrt(z * np.sqrt(density) * after / longest)).round(
            9
        )
        steps = sure * _STEPS + np.rint(strength / _STEP).clip(0, _STEPS - 1)
        certain = np.column_stack([table[:, :5], kept, strength])[(z > _CERTAIN) & (kept < _FEW_KEPT)]
        return cls(certain, Tally.of(steps.astype(np.int64)))

    @classmethod
    def total(cls, parts: Sequence["Cuts"]) -> "Cuts":
        certain, strengths = zip(*parts, strict=True)
        return cls(np.concatenate(certain), Tally.total(strengths))

    def rarities(self) -> np.ndarray:
        """Return -log10 of how many cuts as strong as each certain one a day has, by the cuts up to its day.

        The first cuts are judged by one another.
        """
        sure, strength, rarities = self.certain[:, 4], self.certain[:, 6], np.zeros(len(self.certain))
        if self.strengths.sums.sum() < 4:
            return rarities
        days, steps = np.divmod(self.strengths.indices, _STEPS)
        enough = days.take(np.cumsum(self.strengths.sums).searchsorted(_FIRST_CUTS), mode="clip")
        judged, counts, done = np.maximum(sure, enough), np.zeros(_STEPS), 0
        for day in np.unique(judged):
            end = int(days.searchsorted(day, "right"))
            counts += np.bincount(steps[done:end], self.strengths.sums[done:end], _STEPS)
            tail, done = Tail.of_counts(_STEP * np.arange(_STEPS), counts, _LEAST_SCALE), end
            rarities[judged == day] = tail.rarity(strength[judged == day]) - np.log10(
                counts.sum() / (day + 1)
            )
        return rarities
