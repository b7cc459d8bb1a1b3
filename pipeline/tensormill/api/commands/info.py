"""`info`: the description of a tensor or a model."""

import os
from contextlib import suppress
from copy import deepcopy
from datetime import UTC, datetime
from typing import Any, TypedDict

from tensormill.analysis.summaries.base import summary_of
from tensormill.api.model import Model
from tensormill.api.opening import tensor_or_model
from tensormill.api.results import Result
from tensormill.api.tensor import Tensor
from tensormill.spec.errors import DamagedStoreError, InputError
from tensormill.spec.options.stores import InfoOptions
from tensormill.store.commits import number_of
from tensormill.store.generations import Generation, repair, restore
from tensormill.store.location import Location
from tensormill.store.ownership import is_store
from tensormill.store.retention import kept_count, kept_generations, remove_superseded, set_kept_count


class KeptGeneration(TypedDict):
    number: int
    written: str
    shape: list[int]


class Description(Result):
    """The facts of a tensor or a model, as its kind says. A model's include that model's metrics."""

    shape: list[int]
    modes: list[str]
    verified: bool | None = None
    keep: int | None = None
    generations: list[KeptGeneration] | None = None
    """Of a store that keeps more than one, oldest first."""


def info(store: Any, options: InfoOptions) -> Description:
    root = Location.of(store) if isinstance(store, str | os.PathLike) else None
    if root:
        _change(root, options)
    elif options.keep or options.restore:
        raise InputError("keep and restore need the path of a store")
    subject = tensor_or_model(store)
    # A model is read whole when it is opened, so it keeps no tie to its store.
    origin = subject.data.origin if isinstance(subject, Tensor) else None
    if options.verify and root:
        origin = origin or Generation.open(root)
    if options.verify and origin:
        origin.verify()
    facts = deepcopy(describe(subject)) | (_generations(root) if root else {})
    return Description(**facts, verified=options.verify and origin is not None)


def _change(root: Location, options: InfoOptions) -> None:
    if options.repair:
        repair(root)
    if options.keep and options.restore:
        raise InputError("give keep or restore, not both")
    if options.restore:
        restore(root, options.restore)
    if options.keep and is_store(root):
        set_kept_count(root, options.keep)
        remove_superseded(root, Generation.open(root).folder)


def _generations(root: Location) -> dict[str, Any]:
    if (keep := kept_count(root)) == 1:
        return {}
    listed = []
    for number in map(number_of, kept_generations(root)):
        with suppress(DamagedStoreError):  # A writer may be deleting it.
            kept = Generation.numbered(root, number)
            written = datetime.fromtimestamp(kept.manifest.modified, UTC).isoformat(timespec="seconds")
            shape = [mode["length"] for mode in kept.description["modes"]]
            listed.append(KeptGeneration(number=number, written=written, shape=shape))
    return {"keep": keep, "generations": listed}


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
