"""The one iteration loop: starts, sweeps, history and stopping."""

import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from tensormill.engine.blocks import PerStrip
from tensormill.engine.executor import Executor
from tensormill.engine.graph import Node
from tensormill.engine.panels import Panels
from tensormill.spec import progress
from tensormill.spec.errors import RunError
from tensormill.spec.fit_options import FitOptions

State = dict[str, Any]
"""Named `Panels`, `PerStrip`s, Nodes, plain values and lists of those: all that the next step needs."""

_SWEEPS_PER_ANCESTRY = 20
_CLEARLY_BETTER = 1e-10
"""A later start must win by more than rounding, or the winner would depend on the plan."""


class Algorithm(Protocol):
    results: tuple[str, ...]
    """The names in the state that make up the answer."""
    noise: float
    """Changes of the objective below this are rounding."""

    def start(self, number: int) -> State: ...

    def step(self, state: State, sweep: int) -> State:
        """The next state. Its "metrics" is a Node for a dict of numbers with "objective", to be minimised."""


@dataclass
class Outcome:
    arrays: dict[str, Any]
    history: dict[str, np.ndarray]
    metrics: dict[str, Any]


def _lazy_items(value: Any) -> Iterator[Node | Panels | PerStrip]:
    if isinstance(value, Node | Panels | PerStrip):
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _lazy_items(item)


def nodes_of(value: Any) -> list[Node]:
    return [
        node for item in _lazy_items(value) for node in ([item] if isinstance(item, Node) else item.parts)
    ]


def gather(value: Any, executor: Executor) -> Any:
    """`value`, with each lazy item in it computed and brought to the caller."""
    if isinstance(value, list | tuple):
        executor.compute(nodes_of(value), "result")
        return [gather(item, executor) for item in value]
    parts = executor.fetch(*nodes_of(value), name="result")
    if isinstance(value, Panels):
        return value.assemble(parts)
    return parts if isinstance(value, PerStrip) else parts[0] if parts else value


def iterate(algorithm: Algorithm, options: FitOptions, executor: Executor) -> Outcome:
    """Run every start, and return the one whose objective is lowest."""
    best, objectives = None, []
    for number in range(options.starts):
        state, history, converged = _run_start(algorithm, number, options, executor)
        objective = history[-1]["objective"]
        objectives.append(objective)
        if (
            best is None
            or objective < best.metrics["objective"] - _CLEARLY_BETTER * abs(objective) - algorithm.noise
        ):
            last = {name: value for name, value in history[-1].items() if name not in ("sweep", "seconds")}
            best = Outcome(
                {name: gather(state[name], executor) for name in algorithm.results},
                {name: np.array([row[name] for row in history]) for name in history[0]},
                {**last, "converged": converged, "sweeps": len(history), "best_start": number},
            )
        del state
    assert best is not None
    best.metrics["start_objectives"] = objectives
    return best


def _run_start(
    algorithm: Algorithm, number: int, options: FitOptions, executor: Executor
) -> tuple[State, list[dict[str, float]], bool]:
    stage = f"start {number + 1} of {options.starts}" if options.starts > 1 else "fitting"
    state = algorithm.start(number)
    executor.compute(nodes_of(state), "start")
    history: list[dict[str, float]] = []
    converged = False
    while not converged and len(history) < options.max_iter:
        began, sweep = time.perf_counter(), len(history)
        if sweep and sweep % _SWEEPS_PER_ANCESTRY == 0 and not executor.shares_memory:
            _cut_ancestry(state, executor)
        state = algorithm.step(state, sweep)
        (metrics,) = executor.fetch(state["metrics"], keep=nodes_of(state), name="sweep")
        if not np.isfinite(metrics["objective"]):
            raise RunError(f"the objective became {metrics['objective']} in sweep {sweep + 1}")
        if history and options.tol:
            before = history[-1]["objective"]
            converged = bool(
                abs(before - metrics["objective"]) <= options.tol * abs(before) + algorithm.noise
            )
        history.append({"sweep": sweep + 1, "seconds": time.perf_counter() - began, **metrics})
        detail = ", ".join(f"{name.replace('_', ' ')} {value:.6g}" for name, value in metrics.items())
        progress.report(stage, len(history), len(history) if converged else options.max_iter, detail)
    return state, history, converged


def _cut_ancestry(state: State, executor: Executor) -> None:
    """A future keeps every task that led to it on the scheduler, which would grow with each sweep."""
    for item in _lazy_items(state):
        if isinstance(item, Panels):
            item.derived.clear()
    executor.cut_ancestry(list(dict.fromkeys(nodes_of(state))))
