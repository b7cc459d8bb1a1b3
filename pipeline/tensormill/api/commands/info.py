"""`info`: the description of a tensor or a model."""

import os
from copy import deepcopy
from typing import Any

from tensormill.analysis.summaries.base import summary_of
from tensormill.api.model import Model
from tensormill.api.opening import tensor_or_model
from tensormill.api.results import Result
from tensormill.api.tensor import Tensor
from tensormill.spec.options.stores import InfoOptions
from tensormill.store.generations import Generation, repair
from tensormill.store.location import Location


class Description(Result):
    """The facts of a tensor or a model, as its kind says. A model's include that model's metrics."""

    shape: list[int]
    modes: list[str]
    verified: bool | None = None


def info(store: Any, options: InfoOptions) -> Description:
    if options.repair and isinstance(store, str | os.PathLike):
        repair(Location.of(store))
    subject = tensor_or_model(store)
    # A model is read whole when it is opened, so it keeps no tie to its store.
    origin = subject.data.origin if isinstance(subject, Tensor) else None
    if options.verify and isinstance(store, str | os.PathLike):
        origin = origin or Generation.open(Location.of(store))
    if options.verify and origin:
        origin.verify()
    return Description(**deepcopy(describe(subject)), verified=options.verify and origin is not None)


def describe(subject: Tensor | Model) -> Description:
    facts: dict[str, Any] = {"shape": list(subject.shape), "modes": list(subject.modes)}
    if (offsets := subject.row_offsets) is not None:
        heights = offsets[1:] - offsets[:-1]
        facts["rows_per_slice"] = {"least": int(heights.min()), "most": int(heights.max())}
    if isinstance(subject, Tensor):
        tensor = subject.data
        spans = {mode.name: mode.texts()[[0, -1]].tolist() for mode in tensor.modes if mode.unit}
        facts |= {"time_spans": spans, "nnz": tensor.nnz, "norm": tensor.norm, "absent": tensor.absent}
        facts |= {"fingerprint": tensor.fingerprint, "recipe": tensor.recipe.stored}
        facts["summary"] = tensor.summary
        return Description(kind="tensor", **facts)
    model = subject.data
    facts = {"kind": "model", "model": model.model, "rank": subject.rank, **facts, **model.metrics}
    facts |= {"weights": summary_of(model).weights().tolist(), "component_ids": model.component_ids.tolist()}
    facts |= {"warnings": model.warnings, "options": model.options, "input": model.input.stored}
    return Description(**facts)
