"""Sums over the values v_ik = a_i' M_k a_i, for every row of a panel and every M_k of a stack.

The values are never stored. Taken directly they cost K rank^2 a row. But each sum is also a polynomial of
degree four in a_i, with about rank^4 / 24 terms whatever K is, and the cheaper way is taken.
A row whose values have a norm above its limit has them scaled down to that.
"""

import math
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from tensormill.kernels.buffers import allocate, frozen
from tensormill.kernels.compiling import kernel, subroutine
from tensormill.kernels.vectors import add, broadcast, load, packs_for, store, times

_CHUNK_ELEMENTS = 1 << 16
_MOST_TERMS = 250_000
_ROWS = 32
"""Taken at a time, one to a SIMD slot."""
_QUARTER = _ROWS // 4
_Chunk = tuple[slice | np.ndarray, np.ndarray, np.ndarray]


class _Quartic(NamedTuple):
    """Pair j is the product z_j of entries `pairs[j]`. Each term of degree four is a product of two pairs."""

    pairs: np.ndarray
    pair_of: np.ndarray
    term_of: np.ndarray
    """For any two pairs."""
    terms: np.ndarray
    """For each term, two pairs that make it; in the order of the first."""
    starts: np.ndarray
    uses: np.ndarray
    """`uses[starts[j]:starts[j + 1]]` are the terms made with pair j, each with its other pair."""


@cache
def _quartic(rank: int) -> _Quartic:
    pairs, pair_of = np.transpose(np.triu_indices(rank)), np.empty((rank, rank), np.intp)
    pair_of[tuple(pairs.T)] = pair_of.T[tuple(pairs.T)] = np.arange(len(pairs))
    entries = np.sort(np.concatenate(np.broadcast_arrays(pairs[:, None], pairs[None]), axis=2))
    codes = pair_of[entries[..., 0], entries[..., 1]] * len(pairs) + pair_of[entries[..., 2], entries[..., 3]]
    codes, term_of = np.unique(codes, return_inverse=True)
    terms = np.transpose(np.divmod(codes, len(pairs)))
    order = np.argsort(terms, axis=None, kind="stable")
    starts = terms.flat[order].searchsorted(np.arange(len(pairs) + 1))
    uses = np.transpose([order // 2, terms.flat[order ^ 1]])
    pairs, terms, starts, uses = (frozen(array.astype(np.uint32)) for array in (pairs, terms, starts, uses))
    return _Quartic(pairs, pair_of, term_of.reshape(len(pairs), -1), terms, starts, uses)


def _is_polynomial_cheaper(matrices: np.ndarray) -> bool:
    return math.comb(matrices.shape[1] + 3, 4) <= min(2 * matrices.size, _MOST_TERMS)


def _coefficients(matrices: np.ndarray, quartic: _Quartic) -> np.ndarray:
    """Return the m_k for which v_ik = z_i . m_k."""
    p, q = quartic.pairs.T
    return np.asarray((matrices[:, p, q] + matrices[:, q, p]) / (1 + (p == q)))


def _direct(panel: np.ndarray, matrices: np.ndarray) -> Iterator[_Chunk]:
    """Yield, for each chunk of rows, its v_ik and its (M_k + M_k') a_i."""
    slices, rank, _ = matrices.shape
    both, step = (matrices + matrices.mT).reshape(-1, rank).T, max(16, _CHUNK_ELEMENTS // (slices * rank))
    for first in range(0, len(panel), step):
        rows = slice(first, first + step)
        images = (panel[rows, :rank] @ both).reshape(-1, slices, rank)
        yield rows, np.einsum("ikp,ip->ik", images, panel[rows, :rank]) / 2, images


def _excess(panel: np.ndarray, limits: np.ndarray | None, matrices: np.ndarray) -> Iterator[_Chunk]:
    """Yield `_direct` for just the part of each row's v_ik by which their norm is above the row's limit."""
    if limits is None:
        return
    bounds = np.einsum("ip,ip->i", panel, panel) * np.linalg.norm(matrices)
    suspects = np.flatnonzero(bounds > limits[:, 0])
    for rows, values, images in _direct(panel[suspects], matrices) if len(suspects) else ():
        norms, allowed = np.linalg.norm(values, axis=1, keepdims=True), limits[suspects[rows], :1]
        shares = np.divide(norms - allowed, norms, out=np.zeros(norms.shape), where=norms > allowed)
        yield suspects[rows], values * shares, images


def _summed_grams(panel: np.ndarray, rank: int, chunks: Iterator[_Chunk]) -> Any:
    return sum((values.T[:, None, :] * panel[at, :rank].T) @ panel[at, :rank] for at, values, _ in chunks)


def _add_chunks(out: np.ndarray, chunks: Iterator[_Chunk], sign: int) -> float:
    squares = 0.0
    for rows, values, images in chunks:
        out[rows, : images.shape[2]] += np.einsum("ik,ikp->ip", sign * values, images)
        squares += float(np.vdot(values, values))
    return squares


def weighted_grams(panel: np.ndarray, limits: np.ndarray | None, matrices: np.ndarray) -> np.ndarray:
    """Return, for each k, the sum over i of v_ik a_i a_i'."""
    rank = matrices.shape[1]
    grams = np.zeros(matrices.shape) - _summed_grams(panel, rank, _excess(panel, limits, matrices))
    if not _is_polynomial_cheaper(matrices):
        return np.asarray(grams + _summed_grams(panel, rank, _direct(panel, matrices)))
    quartic = _quartic(rank)
    sums = allocate(len(quartic.terms), _QUARTER, np.float64)
    _sum_terms(frozen(panel), quartic.pairs, quartic.terms, sums, _buffers(rank), packs_for(_QUARTER))
    moments = (sums @ np.ones(_QUARTER))[quartic.term_of]
    return np.asarray(grams + (_coefficients(matrices, quartic) @ moments)[:, quartic.pair_of])


def plus_gradients(
    base: np.ndarray, panel: np.ndarray, limits: np.ndarray, matrices: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return `base[i] + sum(v_ik (M_k + M_k') a_i)`, padded like `base`.

    With it come the sums of the squares of every v_ik before it is limited, and of what was taken off.
    """
    out = allocate(len(base), base.shape[1], np.float64, zeroed=False)
    if _is_polynomial_cheaper(matrices):
        rank = matrices.shape[1]
        quartic, gradients = _quartic(rank), allocate(base.shape[1], _ROWS, np.float64)
        forms = _coefficients(matrices, quartic)
        weights = np.bincount(quartic.term_of.ravel(), (forms.T @ forms).ravel())[quartic.uses[:, 0]] / 2
        tables = (quartic.pairs, quartic.starts, quartic.uses, weights)
        squares = _add_gradients(frozen(base), frozen(panel), tables, out, gradients, _buffers(rank))
    else:
        out[:] = base
        squares = _add_chunks(out, _direct(panel, matrices), 1)
    return out, np.array([squares, _add_chunks(out, _excess(panel, limits, matrices), -1)])


def _buffers(rank: int) -> tuple[Any, ...]:
    products = allocate(rank * (rank + 1) // 2, _ROWS, np.float64)
    return allocate(rank, _ROWS, np.float64), products, packs_for(_ROWS)


@subroutine
def _pair_products(
    panel: np.ndarray, first: int, pairs: np.ndarray, entries: np.ndarray, products: np.ndarray, packs: Any
) -> None:
    """Write a few rows from `first`, and their pairs, as columns. Those past the panel's end are zero."""
    for at in range(_ROWS):
        row, is_inside = np.uint64(min(first + at, len(panel) - 1)), first + at < len(panel)
        for p in range(len(entries)):
            entries[p, at] = panel[row, p] if is_inside else 0.0
    for pair in range(len(pairs)):
        left, right = load(entries, pairs[pair, 0], 0, packs), load(entries, pairs[pair, 1], 0, packs)
        store(products, pair, 0, times(left, right))


@kernel
def _sum_terms(
    panel: np.ndarray, pairs: np.ndarray, terms: np.ndarray, sums: np.ndarray, buffers: Any, quarter: Any
) -> None:
    entries, products, packs = buffers
    for first in range(0, len(panel), _ROWS):
        _pair_products(panel, first, pairs, entries, products, packs)
        for term in range(len(terms)):
            total, left, right = load(sums, term, 0, quarter), terms[term, 0], terms[term, 1]
            for at in range(0, _ROWS, _QUARTER):
                product = times(load(products, left, at, quarter), load(products, right, at, quarter))
                total = add(total, product)
            store(sums, term, 0, total)


@kernel
def _add_gradients(
    base: np.ndarray, panel: np.ndarray, tables: Any, out: np.ndarray, gradients: np.ndarray, buffers: Any
) -> float:
    (pairs, starts, uses, weights), (entries, products, packs) = tables, buffers
    zero, squares = broadcast(0, products, packs), 0.0
    for first in range(0, len(panel), _ROWS):
        _pair_products(panel, first, pairs, entries, products, packs)
        for p in range(len(entries)):
            store(gradients, p, 0, zero)
        value = zero
        for pair in range(len(pairs)):
            slope = zero
            for use in range(np.uint64(starts[pair]), np.uint64(starts[pair + 1])):
                other = load(products, uses[use, 1], 0, packs)
                slope = add(slope, times(broadcast(weights[use], products, packs), other))
            value = add(value, times(slope, load(products, pair, 0, packs)))
            for side in range(2):
                p, partner = pairs[pair, side], load(entries, pairs[pair, 1 - side], 0, packs)
                store(gradients, p, 0, add(load(gradients, p, 0, packs), times(slope, partner)))
        store(products, 0, 0, value)
        for at in range(min(_ROWS, len(panel) - first)):
            row, squares = np.uint64(first + at), squares + products[0, at]
            for p in range(len(gradients)):
                out[row, p] = base[row, p] + gradients[p, at]
    return squares
