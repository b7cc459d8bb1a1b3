"""Making each page or passage of a document a document of its own."""

import copy
import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tensormill.engine.execution.executor import Executor
from tensormill.ingest.assembly.labels import encode
from tensormill.ingest.formats.batches import Batch, Part
from tensormill.ingest.formats.column_names import fold_name
from tensormill.ingest.formats.documents.extracted import PAGE_BREAK
from tensormill.ingest.readers.text.documents import CUT_AT, ID_COLUMN, PART_OF, TEXT_COLUMN
from tensormill.ingest.readers.text.ledger import GAP_END
from tensormill.ingest.readers.text.sources import Opened
from tensormill.ingest.readers.text.stored_tables import StoredPart
from tensormill.recipes.columns import from_numpy, from_strings, is_text
from tensormill.recipes.words import UNSPACED_RANGES
from tensormill.spec.errors import InputError
from tensormill.spec.options.text import TextOptions

PAGE, PASSAGE = "page", "passage"
_WORD = rf"(?:\s*+(?>[{UNSPACED_RANGES}]{{1,2}}|[^\s{UNSPACED_RANGES}]{{1,64}}))"
"""In scripts without spaces, two characters count as a word."""
_SHORTEST, _USUAL, _LONGEST, _LONGEST_LAST = (
    re.compile(f"{_WORD}{{{words}}}") for words in (140, 200, 260, 301)
)
_CUTS = [
    re.compile(pattern)
    for pattern in (
        r"\n[ \t\r]*+\n",
        r"""(?<!\b\w)(?<!\b[A-Z][a-z])[.!?…।؟]["'”\u2019»)\]]*+\s++(?![a-z])|[。\uff01\uff1f][」』”]*+""",
        r"\f",
        r"\n",
    )
]
"""Where to cut, best first. The point after an initial or "Dr" ends no sentence."""


class Excerpt(NamedTuple):
    text: str
    number: int
    page: int | None
    """The page on which it begins, if the document has pages."""


def pages(text: str) -> Iterator[Excerpt]:
    for number, page in enumerate(text.split(PAGE_BREAK), 1):
        if page.strip():
            yield Excerpt(page, number, number)


def passages(text: str) -> Iterator[Excerpt]:
    """Cut the text into runs of 140 to 260 words. The last takes what is left, which is at most 300."""
    start, page, has_pages = 0, 1, PAGE_BREAK in text
    for number in itertools.count(1):
        end = _passage_end(text, start)
        if not (passage := text[start:end].lstrip()):
            return
        page += text.count(PAGE_BREAK, start, end - len(passage))
        yield Excerpt(passage.rstrip(), number, page if has_pages else None)
        start, page = end, page + passage.count(PAGE_BREAK)


def _passage_end(text: str, start: int) -> int:
    if not _LONGEST_LAST.match(text, start):
        return len(text)
    matches = (words.match(text, start) for words in (_SHORTEST, _USUAL, _LONGEST))
    first, usual, last = (match.end() for match in matches if match)
    for cut in _CUTS:
        if ends := [match.end() for match in cut.finditer(text, first, last)]:
            return min(ends, key=lambda end: abs(end - usual))
    return usual


def _gaps(text: str, excerpts: list[Excerpt]) -> str:
    """Return the white space around the excerpts, with which an append puts the text together again."""
    gaps, end = [], 0
    for excerpt in excerpts:
        start = text.index(excerpt.text, end)
        gaps.append(text[end:start])
        end = start + len(excerpt.text)
    return GAP_END.join([*gaps, text[end:], ""])


def split_sources(
    groups: Sequence[Sequence[Opened]], options: TextOptions, executor: Executor
) -> tuple[list[list[Opened]], TextOptions]:
    """Return the sources with a row for each excerpt, and the options by which to count those rows."""
    has_ids = any(source.id for group in groups for source in group)
    split = []
    for group in groups:
        firsts: list[int] = []
        if not (has_ids or options.is_numbered):  # Then a document's number stands for its id.
            calls = [(part, options.skip_bad_rows) for source in group for part in source.parts]
            firsts = list(itertools.accumulate(executor.map(_rows, calls, "counting rows"), initial=1))
        ends = itertools.pairwise(itertools.accumulate((len(source.parts) for source in group), initial=0))
        pairs = zip(group, ends, strict=True)
        split.append([_split_source(source, options, firsts[at : end + 1]) for source, (at, end) in pairs])
    return split, options.model_copy(update={"text": (TEXT_COLUMN,)})


def _rows(part: Part, lenient: bool) -> int:
    if isinstance(part, StoredPart):
        return len(range(*part.table.numbers)) if part.is_first else 0
    return sum(batch.size for batch in part.batches(lenient=lenient))


def _texts(batch: Batch, name: str) -> list[str]:
    with batch.reading(name, "text"):
        return [text or "" for text in batch.columns[name].cast(pa.large_string()).to_pylist()]


def _split_source(source: Opened, options: TextOptions, firsts: list[int]) -> Opened:
    """If numbers stand for ids, `firsts` has that of each part's first row, and then the next one."""
    parts: list[Part] = [
        replace(part, shift=firsts[0] - part.table.numbers[0] if firsts else 0)
        if isinstance(part, StoredPart)
        else _Split(part, options, source.id, source.kept, firsts[at] if firsts else None, not source.entry)
        for at, part in enumerate(source.parts)
    ]
    has_ids = bool(parts and (source.id or firsts))
    if source.entry and firsts:
        source = source._replace(entry=source.entry._replace(numbers=(firsts[0], firsts[-1])))
    added = [*([PART_OF] if has_ids else []), *dict.fromkeys([PAGE, options.split])]
    if taken := [name for name in source.kept if fold_name(name) in map(fold_name, added)]:
        problem = f"{source.file} has a column {taken[0]!r}, and --split adds one of that name"
        raise InputError(f"{problem}: name the columns to keep with --keep")
    return source._replace(parts=parts, id=ID_COLUMN if has_ids else None, kept=[*source.kept, *added])


@dataclass(frozen=True)
class _Split:
    part: Part
    options: TextOptions
    id: str | None
    kept: list[str]
    first_number: int | None
    """The number of its first row, if that stands for an id."""
    reads_files: bool

    @property
    def size(self) -> int:
        return self.part.size

    def batches(self, *, lenient: bool) -> Iterator[Batch]:
        rows_before = 0
        for batch in self.part.batches(lenient=lenient):
            yield self._of_excerpts(batch, self._ids(batch, rows_before)) if batch.size else batch
            rows_before += batch.size

    def _ids(self, batch: Batch, rows_before: int) -> list[str]:
        if self.id is None:
            first = (self.first_number or 1) + rows_before
            return list(map(str, range(first, first + batch.size)))
        with batch.reading(self.id, "labels"):
            codes, labels, _ = encode(batch.columns[self.id])
        return list(labels.take(from_numpy(codes)).to_pylist())

    def _of_excerpts(self, batch: Batch, ids: list[str]) -> Batch:
        unit = self.options.split
        cut = pages if unit == PAGE else passages
        texts = list(map("\n".join, zip(*(_texts(batch, name) for name in self.options.text), strict=True)))
        # A document without text keeps its place.
        by_row = [list(cut(text)) or [Excerpt("", 1, 1 if unit == PAGE else None)] for text in texts]
        if self.reads_files:
            gaps = enumerate(map(_gaps, texts, by_row))
            batch.notes.state((batch.where(row), "gaps", around) for row, around in gaps)
        rows = np.repeat(np.arange(batch.size), list(map(len, by_row)))
        excerpts, wholes = list(itertools.chain(*by_row)), [ids[row] for row in rows.tolist()]
        added = {
            TEXT_COLUMN: [one.text for one in excerpts],
            ID_COLUMN: [
                whole and f"{whole}#{unit}={one.number}" for whole, one in zip(wholes, excerpts, strict=True)
            ],
            PART_OF: wholes,
            PAGE: [str(one.page or "") for one in excerpts],
            unit: [str(one.number) for one in excerpts],
        }
        split = copy.copy(batch)
        split.columns = {name: column.take(from_numpy(rows)) for name, column in self._repeated(batch)}
        split.columns |= {name: from_strings(values) for name, values in added.items()}
        split.size, split.keep, split.where = (
            len(rows),
            batch.keep[rows],
            lambda row: batch.where(int(rows[row])),
        )
        split.notes = replace(batch.notes, rows=batch.notes.rows + len(rows) - batch.size)
        return split

    def _repeated(self, batch: Batch) -> Iterator[tuple[str, pa.Array]]:
        """Yield the columns that every excerpt gets. One that will be cut short is not copied whole."""
        options = self.options
        modes = [mode.column for mode in (*options.entity_columns, options.by_column) if mode]
        for name, column in batch.columns.items():
            if name in (*modes, options.language_column):
                yield name, column
            elif name in self.kept:
                is_cut = options.keep is None and is_text(column)
                yield name, pc.utf8_slice_codeunits(column, 0, CUT_AT + 1) if is_cut else column
