"""Beginning from an earlier model, and following its components into the new one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tensormill.engine.arrays.panels import Panels
from tensormill.engine.execution.executor import Executor
from tensormill.engine.fitting.state import gather
from tensormill.models.shared.algebra import hadamard, reciprocal
from tensormill.models.shared.least_squares import placed
from tensormill.recipes.label_alignment import counterparts, match_tensor
from tensormill.spec.errors import InputError
from tensormill.store.arrays import RowSelection, StoredArray
from tensormill.store.models import ModelData
from tensormill.store.modes import Mode
from tensormill.store.tensors import TensorData

SAME_COMPONENT = 0.25
"""The least congruence at which a component keeps its id."""


@dataclass(frozen=True, eq=False)
class WarmStart:
    model: ModelData
    factors: Sequence[RowSelection]
    """The model's factors, on the rows of the new tensor. Those that it lacks are zero."""
    has_new_data: bool
    """Whether rows of zeros must start at random: entries that lie only in those could never move them."""

    def fill_in(self, random: Sequence[Panels]) -> list[Panels]:
        """Return the heaviest components. A column of zeros would stay dead, so it keeps its random start."""
        earlier = placed([factor.axis for factor in random], self.factors)
        factors = []
        for new, old in zip(random, earlier, strict=True):
            given, share = self._heaviest(old, new.width), 1 / new.axis.length if self.has_new_data else 0.0
            factors.append(new.map(_filled, given, given.column_dots(given), share))
        return factors

    def lineage(self, factors: Sequence[Panels], executor: Executor) -> tuple[np.ndarray, dict[str, Any]]:
        """Return each new component's id, and its drift: 1 - congruence, over the rows both know."""
        from scipy.optimize import linear_sum_assignment

        earlier = placed([factor.axis for factor in factors], self.factors)
        sums = gather([new.total(_overlap, old) for new, old in zip(factors, earlier, strict=True)], executor)
        # A mode with no known row says nothing. If no mode has one, every congruence is 0.
        sums = [overlap for overlap in sums if overlap[-1].any()] or sums
        congruence = hadamard(*map(_cosines, sums))
        old_ids = self.model.component_ids.tolist()
        next_id = self.model.metrics.get("next_component_id", max(old_ids) + 1)
        ids: list[int] = []
        drift: list[float | None] = []
        matches = dict(zip(*linear_sum_assignment(congruence, maximize=True), strict=True))
        for column, row in enumerate(congruence):
            if column in matches and row[matches[column]] >= SAME_COMPONENT:
                ids.append(old_ids[matches[column]])
                drift.append(max(0.0, 1 - float(row[matches[column]])))
            else:
                ids.append(next_id)
                drift.append(None)
                next_id += 1
        retired = sorted(set(old_ids) - set(ids))
        return np.array(ids), {"drift": drift, "retired_component_ids": retired, "next_component_id": next_id}

    def weights(self, rank: int) -> np.ndarray:
        """Return the weights of the components that `fill_in` takes. Those that it adds get the least."""
        sizes = np.abs(self.model.arrays["weights"][self._columns(self.factors[0].shape[1], rank)])
        return np.pad(sizes, (0, rank - len(sizes)), "minimum")

    def _columns(self, width: int, rank: int) -> np.ndarray:
        return np.sort(np.argsort(-np.abs(self.model.arrays["weights"][:width]), kind="stable")[:rank])

    def _heaviest(self, factor: Panels, rank: int) -> Panels:
        columns = self._columns(factor.width, rank)
        picker = np.pad(np.eye(factor.width)[:, columns], ((0, 0), (0, rank - len(columns))))
        return factor.times(picker, rank)


def lineage_of(
    init: WarmStart | None, factors: Sequence[Panels], executor: Executor
) -> tuple[np.ndarray, dict[str, Any]]:
    """Return `WarmStart.lineage`. Without an earlier model, components are numbered from 1."""
    return init.lineage(factors, executor) if init else (np.arange(1, factors[0].width + 1), {})


def _filled(random: np.ndarray, given: np.ndarray, squares: np.ndarray, share: float) -> np.ndarray:
    """Fill each row of zeros at random, with up to `share` of each column's squared norm."""
    rows = np.where(given.any(axis=1, keepdims=True), given, random * np.sqrt(squares * share))
    return np.where(squares > 0, rows, random)


def _overlap(new: np.ndarray, old: np.ndarray) -> np.ndarray:
    """Return `new.T @ old`, bordered by the squared norms of both over the rows that `old` has."""
    known = old.any(axis=1)
    new, old = new[known].astype(np.float64), old[known].astype(np.float64)
    return np.block([[new.T @ old, (new**2).sum(axis=0)[:, None]], [(old**2).sum(axis=0), 0]])


def _cosines(overlap: np.ndarray) -> np.ndarray:
    lengths = np.sqrt(np.outer(overlap[:-1, -1], overlap[-1, :-1]))
    return np.asarray(np.abs(overlap[:-1, :-1]) * reciprocal(lengths))


def _same_rows(known: Mode, wanted: Mode) -> bool:
    """Compare without reading labels or numbering rows, which for a long mode would fill the memory."""
    if isinstance(known.labels, StoredArray) and isinstance(wanted.labels, StoredArray):
        return list(known.labels.record.checksums) == list(wanted.labels.record.checksums)
    return known.labels is None and wanted.labels is None and wanted.length <= known.length


def warm_start(model: ModelData, tensor: TensorData) -> WarmStart:
    factors, shared, modes = [], False, tensor.modes
    if [mode.name for mode in modes] == ["term", "document"] and model.input.recipe.by:
        model = model.unsummed()  # Whatever it has of slices, the fit is of documents.
        model = replace(model, modes=model.modes[:2], factors=model.factors[:2])
    elif model.is_summed and len(modes) > len(model.modes):
        model = model.with_sides()
    has_new_data = model.input.fingerprint not in (None, tensor.fingerprint)
    for place, (mode, at) in enumerate(zip(modes, counterparts(model, modes), strict=True)):
        is_same = _same_rows(model.modes[at], mode)
        rows = range(mode.length) if is_same else match_tensor(model, at, tensor, place)
        shared |= isinstance(rows, range) or bool(rows.max() >= 0)
        has_new_data |= not isinstance(rows, range) and bool(rows.min() < 0)
        if isinstance(factor := model.factors[at], np.ndarray):
            # Another library's factors may be of any size, and their squares must not overflow.
            largest = np.abs(factor).max(axis=0)
            factor = factor / np.where(largest > 0, largest, 1)
        factors.append(RowSelection(factor, rows))
    if not shared:
        raise InputError("the model given as init shares no label with the tensor")
    return WarmStart(model, factors, has_new_data)
