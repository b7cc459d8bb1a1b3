"""Three hosts that share a network and no data folder: a head with the S3 server, and two workers."""

import os
import re
import shutil
import subprocess
import sys
import uuid
from contextlib import ExitStack

import pytest
from tests.remote.processes import RECIPES, environment, running, s3_server, wait_for

import tensormill as tm
from support import assert_same_model

HEAD, *WORKERS = ADDRESSES = ["10.77.0.1", "10.77.0.2", "10.77.0.3"]
SCHEDULER = f"tls://{HEAD}:8786"
CLIENT = """
import sys, pytest, s3fs, tensormill as tm
from tensormill.engine.arrays import layout
from tensormill.engine.planning import memory_plan, plan
from tensormill.store import tensors

folder, where = sys.argv[1], {"scheduler": sys.argv[2]}
plan.SERIAL_SECONDS, plan.SHARED_PANEL_BYTES = dict.fromkeys(plan.SERIAL_SECONDS, 0), 64
tensors.PARTITION_ENTRIES = 97
s3 = s3fs.S3FileSystem()
s3.mkdir("data")
s3.put_file(f"{folder}/log.csv", "data/log.csv")

with pytest.raises(tm.RunError, match="cannot see .*log.csv"):
    tm.ingest_table(f"{folder}/log.csv", "s3://data/x.zarr", modes="a,b,c", **where)
x = tm.ingest_table("s3://data/log.csv", "s3://data/x.zarr", modes="a,b,c", **where)
fit = {"rank": 3, "max_iter": 4, "tol": 0, **where}
tm.cp(x, output="s3://data/held.zarr", checkpoint_seconds=0, **fit).save(f"{folder}/held.zarr")
layout.plan_memory = lambda *_: memory_plan.MemoryPlan(0, 200, scratch=1)
tm.cp(x, output="s3://data/streamed.zarr", **fit).save(f"{folder}/streamed.zarr")
"""


def ip(line):
    subprocess.run(["ip", *line.split()], check=True)


@pytest.fixture
def hosts():
    """By address, the words that run a command there. The bridge is the head's, so nothing leads outside."""
    if os.geteuid() or not shutil.which("ip"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("network namespaces need root and `ip`")
    names = {address: f"tensormill-{uuid.uuid4().hex[:8]}" for address in ADDRESSES}
    with ExitStack() as stack:
        for name in names.values():
            ip(f"netns add {name}")
            stack.callback(ip, f"netns delete {name}")
            ip(f"-n {name} link set lo up")
        ip(f"-n {names[HEAD]} link add eth0 type bridge")
        for number, address in enumerate(WORKERS):
            ip(f"-n {names[HEAD]} link add port{number} type veth peer name eth0 netns {names[address]}")
            ip(f"-n {names[HEAD]} link set port{number} master eth0 up")
        for address, name in names.items():
            ip(f"-n {name} address add {address}/24 dev eth0")
            ip(f"-n {name} link set eth0 up")
        yield {address: ["ip", "netns", "exec", name] for address, name in names.items()}


def test_three_hosts_with_tls_and_s3_give_the_model_of_threads(
    hosts, certificates, log_file, tmp_path, monkeypatch
):
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://{HEAD}:9000")
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    s3_log, dask_log = tmp_path / "s3.log", tmp_path / "dask.log"
    # `ip netns exec` gives each command mounts of its own, so this hides the folder from one worker only.
    own_disk = ["bash", "-c", 'mount -t tmpfs tmpfs "$0" && exec "$@"', tmp_path]
    with_tls = ["bash", "-c", 'source "$0" "$1" && exec "${@:2}"', RECIPES / "tls.sh", certificates]
    with ExitStack() as stack:
        stack.enter_context(running([*hosts[HEAD], *s3_server(HEAD, 9000)], s3_log))
        stack.enter_context(running([*hosts[HEAD], RECIPES / "scheduler.sh", certificates, HEAD], dask_log))
        for address in WORKERS:
            line = [*hosts[address], *own_disk, RECIPES / "worker.sh", certificates, SCHEDULER]
            stack.enter_context(running([*line, "--nthreads", 1], dask_log))
        wait_for(s3_log, "Running on")
        wait_for(dask_log, "Registered to", times=2)
        client = [*hosts[HEAD], *with_tls, sys.executable, "-c", CLIENT, tmp_path, SCHEDULER]
        subprocess.run(client, env=environment(), check=True, timeout=240)
        with_tls_or_s3 = {"9000", *re.findall(r"tls://[\d.]+:(\d+)", dask_log.read_text()), "8786"}
        for there in hosts.values():
            lines = subprocess.check_output([*there, "ss", "-Hltn"], text=True).splitlines()
            exposed = {line.split()[3].rpartition(":")[2] for line in lines if "127.0.0.1:" not in line}
            assert exposed and exposed <= with_tls_or_s3

    x = tm.ingest_table(log_file, tmp_path / "x.zarr", modes="a,b,c")
    for name in ("held", "streamed"):
        assert_same_model(tm.open(tmp_path / f"{name}.zarr"), tm.cp(x, 3, max_iter=4, tol=0))
    writers = {line.split()[0] for line in s3_log.read_text().splitlines() if "PUT /data/streamed" in line}
    assert writers == set(ADDRESSES)
