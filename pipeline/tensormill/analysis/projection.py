"""New slices against a fitted model: matched by label, and weighted as the model's data was."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tensormill.engine.fitting.workspace import workspace
from tensormill.kernels.coordinates import Entries
from tensormill.models.shared.solver import solver_of
from tensormill.recipes.label_alignment import counterparts, match_tensor, take_rows
from tensormill.recipes.ragged import as_ragged
from tensormill.recipes.weighting import weighted_like
from tensormill.recipes.weights import rescale_slices, slice_norms, weigh
from tensormill.spec.errors import InputError, TensormillWarning
from tensormill.spec.options.base import ComputeOptions
from tensormill.store.arrays import RowSelection, loaded
from tensormill.store.models import ModelData
from tensormill.store.modes import Mode
from tensormill.store.ragged import ROW, SLICE, is_ragged
from tensormill.store.tensors import Measure, MemoryPartition, Partition, TensorData


def project(model: ModelData, tensor: TensorData, mode: int, given: Mapping[str, Any]) -> np.ndarray:
    options = ComputeOptions.parse(given)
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
        rows: list[np.ndarray | None] = [None] * len(model.modes)
        for at in sorted(set(range(len(rows))) - new):
            rows[at] = _matched(model, tensor, at)
        pairs = zip(model.factors, rows, strict=True)
        aligned = [None if own is None else RowSelection(factor, own) for factor, own in pairs]
        tensor = _weighted_like(model, tensor, rows)
        if model.input.weighting and tensor.norm:
            tensor = weighted_like(model, tensor, work.executor, has_own_rows=len(new) > 1)
        return solver_of(model.kind).transform(model, tensor, mode, aligned, work)


def _matched(model: ModelData, tensor: TensorData, at: int) -> np.ndarray:
    known, own = model.modes[at], tensor.modes[at]
    if own.unit != known.unit and own.unit and known.unit:
        raise InputError(f"{own.name} is by {own.unit}, but the model's is by {known.unit}")
    matched = match_tensor(model, at, tensor, at)
    if unknown := int((matched < 0).sum()):
        message = (
            f"{unknown:,} of {own.length:,} labels of {own.name} are unknown to the model and are dropped"
        )
        warnings.warn(message, TensormillWarning, stacklevel=4)
    return matched


@dataclass(frozen=True)
class _Transposed:
    source: Partition
    order: list[int]
    measure: Measure

    def load(self) -> Entries:
        indices, values = self.source.load()
        return Entries(indices[self.order], values)


def _in_model_order(model: ModelData, tensor: TensorData) -> TensorData:
    order = np.argsort(counterparts(model, tensor.modes)).tolist()
    if order == sorted(order):
        return tensor
    if is_ragged(tensor.modes):
        raise InputError(
            f"the modes must be in the model's order: {', '.join(own.name for own in model.modes)}"
        )
    modes = tuple(tensor.modes[at] for at in order)
    partitions = [
        _Transposed(part, order, replace(part.measure, first_row=0, last_row=modes[0].length - 1))
        for part in tensor.partitions
    ]
    return replace(tensor, modes=modes, partitions=partitions)


def _as_one_slice(tensor: TensorData, mode: int, name: str) -> TensorData:
    if name.casefold() in (own.name.casefold() for own in tensor.modes):
        raise InputError(f"the slices have a {name} mode, so they need every other mode of the model too")
    pieces = [
        Entries(np.insert(indices, mode, 0, axis=0), values)
        for indices, values in (partition.load() for partition in tensor.partitions)
    ]
    return replace(
        tensor,
        modes=(*tensor.modes[:mode], Mode(name, 1), *tensor.modes[mode:]),
        partitions=[MemoryPartition(piece, Measure.of(piece)) for piece in pieces],
    )


@dataclass(frozen=True)
class _Reweighted:
    source: Partition
    weight: str
    scalings: tuple[tuple[int, np.ndarray], ...]
    measure: Measure

    def load(self) -> Entries:
        indices, values = self.source.load()
        entries = Entries(indices, weigh(values, self.weight))
        for scaling in self.scalings:
            entries = rescale_slices(entries, *scaling)
        return entries


def _reweighted(tensor: TensorData, weight: str, *scalings: tuple[int, np.ndarray]) -> TensorData:
    partitions = [_Reweighted(part, weight, scalings, part.measure) for part in tensor.partitions]
    return replace(tensor, partitions=[replace(part, measure=Measure.of(part.load())) for part in partitions])


def _weighted_like(model: ModelData, tensor: TensorData, rows: list[np.ndarray | None]) -> TensorData:
    """Apply what ingest did to the model's tensor and not to this one. Arrays are taken as they are."""
    if not tensor.recipe or not model.input.recipe:
        return tensor
    for option in ("symmetrize", "drop_self_loops"):
        if (used := getattr(model.input.recipe, option)) != getattr(tensor.recipe, option):
            raise InputError(f"ingest these slices with{'' if used else 'out'} {option}, as the model's were")
    wanted, applied = model.input.recipe.weight, tensor.recipe.weight
    if applied not in (wanted, "none"):
        raise InputError(f"the model was fitted with weight {wanted!r}, but these slices have {applied!r}")
    for at, mode in enumerate(tensor.modes):
        if mode.slice_norms is not None:  # The slices' own norms give way to the model's.
            norms = loaded(mode.slice_norms)
            tensor = _reweighted(tensor, "none", (at, 1 / np.where(norms == 0, 1, norms)))
    if applied != wanted:
        tensor = _reweighted(tensor, wanted)
    for at, matched in enumerate(rows):
        if (known := model.modes[at].slice_norms) is not None:
            if matched is None and model.modes[at].ragged_over is not None:
                raise InputError(
                    f"new slices cannot be scaled as the model's were, by {model.modes[at].name}"
                )
            norms = _slice_norms(tensor, at, rows) if matched is None else take_rows(loaded(known), matched)
            tensor = _reweighted(tensor, "none", (at, norms))
    return tensor


def _slice_norms(tensor: TensorData, mode: int, rows: list[np.ndarray | None]) -> np.ndarray:
    """Over the labels that the model knows, as in training, where rare ones were dropped first."""
    dropping = [(at, np.where(own < 0, np.inf, 1.0)) for at, own in enumerate(rows) if own is not None]
    norms = np.zeros(tensor.shape[mode])
    for part in _reweighted(tensor, "none", *dropping).partitions:
        np.hypot(norms, slice_norms(part.load(), mode).dense(len(norms)), out=norms)
    return norms
