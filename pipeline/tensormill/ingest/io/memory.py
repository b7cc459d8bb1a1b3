"""The memory of ingest's tasks."""

from dataclasses import replace

import numpy as np

from tensormill.engine.execution.executor import Executor
from tensormill.spec.errors import InputError
from tensormill.spec.wording import in_units

_TASK_BYTES = 128 << 20
_BYTES_PER_MODE = 32 << 20
"""Measured. Pieces and partitions have a bounded number of rows, so a task does not grow with the input."""


def reuse_freed_memory() -> None:
    """Free one large block: until then glibc unmaps smaller freed ones, to be faulted in again."""
    np.empty(31 << 20, np.uint8)


def limit_tasks(executor: Executor, order: int, more_bytes: int = 0) -> None:
    """Keep the tasks that run at once within the limit."""
    resources, needed = executor.resources, _TASK_BYTES + order * _BYTES_PER_MODE + more_bytes
    threads = resources.threads
    if resources.shares_memory:  # A worker runs as many tasks as it has threads, but ours can be left idle.
        threads = max(1, min(threads, resources.usable // needed))
    if threads * needed > resources.usable:
        each, remedy = ("", "") if resources.shares_memory else (" a worker", " or that of the workers")
        raise InputError(
            f"ingesting {order} modes on {threads} thread(s) needs at least "
            f"{in_units(resources.limit_for(threads * needed))} of memory{each}, and the limit is "
            f"{in_units(resources.memory)}: raise --memory-limit{remedy}"
            f"{', or give workers fewer threads' if threads > 1 else ''}"
        )
    executor.resources = replace(resources, threads=threads)
