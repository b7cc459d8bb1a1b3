"""`transform`: new documents as vectors, or as topic proportions."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any
from warnings import warn

import numpy as np

from tensormill.analysis.retrieval.add_documents import fold_in
from tensormill.analysis.retrieval.build_index import labelled_by_language
from tensormill.analysis.retrieval.new_terms import coverage, foreign_warnings, matched
from tensormill.analysis.retrieval.text_space import Vocabulary
from tensormill.analysis.topics.proportions import counted_proportions
from tensormill.api.model import Model
from tensormill.api.new_documents import count_new
from tensormill.api.opening import index_of, opened
from tensormill.api.outputs import Output
from tensormill.api.results import Item, Result
from tensormill.api.working import placed
from tensormill.engine.fitting.workspace import workspace
from tensormill.recipes.label_alignment import take_rows
from tensormill.spec.errors import TensormillWarning
from tensormill.spec.options.retrieval import TransformOptions
from tensormill.store.memory_files import memory_folder
from tensormill.store.models import has_language_labels

_ROWS_PER_PIECE = 1 << 12


class Vectors(Result, kind="vectors"):
    documents: int
    skipped: dict[str, int]
    words: int
    known_share: float
    unknown_terms: int
    unknown: list[str]
    languages: dict[str, Item] | None = None
    warnings: list[str]


def transform(store: Any, output: Output | None, options: TransformOptions) -> Vectors:
    if isinstance(subject := opened(store), Model) and subject.data.kind.has_topics:
        index, vocabulary = None, Vocabulary(subject.data)
    else:
        index = index_of(subject, options.memory_limit).projecting(options)
        vocabulary = index.vocabulary
    model, options = vocabulary.model, options if output else placed(options, options.files)
    with workspace(options) as work:
        if output:
            scratch = output.scratch
            work = replace(work, scratch=scratch / "folding")
        else:
            scratch = memory_folder() if work.executor.resources.shares_memory else work.scratch
        counts = count_new(vocabulary, store, options, scratch / "counts", work)
        new, (terms, documents) = matched(vocabulary, counts, work.executor), counts.modes
        if index is None:
            vectors = counted_proportions(vocabulary, new, work)
        else:
            _, vectors = fold_in(index, new, take_rows(vocabulary.weights, new.rows), work)
        labels = (labelled_by_language(documents) if has_language_labels(model) else documents).texts()
        covered = coverage(vocabulary, terms, new, work.executor)
    names = [f"component_{number}" for number in model.component_ids.tolist()]

    def pieces() -> Iterator[dict[str, np.ndarray]]:
        for first in range(0, len(labels), _ROWS_PER_PIECE):
            rows = slice(first, first + _ROWS_PER_PIECE)
            yield {"document": labels[rows], **dict(zip(names, vectors[rows].T, strict=True))}

    skipped, warnings = counts.summary["rows_skipped"], foreign_warnings(documents, new)
    return Vectors(documents=len(labels), skipped=skipped, **covered, warnings=warnings).with_table(pieces)


def vectors_of(model: Model, frame: Any, given: dict[str, Any]) -> np.ndarray:
    """Return a row for each document of a frame."""
    result = transform(model, None, TransformOptions.parse(given | {"files": frame}))
    for message in result.warnings:
        warn(message, TensormillWarning, stacklevel=3)
    return np.vstack([np.column_stack(list(piece.values())[1:]) for piece in result.pieces()])
