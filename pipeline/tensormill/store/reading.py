"""Reading whichever of a tensor and a model a store holds."""

import re
from dataclasses import replace
from typing import TypeVar

from tensormill.spec.errors import InputError
from tensormill.spec.options.base import masked
from tensormill.spec.options.mail import MailOptions
from tensormill.store.generations import Generation, understanding
from tensormill.store.models import ModelData, detached, read_model
from tensormill.store.recipe import ModelInput, Recipe
from tensormill.store.tensors import TensorData, read_tensor

_Ingested = TypeVar("_Ingested", TensorData, ModelInput)


def read_store(generation: Generation, *, is_brief: bool = False) -> TensorData | ModelData:
    """Return its contents, without the names of the people that an ingest of mail left out.

    A model is `detached` from its store, unless its use `is_brief`.
    """
    if generation.kind not in ("tensor", "model"):
        raise InputError(f"{generation.root} holds a {generation.kind}: upgrade tensormill to use it")
    with understanding(generation.folder):
        if generation.kind == "tensor":
            return _without_excluded(read_tensor(generation))
        model = read_model(generation) if is_brief else detached(read_model(generation))
        return replace(model, input=_without_excluded(model.input))


def _without_excluded(described: _Ingested) -> _Ingested:
    """Remove the excluded addresses, which older stores of mail have in their recipe and their summary."""
    if not described.recipe.is_mail:
        return described
    warnings = [
        re.sub(r"^(exclude: no address matches) ['\"].*", r"\1 an item", text)
        for text in described.summary["warnings"]
    ]
    recipe = Recipe.parse(masked(described.recipe.stored, MailOptions))
    return replace(described, recipe=recipe, summary=described.summary | {"warnings": warnings})
