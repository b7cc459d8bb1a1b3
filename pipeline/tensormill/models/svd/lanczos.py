"""The leading eigenvectors of A'A by block Lanczos with thick restarts, where A is tall: X or X'.

A sweep extends an orthonormal basis V, one block Q at a time, and then shrinks it to its best part:

    W = A'A Q,  Q = orth(W - V V'W)     until V is full
    T = V'A'A V = S diag(theta) S'      keep the leading columns of V S, and the next Q

A Ritz pair's residual |A'A v - theta v| bounds the error of theta, and so does its square over a gap in
the spectrum. If A has n columns, Q is n x 8 or 16, and V is n x about 2 rank (`Sizes`). A sweep reads
the nonzeros twice for each Q, and holds V and the part of V S that it keeps. What one iteration cannot find
is left to another, by `locking`.
"""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from tensormill.engine.arrays.bases import Basis
from tensormill.engine.arrays.blocks import Blocks
from tensormill.engine.arrays.panels import Panels
from tensormill.engine.execution.executor import Executor, identity
from tensormill.engine.execution.graph import Node, small
from tensormill.engine.fitting.loop import Algorithm
from tensormill.engine.fitting.state import State
from tensormill.models.shared.least_squares import error_metrics
from tensormill.models.shared.warm_start import WarmStart
from tensormill.models.svd.safeguards import Sizes, locking, orthonormal, random_block, whitened
from tensormill.spec.options.fit import FitOptions


class Restart(State):
    start_number: int
    locked: list[Panels]
    locked_theta: np.ndarray
    block: Panels | None
    """The next Q. There is none once V has been the whole space."""
    kept: list[Panels] = field(default_factory=list)
    """The leading columns of V S: those that are wanted, and then any others."""
    theta: np.ndarray = field(default_factory=lambda: np.zeros(0))
    to_lock: int = 0
    residuals: list[float] = field(default_factory=list)
    """The worst relative error of each of the last two sweeps."""


class Krylov(NamedTuple):
    """A'A V = V T + W E', where the remainder W is orthogonal to V, and E picks V's last block."""

    basis: Basis
    new_columns: list[np.ndarray]
    """The columns of T = V'A'A V for each new block, as a band that ends on the diagonal."""
    remainder_gram: np.ndarray
    next_block: Panels | None


@dataclass
class Lanczos(Algorithm[Restart, list[Panels]]):
    x: Blocks
    options: FitOptions
    executor: Executor
    init: WarmStart | None = None
    noise: float = 1e-13

    def __post_init__(self) -> None:
        self.mode, self.width = short_mode(self.x), Sizes.of(self.options.rank).block
        self.axis = self.x.axes[self.mode]

    def step(self, state: Restart, sweep: int) -> Restart:
        if state.to_lock:
            state = self._lock(state)
        if state.block is None:
            return state
        rank = self.options.rank - len(state.locked_theta)
        sizes = Sizes.at_sweep(sweep, rank, self.axis.length)
        krylov = self._extend(state, sizes, sweep)
        theta, s = rayleigh_ritz(state.theta, krylov.new_columns, sizes.kept)
        errors = residual_norms(krylov, s[:, :rank])
        residual, to_lock = locking(theta, errors, state.locked_theta, krylov.next_block, self.options)
        return self._restart(replace(state, theta=theta, to_lock=to_lock), krylov, s, residual)

    def _extend(self, state: Restart, sizes: Sizes, sweep: int) -> Krylov:
        """Run the Lanczos recurrence from the kept Ritz vectors until V is full."""
        v, q, size, overlaps = list(state.kept), state.block, len(state.theta), list[Node]()
        locked = len(state.locked_theta)
        room = self.axis.length - locked
        full = room if room <= sizes.basis + self.width else sizes.needed(size, state.residuals, self.options)
        while q and size < full:
            v.append(q)
            size += q.width
            w = self.x.times(self.x.times(q, 1 - self.mode), self.mode)  # W = A'A Q
            # But for rounding, W overlaps only with the last two blocks, unless it follows a restart.
            near = Basis([*state.locked, *(v[-2:] if overlaps else v)])
            overlaps.append(overlap := near.inner(w))  # V'W, the next columns of T
            w = near.taken_from(w, overlap)  # W - V V'W
            gram, q = w.gram(), None
            if width := min(self.width, room - size):  # Q = orth(W), unless V is the whole space
                w = whitened(w, gram, overlap, width)
                seed = (self.options.seed, state.start_number, locked, sweep, size)
                q = orthonormal(w, [*state.locked, *v], seed, self.executor, keep=[overlap, gram])
        remainder_gram, *columns = self.executor.fetch(gram, *overlaps, name="lanczos")
        return Krylov(Basis(v), [band[locked:] for band in columns], remainder_gram, q)

    def _restart(self, state: Restart, krylov: Krylov, s: np.ndarray, residual: float) -> Restart:
        """Shrink V to the wanted Ritz vectors and, if the iteration goes on from them, the next best."""
        rank, tol = self.options.rank - len(state.locked_theta), self.options.tol
        kept = [krylov.basis.times(s[:, :rank])]
        if krylov.next_block and not state.to_lock and (residual > tol or not tol):
            kept.append(krylov.basis.times(s[:, rank:]))
        fit = error_metrics((state.locked_theta.sum() + state.theta[:rank].sum()) / self.x.norm**2)
        metrics, residuals = small(identity, fit | {"residual": residual}), [*state.residuals[-1:], residual]
        return replace(state, block=krylov.next_block, kept=kept, residuals=residuals, metrics=metrics)

    def start(self, number: int) -> Restart:
        return self._begin(number, [], np.zeros(0))

    def answer(self, state: Restart) -> list[Panels]:
        """Return the eigenvectors, as one matrix for each iteration that found some."""
        return [*state.locked, state.kept[0]]

    def _lock(self, state: Restart) -> Restart:
        wanted = state.kept[0]
        certain = Basis([wanted]).times(np.eye(wanted.width, state.to_lock))
        theta = np.append(state.locked_theta, state.theta[: state.to_lock])
        return self._begin(state.start_number, [*state.locked, certain], theta)

    def _begin(self, number: int, locked: list[Panels], theta: np.ndarray) -> Restart:
        """Begin with a random Q that is orthogonal to the `locked` vectors."""
        seed = (self.options.seed, number, len(theta))
        q = random_block(self.axis, min(self.width, self.axis.length - len(theta)), seed)
        if self.init and not locked and not number:
            earlier = self.axis.from_array(self.init.factors[self.mode])
            mixing = np.random.default_rng(seed).normal(size=(earlier.width, q.width))
            q = q.map(np.add, earlier.times(mixing, q.width))
        return Restart(number, locked, theta, orthonormal(q, locked, seed, self.executor))


def rayleigh_ritz(theta: np.ndarray, columns: list[np.ndarray], most: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the leading eigenpairs of T, which is diag(theta) bordered by the new `columns`."""
    t, end = np.diag(np.pad(theta, (0, sum(band.shape[1] for band in columns)))), len(theta)
    for band in columns:
        end += band.shape[1]
        t[end - len(band) : end, end - band.shape[1] : end] = band
    values, vectors = np.linalg.eigh(t, "U")
    return values[: -most - 1 : -1].clip(0), vectors[:, : -most - 1 : -1]


def residual_norms(krylov: Krylov, s: np.ndarray) -> np.ndarray:
    """Return |A'A v - theta v| = |W E's| for each Ritz vector v = V s."""
    if krylov.next_block is None:
        return np.zeros(s.shape[1])
    ends = s[-len(krylov.remainder_gram) :]
    return np.asarray(np.sqrt((krylov.remainder_gram @ ends * ends).sum(axis=0).clip(0)))


def short_mode(x: Blocks) -> int:
    return int(x.axes[1].length <= x.axes[0].length)
