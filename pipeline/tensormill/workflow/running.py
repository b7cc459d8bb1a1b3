"""Checking that a job's inputs and outputs fit together, and then running its steps in order."""

import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from fnmatch import fnmatch
from typing import Any

from tensormill.api.commands import execute, warnings_of
from tensormill.api.queries import describe
from tensormill.spec.errors import InputError, TensormillError, TensormillWarning
from tensormill.spec.options import IsPath, as_list
from tensormill.spec.query_options import ExportOptions, export_format
from tensormill.store.files import check_target, find_files
from tensormill.store.generations import Generation, check_writable
from tensormill.store.location import Location, PathLike
from tensormill.workflow.jobs import Step, job_error, read_job


def run(job: PathLike, settings: Mapping[str, Any] | None = None, **more: Any) -> dict[str, Any]:
    """Run a job file. `settings`, and any keywords, are what `--set` gives on the command line."""

    def warn(_: dict[str, Any], messages: list[str]) -> None:
        for message in messages:
            warnings.warn(message, TensormillWarning, stacklevel=4)

    return run_job(job, {**(settings or {}), **more}, warn)


def run_job(
    job: PathLike, settings: Mapping[str, Any], on_step: Callable[[dict[str, Any], list[str]], None]
) -> dict[str, Any]:
    steps = read_job(job, settings)
    if problems := list(_problems(steps)):
        raise job_error(job, problems)
    records = []
    for step in steps:
        began = time.perf_counter()
        try:
            source = step.inputs if step.command.reads == "files" else step.inputs[0]
            result = execute(step.command, source, step.output, step.options)
        except TensormillError as error:
            raise type(error)(f"step {step.name!r}: {error}") from error
        records.append(
            {
                "name": step.name,
                "command": step.command.name,
                "output": step.output and str(Location.of(step.output)),
                "seconds": time.perf_counter() - began,
                "result": result if isinstance(result, dict) else describe(result),
            }
        )
        on_step(records[-1], warnings_of(result))
    return {"kind": "job", "steps": records}


def _problems(steps: list[Step]) -> Iterator[str]:
    made: dict[str, str] = {}
    for step in steps:
        try:
            _check(step, made)
        except InputError as error:
            yield f"step {step.name!r}: {error}"
        if step.output and step.command.writes:
            made[str(Location.of(step.output))] = step.command.writes


def _kind(path: str, made: dict[str, str]) -> str:
    """What will be at `path` when its turn comes."""
    place = Location.of(path)
    return made.get(str(place)) or Generation.open(place).kind


def _check(step: Step, made: dict[str, str]) -> None:
    command, options = step.command, step.options
    files = list(step.inputs) if command.reads in ("files", "file") else []
    if not files:
        kind = _kind(step.inputs[0], made)
        if kind == "file" or (command.reads == "tensor" and kind != "tensor"):
            raise InputError(f"{command.name} needs a {command.reads}, but {step.inputs[0]} is a {kind}")
    for name, field in type(options).model_fields.items():
        if IsPath in field.metadata and (paths := as_list(getattr(options, name))):
            if name != "init":
                files += paths
            elif isinstance(paths[0], str) and _kind(paths[0], made) != "model":
                raise InputError(f"init needs a model, but {paths[0]} is not one")
    for pattern in files:
        if not any(
            kind == "file" and fnmatch(path, str(Location.of(pattern))) for path, kind in made.items()
        ):
            find_files([pattern])

    if step.output and command.writes:
        target, overwrite = Location.of(step.output), getattr(options, "overwrite", False)
        if str(target) in made:
            raise InputError(f"an earlier step also writes {target}")
        if not isinstance(options, ExportOptions):
            check_writable(target, command.writes, overwrite=overwrite)
            return
        check_target(target, overwrite=overwrite)
        if export_format(target.name, options.format) == "tns" and _kind(step.inputs[0], made) == "model":
            raise InputError("a .tns file holds a tensor; export a model as CSV or Parquet")
