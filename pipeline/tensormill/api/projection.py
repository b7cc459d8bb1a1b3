"""New slices against a fitted model: matched by label, and weighted as the model's data was."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tensormill.api.matching import counterparts, match_rows, take_rows
from tensormill.engine.session import session
from tensormill.kernels.coordinates import Entries
from tensormill.recipes.weights import rescale_slices, slice_squares, weigh
from tensormill.spec.errors import InputError, TensormillWarning
from tensormill.spec.options import ComputeOptions
from tensormill.spec.registry import COMMANDS
from tensormill.store.arrays import loaded
from tensormill.store.models import ModelData
from tensormill.store.tensors import Measure, Partition, TensorData


def project(model: ModelData, tensor: TensorData, mode: int, given: Mapping[str, Any]) -> np.ndarray:
    options, places = ComputeOptions.parse(given), counterparts(model, tensor.modes)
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
        None if own is None else take_rows(model.factors[at], own)
        for own, at in zip(rows, places, strict=True)
    ]
    tensor = _weighted_like(model, tensor, places, rows)
    with session(options) as executor:
        projected: np.ndarray = (
            COMMANDS[f"fit {model.model}"].load().transform(model, tensor, mode, aligned, executor)
        )
    return projected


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
            norms = _slice_norms(tensor, at) if matched is None else take_rows(loaded(known), matched)
            tensor = _reweighted(tensor, "none", (at, norms))
    return tensor


def _slice_norms(tensor: TensorData, mode: int) -> np.ndarray:
    squares = (
        slice_squares(part.load(), mode, tensor.norm).dense(tensor.shape[mode]) for part in tensor.partitions
    )
    return np.sqrt(sum(squares, np.zeros(tensor.shape[mode]))) * tensor.norm
