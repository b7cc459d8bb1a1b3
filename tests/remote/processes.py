"""Starting servers, and being sure that they end."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from support import ROOT

RECIPES = ROOT / "cluster"
DASK = [sys.executable, "-m", "dask"]
ON_LOOPBACK = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0"]


def environment(**more):
    """This one, in which the recipes find this interpreter's commands."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return os.environ | {"PATH": path} | {name: str(value) for name, value in more.items()}


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def running(line, log, **variables):
    with log.open("ab") as output:
        process = subprocess.Popen(
            list(map(str, line)),
            stdout=output,
            stderr=output,
            env=environment(**variables),
            start_new_session=True,
        )
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def wait_for(log, text, times=1):
    deadline = time.monotonic() + 120
    while log.read_text().count(text) < times:
        assert time.monotonic() < deadline, f"no {text!r} in:\n{log.read_text()}"
        time.sleep(0.05)


def wait_until(condition, seconds=120, pause=0.05):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(pause)
    return result


@contextmanager
def own_machine(script, log, **variables):
    """Run a script on a network that has only loopback, and yield the words that run a command there.

    Its processes have a namespace too, so that even daemons end with the block.
    """
    # With no address but 127.0.0.1, glibc tells Slurm that there is no IPv4.
    network = "ip link set lo up; ip address add 127.0.0.2/8 dev lo"
    apart = ["unshare", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
    with running([*apart, "bash", "-ec", f"{network}; echo begun; {script}"], log, **variables) as outer:
        wait_for(log, "begun")
        (first,) = psutil.Process(outer.pid).children()
        yield ["nsenter", f"--target={first.pid}", "--net", "--pid", "--mount", f"--wd={log.parent}"]


def s3_server(host, port):
    return [sys.executable, "-m", "moto.server", "--host", host, "--port", port]


def listening(process):
    """The (address, port) pairs on which a psutil process and all below it listen."""
    family = [process, *process.children(recursive=True)]
    return {
        tuple(port.laddr) for each in family for port in each.net_connections() if port.status == "LISTEN"
    }


def as_client(folder):
    """Dask's settings for a client with the certificates in `folder`."""
    files = {"ca-file": "ca.pem", "client.cert": "client.pem", "client.key": "client.key"}
    return {f"distributed.comm.tls.{key}": str(folder / name) for key, name in files.items()}
