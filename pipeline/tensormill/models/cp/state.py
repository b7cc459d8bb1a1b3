"""What a fit of CP carries from sweep to sweep, and what it keeps at the end."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np

from tensormill.engine.arrays.panels import Panels
from tensormill.engine.execution.graph import Node
from tensormill.engine.fitting.state import Saved, State
from tensormill.store.models import SideFactor


class SideFit(Saved):
    factor: Panels
    """D, such that `scale` times the side matrix is near A D'."""
    scale: float
    error: Node
    """The squared error, relative to the side matrix."""


class CpState(State):
    factors: list[Panels]
    grams: list[Node]
    is_start: bool = True
    """Whether the next sweep is the first."""
    is_scaled: bool = False
    """Whether that sweep must keep the lengths of the columns."""
    means: Node | None = None
    """In completion, each component's mean over all cells."""
    spreads: Sequence[Node | None] = ()
    """For each mode under an L1 penalty, the L1 norms of its columns at unit length."""
    sides: Sequence[SideFit | None] = ()
    relaxation: Node | None = None
    """The accelerated solver's next omega, then the last sweep's objective and squared step."""
    previous: Sequence[Panels] = ()
    """The factors before the last sweep, if the next is to extrapolate from them."""
    failures: int = 0
    """The extrapolations that were rejected."""

    def with_factor(self, mode: int, factor: Panels, gram: Node) -> Self:
        factors, grams = list(self.factors), list(self.grams)
        factors[mode], grams[mode] = factor, gram
        return replace(self, factors=factors, grams=grams)


class CpAnswer(Saved):
    factors: list[Panels]
    grams: Sequence[Node] = ()
    sides: Sequence[SideFit | None] = ()


class CpFit(NamedTuple):
    """The best start, with unit columns and its heaviest component first."""

    order: np.ndarray
    """The column that each component had in the fit."""
    weights: np.ndarray
    factors: list[Panels]
    congruence: np.ndarray
    sides: tuple[SideFactor, ...]
    history: dict[str, np.ndarray]
    metrics: dict[str, Any]
