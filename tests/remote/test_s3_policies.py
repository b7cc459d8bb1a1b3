"""A server that refuses or fails some requests."""

import json
import time

import pytest
from aiobotocore.client import AioBaseClient
from botocore.exceptions import ClientError

import tensormill as tm
from support import random_sparse
from tensormill.workflow.jobs import read_job
from tensormill.workflow.records import Recorder

FIT = {"rank": 1, "max_iter": 1, "tol": 0}
JOB = 'records = "{}/runs"\nsteps = [{{name = "i", command = "info", input = "x.zarr"}}]'


@pytest.fixture
def intercept(monkeypatch):
    """Takes a function of (operation, key or prefix), which returns the status to fail with, or None."""
    call = AioBaseClient._make_api_call

    def arrange(judge, missing=404):
        def fail(status, operation):
            response = {"Error": {"Code": str(status)}, "ResponseMetadata": {"HTTPStatusCode": status}}
            raise ClientError(response, operation)

        async def judged(client, operation, parameters):
            keys = [item["Key"] for item in parameters.get("Delete", {}).get("Objects", ())]
            for key in keys or [parameters.get("Key", parameters.get("Prefix", ""))]:
                if status := judge(operation, key):
                    fail(status, operation)
            try:
                return await call(client, operation, parameters)
            except ClientError as error:
                if error.response["ResponseMetadata"]["HTTPStatusCode"] == 404:
                    fail(missing, operation)
                raise

        monkeypatch.setattr(AioBaseClient, "_make_api_call", judged)

    return arrange


@pytest.mark.parametrize("missing", [404, 403], ids=["missing keys are named", "missing keys are refused"])
def test_a_policy_for_the_documented_prefixes_is_enough(s3, bucket, intercept, missing):
    def policy(operation, key):
        is_read = operation.startswith(("Get", "Head", "List")) and key.startswith("logs/2024/")
        return None if is_read or key.startswith(("work/x.zarr/", "work/m.zarr/", "tables/")) else 403

    s3.pipe({f"{bucket}/logs/2024/{day}.csv": f"a,b,c\nx,y,{day}\n".encode() for day in (1, 2)})
    intercept(policy, missing)
    for source in ("logs/2024/*.csv", "logs/2024"):
        x = tm.ingest_table(f"{bucket}/{source}", f"{bucket}/work/x.zarr", modes="a,b,c", overwrite=True)
        assert x.nnz == 2
    tm.cp(f"{bucket}/work/x.zarr", output=f"{bucket}/work/m.zarr", **FIT)
    assert tm.export(f"{bucket}/work/m.zarr", f"{bucket}/tables/factors.csv")["rows"] == 4
    assert s3.ls(f"{bucket}/tables") == [f"{bucket[5:]}/tables/factors.csv"]
    for attempt in (lambda: x.save(f"{bucket}/work/other.zarr"), lambda: tm.open(f"{bucket}/x.zarr")):
        with pytest.raises(tm.InputError, match="no access to"):
            attempt()


def test_a_store_that_may_be_listed_and_not_read_is_not_taken_for_missing(bucket, intercept):
    tm.tensor([[1]]).save(url := f"{bucket}/x.zarr")
    intercept(lambda operation, _: None if operation.startswith("List") else 403)
    with pytest.raises(tm.InputError, match="no access to"):
        tm.open(url)


@pytest.mark.parametrize("work", ["fit", "ingest"])
def test_an_outage_after_the_commit_fails_nothing(bucket, intercept, log_file, tmp_path, work):
    def outage(operation, key):
        if committed:
            return 503
        if operation == "PutObject" and key.startswith("out.zarr/commits/0"):
            committed.append(key)
        return None

    url, committed = f"{bucket}/out.zarr", []
    intercept(outage)
    if work == "fit":
        result = tm.cp(random_sparse((3, 3, 3)), output=url, scratch=f"{bucket}/scratch", **FIT)
    else:
        result = tm.ingest_table(log_file, url, modes="a,b,c")
    assert committed.pop()
    assert json.loads(json.dumps(tm.info(result))) == tm.info(url)


def test_a_heartbeat_outlasts_failed_requests(bucket, intercept, tmp_path, monkeypatch):
    def two_failures(operation, _):
        puts.extend([operation] if operation == "PutObject" else [])
        return 503 if len(puts) in (2, 3) else None

    puts = []
    monkeypatch.setattr("tensormill.workflow.records.HEARTBEAT_SECONDS", 0.01)
    (tmp_path / "job.toml").write_text(JOB.format(bucket))
    intercept(two_failures)
    with Recorder(read_job(tmp_path / "job.toml", {}), "run").running():
        while len(puts) < 4:
            time.sleep(0.01)
    assert tm.status(f"{bucket}/runs/run.json")["status"] == "done"


def test_a_job_outlasts_its_record(bucket, intercept, tmp_path):
    tm.tensor([[1]]).save(tmp_path / "x.zarr")
    (tmp_path / "job.toml").write_text(JOB.format(bucket))
    puts = iter([None])
    intercept(lambda operation, _: next(puts, 503) if operation == "PutObject" else None)
    with pytest.warns(tm.TensormillWarning, match="its record does not say so"):
        assert tm.run(tmp_path / "job.toml")["status"] == "done"
