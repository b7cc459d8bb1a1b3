import pytest

from tensormill.engine.execution.executor import ThreadExecutor
from tensormill.ingest.io.tiny_files import one_thread_if_tiny
from tensormill.store.location import Location


@pytest.mark.parametrize(("largest", "threads"), [(10, 1), (2 << 20, 4)])
def test_only_tiny_files_are_read_on_one_thread(largest, threads, write):
    files = [Location.of(write(f"{at}.csv", b"x" * (10 if at else largest))) for at in range(70)]
    executor = ThreadExecutor(None, 4, 1 << 30)
    with one_thread_if_tiny(files, executor):
        assert executor.resources.threads == threads
    assert executor.resources.threads == 4
