"""New slices against a fitted model: matched by label, and weighted as the model's data was."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tensormill.api.matching import counterparts, match_rows, take_rows
from tensormill.api.weighting import weighted_like
from tensormill.engine.workspace import workspace
from tensormill.kernels.coordinates import Entries
from tensormill.recipes.weights import rescale_slices, slice_squares, weigh
from tensormill.spec.errors import InputError, TensormillWarning
from tensormill.spec.options import ComputeOptions
from tensormill.spec.registry import COMMANDS
from tensormill.store.arrays import RowSelection, loaded
from tensormill.store.models import ModelData
from tensormill.store.modes import Mode
from tensormill.store.tensors import Measure, MemoryPartition, Partition, TensorData


def project(model: ModelData, tensor: TensorData, mode: int, given: Mapping[str, Any]) -> np.ndarray:
    options = ComputeOptions.parse(given)
    if len(tensor.modes) == len(model.modes) - 1:
        tensor = _as_one_slice(tensor, mode, model.modes[mode].name)
    places = counterparts(model, tensor.modes)
    rows: list[np.ndarray | None] = []
    for own, at in zip(tensor.modes, places, strict=True):
        if at != mode and own.unit != model.modes[at].unit and own.unit and model.modes[at].unit:
            raise InputError(f"{own.name} is by {own.unit}, but the model's is by {model.modes[at].unit}")
        matched = None if at == mode else match_rows(model.modes[at], own)
        if matched is not None and (unknown := int((matched < 0).sum())):
            message = (
                f"{unknown:,} of {own.length:,} labels of {own.name} are unknown to the model and are dropped"
            )
            warnings.warn(message, TensormillWarning, stacklevel=3)
        rows.append(matched)
    aligned = [
        None if own is None else RowSelection(model.factors[at], own)
        for own, at in zip(rows, places, strict=True)
    ]
    tensor = _weighted_like(model, tensor, places, rows)
    with workspace(options) as work:
        if "weighting" in model.input and tensor.norm:
            tensor = weighted_like(model, tensor, work.executor)
        projected: np.ndarray = (
            COMMANDS[f"fit {model.model}"].load().transform(model, tensor, mode, aligned, work)
        )
    return projected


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


def _weighted_like(
    model: ModelData, tensor: TensorData, places: list[int], rows: list[np.ndarray | None]
) -> TensorData:
    """Apply what ingest did to the model's tensor and not to this one. Arrays are taken as they are."""
    if not tensor.recipe or not model.input.get("recipe"):
        return tensor
    for option in ("symmetrize", "drop_self_loops"):
        if (used := bool(model.input["recipe"].get(option))) != bool(tensor.recipe.get(option)):
            raise InputError(f"ingest these slices with{'' if used else 'out'} {option}, as the model's were")
    wanted, applied = model.input["recipe"].get("weight", "none"), tensor.recipe.get("weight", "none")
    if applied not in (wanted, "none"):
        raise InputError(f"the model was fitted with weight {wanted!r}, but these slices have {applied!r}")
    for at, mode in enumerate(tensor.modes):
        if mode.slice_norms is not None:  # The slices' own norms give way to the model's.
            norms = loaded(mode.slice_norms)
            tensor = _reweighted(tensor, "none", (at, 1 / np.where(norms == 0, 1, norms)))
    if applied != wanted:
        tensor = _reweighted(tensor, wanted)
    for at, (place, matched) in enumerate(zip(places, rows, strict=True)):
        if (known := model.modes[place].slice_norms) is not None:
            norms = _slice_norms(tensor, at, rows) if matched is None else take_rows(loaded(known), matched)
            tensor = _reweighted(tensor, "none", (at, norms))
    return tensor


def _slice_norms(tensor: TensorData, mode: int, rows: list[np.ndarray | None]) -> np.ndarray:
    """Over the labels that the model knows, as in training, where rare ones were dropped first."""
    dropping = [(at, np.where(own < 0, np.inf, 1.0)) for at, own in enumerate(rows) if own is not None]
    known, scale, length = _reweighted(tensor, "none", *dropping), tensor.norm or 1, tensor.shape[mode]
    squares = (slice_squares(part.load(), mode, scale).dense(length) for part in known.partitions)
    return np.sqrt(sum(squares, np.zeros(length))) * scale
