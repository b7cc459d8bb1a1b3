"""The L1 penalty of CP, on unit columns, so that no rescaling of a component's factors evades it:

    strength * sum_{sparse n} sum_r w_r |an_r|_1 / sqrt(I_n)

It is added to half the squared error.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tensormill.engine.execution.graph import Node, small
from tensormill.models.shared.algebra import hadamard, reciprocal
from tensormill.models.shared.least_squares import Equations, Small


def spreads(sums: np.ndarray, gram: np.ndarray) -> np.ndarray:
    """The L1 norms of a factor's columns at unit length, from those of the columns as they are."""
    return np.asarray(sums * reciprocal(np.sqrt(gram.diagonal())))


class Prices(NamedTuple):
    of_entries: np.ndarray
    """Per mode, the penalty on a unit of the L1 norm."""
    of_weights: np.ndarray
    """modes x rank: the penalty on a unit of a component's weight."""

    @classmethod
    def of(cls, strength: float, lengths: Sequence[int], *by_mode: np.ndarray | None) -> "Prices":
        """`by_mode` has the `spreads` of each sparse mode, and None for the others."""
        of_entries = strength / np.sqrt(lengths) * [own is not None for own in by_mode]
        norms = np.broadcast_arrays(*(0.0 if own is None else own for own in by_mode))
        return cls(of_entries, of_entries[:, None] * norms)


def penalties(prices: Prices, *grams: np.ndarray) -> np.ndarray:
    """Of each component."""
    return np.asarray(prices.of_weights.sum(axis=0) * np.sqrt(hadamard(*grams).diagonal()))


def penalised(
    equations: Equations, mode: int, prices: Node | Prices, grams: Sequence[Small]
) -> tuple[Equations, Node]:
    """The equations of `mode` under the penalty, and the thresholds of its columns."""
    terms = small(_terms, equations.gram, mode, prices, *grams)
    return replace(equations, gram=terms[0]), terms[1]


def _terms(gram: np.ndarray, mode: int, prices: Prices, *grams: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The other modes' penalties grow with the length of this one's column.

    A parabola that touches that length from above keeps the rows apart, and makes those penalties a ridge.
    A dead component stays dead.
    """
    norms = np.sqrt([own.diagonal() for own in grams])
    others, alive = np.delete(norms, mode, 0).prod(axis=0), norms.all(axis=0)
    ridge = np.delete(prices.of_weights, mode, 0).sum(axis=0) * others * reciprocal(norms[mode])
    return (gram + np.diag(ridge)) * np.outer(alive, alive), prices.of_entries[mode] * others
