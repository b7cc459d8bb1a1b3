"""Documents to a tensor of counts: term x document, with a third mode if there is a column or languages."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from tensormill.engine.execution.executor import Executor
from tensormill.ingest.append.inputs import Input, Inputs, withdrawals
from tensormill.ingest.assembly.build import assemble
from tensormill.ingest.assembly.domains import FarDate, time_span
from tensormill.ingest.assembly.labels import encode
from tensormill.ingest.assembly.scanning import RawMode, Scan, Source, no_entries, scan
from tensormill.ingest.assembly.stored_labels import labels_of
from tensormill.ingest.formats.batches import Part
from tensormill.ingest.formats.column_names import fold_name
from tensormill.ingest.io import text_files
from tensormill.ingest.io.memory import limit_tasks
from tensormill.ingest.readers.table import agreed_zone
from tensormill.ingest.readers.text import documents, marked_names
from tensormill.ingest.readers.text.contents import store_contents
from tensormill.ingest.readers.text.document_ids import Aligned, align, documents_in, filled_documents
from tensormill.ingest.readers.text.documents import DOCUMENT, LANGUAGE, TERM, THIRD
from tensormill.ingest.readers.text.recording import ledger_of
from tensormill.ingest.readers.text.sources import WORK_PER_BYTE, Opened, find_groups, open_groups
from tensormill.ingest.readers.text.token_recipe import token_recipe
from tensormill.ingest.readers.text.vocabulary import Corpus, choose_terms
from tensormill.ingest.wording import FEW, first_few, shortened, unread_warnings
from tensormill.kernels.coordinates import Tally
from tensormill.recipes.columns import from_strings, positions_in, to_numpy
from tensormill.recipes.stems import stemmer_for
from tensormill.recipes.tokens import Tokeniser
from tensormill.spec.errors import InputError
from tensormill.spec.languages import language_code
from tensormill.spec.options.text import TextOptions
from tensormill.spec.wording import number_of
from tensormill.store.arrays import StoredArray
from tensormill.store.generations import Draft
from tensormill.store.location import Location
from tensormill.store.recipe import Recipe, TokenRecipe
from tensormill.store.sources import Piece, SourceRecord, StoredSources
from tensormill.store.tensors import TensorData, commit_tensor

MAX_COLUMNS = 200
_TOKENISING_BYTES = 64 << 20
"""Measured: what a task takes beyond one that reads a log."""


def read(
    files: Sequence[Location],
    options: TextOptions,
    recipe: Recipe,
    draft: Draft,
    executor: Executor,
    paths: Sequence[Any] = (),
) -> None:
    """Ingest documents. If the recipe already has a tokeniser's, as in a store, that one is followed.

    The `paths` are those that the `files` were found by.
    """
    if files and (options.parallel or options.in_language):
        raise InputError("give every file a language, as LANGUAGE=PATH, or none")
    groups, append = find_groups(files, paths, options, draft), None
    if options.append:
        from tensormill.ingest.readers.text.appending import Append

        append = Append.begin(groups, options, recipe, draft)
    tokens = recipe.text or token_recipe(options, draft.scratch / "lists")
    recipe = recipe.updated(text=tokens, text_columns=list(options.text))
    passed_over = open_groups(groups, options, draft, executor)
    if append:
        append.complete(groups, executor)
        options, recipe = append.options, recipe.updated(timezone=append.options.timezone)
    opened, unsplit = [group.opened(options) for group in groups], options
    if not options.timezone:
        zone = agreed_zone((source.file, source.zones) for group in opened for source in group)
        options, recipe = options.model_copy(update={"timezone": zone}), recipe.updated(timezone=zone)
    if options.split != "none":
        from tensormill.ingest.readers.text.splitting import split_sources

        opened, options = split_sources(opened, options, executor)
    tokeniser = Tokeniser(tokens, is_ingesting=True)
    marked = None
    if options.spacy and options.keep_text and not options.parallel:
        marked = marked_names.MarkedNames(tokeniser, append.marks if append else None)
    reading = _Reading(options, tokeniser, marked, opened, draft.scratch / "pieces", executor)
    found, far_dates = reading.scan_without_far_dates()
    skipped = passed_over + Counter((first := found.files[0]).skipped)
    found.files[0] = replace(first, rows=first.rows + passed_over.total(), skipped=skipped)
    if tokeniser.needs_settling:
        from tensormill.ingest.readers.text.settling import Layout, settle_terms

        layout, work = Layout(TERM, f"codes_{DOCUMENT}"), draft.scratch / "settling"
        found.pieces, tokens = settle_terms(found.pieces, layout, tokens, work, work, executor)
        recipe = recipe.updated(text=tokens)
    corpora = reading.corpora(found)
    repeated = reading.repeated if reading.has_ids else None
    aligned = align(
        [corpus.pieces for corpus in corpora], reading.columns + reading.cells, repeated, draft, executor
    )
    aligned, cells = _without_cells(aligned, reading.cells)
    if len(corpora) > 1:
        _check_translations([corpus.documents for corpus in corpora], aligned, options)
    vocabulary = choose_terms(corpora, TERM, options, draft, executor)
    rules = options.as_table().model_copy(update={"keep_far_dates": True})
    found.numbered = {TERM: vocabulary.terms, DOCUMENT: aligned.documents}
    tensor = assemble(found, rules, recipe, draft, executor)
    if vocabulary.dropped:  # Some documents may have had only such terms.
        filled = filled_documents(tensor, len(corpora), executor)
        aligned.empty[:] = [corpus.documents - count for corpus, count in zip(corpora, filled, strict=True)]
    remarks = [*_remarks(found, aligned, vocabulary.dropped, options, tokens), *found.remarks]
    warnings = [*found.warnings, *unread_warnings(found.unread, found.skipped)]
    summary = tensor.summary | {
        "unit": "documents",
        "files": sum(len(source.documents) or 1 for group in opened for source in group),
        "rows_used": sum(corpus.documents for corpus in corpora),
        "rows_merged": 0,
        "rows_skipped": dict(found.skipped.most_common()),
        "files_unread": found.unread,
        "far_dates": far_dates,
        "empty_documents": sum(aligned.empty),
        "terms_dropped": vocabulary.dropped,
        "common_terms": vocabulary.common,
        "remarks": shortened(remarks),
        "warnings": [*shortened(warnings), *_warnings(found.skipped)],
    }
    ledger = ledger_of(
        groups, reading.sources, found, {name: one.path for name, one in cells.items()}, unsplit
    )
    if append:
        append.note_changes(summary, ledger)
    tensor = replace(tensor, summary=summary)
    if options.parallel:
        tensor = _ragged(tensor, list(options.parallel), vocabulary.offsets, corpora, aligned)
    elif options.keep_text:
        tensor = replace(tensor, contents=store_contents(found.pieces, draft.folder, executor))
    sources = StoredSources(found.files, [], 0, [], [], withdrawn=withdrawals(options))
    commit_tensor(draft, tensor, sources.description(), [ledger.write(draft.folder), *cells.values()])


def _without_cells(aligned: Aligned, names: list[str]) -> tuple[Aligned, dict[str, StoredArray]]:
    """Take these columns, which only an append reads, out of the document mode."""
    columns: dict[str, Any] = dict(aligned.documents.mode.columns)
    cells = {name: columns.pop(name) for name in names}
    documents = aligned.documents._replace(mode=replace(aligned.documents.mode, columns=columns))
    return aligned._replace(documents=documents), cells


class _Reading:
    """The sources, each with the number of its group: its language, if files were given by language."""

    def __init__(
        self,
        options: TextOptions,
        tokeniser: Tokeniser,
        marked: marked_names.MarkedNames | None,
        groups: Sequence[Sequence[Opened]],
        folder: Location,
        executor: Executor,
    ) -> None:
        self.options, self.folder, self.executor = options, folder, executor
        self.tokeniser, self.marked = marked.tokeniser if marked else tokeniser, marked
        self.sources = [(number, source) for number, group in enumerate(groups) for source in group]
        self.languages = list(options.parallel or options.in_language)
        if not self.sources:
            raise InputError("no entries: the archives hold no file")
        filled = [source for _, source in self.sources if source.parts]
        self.has_ids = any(source.id for source in filled)
        needs_ids = self.has_ids or (options.parallel and options.format != "lines")
        if needs_ids and (bare := [source.file for source in filled if not source.id]):
            remedy = "" if options.parallel else ", or pass --id none to number all the documents"
            raise InputError(f"{bare[0]} has no column 'id': name the one that has the ids with --id{remedy}")
        names = {fold_name(name): name for source in reversed(filled) for name in source.kept}
        is_mixed = bool(options.in_language or options.language_column)
        self._kept = [name for name in names if not (is_mixed and name == LANGUAGE)]
        self.columns = [names[name] for name in self._kept] + ([LANGUAGE] if is_mixed else [])
        self._keeps_tables = options.keep_text and not options.parallel and any(one.entry for one in filled)
        self.cells = documents.cell_names(options) if self._keeps_tables else []
        self.cells += marked_names.CELLS if marked else ()
        if len(self.columns) > MAX_COLUMNS:
            raise InputError(f"documents can keep {MAX_COLUMNS} columns, not {len(names):,}: pass --keep")

    def scan_without_far_dates(self) -> tuple[Scan, list[FarDate]]:
        """Scan the documents, and again if some have far-off dates, which are rare and known only then."""
        found, far_dates = self._scan(None), list[FarDate]()
        if (by := self.options.by_column) and by.unit:
            bins = self.executor.map(_bins, [(piece,) for piece in found.pieces], "dating")
            span = time_span(found.modes[THIRD], Tally.total(bins), self.options.as_table(), True, far_dates)
            if far_dates:
                self.folder.remove()
                found = self._scan(span)
        return found, far_dates

    def _scan(self, span: tuple[int, int] | None) -> Scan:
        options, sources, begun = self.options, {}, set[int]()
        for at, (number, source) in enumerate(self.sources):
            names = {fold_name(name): name for name in source.kept}
            counting, how = documents.DocumentCounter, options
            if source.is_stored:
                counting, how = documents.StoredCounter, documents.StoredCounter.options_for(options)
            counter = counting(
                how,
                self.tokeniser,
                source.id,
                list(map(names.get, self._kept)),
                self.languages[number] if self.languages else None,
                number if options.parallel else None,
                span,
                reads_files=not source.entry,
                keeps_cells=self._keeps_tables,
                marked=self.marked,
            )
            # The languages of a parallel corpus must not share a piece.
            least = text_files.CHUNK_BYTES if options.parallel and number not in begun else 0
            begun |= {number} if source.parts else set()
            weighed = () if source.is_stored else options.text  # Stored batches have been cut already.
            parts: list[Part] = [
                documents.Portioned(part, weighed, max(least, part.size * WORK_PER_BYTE))
                for part in source.parts
            ]
            sources[at] = Source(source.file, parts, counter, source.remarks)
        modes = [RawMode("term", "numbered"), RawMode("document", "numbered")]
        if by := options.by_column:
            modes.append(RawMode.of(by))
        elif options.parallel:
            modes.append(RawMode(LANGUAGE, "index", length=len(self.languages)))
        sizes = [(str(source.file), sum(part.size for part in source.parts)) for _, source in self.sources]
        inputs = Inputs([Input(SourceRecord(name, size), None) for name, size in sizes])
        limit_tasks(self.executor, len(modes), _TOKENISING_BYTES)
        found = scan(inputs, sources, modes, self.folder, self.executor, lenient=options.skip_bad_rows)
        if not any(piece.dictionary_size(TERM)[0] for piece in found.pieces):
            raise InputError(f"{no_entries(found, found.skipped)}; no document has a term")
        return found

    def _group(self, source: int) -> int:
        return self.sources[source][0] if self.options.parallel else 0

    def corpora(self, found: Scan) -> list[Corpus]:
        groups: list[list[Piece]] = [[] for _ in self.options.parallel or [None]]
        for piece in found.pieces:
            groups[self._group(piece.segments[0][0])].append(piece)
        for language, pieces in zip(self.options.parallel, groups, strict=False):
            if not any(piece.dictionary_size(TERM)[0] for piece in pieces):
                raise InputError(f"no entries for {language}: none of its documents has a term")
        return [Corpus(pieces, sum(map(documents_in, pieces))) for pieces in groups]

    def repeated(self, group: int, label: str) -> InputError:
        calls = [
            (part, source.id, label)
            for at, (_, source) in enumerate(self.sources)
            if self._group(at) == group
            for part in source.parts
        ]
        places = list(itertools.chain(*self.executor.map(_places, calls, "finding an id")))
        remedy = "" if self.options.parallel else ", or pass --id none to number the documents"
        return InputError(
            f"the id {label[:80]!r} names several documents ({'; '.join(places[:FEW])}): "
            f"make the ids distinct, name another column with --id{remedy}"
        )


def _check_translations(counts: list[int], aligned: Aligned, options: TextOptions) -> None:
    if options.format == "lines" and len(set(counts)) > 1:
        listed = ", ".join(f"{name} {count:,}" for name, count in zip(options.parallel, counts, strict=True))
        raise InputError(f"translations are aligned by line, but their numbers of lines differ: {listed}")
    if aligned.documents.mode.length == sum(counts):
        raise InputError(
            "no id is in two languages: give translations the same id or file name, "
            "or pass --format lines if they are aligned by line"
        )


def _places(part: Part, column: str, label: str) -> list[str]:
    places: list[str] = []
    for batch in part.batches(lenient=True):
        if batch.size:
            codes, labels, _ = encode(batch.columns[column])
            rows = np.flatnonzero((positions_in(labels, from_strings([label])) >= 0).take(codes))
            places += map(batch.where, rows[:FEW].tolist())
    return places


def _remarks(
    found: Scan, aligned: Aligned, dropped: int, options: TextOptions, tokens: TokenRecipe
) -> Iterator[str]:
    if empty := sum(aligned.empty):
        yield number_of(empty, "document has no term, but is kept", "documents have no term, but are kept")
    if aligned.documents.mode.length == 1 and not options.format:
        yield "there is one document; --format lines reads each line of a text file as one"
    if dropped:
        terms = number_of(dropped, "term was", "terms were")
        yield f"{terms} left out as too rare or too common, by --min-df, --max-df or --max-terms"
    cut = {name for record in found.files for option, name, _ in record.shown if option == "keep"}
    for name in sorted(cut):
        yield f"column {name!r} is cut at {documents.CUT_AT} characters; --keep keeps a column whole"
    languages = list(options.parallel or options.in_language) or [tokens["language"]]
    if tokens["stem"] and (bare := [name for name in languages if not stemmer_for(language_code(name))]):
        yield f"there is no stemmer for {', '.join(bare)}, so words are kept whole"


def _warnings(skipped: Counter[str]) -> Iterator[str]:
    if far := skipped["far-off date"]:
        dated = number_of(far, "document with a far-off date is", "documents with far-off dates are")
        yield f"{dated} set aside; --keep-far-dates keeps them"


def _ragged(
    tensor: TensorData, languages: list[str], offsets: np.ndarray, corpora: Sequence[Corpus], aligned: Aligned
) -> TensorData:
    terms, documents, slices = tensor.modes
    gaps, warnings = {}, []
    for language, corpus, rows, empty in zip(languages, corpora, aligned.gaps, aligned.empty, strict=True):
        missing, ids = documents.length - corpus.documents, documents.texts(rows).tolist()
        gaps[language] = {"missing": missing, "empty": empty, "ids": ids}
        if missing:
            listed = first_few([repr(label[:60]) for label in ids], missing)
            warnings.append(f"{language} lacks {missing:,} of the {documents.length:,} documents: {listed}")
    modes = (
        replace(terms, ragged_over=THIRD, row_offsets=offsets),
        documents,
        replace(slices, labels=np.array(languages, object)),
    )
    summary = tensor.summary | {"gaps": gaps, "warnings": tensor.summary["warnings"] + shortened(warnings)}
    return replace(tensor, modes=modes, summary=summary)


def _bins(piece: Piece) -> Tally:
    return Tally.of(to_numpy(labels_of(piece, documents.BINS).cast(pa.int32())))
