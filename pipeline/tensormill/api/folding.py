"""New documents in bulk, folded into a model's space, and `transform`."""

from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import numpy as np

from tensormill.api.index import Index
from tensormill.api.indexing import has_language_labels, labelled_by_language
from tensormill.api.matching import take_rows
from tensormill.api.model import Model
from tensormill.api.new_documents import count_files
from tensormill.api.new_terms import Matched, coverage, foreign_warnings, matched
from tensormill.api.opening import opened
from tensormill.api.result_tables import write_table
from tensormill.api.runs import Run
from tensormill.api.searching import index_of
from tensormill.api.text_space import Vocabulary
from tensormill.api.topics import counted_proportions
from tensormill.api.weighting import weighted
from tensormill.engine.workspace import Workspace, workspace
from tensormill.models import svd
from tensormill.spec.search_options import TransformOptions
from tensormill.spec.topic_options import TOPIC_MODELS
from tensormill.store.arrays import RowSelection
from tensormill.store.location import Location, PathLike
from tensormill.store.scratch import scratch_beside
from tensormill.store.tensors import TensorData

_ROWS_PER_PIECE = 1 << 12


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
    if isinstance(store := opened(store), Model) and store.kind in TOPIC_MODELS:
        index, vocabulary = None, Vocabulary(store.data)
    else:
        index = index_of(store, options.memory_limit).projecting(options)
        vocabulary = index.vocabulary
    model = vocabulary.model
    with ExitStack() as stack:
        # Workers may share no other folder.
        scratch = stack.enter_context(scratch_beside(Location.of(output)))
        work = replace(stack.enter_context(workspace(options)), scratch=scratch / "folding")
        counts = count_files(vocabulary, options, scratch / "counts", work)
        new, (terms, documents) = matched(vocabulary, counts, work.executor), counts.modes
        if index is None:
            vectors = counted_proportions(vocabulary, new, work)
        else:
            _, vectors = fold_in(index, new, take_rows(vocabulary.weights, new.rows), work)
        labels = (labelled_by_language(documents) if has_language_labels(model) else documents).texts()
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
