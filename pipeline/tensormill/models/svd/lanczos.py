"""The leading eigenvectors of A'A by block Lanczos with thick restarts, where A is tall: X or X'.

A sweep extends an orthonormal basis V, one block Q at a time, and then shrinks it to its best part:

    Q = orth(A'A Q - V V'A'A Q)         until V is full
    V'A'A V = S diag(theta) S'          keep the leading columns of V S, and the next Q

A Ritz pair's residual |A'A v - theta v| / theta bounds the relative error of theta. Two things escape one
such iteration: more copies of a value than a block has columns, and values so far below the first that
squaring rounds them away. Where either may have happened, the vectors that are certain are *locked*, and
the iteration begins again, at random, in what is orthogonal to them.
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tensormill.engine.arrays.bases import Basis
from tensormill.engine.arrays.blocks import Blocks
from tensormill.engine.arrays.panels import Panels
from tensormill.engine.execution.executor import Executor, identity
from tensormill.engine.execution.graph import Node, small
from tensormill.engine.fitting.loop import DictState
from tensormill.models.shared.warm_start import WarmStart
from tensormill.spec.options.fit import FitOptions

ROUNDING = 64
"""Within this many epsilons of the largest singular value, a smaller one is zero."""
_LEAST_TOLERANCE = 1e-9
_PATIENCE, _WIDENED_ELEMENTS = 12, 1 << 23
_RESOLVED_BY_GRAM = 1e-7
_WELL_KEPT = 1e-2
"""A block that keeps this share of its squared length through a projection needs no second one."""


class Sizes(NamedTuple):
    """Columns. They depend on the rank alone, so that the answer does not depend on the machine."""

    block: int
    kept: int
    basis: int

    @classmethod
    def of(cls, rank: int) -> "Sizes":
        block = 16 if rank > 48 else 8
        kept = rank + block * max(2, rank // (3 * block))
        return cls(block, kept, kept + block * max(8, 2 * rank // (3 * block)))


def _widened(rank: int, sweep: int, length: int) -> int:
    """A tight cluster that the restart cuts through stalls the iteration, so a slow one gets more room."""
    doublings = sweep // _PATIENCE
    return min((rank + 32) << doublings, 1024, _WIDENED_ELEMENTS // length) if doublings else 0


def _share_needed(residuals: list[float], tolerance: float) -> float:
    """Of a sweep, to reach `tolerance` at the rate of the last one, with a margin."""
    if len(residuals) < 2 or not 0 < tolerance < residuals[1] < residuals[0] / 10:
        return 1
    return min(1, 0.15 + math.log(tolerance / residuals[1]) / math.log(residuals[1] / residuals[0]))


def short_mode(shape: tuple[int, ...]) -> int:
    return int(shape[1] <= shape[0])


def whitening(gram: np.ndarray, source: np.ndarray, negligible: float, width: int) -> np.ndarray:
    """M such that W M is orthonormal, given W'W. It keeps the `width` longest directions of W.

    A column is zero if its direction is a `negligible` share of W, or of the `source` that W was left from.
    """
    squares, directions = np.linalg.eigh(gram)
    lengths = np.sqrt(squares.clip(_RESOLVED_BY_GRAM**2 * squares[-1].clip(0)))
    scales = (lengths > negligible * max(lengths[-1], np.abs(source).max())) / np.where(lengths, lengths, 1)
    return np.asarray(directions * scales)[:, : -width - 1 : -1]


def ritz_pairs(theta: np.ndarray, columns: list[np.ndarray], most: int) -> tuple[np.ndarray, np.ndarray]:
    """The leading eigenpairs of diag(theta), bordered by blocks of `columns` that end on the diagonal."""
    projected, end = np.diag(np.pad(theta, (0, sum(own.shape[1] for own in columns)))), len(theta)
    for own in columns:
        end += own.shape[1]
        projected[end - len(own) : end, end - own.shape[1] : end] = own
    values, vectors = np.linalg.eigh(projected, "U")
    return values[: -most - 1 : -1].clip(0), vectors[:, : -most - 1 : -1]


def _centred(uniform: np.ndarray, height: int) -> np.ndarray:
    """Columns of about unit length."""
    return (uniform - 0.5) * (12 / height) ** 0.5


def _filled(block: np.ndarray, lost: np.ndarray, random: np.ndarray) -> np.ndarray:
    return np.where(lost, random, block)


@dataclass
class Lanczos:
    x: Blocks
    options: FitOptions
    executor: Executor
    init: WarmStart | None = None
    results: tuple[str, ...] = ("locked", "wanted")
    noise: float = 1e-13

    def __post_init__(self) -> None:
        self.mode = short_mode(tuple(axis.length for axis in self.x.axes))
        self.axis, self.eps = self.x.axes[self.mode], float(np.finfo(self.options.dtype).eps)
        self.block, self.negligible = Sizes.of(self.options.rank).block, 8 * ROUNDING * self.eps

    def start(self, number: int) -> DictState:
        return self._begin([], np.zeros(0), number)

    def _begin(self, locked: list[Panels], values: np.ndarray, number: int) -> DictState:
        seed = (self.options.seed, number, len(values))
        block = self._random(min(self.block, self.axis.length - len(values)), seed)
        if self.init and not locked and not number:
            earlier = self.axis.from_array(self.init.factors[self.mode])
            mixing = np.random.default_rng(seed).normal(size=(earlier.width, block.width))
            block = block.map(np.add, earlier.times(mixing, block.width))
        block = self._orthonormal(block, locked, seed)
        empty = {"wanted": [], "spare": [], "theta": np.zeros(0), "certain": 0, "residuals": []}
        return {"locked": locked, "values": values, "next": block, "start": number, **empty}

    def step(self, state: DictState, sweep: int) -> DictState:
        if certain := state["certain"]:
            sure = Basis(state["wanted"]).times(np.eye(state["wanted"][0].width, certain))
            values = np.append(state["values"], state["theta"][:certain])
            state = self._begin([*state["locked"], sure], values, state["start"])
        if state["next"] is None:
            return state  # The basis was the whole space, so nothing is left to learn.
        locked, values = state["locked"], state["values"]
        rank, room = self.options.rank - len(values), self.axis.length - len(values)
        sizes = Sizes.of(max(rank, _widened(rank, sweep, self.axis.length)))
        basis, block = [*state["wanted"], *state["spare"]], state["next"]
        size, overlaps = len(state["theta"]), list[Node]()
        full = size + _share_needed(state["residuals"], self.options.tol) * (sizes.basis - size)
        while block and (size < full or room <= sizes.basis + self.block):
            basis.append(block)
            size += block.width
            # But for rounding, the image overlaps with no other block.
            near = Basis([*locked, *(basis[-2:] if overlaps else basis)])
            image = self.x.times(self.x.times(block, 1 - self.mode), self.mode)
            overlaps.append(near.inner(image))
            rest = near.taken_from(image, overlaps[-1])
            squares, block = rest.gram(), None
            if width := min(self.block, room - size):
                rest = rest.times(small(whitening, squares, overlaps[-1], self.negligible, width), width)
                seed = (self.options.seed, state["start"], len(values), sweep, size)
                block = self._orthonormal(rest, [*locked, *basis], seed, keep=[overlaps[-1], squares])

        squares, *columns = self.executor.fetch(squares, *overlaps, name="lanczos")
        theta, rotation = ritz_pairs(state["theta"], [own[len(values) :] for own in columns], sizes.kept)
        ends = rotation[-len(squares) :, :rank] * bool(block)
        errors = np.sqrt((squares @ ends * ends).sum(axis=0).clip(0))
        residual, certain = self._judge(theta[:rank], errors, values, is_complete=not block)
        unexplained = max(0.0, float(1 - (values.sum() + theta[:rank].sum()) / self.x.norm**2))
        metrics = {"objective": unexplained, "relative_error": unexplained**0.5, "residual": residual}
        goes_on = block and not certain and (residual > self.options.tol or not self.options.tol)
        return state | {
            "wanted": [Basis(basis).times(rotation[:, :rank])],
            "spare": [Basis(basis).times(rotation[:, rank:])] if goes_on else [],
            "theta": theta,
            "next": block,
            "certain": certain,
            "residuals": [*state["residuals"][-1:], residual],
            "metrics": small(identity, metrics),
        }

    def _random(self, width: int, seed: tuple[int, ...]) -> Panels:
        return self.axis.random(width, seed).map(_centred, self.axis.length)

    def _orthonormal(
        self, block: Panels, blocks: list[Panels], seed: tuple[int, ...], keep: Sequence[Node] = ()
    ) -> Panels:
        """`block` has columns of about unit length. Any direction that `blocks` hold is drawn afresh."""
        for attempt in itertools.count(1):
            if blocks:
                block = Basis(blocks).taken_from(block, Basis(blocks).inner(block))
            gram = block.gram()
            matrix = small(whitening, gram, 1.0, max(self.negligible, 10 * _RESOLVED_BY_GRAM), block.width)
            block = block @ matrix
            squares, scaling = self.executor.fetch(gram, matrix, keep=[*block.parts, *keep], name="lanczos")
            if np.linalg.eigvalsh(squares)[0] >= _WELL_KEPT:
                break
            block = block.map(_filled, ~scaling.any(axis=0), self._random(block.width, (*seed, attempt)))
        return block

    def _judge(
        self, theta: np.ndarray, errors: np.ndarray, locked: np.ndarray, *, is_complete: bool
    ) -> tuple[float, int]:
        """The worst residual, and how many vectors to lock if the iteration has to begin again."""
        if theta[0] <= (ROUNDING * self.eps) ** 2 * locked.max(initial=0):
            return 0.0, 0
        tolerance, faint = max(self.options.tol, _LEAST_TOLERANCE), theta[0] * self.eps**0.4
        residuals = errors / np.maximum(theta, faint)
        settled = int(np.cumprod(residuals <= tolerance).sum())
        clear = int((theta >= faint).sum())
        if not is_complete:
            alike = theta[:, None] - theta <= 10 * tolerance * theta[:, None]
            for first in range(min(settled, clear) - self.block + 1):
                if alike[first, first + self.block - 1] and not alike[first, -1]:
                    return 1.0, min(settled, int(alike[first].sum()))
        if settled == len(theta) > clear:
            return 1.0, clear
        return float(residuals.max()), 0
