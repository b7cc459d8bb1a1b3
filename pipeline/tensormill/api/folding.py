"""New documents in bulk: counted as a model's own were and folded into its space, for `transform`."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import numpy as np

from tensormill.api.matching import take_rows
from tensormill.api.result_tables import write_table
from tensormill.api.runs import Run
from tensormill.api.searching import index_of
from tensormill.api.text_space import Vocabulary
from tensormill.api.weighting import tallied, weighted
from tensormill.engine.workspace import Workspace, workspace
from tensormill.ingest.text.reader import read
from tensormill.kernels.coordinates import Entries, Tally, merge
from tensormill.models import svd
from tensormill.spec.search_options import NewDocumentOptions
from tensormill.spec.text_options import DocumentOptions, TextOptions
from tensormill.store.arrays import METADATA, RowSelection, take
from tensormill.store.files import find_files
from tensormill.store.generations import Draft, Generation
from tensormill.store.location import Location, PathLike
from tensormill.store.models import ModelData
from tensormill.store.modes import Mode
from tensormill.store.tensors import Measure, MemoryPartition, TensorData, read_tensor

_ROWS_PER_PIECE = 1 << 12
_LISTED = 20
_INHERITED = ("id", "keep", "entities", "entity_separator", "language_column")


def count_texts(vocabulary: Vocabulary, texts: Sequence[str], language: str | None) -> TensorData:
    counted, spellings = vocabulary.tokeniser.count_and_spell(texts, language)
    labels, words = (np.array(own.to_pylist(), object) for own in (counted.labels, spellings.words))
    indices = np.stack([counted.terms, counted.documents]).astype(np.uint32)
    entries = Entries(*merge(indices, counted.counts.astype(np.float64)))
    modes = Mode("term", len(labels), labels, columns={"word": words}), Mode("document", len(texts))
    return TensorData(modes, [MemoryPartition(entries, Measure.of(entries))] if len(labels) else [])


def count_files(model: ModelData, options: NewDocumentOptions, root: Location, work: Workspace) -> TensorData:
    """In a store at `root`. Columns that are not named are those of the model's own documents."""
    recipe = model.input["recipe"]
    given = {}
    if recipe["reader"] == "text":
        given = {"text": recipe["text_columns"]} | {name: recipe[name] for name in _INHERITED}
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
    return read_tensor(Generation.open(root))


def fold_in(model: ModelData, matrix: TensorData, rows: np.ndarray, work: Workspace) -> np.ndarray:
    """Of a weighted `matrix`, whose terms are the model's `rows`."""
    return svd.transform(model, matrix, 1, [RowSelection(model.factors[0], rows), None], work)


def _totals(entries: Entries) -> list[Tally]:
    return [Tally.of(entries.indices[0], entries.values)]


def coverage(counts: TensorData, rows: np.ndarray, work: Workspace) -> dict[str, Any]:
    """How much of the text the model knows, and the commonest words that it does not."""
    (totals,), terms = tallied(_totals, counts.partitions, work.executor), counts.modes[0]
    uses = totals.dense(terms.length)
    unknown = np.flatnonzero(rows < 0)
    commonest = unknown[np.argsort(-uses[unknown], kind="stable")[:_LISTED]]
    words = take(terms.columns["word"], commonest) if "word" in terms.columns else terms.texts(commonest)
    return {
        "known_share": float(1 - uses[unknown].sum() / uses.sum()),
        "unknown_terms": len(unknown),
        "unknown": [word or label for word, label in zip(words, terms.texts(commonest), strict=True)],
    }


def transform(store: Any, output: PathLike, options: NewDocumentOptions, run: Run) -> dict[str, Any]:
    index = index_of(store, options.memory_limit)
    vocabulary, model = index.vocabulary, index.model
    scratch = Location.of(output).partial()  # Workers may share no other folder.
    with ExitStack() as stack:
        stack.callback(scratch.remove)
        work = replace(stack.enter_context(workspace(options)), scratch=scratch / "folding")
        counts = count_files(model, options, scratch / "counts", work)
        rows, labels = (
            vocabulary.rows(counts.modes[0].texts().tolist(), options.language),
            counts.modes[1].texts(),
        )
        known = 0, take_rows(vocabulary.weights, rows)
        vectors = fold_in(model, weighted(counts, vocabulary.scheme, work.executor, known).tensor, rows, work)
        result = {"kind": "vectors", "documents": len(labels), "skipped": counts.summary["rows_skipped"]}
        result |= coverage(counts, rows, work)
    names = [f"component_{own}" for own in model.component_ids.tolist()]
    pieces = (
        {"document": labels[part], **dict(zip(names, vectors[part].T, strict=True))}
        for first in range(0, len(labels), _ROWS_PER_PIECE)
        for part in [slice(first, first + _ROWS_PER_PIECE)]
    )
    return write_table(pieces, output, options, run, result)
