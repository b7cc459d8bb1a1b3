"""An Airflow 3 DAG that runs the nightly job. A retry skips the finished steps and resumes the fit."""

import json
import subprocess
from datetime import datetime, timedelta

from airflow.exceptions import AirflowFailException
from airflow.sdk import dag, task

JOB = "/srv/tensormill/nightly.toml"
EXIT_BAD_INPUT = 2


@dag(schedule="0 2 * * *", start_date=datetime(2025, 1, 1), catchup=False, max_active_runs=1)
def tensormill_nightly() -> None:
    @task(retries=3, retry_delay=timedelta(minutes=5))
    def run_job() -> str:
        line = ["tensormill", "run", JOB, "--json"]
        done = subprocess.run(line, stdout=subprocess.PIPE, text=True, check=False)
        if done.returncode == EXIT_BAD_INPUT:
            raise AirflowFailException(json.loads(done.stdout)["error"])  # Fails without a retry.
        done.check_returncode()
        return json.loads(done.stdout)["run_id"]

    run_job()


tensormill_nightly()
