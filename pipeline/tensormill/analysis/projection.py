"""New slices against a fitted model: matched by label, and weighted as the model's data was."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from tensormill.engine.execution.executor import Executor
from tensormill.engine.fitting.workspace import workspace
from tensormill.kernels.coordinates import Entries
from tensormill.models.cp.document_sums import has_sliced_documents, slices_of_documents, summed_rows
from tensormill.models.shared.solver import solver_of
from tensormill.recipes.label_alignment import counterparts, match_tensor, take_rows
from tensormill.recipes.ragged import as_ragged
from tensormill.recipes.weighting import weighted_like
from tensormill.recipes.weights import divided_by_norms, rescale_slices, slice_norms, weigh
from tensormill.spec.errors import InputError, TensormillWarning
from tensormill.spec.options.base import ComputeOptions
from tensormill.store.arrays import RowSelection, loaded
from tensormill.store.models import ModelData
from tensormill.store.modes import Mode
from tensormill.store.ragged import ROW, SLICE, is_ragged, stacked
from tensormill.store.tensors import TensorData

Rows = list[np.ndarray | None]
"""For each mode, the model's row of each label, or -1. A mode with new labels has None."""


def project(model: ModelData, tensor: TensorData, mode: int, given: Mapping[str, Any]) -> np.ndarray:
    options = ComputeOptions.parse(given)
    if model.is_summed and has_sliced_documents(tensor):
        return _project_documents(model, tensor, mode, given)
    if len(tensor.modes) == len(model.modes) - 1:
        tensor = _as_one_slice(tensor, mode, model.modes[mode].name)
    tensor = _in_model_order(model, tensor)
    of_slices = model.modes[ROW].ragged_over is not None
    if of_slices and mode == ROW:
        raise InputError(f"a {model.model} model takes new slices or new columns, and not new rows")
    with workspace(options) as work:
        tensor = as_ragged(tensor, work.executor) if of_slices else tensor
        # New slices bring rows of their own.
        new = {mode, ROW} if of_slices and mode == SLICE else {mode}
        rows: Rows = [None] * len(model.modes)
        for at in sorted(set(range(len(rows))) - new):
            rows[at] = _matched(model, tensor, at)
        pairs = zip(model.factors, rows, strict=True)
        aligned = [None if matched is None else RowSelection(factor, matched) for factor, matched in pairs]
        tensor = _scaled_like(model, tensor, rows, work.executor)
        if model.input.weighting and tensor.norm:
            tensor = weighted_like(model, tensor, work.executor, has_own_rows=len(new) > 1)
        return solver_of(model.kind).transform(model, tensor, mode, aligned, work)


def _project_documents(
    model: ModelData, tensor: TensorData, mode: int, given: Mapping[str, Any]
) -> np.ndarray:
    """Project the documents as they were fitted, and sum their rows by slice if that is the `mode`."""
    rows = project(model.unsummed(), stacked(tensor), mode, given)
    if mode == ROW:
        return rows
    with workspace(ComputeOptions.parse(given)) as work:
        sums = summed_rows(rows, slices_of_documents(tensor, work.executor), tensor.shape[SLICE])
    return divided_by_norms(sums, model.arrays["weights"])


def _matched(model: ModelData, tensor: TensorData, at: int) -> np.ndarray:
    known, new = model.modes[at], tensor.modes[at]
    if new.unit != known.unit and new.unit and known.unit:
        raise InputError(f"{new.name} is by {new.unit}, but the model's is by {known.unit}")
    matched = match_tensor(model, at, tensor, at)
    if unknown := int((matched < 0).sum()):
        count = f"{unknown:,} of {new.length:,} labels of {new.name}"
        warnings.warn(f"{count} are unknown to the model and are dropped", TensormillWarning, stacklevel=4)
    return matched


def _transposed(entries: Entries, order: list[int]) -> Entries:
    return Entries(entries.indices[order], entries.values)


def _with_mode(entries: Entries, mode: int) -> Entries:
    return Entries(np.insert(entries.indices, mode, 0, axis=0), entries.values)


def _weighed(entries: Entries, weight: str) -> Entries:
    return Entries(entries.indices, weigh(entries.values, weight))


def _in_model_order(model: ModelData, tensor: TensorData) -> TensorData:
    order = np.argsort(counterparts(model, tensor.modes)).tolist()
    if order == sorted(order):
        return tensor
    if is_ragged(tensor.modes):
        names = ", ".join(mode.name for mode in model.modes)
        raise InputError(f"the modes must be in the model's order: {names}")
    modes = tuple(tensor.modes[at] for at in order)
    measures = [
        replace(part.measure, first_row=0, last_row=modes[0].length - 1) for part in tensor.partitions
    ]
    return replace(tensor.map(_transposed, order, measures=measures), modes=modes)


def _as_one_slice(tensor: TensorData, mode: int, name: str) -> TensorData:
    if name.casefold() in (known.name.casefold() for known in tensor.modes):
        raise InputError(f"the slices have a {name} mode, so they need every other mode of the model too")
    modes = (*tensor.modes[:mode], Mode(name, 1), *tensor.modes[mode:])
    measures = [replace(part.measure, first_row=0, last_row=0) for part in tensor.partitions]
    return replace(tensor.map(_with_mode, mode, measures=None if mode else measures), modes=modes)


def _scaled_like(model: ModelData, tensor: TensorData, rows: Rows, executor: Executor) -> TensorData:
    """Apply what ingest did to the model's tensor and not to this one. Arrays are taken as they are."""
    if not tensor.recipe or not model.input.recipe:
        return tensor
    for option in ("symmetrize", "drop_self_loops"):
        if (used := getattr(model.input.recipe, option)) != getattr(tensor.recipe, option):
            raise InputError(f"ingest these slices with{'' if used else 'out'} {option}, as the model's were")
    is_sum = tensor.selection is not None and tensor.selection.cut.is_summed
    was_sum, recipe = any("sum" in step for step in model.input.selection or ()), model.input.recipe
    if (is_sum and tensor.is_weighted) != (was_sum and bool(recipe.weight != "none" or recipe.normalize)):
        raise InputError(
            "a sum of weighted values is not a weighted sum: make these slices as the model's were"
        )
    wanted, applied = model.input.recipe.weight, tensor.recipe.weight
    if applied not in (wanted, "none"):
        raise InputError(f"the model was fitted with weight {wanted!r}, but these slices have {applied!r}")
    view = tensor
    for at, mode in enumerate(tensor.modes):
        if mode.slice_norms is not None:  # The slices' own norms give way to the model's.
            norms = loaded(mode.slice_norms)
            view = view.map(rescale_slices, at, 1 / np.where(norms == 0, 1, norms))
    if applied != wanted:
        view = view.map(_weighed, wanted)
    for at, (mode, matched) in enumerate(zip(model.modes, rows, strict=True)):
        if mode.slice_norms is None:
            continue
        if matched is not None:
            view = view.map(rescale_slices, at, take_rows(loaded(mode.slice_norms), matched))
        elif mode.ragged_over is None:
            view = view.map(rescale_slices, at, _slice_norms(view, at, rows, executor))
        else:
            raise InputError(f"new slices cannot be scaled as the model's were, by {mode.name}")
    return tensor if view is tensor else executor.measured(view)


def _slice_norms(tensor: TensorData, mode: int, rows: Rows, executor: Executor) -> np.ndarray:
    """Return the slices' norms over the labels that the model knows: training dropped rare ones first."""
    for at, matched in enumerate(rows):
        if matched is not None:
            tensor = tensor.map(rescale_slices, at, np.where(matched < 0, np.inf, 1.0))
    norms = np.zeros(tensor.shape[mode])
    for slices, sizes in executor.over(tensor, slice_norms, mode).stream():
        norms[slices] = np.hypot(norms[slices], sizes)
    return norms
