"""An Airflow 3 DAG that runs the nightly job. A retry skips the finished steps and resumes the fit."""

import json
import subprocess
from datetime import datetime, timedelta

from airflow.sdk import dag, task
from airflow.sdk.exceptions import AirflowFailException

JOB = "/srv/tensormill/nightly.toml"
EXIT_BAD_INPUT, EXIT_STOPPED = 2, 130
STANDARD_OUTPUT = 1


@dag(schedule="0 2 * * *", start_date=datetime(2025, 1, 1), catchup=False, max_active_runs=1)
def tensormill_nightly() -> None:
    @task(retries=3, retry_delay=timedelta(minutes=5))
    def run_job() -> str:
        line = ["tensormill", "run", JOB, "--json"]
        # Airflow would log each line of progress on standard error as an error.
        done = subprocess.run(line, stdout=subprocess.PIPE, stderr=STANDARD_OUTPUT, text=True, check=False)
        if done.returncode in (EXIT_BAD_INPUT, EXIT_STOPPED):
            raise AirflowFailException(json.loads(done.stdout)["error"])  # Fails without a retry.
        done.check_returncode()
        return json.loads(done.stdout)["run_id"]

    run_job()


tensormill_nightly()
