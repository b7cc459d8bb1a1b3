"""How a Granger fit uses a cluster."""

from collections import Counter

import numpy as np
from distributed import Client, get_task_stream

import tensormill as tm
from tensormill.cli.main import invoke
from tensormill.spec.wording import in_units

VALUES = np.random.default_rng(0).normal(size=(256, 400))
VALUES[1:, 1:] += VALUES[:-1, :-1] + VALUES[::-1][1:, :-1]
VALUES[:, 200:] += 6


def test_each_stage_runs_on_both_workers_and_gives_what_threads_give(cluster):
    address = cluster.scheduler_address
    with Client(address, set_as_default=False) as client, get_task_stream(client) as stream:
        model = tm.granger(VALUES, 2, lags=1, scheduler=address)
    for stage in ("finding_shifts", "testing_pairs", "testing_again", "moments"):
        tasks = Counter(task["worker"] for task in stream.data if stage in str(task["key"]))
        assert len(tasks) == 2, stage
    for name, part in tm.granger(VALUES, 2, lags=1, threads=2).parts.items():
        np.testing.assert_allclose(model.parts[name], part, rtol=1e-9, atol=1e-9)


def test_the_plan_says_that_each_worker_holds_the_series(cluster, tmp_path, capsys):
    tm.tensor(VALUES[:, :200]).save(tmp_path / "x.zarr")
    line = ["fit", "granger", str(tmp_path / "x.zarr"), "--lags", "1", "--no-detrend", "--dry-run"]
    line += ["-o", str(tmp_path / "m.zarr")]
    assert invoke([*line, "--scheduler", cluster.scheduler_address]) == 0
    assert f"holds all of the series ({in_units(256 * 200 * 8)})" in capsys.readouterr().out
    assert invoke(line) == 0
    assert "holds all" not in capsys.readouterr().out
