"""One worker's part in a run of sweeps: following orders, and sending and receiving values."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Hashable, Iterable
from contextlib import suppress
from functools import partial
from typing import Any, Protocol

from dask.sizeof import sizeof

from tensormill.engine.execution.messages import Packed, RunLostError, pack, unpack
from tensormill.engine.execution.shares import Evaluation, Order, Share, Values


class Host(Protocol):
    """What a worker lends to a run."""

    address: str
    submit: Callable[[Callable[[], None]], Any]
    """Gives work to one of its threads."""

    def load(self, name: Hashable) -> Any: ...

    def store(self, name: Hashable, value: Any) -> None: ...

    def drop(self, names: Iterable[Hashable]) -> None: ...

    async def task_result(self, key: Hashable) -> Any:
        """Return what Dask holds under `key`. From another worker it is copied once, and stored as `key`."""

    async def stream_to(self, worker: int) -> Any:
        """Return a connection whose messages that worker's part of the run will `read`."""

    def close(self) -> None:
        """Drop all that is stored."""


class WorkerRun:
    """It lives on the worker's event loop. Only `_send` is also called from the threads that run programs."""

    def __init__(self, host: Host) -> None:
        self._host, self._loop = host, asyncio.get_running_loop()
        self._shares: dict[Hashable, Share] = {}
        self._graph = -1
        self._evaluation: Evaluation | None = None
        self._early: dict[int, list[Values]] = defaultdict(list)
        """Values that came before their graph's order."""
        self._outboxes: dict[int, asyncio.Queue[Packed]] = {}
        self._writers: list[asyncio.Task[None]] = []
        self._dialling: set[asyncio.Task[Any]] = set()
        self._failure: RunLostError | None = None
        self.sent_messages = self.sent_bytes = 0

    async def obey(self, packed: Packed) -> Values:
        """Do this worker's part of a graph, and return the values that the caller fetches."""
        order: Order = unpack(packed)
        self._begin(order)
        results = {} if order.share_name is None else await self._evaluate(order)
        if self._dialling:  # Only the caller can tell a worker that what it awaits will never come.
            await asyncio.wait(self._dialling)
        self._check(order.graph)
        small = [at for at in order.fetched if sizeof(results[at]) <= order.most_fetched_bytes]
        fetched = {at: results.pop(at) for at in small}
        for at, value in results.items():
            self._host.store(order.kept[at], value)
        return fetched

    def _begin(self, order: Order) -> None:
        self._check(order.graph)
        self._end_graph(RunLostError("a later graph has begun"))
        self._graph = order.graph
        self._early = defaultdict(list, {at: got for at, got in self._early.items() if at >= order.graph})
        self._host.drop(order.released)
        for name in order.released:
            self._shares.pop(name, None)
        if order.share:
            self._shares[order.share_name] = order.share
        for worker, names in order.forwards.items():
            self._post({worker: pack((order.graph, self._loaded(names)))})

    def _loaded(self, names: dict[int, Hashable]) -> Values:
        return {at: self._kept(self._host.load, name) for at, name in names.items()}

    def _kept(self, load: Callable[[Hashable], Any], name: Hashable) -> Any:
        try:
            return load(name)
        except KeyError:  # Dask runs the long task again on a new worker that has a lost one's address.
            raise RunLostError(f"worker {self._host.address} was restarted") from None

    async def _evaluate(self, order: Order) -> Values:
        for at, key in order.task_results.items():
            order.constants[at] = await self._host.task_result(key)
            self._check(order.graph)
        order.constants |= self._loaded(order.stored)
        outcomes: asyncio.Queue[Values | BaseException] = asyncio.Queue()
        self._evaluation = Evaluation(
            self._kept(self._shares.__getitem__, order.share_name),
            order,
            self._host.submit,
            partial(self._send, order.graph),
            partial(self._call_soon, outcomes.put_nowait),
        )
        arrived, order.constants = [order.constants, *self._early.pop(order.graph, ())], {}
        while arrived:
            self._evaluation.receive(arrived.pop())
        if isinstance(outcome := await outcomes.get(), BaseException):
            raise outcome
        return outcome

    def _check(self, graph: int) -> None:
        if self._failure or graph < self._graph:
            raise RunLostError(str(self._failure or "a later graph has begun"))

    def _end_graph(self, error: BaseException) -> None:
        if self._evaluation:
            self._evaluation.fail(error)
        self._evaluation = None

    def fail(self, reason: str) -> None:
        """Fail the present graph and all later ones, and drop everything."""
        self._failure = self._failure or RunLostError(reason)
        self._end_graph(RunLostError(reason))
        self._host.close()
        self._shares.clear()
        self._early.clear()
        self._outboxes.clear()
        for task in (*self._dialling, *self._writers):
            task.cancel()

    def _call_soon(self, *call: Any) -> None:
        with suppress(RuntimeError):  # The worker has closed its loop.
            self._loop.call_soon_threadsafe(*call)

    def _send(self, graph: int, sends: dict[int, list[int]], values: Values) -> None:
        packed: dict[tuple[int, ...], Packed] = {}
        messages = {}
        for worker, numbers in sends.items():
            if (key := tuple(numbers)) not in packed:
                packed[key] = pack((graph, {number: values[number] for number in numbers}))
            messages[worker] = packed[key]
        if messages:
            self._call_soon(self._post, messages)

    def _post(self, messages: dict[int, Packed]) -> None:
        for worker, message in () if self._failure else messages.items():
            if worker not in self._outboxes:
                self._outboxes[worker] = asyncio.Queue()
                self._dialling.add(stream := asyncio.create_task(self._host.stream_to(worker)))
                stream.add_done_callback(self._dialling.discard)
                self._writers.append(asyncio.create_task(self._write(stream, self._outboxes[worker])))
            self._outboxes[worker].put_nowait(message)

    async def _write(self, stream: Awaitable[Any], outbox: asyncio.Queue[Packed]) -> None:
        comm = None
        try:
            comm = await stream
            while True:
                size = await comm.write(await outbox.get())
                self.sent_messages, self.sent_bytes = self.sent_messages + 1, self.sent_bytes + size
        except Exception as error:
            self.fail(f"worker {self._host.address} cannot reach another worker ({error})")
        finally:
            if comm:
                comm.abort()

    async def read(self, comm: Any) -> None:
        try:
            while not self._failure:
                self._receive(*unpack(await comm.read()))
        except OSError:
            self.fail(f"worker {self._host.address} lost its connection to another worker")
        except Exception as error:
            self.fail(f"worker {self._host.address} cannot read what another has sent ({error!r})")

    def _receive(self, graph: int, values: Values) -> None:
        if graph == self._graph and self._evaluation:
            self._evaluation.receive(values)
        elif graph >= self._graph and not self._failure:
            self._early[graph].append(values)
