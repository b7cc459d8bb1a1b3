"""A sum of rank-one terms: its start, error and canonical form, and signs that it is not to be trusted."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from tensormill.engine.arrays.panels import Panels
from tensormill.engine.execution.executor import Executor
from tensormill.engine.execution.graph import Node, small
from tensormill.engine.fitting.state import gather, nodes_of
from tensormill.kernels.dense_products import column_extremes
from tensormill.models.shared.algebra import column_norms, hadamard, reciprocal, scaled_gram
from tensormill.models.shared.least_squares import squared_error
from tensormill.store.arrays import AnyArray, take

DEGENERATE = -0.85
"""The usual threshold on the product, over the modes, of two components' cosines."""
DEAD = 1e-12
"""The share of the heaviest weight at which a component counts as having none."""
_GATHERED = 1 << 22
"""The most numbers that are taken from one factor at a time."""


def metrics(norm: float, ridge: float, dots: np.ndarray, *grams: np.ndarray) -> dict[str, float]:
    """Return the objective and error. `dots` pairs the columns of any one factor with those of its mttkrp."""
    gamma = hadamard(*grams)
    error = squared_error(norm, dots, gamma)
    return {"objective": error + ridge * float(gamma.trace()) / norm**2, "relative_error": error**0.5}


def terms_at(
    weights: np.ndarray, factors: Sequence[AnyArray], indices: np.ndarray
) -> Iterator[tuple[slice, np.ndarray]]:
    """Yield a range of the columns of `indices`, which is modes x cells, and each component's value there."""
    step = max(1, _GATHERED // len(weights))
    for first in range(0, indices.shape[1], step):
        cells, terms = slice(first, first + step), weights
        for factor, rows in zip(factors, indices[:, cells], strict=True):
            terms = terms * take(factor, rows)
        yield cells, terms


def values_at(weights: np.ndarray, factors: Sequence[AnyArray], indices: np.ndarray) -> np.ndarray:
    """Return the model at each column of `indices`."""
    values = np.empty(indices.shape[1])
    for cells, terms in terms_at(weights, factors, indices):
        values[cells] = terms.sum(axis=1)
    return values


def unit_columns(factor: Panels) -> Panels:
    return factor @ small(_inverse_norms, factor.column_dots(factor))


def _inverse_norms(squares: np.ndarray) -> np.ndarray:
    return np.diag(reciprocal(np.sqrt(squares)))


def _first_signs(panel: np.ndarray, least: np.ndarray) -> np.ndarray:
    """Return, per column, the sign of the first entry whose magnitude reaches `least`, or 0."""
    if not len(panel):  # No slice begins in this panel of a ragged tensor.
        return np.zeros(len(least))
    reaches = np.abs(panel) >= least
    return np.asarray(np.sign(panel[reaches.argmax(axis=0), np.arange(len(least))]) * reaches.any(axis=0))


def leading_signs(factor: Panels, executor: Executor) -> np.ndarray:
    """Return the sign of each column's largest magnitude; of the first such entry if both signs tie."""
    tie = float(np.sqrt(np.finfo(factor.axis.dtype).eps))
    highest, lowest = np.max(gather(factor.each(column_extremes), executor), axis=0)
    signs = np.where(highest >= lowest, 1.0, -1.0)
    if (tied := np.isclose(highest, lowest, rtol=tie, atol=0)).any():
        for firsts in reversed(gather(factor.each(_first_signs, (1 - 2 * tie) * highest), executor)):
            signs = np.where(tied & (firsts != 0), firsts, signs)
    return signs


def canonical(
    factors: Sequence[Panels], grams: Sequence[Node], executor: Executor, keep_signs: Collection[int] = ()
) -> tuple[np.ndarray, np.ndarray, list[Panels], np.ndarray]:
    """Return what `in_order` does, and the congruence of each pair of components."""
    computed = gather(grams, executor)
    norms = column_norms(computed)
    weights = norms.prod(axis=0)
    order, descending, units = in_order(factors, norms, weights, executor, keep_signs)
    congruence = scaled_gram(hadamard(*computed), reciprocal(weights))
    return order, descending, units, congruence[np.ix_(order, order)]


def heaviest_first(weights: np.ndarray) -> np.ndarray:
    """Return the order of descending weight. Weights that agree to rounding keep their given order."""
    order = np.argsort(-weights, kind="stable")
    level = np.cumsum(np.append(False, weights[order][1:] < weights[order][:-1] * (1 - 1e-12)))
    return np.asarray(order[np.lexsort((order, level))])


def in_order(
    factors: Sequence[Panels],
    norms: np.ndarray,
    weights: np.ndarray,
    executor: Executor,
    keep_signs: Collection[int] = (),
    *,
    spent: bool = False,
) -> tuple[np.ndarray, np.ndarray, list[Panels]]:
    """Return the components' order by weight, and in that order their weights and their unit columns.

    Modes in `keep_signs` are not flipped. In the others each column's largest entry is positive, except in
    the last of them, which absorbs the signs. `spent` factors may be overwritten.
    """
    order = heaviest_first(weights)
    signs = np.ones(norms.shape)
    flipped = [mode for mode in range(len(factors)) if mode not in keep_signs]
    for mode in flipped[:-1]:
        signs[mode] = leading_signs(factors[mode], executor)
        signs[flipped[-1]] *= signs[mode]
    units = [
        factor.scaled(sign * reciprocal(norm) * (weights > 0), order, spent=spent)
        for factor, norm, sign in zip(factors, norms, signs, strict=True)
    ]
    if spent:  # A value that is not held may be computed again, which would scale the same rows twice.
        executor.compute(nodes_of([unit for unit in units if unit.axis.shares_memory]), "result")
    return order, np.minimum.accumulate(weights[order]), units


def diagnose(
    weights: np.ndarray,
    congruence: np.ndarray,
    ids: np.ndarray,
    remedy: str = "set a ridge",
    dead_remedy: str = "lower the rank",
) -> list[str]:
    """Return warnings of components that cancel one another, or that have no weight."""
    warnings = []
    dead = weights <= DEAD * weights[0]
    pairs = np.argwhere(np.triu(congruence < DEGENERATE) & ~dead & ~dead[:, None])
    if len(pairs):
        named = ", ".join(f"{ids[a]} and {ids[b]} (congruence {congruence[a, b]:.2f})" for a, b in pairs[:5])
        warnings.append(
            f"degenerate components: {named}{', and more' if len(pairs) > 5 else ''} largely cancel, "
            f"so do not interpret them; lower the rank or {remedy}"
        )
    if dead.any():
        warnings.append(f"{dead.sum()} of {len(weights)} components are dead, with no weight; {dead_remedy}")
    return warnings
