"""Counting the files of `add` and `transform`, which may be documents or mail."""

from contextlib import suppress
from typing import Any

from tensormill.analysis.retrieval.known_mail import Correspondents
from tensormill.analysis.retrieval.new_documents import count_files
from tensormill.analysis.retrieval.text_space import Vocabulary
from tensormill.api.opening import fitted_source
from tensormill.engine.fitting.workspace import Workspace
from tensormill.spec.errors import InputError
from tensormill.spec.options.retrieval import NewDocumentOptions
from tensormill.store.location import Location
from tensormill.store.tensors import TensorData


def count_new(
    vocabulary: Vocabulary, store: Any, options: NewDocumentOptions, root: Location, work: Workspace
) -> TensorData:
    """Return term x document for the files of `options`, with working files at `root`."""
    if (model := vocabulary.model).input.recipe.is_mail:
        from tensormill.analysis.retrieval.new_mail import count_mail, mailboxes_for

        if mailboxes := mailboxes_for(model, options):
            tensor = None
            with suppress(InputError, PermissionError):  # An index may have outlived its tensor.
                tensor = fitted_source(model, store, None)
            people = Correspondents.of(model, tensor)
            return count_mail(vocabulary, mailboxes, people, options, root, work.executor)
    return count_files(vocabulary, options, root, work)
