"""Passes over a tensor for `show`, `export` and `report`, which start no Dask for a single partition."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from tensormill.kernels.coordinates import Entries, Tally
from tensormill.spec.errors import RunError
from tensormill.spec.options.base import ComputeOptions
from tensormill.store.tensors import TensorData, arguments_at

if TYPE_CHECKING:
    from tensormill.engine.execution.executor import Executor

Result = TypeVar("Result")
_TASK_BYTES_PER_ENTRY = 250
"""What the largest task takes: that of an export, which holds its partition labelled and as text."""


class Scan(NamedTuple):
    tensor: TensorData
    executor: "Executor | None" = None
    """What runs the passes; or None if there is at most one partition, which the caller reads itself."""

    def share(self, value: Any) -> Any:
        """Return a large argument in the form in which it is sent to the workers only once."""
        return self.executor.share(value) if self.executor else value

    def stream(self, function: Callable[..., Result], *args: Any) -> Iterator[Result]:
        """Yield `function(entries, *args)` of each partition in order, or of no entries if there is none."""
        if self.executor:
            return self.executor.over(self.tensor, function, *args).stream()
        entries = Entries(np.zeros((len(self.tensor.modes), 0), np.uint32), np.zeros(0))
        if self.tensor.partitions:
            entries = self.tensor.partitions[0].load()
        return iter([function(entries, *arguments_at(0, args))])

    def tallies(self, function: Callable[..., list[Tally]], *args: Any) -> list[Tally]:
        """Return the totals of the tallies that `function(entries, *args)` makes of each partition."""
        if self.executor:
            return self.executor.over(self.tensor, function, *args).tallies()
        return next(self.stream(function, *args))


@contextmanager
def scanning(tensor: TensorData, options: ComputeOptions) -> Iterator[Scan]:
    """Yield a scan that reads no more partitions at once than the memory limit has room for."""
    if len(tensor.partitions) < 2:
        yield Scan(tensor)
        return
    from tensormill.engine.execution.session import on_threads, session

    with ExitStack() as stack:
        try:
            executor = stack.enter_context(session(options, waits=False))
            executor.check_sees_store(tensor)
        except RunError:
            if options.names_cluster:
                raise
            # A Client that happens to be active must not stop a look at a store that only the caller sees.
            executor = stack.enter_context(on_threads(options))
        resources, most = executor.resources, max(part.measure.nnz for part in tensor.partitions)
        room = max(1, resources.usable // (_TASK_BYTES_PER_ENTRY * most or 1))
        executor.resources = replace(resources, threads=min(resources.threads, room))
        yield Scan(tensor, executor)
