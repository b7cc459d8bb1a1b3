"""Errors of remote filesystems, in the shapes that their libraries give them."""

import gzip
import io
import zipfile

import botocore.exceptions as boto
import fsspec
import polars as pl
import pytest
from fsspec.implementations.memory import MemoryFile, MemoryFileSystem
from s3fs.errors import translate_boto_error
from s3fs.utils import FileExpired

import tensormill as tm
from tensormill.store.failures import AccessError, OutageError, remote_error


def error(name, base=Exception, cause=None, **attributes):
    made = type(name, (base,), attributes)(name)
    made.__cause__ = cause
    return made


def s3(code, status):
    response = {"Error": {"Code": code, "Message": code}, "ResponseMetadata": {"HTTPStatusCode": status}}
    return translate_boto_error(boto.ClientError(response, "GetObject"))


REFUSALS = {
    "s3 denied": s3("AccessDenied", 403),
    "s3 token": s3("InvalidToken", 400),
    "s3 no keys": boto.NoCredentialsError(),
    "s3 profile": boto.ProfileNotFound(profile="p"),
    "s3 login": boto.UnauthorizedSSOTokenError(),
    "gcs 403": OSError("Forbidden: b/o\nno storage.objects.get access"),
    "gcs 401": error("HttpError", code=401),
    "gcs refresh": error("NonRetryableError", cause=error("RefreshError", retryable=False)),
    "azure 403": error("HttpResponseError", status_code=403),
    "azure no token": error("ClientAuthenticationError", status_code=None),
    "azure upload": error("RuntimeError", RuntimeError, error("HttpResponseError", status_code=403)),
    "http 403": error("Missing", FileNotFoundError, error("ClientResponseError", status=403)),
}
OUTAGES = {
    "s3 timeout": boto.ReadTimeoutError(endpoint_url="server"),
    "s3 closed": boto.ConnectionClosedError(endpoint_url="server"),
    "s3 503": s3("SlowDown", 503),
    "s3 replaced": FileExpired("log.csv", "tag"),
    "s3 replaced, in other words": s3("PreconditionFailed", 412),
    "gcs 503": error("HttpError", code="503"),
    "gcs token server": error("HttpError", code=401, cause=error("RefreshError", retryable=True)),
    "azure 503": error("HttpResponseError", status_code=503),
    "azure token server": error("ClientAuthenticationError", cause=error("ServiceRequestError")),
    "azure replaced": error("ResourceModifiedError", status_code=412),
    "http 503": error("Missing", FileNotFoundError, error("ClientResponseError", status=503)),
}
ABSENCES = {"s3 404": s3("NoSuchKey", 404), "azure 404": error("ResourceNotFoundError", status_code=404)}


@pytest.mark.parametrize(
    ("errors", "kind"), [(REFUSALS, AccessError), (OUTAGES, OutageError), (ABSENCES, FileNotFoundError)]
)
def test_each_librarys_errors_are_told_apart(errors, kind):
    found = {name: type(remote_error(raised, "place")) for name, raised in errors.items()}
    assert found == dict.fromkeys(errors, kind)


def packed(name):
    content, table = io.BytesIO(), pl.DataFrame({"a": ["x"], "b": ["y"]})
    if name.endswith("parquet"):
        table.write_parquet(content)
    elif name.endswith("zip"):
        with zipfile.ZipFile(content, "w") as archive:
            archive.writestr("log.csv", table.write_csv())
    else:
        return (gzip.compress if name.endswith("gz") else bytes)(table.write_csv().encode())
    return content.getvalue()


@pytest.mark.parametrize("name", ["log.csv", "log.csv.gz", "log.csv.zip", "log.parquet"])
def test_a_failure_of_any_read_of_an_input_keeps_its_meaning(tmp_path, monkeypatch, name):
    fsspec.filesystem("memory").pipe_file(url := f"memory://{tmp_path}/{name}", packed(name))
    reads, failing = [], {}

    def read(file, *args):
        reads.append(file)
        if len(reads) in failing:
            raise failing[len(reads)]
        return io.BytesIO.read(file, *args)

    monkeypatch.setattr(MemoryFile, "read", read, raising=False)
    tm.ingest_table(url, tmp_path / "whole.zarr", modes="a,b", threads=1)
    assert reads
    for number in range(1, len(reads) + 1):
        for raised, kind in ((OUTAGES["s3 timeout"], OutageError), (REFUSALS["azure 403"], AccessError)):
            reads, failing = [], {number: raised}
            with pytest.raises(kind, match=name):
                tm.ingest_table(url, tmp_path / "x.zarr", modes="a,b", threads=1)


def test_a_timeout_on_a_chunk_is_no_damage(tmp_path, monkeypatch):
    x, cat_file = tm.tensor([[1]]).save(f"memory://{tmp_path}/x.zarr"), MemoryFileSystem.cat_file

    def failing(fs, path, **options):
        if "/c/" in path:
            raise OUTAGES["s3 timeout"]
        return cat_file(fs, path, **options)

    monkeypatch.setattr(MemoryFileSystem, "cat_file", failing)
    with pytest.raises(tm.RunError, match="cannot reach"):
        x.to_coo()
