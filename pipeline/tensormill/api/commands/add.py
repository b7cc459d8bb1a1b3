"""`add`: a store of an index with more documents."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from tensormill.analysis.retrieval.add_documents import extended
from tensormill.analysis.retrieval.collection import Collection
from tensormill.analysis.retrieval.index import Index
from tensormill.api.model import Model
from tensormill.api.new_documents import count_new
from tensormill.api.opening import committed_model, index_of
from tensormill.api.provenance import made_from
from tensormill.engine.fitting.workspace import workspace
from tensormill.spec.errors import InputError
from tensormill.spec.options.base import recorded
from tensormill.spec.options.retrieval import NewDocumentOptions
from tensormill.store.generations import drafting
from tensormill.store.location import Location, PathLike
from tensormill.store.models import commit_model


def add(store: Any, output: PathLike, options: NewDocumentOptions) -> Model:
    def checked(index: Index) -> Index:
        if index.vocabulary.languages and not isinstance(index, Collection):
            raise InputError("this model was fitted to a parallel corpus: `index` makes a collection with it")
        return index

    return commit_extended(store, output, options, checked)


def commit_extended(
    store: Any, output: PathLike, options: NewDocumentOptions, base_of: Callable[[Index], Index]
) -> Model:
    """Write the index that `base_of` makes of the store's, with the documents of `options` added."""
    # The draft comes first: if a rival then adds to the same store, one of the two is refused.
    with (
        drafting(Location.of(output), "model", overwrite=options.overwrite) as draft,
        workspace(options) as work,
    ):
        index = base_of(index_of(store, options.memory_limit))
        work = replace(work, scratch=draft.scratch / "folding")
        counts = count_new(index.vocabulary, store, options, draft.scratch / "counts", work)
        model = extended(index, counts, draft, work)
        reasons, named = counts.summary["rows_skipped"].items(), set(counts.summary["files_unread"].values())
        skipped = [f"{count:,} skipped: {reason}" for reason, count in reasons if reason not in named]
        described = replace(model.input, added=recorded(options))
        draft.made_from.append(made_from(store, options))
        commit_model(draft, model := replace(model, input=described, warnings=model.warnings + skipped))
    return committed_model(draft, model)
