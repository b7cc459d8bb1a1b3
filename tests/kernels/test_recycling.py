import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from tensormill.kernels.buffers import allocate
from tensormill.kernels.recycling import recycling

ROWS = 1 << 17


def test_a_freed_array_is_lent_again_and_zeroed():
    with recycling():
        first = allocate(ROWS, 8, np.float64)
        first[:], address = 1, first.ctypes.data
        del first
        _taken_meanwhile = np.empty((ROWS, 8))
        second = allocate(ROWS + 5, 8, np.float64)
        assert second.ctypes.data == address
        assert not second.any()


def test_any_view_keeps_its_array_from_being_lent():
    with recycling():
        views = [allocate(ROWS, 8, np.float64)[5:, :3].T, memoryview(allocate(ROWS, 8, np.float64))]
        for _ in range(3):
            allocate(ROWS, 8, np.float64).fill(1)
    assert not any(np.any(view) for view in views)


def test_threads_never_share_an_array():
    def is_undisturbed(number):
        array = allocate(ROWS, 8, np.float64, zeroed=False)
        array.fill(number)
        return bool((array == number).all())

    with recycling(), ThreadPoolExecutor(4) as pool:
        assert all(pool.map(is_undisturbed, range(60)))


def test_idle_arrays_are_bounded_and_go_at_the_end():
    tracemalloc.start()
    try:
        with recycling():
            for rows in range(ROWS, 4 * ROWS, ROWS // 4):
                kept = allocate(rows, 8, np.float64, zeroed=False).nbytes
            assert kept <= tracemalloc.get_traced_memory()[0] < 1.6 * kept
        assert tracemalloc.get_traced_memory()[0] < 0.1 * kept
    finally:
        tracemalloc.stop()
