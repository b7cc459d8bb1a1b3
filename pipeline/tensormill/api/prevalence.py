"""The prevalence of a model's topics, as `show`, `export` and `report` ask for it."""

from typing import TYPE_CHECKING

from tensormill.spec.errors import InputError
from tensormill.spec.options.stores import PrevalenceOptions
from tensormill.store.models import ModelData
from tensormill.store.tensors import TensorData

if TYPE_CHECKING:
    from tensormill.analysis.topics.prevalence import Prevalence


def has_documents(data: ModelData | TensorData) -> bool:
    """Return whether it is a model whose components have a share of each document."""
    if isinstance(data, TensorData):
        return False
    if data.kind.indexes_text:
        return data.has_counts
    is_of_text = data.input.recipe.text is not None and len(data.modes) == 2 and data.modes[0].name == "term"
    is_nonnegative = data.options.get("loss") == "poisson" or data.options.get("nonnegative") is True
    return data.kind.has_topics or (is_of_text and is_nonnegative)


def is_dated(model: ModelData) -> bool:
    """Return whether the model has a prevalence without being given a column."""
    if not has_documents(model):
        return False
    from tensormill.analysis.topics.grouping import usual_column

    return usual_column(model.unsummed().modes[1], model.input.recipe) is not None


def asked_prevalence(
    data: ModelData | TensorData, options: PrevalenceOptions, notes: list[str] | None = None
) -> "Prevalence | None":
    """Return the prevalence by `options.by`, or else by the documents' dates if they have any.

    If nobody asked for it, dates that cannot be read are one more of the `notes`, and no error.
    """
    if options.by and not options.names_column:
        return None
    if isinstance(data, TensorData) or not has_documents(data):
        if options.by:
            raise InputError(
                "by is for the documents of a topic model or of a text index, and this is neither"
            )
        return None
    from tensormill.analysis.topics.prevalence import prevalence_of

    try:
        return prevalence_of(data.unsummed(), options.by, options)
    except InputError as error:
        if options.by or notes is None:
            raise
        notes.append(f"prevalence over time is left out: {error}")
        return None
