"""How much each message adds to a component: its rows' inner product with that part of the model."""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tensormill.kernels.role_traffic import strongest_roles
from tensormill.recipes.columns import from_numpy, from_strings, positions_in
from tensormill.recipes.term_weights import Scheme
from tensormill.recipes.unfolding import SEPARATOR
from tensormill.recipes.weights import divided_by_norms
from tensormill.spec.errors import InputError
from tensormill.store.arrays import loaded
from tensormill.store.models import ModelData
from tensormill.store.modes import Mode
from tensormill.store.ragged import SLICE, slice_labels

Coded = tuple[np.ndarray, pa.Array]
"""Each row's code in a mode, and the labels of the codes."""


class Finding:
    """A sum of rank-one terms, each with a coefficient and one vector for each of the model's modes."""

    def __init__(
        self, model: ModelData, of_tensor: Sequence[Mode], component: int, to_role: int | None
    ) -> None:
        self._model, self._modes = model, [_labelled(model.modes, at) for at in range(len(model.modes))]
        factors, own = [loaded(factor) for factor in model.factors], _column(model, component)
        if weighting := model.input.get("weighting"):
            self._weighted = _weighted_mode(model, of_tensor, weighting["mode"])
        self._terms: list[tuple[Any, list[np.ndarray]]]
        if "flow" in model.arrays and to_role:  # Just the messages that its counted traffic has.
            roles = strongest_roles(factors[0])
            ends = [np.abs(factors[0][:, role]) * (roles == role) for role in (own, _column(model, to_role))]
            self._terms = [(1.0, [*ends, *(np.ones(len(activity)) for activity in factors[2:])])]
        elif "flow" in model.arrays:
            others = range(len(flow := model.arrays["flow"]))
            pairs = sorted({pair for other in others for pair in ((own, other), (other, own))})
            self._terms = [
                (flow[p, q], [factors[0][:, p], factors[1][:, q], *(d[:, p] * d[:, q] for d in factors[2:])])
                for p, q in pairs
            ]
        elif to_role:
            raise InputError(f"to_role needs a model with roles, and this is {model.model}")
        elif model.model == "communities":  # One mode of nodes stands for both ends of a message.
            self._modes = [([mode.name], self._modes[0][1]) for mode in of_tensor[:2]]
            self._terms = [(1.0, [_members(model, factors[0], own)] * 2)]
        elif model.model == "granger":  # A cluster is a set of series, over all the times that were fitted.
            self._terms = [(1.0, [_members(model, factors[0], own), np.ones(len(factors[1]))])]
        elif model.model == "tucker":
            core = model.arrays["core"][own]
            self._terms = [
                (core[rest], [factor[:, at] for factor, at in zip(factors, (own, *rest), strict=True)])
                for rest in np.ndindex(core.shape)
            ]
        else:
            if "h" in model.arrays:  # PARAFAC2's rows load by U_k H.
                factors[0] = factors[0] @ model.arrays["h"]
            self._terms = [(model.arrays["weights"][own], [factor[:, own] for factor in factors])]

    def scores(self, modes: Mapping[str, Coded], values: np.ndarray, messages: np.ndarray) -> np.ndarray:
        """Per row. `messages` count from 0, and a message has all its rows here if it has terms."""
        rows = [self._rows(labels, [modes[name] for name in names]) for names, labels in self._modes]
        values = values * np.all([own >= 0 for own in rows], axis=0)
        if weighting := self._model.input.get("weighting"):
            names, labels = self._weighted
            terms = self._rows(labels, [modes[name] for name in names])
            values = Scheme(**weighting["scheme"]).local(values) * self._model.arrays["term_weights"][terms]
        if "term" in modes:  # Or the longest messages would lead every topic.
            lengths = np.sqrt(np.bincount(messages, np.square(values)))
            values = divided_by_norms(values, lengths[messages])
        products = (
            reduce(np.multiply, map(np.take, vectors, rows), coefficient)
            for coefficient, vectors in self._terms
        )
        return np.asarray(values * sum(products))

    @staticmethod
    def _rows(labels: pa.Array, parts: Sequence[Coded]) -> np.ndarray:
        """A mode of an unfolding joins the labels of several."""
        if len(parts) == 1:
            return np.asarray(positions_in(parts[0][1], labels)[parts[0][0]])
        texts = [own.take(from_numpy(codes)) for codes, own in parts]
        return positions_in(pc.binary_join_element_wise(*texts, from_strings([SEPARATOR])[0]), labels)


def _members(model: ModelData, memberships: np.ndarray, column: int) -> np.ndarray:
    """The membership of each row that is assigned to the group, and 0 for the others."""
    return np.where(model.arrays["assignment"] == column, memberships[:, column], 0)


def _weighted_mode(model: ModelData, of_tensor: Sequence[Mode], name: str) -> tuple[list[str], pa.Array]:
    """The mode that has a weight for each row. A fit may since have unfolded it, or summed it away."""
    modes = model.modes if name in [mode.name for mode in model.modes] else of_tensor
    return _labelled(modes, [mode.name for mode in modes].index(name))


def _labelled(modes: Sequence[Mode], at: int) -> tuple[list[str], pa.Array]:
    """The tensor's modes that make up one of `modes`, and the labels of its rows."""
    mode = modes[at]
    names, labels = mode.name.split(SEPARATOR), mode.texts()
    if (slices := slice_labels(modes, at, np.arange(mode.length))) is not None:
        names, labels = [*names, modes[SLICE].name], labels + SEPARATOR + slices
    return names, from_strings(labels.tolist())


def _column(model: ModelData, component: int) -> int:
    if component not in (ids := model.component_ids.tolist()):
        known = (
            f"1 to {len(ids)}" if sorted(ids) == list(range(1, len(ids) + 1)) else ", ".join(map(str, ids))
        )
        raise InputError(f"the model has no component {component}; it has {known}")
    return int(ids.index(component))
