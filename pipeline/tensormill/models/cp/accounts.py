"""How much of the data a fitted CP model accounts for, in all and by component."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tensormill.engine.execution.executor import Executor
from tensormill.kernels.coordinates import Entries
from tensormill.models.cp.heavy_pairs import HeavyPair, counted_less
from tensormill.models.shared.algebra import hadamard, reciprocal, sums_of
from tensormill.models.shared.kruskal import terms_at, values_at
from tensormill.recipes.raw_amounts import is_raw, raw_total, raw_unit
from tensormill.recipes.weighting import scheme_for
from tensormill.spec.errors import DamagedStoreError
from tensormill.spec.options.cp import CpOptions
from tensormill.store.arrays import AnyArray
from tensormill.store.models import ModelData
from tensormill.store.tensors import TensorData

Kruskal = tuple[np.ndarray, Sequence[AnyArray]]
"""The weights and the factors."""
_LEAST_DEVIANCE = 1e-9


def accounts(
    model: ModelData,
    congruence: np.ndarray,
    tensor: TensorData,
    options: CpOptions,
    pairs: Sequence[HeavyPair],
    executor: Executor,
) -> dict[str, Any]:
    """Return the metrics that say so of a model that was fitted to `tensor`, with `pairs` counted less."""
    weights, metrics = model.arrays["weights"], model.metrics
    found: dict[str, Any] = {"heavy_pairs": [pair.described(tensor.modes) for pair in pairs]} if pairs else {}
    if "observed" in metrics:  # Most cells are unknown, so there is no whole to take shares of.
        return found
    has_units = scheme_for(tensor, options) is None
    if options.loss != "poisson":
        shares = _shares_of_squares(weights, congruence, metrics["relative_error"])
        found |= {"shares": shares.tolist(), "share_of": "squared norm"}
        if options.nonnegative is True and not options.fixed and has_units and is_raw(tensor):
            found |= {"amounts": _totals(model).tolist(), "unit": raw_unit(tensor.recipe)}
        return found
    if (independent := metrics["independent_objective"]) > _LEAST_DEVIANCE:
        found["deviance_explained"] = max(0.0, 1 - metrics["objective"] / independent)
    amounts = _totals(model)
    total = float(amounts.sum())
    if has_units and (pairs or not is_raw(tensor)):
        try:
            sums = raw_total(tensor, executor, _attributed, executor.share((weights, model.factors)), pairs)
        except DamagedStoreError:  # An append has replaced the tensor, and the fit is too much to lose.
            has_units = False
        else:
            amounts, total = sums[: len(weights)], float(sums[-1])
            for pair, amount in zip(found.get("heavy_pairs", ()), sums[len(weights) : -1], strict=True):
                pair["amount"] = float(amount)
    found |= {"shares": (amounts / total).tolist(), "share_of": "total"}
    return found | {"amounts": amounts.tolist(), "unit": raw_unit(tensor.recipe)} if has_units else found


def _totals(model: ModelData) -> np.ndarray:
    """Return the sum of each component over all cells. No loading may be negative."""
    return hadamard(model.arrays["weights"], *map(sums_of, model.factors))


def _shares_of_squares(weights: np.ndarray, congruence: np.ndarray, error: float) -> np.ndarray:
    """Divide what the model explains of the squared norm by each component's product with the whole model."""
    sizes = weights * reciprocal(weights[:1])
    products = sizes * (congruence @ sizes)
    return np.asarray(max(0.0, 1 - error**2) * products * reciprocal(products.sum(keepdims=True)))


def _attributed(entries: Entries, model: Kruskal, pairs: Sequence[HeavyPair]) -> np.ndarray:
    """Return the amount of each component, of each of the `pairs`, and of all the entries.

    An entry is divided among the components in proportion to their values at its cell.
    """
    fitted, amounts = counted_less(entries, pairs).values, np.zeros(len(model[0]))
    for cells, terms in terms_at(*model, entries.indices):
        amounts += (fitted[cells] * reciprocal(terms.sum(axis=1))) @ terms
    of_pairs = [entries.values[pair.has(entries.indices)].sum() for pair in pairs]
    return np.array([*amounts, *of_pairs, entries.values.sum()])


def error_of_whole(
    tensor: TensorData, model: ModelData, pairs: Sequence[HeavyPair], residual: float, executor: Executor
) -> float:
    """Return the relative error on `tensor` itself, from the `residual`'s norm with `pairs` counted less."""
    shared = executor.share((model.arrays["weights"] / tensor.norm, model.factors))
    added = executor.over(tensor, _added_squares, shared, pairs, tensor.norm).total()
    return float(max(0.0, (residual / tensor.norm) ** 2 + added) ** 0.5)


def _added_squares(entries: Entries, model: Kruskal, pairs: Sequence[HeavyPair], unit: float) -> Any:
    changed = entries.where(np.any([pair.has(entries.indices) for pair in pairs], axis=0))
    modelled = values_at(*model, changed.indices)
    whole, fitted = changed.values / unit, counted_less(changed, pairs).values / unit
    return (np.square(whole - modelled) - np.square(fitted - modelled)).sum()
