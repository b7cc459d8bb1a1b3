"""Stopping a run from another process, through a file beside its record."""

import time
from collections.abc import Mapping
from itertools import chain, islice
from typing import Any

from tensormill.spec import progress
from tensormill.spec.errors import RunError, hiding_credentials
from tensormill.store.location import PathLike
from tensormill.workflow.records import RunRecord, cancel_request, read_record, records_of

WAIT_SECONDS = 300
_POLL_SECONDS = 0.25
_RECENT_RUNS = 100
"""How many earlier records are searched for a run that goes on. A nightly job has thousands."""


@hiding_credentials()
def cancel(
    source: PathLike, settings: Mapping[str, Any] | None = None, *, run_id: str | None = None
) -> RunRecord:
    """Stop the latest run that is going on, and return its record once it has stopped.

    `source` is as for `status`. If no run is going on, the latest record is returned as it is.

    >>> started = tm.submit("job.toml", scheduler=cluster)
    >>> tm.cancel("job.toml").status in ("cancelled", "done")
    True
    """
    runs = records_of(source, settings or {}, run_id)
    latest = next(runs)
    recent = chain([latest], islice(runs, _RECENT_RUNS))
    file, record = next((run for run in recent if run[1]["status"] == "running"), latest)
    if record["finished"]:
        return record
    # A run that has died gets the request too, since Dask starts a detached one again on another worker.
    (request := cancel_request(file)).write(b"")
    deadline = time.monotonic() + WAIT_SECONDS
    while (record := read_record(file))["status"] == "running":
        if time.monotonic() > deadline:
            raise RunError(
                f"the run {record['run_id']} has not stopped in {WAIT_SECONDS} seconds; "
                "it will as soon as its step next makes progress"
            )
        progress.report("waiting for the run to stop", 0, 1)
        time.sleep(_POLL_SECONDS)
    if record["finished"]:
        request.remove()
    return record
