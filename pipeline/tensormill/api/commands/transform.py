"""`transform`: new documents as vectors, or as topic proportions."""

from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from tensormill.analysis.retrieval.adding import fold_in
from tensormill.analysis.retrieval.indexing import has_language_labels, labelled_by_language
from tensormill.analysis.retrieval.new_documents import count_files
from tensormill.analysis.retrieval.new_terms import coverage, foreign_warnings, matched
from tensormill.analysis.retrieval.text_space import Vocabulary
from tensormill.analysis.topics.proportions import counted_proportions
from tensormill.api.model import Model
from tensormill.api.opening import index_of, opened
from tensormill.api.result_tables import write_table
from tensormill.api.runs import Run
from tensormill.engine.fitting.workspace import workspace
from tensormill.recipes.label_alignment import take_rows
from tensormill.spec.options.retrieval import TransformOptions
from tensormill.store.location import Location, PathLike
from tensormill.store.scratch import scratch_beside

_ROWS_PER_PIECE = 1 << 12


def transform(store: Any, output: PathLike, options: TransformOptions, run: Run) -> dict[str, Any]:
    if isinstance(store := opened(store), Model) and store.data.kind.has_topics:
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
