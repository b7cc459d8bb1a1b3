"""Dense references and small builders that tests share."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tensormill as tm
from tensormill.store.generations import drafting
from tensormill.store.location import Location
from tensormill.store.tensors import commit_tensor

ROOT = Path(__file__).parent.parent
MODELS = ("cp", "svd", "dedicom", "parafac2", "tucker1", "tucker")


# Idle clusters live for the whole run, and watching themselves would take a tenth of its processor time.
QUIET = {
    "distributed.worker.profile.enabled": False,
    "distributed.worker.memory.monitor-interval": "2s",
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "5s",
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.scheduler.work-stealing-interval": "1s",
}
# Workers are forked from a process that has imported these. They do not see later changes of the environment.
FORKED = {"distributed.worker.multiprocessing-method": "forkserver"}
PRELOADED = ["distributed", "scipy.linalg", "scipy.sparse", "tensormill.models.cp.solver"]


def local_cluster(workers=2, threads=1, *, forked=True, **options):
    import dask
    from distributed import LocalCluster
    from distributed.utils import get_mp_context

    with dask.config.set(QUIET | (FORKED if forked else {})):
        if forked:
            get_mp_context().set_forkserver_preload(PRELOADED)
        return LocalCluster(
            n_workers=workers,
            threads_per_worker=threads,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            **options,
        )


def command(*args, **options):
    """Run the command line in a fresh process."""
    line = [sys.executable, "-m", "tensormill", *map(str, args)]
    return subprocess.run(line, capture_output=True, text=True, check=False, timeout=300, **options)


def cells(x):
    """A tensor as {labels: value}."""
    indices, values = x.to_coo()
    keys = zip(*(labels[rows] for labels, rows in zip(x.labels, indices, strict=True)), strict=True)
    return dict(zip(keys, values.tolist(), strict=True))


def random_sparse(shape, density=0.2, seed=0):
    """A dense array that is mostly zeros."""
    generator = np.random.default_rng(seed)
    return generator.normal(size=shape) * (generator.random(shape) < density)


def reconstruct(weights, factors):
    operands = [item for mode, factor in enumerate(factors) for item in (factor, [mode + 1, 0])]
    return np.einsum(weights, [0], *operands, list(range(1, len(factors) + 1)))


def dense_mttkrp(dense, factors, mode):
    operands = [item for at, factor in enumerate(factors) if at != mode for item in (factor, [at + 1, 0])]
    return np.einsum(dense, list(range(1, dense.ndim + 1)), *operands, [mode + 1, 0])


def assert_same_model(first, second, tolerance=1e-9):
    np.testing.assert_allclose(first.weights, second.weights, rtol=tolerance)
    for factor, other in zip(first.factors, second.factors, strict=True):
        np.testing.assert_allclose(factor, other, rtol=0, atol=tolerance)


def on_sweep(action):
    """A context in which `action(sweep)` is called after each sweep of a fit."""
    return tm.listening(lambda stage, done, *_: action(done) if stage == "fitting" else None)


def resumed(fit, after, *args, **options):
    """The model of a fit with an output that is interrupted after that sweep, and then run again."""

    def interrupt(sweep):
        if sweep == after:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), on_sweep(interrupt):
        fit(*args, **options)
    model = fit(*args, **options)
    assert tm.info(model)["resumed_from"]["sweep"] == after
    return model


def lose_a_race(url):
    """A slow writer of [[3, 4]] is refused, because [[1, 2]] is committed while it works."""
    with (
        pytest.raises(tm.OutputExistsError, match="another run finished"),
        drafting(Location.of(url), "tensor", overwrite=True) as slow,
    ):
        tm.tensor([[1, 2]]).save(url)
        commit_tensor(slow, tm.tensor([[3, 4]]).data)
