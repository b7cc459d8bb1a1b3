"""The TLS recipes of cluster/ are run. Those for Slurm and Kubernetes are checked for form."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import dask
import distributed
import psutil
import pytest
import yaml
from distributed.cli import dask_worker
from tests.remote.processes import RECIPES, as_client, environment, free_port, listening, running, wait_for
from tests.remote.test_local_clusters import JOB, assert_closed_to_others

import tensormill as tm
from support import ROOT, assert_same_model, random_sparse
from tensormill.cli.main import build
from tensormill.engine.execution.connecting import client_of
from tensormill.engine.execution.local_cluster import WORKLOAD_SETTINGS

DENSE = random_sparse((20, 15, 10))
FIT = {"rank": 2, "max_iter": 3, "tol": 0}


def flattened(tree, prefix=""):
    if not isinstance(tree, dict):
        return {prefix[1:]: tree}
    return {key: value for name in tree for key, value in flattened(tree[name], f"{prefix}.{name}").items()}


def test_dask_knows_every_setting():
    ours = flattened(yaml.safe_load((RECIPES / "dask.yaml").read_text()))
    known = flattened(yaml.safe_load(Path(distributed.__file__).with_name("distributed.yaml").read_text()))
    assert ours.keys() - known.keys() == {"distributed.nanny.pre-spawn-environ.MALLOC_MMAP_THRESHOLD_"}
    assert WORKLOAD_SETTINGS.items() <= ours.items()


@pytest.fixture(scope="module")
def hosts(certificates, tmp_path_factory):
    """A scheduler and a worker, each with only the files that docs/clusters.md gives to its role."""
    port, folder = free_port(), tmp_path_factory.mktemp("hosts")
    address, log = f"tls://127.0.0.1:{port}", folder / "log"
    for role in ("scheduler", "worker"):
        (folder / role).mkdir()
        for name in ("ca.pem", f"{role}.pem", f"{role}.key"):
            shutil.copy(certificates / name, folder / role)
    lines = [
        [RECIPES / "scheduler.sh", folder / "scheduler", "127.0.0.1", "--port", port],
        [RECIPES / "worker.sh", folder / "worker", address, "--nthreads", 1, "--host", "127.0.0.1"],
    ]
    with running(lines[0], log, TMPDIR=folder) as scheduler, running(lines[1], log, TMPDIR=folder) as worker:
        wait_for(log, "Registered to")
        yield SimpleNamespace(address=address, log=log, pids=[scheduler.pid, worker.pid])


@pytest.fixture
def tls_address(hosts):
    return hosts.address


def test_the_hosts_are_closed_to_other_users(hosts, certificates):
    sockets = {socket for pid in hosts.pids for socket in listening(psutil.Process(pid))}
    with dask.config.set(as_client(certificates)), closing(client_of(hosts.address)) as client:
        assert_closed_to_others(client, sockets)


def test_a_scratch_folder_that_leads_elsewhere_is_refused(certificates, tmp_path):
    (tmp_path / f"tensormill-dask-{os.getuid()}").symlink_to(tmp_path)
    line = [RECIPES / "worker.sh", certificates, "--help"]
    done = subprocess.run(line, env=environment(TMPDIR=tmp_path), capture_output=True, text=True)
    assert (done.returncode, "a folder of your own" in done.stderr) == (1, True)


def test_a_detached_job_needs_no_key_of_the_client_on_the_worker(hosts, certificates, tmp_path):
    tm.tensor(DENSE).save(tmp_path / "x.zarr")
    (tmp_path / "job.toml").write_text(JOB)
    with dask.config.set(as_client(certificates)):
        record = tm.submit(tmp_path / "job.toml", scheduler=hosts.address)["record"]
    while tm.status(record)["status"] == "running":
        time.sleep(0.05)
    assert tm.status(record)["error"] is None
    assert_same_model(tm.open(tmp_path / "m.zarr"), tm.cp(DENSE, **FIT))
    written = b"".join(file.read_bytes() for file in [*tmp_path.rglob("*"), hosts.log] if file.is_file())
    assert not any(key.read_bytes().splitlines()[1] in written for key in certificates.glob("*.key"))


def test_tls_works_through_the_configuration_of_dask(tls_address, certificates):
    with dask.config.set(as_client(certificates)):
        assert_same_model(tm.cp(DENSE, **FIT, scheduler=tls_address), tm.cp(DENSE, **FIT))


def test_tls_without_the_right_certificates(tls_address, tmp_path, monkeypatch):
    monkeypatch.setattr("tensormill.engine.execution.connecting.CONNECT_SECONDS", 1)
    with pytest.raises(tm.InputError, match="needs TLS certificates"):
        tm.cp(DENSE, 1, scheduler=tls_address)
    with pytest.raises(tm.RunError, match="tls:// address"):
        tm.cp(DENSE, 1, scheduler=tls_address.replace("tls", "tcp"))
    with dask.config.set(as_client(other := tmp_path / "other")):
        with pytest.raises(tm.InputError, match=r"cannot load.*other/ca\.pem"):
            tm.cp(DENSE, 1, scheduler=tls_address)
        subprocess.run([RECIPES / "certificates.sh", other], check=True, capture_output=True)
        with pytest.raises(tm.RunError, match="certificate"):
            tm.cp(DENSE, 1, scheduler=tls_address)


def test_keys_are_private_and_never_replaced(certificates):
    modes = {key.stem: key.stat().st_mode & 0o777 for key in certificates.glob("*.key")}
    assert modes == dict.fromkeys(["scheduler", "worker", "client"], 0o600)
    assert subprocess.run([RECIPES / "certificates.sh", certificates], capture_output=True).returncode


def test_the_slurm_job_script(certificates):
    line = [sys.executable, RECIPES / "slurm.py", "--host=127.0.0.1", "--port=0", "--cores=4", "--print"]
    options = {"env": environment(), "capture_output": True, "text": True}
    assert "needs TLS" in subprocess.run(line, **options).stderr
    with_tls = ["bash", "-c", 'source "$0" "$1" && exec "${@:2}"', RECIPES / "tls.sh", certificates]
    script = subprocess.run([*with_tls, *line], check=True, **options).stdout
    subprocess.run(["bash", "-n"], input=script, text=True, check=True)
    assert "#SBATCH --cpus-per-task=4" in script
    assert "export DASK_CONFIG=" in script
    words = shlex.split(script.strip().splitlines()[-1])
    worker = dask_worker.main.make_context("worker", words[3:]).params
    assert worker["scheduler"].startswith("tls://127.0.0.1:")
    assert (worker["nthreads"], worker["tls_key"]) == (4, str(certificates / "worker.key"))
    assert worker["dashboard_address"] == "127.0.0.1:0"


def test_the_kubernetes_manifests_agree_with_each_other_and_with_the_commands():
    files = [RECIPES / "kubernetes" / name for name in ("cluster.yaml", "fit.yaml")]
    service, *workloads = [document for file in files for document in yaml.safe_load_all(file.read_text())]
    pods = [workload["spec"]["template"] for workload in workloads]
    scheduler, worker, client = [pod["spec"]["containers"][0] for pod in pods]
    for deployment, pod in zip(workloads[:2], pods, strict=False):
        assert deployment["spec"]["selector"]["matchLabels"] == pod["metadata"]["labels"]
    assert service["spec"]["selector"] == pods[0]["metadata"]["labels"]
    address = f"tls://{service['metadata']['name']}:{service['spec']['ports'][0]['port']}"

    flags = dask_worker.main.make_context("worker", [*worker["command"][2:], *worker["args"]]).params
    assert flags["scheduler"] == address
    assert flags["memory_limit"] == worker["resources"]["limits"]["memory"] + "B"
    assert flags["nthreads"] == worker["resources"]["requests"]["cpu"]
    group, name, *arguments = client["args"]
    assert build().commands[group].commands[name].make_context(name, arguments).params["scheduler"] == address

    lines = re.findall(r"^COPY (.+) \S+$", (RECIPES / "kubernetes/Dockerfile").read_text(), re.MULTILINE)
    copied = " ".join(lines).split()
    assert {scheduler["command"][0], worker["command"][0], "cluster/tls.sh"} <= set(copied)
    assert all((ROOT / path).exists() for path in copied)
