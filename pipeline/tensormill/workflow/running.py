"""Running a job's steps in order, once the whole job has been checked."""

import time
import warnings
from collections.abc import Callable, Mapping
from typing import Any

from tensormill.api.commands import execute, warnings_of
from tensormill.api.queries import describe
from tensormill.spec.errors import (
    RunError,
    TensormillError,
    TensormillWarning,
    hiding_credentials,
)
from tensormill.store.location import Location, PathLike
from tensormill.workflow.checking import problems_of
from tensormill.workflow.jobs import job_error, read_job


def run(job: PathLike, settings: Mapping[str, Any] | None = None, **more: Any) -> dict[str, Any]:
    """Run a job file. `settings`, and any keywords, are what `--set` gives on the command line."""

    def warn(_: dict[str, Any], messages: list[str]) -> None:
        for message in messages:
            warnings.warn(message, TensormillWarning, stacklevel=5)

    return run_job(job, {**(settings or {}), **more}, warn)


@hiding_credentials()
def run_job(
    job: PathLike, settings: Mapping[str, Any], on_step: Callable[[dict[str, Any], list[str]], None]
) -> dict[str, Any]:
    steps = read_job(job, settings)
    if problems := list(problems_of(steps, Location.of(job))):
        raise job_error(job, problems)
    records = []
    for step in steps:
        began = time.perf_counter()
        try:
            source = step.inputs if step.command.reads == "files" else step.inputs[0]
            result = execute(step.command, source, step.output, step.options)
        except TensormillError as error:
            raise type(error)(f"{job}: step {step.name!r}: {error}") from None
        except OSError as error:
            raise RunError(f"{job}: step {step.name!r}: {error}") from error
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
