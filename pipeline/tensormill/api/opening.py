"""Getting a `Tensor` or a `Model` from a store or from another library's object."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import TYPE_CHECKING, Any

import numpy as np

from tensormill.api.arrays.from_arrays import Labels, describe_modes
from tensormill.api.model import Model
from tensormill.api.tensor import Tensor, as_tensor
from tensormill.spec.errors import InputError, hiding_credentials
from tensormill.spec.options.base import ComputeOptions
from tensormill.spec.options.selection import SelectionOptions
from tensormill.store.failures import OutageError
from tensormill.store.generations import Draft, Generation
from tensormill.store.location import Location, PathLike
from tensormill.store.models import ModelData
from tensormill.store.reading import read_store
from tensormill.store.recipe import ModelInput
from tensormill.store.tensors import TensorData

if TYPE_CHECKING:
    from tensormill.analysis.retrieval.index import Index


@hiding_credentials()
def open_store(url: PathLike) -> Tensor | Model:
    """Open the tensor or the model at a path or an fsspec URL.

    >>> tm.open("model.zarr").modes
    ('sender', 'recipient', 'time')
    """
    return _read(Generation.open(Location.of(url)))


def _read(generation: Generation, *, is_brief: bool = False) -> Tensor | Model:
    data = read_store(generation, is_brief=is_brief)
    return Tensor(data) if isinstance(data, TensorData) else Model(data)


def committed_tensor(draft: Draft) -> Tensor:
    """Return the draft's tensor from the manifest at hand, so that an outage now fails no finished ingest."""
    assert draft.committed
    return as_tensor(_read(draft.committed))


def committed_model(draft: Draft, model: ModelData) -> Model:
    """Return the model as read back from its store; or itself, so that an outage fails no finished fit."""
    try:
        return as_model(_read(Generation.open(draft.root)))
    except OutageError:
        return Model(replace(model, made_from=np.concatenate(draft.made_from)))


def opened(source: Any) -> Any:
    return open_store(source) if isinstance(source, str | os.PathLike) else source


def opened_briefly(source: Any) -> Any:
    """Like `opened`, for one question. Only the pages that it needs are read."""
    is_path = isinstance(source, str | os.PathLike)
    return _read(Generation.open(Location.of(source)), is_brief=True) if is_path else source


def tensor_or_model(source: Any) -> Tensor | Model:
    subject = opened(source)
    return subject if isinstance(subject, Model) else as_tensor(subject)


def tensor_places(fitted: ModelInput, store: Any) -> list[Location]:
    """Return where a model's tensor may be: where it was, or beside `store` if both have moved."""
    if not (name := fitted.location):
        return []
    from tensormill.ingest.append.lineage import place_of

    homes = [Location.of(store)] if isinstance(store, str | os.PathLike) else []
    places = [place_of(name, homes), *(home.parent / name.rpartition("/")[2] for home in homes)]
    return list(dict.fromkeys(filter(None, places)))


def fitted_source(model: ModelData, store: Any, given: Any) -> TensorData | None:
    """Return the model's tensor or the whole of it: the `given` one, or the one at its `tensor_places`."""
    fitted = model.input
    found = (str(place) for place in tensor_places(fitted, store) if place.exists())
    for candidate in [given] if given is not None else found:
        if (tensor := as_tensor(candidate).data).fingerprint in (fitted.fingerprint, fitted.selected_from):
            return tensor
    return None


def fitted_tensor(model: ModelData, store: Any, given: Any, where: ComputeOptions) -> TensorData | None:
    """Return the `fitted_source`, narrowed as it was for the fit."""
    if (source := fitted_source(model, store, given)) is None:
        return None
    steps = model.input.selection if source.fingerprint == model.input.selected_from else None
    return reduce(Tensor.narrowed, map(SelectionOptions.parse, steps or ()), Tensor(source)).data_on(where)


def as_model(parts: Any, *, modes: Sequence[str] | None = None, labels: Labels = None) -> Model:
    """Make a CP model from a TensorLy `CPTensor`, a pyttb `ktensor`, `(weights, factors)` or factors.

    >>> tm.model([np.ones((3, 2)), np.ones((4, 2))], modes=["who", "what"])
    <Model cp of rank 2, 3 who x 4 what>
    """
    source = opened(parts)
    if isinstance(source, Model):
        return source
    if isinstance(source, Tensor):
        raise InputError(f"{parts} is a tensor, where a model is needed")
    try:
        if hasattr(source, "weights"):
            source = source.weights, getattr(source, "factor_matrices", None) or source.factors
        is_pair = len(source) == 2 and (source[0] is None or np.ndim(source[0]) == 1)
        weights, given = source if is_pair else (None, source)
        factors = tuple(np.array(factor, np.float64) for factor in given)
        weights = np.ones(factors[0].shape[1]) if weights is None else np.array(weights, np.float64)
    except (TypeError, ValueError, IndexError, KeyError, AttributeError):
        raise InputError(f"cannot make a model from this {type(parts).__name__}") from None
    if weights.ndim != 1 or len(factors) < 2:
        raise InputError("a model needs one weight per component, and two or more factors")
    if not all(factor.ndim == 2 and factor.shape[1] == len(weights) and factor.size for factor in factors):
        shapes = [factor.shape for factor in factors]
        raise InputError(f"each factor must be rows x {len(weights)} (got {shapes})")
    if not all(np.isfinite(array).all() for array in (weights, *factors)):
        raise InputError("a model's weights and factors must be finite")
    described = describe_modes([len(factor) for factor in factors], modes, labels)
    return Model(ModelData("cp", described, factors, {"weights": weights}))


def index_of(store: Any, memory: int | None) -> "Index":
    """Return the text index of a `Model`, or of the one at a path."""
    model = opened(store)
    if not isinstance(model, Model):
        what = "a tensor" if isinstance(model, Tensor) else f"a {type(model).__name__}"
        raise InputError(f"this is {what}, where an index is needed: `fit svd` makes one from a text tensor")
    return model.index_within(memory)
