"""A start for non-negative CP: a wider model, whose most alike components are merged.

From a random start, two components often share one pattern while another has to cover two. A wider model has
room for every pattern. With its columns read as distributions, merging two components of total mass n and
shares p and 1 - p costs about

    n H(p) (sum_modes (1 - B_mode) - (1 - prod_modes B_mode))

in log-likelihood, where H is the entropy and B the Bhattacharyya coefficient of their columns. That is zero
if they differ in one mode only, as it should be.
"""

from collections.abc import Sequence

import numpy as np

from tensormill.engine.arrays.panels import Panels
from tensormill.engine.execution.executor import Executor
from tensormill.engine.execution.graph import small
from tensormill.engine.fitting.state import nodes_of
from tensormill.models.shared.algebra import hadamard, reciprocal, scaled_gram, x_log_x

_TIE = 1e-8


def merged(factors: Sequence[Panels], rank: int, executor: Executor) -> list[Panels]:
    """Return `rank` components. The first mode's columns hold their masses, and the others' sum to 1."""
    factors = list(factors)
    while (spares := factors[0].width - rank) > 0:
        # A component takes part in one merger a round, so each round takes only half of the spares.
        width = rank + max(spares // 2, spares - factors[0].width // 2)
        mixers = small(_mixers, width, *(factor.map(np.sqrt).gram() for factor in factors))
        factors = [factor.times(mixers[mode], width) for mode, factor in enumerate(factors)]
        executor.compute(nodes_of(factors), "start")
    return factors


def _mixers(width: int, *root_grams: np.ndarray) -> list[np.ndarray]:
    """Return a matrix for each mode that merges the cheapest pairs until `width` columns are left."""
    sums = [gram.diagonal() for gram in root_grams]
    masses = hadamard(*sums)
    overlaps = np.array([scaled_gram(gram, reciprocal(gram.diagonal() ** 0.5)) for gram in root_grams])
    entropies = x_log_x(masses[:, None] + masses) - x_log_x(masses)[:, None] - x_log_x(masses)
    costs = entropies * ((1 - overlaps).sum(axis=0) - 1 + overlaps.prod(axis=0))
    costs[np.tril_indices(len(costs))] = np.inf
    members, dropped = np.diag(masses), []
    for _ in range(len(masses) - width):
        # Rounding, which differs between plans, must not decide between equals.
        kept, joined = np.argwhere(costs <= costs.min() + _TIE * masses.sum())[0]
        members[joined, kept] = masses[joined]
        costs[[kept, joined]] = costs[:, [kept, joined]] = np.inf
        dropped.append(joined)
    members = np.delete(members, dropped, axis=1)
    shares = members * reciprocal(members.sum(axis=0))
    return [reciprocal(total)[:, None] * (shares if mode else members) for mode, total in enumerate(sums)]
