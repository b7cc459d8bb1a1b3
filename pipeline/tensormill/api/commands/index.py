"""`index`: a collection of documents in several languages, from a model of a parallel corpus."""

from typing import Any

from tensormill.analysis.retrieval.collection import Collection, empty_collection
from tensormill.analysis.retrieval.index import Index
from tensormill.analysis.retrieval.new_documents import named_layout
from tensormill.api.commands.add import commit_extended
from tensormill.api.model import Model
from tensormill.spec.errors import OutputExistsError
from tensormill.spec.options.retrieval import CollectionOptions
from tensormill.store.location import Location, PathLike


def index(store: Any, output: PathLike, options: CollectionOptions) -> Model:
    def empty(trained: Index) -> Collection:
        if not isinstance(store, Model) and Location.of(store).resolved == Location.of(output).resolved:
            raise OutputExistsError(f"{Location.of(output)} is the model itself; choose another output")
        model = trained.projecting(options).model
        return Collection(empty_collection(model, named_layout(options), centre=options.centre))

    return commit_extended(store, output, options, empty)
