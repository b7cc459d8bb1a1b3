import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import tensormill as tm
from support import ROOT, assert_same_model

JOBS = ROOT / "jobs"
SWEEPS = 500
FLOWS = """
import json, sys
from prefect_flow import BadInputError, tensormill_job

job, *settings = sys.argv[1:]
record = tensormill_job(job, settings, retry_seconds=0)
try:
    tensormill_job(job, [*settings, "logs=gone.csv"], retry_seconds=0)
except BadInputError as error:
    print(json.dumps([record, str(error)]))
"""


def test_prefect_resumes_a_killed_fit_and_does_not_retry_bad_input(tmp_path):
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith(("PREFECT", "OTEL"))
    }
    environment |= {
        "PYTHONPATH": os.pathsep.join(filter(None, [str(JOBS), os.environ.get("PYTHONPATH")])),
        "PREFECT_HOME": str(tmp_path / "prefect"),
        "PREFECT_SERVER_EPHEMERAL_ENABLED": "true",
        "PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS": "200",
        "PREFECT_SERVER_UI_ENABLED": "false",
        "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
        "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
        "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
        "OTEL_SDK_DISABLED": "true",
        "DO_NOT_TRACK": "1",
    }
    out = tmp_path / "out"
    settings = [f"out={out}", "starts=1", "tol=0", f"max_iter={SWEEPS}", "checkpoint_seconds=0.05"]
    line = [sys.executable, "-c", FLOWS, JOBS / "nightly.toml", *settings]
    with subprocess.Popen(line, env=environment, cwd=tmp_path, stdout=subprocess.PIPE) as flows:
        try:
            while not list(out.glob("model.zarr/checkpoints/*/commits/0*")):
                assert flows.poll() is None
                time.sleep(0.02)
            os.kill(tm.status(out / ".tensormill/runs")["pid"], signal.SIGKILL)
            record, refusal = json.loads(flows.communicate()[0].splitlines()[-1])
        finally:
            flows.terminate()
    tensor, model, *_ = record["steps"]
    assert (tensor["status"], model["result"]["resumed_from"]["sweep"] > 0) == ("skipped", True)
    assert_same_model(tm.open(out / "model.zarr"), tm.cp(out / "mail.zarr", 4, tol=0, max_iter=SWEEPS))
    assert "no file matches" in refusal
    runs = [tm.status(file)["status"] for file in sorted(out.glob(".tensormill/runs/*.json"))]
    assert runs == ["died", "done", "failed"]


@pytest.mark.parametrize(("codes", "attempts"), [([0], 1), ([2], 1), ([137, 1, 0], 3), ([1, 1, 1, 0], 3)])
def test_the_cron_script_retries_only_what_may_succeed(tmp_path, codes, attempts):
    (tmp_path / "codes").write_text("\n".join(map(str, codes)))
    (stub := tmp_path / "tensormill").write_text(
        '#!/bin/sh\necho "$4" >> calls; echo "{}"; exit $(sed -n "$(wc -l < calls)p" codes)'
    )
    stub.chmod(0o755)
    done = cron(tmp_path, "my $(job).toml", cwd=tmp_path)
    assert (tmp_path / "calls").read_text() == "my $(job).toml\n" * attempts
    assert (done.returncode, bool(done.stdout)) == (codes[attempts - 1], codes[attempts - 1] != 0)


def test_the_cron_script_prints_the_error_of_a_real_run(tmp_path):
    done = cron(Path(sys.executable).parent, tmp_path / "gone.toml")
    assert done.returncode == json.loads(done.stdout.splitlines()[1])["exit_code"] == 2


def cron(programs, *arguments, **options):
    environment = os.environ | {"PATH": f"{programs}:{os.environ['PATH']}", "RETRY_SECONDS": "0"}
    return subprocess.run([JOBS / "cron.sh", *arguments], env=environment, capture_output=True, **options)
