"""From a batch of documents to rows of (term, document, count), with what is known of each document."""

import ast
import copy
import itertools
import json
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tensormill.ingest.assembly.labels import encode
from tensormill.ingest.formats.batches import Batch, Notes, Part
from tensormill.ingest.readers.table import Converter
from tensormill.ingest.readers.text.marked_names import MarkedNames, mentions_in
from tensormill.ingest.readers.text.vocabulary import SPELLINGS
from tensormill.recipes.columns import (
    from_dictionary,
    from_numpy,
    from_strings,
    is_blank,
    is_text,
    joined,
    to_dictionary,
    to_numpy,
)
from tensormill.recipes.entities import Mentions, entity_label, entity_spelling
from tensormill.recipes.time_bins import CYCLE_LABELS
from tensormill.recipes.tokens import TermCounts, Tokeniser
from tensormill.spec.errors import InputError
from tensormill.spec.languages import language_code
from tensormill.spec.options.text import TextOptions
from tensormill.store.sources import Rows

TERM, DOCUMENT, THIRD = range(3)
BINS = SPELLINGS + 1
"""The number of the dictionary in which a piece has each document's time bin."""
TEXTS, ASIDES = BINS + 1, BINS + 2
"""The numbers of the dictionaries of its `Contents`."""
IDS = ASIDES + 1
"""The number of the dictionary of its ids. One for each of the documents' columns follows it."""
LANGUAGE, PART_OF = "language", "part_of"
ID_COLUMN, TEXT_COLUMN, _BY_COLUMN = "the id of the document", "the text of the document", "the third mode"
"""Columns under names that no table has, for documents that are excerpts or are read back from a store."""
MAX_LANGUAGES = 1000
CUT_AT = 500
"""The most characters of a column that is kept unasked. It may be a second copy of the text."""
_MAX_LIST_CHARACTERS = 1 << 20
PORTION_BYTES = 10 << 20
"""The most ASCII text that is tokenised at once."""


@dataclass(frozen=True, eq=False)
class DocumentCounter:
    options: TextOptions
    tokeniser: Tokeniser
    id: str | None
    columns: Sequence[str | None]
    """For each column of the document mode, its name in this source, if it is there."""
    language: str | None = None
    """The language of the whole source."""
    slice: int | None = None
    span: tuple[int, int] | None = None
    """The first and last time bins to keep."""
    reads_files: bool = False
    """Whether each row is a whole file or an excerpt of one, which `Batch.where` names."""
    keeps_cells: bool = False
    """Whether the `cell_names` follow the columns."""
    marked: MarkedNames | None = None
    """If it runs spaCy in place of the tokeniser. Its cells then come last."""

    def __call__(self, batch: Batch) -> Rows:
        options = self.options
        ids, third = self._ids(batch), self._third(batch)
        rows = from_numpy(np.flatnonzero(batch.keep))
        places = Counter(map(batch.where, rows.to_pylist())) if self.reads_files else {"": len(rows)}
        batch.notes.state((place, "documents", count) for place, count in places.items())
        if not len(rows):
            return Rows([np.zeros(0, np.int32)], {}, None, {})

        def kept(column: pa.Array) -> pa.Array:
            return column if len(rows) == batch.size else column.take(rows)

        texts = [kept(_as_text(batch, name)) for name in options.text]
        text = texts[0] if len(texts) == 1 else _joined(texts, "\n")
        listed = [kept(_as_text(batch, entity.column)) for entity in options.entity_columns]
        languages, keys = self._languages(batch), (ids := kept(ids))
        described = [ids, *(kept(self._column(batch, name)) for name in self.columns)]
        if languages is not None and self.slice is None:
            described.append(languages := kept(languages))
            keys = _joined([languages, ids], " ")  # Translations may share an id.
        if self.keeps_cells:
            described += [*listed, *([] if third is None else [self._third_cells(third)])]

        def where(row: int) -> str:
            return batch.where(rows[row].as_py())

        by_language = languages if options.language_column else None
        counted, asides = self.tokeniser.set_aside(text)
        marks = self.marked.cells(counted) if self.marked else []
        described += marks
        found, spellings = zip(*self._count(counted, marks[1:], listed, by_language, where), strict=True)
        firsts = np.cumsum([0, *(len(counts.labels) for counts in found)], dtype=np.int32)
        terms = np.concatenate([counts.terms + first for counts, first in zip(found, firsts, strict=False)])
        documents = np.concatenate([counts.documents for counts in found])
        codes = [terms, documents]
        labels = {
            TERM: pa.concat_arrays([counts.labels for counts in found]),
            DOCUMENT: keys,
            SPELLINGS: pa.concat_arrays(spellings),
            **dict(enumerate(described, IDS)),
        }
        if options.keep_text and not options.parallel:
            labels |= {TEXTS: text, ASIDES: asides}
        dictionaries = {at: to_dictionary(array) for at, array in labels.items()}
        if third is not None:
            codes.append(third.codes[0].take(documents))
            if third.dictionaries:
                dictionaries[THIRD] = third.dictionaries[0]
            else:
                dictionaries[BINS] = to_dictionary(from_numpy(third.codes[0]).cast(pa.large_string()))
        elif self.slice is not None:
            codes.append(np.full(len(terms), self.slice, np.int32))
        return Rows(codes, dictionaries, np.concatenate([counts.counts for counts in found]), {})

    def _ids(self, batch: Batch) -> pa.Array:
        if self.id is None:
            return _repeated("-", batch.size)
        with batch.reading(self.id, "labels"):
            codes, labels, blank = encode(batch.columns[self.id])
        batch.reject(blank, self.id, "no id", "pass --skip-bad-rows, or --id none to number the documents")
        return labels.take(from_numpy(codes))

    def _third(self, batch: Batch) -> Rows | None:
        if not self.options.by:
            return None
        third = self._converted(batch)
        if self.span:
            far, bins = np.zeros(batch.size, bool), third.codes[0]
            far[batch.keep] = outside = (bins < self.span[0]) | (bins > self.span[1])
            batch.skip(far, "far-off date")
            if self.reads_files:
                batch.notes.state((batch.where(row), "is_far", True) for row in np.flatnonzero(far).tolist())
            third.codes[0] = bins[~outside]
        return third

    def _converted(self, batch: Batch) -> Rows:
        return Converter(self.options.as_table())(batch)

    def _third_cells(self, third: Rows) -> pa.Array:
        """Return each document's label in the third mode, or the number of its time bin."""
        codes = from_numpy(third.codes[0])
        if (by := self.options.by_column) and by.reads_times:
            return codes.cast(pa.large_string())
        return from_dictionary(third.dictionaries[0]).take(codes)

    def _languages(self, batch: Batch) -> pa.Array | None:
        if not (name := self.options.language_column):
            return _repeated(language_code(self.language), batch.size) if self.language else None
        with batch.reading(name, "languages"):
            codes, labels, _ = encode(batch.columns[name])
        if len(labels) > MAX_LANGUAGES:
            raise InputError(f"{batch.where(0)}: {name} has over {MAX_LANGUAGES:,} values, so is no language")
        usual = self.tokeniser.recipe["language"]
        languages = from_strings(language_code(label) or usual for label in labels.to_pylist())
        return languages.take(from_numpy(codes))

    def _column(self, batch: Batch, name: str | None) -> pa.Array:
        if name is None:
            return _repeated("", batch.size)
        column = _as_text(batch, name)
        if self.options.keep is None and pc.max(pc.utf8_length(column)).as_py() > CUT_AT:
            batch.notes.shown.add(("keep", name, "cut"))
            return pc.utf8_slice_codeunits(column, 0, CUT_AT)
        return column

    def _count(
        self,
        text: pa.Array,
        marked: list[pa.Array],
        listed: list[pa.Array],
        languages: pa.Array | None,
        where: Callable[[int], str],
    ) -> Iterator[tuple[TermCounts, pa.Array]]:
        kinds = [entity.name for entity in self.options.entity_columns]
        groups = [(self.language, np.arange(len(text), dtype=np.int32))]
        if languages is not None:
            encoded = pc.dictionary_encode(languages)
            groups = [
                (language, np.flatnonzero(to_numpy(encoded.indices) == code).astype(np.int32))
                for code, language in enumerate(encoded.dictionary.to_pylist())
            ]
        for language, rows in groups:
            is_all = len(rows) == len(text)
            texts, *cells = (one if is_all else one.take(from_numpy(rows)) for one in (text, *listed))
            mentions = [self._mentions(*pair, rows, where) for pair in zip(kinds, cells, strict=True)]
            named = [mentions_in(names.take(from_numpy(rows))) for names in marked]
            counts, spellings = self.tokeniser.count_and_spell(texts, language, [*named, *mentions])
            yield counts._replace(documents=rows.take(counts.documents)), spellings

    def _mentions(
        self, kind: str, cells: pa.Array, rows: np.ndarray, where: Callable[[int], str]
    ) -> Mentions:
        """Return the entities that the `cells` list. Each distinct cell is parsed once."""
        encoded, parsed = pc.dictionary_encode(cells), []
        codes = to_numpy(encoded.indices)
        for code, cell in enumerate(encoded.dictionary.to_pylist()):
            if (names := listed_names(cell, self.options.entity_separator)) is None:
                place = where(int(rows[(codes == code).argmax()]))
                raise InputError(f"{place}: {kind} holds {cell[:60]!r}, where a list of names is needed")
            spellings = [entity_spelling(kind, name) for name in reversed(names) if name.strip()]
            parsed.append(list({entity_label(name): name for name in spellings}.values()))
        return Mentions.of((row, name) for row, code in enumerate(codes.tolist()) for name in parsed[code])


def cell_names(options: TextOptions) -> list[str]:
    """Name what is kept of each document besides its text and columns, so that it can be counted again."""
    entities = [f"the entities of column {at}" for at in range(len(options.entities))]
    return [*entities, _BY_COLUMN] if options.by else entities


class StoredCounter(DocumentCounter):
    """The counter of documents that are read back from a store, with their `cell_names` as columns."""

    @staticmethod
    def options_for(options: TextOptions) -> TextOptions:
        cells = zip(options.entity_columns, cell_names(options), strict=False)
        columns = {
            "text": (TEXT_COLUMN,),
            "entities": tuple(f"{entity.name}={cell}" for entity, cell in cells),
            "language_column": LANGUAGE if options.language_column else None,
        }
        return options.model_copy(update=columns)

    def _converted(self, batch: Batch) -> Rows:
        by, cells = self.options.by_column, batch.columns[_BY_COLUMN]
        if by and by.reads_times:
            cycle = {0: to_dictionary(from_strings(CYCLE_LABELS[by.cycle]))} if by.cycle else {}
            return Rows([to_numpy(cells.cast(pa.int32()))], cycle, None, {})
        codes, labels, _ = encode(cells)
        return Rows([codes], {0: to_dictionary(labels)}, None, {})


def listed_names(cell: str, separators: str) -> list[str] | None:
    """Parse a JSON or Python list, or names between separators. Return None for a list of other things."""
    if re.match(r"\s*\{", cell) or len(cell) > _MAX_LIST_CHARACTERS:
        return None
    if re.match(r"""\s*\[\s*(?:[]["'{]|null\b|[-\d,\s]+\])""", cell):
        for parse in (json.loads, ast.literal_eval):
            try:
                items = [item for item in parse(cell.strip()) if item is not None]
            except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
                continue
            return list(map(str, items)) if all(isinstance(item, str | int) for item in items) else None
        return None
    return [] if is_blank(cell) else re.split(f"[{re.escape(separators)}]", cell)


def _as_text(batch: Batch, name: str) -> pa.Array:
    column = joined(batch.columns[name])
    if not is_text(column):
        try:
            column = column.cast(pa.large_string())
        except pa.ArrowException:  # A list, a record, or bytes that are no text.
            as_json = partial(json.dumps, ensure_ascii=False, default=str)
            return from_strings("" if value is None else as_json(value) for value in column.to_pylist())
    return from_dictionary(to_dictionary(column))


def _repeated(text: str, times: int) -> pa.Array:
    return pa.repeat(from_strings([text])[0], times)


def _joined(columns: Sequence[pa.Array], separator: str) -> pa.Array:
    return pc.binary_join_element_wise(*columns, from_strings([separator])[0])


@dataclass(frozen=True)
class Portioned:
    """A part whose batches are cut to what a task can tokenise at once.

    A file's size understates the work of Chinese text, and of the repeated texts of Parquet.
    """

    part: Part
    text: tuple[str, ...]
    """The columns to tokenise."""
    size: int
    """The size that decides whether it shares a task."""

    def batches(self, *, lenient: bool) -> Iterator[Batch]:
        for at, batch in enumerate(self.part.batches(lenient=lenient)):
            if not at:
                batch.notes.state([("", "part", self.part.size)])
            cuts = 1 + np.flatnonzero(np.diff(np.cumsum(self._work(batch)) // PORTION_BYTES))
            for first, end in itertools.pairwise([0, *cuts.tolist(), batch.size]):
                yield _sliced(batch, first, end)

    def _work(self, batch: Batch) -> np.ndarray:
        """Weigh each row. Measured: a byte of Chinese, a third of a character, costs nine of English."""
        work = np.zeros(batch.size)
        for name in self.text if batch.size else ():
            if is_text(column := joined(batch.columns[name])):
                filled = from_dictionary(to_dictionary(column))
                sizes, characters = to_numpy(pc.binary_length(filled)), to_numpy(pc.utf8_length(filled))
                work += sizes * (sizes / characters.clip(min=1)) ** 2
        return work


def _sliced(batch: Batch, first: int, end: int) -> Batch:
    """Return some rows of a batch. The first slice has the notes of the whole."""
    portion = copy.copy(batch)
    portion.columns = {name: column.slice(first, end - first) for name, column in batch.columns.items()}
    portion.size, portion.keep = end - first, batch.keep[first:end]
    portion.where, portion.notes = lambda row: batch.where(first + row), Notes() if first else batch.notes
    return portion
