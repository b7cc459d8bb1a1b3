"""A fit command, from its tensor to a model, which is resumable if it has an output."""

import json
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import version
from typing import Any

import numpy as np
import xxhash

from tensormill.api.matching import warm_start
from tensormill.api.model import Model
from tensormill.api.opening import as_model, as_tensor, open_store
from tensormill.engine.layout import dry_run
from tensormill.engine.loop import ResizedError
from tensormill.engine.session import session
from tensormill.engine.workspace import Workspace, resumable, workspace
from tensormill.models.warm_start import WarmStart
from tensormill.spec.errors import redact
from tensormill.spec.fit_options import FitOptions
from tensormill.spec.options import recorded
from tensormill.spec.registry import Command
from tensormill.store.arrays import StoredArray, checksum
from tensormill.store.generations import check_writable
from tensormill.store.location import Location, PathLike
from tensormill.store.models import ModelData, commit_model
from tensormill.store.tensors import TensorData


def run_fit(
    command: Command, source: Any, output: PathLike | None, options: FitOptions
) -> Model | dict[str, Any]:
    if output is not None:
        check_writable(Location.of(output), "model", overwrite=options.overwrite or options.dry_run)
    tensor = as_tensor(source).data
    demands = command.load().demands(tensor, options)
    if options.dry_run:
        with session(options) as executor:
            return dry_run(tensor, demands, executor)
    tensor = replace(tensor, modes=tuple(mode.detached() for mode in tensor.modes))
    init = None if options.init is None else warm_start(as_model(options.init).data, tensor)
    if output is None:
        with workspace(options) as work:
            return Model(_fit(command, tensor, options, work, init))
    with resumable(options, Location.of(output), _key(command, tensor, options, init)) as work:
        assert work.draft
        commit_model(work.draft, _fit(command, tensor, options, work, init))
    return as_model(open_store(output))


def _fit(
    command: Command, tensor: TensorData, options: FitOptions, work: Workspace, init: WarmStart | None
) -> ModelData:
    fitted: ModelData | None = None
    while fitted is None:
        with suppress(ResizedError):
            fitted = command.load().fit(tensor, options, work, init)
    if options.tol and not fitted.metrics["converged"]:
        fitted.warnings.append(f"the fit was still changing after max_iter, {options.max_iter} sweeps")
    described = {name: getattr(tensor, name) for name in ("fingerprint", "nnz", "norm", "recipe", "summary")}
    described["location"] = tensor.origin and redact(str(tensor.origin.root.resolved))
    return replace(fitted, options=recorded(options) | {"init": init is not None}, input=described)


def _key(command: Command, tensor: TensorData, options: FitOptions, init: WarmStart | None) -> str:
    """Changes with anything that could change the numbers of the fit."""
    start: list[Any] = []
    if init:
        start += [checksum(init.model.arrays["weights"]), init.has_new_data]
        for selection in init.factors:
            source, rows = selection.source, selection.rows
            start.append(source.record.checksums if isinstance(source, StoredArray) else checksum(source))
            start.append(checksum(rows) if isinstance(rows, np.ndarray) else len(rows))
    facts = [version("tensormill"), command.name, recorded(options), tensor.fingerprint, start]
    return xxhash.xxh3_128_hexdigest(json.dumps(facts).encode())
