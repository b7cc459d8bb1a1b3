"""A Prefect flow that runs a job file. A retry skips the finished steps and resumes the fit.

python jobs/prefect_flow.py JOB.toml [KEY=VALUE ...]
"""

import json
import subprocess
import sys
from typing import Any

from prefect import flow, task
from prefect.cache_policies import NO_CACHE

EXIT_BAD_INPUT, EXIT_STOPPED = 2, 130


class BadInputError(Exception):
    """The job, its settings or its data must change before it can succeed."""


class StoppedError(Exception):
    """The run was cancelled or interrupted on purpose."""


def may_succeed_next_time(_task: Any, _run: Any, state: Any) -> bool:
    return not isinstance(state.result(raise_on_failure=False), BadInputError | StoppedError)


@task(retries=3, retry_condition_fn=may_succeed_next_time, cache_policy=NO_CACHE)
def run_job(job: str, settings: list[str]) -> dict[str, Any]:
    # A process of its own, so that the flow survives a fit that is killed for its memory.
    line = [sys.executable, "-m", "tensormill", "run", "--json", *(f"--set={own}" for own in settings)]
    done = subprocess.run([*line, "--", job], stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode == 0:
        return json.loads(done.stdout)
    message = json.loads(done.stdout or "{}").get("error", f"exit code {done.returncode}")
    raise {EXIT_BAD_INPUT: BadInputError, EXIT_STOPPED: StoppedError}.get(done.returncode, RuntimeError)(
        message
    )


@flow(name="tensormill")
def tensormill_job(job: str, settings: list[str] | None = None, retry_seconds: float = 60) -> dict[str, Any]:
    """Returns the run's record. Prefect stores a flow's parameters, so keep credentials out of them."""
    return run_job.with_options(retry_delay_seconds=retry_seconds)(job, settings or [])


if __name__ == "__main__":
    print(tensormill_job(sys.argv[1], sys.argv[2:])["record"])
