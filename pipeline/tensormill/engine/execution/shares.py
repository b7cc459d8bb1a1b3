"""One worker's share of a graph: which programs it runs, what it sends to whom, and running it.

Workers are numbered within their run. Nothing here waits: a program is given to a thread only when all its
inputs have arrived, so fits that share a cluster cannot block each other.
"""

import heapq
import threading
from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tensormill.engine.execution.graph import Lane, Program, Shape, fuse
from tensormill.store.location import Location

Values = dict[int, Any]
"""By the number of a step or an operand."""


@dataclass
class Share:
    programs: list[Program] = field(default_factory=list)
    sends: list[dict[int, list[int]]] = field(default_factory=list)
    """For each program, the exports that each other worker reads."""
    readers: dict[int, list[int]] = field(default_factory=dict)
    """The programs that read each value."""


class Division(NamedTuple):
    """How a shape is divided among the workers."""

    shape: Shape
    shares: dict[int, Share]
    operands: dict[int, list[int]]
    """Those that each worker reads."""
    workers: dict[int, list[int]]
    """Those that read each operand. For a held step: the one that makes it, then those that read it."""


def divide(shape: Shape, worker_of: Callable[[Lane], int]) -> Division:
    shares: dict[int, Share] = defaultdict(Share)
    workers: dict[int, dict[int, None]] = defaultdict(dict)
    for program in fuse(shape):
        share = shares[worker := worker_of(program.lane)]
        for number in program.inputs:
            share.readers.setdefault(number, []).append(len(share.programs))
        for number in (*program.inputs, *program.exports):
            workers[number][worker] = None
        share.programs.append(program)
    for share in shares.values():
        for program in share.programs:
            share.sends.append({})
            for number in program.exports:
                for other in list(workers[number])[1:]:
                    share.sends[-1].setdefault(other, []).append(number)
    operands = {worker: [at for at in share.readers if at < 0] for worker, share in shares.items()}
    lasting = {number: list(found) for number, found in workers.items() if number < 0 or shape[number][2]}
    return Division(shape, dict(shares), operands, lasting)


@dataclass
class Order:
    """What one worker is told for one graph. It keeps shares and values by name until they are released."""

    graph: int
    """Graphs are numbered upwards, and a later one ends an earlier one."""
    scratch: Location | None = None
    share_name: Hashable = None
    share: Share | None = None
    """It is sent only once."""
    constants: Values = field(default_factory=dict)
    stored: dict[int, Hashable] = field(default_factory=dict)
    """The names of the operands that this worker has."""
    task_results: dict[int, Hashable] = field(default_factory=dict)
    """The keys of the operands that Dask holds."""
    forwards: dict[int, dict[int, Hashable]] = field(default_factory=dict)
    """For other workers, the operands that they lack and this one has."""
    kept: dict[int, Hashable] = field(default_factory=dict)
    """The names for the values that are to stay here."""
    fetched: list[int] = field(default_factory=list)
    most_fetched_bytes: float = 0
    """A larger value is kept, and not returned."""
    released: list[Hashable] = field(default_factory=list)


class Evaluation:
    """A share while it runs. `finish` is called once, with the values to keep or with an error."""

    def __init__(
        self,
        share: Share,
        order: Order,
        submit: Callable[[Callable[[], None]], Any],
        send: Callable[[dict[int, list[int]], Values], None],
        finish: Callable[[Values | BaseException], None],
    ) -> None:
        self._share, self._kept, self._scratch = share, order.kept, order.scratch
        self._submit, self._send, self._finish = submit, send, finish
        self._lock = threading.Lock()
        self._inputs: list[Values] = [{} for _ in share.programs]
        self._ready: list[tuple[int, int]] = []
        self._results: Values = {}
        self._left = len(share.programs)

    def receive(self, values: Values) -> None:
        """Start the programs for which these are the last inputs."""
        programs, count = self._share.programs, 0
        with self._lock:
            if not self._left:
                return
            for number, value in values.items():
                if number in self._kept:
                    self._results[number] = value
                for at in self._share.readers.get(number, ()):
                    self._inputs[at][number] = value
                    if len(self._inputs[at]) == len(programs[at].inputs):
                        # Later stages go first, since they let go of what earlier ones have made.
                        heapq.heappush(self._ready, (-programs[at].stage, at))
                        count += 1
        for _ in range(count):
            self._submit(self._run_next)

    def fail(self, error: BaseException) -> None:
        """Start no more programs, and let go of all values."""
        with self._lock:
            was_running, self._left = self._left, 0
            self._inputs, self._ready, self._results = [], [], {}
        if was_running:
            self._finish(error)

    def _run_next(self) -> None:
        with self._lock:
            if not self._left:
                return
            _, at = heapq.heappop(self._ready)
            values, self._inputs[at] = self._inputs[at], {}
        try:
            self._share.programs[at].run(values, self._scratch)
            self._send(self._share.sends[at], values)
            self.receive(values)
        except BaseException as error:  # The caller raises it.
            self.fail(error)
            return
        with self._lock:
            is_last, self._left = self._left == 1, max(0, self._left - 1)
        if is_last:
            results, self._results = self._results, {}
            self._finish(results)
