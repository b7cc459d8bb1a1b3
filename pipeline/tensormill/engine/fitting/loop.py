"""The one iteration loop: starts, sweeps, history and stopping."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from tensormill.engine.arrays.blocks import Blocks
from tensormill.engine.arrays.panels import Panels
from tensormill.engine.execution.executor import Executor, identity
from tensormill.engine.execution.graph import Node
from tensormill.engine.fitting.inline import is_one_task, with_blocks
from tensormill.engine.fitting.state import Saved, State, lazy_items, nodes_of
from tensormill.engine.fitting.successive_halving import Rung, current_rung, is_better, rung_sizes
from tensormill.engine.fitting.workspace import Workspace
from tensormill.spec import progress
from tensormill.spec.errors import RunError
from tensormill.spec.options.fit import FitOptions

_SWEEPS_PER_ANCESTRY, _SECONDS_PER_ANCESTRY = 20, 5
"""On a cluster the state keeps every graph that led to it, so it is loaded afresh once both have passed."""
_WHOLE_RUNS_PER_WORKER = 8
"""How many go into one graph. Between graphs, a checkpoint can be saved."""

StateT = TypeVar("StateT", bound=State)
Answer_co = TypeVar("Answer_co", covariant=True)


class Algorithm(Protocol[StateT, Answer_co]):
    """What `iterate` runs."""

    noise: float
    """Changes of the objective below this are rounding."""

    if TYPE_CHECKING:  # An inherited property would stop a subclass from having `x` as a field.

        @property
        def x(self) -> Blocks | None:
            """The blocks, or None if the state has nothing that is cut as a tensor is."""

    def start(self, number: int, /) -> StateT: ...

    def step(self, state: StateT, sweep: int, /) -> StateT:
        """Return the state after one more sweep, with its `metrics`."""

    def finish(self, state: StateT, /) -> StateT:
        """Return the state that a run's last sweep ends in."""
        return state

    def sketch(self, state: StateT, /) -> Node | None:
        """Return a small array by which a run's last state can be compared with those of other starts."""
        return None

    def answer(self, state: StateT, /) -> Answer_co:
        """Return the part of a run's last state that is kept, as a field of `Saved` could hold it."""


class ResizedError(Exception):
    """The cluster has grown or shrunk, and there is a checkpoint from which a new plan can go on."""


@dataclass
class Outcome(Generic[Answer_co]):
    results: Answer_co
    history: dict[str, np.ndarray]
    metrics: dict[str, Any]
    sketches: Sequence[np.ndarray] = ()
    """The `Algorithm.sketch` of each start, if there were several and none was pruned."""


class _Run(Saved):
    results: Any
    history: dict[str, list[float]]
    metrics: dict[str, Any]


class _Position(NamedTuple):
    """All that a checkpoint holds. It is replaced in one step, so an interrupt never finds it half made."""

    objectives: list[float]
    """The objectives of the runs that have ended: one per start, or with pruning one per start and rung."""
    best: _Run | None = None
    state: Any = None
    history: dict[str, list[float]] = {}  # noqa: RUF012
    converged: bool = False
    sketches: list[np.ndarray] = []  # noqa: RUF012

    @property
    def sweeps(self) -> int:
        return len(self.history.get("sweep", ()))


def iterate(
    algorithm: Algorithm[Any, Answer_co],
    options: FitOptions,
    work: Workspace,
    *,
    prune: bool = False,
    stage: str = "fitting",
) -> Outcome[Answer_co]:
    """Run every start, from a checkpoint if there is one, and return that whose objective is lowest.

    With `prune`, starts compete by successive halving and only the winner is finished. `algorithm` must then
    be a dataclass with the fields `x` and `executor`, which are replaced where a run is one task.
    """
    with work.executor.sweeping():
        if algorithm.x:
            algorithm.x.find_touched_rows(work.executor)
        return _iterate(algorithm, options, work, prune, stage)


def _iterate(algorithm: Algorithm, options: FitOptions, work: Workspace, prune: bool, stage: str) -> Outcome:
    def rung_at(position: _Position) -> Rung:
        if prune:
            return current_rung(position.objectives, options.starts, options.max_iter, algorithm.noise)
        waiting = list(range(len(position.objectives), options.starts))
        return Rung(waiting, options.max_iter, True, position.objectives)

    x, executor, checkpoints = algorithm.x, work.executor, work.checkpoints
    position, resumed, unsaved, saved_at = _Position([]), {}, 0, time.monotonic()
    if checkpoints and (saved := checkpoints.resume(x)):
        position = _restored(saved, executor)
        del saved  # Or it would keep the first state in memory throughout.
        resumed = {"resumed_from": {"start": rung_at(position).waiting[0], "sweep": position.sweeps}}
        progress.report("resuming", 1, 1, f"after sweep {position.sweeps}")
    try:
        while (rung := rung_at(position)).waiting:
            if position.converged or position.sweeps == rung.sweeps:
                position = _end_run(position, algorithm, rung, executor)
                continue
            if position.state is None and not rung.is_final and x and is_one_task(x):
                position = _Position(position.objectives + _whole_runs(algorithm, options, rung, executor))
            else:
                position = _sweep(position, algorithm, rung.waiting[0], rung.sweeps, options, executor)
            unsaved += 1
            _report(position, options, rung, prune, stage)
            is_old = executor.has_ancestry and unsaved >= _SWEEPS_PER_ANCESTRY
            is_old = is_old and time.monotonic() - saved_at >= _SECONDS_PER_ANCESTRY
            if checkpoints and (is_old or checkpoints.is_due):
                checkpoints.save(position, x, executor)
                unsaved, saved_at = 0, time.monotonic()
                if executor.is_resized():
                    raise ResizedError
                if executor.has_ancestry:
                    executor.regroup()
                    position = _restored(checkpoints.load(x), executor)
            elif is_old:
                _pass_through_caller(position, executor)
                unsaved, saved_at = 0, time.monotonic()
    except KeyboardInterrupt:
        if checkpoints and unsaved:
            progress.report("saving a checkpoint", 0, 1)
            checkpoints.save(position, x, executor)
        raise
    assert position.best
    history = {name: np.array(column) for name, column in position.best.history.items()}
    metrics = {**position.best.metrics, "start_objectives": rung.standings, **resumed}
    return Outcome(position.best.results, history, metrics, position.sketches)


def _restored(saved: list[Any], executor: Executor) -> _Position:
    position = _Position(*saved)
    executor.compute(nodes_of(position), "state")
    return position


def _whole_runs(algorithm: Any, options: FitOptions, rung: Rung, executor: Executor) -> list[float]:
    """Return the objectives of the rung's next few runs, each of which is one task."""
    resources, bare = executor.resources, replace(algorithm, x=None, executor=None)
    # Threads would only queue for the interpreter, which is where so small a sweep spends its time.
    lanes = range(0, resources.workers * resources.threads, resources.threads)
    runs = zip(rung.waiting, [*lanes] * _WHOLE_RUNS_PER_WORKER, strict=False)
    nodes = [with_blocks(_whole_run, algorithm.x, lane, bare, at, rung.sweeps, options) for at, lane in runs]
    return executor.fetch(*nodes, name="starts")


def _whole_run(
    x: Blocks, executor: Executor, bare: Any, number: int, sweeps: int, options: FitOptions
) -> float:
    position, algorithm = _Position([]), replace(bare, x=x, executor=executor)
    while not position.converged and position.sweeps < sweeps:
        position = _sweep(position, algorithm, number, sweeps, options, executor)
    return position.history["objective"][-1]


def _sweep(
    position: _Position, algorithm: Algorithm, number: int, most: int, options: FitOptions, executor: Executor
) -> _Position:
    if (state := position.state) is None:
        state = algorithm.start(number)
        executor.compute(nodes_of(state), "start")
    began, history = time.perf_counter(), position.history
    state = algorithm.step(state, position.sweeps)
    (metrics,) = executor.fetch(state.metrics, keep=nodes_of(state), name="sweep")
    if not np.isfinite(objective := metrics["objective"]):
        raise RunError(f"the objective became {objective} in sweep {position.sweeps + 1}")
    converged = False
    if "residual" in metrics:
        converged = bool(options.tol and metrics["residual"] <= options.tol)
    elif history and options.tol:
        before = history["objective"][-1]
        converged = bool(abs(before - objective) <= options.tol * abs(before) + algorithm.noise)
    is_last = converged or position.sweeps + 1 == most
    if is_last and (finished := algorithm.finish(state)) is not state:
        state = finished
        (metrics,) = executor.fetch(state.metrics, keep=nodes_of(state), name="finish")
    row = {"sweep": position.sweeps + 1, "seconds": time.perf_counter() - began, **metrics}
    history = {name: [*history.get(name, ()), value] for name, value in row.items()}
    return position._replace(state=state, history=history, converged=converged)


def _last_metrics(position: _Position) -> dict[str, float]:
    return {name: column[-1] for name, column in position.history.items() if name not in ("sweep", "seconds")}


def _report(position: _Position, options: FitOptions, rung: Rung, prune: bool, stage: str) -> None:
    if not rung.is_final:
        progress.report("trying starts", len(position.objectives), sum(rung_sizes(options.starts)) - 1)
        return
    is_only = prune or options.starts == 1
    stage = stage if is_only else f"start {rung.waiting[0] + 1} of {options.starts}"
    details = [f"{name.replace('_', ' ')} {value:.6g}" for name, value in _last_metrics(position).items()]
    total = position.sweeps if position.converged else options.max_iter
    progress.report(stage, position.sweeps, total, ", ".join(details))


def _end_run(position: _Position, algorithm: Algorithm, rung: Rung, executor: Executor) -> _Position:
    assert position.state is not None
    best, objective, sketches = position.best, position.history["objective"][-1], position.sketches
    if rung.is_final and (sketches or rung.waiting[1:]) and (sketch := algorithm.sketch(position.state)):
        sketches = [*sketches, *executor.fetch(sketch, name="sketch")]
    if rung.is_final and (not best or is_better(objective, best.metrics["objective"], algorithm.noise)):
        facts = {"converged": position.converged, "sweeps": position.sweeps, "best_start": rung.waiting[0]}
        results = algorithm.answer(position.state)
        _forget_derived(results)
        best = _Run(results, position.history, _last_metrics(position) | facts)
    return _Position([*position.objectives, objective], best, sketches=sketches)


def _forget_derived(value: Any) -> None:
    for item in lazy_items(value):
        if isinstance(item, Panels):
            item.derived.clear()


def _pass_through_caller(position: _Position, executor: Executor) -> None:
    """Move each value through the caller, who can then replace it even without a checkpoint."""
    _forget_derived(position)
    nodes = list(dict.fromkeys(nodes_of(position)))
    for node, value in zip(nodes, executor.values(nodes), strict=True):
        node.hold(value)
    executor.regroup()
    copies = [Node(identity, node, lane=node.lane) for node in nodes]
    executor.compute(copies, "state")
    for node, copy in zip(nodes, copies, strict=True):
        node.hold(copy.result)
