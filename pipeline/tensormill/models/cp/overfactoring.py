"""A start for CP that is the best `rank` of more components than that.

From a random start each component settles on whatever lies nearest, and in sparse data that is often a minor
pattern. So a wider model takes three sweeps from signed random columns:

1. Each product is made orthogonal, heaviest column first, so that components seek different patterns.
2. Two sweeps under a ridge let components share a column where the data does, without cancelling.

Then the components that the others can best stand in for are dropped, one at a time. Every inverse is damped,
since the spare components of data with an exact model would otherwise be made of rounding errors.

One mode is computed at a time, and its old factor goes first. At up to twice the width, that takes no more
memory than a sweep, which holds every factor before and after.
"""

from collections.abc import Sequence
from itertools import product

import numpy as np

from tensormill.engine.arrays.blocks import Blocks
from tensormill.engine.arrays.panels import Panels
from tensormill.engine.execution.executor import Executor
from tensormill.engine.execution.graph import Node, small
from tensormill.engine.fitting.state import nodes_of
from tensormill.kernels.buffers import padded_width
from tensormill.models.shared.algebra import hadamard, reciprocal, scaled_gram
from tensormill.models.shared.kruskal import heaviest_first

_SWEEPS = 3
_FEWEST_SPARES, _MOST_SPARES = 4, 32
_FREE_NUMBERS = 1 << 16
_ORTHOGONAL_RIDGE, _SWEEP_RIDGE, _DROPPING_RIDGE = 0.03, 0.1, 1e-4
_BLUR = 0.1
"""The length of the random column that is added to each unit one."""
_TIE = 1e-8


def search_width(shape: Sequence[int], nnz: int, rank: int) -> int:
    """Return up to twice the rank. Spare columns hold at most two numbers a nonzero, and padding."""
    affordable = (2 * nnz + _FREE_NUMBERS) // sum(shape)
    return padded_width(rank + min(max(rank, _FEWEST_SPARES), _MOST_SPARES, affordable))


def has_room(shape: Sequence[int], width: int) -> bool:
    """Whether a mode is long enough for orthogonal columns. Else they all cut up the heaviest pattern."""
    return max(shape) > 2 * width


def search(x: Blocks, rank: int, width: int, seed: Sequence[int], executor: Executor) -> list[Panels]:
    """Return the best `rank` of `width` components, with the weights in the shortest mode."""
    order = len(x.axes)
    *turns, (_, last) = product(range(_SWEEPS), sorted(range(order), key=lambda mode: -x.axes[mode].length))
    factors = {mode: axis.random(width, (*seed, mode), signed=True) for mode, axis in enumerate(x.axes)}
    grams = {mode: factor.gram() for mode, factor in factors.items()}

    def begin(mode: int) -> tuple[Node, Node]:
        """Put the mode's product in its factor's place, and return its Gram matrix and Gamma."""
        del factors[mode], grams[mode]
        factors[mode] = x.mttkrp([factors.get(at) for at in range(order)], mode)
        return factors[mode].gram(), small(hadamard, *grams.values())

    def update(mode: int, is_first: bool) -> None:
        squares, gamma = begin(mode)
        if is_first and has_room([x.axes[mode].length], width):
            mixer = small(_orthogonalising, squares)
        else:
            mixer = small(_damped_inverse, gamma, _SWEEP_RIDGE)
        scaled = small(_normalised, mixer, squares)
        factors[mode], grams[mode] = factors[mode] @ scaled[0], scaled[1]

    for sweep, mode in turns:
        update(mode, sweep == 0)
        executor.compute(nodes_of([factors, grams]), "start")
    chosen = small(_survivors, *begin(last), rank)
    factors[last] = factors[last].times(chosen[1], rank)
    executor.compute([chosen, *factors[last].parts], "start")
    for mode in factors.keys() - {last}:
        factors[mode] = _blurred(factors[mode], chosen[0], rank, (*seed, mode, 1))
        executor.compute(factors[mode].parts, "start")
    return [factors[mode] for mode in range(order)]


def _blurred(factor: Panels, picker: Node, rank: int, seed: Sequence[int]) -> Panels:
    """Return the picked columns plus noise, which parts components that found the same pattern."""
    noise = factor.axis.random(rank, seed, signed=True)
    return factor.times_plus(picker, noise, _BLUR * (12 / factor.axis.length) ** 0.5)


def _normalised(mixer: np.ndarray, squares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Scale `mixer` to make unit columns of those with the Gram matrix `squares`, and return theirs too."""
    gram = mixer.T @ squares @ mixer
    scales = reciprocal(np.sqrt(gram.diagonal().clip(0)))
    return mixer * scales, scaled_gram(gram, scales)


def _damped_cosines(gram: np.ndarray, ridge: float) -> tuple[np.ndarray, np.ndarray]:
    scales = reciprocal(np.sqrt(gram.diagonal()))
    return scaled_gram(gram, scales) + ridge * np.eye(len(gram)), scales


def _damped_inverse(gram: np.ndarray, ridge: float) -> np.ndarray:
    cosines, scales = _damped_cosines(gram, ridge)
    return scaled_gram(np.linalg.inv(cosines), scales)


def _orthogonalising(gram: np.ndarray) -> np.ndarray:
    """Return Gram-Schmidt as a matrix, from the longest column to the shortest."""
    cosines, scales = _damped_cosines(gram, _ORTHOGONAL_RIDGE)
    order = heaviest_first(gram.diagonal())
    cells, mixer = np.ix_(order, order), np.empty_like(gram)
    mixer[cells] = np.linalg.inv(np.linalg.cholesky(cosines[cells], upper=True))
    return np.asarray(mixer * scales[:, np.newaxis])


def _survivors(squares: np.ndarray, gamma: np.ndarray, rank: int) -> tuple[np.ndarray, np.ndarray]:
    """Return a matrix that picks `rank` columns by backward elimination, and one that solves the last mode.

    With P the inverse of `gamma`, dropping component r and solving again adds (P squares P)_rr / P_rr to the
    squared error. The P of the rest is a Schur complement.
    """
    kept, inverse = np.arange(len(gamma)), _damped_inverse(gamma, _DROPPING_RIDGE)
    while len(kept) > rank:
        pivots = reciprocal(inverse.diagonal())
        losses = (np.einsum("ij,ij->j", inverse, squares @ inverse) * pivots)[kept]
        # Rounding, which differs between plans, must not decide between equals.
        dropped = kept[losses <= losses.min() + _TIE * np.abs(losses).max()][-1]
        inverse -= np.outer(inverse[dropped] * pivots[dropped], inverse[dropped])
        inverse[dropped] = inverse[:, dropped] = 0
        kept = kept[kept != dropped]
    picker = np.eye(len(gamma))[:, kept]
    return picker, picker @ _damped_inverse(gamma[np.ix_(kept, kept)], _SWEEP_RIDGE)
