"""Getting a `Tensor` or a `Model` from a store or from another library's object."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tensormill.api.from_arrays import Labels, describe_modes, from_array
from tensormill.api.from_slices import from_slices, is_slices
from tensormill.api.model import Model
from tensormill.api.tensor import Tensor
from tensormill.spec.errors import InputError, hiding_credentials
from tensormill.spec.ingest_options import Absent
from tensormill.spec.mail_options import without_excluded
from tensormill.store.failures import OutageError
from tensormill.store.generations import Draft, Generation, understanding
from tensormill.store.location import Location, PathLike
from tensormill.store.models import ModelData, read_model
from tensormill.store.tensors import TensorData, read_tensor


@hiding_credentials()
def open_store(url: PathLike) -> Tensor | Model:
    """Open the tensor or the model at a path or an fsspec URL."""
    return _read(Generation.open(Location.of(url)))


def _read(generation: Generation) -> Tensor | Model:
    if generation.kind not in ("tensor", "model"):
        raise InputError(f"{generation.root} holds a {generation.kind}: upgrade tensormill to use it")
    with understanding(generation.folder):
        if generation.kind == "tensor":
            tensor = read_tensor(generation)
            if tensor.recipe.get("reader") == "mail":
                tensor = replace(tensor, **without_excluded(tensor.recipe, tensor.summary))
            return Tensor(tensor)
        model = read_model(generation)
        if (fitted := model.input).get("recipe", {}).get("reader") == "mail":
            model = replace(model, input=fitted | without_excluded(fitted["recipe"], fitted["summary"]))
        return Model(model)


def committed_tensor(draft: Draft) -> Tensor:
    """From the manifest at hand, so that an outage after the commit does not fail a finished ingest."""
    assert draft.committed
    return as_tensor(_read(draft.committed))


def committed_model(draft: Draft, model: ModelData) -> Model:
    """As read back from its store; or `model` itself, since an outage now must not fail a finished fit."""
    try:
        return as_model(_read(Generation.open(draft.root)))
    except OutageError:
        return Model(replace(model, made_from=np.concatenate(draft.made_from)))


def opened(source: Any) -> Any:
    return open_store(source) if isinstance(source, str | os.PathLike) else source


def as_tensor(
    array: Any, *, modes: Sequence[str] | None = None, labels: Labels = None, absent: Absent = "zero"
) -> Tensor:
    """A tensor from `sparse`, SciPy, NumPy, pyttb or a Dask array of those, with its values as given.

    Duplicate coordinates are summed. `labels` has one sequence per mode, in a list or by mode name.
    A list of matrices is a ragged tensor (row, column, slice), whose rows have a sequence per slice.
    """
    source = opened(array)
    if isinstance(source, Model):
        raise InputError(f"{array} is a model, where a tensor is needed")
    if not isinstance(source, Tensor):
        return Tensor((from_slices if is_slices(source) else from_array)(source, modes, labels, absent))
    if modes is not None or labels is not None or absent not in ("zero", source.absent):
        raise InputError("modes, labels and absent apply to arrays; this is a tensor already")
    return source


def tensor_or_model(source: Any) -> Tensor | Model:
    subject = opened(source)
    return subject if isinstance(subject, Model) else as_tensor(subject)


def tensor_places(described: Mapping[str, Any], store: Any) -> list[Location]:
    """Where the tensor of a model's `input` may be: where it was, or beside `store` if both have moved."""
    if not (name := described.get("location")):
        return []
    from tensormill.ingest.lineage import place_of

    homes = [Location.of(store)] if isinstance(store, str | os.PathLike) else []
    places = [place_of(name, homes), *(home.parent / name.rpartition("/")[2] for home in homes)]
    return list(dict.fromkeys(filter(None, places)))


def fitted_tensor(model: ModelData, store: Any, given: Any) -> TensorData | None:
    """The model's tensor: the `given` one, or the one at its `tensor_places`."""
    found = (str(place) for place in tensor_places(model.input, store) if place.exists())
    for candidate in [given] if given is not None else found:
        if (tensor := as_tensor(candidate).data).fingerprint == model.input.get("fingerprint"):
            return tensor
    return None


def as_model(parts: Any, *, modes: Sequence[str] | None = None, labels: Labels = None) -> Model:
    """A CP model from a TensorLy `CPTensor`, a pyttb `ktensor`, `(weights, factors)` or a list of factors."""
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
        raise InputError(
            f"each factor must be rows x {len(weights)} (got {[factor.shape for factor in factors]})"
        )
    if not all(np.isfinite(array).all() for array in (weights, *factors)):
        raise InputError("a model's weights and factors must be finite")
    described = describe_modes([len(factor) for factor in factors], modes, labels)
    return Model(ModelData("cp", described, factors, {"weights": weights}))
