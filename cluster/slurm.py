"""A scheduler here, and a worker in each of several Slurm jobs, until Ctrl-C. Source tls.sh first."""

import argparse
import os
import shlex
import signal
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import dask
from dask_jobqueue import SLURMCluster
from distributed import Security


def parsed_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--host", required=True, help="this machine's address, as compute nodes reach it")
    parser.add_argument("--port", type=int, default=8786)
    parser.add_argument("--jobs", type=int, default=4)
    parser.add_argument("--cores", type=int, default=8, help="per job")
    parser.add_argument("--memory", default="32GiB", help="per job")
    parser.add_argument("--walltime", default="04:00:00")
    parser.add_argument("--queue")
    parser.add_argument("--account")
    parser.add_argument("--print", action="store_true", help="print the job script and submit nothing")
    options = parser.parse_args()
    if not Security().require_encryption:
        parser.error("a cluster of several hosts needs TLS: run `source cluster/tls.sh CERTIFICATES` first")
    return options


def slurm_cluster(options: argparse.Namespace) -> SLURMCluster:
    # Some sites do not hand the submitter's environment to a job.
    settings = sorted(name for name in os.environ if name.startswith("DASK_"))
    prologue = [f"export {name}={shlex.quote(os.environ[name])}" for name in settings]
    private = Path(__file__).resolve().with_name("private.sh")
    port = os.environ.get("DASHBOARD_PORT")
    # Dask's web pages ask for no certificate.
    with dask.config.set({} if port else {"distributed.scheduler.http.routes": []}):
        return SLURMCluster(
            name="tensormill",
            job_name="tensormill",
            queue=options.queue,
            account=options.account,
            walltime=options.walltime,
            cores=options.cores,
            memory=options.memory,
            processes=1,  # Threads share one copy of the factors.
            protocol="tls://",
            security=Security(),
            scheduler_options={
                "host": f"{options.host}:{options.port}",
                "dashboard": bool(port),
                "dashboard_address": f"127.0.0.1:{port or 0}",
            },
            worker_extra_args=["--no-dashboard", "--dashboard-address", "127.0.0.1:0"],
            job_script_prologue=[*prologue, f"source {shlex.quote(str(private))} || exit"],
        )


async def submit(cluster: SLURMCluster, jobs: int) -> None:
    """Submit the jobs, and raise if Slurm refuses them. `scale` alone would only log that."""
    cluster.scale(jobs=jobs)
    await cluster


def main() -> None:
    options = parsed_arguments()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # Leaving the block cancels the jobs.
    with (
        tempfile.TemporaryDirectory(prefix="dask-") as scratch,
        dask.config.set({"temporary-directory": scratch}),
        slurm_cluster(options) as cluster,
    ):
        if options.print:
            print(cluster.job_script())
            return
        try:
            cluster.sync(submit, cluster, options.jobs)
        except RuntimeError as error:
            sys.exit(f"Slurm refused the job: {error}")
        print(cluster.scheduler_address, flush=True)
        with suppress(KeyboardInterrupt):
            signal.pause()


if __name__ == "__main__":
    main()
