"""The terms of new documents, matched with a model's, and how much of their text those cover."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from tensormill.analysis.retrieval.text_space import Vocabulary, some_of
from tensormill.engine.execution.executor import Executor
from tensormill.kernels.coordinates import Entries, Tally
from tensormill.recipes.weighting import tallied
from tensormill.store.arrays import loaded, take
from tensormill.store.modes import Mode
from tensormill.store.tensors import Measure, Partition, TensorData

NO_LANGUAGE = "und"
"""The ISO 639 code for one that is undetermined."""
_LISTED = 20


class Matched(NamedTuple):
    """A spelling can be a word of several languages, so `counts` has a row for each that it is used in."""

    counts: TensorData
    terms: np.ndarray
    """For each of those rows: the term as it was counted,"""
    term_languages: np.ndarray
    """its language's number in the model, or -1,"""
    exact_rows: np.ndarray
    """its row in the model, or -1,"""
    rows: np.ndarray
    """and the row that gives its vector, which may be that of its word with other accents."""
    languages: np.ndarray
    """Of each document."""


def matched(vocabulary: Vocabulary, counts: TensorData, executor: Executor) -> Matched:
    (terms, documents), labels = counts.modes, counts.modes[0].texts()
    words = loaded(terms.columns["word"])
    if not vocabulary.languages:
        exact = vocabulary.rows(labels.tolist(), None)
        rows = vocabulary.with_stand_ins(exact, words.tolist(), None)
        languages = np.zeros(documents.length, np.int64)
        return Matched(counts, np.arange(len(rows)), 0 * rows, exact, rows, languages)
    languages, count = (
        vocabulary.numbers_of(loaded(documents.columns["language"])),
        len(vocabulary.languages) + 1,
    )
    places = (languages + 1).astype(np.uint16)
    (used,) = tallied(_pairs, counts.partitions, executor, places, count)
    own_terms, own_places = np.divmod(used.indices, count)
    exact, rows = np.empty((2, len(own_terms)), np.int64)
    for place in np.unique(own_places).tolist():
        spoken = own_terms[is_spoken := own_places == place]
        exact[is_spoken] = rows[is_spoken] = vocabulary.rows_in(labels[spoken].tolist(), place - 1)
        if place:
            language = list(vocabulary.languages)[place - 1]
            rows[is_spoken] = vocabulary.with_stand_ins(exact[is_spoken], words[spoken].tolist(), language)
    partitions = []
    for own in counts.partitions:
        first, end = own_terms.searchsorted([own.measure.first_row, own.measure.last_row + 1]).tolist()
        measure = replace(own.measure, first_row=first, last_row=end - 1)
        partitions.append(_ByLanguage(own, places, count, used.indices[first:end], measure))
    split = replace(counts, modes=(Mode(terms.name, len(rows)), documents), partitions=partitions)
    return Matched(split, own_terms, own_places - 1, exact, rows, languages)


def _keys(entries: Entries, places: np.ndarray, count: int) -> np.ndarray:
    return np.asarray(entries.indices[0].astype(np.int64) * count + places[entries.indices[1]])


def _pairs(entries: Entries, places: np.ndarray, count: int) -> list[Tally]:
    return [Tally.of(_keys(entries, places, count))]


@dataclass(frozen=True, eq=False)
class _ByLanguage:
    source: Partition
    places: np.ndarray
    count: int
    keys: np.ndarray
    """Of its rows."""
    measure: Measure

    def load(self) -> Entries:
        entries = self.source.load()
        rows = self.keys.searchsorted(_keys(entries, self.places, self.count)) + self.measure.first_row
        return Entries(np.stack([rows.astype(np.uint32), entries.indices[1]]), entries.values)


def _totals(entries: Entries) -> list[Tally]:
    return [Tally.of(entries.indices[0], entries.values)]


def coverage(vocabulary: Vocabulary, terms: Mode, new: Matched, executor: Executor) -> dict[str, Any]:
    """How much of the text the model knows, and the commonest words that it does not; also by language."""
    (totals,) = tallied(_totals, new.counts.partitions, executor)
    uses, is_unknown = totals.dense(len(new.rows)), (new.rows < 0) | (new.rows >= vocabulary.trained)

    def of(wanted: np.ndarray) -> dict[str, Any]:
        unknown = np.flatnonzero(wanted & is_unknown)
        commonest = new.terms[unknown[np.argsort(-uses[unknown], kind="stable")[:_LISTED]]]
        words = take(terms.columns["word"], commonest) if "word" in terms.columns else terms.texts(commonest)
        return {
            "words": int(uses[wanted].sum()),
            "known_share": float(1 - uses[unknown].sum() / uses[wanted].sum()),
            "unknown_terms": len(unknown),
            "unknown": [word or label for word, label in zip(words, terms.texts(commonest), strict=True)],
        }

    masks = {name: new.term_languages == number for number, name in enumerate(vocabulary.languages)}
    by_language = {name: of(mask) for name, mask in masks.items() if mask.any()}
    return of(uses > 0) | ({"languages": by_language} if masks else {})


def foreign_warnings(documents: Mode, new: Matched) -> list[str]:
    if not len(rows := np.flatnonzero(new.languages < 0)):
        return []
    names = set(take(documents.columns["language"], rows))
    blanks = f"; {NO_LANGUAGE} is a blank, which --language fills" * (NO_LANGUAGE in names)
    lacked = some_of(sorted(names))
    return [
        f"{len(rows):,} document(s) have no vector, since the model lacks their language: {lacked}{blanks}"
    ]
