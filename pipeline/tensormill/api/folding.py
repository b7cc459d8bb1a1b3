"""New documents in bulk: counted as a model's own were and folded into its space, for `transform`."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import numpy as np

from tensormill.api.collection import labelled_by_language
from tensormill.api.index import Index
from tensormill.api.matching import take_rows
from tensormill.api.new_terms import Matched, coverage, foreign_warnings, in_language, matched
from tensormill.api.result_tables import write_table
from tensormill.api.runs import Run
from tensormill.api.searching import index_of
from tensormill.api.text_space import Vocabulary
from tensormill.api.weighting import weighted
from tensormill.engine.workspace import Workspace, workspace
from tensormill.ingest.text.reader import read
from tensormill.kernels.coordinates import Entries, merge
from tensormill.models import svd
from tensormill.spec.search_options import NewDocumentOptions, TransformOptions
from tensormill.spec.text_options import DocumentOptions, TextOptions
from tensormill.store.arrays import METADATA, RowSelection
from tensormill.store.files import find_files
from tensormill.store.generations import Draft, Generation
from tensormill.store.location import Location, PathLike
from tensormill.store.modes import Mode
from tensormill.store.tensors import Measure, MemoryPartition, TensorData, read_tensor

_ROWS_PER_PIECE = 1 << 12
_INHERITED = ("id", "keep", "entities", "entity_separator", "language_column")


def count_texts(vocabulary: Vocabulary, texts: Sequence[str], language: str | None) -> TensorData:
    counted, spellings = vocabulary.tokeniser.count_and_spell(texts, language)
    labels, words = (np.array(own.to_pylist(), object) for own in (counted.labels, spellings.words))
    indices = np.stack([counted.terms, counted.documents]).astype(np.uint32)
    entries = Entries(*merge(indices, counted.counts.astype(np.float64)))
    modes = Mode("term", len(labels), labels, columns={"word": words}), Mode("document", len(texts))
    counts = TensorData(modes, [MemoryPartition(entries, Measure.of(entries))] if len(labels) else [])
    if not vocabulary.languages:
        return counts
    return in_language(counts, list(vocabulary.languages)[vocabulary.number_of(language)])


def count_files(index: Index, options: NewDocumentOptions, root: Location, work: Workspace) -> TensorData:
    """In a store at `root`. Columns that are not named are those of the model's own documents."""
    recipe, vocabulary = index.model.input["recipe"], index.vocabulary
    given = {}
    if recipe["reader"] == "text":
        given = {"text": recipe["text_columns"]} | {name: recipe[name] for name in _INHERITED}
    if vocabulary.languages:  # The training corpus says nothing of how a collection is laid out.
        given = {} if options.language else {"language_column": "language"}
        for language in filter(None, (options.language, *options.in_language)):
            vocabulary.number_of(language)
    if options.in_language:
        given.pop("language_column", None)
    given |= options.model_dump(include=options.model_fields_set & DocumentOptions.model_fields.keys())
    text = recipe["text"] | ({"language": options.language} if options.language else {})
    files = find_files(options.files) if options.files or not options.in_language else []
    # Not `drafting`, which refuses a place inside a store: this one is scratch, and goes with that.
    draft = Draft(root, "tensor", 1, root / f"generations/{1:08}-{0:012}")
    (draft.folder / METADATA).write(b"{}")
    work.executor.check_sees([draft.folder / METADATA, *files])
    read(files, TextOptions.parse(given), {"text": text}, draft, work.executor)
    counts, is_mixed = read_tensor(Generation.open(root)), options.in_language or options.language_column
    if vocabulary.languages and options.language and not is_mixed:
        return in_language(counts, options.language)
    return counts


def fold_in(
    index: Index, new: Matched, weights: np.ndarray, work: Workspace
) -> tuple[TensorData, np.ndarray]:
    """The documents weighted, and their vectors."""
    matrix = weighted(new.counts, index.vocabulary.scheme, work.executor, (0, weights)).tensor
    folded = svd.transform(
        index.model, matrix, 1, [RowSelection(index.model.factors[0], new.rows), None], work
    )
    return matrix, index.space.finished(folded, new.languages)


def transform(store: Any, output: PathLike, options: TransformOptions, run: Run) -> dict[str, Any]:
    index = index_of(store, options.memory_limit).projecting(options)
    vocabulary, model = index.vocabulary, index.model
    scratch = Location.of(output).partial()  # Workers may share no other folder.
    with ExitStack() as stack:
        stack.callback(scratch.remove)
        work = replace(stack.enter_context(workspace(options)), scratch=scratch / "folding")
        counts = count_files(index, options, scratch / "counts", work)
        new, (terms, documents) = matched(vocabulary, counts, work.executor), counts.modes
        _, vectors = fold_in(index, new, take_rows(vocabulary.weights, new.rows), work)
        labels = (labelled_by_language(documents) if vocabulary.languages else documents).texts()
        result = {"kind": "vectors", "documents": len(labels), "skipped": counts.summary["rows_skipped"]}
        result |= coverage(vocabulary, terms, new, work.executor) | {
            "warnings": foreign_warnings(documents, new)
        }
    names = [f"component_{own}" for own in model.component_ids.tolist()]
    pieces = (
        {"document": labels[part], **dict(zip(names, vectors[part].T, strict=True))}
        for first in range(0, len(labels), _ROWS_PER_PIECE)
        for part in [slice(first, first + _ROWS_PER_PIECE)]
    )
    return write_table(pieces, output, options, run, result)
