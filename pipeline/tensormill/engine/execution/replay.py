"""A sweep on threads: the whole graph as one worker's share, divided once for each shape.

Making and ordering Dask's tasks anew, and waking a scheduler between them, takes as long as a small sweep.
Here the thread that finishes a program's last input goes straight on to run it.
"""

from collections.abc import Callable
from concurrent import futures
from functools import lru_cache
from queue import SimpleQueue

from tensormill.engine.execution.graph import REMEMBERED_SHAPES, Shape, Trace
from tensormill.engine.execution.shares import Evaluation, Order, Share, Values, divide


@lru_cache(REMEMBERED_SHAPES)
def _whole_share(shape: Shape) -> tuple[Share, int]:
    """Return all of a shape's programs, and the number of their lanes."""
    share = divide(shape, lambda _: 0).shares[0]
    return share, len({program.lane for program in share.programs} - {None})


def replay(graph: Trace, pool: futures.Executor, threads: int) -> Values:
    """Return the outputs by step. The calling thread is one of the `threads`."""
    share, lanes = _whole_share(graph.shape)
    ready = SimpleQueue[Callable[[], None] | None]()
    outcomes: list[Values | BaseException] = []
    helpers = max(0, min(lanes, threads) - 1)

    def release() -> None:
        for _ in range(helpers + 1):
            ready.put(None)

    def finish(outcome: Values | BaseException) -> None:
        outcomes.append(outcome)
        release()

    order = Order(0, kept=dict.fromkeys(graph.outputs.values()))
    evaluation = Evaluation(share, order, ready.put, lambda *_: None, finish)
    try:
        for _ in range(helpers):
            pool.submit(_work, ready)
        evaluation.receive(graph.operands)
        _work(ready)
    except BaseException as error:
        evaluation.fail(error)
        raise
    finally:  # Wherever an interrupt comes, it must not leave the helpers waiting.
        release()
    if isinstance(outcome := outcomes.pop(), BaseException):
        raise outcome
    return outcome


def _work(ready: SimpleQueue[Callable[[], None] | None]) -> None:
    for run_next in iter(ready.get, None):
        run_next()
