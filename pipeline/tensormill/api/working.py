"""Where a command that reads tables runs and keeps its working files, if it has no output."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, TypeVar

from tensormill.api.arrays.from_arrays import library_of
from tensormill.engine.execution.executor import Executor
from tensormill.engine.execution.session import configured_scheduler, session
from tensormill.spec.errors import InputError, RunError
from tensormill.spec.frames import GivenFrame
from tensormill.spec.options.base import ComputeOptions
from tensormill.spec.options.schedulers import THREADS, is_client
from tensormill.store.arrays import METADATA
from tensormill.store.location import Location
from tensormill.store.memory_files import memory_folder
from tensormill.store.scratch import temporary_folder

Given = TypeVar("Given", bound=ComputeOptions)


def placed(options: Given, tables: Sequence[Any]) -> Given:
    """Return options that pass over an active Client, unless a table is a Dask frame.

    Other rows are here already, and the result comes here, while the workers may share no folder with us.
    """
    is_lazy = any(isinstance(table, GivenFrame) and library_of(table.native) == "dask" for table in tables)
    if is_lazy or options.scheduler or options.workers or not is_client(configured_scheduler()):
        return options
    return options.model_copy(update={"scheduler": THREADS})


@contextmanager
def working(options: ComputeOptions, folder: Location | None) -> Iterator[tuple[Executor, Location]]:
    """Yield an executor, and a folder that its tasks see: the given one, or else memory if they share it."""
    with ExitStack() as folders, session(options) as executor:
        try:
            is_here = executor.resources.shares_memory
            place = folder or (memory_folder() if is_here else folders.enter_context(temporary_folder()))
            (place / METADATA).write(b"{}")
            executor.check_sees([place / METADATA])
        except (InputError, RunError) as error:
            if folder:
                raise
            raise InputError(f"give an output that the workers can reach: {error}") from None
        yield executor, place
