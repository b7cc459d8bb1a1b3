"""One factor's least-squares rows, given its product with the data and the others' Gram matrices."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from tensormill.engine.arrays.panels import Axis, Panels
from tensormill.engine.execution.executor import Executor
from tensormill.engine.execution.graph import Node, small
from tensormill.engine.fitting.state import nodes_of
from tensormill.kernels.nonnegative import descend
from tensormill.models.shared.algebra import gram_inverse, hadamard
from tensormill.store.arrays import AnyArray, RowSelection

Small = Node | np.ndarray
_PASSES = 8
_MOST_STEPS, _SETTLED = 500, 1e-9


@dataclass(frozen=True)
class Equations:
    """Row i of a factor is the `a` that minimises `a gram a' / 2 - a . product[i] + thresholds . |a|`."""

    product: Panels
    gram: Small
    thresholds: Small | float = field(default=0.0, kw_only=True)
    """The L1 penalty of each column. Only `descended` heeds it."""

    def plus(self, product: Panels, gram: Small) -> Self:
        """Return these with a second sum of squares in the same rows, such as that of a coupled matrix."""
        return replace(self, product=self.product.map(np.add, product), gram=small(np.add, self.gram, gram))

    def overlaps(self, factor: Panels, gram: Small) -> Node:
        """Return the quadratic term at `factor`, whose Gram matrix is `gram`, by pair of columns."""
        return small(hadamard, self.gram, gram)

    def exact(self) -> Panels:
        return self.product @ small(inverse, self.gram)

    def relaxed(self, old: Panels, omega: Node) -> Panels:
        """Return `old`, moved `omega` times the way to the solution."""
        terms = small(_relaxed_terms, self.gram, omega)
        return self.product.times_plus(terms[0], old, terms[1])

    def descended(self, old: Panels, passes: int, *, signed: bool = False) -> Panels:
        """Return `old`, moved towards the solution by coordinate descent. Unless `signed`, a >= 0."""
        calls = old.axis.calls(old, self.product.recut(old.axis), self.gram, passes, self.thresholds, signed)
        return old.axis.fill(old.width, descend, calls)


def _relaxed_terms(gram: np.ndarray, omega: float) -> tuple[np.ndarray, float]:
    return omega * gram_inverse(gram), 1 - omega


def squared_error(norm: float, dots: np.ndarray, overlaps: np.ndarray) -> float:
    """Return the error relative to `norm`, from a factor's dots with its product and its `overlaps`."""
    return max(0.0, float(1 + (overlaps.sum() - 2 * dots.sum()) / norm**2))


def error_metrics(explained: float) -> dict[str, float]:
    """Return the metrics of a model that explains this share of the squared norm."""
    objective = max(0.0, float(1 - explained))
    return {"objective": objective, "relative_error": objective**0.5}


def objective_noise(dtype: str) -> float:
    """Return the change in the relative squared error that rounding alone can make."""
    return 1e-15 if dtype == "float64" else 1e-9


def inverse(*grams: np.ndarray) -> np.ndarray:
    return gram_inverse(hadamard(*grams))


def solved(old: Panels, product: Panels, grams: Sequence[Small], nonnegative: bool) -> Panels:
    """Return the least-squares rows; or if `nonnegative`, `old` moved towards them."""
    equations = Equations(product, small(hadamard, *grams))
    return equations.descended(old, _PASSES) if nonnegative else equations.exact()


def placed(axes: Sequence[Axis], factors: Sequence[Panels | AnyArray | RowSelection | None]) -> list[Any]:
    """Return each factor as panels of its axis. One that is None, or is panels already, stays as it is."""
    pairs = zip(axes, factors, strict=True)
    return [rows if isinstance(rows, Panels | None) else axis.from_array(rows) for axis, rows in pairs]


def constant(axis: Axis, row: np.ndarray) -> Panels:
    return axis.from_array(np.broadcast_to(row, (axis.length, len(row))))


def _moving(new: np.ndarray, old: np.ndarray) -> int:
    return int((np.abs(new - old).max(axis=1) > _SETTLED * np.abs(new).max(axis=1)).sum())


def settled(update: Callable[[Panels], Panels], rows: Panels, executor: Executor) -> Panels:
    """Return `rows`, updated until none moves."""
    for _ in range(_MOST_STEPS):
        old, rows = rows, update(rows)
        if not executor.fetch(rows.total(_moving, old), keep=nodes_of(rows), name="projecting")[0]:
            break
    return rows
