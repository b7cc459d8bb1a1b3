import json
import socket
import warnings

import numpy as np
import pytest

import tensormill as tm
from support import assert_same_model, random_sparse

INGEST = "ingest table log.csv --modes sender,recipient,time:month --same sender,recipient -o y.zarr"
JOB = """
[parameters]
rank = 1
[[steps]]
name = "fit"
command = "fit cp"
input = "x.zarr"
output = "job.zarr"
rank = "${rank}"
"""


def test_from_a_log_to_tables_in_text(cli, folder):
    assert "3 x 3 x 4 (sender, recipient, time)" in cli(INGEST).out
    assert "2024-01 to 2024-04" in cli("info y.zarr").out
    assert "every array matches" in cli("info y.zarr --verify").out
    assert "relative error 0.534522" in cli("fit cp y.zarr --rank 1 --loss squares -o m.zarr").out
    assert cli("show m.zarr --top 1").out.splitlines() == [
        "The model explains 71% of the data's squared norm.",
        "component 1, weight 2.2361: 71% of the squared norm",
        "  sender      1.000  ana",
        "  recipient   1.000  ben",
        "  time        0.894  2024-01",
    ]
    assert "71.4%  ana" in cli("show y.zarr").out
    assert cli("export m.zarr -o m.csv").out == f"wrote 10 rows to {folder / 'm.csv'}\n"


def test_json_is_one_object_and_agrees_with_python(cli, folder):
    def result(line):
        run = cli(f"{line} --json")
        assert (run.code, run.out.count("\n")) == (0, 1)
        return json.loads(run.out, parse_constant=pytest.fail)

    assert result(INGEST).items() >= {"shape": [3, 3, 4], "nnz": 4}.items()
    assert result("fit cp y.zarr --rank 1 --loss squares -o m.zarr")["relative_error"] == pytest.approx(
        (2 / 7) ** 0.5
    )
    assert result("info y.zarr").items() >= {"shape": [3, 3, 4], "nnz": 4}.items()
    assert result("info m.zarr")["relative_error"] == tm.open("m.zarr").relative_error
    for store in ("y.zarr", "m.zarr"):
        assert result(f"info {store}") == tm.info(store)
        assert result(f"show {store}") == tm.show(store)
    assert result("export y.zarr -o y.tns")["rows"] == result("ingest tns y.tns -o z.zarr")["nnz"] == 4
    (folder / "wide.csv").write_text("name,a,b\nx,1,0\ny,2,3\n")
    assert result("ingest matrix wide.csv -o w.zarr")["nnz"] == 3
    (folder / "job.toml").write_text(JOB)
    assert result("run job.toml --set rank=2")["steps"][0]["result"]["rank"] == 2


def test_run_prints_each_step_and_passes_flags_on(cli, folder):
    (folder / "job.toml").write_text(JOB)
    assert cli("run job.toml").out.startswith("== fit (")
    assert cli("run job.toml").out.startswith("== fit (skipped: ")
    assert "(would run: it is forced) ==\ntensor " in cli("run job.toml --force --dry-run").out
    assert "\nstatus         done\n" in cli("status job.toml").out
    assert "cp of rank 2" in cli("run job.toml --overwrite --threads 1 --set fit.rank=2").out


def test_progress_and_warnings_are_plain_lines_on_stderr(cli):
    loud = cli("fit cp x.zarr --rank 2 --starts 1 --max-iter 1 -o m.zarr")
    assert "fitting 1/1 " in loud.err
    assert not {"\x1b", "\r"} & set(loud.err)
    quiet = cli("fit cp x.zarr --rank 2 --starts 1 --max-iter 1 -o m.zarr --overwrite --quiet")
    assert quiet.out == loud.out
    assert {line.split()[0] for line in quiet.err.splitlines()} == {"warning:"}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("info nothing.zarr", "does not exist"),
        ("info log.csv", "not a tensormill store"),
        ("fit cp x.zarr -o m.zarr", "--rank"),
        ("fit cp x.zarr -o m.zarr --rank two", "rank: "),
        ("fit cp x.zarr -o m.zarr --rank 2 --max-itr 3", "--max-iter"),
        ("fit cp x.zarr -o m.zarr --rank 2 --init x.zarr", "where a model is needed"),
        ("fit cp x.zarr -o log.csv/m.zarr --rank 2", "not a folder"),
        ("fit cq x.zarr", "No such command"),
        ("ingest table log.csv --modes sender,nobody -o y.zarr", "nobody"),
        ("ingest table log.csv --modes sender,recipient -o x.zarr", "--overwrite"),
        ("export x.zarr -o log.csv", "is a source of x.zarr"),
        ("run nothing.toml", "cannot read"),
        ("run nothing.toml --set rank", "key=value"),
        ("info x.zarr memory://ana:hunter2@host/x", "memory://host/x"),
    ],
)
def test_bad_input_exits_with_2(cli, line, message):
    plain, as_json = cli(line), cli(f"{line} --json")
    assert (plain.code, plain.out, as_json.code) == (2, "", 2)
    assert message in plain.err
    assert message in json.loads(as_json.out)["error"]
    assert not any(word in plain.err + as_json.out for word in ("Traceback", "hunter2"))


@pytest.mark.parametrize(
    ("error", "code", "message"),
    [
        (OSError(28, "No space left on device"), 1, "No space left"),
        (MemoryError(), 1, "MemoryError"),
        (ZeroDivisionError("\x1b[2J"), 1, "unexpected ZeroDivisionError"),
        (EOFError("Ran out of input"), 1, "unexpected EOFError"),
        (KeyboardInterrupt(), 130, "interrupted"),
    ],
)
def test_a_failure_while_saving_has_its_code_and_leaves_nothing(
    cli, folder, monkeypatch, error, code, message
):
    def fail(*_):
        raise error

    monkeypatch.setattr("tensormill.store.generations.Draft.commit", fail)
    run = cli("fit cp x.zarr --rank 1 -o m.zarr --json")
    assert run.code == json.loads(run.out)["exit_code"] == code
    assert f"error: {message}" in run.err.replace("[Errno 28] ", "")
    assert "\x1b" not in run.err
    assert not (folder / "m.zarr").exists()


def test_an_unreachable_scheduler_is_a_failure(cli, monkeypatch):
    monkeypatch.setattr("tensormill.engine.execution.connecting.CONNECT_SECONDS", 0.3)
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        run = cli(f"fit cp x.zarr --rank 1 -o m.zarr --scheduler tcp://127.0.0.1:{unheard.getsockname()[1]}")
    assert run.code == 1
    assert "cannot reach" in run.err


def test_threads_workers_and_a_scheduler_give_one_answer(cli, cluster):
    dense = random_sparse((12, 11, 10))
    tm.tensor(dense).save("big.zarr")
    expected, tasks = tm.cp(dense, 3, max_iter=4, tol=0), cluster.scheduler.n_tasks
    for flags in ("--threads 1", "--threads 3", "--workers 2", f"--scheduler {cluster.scheduler_address}"):
        assert cli(f"{INGEST} --overwrite {flags}").code == 0
        np.testing.assert_array_equal(tm.open("y.zarr").to_coo()[0], tm.open("x.zarr").to_coo()[0])
        assert cli(f"fit cp big.zarr --rank 3 --max-iter 4 --tol 0 -o m.zarr --overwrite {flags}").code == 0
        assert_same_model(tm.open("m.zarr"), expected)
        assert (cluster.scheduler.n_tasks > tasks) == flags.startswith("--scheduler")


def test_only_a_dry_run_may_leave_out_the_output(cli):
    assert json.loads(cli("fit cp x.zarr --rank 2 --dry-run --json").out)["kind"] == "plan"
    refused = cli("fit cp x.zarr --rank 2")
    assert (refused.code, "--output" in refused.err) == (2, True)


def test_a_python_warning_is_a_plain_line(cli, monkeypatch):
    def info(*_):
        warnings.warn("starting again", tm.TensormillWarning, stacklevel=1)
        return tm.show("x.zarr")

    monkeypatch.setattr("tensormill.api.commands.info.info", info)
    assert cli("info x.zarr").err == "warning: starting again\n"
