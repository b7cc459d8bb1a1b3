"""How much each message adds to a component: its rows' inner product with that part of the model."""

from collections.abc import Mapping, Sequence
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tensormill.analysis.summaries.base import summary_of
from tensormill.recipes.columns import from_numpy, from_strings, positions_in
from tensormill.recipes.term_weights import Scheme
from tensormill.recipes.unfolding import SEPARATOR
from tensormill.recipes.weights import divided_by_norms
from tensormill.store.models import ModelData
from tensormill.store.modes import Mode
from tensormill.store.ragged import SLICE, slice_labels

Coded = tuple[np.ndarray, pa.Array]
"""Each row's code in a mode, and the labels of the codes."""
ByMode = Mapping[str, Coded]


class MessageScorer:
    """Holds a component as a sum of rank-one terms, each a coefficient and a vector for every mode."""

    def __init__(
        self, model: ModelData, of_tensor: Sequence[Mode], component: int, to_role: int | None
    ) -> None:
        self._model, self._modes = model, [_labelled(model.modes, at) for at in range(len(model.modes))]
        summary = summary_of(model)
        column = summary.column_of(component)
        if weighting := model.input.weighting:
            self._weighted = _weighted_mode(model, of_tensor, weighting["mode"])
        self._terms = summary.evidence_towards(column, to_role) if to_role else summary.evidence(column)
        if summary.has_one_node_mode:
            self._modes = [([mode.name], self._modes[0][1]) for mode in of_tensor[:2]]

    def scores(self, modes: ByMode, values: np.ndarray, messages: np.ndarray) -> np.ndarray:
        """Return each row's score. `messages` count from 0, and one with terms has all its rows here."""
        rows = [_rows(modes, *labelled) for labelled in self._modes]
        values = values * np.all([places >= 0 for places in rows], axis=0)
        if self._model.input.weighting:
            terms = _rows(modes, *self._weighted)
            values = Scheme.of(self._model.input).local(values) * self._model.arrays["term_weights"][terms]
        if "term" in modes:  # Or the longest messages would lead every topic.
            lengths = np.sqrt(np.bincount(messages, np.square(values)))
            values = divided_by_norms(values, lengths[messages])
        products = (
            reduce(np.multiply, map(np.take, vectors, rows), coefficient)
            for coefficient, vectors in self._terms
        )
        return np.asarray(values * sum(products))


def _rows(modes: ByMode, names: list[str], labels: pa.Array) -> np.ndarray:
    """Return places among the `labels` of a model's mode, or -1. In an unfolding it joins several `names`."""
    parts = [modes[name] for name in names]
    if len(parts) == 1:
        return np.asarray(positions_in(parts[0][1], labels)[parts[0][0]])
    texts = [known.take(from_numpy(codes)) for codes, known in parts]
    return positions_in(pc.binary_join_element_wise(*texts, from_strings([SEPARATOR])[0]), labels)


def _weighted_mode(model: ModelData, of_tensor: Sequence[Mode], name: str) -> tuple[list[str], pa.Array]:
    """Return the mode that has a weight for each row. A fit may since have unfolded it or summed it away."""
    modes = model.modes if name in [mode.name for mode in model.modes] else of_tensor
    return _labelled(modes, [mode.name for mode in modes].index(name))


def _labelled(modes: Sequence[Mode], at: int) -> tuple[list[str], pa.Array]:
    """Return the tensor's modes that make up one of `modes`, and the labels of its rows."""
    mode = modes[at]
    names, labels = mode.name.split(SEPARATOR), mode.texts()
    if (slices := slice_labels(modes, at, np.arange(mode.length))) is not None:
        names, labels = [*names, modes[SLICE].name], labels + SEPARATOR + slices
    return names, from_strings(labels.tolist())
