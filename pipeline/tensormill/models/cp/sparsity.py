"""The L1 penalty of CP, on unit columns, so that no rescaling of a component's factors evades it:

    strength * sum_{sparse n} sum_r w_r |an_r|_1 / sqrt(I_n)

It is added to half the squared error, with a strength of `l1` |X|.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from tensormill.engine.arrays.blocks import Blocks
from tensormill.engine.execution.graph import Node, small
from tensormill.models.cp.state import CpState
from tensormill.models.shared.algebra import column_norms, hadamard, reciprocal
from tensormill.models.shared.least_squares import Equations, Small


def spreads(sums: np.ndarray, gram: np.ndarray) -> np.ndarray:
    """Return the L1 norms of a factor's columns at unit length, from those of the columns as they are."""
    return np.asarray(sums * reciprocal(np.sqrt(gram.diagonal())))


class Prices(NamedTuple):
    of_entries: np.ndarray
    """Per mode, the penalty on a unit of the L1 norm."""
    of_weights: np.ndarray
    """modes x rank: the penalty on a unit of a component's weight."""

    @classmethod
    def of(cls, strength: float, lengths: Sequence[int], *by_mode: np.ndarray | None) -> "Prices":
        """Return the prices, from the `spreads` of each sparse mode and None for each other."""
        of_entries = strength / np.sqrt(lengths) * [spread is not None for spread in by_mode]
        norms = np.broadcast_arrays(*(0.0 if spread is None else spread for spread in by_mode))
        return cls(of_entries, of_entries[:, None] * norms)


@dataclass(frozen=True)
class L1Penalty:
    x: Blocks
    modes: frozenset[int]
    strength: float

    def refreshed(self, state: CpState, mode: int) -> CpState:
        by_mode = list(state.spreads) or [None] * len(state.factors)
        if mode in self.modes:
            by_mode[mode] = small(spreads, state.factors[mode].column_sums(), state.grams[mode])
        return replace(state, spreads=by_mode)

    def added_to(self, fit: Node, state: CpState) -> Node:
        return small(_with_penalty, fit, self.x.norm, self.by_component(state))

    def prices(self, state: CpState) -> Node:
        return small(Prices.of, self.strength, [axis.length for axis in self.x.axes], *state.spreads)

    def by_component(self, state: CpState) -> Node:
        return small(_penalties, self.prices(state), *state.grams)


def _with_penalty(fit: dict[str, float], norm: float, penalties: np.ndarray) -> dict[str, float]:
    return fit | {"objective": fit["objective"] + 2 * float(penalties.sum()) / norm**2}


def _penalties(prices: Prices, *grams: np.ndarray) -> np.ndarray:
    return np.asarray(prices.of_weights.sum(axis=0) * np.sqrt(hadamard(*grams).diagonal()))


def penalised(equations: Equations, mode: int, prices: Node | Prices, grams: Sequence[Small]) -> Equations:
    """Return the equations of `mode` under the penalty."""
    terms = small(_terms, equations.gram, mode, prices, *grams)
    return replace(equations, gram=terms[0], thresholds=terms[1])


def _terms(gram: np.ndarray, mode: int, prices: Prices, *grams: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the penalised `gram`, in which a dead component stays dead, and the columns' thresholds.

    The other modes' penalties grow with the length of this one's column. A parabola that touches that length
    from above keeps the rows apart, and makes those penalties a ridge.
    """
    norms = column_norms(grams)
    others, alive = np.delete(norms, mode, 0).prod(axis=0), norms.all(axis=0)
    ridge = np.delete(prices.of_weights, mode, 0).sum(axis=0) * others * reciprocal(norms[mode])
    return (gram + np.diag(ridge)) * np.outer(alive, alive), prices.of_entries[mode] * others
