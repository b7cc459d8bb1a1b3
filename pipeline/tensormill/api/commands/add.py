"""`add` and `index`: a store of an index with more documents."""

from dataclasses import replace
from typing import Any

from tensormill.analysis.retrieval.adding import extended
from tensormill.analysis.retrieval.collection import Collection, empty_collection
from tensormill.analysis.retrieval.new_documents import count_files, named_layout
from tensormill.api.model import Model
from tensormill.api.opening import committed_model, index_of
from tensormill.api.provenance import made_from
from tensormill.api.runs import Run
from tensormill.engine.fitting.workspace import workspace
from tensormill.spec.errors import InputError, OutputExistsError
from tensormill.spec.options.base import recorded
from tensormill.spec.options.retrieval import CollectionOptions, NewDocumentOptions
from tensormill.store.generations import drafting
from tensormill.store.location import Location, PathLike
from tensormill.store.models import commit_model


def add(store: Any, output: PathLike, options: NewDocumentOptions, run: Run) -> Model:
    # The draft comes first: if a rival then adds to the same store, one of the two is refused.
    with (
        drafting(Location.of(output), "model", overwrite=options.overwrite) as draft,
        workspace(options) as work,
    ):
        index, work = index_of(store, options.memory_limit), replace(work, scratch=draft.scratch / "folding")
        if isinstance(options, CollectionOptions):
            if not isinstance(store, Model) and Location.of(store).resolved == draft.root.resolved:
                raise OutputExistsError(f"{draft.root} is the model itself; choose another output")
            projecting = index.projecting(options).model
            index = Collection(empty_collection(projecting, named_layout(options), centre=options.centre))
        elif index.vocabulary.languages and not isinstance(index, Collection):
            raise InputError("this model was fitted to a parallel corpus: `index` makes a collection with it")
        counts = count_files(index.vocabulary, options, draft.scratch / "counts", work)
        model = extended(index, counts, draft.folder, work)
        skipped = [f"{count:,} skipped: {reason}" for reason, count in counts.summary["rows_skipped"].items()]
        described = model.input | {"added": recorded(options)}
        draft.made_from.append(made_from(store, options))
        commit_model(draft, model := replace(model, input=described, warnings=model.warnings + skipped))
    return committed_model(draft, model)
