import gc
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# Tests run side by side, and the idle threads of BLAS would spin. NumPy reads this as it is imported.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from support import ROOT, local_cluster

gc.set_threshold(50_000)  # As on the command line: compiling makes many objects, and little garbage.
os.fsync = lambda _: None  # Only the tests of power cuts need to wait for the disk.
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real data sets, which is not part of the repository."""
    folder = Path(os.environ.get("TENSORMILL_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"no real data at {folder}")
    return folder


@pytest.fixture(scope="session")
def cluster():
    """Two worker processes. No default client is left behind, so other tests stay on threads."""
    with local_cluster() as running:
        yield running


@pytest.fixture(params=["threads", "cluster"])
def where(request):
    """Options that say where to compute; the test runs once for each."""
    if request.param == "threads":
        return {"threads": 2}
    return {"scheduler": request.getfixturevalue("cluster").scheduler_address}


@pytest.fixture
def spread(monkeypatch):
    """Cut even a tiny tensor into partitions, blocks and panels."""
    monkeypatch.setattr("tensormill.engine.planning.plan.SERIAL_SECONDS", {"threads": 0, "cluster": 0})
    monkeypatch.setattr("tensormill.store.tensors.PARTITION_ENTRIES", 97)
    monkeypatch.setattr("tensormill.engine.planning.plan.SHARED_PANEL_BYTES", 64)
    monkeypatch.setattr("tensormill.engine.arrays.blocks.LEAST_ROWS", 1)


@pytest.fixture(params=["memory", "streamed", "on disk"])
def held_in(request, monkeypatch):
    """Treat any tensor as one whose nonzeros, or whose factors too, are larger than memory."""
    from tensormill.engine.planning.memory_plan import MemoryPlan

    plans = {"streamed": MemoryPlan(0, 200, scratch=1), "on disk": MemoryPlan(0, 200, 16, scratch=1)}
    if request.param in plans:
        monkeypatch.setattr("tensormill.engine.arrays.layout.plan_memory", lambda *_: plans[request.param])
        monkeypatch.setattr("tensormill.store.tensors.PARTITION_ENTRIES", 97)
    return request.param
