"""The canonical form of a sum of rank-one terms, and signs that one should not be trusted."""

from collections.abc import Sequence

import numpy as np

from tensormill.models.algebra import hadamard, reciprocal

_DEGENERATE = -0.85
"""The usual threshold on the product, over the modes, of two components' cosines."""
_DEAD = 1e-12


def _leading_signs(factor: np.ndarray, tie: float) -> np.ndarray:
    """The sign of each column's largest magnitude; of the first such entry if both signs tie."""
    highest, lowest = factor.max(axis=0), -factor.min(axis=0)
    signs = np.where(highest >= lowest, 1.0, -1.0)
    for column in np.flatnonzero(np.isclose(highest, lowest, rtol=tie, atol=0)):
        entries = factor[:, column]
        signs[column] = np.sign(entries[np.argmax(np.abs(entries) >= (1 - 2 * tie) * highest[column])]) or 1
    return signs


def canonical(
    factors: Sequence[np.ndarray], grams: Sequence[np.ndarray]
) -> tuple[np.ndarray, tuple[np.ndarray, ...], np.ndarray]:
    """Descending weights, unit columns, and the congruence of each pair of components.

    Each column's largest entry is positive, except in the last mode, which absorbs the signs.
    """
    tie = float(np.sqrt(np.finfo(factors[0].dtype).eps))
    norms = np.sqrt([gram.diagonal() for gram in grams])
    weights = norms.prod(axis=0)
    order = np.argsort(-weights, kind="stable")
    # Weights that agree to rounding keep their first order, whichever way the rounding fell.
    level = np.cumsum(np.append(False, weights[order][1:] < weights[order][:-1] * (1 - 1e-12)))
    order = order[np.lexsort((order, level))]
    signs = [_leading_signs(factor, tie) for factor in factors[:-1]]
    signs.append(np.prod(signs, axis=0))
    units = []
    for factor, norm, sign in zip(factors, norms, signs, strict=True):
        unit = factor.take(order, axis=1)
        unit *= (sign * reciprocal(norm) * (weights > 0))[order]
        units.append(unit)
    congruence = hadamard(*grams) * np.outer(reciprocal(weights), reciprocal(weights))
    return np.minimum.accumulate(weights[order]), tuple(units), congruence[np.ix_(order, order)]


def diagnose(weights: np.ndarray, congruence: np.ndarray) -> list[str]:
    """Warnings about components, which are numbered from 1."""
    warnings = []
    dead = weights <= _DEAD * weights[0]
    pairs = np.argwhere(np.triu(congruence < _DEGENERATE) & ~dead & ~dead[:, None])
    if len(pairs):
        named = ", ".join(f"{a + 1} and {b + 1} (congruence {congruence[a, b]:.2f})" for a, b in pairs[:5])
        warnings.append(
            f"degenerate components: {named}{', and more' if len(pairs) > 5 else ''} largely cancel, "
            "so do not interpret them; lower the rank or set a ridge"
        )
    if dead.any():
        warnings.append(f"{dead.sum()} of {len(weights)} components are dead, with no weight; lower the rank")
    return warnings
