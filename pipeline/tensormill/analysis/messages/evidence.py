"""How much each message adds to a component: its rows' inner product with that part of the model."""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tensormill.analysis.summaries.base import RankOneTerm, Summary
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


class Placed(NamedTuple):
    """The rows of some messages, as the model sees them."""

    places: np.ndarray
    """Modes x rows: each one's row of each factor."""
    values: np.ndarray
    messages: np.ndarray

    def where(self, kept: np.ndarray) -> "Placed":
        return Placed(self.places[:, kept], self.values[kept], self.messages[kept])

    @classmethod
    def joined(cls, pieces: Sequence["Placed"]) -> "Placed":
        return cls(*(np.concatenate(arrays, axis=-1) for arrays in zip(*pieces, strict=True)))

    def scores(self, terms: Sequence[RankOneTerm], count: int) -> np.ndarray:
        """Return the inner product of each of `count` messages with the sum of these terms."""
        products = (
            reduce(np.multiply, map(np.take, vectors, self.places), coefficient)
            for coefficient, vectors in terms
        )
        return np.bincount(self.messages, self.values * sum(products), count)


class Placer:
    """Matches a tensor's rows with a model's by label, and weights them as the fit did."""

    def __init__(self, summary: Summary, of_tensor: Sequence[Mode]) -> None:
        self._model = model = summary.model
        self._modes = [_labelled(model.modes, at) for at in range(len(model.modes))]
        if weighting := model.input.weighting:
            self._weighted = _weighted_mode(model, of_tensor, weighting["mode"])
        if summary.has_one_node_mode:
            self._modes = [([mode.name], self._modes[0][1]) for mode in of_tensor[:2]]

    def placed(self, modes: ByMode, values: np.ndarray, messages: np.ndarray) -> Placed:
        """Return the rows, with 0 for those that the model lacks. A message with terms has all its here."""
        places = np.array([_rows(modes, *labelled) for labelled in self._modes])
        values = np.where((places >= 0).all(axis=0), values, 0)
        if self._model.input.weighting:
            terms = _rows(modes, *self._weighted)
            values = Scheme.of(self._model.input).local(values) * self._model.arrays["term_weights"][terms]
        if "term" in modes:  # Or the longest messages would lead every topic.
            numbers = messages - messages.min()
            values = divided_by_norms(values, np.sqrt(np.bincount(numbers, np.square(values)))[numbers])
        return Placed(places, values, messages)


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
