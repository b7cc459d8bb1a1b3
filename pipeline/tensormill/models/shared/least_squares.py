"""One factor's least-squares rows, given its product with the data and the others' Gram matrices."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tensormill.engine.arrays.panels import Axis, Panels
from tensormill.engine.execution.executor import Executor
from tensormill.engine.execution.graph import Node, small
from tensormill.engine.fitting.state import nodes_of
from tensormill.kernels.nonnegative import descend
from tensormill.models.shared.algebra import gram_inverse, hadamard, reciprocal

Small = Node | np.ndarray
_PASSES = 8
_MOST_STEPS, _SETTLED = 500, 1e-9


@dataclass(frozen=True)
class Equations:
    """Row i of a factor is the `a` that minimises `a gram a' / 2 - a . product[i]`."""

    product: Panels
    gram: Small

    def plus(self, product: Panels, gram: Small) -> Self:
        """With a second sum of squares in the same rows, such as that of a coupled matrix."""
        return replace(self, product=self.product.map(np.add, product), gram=small(np.add, self.gram, gram))

    def overlaps(self, factor: Panels, gram: Small) -> Node:
        """The quadratic term at `factor`, whose Gram matrix is `gram`, by pair of columns."""
        return small(hadamard, self.gram, gram)

    def exact(self) -> Panels:
        return self.product @ small(inverse, self.gram)

    def relaxed(self, old: Panels, length: Node) -> Panels:
        """`old`, moved `length` times the way to the solution."""
        terms = small(_relaxed_terms, self.gram, length)
        return self.product.times_plus(terms[0], old, terms[1])

    def descended(
        self, old: Panels, passes: int, thresholds: Small | float = 0.0, *, signed: bool = False
    ) -> Panels:
        """`old`, moved towards the solution with a penalty `thresholds . |a|`; unless `signed`, a >= 0."""
        pairs = zip(old.parts, self.product.recut(old.axis).parts, strict=True)
        return old.axis.fill(
            old.width, descend, [(*pair, self.gram, passes, thresholds, signed) for pair in pairs]
        )

    def orthogonal(self, old_gram: Small) -> Panels:
        """Orthogonal columns: the best directions for the old lengths, then the best lengths for those."""
        directions = (self.product @ small(_lengths, old_gram)).polar()
        return directions @ small(_best_lengths, directions.column_dots(self.product), self.gram)


def _relaxed_terms(gram: np.ndarray, length: float) -> tuple[np.ndarray, float]:
    return length * gram_inverse(gram), 1 - length


def _lengths(gram: np.ndarray) -> np.ndarray:
    return np.diag(np.sqrt(gram.diagonal()))


def _best_lengths(dots: np.ndarray, gram: np.ndarray) -> np.ndarray:
    return np.diag(dots * reciprocal(gram.diagonal()))


def squared_error(norm: float, dots: np.ndarray, overlaps: np.ndarray) -> float:
    """Relative to the data's `norm`, from a factor's dots with its product, and its `overlaps`."""
    return max(0.0, float(1 + (overlaps.sum() - 2 * dots.sum()) / norm**2))


def objective_noise(dtype: str) -> float:
    """A change in the relative squared error that rounding alone can make."""
    return 1e-15 if dtype == "float64" else 1e-9


def inverse(*grams: np.ndarray) -> np.ndarray:
    return gram_inverse(hadamard(*grams))


def solved(old: Panels, product: Panels, grams: Sequence[Small], nonnegative: bool) -> Panels:
    """If `nonnegative`, the rows only move from `old` towards the solution."""
    equations = Equations(product, small(hadamard, *grams))
    return equations.descended(old, _PASSES) if nonnegative else equations.exact()


def constant(axis: Axis, row: np.ndarray) -> Panels:
    return axis.from_array(np.broadcast_to(row, (axis.length, len(row))))


def _moving(new: np.ndarray, old: np.ndarray) -> int:
    return int((np.abs(new - old).max(axis=1) > _SETTLED * np.abs(new).max(axis=1)).sum())


def settled(update: Callable[[Panels], Panels], rows: Panels, executor: Executor) -> Panels:
    """`rows`, updated until none moves."""
    for _ in range(_MOST_STEPS):
        old, rows = rows, update(rows)
        if not executor.fetch(rows.total(_moving, old), keep=nodes_of(rows), name="projecting")[0]:
            break
    return rows
