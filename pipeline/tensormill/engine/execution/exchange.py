"""A run of sweeps: the caller hands each worker its share of every graph, and workers exchange the values.

The scheduler sees one task a worker for the whole run.
"""

import itertools
import math
import weakref
from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from typing import Any, NamedTuple

from tensormill.engine.execution.graph import REMEMBERED_SHAPES, Lane, Remote, Shape, Trace
from tensormill.engine.execution.lineage import Copies, Record, Released, Resident
from tensormill.engine.execution.shares import Division, Order, Values, divide
from tensormill.store.location import Location

SMALL_BYTES = 1 << 14
"""A fetched value up to this size stays with the caller, who sends it along to any graph that reads it."""
_GRAPHS_PER_COPY = 3
"""Other workers keep their copy of a value until so many graphs in a row have read none."""


class Seating(NamedTuple):
    """Which worker runs each lane."""

    homes: Sequence[Hashable]
    """Lanes are dealt to these in turn, a worker's threads at a time. One may stand in for several."""
    threads: int
    first: int = 0
    """The home of lane 0. It also runs the lane of small arrays, since a plan may leave any other out."""

    def home_of(self, lane: Lane) -> Any:
        return self.homes[(self.first + (lane or 0) // self.threads) % len(self.homes)]

    @property
    def workers(self) -> list[Any]:
        return list(dict.fromkeys(self.homes))


class _Known(NamedTuple):
    """A shape whose shares the workers have."""

    division: Division
    shares: Copies


class Exchange:
    """The caller's side of one run. `deliver` gives workers their orders, and returns the fetched values."""

    def __init__(self, seating: Seating, deliver: Callable[[dict[int, Order]], Values]) -> None:
        self.seating, self._deliver = seating, deliver
        self._numbers = {worker: number for number, worker in enumerate(seating.workers)}
        self._graphs: Iterator[int] = itertools.count()
        self._known: OrderedDict[Shape, _Known] = OrderedDict()
        self._released: Released = deque()
        self._task_results = weakref.WeakKeyDictionary[Any, Copies]()
        self._copied = weakref.WeakSet[Copies]()

    def has(self, value: Resident) -> bool:
        return value.copies.released is self._released

    def run(self, graph: Trace, fetched: Collection[int], *, whole: bool, scratch: Location | None) -> Values:
        """Return the outputs by step: handles, but for the `fetched` that are small or wanted `whole`."""
        number = next(self._graphs)
        orders: dict[int, Order] = defaultdict(lambda: Order(number, scratch))
        known = self._order_shares(graph, number, orders)
        division = known.division
        forwarded = self._order_operands(graph, number, division, orders)
        record, results = Record(graph, division.shape), dict[int, Any]()
        for step in graph.outputs.values():
            copies = Copies((number, step), list(division.workers[step]), self._released)
            results[step] = Resident(record, step, copies)
            self._note_readers(copies, copies.workers, number)
            for worker in copies.workers:
                orders[worker].kept[step] = copies.name
        for step in fetched:
            order = orders[division.workers[step][0]]
            order.fetched.append(step)
            order.most_fetched_bytes = math.inf if whole else SMALL_BYTES
        self._release_idle_copies(number)
        results |= self._deliver(self._with_released(orders))

        # A graph that fails or is interrupted may not have reached every worker, so only now is this true.
        for copies, worker in forwarded:
            copies.workers.append(worker)
        self._known[division.shape] = known
        if len(self._known) > REMEMBERED_SHAPES:
            self._known.popitem(last=False)
        return results

    def free_released(self) -> None:
        """Have the workers drop the values that have lost their handles. Otherwise the next graph does."""
        if self._released:
            number = next(self._graphs)
            self._deliver(self._with_released(defaultdict(lambda: Order(number))))

    def _order_shares(self, graph: Trace, number: int, orders: dict[int, Order]) -> _Known:
        if is_new := (known := self._known.pop(graph.shape, None)) is None:
            division = divide(graph.shape, lambda lane: self._numbers[self.seating.home_of(lane)])
            known = _Known(division, Copies(number, list(division.shares), self._released))
        assert known
        for worker, share in known.division.shares.items():
            orders[worker].share_name = known.shares.name
            orders[worker].share = share if is_new else None
            orders[worker].constants = {at: graph.operands[at] for at in known.division.operands[worker]}
        return known

    def _order_operands(
        self, graph: Trace, number: int, division: Division, orders: dict[int, Order]
    ) -> list[tuple[Copies, int]]:
        """Put names in place of handles. Return each value that a further worker will have, and which."""
        forwarded = []
        for at in graph.held:
            if type(value := graph.operands[at]) is Remote:
                if (future := value.future) not in self._task_results:
                    everyone = list(self._numbers.values())  # Any may have taken a copy.
                    self._task_results[future] = Copies(future.key, everyone, self._released)
                for worker in division.workers[at]:
                    del orders[worker].constants[at]
                    orders[worker].task_results[at] = future.key
            elif type(value) is Resident:
                self._note_readers(copies := value.copies, division.workers[at], number)
                for worker in division.workers[at]:
                    del orders[worker].constants[at]
                    if worker in copies.workers:
                        orders[worker].stored[at] = copies.name
                    else:
                        orders[copies.workers[0]].forwards.setdefault(worker, {})[at] = copies.name
                        orders[worker].kept[at] = copies.name
                        forwarded.append((copies, worker))
        return forwarded

    def _note_readers(self, copies: Copies, readers: list[int], number: int) -> None:
        if readers != copies.workers[:1]:
            copies.last_read = number
            self._copied.add(copies)

    def _release_idle_copies(self, number: int) -> None:
        """Or every worker would come to hold all that it has ever read, such as a whole Lanczos basis."""
        for copies in list(self._copied):
            if copies.last_read <= number - _GRAPHS_PER_COPY:
                self._released.append((copies.name, copies.workers[1:]))
                del copies.workers[1:]
                self._copied.discard(copies)

    def _with_released(self, orders: dict[int, Order]) -> dict[int, Order]:
        while self._released:
            name, workers = self._released.popleft()
            for worker in workers:
                orders[worker].released.append(name)
        return dict(orders)
