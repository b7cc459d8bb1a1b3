"""Whole commands with inputs, stores and scratch files on an S3 server."""

import gzip
import io
import zipfile

import polars as pl
import pytest

import tensormill as tm
from support import assert_same_model, cells, lose_a_race, on_sweep, random_sparse
from tensormill.store.arrays import StoredArray
from tensormill.store.location import Location

DENSE = random_sparse((12, 9, 7))
FIT = {"rank": 2, "max_iter": 3, "tol": 0}
JOB = """
[[steps]]
name = "tensor"
command = "ingest table"
input = "log.csv"
modes = "a,b,c"
output = "out/x.zarr"

[[steps]]
name = "model"
command = "fit cp"
input = "@tensor"
rank = 2
max_iter = 3
tol = 0
output = "out/m.zarr"

[[steps]]
name = "factors"
command = "export"
input = "@model"
output = "out/factors.csv"
"""


def test_a_glob_of_three_formats_is_ingested(s3, bucket, log_file, tmp_path, where):
    table = pl.read_csv(log_file)
    table[200:].write_parquet(parquet := io.BytesIO())
    files = {
        "log-1.csv": table[:100].write_csv().encode(),
        "log-2.csv.gz": gzip.compress(table[100:200].write_csv().encode()),
        "log-3.parquet": parquet.getvalue(),
        "other.csv": b"a,b,c\nx,y,z\n",
    }
    s3.pipe({f"{bucket}/in/{name}": content for name, content in files.items()})
    x = tm.ingest_table(f"{bucket}/in/log-*", f"{bucket}/x.zarr", modes="a,b,c", **where)
    assert cells(x) == cells(tm.ingest_table(log_file, tmp_path / "x.zarr", modes="a,b,c"))
    assert not [path for path in s3.find(bucket) if "scratch" in path]


def test_folders_made_in_a_console_are_no_files(s3, bucket):
    for key in ("in/", "in/empty/", "in/birds/"):
        s3.call_s3("put_object", Bucket=bucket.removeprefix("s3://"), Key=key, Body=b"")
    s3.pipe_file(f"{bucket}/in/birds/a.txt", b"From: a@b.example\nTo: c@b.example\n\nowl")
    for at, given in enumerate(["in", "in/", "in/*", "in/**"]):
        x = tm.ingest_text(f"{bucket}/{given}", f"{bucket}/{at}.zarr")
        assert (x.shape[1], x.summary["rows_read"]) == (1, 1)
    assert not tm.ingest_mail(f"{bucket}/in", f"{bucket}/m.zarr", by="none").summary["files_skipped"]


def test_text_files_and_an_archive_are_ingested(s3, bucket, where):
    with zipfile.ZipFile(zipped := io.BytesIO(), "w") as archive:
        archive.writestr("z.txt", "owl")
        archive.writestr("y.txt", "elk elk")
    files = {f"{at}.txt": b"fox " * at for at in range(18)}
    files |= {"b.txt.gz": gzip.compress(b"hen"), "c.zip": zipped.getvalue()}
    s3.pipe({f"{bucket}/in/{name}": content for name, content in files.items()})
    x = tm.ingest_text(f"{bucket}/in", f"{bucket}/x.zarr", **where)
    others = {("hen", "b.txt"): 1, ("owl", "c.zip/z.txt"): 1, ("elk", "c.zip/y.txt"): 2}
    assert cells(x) == {("fox", f"{at}.txt"): at for at in range(1, 18)} | others


def test_a_job_file_in_a_bucket_runs_there_and_stores_no_secret(s3, bucket, log_file, tmp_path, where):
    s3.pipe({f"{bucket}/job.toml": JOB.encode(), f"{bucket}/log.csv": log_file.read_bytes()})
    tm.run(f"{bucket}/job.toml", **where)
    model = tm.open(f"{bucket}/out/m.zarr")
    assert_same_model(model, tm.cp(tm.ingest_table(log_file, tmp_path / "x.zarr", modes="a,b,c"), **FIT))
    assert pl.read_csv(s3.cat_file(f"{bucket}/out/factors.csv")).height == 2 * (20 + 15 + 10)
    assert not [path for path, held in s3.cat(s3.find(bucket)).items() if b"dummy-" in held]


@pytest.mark.usefixtures("spread")
def test_a_stopped_fit_resumes(s3, bucket, where):
    def stop(sweep):
        if sweep == 3:
            raise KeyboardInterrupt

    options, sweeps = FIT | {"max_iter": 4}, []
    with on_sweep(stop), pytest.raises(KeyboardInterrupt):
        tm.cp(DENSE, output=f"{bucket}/m.zarr", checkpoint_seconds=0, **options, **where)
    with pytest.raises(tm.DamagedStoreError, match="unfinished"):
        tm.open(f"{bucket}/m.zarr")
    with on_sweep(sweeps.append):
        model = tm.cp(DENSE, output=f"{bucket}/m.zarr", **options, **where)
    assert 1 not in sweeps
    assert_same_model(model, tm.cp(DENSE, **options))
    assert not s3.find(f"{bucket}/m.zarr/checkpoints")


@pytest.mark.parametrize("held_in", ["streamed", "on disk"], indirect=True)
def test_a_fit_streams_through_the_bucket(s3, bucket, where, held_in, requests):
    dense, options = random_sparse((20, 6, 5)), FIT | {"max_iter": 2}
    tm.tensor(dense).save(f"{bucket}/x.zarr")
    model = tm.cp(f"{bucket}/x.zarr", output=f"{bucket}/m.zarr", **options, **where)
    assert any(method == "PUT" and "scratch" in path for method, path, _ in requests())
    assert_same_model(model, tm.cp(dense, **options))
    assert not s3.find(f"{bucket}/m.zarr/checkpoints")


def test_overwriting_leaves_one_generation_and_the_users_files(s3, bucket):
    tm.tensor([[1, 2]]).save(url := f"{bucket}/x[1].zarr")
    s3.pipe_file(f"{url}/notes.txt", b"mine")
    with pytest.raises(tm.OutputExistsError, match="--overwrite"):
        tm.tensor([[3, 4]]).save(url)
    tm.tensor([[3, 4]]).save(url, overwrite=True)
    assert tm.open(url).to_coo()[1].tolist() == [3, 4]
    assert len(s3.ls(f"{url}/generations")) == 2
    assert s3.cat_file(f"{url}/notes.txt") == b"mine"


@pytest.mark.parametrize("folder", ["x.zarr/", "x.zarr/commits/00000001/"])
def test_empty_folders_that_a_console_or_the_server_left_count_for_nothing(s3, bucket, folder):
    s3.call_s3("put_object", Bucket=bucket.removeprefix("s3://"), Key=folder)
    tm.tensor([[1, 2]]).save(f"{bucket}/x.zarr")
    assert tm.open(f"{bucket}/x.zarr").nnz == 2


def test_the_server_itself_refuses_the_second_commit(bucket, requests):
    url = f"{bucket}/x.zarr"
    lose_a_race(url)
    puts = [status for method, path, status in requests() if method == "PUT" and "commits/0" in path]
    assert puts == ["200", "412"]
    assert tm.open(url).to_coo()[1].tolist() == [1, 2]


def test_a_commit_that_is_sent_twice_succeeds(bucket, monkeypatch):
    once = Location.write_new
    monkeypatch.setattr(Location, "write_new", lambda *args: [once(*args), once(*args)])
    tm.tensor([[1, 2]]).save(f"{bucket}/x.zarr")
    assert tm.open(f"{bucket}/x.zarr").nnz == 2


def test_what_others_write_after_a_listing_is_seen(s3, bucket, where):
    s3.pipe_file(f"{bucket}/in/1.tns", b"1 1 1\n")
    tm.ingest_tns(f"{bucket}/in/*.tns", f"{bucket}/x.zarr", **where)
    s3.pipe({f"{bucket}/in/1.tns": b"1 1 1\n2 2 2\n", f"{bucket}/in/2.tns": b"3 3 3\n"})
    x = tm.ingest_tns(f"{bucket}/in/*.tns", f"{bucket}/x.zarr", overwrite=True, **where)
    assert x.to_coo()[1].tolist() == [1, 2, 3]


def test_a_chunk_costs_one_request_and_deleting_is_done_in_bulk(bucket, requests, monkeypatch):
    monkeypatch.setattr("tensormill.store.arrays._CHUNK_ELEMENTS", 1)
    folder = Location.of(f"{bucket}/generation")
    requests()
    array = StoredArray.write(folder, "zeros", DENSE[0, 0] * 0)
    assert [method for method, *_ in requests()] == ["PUT"] * 8
    array.read()
    assert [method for method, *_ in requests()] == ["GET"] * 8
    folder.remove()
    assert [method for method, *_ in requests()] == ["GET", "POST"]


def test_a_grown_and_a_new_object_are_appended(s3, bucket):
    s3.pipe_file(f"{bucket}/in/1.csv", b"a,b\nx,y\n")
    tm.ingest_table(f"{bucket}/in/*.csv", f"{bucket}/x.zarr", modes="a,b")
    s3.pipe({f"{bucket}/in/1.csv": b"a,b\nx,y\nx,y\n", f"{bucket}/in/2.csv": b"a,b\nw,z\n"})
    x = tm.ingest_table(f"{bucket}/in/*.csv", f"{bucket}/x.zarr", modes="a,b", append=True)
    assert cells(x) == {("x", "y"): 2, ("w", "z"): 1}
