import os
import urllib.request

import pytest
from s3fs import S3FileSystem
from tests.remote.processes import free_port

import tensormill as tm

COMMANDS = [
    "ingest table {log} --modes a,b,c -o {bucket}/new.zarr",
    "ingest table {bucket}/*.csv --modes a,b,c -o {folder}/new.zarr",
    "fit cp {folder}/x.zarr --rank 1 -o {bucket}/m.zarr",
    "export {folder}/x.zarr -o {bucket}/x.csv",
    "info {bucket}/x.zarr",
]


@pytest.fixture(params=COMMANDS)
def run_on(request, cli, log_file, tmp_path):
    """Runs each kind of command against a bucket, with a new connection."""
    tm.tensor([[1, 2]]).save(tmp_path / "x.zarr")

    def run(bucket):
        S3FileSystem.clear_instance_cache()
        result = cli(request.param.format(log=log_file, bucket=bucket, folder=tmp_path) + " --json")
        assert "hunter2" not in result.text
        assert "Traceback" not in result.text
        return result

    yield run
    S3FileSystem.clear_instance_cache()


@pytest.fixture
def unknown_key(bucket):
    """Makes the server check keys. It knows none."""

    def unchecked_requests(count):
        urllib.request.urlopen(
            urllib.request.Request(
                f"{os.environ['AWS_ENDPOINT_URL']}/moto-api/reset-auth", count, {"Content-Type": "text/plain"}
            )
        ).close()

    unchecked_requests(b"0")
    yield
    unchecked_requests(b"inf")


def test_a_missing_bucket_is_named_and_not_made(s3, run_on):
    result = run_on("s3://misspelt")
    assert (result.code, "s3://misspelt" in result.text) == (2, True), result.text
    assert not s3.exists("misspelt")


@pytest.mark.usefixtures("unknown_key")
def test_wrong_credentials(bucket, run_on):
    result = run_on(bucket)
    assert (result.code, f"no access to {bucket}" in result.text) == (2, True), result.text


def test_no_credentials(bucket, run_on, monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    result = run_on(bucket)
    assert (result.code, "check the credentials" in result.text) == (2, True), result.text


def test_credentials_in_the_url_are_refused(s3, run_on):
    result = run_on("s3://key:hunter2/+@bucket")
    assert (result.code, "belong in the environment" in result.text) == (2, True), result.text


def test_an_unreachable_endpoint(run_on, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    result = run_on("s3://bucket")
    assert (result.code, "cannot reach s3://bucket" in result.text) == (1, True), result.text


def test_a_failed_run_leaves_an_empty_bucket_as_it_was(s3, bucket, tmp_path, requests):
    (bad := tmp_path / "bad.tns").write_text("1 1 1\n1 2 nan\n")
    with pytest.raises(tm.InputError, match="line 2"):
        tm.ingest_tns(bad, bucket)
    assert s3.ls(bucket) == []
    assert "DELETE" not in [method for method, path, _ in requests() if path.count("/") == 1]


@pytest.mark.parametrize("damage", ["missing", "cut"])
def test_a_damaged_chunk_is_named(s3, bucket, where, damage):
    tm.tensor([[[1, 2], [3, 4]]]).save(url := f"{bucket}/x.zarr")
    (chunk,) = s3.glob(f"{url}/**/values/c/0")
    s3.rm_file(chunk) if damage == "missing" else s3.pipe_file(chunk, s3.cat_file(chunk)[:-5])
    with pytest.raises(tm.DamagedStoreError, match=chunk):
        tm.cp(url, 1, output=f"{bucket}/m.zarr", **where)
    assert not s3.find(f"{bucket}/m.zarr")
