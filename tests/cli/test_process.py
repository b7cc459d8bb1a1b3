"""What only a real process shows: imports, terminals, signals and pipes."""

import json
import os
import pty
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress

import numpy as np
import pytest

import tensormill as tm
from support import command
from tensormill.spec.registry import commands

HELP = """
import json, sys
from tensormill.cli.main import invoke
codes = [invoke([*line.split(), "--help"]) for line in sys.argv[1:]] + [invoke(["--version"])]
heavy = {"numpy", "numba", "dask", "distributed", "zarr", "scipy", "polars", "pyarrow"}
print(json.dumps([sorted(set(codes)), sorted(heavy & sys.modules.keys())]))
"""


@contextmanager
def on_terminal(line, **streams):
    """The process, and a function that reads its terminal up to some text, or to the end."""
    ours, theirs = pty.openpty()
    process = subprocess.Popen(
        [sys.executable, "-m", "tensormill", *line.split()],
        env=os.environ | {"TERM": "xterm", "COLUMNS": "120"},
        # A test run started in the background would pass on its deafness to interrupts.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        **{"stdout": theirs, "stderr": theirs} | streams,
    )
    os.close(theirs)

    def read(until=None):
        seen = b""
        with suppress(OSError):
            while not (until and until.encode() in seen) and (block := os.read(ours, 1 << 16)):
                seen += block
        return seen.decode(errors="replace")

    with process:
        try:
            yield process, read
        finally:
            process.kill()
            os.close(ours)


def test_a_fit_of_numbers_loads_neither_arrow_nor_scipys_matrices(tmp_path):
    tm.tensor(np.arange(24.0).reshape(2, 3, 4)).save(tmp_path / "x")
    code = "import sys, tensormill as tm; tm.cp(sys.argv[1], 2, max_iter=1); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-W", "ignore", "-c", code, tmp_path / "x"], text=True)
    assert not {"pyarrow", "polars", "scipy.sparse"} & set(loaded.split())


def test_help_at_every_level_imports_nothing_numerical():
    lines = ["", "ingest", "fit", "run", "status", *commands()]
    output = subprocess.check_output([sys.executable, "-c", HELP, *lines], text=True)
    assert json.loads(output.splitlines()[-1]) == [[0], []]
    assert output.count("Usage: tensormill") == len(lines)


def test_a_terminal_gets_a_bar_and_an_interrupt_exits_with_130(folder):
    line = "fit cp x.zarr --rank 2 --tol 0 --max-iter 100000 -o m.zarr --json"
    with on_terminal(line, stdout=subprocess.PIPE) as (process, read):
        drawn = read(until="objective")
        process.send_signal(signal.SIGINT)
        rest = read()
        assert process.wait() == json.loads(process.stdout.read())["exit_code"] == 130
    assert "fitting" in drawn
    assert "━" in drawn
    assert "\x1b[?25h" in rest  # The cursor is back.
    assert "Traceback" not in rest
    with pytest.raises(tm.InputError):
        tm.open(folder / "m.zarr")


def test_sigterm_exits_with_143_and_the_next_run_resumes(cli):
    line = "fit cp x.zarr --rank 2 --tol 0 --max-iter 1500 --checkpoint-seconds 999 -o m.zarr --json"
    with on_terminal(line, stdout=subprocess.PIPE) as (process, read):
        read(until="objective")
        process.terminate()
        assert "Traceback" not in read()
        assert process.wait() == json.loads(process.stdout.read())["exit_code"] == 143
    assert json.loads(cli(line).out)["resumed_from"]["sweep"] > 0


SLOW_TO_STOP = """
import signal, time
import tensormill.api.dispatch, tensormill.cli.main

def execute(*_):
    try:
        signal.raise_signal(signal.SIGTERM)
    finally:
        print("tidying")
        signal.raise_signal(signal.SIGTERM)
        print("tidied")

tensormill.api.dispatch.execute = execute
tensormill.cli.main.main()
"""


def test_a_second_signal_cuts_the_tidying_short():
    done = subprocess.run([sys.executable, "-c", SLOW_TO_STOP, "info", "x.zarr"], capture_output=True)
    assert (done.returncode, done.stdout, done.stderr.strip()) == (143, b"tidying\n", b"error: terminated")


LOST_INTERRUPT = """
import signal, time
import tensormill.api.dispatch, tensormill.cli.main

class Finalised:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)

def execute(*_):
    Finalised()
    time.sleep(30)

signal.signal(signal.SIGINT, signal.default_int_handler)
tensormill.api.dispatch.execute = execute
tensormill.cli.main.main()
"""


def test_an_interrupt_that_lands_in_a_finaliser_still_stops_the_run():
    assert subprocess.call([sys.executable, "-c", LOST_INTERRUPT, "info", "x.zarr"]) == 130


@pytest.fixture
def odd_labels():
    labels = ["[bold red]x[/]", "\x1b]0;title\x07", "a\nb\x9b2J", "Zoë\u202e"]
    tm.tensor([[4], [3], [2], [1]], labels={"[/who]\x1b[1m": labels, "what": ["x"]}).save("odd.zarr")
    return labels


def test_markup_and_escape_sequences_stay_text_on_a_terminal(odd_labels, cli):
    with on_terminal("show odd.zarr") as (_, read):
        shown = read()
    for text in ("[bold red]x[/]", r"\x1b]0;title\x07", r"a\nb\x9b2J", r"Zoë\u202e", r"[/who]\x1b[1m"):
        assert text in shown
    assert "\x1b" not in shown
    listed, _ = json.loads(cli("show odd.zarr --json").out)["modes"].values()
    assert [item["label"] for item in listed] == odd_labels


def test_a_label_outside_the_outputs_encoding_is_spelt_out(odd_labels):
    run = command("show", "odd.zarr", env=os.environ | {"PYTHONIOENCODING": "koi8-r"})
    assert (run.returncode, r"Zo\xeb" in run.stdout) == (0, True)


def test_a_closed_pipe_prints_no_traceback():
    reader, writer = os.pipe()
    os.close(reader)
    with on_terminal("info x.zarr", stdout=writer) as (process, read):
        os.close(writer)
        assert (read(), process.wait()) == ("", 1)


def test_the_exit_code_reaches_the_shell():
    assert command("fit", "cp").returncode == 2
