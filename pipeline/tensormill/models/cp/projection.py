"""New slices against a CP model that stays fixed, under the loss and the constraints that it was fitted with.

Here `factors` has None for the new mode, and the rows that come back carry the weights.
"""

from collections.abc import Sequence
from functools import partial
from math import prod
from typing import Any

import numpy as np

from tensormill.engine.arrays.blocks import Blocks
from tensormill.engine.arrays.panels import Panels
from tensormill.engine.execution.executor import Executor, held
from tensormill.engine.execution.graph import small
from tensormill.engine.fitting.state import nodes_of
from tensormill.models.cp.als import AllCells
from tensormill.models.cp.completion import ObservedCells
from tensormill.models.cp.constraints import Constraints
from tensormill.models.cp.poisson import multiplied, ratios
from tensormill.models.cp.sparsity import Prices, penalised, spreads
from tensormill.models.cp.state import CpState
from tensormill.models.shared.algebra import gram_of, hadamard, sums_of
from tensormill.models.shared.least_squares import constant, settled
from tensormill.spec.options.cp import CpOptions
from tensormill.store.arrays import AnyArray, chunks_of
from tensormill.store.models import ModelData

_PASSES = 100


def _means(factor: AnyArray) -> np.ndarray:
    return np.asarray(sum(chunk.sum(axis=0, dtype=float) for _, chunk in chunks_of(factor)) / factor.shape[0])


def least_squares_rows(
    x: Blocks, model: ModelData, options: CpOptions, factors: list[Any], mode: int, executor: Executor
) -> Panels:
    """Return the rows of `mode`, from the observed entries only if `options.complete`."""
    rules, facts = Constraints.of(options, model.modes), model.metrics
    weights = model.arrays["weights"] * x.scale
    shape = tuple(factor.shape[0] for factor in model.factors)
    cells: int = prod(shape)
    ridge, observed = facts.get("ridge", options.ridge or 0.0), facts.get("observed", cells)
    grams = [gram_of(factor) for factor in model.factors]
    state = CpState(factors, [*map(held, grams)])
    loss: AllCells | ObservedCells = AllCells(ridge, observed / cells)
    if options.complete:
        mean, means = facts.get("observed_mean", 0.0) * x.scale, [*map(_means, model.factors)]
        loss = ObservedCells(ridge, shape, observed, mean, column_means=means)
        state.means = small(hadamard, weights, *means)
    equations = loss.equations(x, state, mode)
    if rules.sparse:
        by_mode = [
            spreads(sums_of(factor), grams[at]) if at in rules.sparse else None
            for at, factor in enumerate(model.factors)
        ]
        norm = (model.input.norm or 0.0) * x.scale * (loss.density * (1 - options.holdout)) ** 0.5
        grams[mode] = np.diag(np.square(weights))
        equations = penalised(equations, mode, Prices.of(options.l1 * norm, shape, *by_mode), grams)
    if mode not in rules.nonnegative | rules.sparse:
        return equations.exact()
    executor.compute(nodes_of(vars(equations)), "projecting")
    update = partial(equations.descended, passes=_PASSES, signed=mode not in rules.nonnegative)
    return settled(update, constant(x.axes[mode], np.zeros(options.rank)), executor)


def poisson_rows(
    x: Blocks, model: ModelData, factors: Sequence[Any], mode: int, executor: Executor
) -> Panels:
    totals = hadamard(*(sums_of(factor) for at, factor in enumerate(model.factors) if at != mode))
    executor.compute(nodes_of(factors), "projecting")

    def update(old: Panels) -> Panels:
        return multiplied(old, ratios(x, [*factors[:mode], old, *factors[mode + 1 :]], mode), totals)

    return settled(update, constant(x.axes[mode], np.ones(len(totals))), executor)
