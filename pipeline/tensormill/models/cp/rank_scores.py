"""The scores by which a fit of CP is judged in a trial of its rank."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tensormill.engine.arrays.blocks import Blocks, StripBlocks
from tensormill.engine.arrays.panels import Panels
from tensormill.engine.execution.executor import Executor
from tensormill.engine.fitting.state import gather
from tensormill.kernels.coordinates import Entries
from tensormill.models.shared.agreement import SAME_COLUMN
from tensormill.models.shared.algebra import column_norms, gram_inverse, hadamard, reciprocal, scaled_gram
from tensormill.models.shared.kruskal import DEAD, DEGENERATE, terms_at, values_at
from tensormill.models.shared.least_squares import placed
from tensormill.models.shared.rank_trials import paired
from tensormill.models.shared.thinning import Thinning
from tensormill.models.tucker.solver import compressed
from tensormill.store.arrays import AnyArray

MOST_CORE_CELLS = 1 << 20
_MOST_ABSORBED = 0.75
_DEPENDENT = 1e-12
"""Columns are dependent if their cosines have an eigenvalue this small."""


class Fit(NamedTuple):
    """Where one start has ended."""

    metrics: dict[str, Any]
    factors: Sequence[Any]
    grams: list[np.ndarray]

    @property
    def norms(self) -> np.ndarray:
        return column_norms(self.grams)

    @property
    def weights(self) -> np.ndarray:
        return np.asarray(self.norms.prod(axis=0))


def core_consistency(x: StripBlocks, fit: Fit, executor: Executor) -> float | None:
    """Return that of Bro and Kiers (2003) with the weights spread evenly, or None if it is undetermined."""
    norms, order = fit.norms, len(x.axes)
    rank, weights = norms.shape[1], fit.weights
    if rank**order > MOST_CORE_CELLS or not weights.all():
        return None
    inverses: list[Panels] = []
    for factor, gram, lengths in zip(placed(x.axes, fit.factors), fit.grams, norms, strict=True):
        if np.linalg.eigvalsh(gram / np.outer(lengths, lengths))[0] < _DEPENDENT:
            return None
        inverses.append(factor @ (gram_inverse(gram) * lengths / weights ** (1 / order)))
    shortest = int(np.argmin([axis.length for axis in x.axes]))
    if x.axes[shortest].length * rank ** (order - 1) * 8 > executor.resources.task_memory:
        return None
    core = gather(inverses[shortest].inner(compressed(x, inverses, shortest)), executor)
    ideal = np.zeros([rank] * order)
    np.fill_diagonal(ideal, 1)
    return float(100 * (1 - np.square(core.reshape(ideal.shape) - ideal).sum() / rank))


class Likeness(NamedTuple):
    """How far one start has found the components of another."""

    match: float
    """The mean over paired components of the product of their cosines and their weights' ratio."""
    is_found: np.ndarray
    """For each component of the first, whether the second has one like it, as `found_by` counts."""


def likeness(x: Blocks, first: Fit, second: Fit, executor: Executor) -> Likeness:
    pairs = zip(placed(x.axes, first.factors), placed(x.axes, second.factors), strict=True)
    inners = np.abs(hadamard(*gather([factor.inner(other) for factor, other in pairs], executor)))
    scores = inners * reciprocal(np.maximum.outer(first.weights, second.weights)) ** 2
    congruences = inners * reciprocal(np.outer(first.weights, second.weights))
    return Likeness(float(paired(scores).mean()), congruences.max(axis=1) >= SAME_COLUMN ** len(x.axes))


def noise_gain(x: Blocks, fit: Fit, crossed: np.ndarray, executor: Executor) -> float:
    """Return the share of the squared norm that one more component would gain from a residual of noise.

    Of noise with variance v in a block of sides n_m, that is about v (sum_m sqrt(n_m))^2. The whole tensor is
    such a block. Noise often grows with the values, so each component is one too: its v is the mean squared
    residual, with its own squares as the weights. `crossed` is the total of `crossed_squares`.
    """
    sides = np.array([axis.length for axis in x.axes], np.float64)
    overall = np.sqrt(sides).sum() ** 2 / sides.prod() * fit.metrics["relative_error"] ** 2
    moments = gather([factor.total(_fourth_moments) for factor in placed(x.axes, fit.factors)], executor)
    variances = (hadamard(*moments).sum(axis=(1, 2)) + crossed) * reciprocal(fit.weights**2)
    lengths = fit.norms**4 * reciprocal(np.einsum("mrrr->mr", np.array(moments)))
    # In a small block the component itself has absorbed much of the noise.
    absorbed = (lengths.sum(axis=0) - len(sides) + 1) * reciprocal(lengths.prod(axis=0))
    variances /= 1 - absorbed.clip(0, _MOST_ABSORBED)
    return float(max(overall, (variances * np.sqrt(lengths).sum(axis=0) ** 2).max() / x.norm**2))


def _fourth_moments(panel: np.ndarray) -> np.ndarray:
    """Return sum_i a_ir^2 a_ip a_iq. Over the modes they give the model's squares under each component's."""
    rows = panel.astype(np.float64)
    return np.array([(weighted := rows * column[:, np.newaxis]).T @ weighted for column in rows.T])


def crossed_squares(entries: Entries, factors: Sequence[AnyArray], scale: float) -> np.ndarray:
    """Return sum t^2 (x^2 - 2 x m) for each component t of the model m. x is the values times `scale`."""
    sums = np.zeros(factors[0].shape[1])
    for cells, terms in terms_at(np.ones(len(sums)), factors, entries.indices):
        values = entries.values[cells] * scale
        sums += (values * (values - 2 * terms.sum(axis=1))) @ np.square(terms)
    return sums


def soundness(best: Fit) -> dict[str, Any]:
    weights = best.weights
    alive = reciprocal(weights) * (weights > DEAD * weights.max())
    congruences = scaled_gram(hadamard(*best.grams), alive)[np.triu_indices(len(weights), 1)]
    return {
        "congruence": float(congruences.min()) if len(congruences) else None,
        "degenerate": bool((congruences < DEGENERATE).any()),
        "dead": int((alive == 0).sum()),
        "converged": best.metrics["converged"],
    }


def smoothed_shares(x: Blocks, fit: Fit, event: float, executor: Executor) -> tuple[np.ndarray, list[Panels]]:
    """Return a Poisson model as a mixture: its components' shares, and columns that sum to 1.

    Each row gets one more `event`, divided as all events are. A fit has exact zeros, and a single held-out
    event in one of those would outweigh all else.
    """
    factors = placed(x.axes, fit.factors)
    sums = gather([factor.total(np.sum, 0, np.float64) for factor in factors], executor)
    amounts = hadamard(*sums)[: len(fit.weights)]
    added = event * x.scale / amounts.sum()
    return amounts / amounts.sum(), [
        factor.map(_smoothed, reciprocal(total), added, factor.axis.length)
        for factor, total in zip(factors, sums, strict=True)
    ]


def _smoothed(panel: np.ndarray, scales: np.ndarray, added: float, rows: int) -> np.ndarray:
    return np.asarray((panel * scales + added) / (1 + added * rows))


def held_out_logs(
    entries: Entries, thinning: Thinning, mixture: tuple[np.ndarray, Sequence[AnyArray]]
) -> np.ndarray:
    """Return the held-out events' log-likelihood under `smoothed_shares`, their total, and their number."""
    held = Entries(entries.indices, thinning.held(entries))
    events = (held.values * np.ceil(entries.values) * reciprocal(entries.values)).sum()
    held = held.where(held.values > 0)
    return np.array([held.values @ np.log(values_at(*mixture, held.indices)), held.values.sum(), events])


def held_out_products(
    entries: Entries, thinning: Thinning, model: tuple[np.ndarray, Sequence[AnyArray]], unit: float
) -> np.ndarray:
    return thinning.products(entries, values_at(*model, entries.indices), unit)
