"""New slices against a CP model that stays fixed, under the loss and the constraints that it was fitted with.

Here `factors` has None for the new mode, and the rows that come back carry the weights.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tensormill.engine.arrays.blocks import Blocks, StripBlocks
from tensormill.engine.arrays.panels import Panels
from tensormill.engine.execution.executor import Executor
from tensormill.engine.fitting.state import nodes_of
from tensormill.kernels.nonnegative import column_sums
from tensormill.models.cp.als import AllCells
from tensormill.models.cp.completion import ObservedCells
from tensormill.models.cp.constraints import Constraints
from tensormill.models.cp.poisson import multiplied, ratios
from tensormill.models.cp.sparsity import Prices, penalised, spreads
from tensormill.models.shared.algebra import gram_of, hadamard
from tensormill.models.shared.least_squares import constant, settled
from tensormill.spec.options.cp import CpOptions
from tensormill.store.arrays import AnyArray, chunks_of
from tensormill.store.models import ModelData

_PASSES = 100


def _sums(factor: AnyArray) -> np.ndarray:
    return np.asarray(sum(column_sums(chunk) for _, chunk in chunks_of(factor)))


def _means(factor: AnyArray) -> np.ndarray:
    return np.asarray(sum(chunk.sum(axis=0, dtype=float) for _, chunk in chunks_of(factor)) / factor.shape[0])


def least_squares_rows(
    x: Blocks,
    model: ModelData,
    options: CpOptions,
    loss: AllCells | ObservedCells,
    factors: Sequence[Panels | None],
    mode: int,
    executor: Executor,
) -> Panels:
    rules, grams = Constraints.of(options, model.modes), [gram_of(factor) for factor in model.factors]
    means = [_means(factor) for factor in model.factors]
    state = {"factors": factors, "grams": grams, "column_means": means}
    equations = loss.equations(
        x, state | {"means": hadamard(model.arrays["weights"] * x.scale, *means)}, mode
    )
    thresholds: Any = 0.0
    if rules.sparse:
        lengths = [own.length for own in model.modes]
        by_mode = [
            spreads(_sums(factor), grams[at]) if at in rules.sparse else None
            for at, factor in enumerate(model.factors)
        ]
        norm = (model.input.norm or 0.0) * x.scale * (loss.density * (1 - options.holdout)) ** 0.5
        grams[mode] = np.diag(np.square(model.arrays["weights"] * x.scale))
        equations, thresholds = penalised(
            equations, mode, Prices.of(options.l1 * norm, lengths, *by_mode), grams
        )
    if mode not in rules.nonnegative | rules.sparse:
        return equations.exact()
    executor.compute(nodes_of(vars(equations)), "projecting")
    return settled(
        lambda old: equations.descended(old, _PASSES, thresholds, signed=mode not in rules.nonnegative),
        constant(x.axes[mode], np.zeros(options.rank)),
        executor,
    )


def poisson_rows(
    x: Blocks, model: ModelData, factors: Sequence[Any], mode: int, executor: Executor
) -> Panels:
    assert isinstance(x, StripBlocks)
    totals = hadamard(*(_sums(factor) for at, factor in enumerate(model.factors) if at != mode))
    executor.compute(nodes_of(factors), "projecting")

    def update(old: Panels) -> Panels:
        return multiplied(old, ratios(x, [*factors[:mode], old, *factors[mode + 1 :]], mode), totals)

    return settled(update, constant(x.axes[mode], np.ones(len(totals))), executor)
