"""What keeps block Lanczos sound: the sizes of its basis, its recovery from breakdown, and locking."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tensormill.engine.arrays.bases import Basis
from tensormill.engine.arrays.panels import Axis, Panels
from tensormill.engine.execution.executor import Executor
from tensormill.engine.execution.graph import Node, small
from tensormill.spec.options.fit import FitOptions

_LEAST_TOLERANCE = 1e-9
_PATIENCE, _WIDENED_ELEMENTS = 12, 1 << 23
_RESOLVED_BY_GRAM = 1e-7
_GAP_SHARE = 0.25
"""A margin, since the Ritz values of a cluster span less than the cluster does."""
_WELL_KEPT = 1e-2
"""A block that keeps this share of its squared length through a projection needs no second one."""


def rounding(dtype: str) -> float:
    """Return the share of the largest singular value below which another is zero."""
    return 64 * float(np.finfo(dtype).eps)


class Sizes(NamedTuple):
    """Numbers of columns. They do not depend on the machine, so that the answer does not."""

    block: int
    kept: int
    basis: int

    @classmethod
    def of(cls, rank: int) -> "Sizes":
        block = 16 if rank > 48 else 8
        kept = rank + block * max(2, rank // (3 * block))
        return cls(block, kept, kept + block * max(8, 2 * rank // (3 * block)))

    @classmethod
    def at_sweep(cls, sweep: int, rank: int, length: int) -> "Sizes":
        """Give a slow iteration more room, since a tight cluster that the restart cuts through stalls it."""
        if doublings := sweep // _PATIENCE:
            rank = max(rank, min((rank + 32) << doublings, 1024, _WIDENED_ELEMENTS // length))
        return cls.of(rank)

    def needed(self, size: int, residuals: list[float], options: FitOptions) -> float:
        """Return how far to grow from `size` to reach `tol` at the last sweep's rate, with a margin."""
        if len(residuals) < 2 or not 0 < options.tol < residuals[1] < residuals[0] / 10:
            return self.basis
        sweeps = math.log(options.tol / residuals[1]) / math.log(residuals[1] / residuals[0])
        return size + min(1, 0.15 + sweeps) * (self.basis - size)


def random_block(axis: Axis, width: int, seed: tuple[int, ...]) -> Panels:
    """Return random columns of about unit length."""
    return axis.random(width, seed, signed=True).map(np.multiply, (12 / axis.length) ** 0.5)


def whitened(w: Panels, gram: Node, overlap: Node, width: int) -> Panels:
    """Return the `width` longest directions of what a projection left, nearly orthonormal or else zero."""
    return w.times(small(_whitening, gram, overlap, 8 * rounding(w.axis.dtype), width), width)


def _whitening(gram: np.ndarray, source: np.ndarray, negligible: float, width: int) -> np.ndarray:
    """Return M such that W M is orthonormal, given W'W.

    A column is zero if its direction is a `negligible` share of W, or of the `source` that W was left from.
    """
    squares, directions = np.linalg.eigh(gram)
    lengths = np.sqrt(squares.clip(_RESOLVED_BY_GRAM**2 * squares[-1].clip(0)))
    scales = (lengths > negligible * max(lengths[-1], np.abs(source).max())) / np.where(lengths, lengths, 1)
    return np.asarray(directions * scales)[:, : -width - 1 : -1]


def orthonormal(
    block: Panels, basis: list[Panels], seed: tuple[int, ...], executor: Executor, keep: Sequence[Node] = ()
) -> Panels:
    """Orthonormalise a `block` of about unit columns, against the `basis` too.

    A direction that the basis already holds is a breakdown of the recurrence, and is drawn afresh.
    """
    negligible = max(8 * rounding(block.axis.dtype), 10 * _RESOLVED_BY_GRAM)
    for attempt in itertools.count(1):
        if basis:
            block = Basis(basis).taken_from(block, Basis(basis).inner(block))
        gram = block.gram()
        whitening = small(_whitening, gram, 1.0, negligible, block.width)
        block = block @ whitening
        squares, scaling = executor.fetch(gram, whitening, keep=[*block.parts, *keep], name="lanczos")
        if np.linalg.eigvalsh(squares)[0] >= _WELL_KEPT:
            break
        fresh = random_block(block.axis, block.width, (*seed, attempt))
        block = block.map(_refilled, ~scaling.any(axis=0), fresh)
    return block


def _refilled(block: np.ndarray, lost: np.ndarray, fresh: np.ndarray) -> np.ndarray:
    return np.where(lost, fresh, block)


def locking(
    kept: np.ndarray, errors: np.ndarray, locked: np.ndarray, next_block: Panels | None, options: FitOptions
) -> tuple[float, int]:
    """Return the worst relative error of the wanted Ritz values, and how many of their vectors to lock.

    `errors` are the residuals of the wanted values, which lead those that are `kept`.

    Two things escape one iteration: more copies of a value than a block has columns, and values so far below
    the first that squaring rounds them away. Where either may have happened, the vectors that are certain
    are locked, and the iteration begins again, at random, in what is orthogonal to them.
    """
    if (theta := kept[: len(errors)])[0] <= rounding(options.dtype) ** 2 * locked.max(initial=0):
        return 0.0, 0
    tolerance, width = max(options.tol, _LEAST_TOLERANCE), Sizes.of(options.rank).block
    faint = theta[0] * float(np.finfo(options.dtype).eps) ** 0.4
    residuals = errors / np.maximum(theta, faint)
    converged, clear = int(np.cumprod(residuals <= tolerance).sum()), int((theta >= faint).sum())
    alike = theta[:, None] - theta <= 10 * tolerance * theta[:, None]
    copied = [at for at in range(clear - width + 1) if alike[at, at + width - 1] and not alike[at, -1]]
    if next_block and copied and copied[0] + width <= converged:  # The whole space has missed no copy.
        return 1.0, min(converged, int(alike[copied[0]].sum()))
    if converged == len(theta) > clear:
        return 1.0, clear
    # Vectors must be accurate themselves if they are locked, or if a tight tolerance asks for that.
    needs_vectors = copied or len(locked) or clear < len(theta) or options.tol < _LEAST_TOLERANCE
    if len(kept) >= width and not needs_vectors:
        gaps = _gaps(kept, width)[: len(theta)]
        residuals *= np.divide(errors, gaps, out=np.ones(len(gaps)), where=gaps > errors)
    return float(residuals.max()), 0


def _gaps(theta: np.ndarray, width: int) -> np.ndarray:
    """Return each Ritz value's gap. Its error is at most its squared residual over that.

    A block resolves as many close values as it has columns. So the gap is taken from the narrowest run of
    that many in which the value lies.
    """
    spans = np.pad(theta[: 1 - width] - theta[width - 1 :], width - 1, constant_values=np.inf)
    return np.asarray(_GAP_SHARE * sliding_window_view(spans, width).min(axis=1))
