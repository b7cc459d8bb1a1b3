from concurrent.futures import ThreadPoolExecutor
from operator import add, neg

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tensormill.engine.execution.executor import ThreadExecutor
from tensormill.engine.execution.graph import Node, trace
from tensormill.engine.execution.tasks import as_tasks


def mix(salt, *values):
    return hash((salt, *values))


@given(st.integers(0, 10_000))
def test_fusing_any_graph_keeps_its_values(seed):
    generator, nodes, expected = np.random.default_rng(seed), [], []
    for number in range(40):
        sources = generator.integers(0, number, generator.integers(0, 4)) if number else []
        lane = [None, 0, 1, 2][generator.integers(4)]
        nodes.append(Node(mix, number, *(nodes[at] for at in sources), lane=lane))
        nodes[-1].keep = number % 7 == 0
        expected.append(mix(number, *(expected[at] for at in sources)))
    with ThreadPoolExecutor(2) as pool:
        executor = ThreadExecutor(pool, 2, 2**30)
        for wanted in generator.integers(0, 40, (3, 5)):
            assert executor.fetch(*(nodes[at] for at in wanted)) == [expected[at] for at in wanted]


def test_a_lane_is_one_task_until_it_needs_another():
    chains = [Node(neg, Node(neg, Node(neg, lane, lane=lane), lane=lane), lane=lane) for lane in range(2)]
    assert len(as_tasks(trace([Node(add, *chains)]), "sum", remote=False).tasks) == 3


def test_equal_graphs_never_share_keys():
    first, second = (as_tasks(trace([Node(neg, 1)]), "same", remote=False).tasks for _ in range(2))
    assert not first.keys() & second.keys()
