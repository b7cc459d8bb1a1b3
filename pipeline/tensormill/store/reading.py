"""Reading whichever of a tensor and a model a store holds."""

from dataclasses import replace

from tensormill.spec.errors import InputError
from tensormill.spec.options.mail import without_excluded
from tensormill.store.generations import Generation, understanding
from tensormill.store.models import ModelData, read_model
from tensormill.store.tensors import TensorData, read_tensor


def read_store(generation: Generation) -> TensorData | ModelData:
    """Return its contents, without the names of the people that an ingest of mail left out."""
    if generation.kind not in ("tensor", "model"):
        raise InputError(f"{generation.root} holds a {generation.kind}: upgrade tensormill to use it")
    with understanding(generation.folder):
        if generation.kind == "tensor":
            tensor = read_tensor(generation)
            if tensor.recipe.get("reader") == "mail":
                tensor = replace(tensor, **without_excluded(tensor.recipe, tensor.summary))
            return tensor
        model = read_model(generation)
        if (fitted := model.input).get("recipe", {}).get("reader") == "mail":
            model = replace(model, input=fitted | without_excluded(fitted["recipe"], fitted["summary"]))
        return model
