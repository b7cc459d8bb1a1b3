"""All that touches the internals of `distributed`: a long task, two plugins and the connections.

The task ties a run to its caller: when Dask releases it, for whatever reason, the worker drops the run. It
holds no thread. Programs run on the worker's own threads, and the values that stay are in its own store,
where Dask counts and spills them. Messages go to the worker's own port, with the cluster's certificates.
"""

import asyncio
import math
import threading
import uuid
from collections.abc import Awaitable, Hashable, Iterable, Sequence
from contextlib import suppress
from typing import Any

from dask.sizeof import sizeof
from distributed import Client, SchedulerPlugin, WorkerPlugin, get_worker, secede
from distributed.comm import connect
from distributed.core import Status, clean_exception, error_message, send_recv
from distributed.utils import sync
from distributed.worker import get_data_from_worker, thread_state

from tensormill.engine.execution.messages import Packed, RunLostError, pack, unpack
from tensormill.engine.execution.shares import Order, Values
from tensormill.engine.execution.worker_run import WorkerRun

PLUGIN = "tensormill-exchange"
_RESERVATIONS = "tensormill-reservations"
_LOOK_SECONDS = 0.2
_REACH_SECONDS, _LEAVE_SECONDS = 2, 0.5


def _outcome(reply: Packed) -> Values:
    if isinstance(outcome := unpack(reply), BaseException):
        raise outcome
    return dict(outcome)


async def _reply(work: Awaitable[Values]) -> Packed:
    """Return the packed values or error. As data, a program's OSError cannot pass for a broken connection."""
    try:
        return pack(await work)
    except asyncio.CancelledError:
        raise
    except BaseException as error:
        # Dask makes it fit to be pickled, with its traceback and its causes.
        return pack(clean_exception(error_message(error)["exception"].data)[1])


class _Lines:
    """Connections over which orders go to the workers of a run."""

    def __init__(self, run: str, addresses: Sequence[str], connection_args: dict[str, Any]) -> None:
        self._run, self._addresses, self._connection_args = run, addresses, connection_args
        self._idle: dict[int, Any] = {}

    async def connect(self, worker: int) -> Any:
        comm = await connect(self._addresses[worker], **self._connection_args)
        comm.allow_offload = False  # Messages come pickled, so another thread would have nothing to do.
        return comm

    async def deliver(self, orders: dict[int, Order]) -> Values:
        """Return all fetched values, or raise the first error at once."""
        calls = [asyncio.ensure_future(self._order(worker, order)) for worker, order in orders.items()]
        try:
            return {step: value for values in await asyncio.gather(*calls) for step, value in values.items()}
        finally:
            for call in calls:
                call.cancel()

    async def _order(self, worker: int, order: Order) -> Values:
        packed = pack(order)
        try:
            comm = self._idle.pop(worker, None) or await self.connect(worker)
            reply = await send_recv(comm, op="tensormill_order", run=self._run, order=packed)
        except OSError as error:
            raise RunLostError(f"worker {self._addresses[worker]} was lost") from error
        self._idle[worker] = comm
        return _outcome(reply)

    async def take_leave(self) -> None:
        calls = [send_recv(comm, op="tensormill_leave", run=self._run) for comm in self._idle.values()]
        await asyncio.gather(*calls, return_exceptions=True)

    def close(self) -> None:
        while self._idle:
            self._idle.popitem()[1].abort()


class _Host:
    """A Dask worker as one run's `Host`."""

    def __init__(self, worker: Any, run: str, addresses: Sequence[str]) -> None:
        self._worker, self._run = worker, run
        self.address, self.submit = worker.address, worker.executor.submit
        self.lines = _Lines(run, addresses, worker.connection_args)
        self._sizes: dict[Hashable, int] = {}
        self._is_closed, self.has_left = False, threading.Event()

    def load(self, name: Hashable) -> Any:
        return self._worker.data[self._run, name]

    def store(self, name: Hashable, value: Any) -> None:
        if self._is_closed:
            raise RunLostError(f"worker {self.address} has left")
        self.drop([name])
        self._worker.data[self._run, name] = value
        self._sizes[name] = sizeof(value)
        self._worker.state.nbytes += self._sizes[name]

    def drop(self, names: Iterable[Hashable]) -> None:
        for name in self._sizes.keys() & names:
            self._worker.state.nbytes -= self._sizes.pop(name)
            with suppress(KeyError):  # A closing worker empties its store.
                del self._worker.data[self._run, name]

    async def task_result(self, key: Hashable) -> Any:
        worker = self._worker
        if key in worker.data:
            return worker.data[key]
        while key not in self._sizes:
            try:
                ((holder, *_),) = (await worker.scheduler.who_has(keys=[key])).values()
                reply = await get_data_from_worker(worker.rpc, [key], holder, who=worker.address)
                if reply["status"] == "OK":
                    self.store(key, reply["data"][key])
                else:
                    await asyncio.sleep(_LOOK_SECONDS / 10)  # The holder is busy with other transfers.
            except (OSError, KeyError, ValueError):
                raise RunLostError("a worker that held a part of the data was lost") from None
        return self.load(key)

    async def stream_to(self, worker: int) -> Any:
        comm = await self.lines.connect(worker)
        await comm.write({"op": "tensormill_values", "run": self._run, "reply": False, "close": True})
        return comm

    def close(self) -> None:
        self._is_closed = True
        self.drop(list(self._sizes))
        self.lines.close()


class _Plugin(WorkerPlugin):
    """Passes each message to its run. Those of a run that has ended are dropped."""

    def setup(self, worker: Any) -> None:
        self.runs: dict[str, WorkerRun] = {}
        self._hosts: dict[str, _Host] = {}
        self._address = worker.address
        worker.handlers |= {
            "tensormill_leave": self.leave,
            "tensormill_order": self._order,
            "tensormill_relay": self._relay,
            "tensormill_values": self._values,
        }

    def teardown(self, worker: Any) -> None:
        for name in list(self.runs):
            self.leave(name)

    def join(self, run: str, host: _Host) -> None:
        self.runs[run], self._hosts[run] = WorkerRun(host), host

    def leave(self, run: str) -> None:
        if host := self._hosts.pop(run, None):
            self.runs.pop(run).fail(f"worker {self._address} has left")
            host.has_left.set()

    async def _order(self, comm: Any, run: str, order: Packed) -> Packed:
        comm.allow_offload = False
        return await _reply(self.runs[run].obey(order) if run in self.runs else self._refuse())

    async def _relay(self, run: str, orders: Packed) -> Packed:
        return await _reply(
            self._hosts[run].lines.deliver(unpack(orders)) if run in self.runs else self._refuse()
        )

    async def _refuse(self) -> Values:
        raise RunLostError(f"worker {self._address} has left")

    async def _values(self, comm: Any, run: str) -> None:
        comm.allow_offload = False
        if run in self.runs:
            await self.runs[run].read(comm)


async def _join(worker: Any, run: str, host: _Host) -> _Plugin:
    if PLUGIN not in worker.plugins:
        # The scheduler is not told, or it would give the plugin to every later worker, even one without us.
        await worker.plugin_add(_Plugin(), PLUGIN, catch_errors=False)
    plugin: _Plugin = worker.plugins[PLUGIN]
    plugin.join(run, host)
    return plugin


def _take_part(run: str, addresses: Sequence[str]) -> None:
    worker = get_worker()
    task = worker.state.tasks[thread_state.key]
    secede()
    host = _Host(worker, run, addresses)
    plugin = sync(worker.loop, _join, worker, run, host)
    # Dask cannot stop a running task. It marks one that nobody wants any more as cancelled.
    while task.state in ("executing", "long-running") and worker.status != Status.closed:
        if host.has_left.wait(_LOOK_SECONDS):
            break
    worker.loop.add_callback(plugin.leave, run)


async def _has_joined(run: str, dask_worker: Any) -> bool:
    for _ in range(200):
        if PLUGIN in dask_worker.plugins and run in dask_worker.plugins[PLUGIN].runs:
            return True
        await asyncio.sleep(0.005)
    return False


class Connection:
    """The caller's tasks and connections for one run. Its coroutines belong on the client's event loop."""

    def __init__(self, client: Client, name: str, addresses: Sequence[str]) -> None:
        self._client, self._addresses, self._run = client, addresses, f"{name}-{uuid.uuid4().hex}"
        self._lines = _Lines(self._run, addresses, client.connection_args)
        self._is_direct = client.direct_to_workers is not False
        self._tasks = [
            client.submit(_take_part, self._run, addresses, key=(self._run, number), workers=[address])
            for number, address in enumerate(addresses)
        ]

    async def open(self) -> None:
        """Wait until every task has begun, and find out whether the workers can be reached from here."""
        waiting = list(self._addresses)
        while waiting:
            answers = await self._client.run(
                _has_joined, self._run, workers=waiting, on_error="return", asynchronous=True
            )
            waiting = [address for address in waiting if answers.get(address) is not True]
            for task in self._tasks:
                if task.status == "error":
                    raise RunLostError(f"a worker could not begin ({await task.exception()})")
        if self._is_direct:
            greetings = {worker: Order(-1) for worker in range(len(self._addresses))}
            try:
                await asyncio.wait_for(self._lines.deliver(greetings), _REACH_SECONDS)
            except (TimeoutError, RunLostError):
                self._is_direct = False

    async def deliver(self, orders: dict[int, Order]) -> Values:
        if self._is_direct:
            return await self._lines.deliver(orders)
        # One message passes through the scheduler, and the first worker hands the orders out.
        message = {"op": "tensormill_relay", "run": self._run, "orders": pack(orders)}
        try:
            reply = await self._client.scheduler.proxy(msg=message, worker=self._addresses[0])
        except OSError as error:
            raise RunLostError(f"worker {self._addresses[0]} was lost") from error
        return _outcome(reply)

    def close(self) -> None:
        try:
            if self._client.status == "running":
                self._client.sync(self._take_leave)
        finally:
            for task in self._tasks:
                task.release()

    async def _take_leave(self) -> None:
        """End the tasks before a cluster that is about to close finds them running; a release is slower."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._lines.take_leave(), _LEAVE_SECONDS)
        self._lines.close()


async def restart_workers(client: Client, addresses: list[str]) -> None:
    """Have the scheduler drop these workers, and their nannies replace them, as after `worker-ttl`."""
    await client.scheduler.restart_workers(
        workers=addresses, timeout=6, wait_for_workers=False, on_error="return", stimulus_id=PLUGIN
    )


async def enforce_worker_ttl(dask_scheduler: Any) -> None:
    """Give up the workers whose `worker-ttl` has passed. The scheduler looks only once in each such span."""
    if dask_scheduler.worker_ttl:
        await dask_scheduler.check_worker_ttl()


class _Reservations(SchedulerPlugin):
    """Raises the scheduler's adaptive target while any run has a reservation.

    Dask sizes such a cluster by the tasks that wait. A run has none before it has a worker to plan for, and a
    fit has only one a worker, so Dask alone would neither start nor grow, and would retire idle workers.
    """

    def __init__(self, scheduler: Any) -> None:
        self.threads: dict[tuple[str, str], int] = {}
        """By client and run."""
        self._scheduler, self._dasks_target = scheduler, scheduler.adaptive_target
        # Dask has no hook for the target. Cluster objects call the handler, and its HTTP API the method.
        scheduler.adaptive_target = scheduler.handlers["adaptive_target"] = self._target
        # Since 2027.1, Dask remembers each handler that it has called.
        getattr(scheduler, "_get_handler_cache", {}).pop("adaptive_target", None)

    def _target(self, target_duration: float | None = None) -> int:
        target, workers = self._dasks_target(target_duration), self._scheduler.workers.values()
        if not self.threads:
            return target
        if not workers:
            return max(target, 1)  # The first worker shows how many threads each has.
        wanted = math.ceil(max(self.threads.values()) / min(worker.nthreads for worker in workers))
        return max(target, wanted, len(workers))

    def remove_client(self, scheduler: Any, client: str) -> None:
        self.threads = {key: threads for key, threads in self.threads.items() if key[0] != client}


def _wake_tasks_of_lost_workers(scheduler: Any) -> None:
    """Let a worker that joins, or resumes, take the waiting tasks that only prefer another.

    Dask moves such a task if its worker is lost while another runs. If none does, it waits for that one.
    """
    dasks_choice = scheduler.bulk_schedule_unrunnable_after_adding_worker

    def runnable_on(worker: Any) -> dict[Hashable, str]:
        loose = [task for task in scheduler.unrunnable if task.loose_restrictions]
        loose.sort(key=lambda task: task.priority, reverse=True)  # The last is started first.
        return {task.key: "processing" for task in loose} | dasks_choice(worker)

    scheduler.bulk_schedule_unrunnable_after_adding_worker = runnable_on


def reserve_on_scheduler(client: str, run: str, threads: int, dask_scheduler: Any) -> None:
    if _RESERVATIONS not in dask_scheduler.plugins:
        dask_scheduler.add_plugin(_Reservations(dask_scheduler), name=_RESERVATIONS)
        _wake_tasks_of_lost_workers(dask_scheduler)
    reserved = dask_scheduler.plugins[_RESERVATIONS].threads
    if threads:
        reserved[client, run] = threads
    else:
        reserved.pop((client, run), None)


def most_workers(client: Client) -> float:
    """Return how far the client's cluster adapts; 0 if it does not, or is known only by its address."""
    adaptive = getattr(client.cluster, "_adaptive", None)  # Dask keeps it nowhere public.
    return adaptive.maximum if adaptive and adaptive.periodic_callback else 0
