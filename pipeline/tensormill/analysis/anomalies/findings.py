"""What is found, by bins and rows."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from tensormill.kernels.episodes import CLOSED

Kind = Literal["drop", "burst", "shift", "slice", "change"]


class Peak(NamedTuple):
    """The bin of a finding that is furthest from usual."""

    at: int
    found: float
    usual: float


class Turn(NamedTuple):
    """How an entity's partners changed. Pairs are for the bins before the change and those after it."""

    mode: int
    old: np.ndarray
    new: np.ndarray
    """Rows of `mode`, the busiest first."""
    to_new: tuple[float, float]
    to_all: tuple[float, float]


@dataclass(eq=False)
class Finding:
    kind: Kind
    sign: int
    """1 for more than usual, -1 for less, and 0 for other."""
    rarity: float
    """-log10 of how many findings as strong a bin has by chance."""
    first: int
    last: int
    """Of a shift or a change, the last bin that was counted."""
    rows: dict[int, np.ndarray] = field(default_factory=dict)
    """By mode, the rows that are involved, the leading one first. The whole log has none."""
    since: int = 0
    """The earliest bin that it may be compared with."""
    found: float = 0
    usual: float = 0
    is_open: bool = False
    """Whether the data ends before it is sure to have ended."""
    peak: Peak | None = None
    turn: Turn | None = None
    followers: dict[tuple[int, int, int], list[int]] = field(default_factory=dict)
    """The entities whose changes are part of this one: by their mode, and their partner's mode and row."""
    column: int | None = None
    from_column: int | None = None

    @property
    def score(self) -> float:
        return float(np.logaddexp(0, self.rarity * np.log(10)) / np.log(10))

    @property
    def length(self) -> int:
        return self.last - self.first + 1

    @property
    def lasts(self) -> bool:
        """Whether it has a beginning and no end."""
        return self.kind in ("shift", "change")

    @property
    def alarms(self) -> range:
        """The bins in which it raises an alarm. A closure, like whatever lasts, raises one as it begins."""
        is_closure = self.kind == "drop" and self.found <= CLOSED * self.usual
        return range(self.first, (self.first if self.lasts or is_closure else self.last) + 1)

    def overlap(self, other: "Finding") -> int:
        """Return how many bins the two share."""
        return max(0, min(self.last, other.last) - max(self.first, other.first) + 1)
