"""Handing a job to a Dask cluster, where it goes on without the caller."""

import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from tensormill.api.outputs import new_run_id
from tensormill.engine.execution.session import session
from tensormill.spec.errors import InputError, RunError, hiding_credentials
from tensormill.spec.options.base import ComputeOptions
from tensormill.spec.options.stores import RunOptions
from tensormill.store.location import PathLike
from tensormill.workflow.jobs import Job
from tensormill.workflow.records import RunRecord, read_record, record_file, records_folder
from tensormill.workflow.running import checked_job, run_job, run_steps

_POLL_SECONDS = 0.1


def submit(
    job: PathLike,
    settings: Mapping[str, Any] | None = None,
    *,
    scheduler: str,
    force: bool = False,
    records: PathLike | None = None,
    **more: Any,
) -> RunRecord:
    """Like `run`, but return the record as soon as the cluster has begun. `status` reads it again."""
    options = RunOptions.parse({"force": force, "records": records})
    return submit_job(job, {**(settings or {}), **more, "scheduler": scheduler}, options)


@hiding_credentials()
def submit_job(path: PathLike, settings: Mapping[str, Any], options: RunOptions) -> RunRecord:
    if not settings.get("scheduler"):
        raise InputError("--detach needs --scheduler: the cluster that will run the job")
    if options.dry_run:
        return run_job(path, settings, options, lambda _: None)
    from distributed import fire_and_forget

    from tensormill.engine.execution.connecting import connected

    cluster = ComputeOptions.parse({"scheduler": settings["scheduler"]})
    job, run_id = checked_job(path, settings, options), new_run_id()
    file = record_file(records_folder(job), run_id)
    with session(cluster) as executor:
        (probe := file.partial()).write(b"probe")
        try:
            executor.check_sees([probe])
        finally:
            probe.remove()
    with connected(cluster, None) as client:
        future = client.submit(_drive, job, run_id, options.force, key=f"job-{run_id}", priority=1)
        fire_and_forget(future)
        while file.name not in file.parent.children():
            if future.done() and file.name not in file.parent.children():
                raise RunError(f"the cluster could not start {job.file}: {future.exception()}")
            time.sleep(_POLL_SECONDS)
    return read_record(file)


def _drive(job: Job, run_id: str, force: bool) -> None:
    """Run the job on a worker. If that is lost, Dask starts it on another, where it skips and resumes."""
    from distributed import get_worker, secede

    secede()  # The worker's thread is needed for the job's own tasks.
    # The caller may know the scheduler by an address that workers cannot reach, such as a tunnel's.
    here = {"scheduler": get_worker().scheduler.address, "workers": None}
    steps = [
        step.with_options(**here) if isinstance(step.options, ComputeOptions) else step for step in job.steps
    ]
    with hiding_credentials():
        run_steps(replace(job, steps=steps), run_id, lambda _: None, force=force)
