import threading
from concurrent.futures import ThreadPoolExecutor
from operator import truediv

import pytest

from tensormill.engine.execution.graph import Node, listed, trace
from tensormill.engine.execution.replay import replay


def test_lanes_run_side_by_side_on_no_more_threads_than_are_given():
    pair = threading.Barrier(2, timeout=60)

    def meet():
        pair.wait()
        return threading.get_ident()

    graph = trace([Node(listed, *(Node(meet, lane=lane) for lane in range(6)))])
    with ThreadPoolExecutor(6) as pool:
        (threads,) = replay(graph, pool, 2).values()
    assert len(set(threads)) == 2


@pytest.mark.parametrize("failing", range(3))
def test_a_failure_in_any_lane_reaches_the_caller_and_frees_every_thread(failing):
    graph = trace([Node(listed, *(Node(truediv, 1, lane - failing, lane=lane) for lane in range(3)))])
    with ThreadPoolExecutor(3) as pool, pytest.raises(ZeroDivisionError):
        replay(graph, pool, 3)
