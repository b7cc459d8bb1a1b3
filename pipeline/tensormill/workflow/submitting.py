"""Handing a job to a Dask cluster, where it goes on without the caller."""

import time
from collections.abc import Mapping
from contextlib import closing, suppress
from dataclasses import replace
from typing import Any

from tensormill.api.outputs import new_run_id
from tensormill.engine.execution.session import session
from tensormill.spec.errors import Cancelled, InputError, RunError, hiding_credentials
from tensormill.spec.options.base import ComputeOptions
from tensormill.spec.options.schedulers import as_scheduler
from tensormill.spec.options.stores import RunOptions
from tensormill.store.location import PathLike
from tensormill.workflow.checking import check_job
from tensormill.workflow.jobs import Job
from tensormill.workflow.records import RunRecord, read_record, record_file, records_folder
from tensormill.workflow.running import checked_job, run_job, run_steps

_POLL_SECONDS = 0.1


def submit(
    job: PathLike,
    settings: Mapping[str, Any] | None = None,
    *,
    scheduler: Any,
    force: bool = False,
    records: PathLike | None = None,
    **more: Any,
) -> RunRecord:
    """Like `run`, but return the record as soon as the cluster has begun. `status` reads it again.

    >>> started = tm.submit("job.toml", scheduler=cluster)
    >>> tm.status("job.toml").run_id == started.run_id
    True
    """
    options = RunOptions.parse({"force": force, "records": records})
    return submit_job(job, {**(settings or {}), **more, "scheduler": scheduler}, options)


@hiding_credentials()
def submit_job(path: PathLike, settings: Mapping[str, Any], options: RunOptions) -> RunRecord:
    cluster = ComputeOptions.parse({"scheduler": settings.get("scheduler")})
    if not cluster.names_cluster:
        raise InputError("--detach needs --scheduler: the cluster that will run the job")
    if options.dry_run:
        return run_job(path, settings, options, lambda _: None)
    from distributed import fire_and_forget

    from tensormill.engine.execution.connecting import connected

    job = checked_job(path, {**settings, "scheduler": cluster.scheduler}, options)
    file = record_file(records_folder(job), run_id := new_run_id())
    # The session keeps an adaptive cluster's worker until the job has it.
    with session(cluster) as executor, connected(cluster) as client:
        (probe := file.partial()).write(b"probe")
        try:
            executor.check_sees([probe])
        finally:
            probe.remove()
        future = client.submit(_drive, job, run_id, options.force, key=f"job-{run_id}", priority=1)
        fire_and_forget(future)
        while file.name not in file.parent.children():
            if future.done() and file.name not in file.parent.children():
                reason = "its scheduler was lost" if future.cancelled() else future.exception()
                raise RunError(f"the cluster could not start {job.file}: {reason}")
            time.sleep(_POLL_SECONDS)
    if (record := read_record(file))["status"] in ("failed", "died"):
        raise RunError(f"{record['error']}; the run's record is {file}")
    return record


def _drive(job: Job, run_id: str, force: bool) -> None:
    """Run the job on a worker. If that is lost, Dask starts it on another, where it skips and resumes."""
    from distributed import Client, get_worker, secede

    secede()  # The worker's thread is needed for the job's own tasks.
    worker, file = get_worker(), record_file(records_folder(job), run_id)
    # The worker's own address and certificate are used: the submitter's may be a tunnel's, and its key stays
    # with it. Dask shows a worker's certificate for a client of this name.
    client = Client(worker.scheduler.address, security=worker.security, name="worker", set_as_default=False)
    # An interrupt that left the task would end the worker.
    with closing(client), hiding_credentials(), suppress(Cancelled):
        here = {"scheduler": as_scheduler(client), "workers": None, "dashboard": None}
        if file.name not in file.parent.children():
            # The submitter takes the record as the sign of a start, so what may fail here comes before it.
            check_job(job)
        steps = [
            step.with_options(**here) if isinstance(step.options, ComputeOptions) else step
            for step in job.steps
        ]
        run_steps(replace(job, steps=steps), run_id, lambda _: None, force=force)
