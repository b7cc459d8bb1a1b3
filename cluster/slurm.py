"""A scheduler here, and a worker in each of several Slurm jobs, until Ctrl-C. Source tls.sh first."""

import argparse
import os
import shlex
import signal
import sys
from contextlib import suppress

from dask_jobqueue import SLURMCluster
from distributed import Security


def main() -> None:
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

    settings = sorted(name for name in os.environ if name.startswith("DASK_"))
    with SLURMCluster(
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
        scheduler_options={"host": f"{options.host}:{options.port}", "dashboard_address": "127.0.0.1:0"},
        worker_extra_args=["--dashboard-address", "127.0.0.1:0"],
        # Some sites do not hand the submitter's environment to a job.
        job_script_prologue=[f"export {name}={shlex.quote(os.environ[name])}" for name in settings],
    ) as cluster:
        if options.print:
            print(cluster.job_script())
            return
        signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # Leaving the block cancels the jobs.
        cluster.scale(jobs=options.jobs)
        print(cluster.scheduler_address, flush=True)
        with suppress(KeyboardInterrupt):
            signal.pause()


if __name__ == "__main__":
    main()
