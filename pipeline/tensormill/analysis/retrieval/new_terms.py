"""The terms of new documents, matched with a model's, and how much of their text those cover."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from tensormill.analysis.labels import words_of
from tensormill.analysis.retrieval.text_space import Vocabulary
from tensormill.engine.execution.executor import Executor
from tensormill.kernels.coordinates import Entries, Tally
from tensormill.spec.wording import some_of
from tensormill.store.arrays import loaded, take
from tensormill.store.modes import Mode
from tensormill.store.tensors import Each, TensorData

NO_LANGUAGE = "und"
"""The ISO 639 code for one that is undetermined."""
_LISTED = 20


class Matched(NamedTuple):
    """A spelling can be a word of several languages, so `counts` has a row for each that it is used in."""

    counts: TensorData
    terms: np.ndarray
    """Each row's term as it was counted."""
    term_languages: np.ndarray
    """The number of each row's language in the model, or -1."""
    exact_rows: np.ndarray
    """Each row's row in the model, or -1."""
    rows: np.ndarray
    """The model's row that gives each its vector, which may be that of its word with other accents."""
    languages: np.ndarray
    """The number of each document's language."""


def matched(vocabulary: Vocabulary, counts: TensorData, executor: Executor) -> Matched:
    (terms, documents), labels = counts.modes, counts.modes[0].texts()
    words = loaded(terms.columns["word"])
    if not vocabulary.languages:
        exact = vocabulary.rows(labels.tolist(), None)
        rows = vocabulary.with_stand_ins(exact, words.tolist(), None)
        languages = np.zeros(documents.length, np.int64)
        return Matched(counts, np.arange(len(rows)), 0 * rows, exact, rows, languages)
    languages = vocabulary.numbers_of(loaded(documents.columns["language"]))
    places, count = (languages + 1).astype(np.uint16), len(vocabulary.languages) + 1
    keys = executor.over(counts, _used_keys, places, count).total("weighting", Tally.total).indices
    key_terms, key_places = np.divmod(keys, count)
    exact, rows = np.empty((2, len(keys)), np.int64)
    for place in np.unique(key_places).tolist():
        spoken = key_terms[is_spoken := key_places == place]
        exact[is_spoken] = rows[is_spoken] = vocabulary.rows_in(labels[spoken].tolist(), place - 1)
        if place:
            language = list(vocabulary.languages)[place - 1]
            rows[is_spoken] = vocabulary.with_stand_ins(exact[is_spoken], words[spoken].tolist(), language)
    measures, spans = [], []
    for part in counts.partitions:
        first, end = key_terms.searchsorted([part.measure.first_row, part.measure.last_row + 1]).tolist()
        measures.append(replace(part.measure, first_row=first, last_row=end - 1))
        spans.append((first, keys[first:end]))
    split = counts.map(_by_language, places, count, Each(spans), measures=measures)
    split = replace(split, modes=(Mode(terms.name, len(rows)), documents))
    return Matched(split, key_terms, key_places - 1, exact, rows, languages)


def _keys(entries: Entries, places: np.ndarray, count: int) -> np.ndarray:
    """Return a number for each entry's term and language. `places` has each document's, below `count`."""
    return np.asarray(entries.indices[0].astype(np.int64) * count + places[entries.indices[1]])


def _used_keys(entries: Entries, places: np.ndarray, count: int) -> Tally:
    return Tally.of(_keys(entries, places, count))


def _by_language(entries: Entries, places: np.ndarray, count: int, span: tuple[int, np.ndarray]) -> Entries:
    """Give each key a row. `span` has the partition's first row, and the keys of its rows."""
    first, keys = span
    rows = keys.searchsorted(_keys(entries, places, count)) + first
    return Entries(np.stack([rows.astype(np.uint32), entries.indices[1]]), entries.values)


def _term_counts(entries: Entries) -> Tally:
    return Tally.of(entries.indices[0], entries.values)


def coverage(vocabulary: Vocabulary, terms: Mode, new: Matched, executor: Executor) -> dict[str, Any]:
    """Return how much of the text the model knows, and the commonest words it lacks; also by language."""
    totals = executor.over(new.counts, _term_counts).total("weighting", Tally.total)
    uses, is_unknown = totals.dense(len(new.rows)), (new.rows < 0) | (new.rows >= vocabulary.trained)

    def of(wanted: np.ndarray) -> dict[str, Any]:
        unknown = np.flatnonzero(wanted & is_unknown)
        commonest = new.terms[unknown[np.argsort(-uses[unknown], kind="stable")[:_LISTED]]]
        return {
            "words": int(uses[wanted].sum()),
            "known_share": float(1 - uses[unknown].sum() / uses[wanted].sum()),
            "unknown_terms": len(unknown),
            "unknown": words_of(terms, commonest).tolist(),
        }

    masks = {name: new.term_languages == number for number, name in enumerate(vocabulary.languages)}
    by_language = {name: of(mask) for name, mask in masks.items() if mask.any()}
    return of(uses > 0) | ({"languages": by_language} if masks else {})


def foreign_warnings(documents: Mode, new: Matched) -> list[str]:
    if not len(rows := np.flatnonzero(new.languages < 0)):
        return []
    lacked = some_of(names := sorted(set(take(documents.columns["language"], rows))))
    if NO_LANGUAGE in names:
        lacked += f"; {NO_LANGUAGE} is a blank, which --language fills"
    return [f"{len(rows):,} document(s) have no vector, since the model lacks their language: {lacked}"]
