"""Running a job's steps in order, once the whole job has been checked."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from tensormill.api.outputs import new_run_id
from tensormill.ingest.io.checksums import remembering
from tensormill.spec.errors import InputError, TensormillWarning, hiding_credentials
from tensormill.spec.options.stores import RunOptions
from tensormill.store.commits import remove_abandoned_drafts
from tensormill.store.location import Location, PathLike
from tensormill.store.scratch import remove_abandoned_beside
from tensormill.workflow.checking import check_job
from tensormill.workflow.dry_run import dry_run_of
from tensormill.workflow.jobs import Job, blaming, read_job
from tensormill.workflow.records import Record, Recorder, RunRecord, records_folder
from tensormill.workflow.steps import Versions, run_step


def run(
    job: PathLike,
    settings: Mapping[str, Any] | None = None,
    *,
    force: bool = False,
    dry_run: bool = False,
    records: PathLike | None = None,
    **more: Any,
) -> RunRecord:
    """Run a job file and return its record. `settings`, and other keywords, are what `--set` gives.

    >>> tm.run("job.toml", {"model.rank": 3}).status
    'done'
    """
    messages: list[str] = []
    options = RunOptions.parse({"force": force, "dry_run": dry_run, "records": records})
    settings = {**(settings or {}), **more}
    try:
        return run_job(job, settings, options, lambda step: messages.extend(step["warnings"]))
    finally:
        for message in messages:
            warnings.warn(message, TensormillWarning, stacklevel=2)


@hiding_credentials()
def run_job(
    path: PathLike, settings: Mapping[str, Any], options: RunOptions, on_step: Callable[[Record], None]
) -> RunRecord:
    if options.dry_run:
        return dry_run_of(_read(path, settings, options), force=options.force)
    return run_steps(checked_job(path, settings, options), new_run_id(), on_step, force=options.force)


def _read(path: PathLike, settings: Mapping[str, Any], options: RunOptions) -> Job:
    job = read_job(path, settings)
    if options.records is None:
        return job
    folder = Location.of(options.records)
    return replace(job, records=folder.path if folder.is_local else options.records)


def checked_job(path: PathLike, settings: Mapping[str, Any], options: RunOptions) -> Job:
    """Read and check the job. A refusal is recorded only in a folder that exists, so a slip makes none."""
    job = _read(path, settings, options)
    try:
        check_job(job)
    except InputError:
        if not records_folder(job).is_folder:
            raise
        with Recorder(job, new_run_id()).running():
            raise
    return job


def _free_room(job: Job) -> None:
    """Remove what killed runs have left, which may leave no room even for a record or a receipt."""
    for step in job.steps:
        if step.output:
            remove = remove_abandoned_beside if step.command.writes == "file" else remove_abandoned_drafts
            remove(Location.of(step.output))


def run_steps(job: Job, run_id: str, on_step: Callable[[Record], None], *, force: bool) -> RunRecord:
    _free_room(job)
    recorder = Recorder(job, run_id)
    made: Versions = {}
    with recorder.running(), remembering():
        for step, entry in zip(job.steps, recorder.record["steps"], strict=True):
            with blaming(job, step), recorder.following(entry):
                entry.update(run_step(job.file, step, run_id, made, force=force)._asdict())
            on_step(entry)
    return recorder.record
