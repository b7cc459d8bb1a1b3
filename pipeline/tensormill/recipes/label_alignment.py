"""Lining a model's rows up with another tensor's, for warm starts and projections."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise, repeat

import numpy as np

from tensormill.spec.errors import InputError
from tensormill.store.arrays import AnyArray, RowSelection, take
from tensormill.store.models import ModelData
from tensormill.store.modes import Mode
from tensormill.store.ragged import ROW, SLICE, numbered_within, offsets_of
from tensormill.store.tensors import TensorData


def counterparts(model: ModelData, modes: Sequence[Mode]) -> list[int]:
    """Return for each of `modes` the model's of the same name. The others are paired in order."""
    known, names = ([mode.name.casefold() for mode in side] for side in (model.modes, modes))
    if len(known) != len(names):
        raise InputError(f"the model has {len(known)} modes and the tensor has {len(names)}")
    spare = (at for at, name in enumerate(known) if name not in names)
    return [known.index(name) if name in known else next(spare) for name in names]


def match_rows(known: Mode, wanted: Mode, owner: str = "the model") -> np.ndarray:
    """Return for each row of `wanted` that of `known` with its label, or -1. Unlabelled ones go by place."""
    rows = np.arange(wanted.length)
    if known.labels is None and wanted.labels is None:
        return np.where(rows < known.length, rows, -1)
    if known.labels is None or wanted.labels is None:
        numbered, labelled = (known, wanted) if known.labels is None else (wanted, known)
        if not _labels_are_row_numbers(labelled, numbered):
            if known.length == wanted.length:
                return rows
            raise InputError(
                f"{wanted.name} has {wanted.length:,} rows and {owner} has {known.length:,}; "
                "both need labels to be matched"
            )
    return _match_labels(known.name, known.texts(), wanted.texts(), owner)


def _match_labels(name: str, known: np.ndarray, others: np.ndarray, owner: str = "the model") -> np.ndarray:
    if np.array_equal(known, others):
        return np.arange(len(others))
    places = dict(zip(known.tolist(), range(len(known)), strict=True))
    if len(places) < len(known):
        repeated = {label for label, count in Counter(known.tolist()).items() if count > 1}
        if ambiguous := repeated.intersection(others.tolist()):
            raise InputError(f"{owner} has several rows of {name} labelled {min(ambiguous)!r}")
    return np.fromiter(map(places.get, others.tolist(), repeat(-1)), np.int64, len(others))


def match_mode(known: Sequence[Mode], at: int, wanted: Sequence[Mode], place: int) -> np.ndarray:
    """Return `match_rows` of `known[at]` and `wanted[place]`. Ragged rows match by slice and label."""
    if known[at].row_offsets is None or wanted[place].row_offsets is None:
        return match_rows(known[at], wanted[place])
    offsets, labels, others = offsets_of(wanted[ROW]), known[ROW].texts(), wanted[ROW].texts()
    # A model of stacked slices has no mode of slices, so there they go by position.
    slices = np.arange(len(offsets) - 1)
    if min(len(known), len(wanted)) > SLICE:
        slices = match_rows(known[SLICE], wanted[SLICE])
    heights, firsts = np.diff(offsets), offsets_of(known[ROW])
    if np.array_equal(offsets, firsts) and np.array_equal(others, numbered_within(offsets)):
        labels = others  # Rows that were given no labels go by position.
    labels = _with_slices(labels, np.arange(len(firsts) - 1), np.diff(firsts))
    return _match_labels(known[ROW].name, labels, _with_slices(others, slices, heights))


def match_tensor(model: ModelData, at: int, tensor: TensorData, place: int) -> np.ndarray:
    """Return `match_mode` of a model and a tensor, whose terms may have been stemmed by other rules.

    A term that the model then lacks gets the row that the model's own rules give its usual word.
    """
    rows, terms = match_mode(model.modes, at, tensor.modes, place), tensor.modes[place]
    known, wanted = model.input.recipe.text, tensor.recipe.text
    if not (known and wanted and "word" in terms.columns) or known.get("rules") == wanted.get("rules"):
        return rows
    from tensormill.recipes.tokens import Tokeniser

    labels = terms.texts().copy()
    spans = pairwise(offsets_of(terms).tolist()) if terms.row_offsets is not None else [(0, terms.length)]
    languages: Sequence[str | None] = tensor.recipe.parallel or (None,)
    for language, (first, end) in zip(languages, spans, strict=False):
        unmatched = (first + np.flatnonzero(rows[first:end] < 0)).tolist()
        lacking = [row for row in unmatched if ":" not in labels[row] and " " not in labels[row]]
        words = take(terms.columns["word"], np.array(lacking, np.int64)).tolist()
        labels[lacking] = [next(iter(found), "") for found in Tokeniser(known).words_by_term(words, language)]
    modes = (*tensor.modes[:place], replace(terms, labels=labels), *tensor.modes[place + 1 :])
    return match_mode(model.modes, at, modes, place)


def _with_slices(labels: np.ndarray, slices: np.ndarray, heights: np.ndarray) -> np.ndarray:
    return labels + np.repeat(" in slice " + slices.astype(str).astype(object), heights)


def _labels_are_row_numbers(labelled: Mode, numbered: Mode) -> bool:
    """Return whether the labels name numbered rows. A file's indices are ids; an array's, only places."""
    labels = labelled.texts().tolist()
    if numbered.first_label:
        return all(map(str.isdecimal, labels))
    return labelled.length == numbered.length and set(labels) == set(numbered.texts().tolist())


def take_rows(factor: AnyArray, rows: range | np.ndarray) -> np.ndarray:
    """Return these rows, with zeros for row -1, which the model does not have."""
    return np.asarray(RowSelection(factor, rows))
