"""Parquet as Spark, Hive, DuckDB and Delta Lake write it."""

import shutil
import sys
import uuid
from datetime import UTC, datetime
from decimal import Decimal

import fsspec
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake

import tensormill as tm
from support import cells

LATE = datetime(2024, 1, 2, 3, tzinfo=UTC)
"""It is still the first of January in America."""


@pytest.fixture
def parquet(tmp_path):
    def parquet(columns, name="log.parquet", **options):
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table(columns), path, **options)
        return path

    return parquet


def zoned(zone):
    return {"u": ["ann"], "t": pa.array([LATE], pa.timestamp("us", zone))}


def test_int96_times_are_instants_of_any_year(parquet, ingest):
    times = pa.array([LATE.replace(tzinfo=None)] * 9 + [datetime(9999, 6, 1)], pa.timestamp("us"))
    file = parquet({"u": ["ann"] * 10, "t": times}, use_deprecated_int96_timestamps=True, store_schema=False)
    x = ingest("table", file, modes="u,t:day", timezone="America/Chicago")
    assert cells(x) == {("ann", "2024-01-01"): 9}
    assert x.summary["far_dates"] == [{"mode": "t", "date": "9999-05-31", "rows": 1}]


def test_an_end_of_time_marker_is_no_date(parquet, ingest):
    file = parquet({"u": ["a", "b"], "t": pa.array([0, 2**63 - 1], pa.timestamp("ms"))})
    x = ingest("table", file, modes="u,t:year", skip_bad_rows=True)
    assert (cells(x), x.summary["rows_skipped"]) == ({("a", "1970"): 1}, {"not a date or time": 1})
    with pytest.raises(tm.InputError, match="row 2: not a date"):
        ingest("table", file, modes="u,t:year")


@pytest.mark.parametrize(
    ("zone", "option", "hour"),
    [
        ("America/New_York", None, "2024-01-01T22"),
        ("-03:30", None, "2024-01-01T23"),
        ("UTC", None, "2024-01-02T03"),
        ("America/New_York", "UTC", "2024-01-02T03"),
    ],
)
def test_times_are_binned_in_the_zone_that_their_column_states(parquet, ingest, zone, option, hour):
    x = ingest("table", parquet(zoned(zone)), modes="u,t:hour", timezone=option, drop_repeats=True)
    assert cells(x) == {("ann", hour): 1}
    assert x.data.recipe.stored["timezone"] == (option or zone)


def test_documents_are_binned_in_their_zone_too(parquet, ingest):
    x = ingest("text", parquet(zoned("America/New_York")), text="u", by="t:day")
    assert list(x.labels[2]) == ["2024-01-01"]


def test_two_zones_need_a_choice(parquet, ingest):
    files = [parquet(zoned(zone), f"{at}.parquet") for at, zone in enumerate(["Asia/Tokyo", "America/Lima"])]
    with pytest.raises(tm.InputError, match=r"Asia/Tokyo in .*0\.parquet and America/Lima.*--timezone"):
        ingest("table", files, modes="u,t:day")
    assert cells(ingest("table", files, modes="u,t:day", timezone="America/Lima")) == {
        ("ann", "2024-01-01"): 2
    }


@pytest.mark.parametrize(("first", "day"), [("UTC", "2024-01-02"), ("America/Lima", "2024-01-01")])
def test_an_append_keeps_the_zone_of_its_tensor(parquet, tmp_path, first, day):
    for at, zone in enumerate([first, "America/New_York"]):
        x = tm.ingest_table(
            parquet(zoned(zone), f"{at}.parquet"), tmp_path / "x.zarr", modes="u,t:day", append=True
        )
    assert cells(x) == {("ann", day): 2}


@pytest.mark.parametrize("kind", [pa.uuid(), pa.binary(16)])
def test_uuids_are_labelled_as_they_are_written(parquet, ingest, kind):
    ids = [uuid.UUID(int=2**127 + 255), None, uuid.UUID(int=2**128 - 1)]
    file = parquet({"id": pa.array([one and one.bytes for one in ids], kind), "p": ["x", "y", "z"]})
    x = ingest("table", file, modes="id,p")
    assert cells(x) == {(str(ids[0]), "x"): 1, (str(ids[2]), "z"): 1}
    assert x.summary["rows_skipped"] == {"no id": 1}


def test_whole_decimals_are_labelled_as_integers(parquet, ingest):
    ids = pa.array(map(Decimal, ["17", "0", "-300", "2.5"]), pa.decimal128(38, 9))
    x = ingest("table", parquet({"id": ids, "p": ["x"] * 4}), modes="id,p")
    assert list(x.labels[0]) == ["-300", "0", "2.500000000", "17"]


def test_partition_folders_are_columns(parquet, write, ingest, tmp_path, where):
    parquet({"u": ["ann", "ann"]}, "log/site=a%2Fb/day=2024-01-02/0.parquet")
    parquet({"u": ["bo"]}, "log/site=__HIVE_DEFAULT_PARTITION__/day=2024-01-02/0.parquet")
    write("log/site=c/day=2024-01-03/0.csv", "u,n\ncy,1\n")
    write("log/site=c/day=2024-01-03/1.jsonl", '{"u": "cy"}\n')
    x = ingest("table", tmp_path / "log", modes="u,Site,day:day", **where)
    assert cells(x) == {("ann", "a/b", "2024-01-02"): 2, ("cy", "c", "2024-01-03"): 2}
    assert x.summary["rows_skipped"] == {"no Site": 1}
    only_folders = ingest("table", tmp_path / "log/site=a%2Fb", modes="site,day")
    assert cells(only_folders) == {("a/b", "2024-01-02"): 2}


def test_a_column_of_the_file_comes_before_a_folder(parquet, write, ingest, tmp_path):
    parquet({"u": ["ann"], "t": ["2024-01-05"]}, "log/t=2024/0.parquet")
    write("log/t=2024/1.csv", "u,t\nann,2024-01-05\n")
    assert cells(ingest("table", tmp_path / "log", modes="u,t:day")) == {("ann", "2024-01-05"): 2}


def test_the_same_bytes_in_another_partition_are_other_rows(parquet, tmp_path):
    for day in ("mon", "tue"):
        file = parquet({"u": ["ann"]}, f"log/day={day}/0.parquet")
        x = tm.ingest_table(file, tmp_path / "x.zarr", modes="u,day", append=True)
        file.unlink()
    assert cells(x) == {("ann", "mon"): 1, ("ann", "tue"): 1}


@pytest.fixture
def lake(tmp_path):
    """Two appends of three rows each."""
    for users in (["ann", "bo", "cy"], ["ann", "dee", "eve"]):
        rows = pa.table({"u": users, "site": ["a b", "a b", "c"]})
        write_deltalake(tmp_path / "lake", rows, mode="append", partition_by=["site"])
    return tmp_path / "lake"


CURRENT = {("ann", "a b"): 2, ("cy", "c"): 1, ("dee", "a b"): 1, ("eve", "c"): 1}


def tidy(lake):
    DeltaTable(lake).delete("u = 'bo'")
    DeltaTable(lake).create_checkpoint()
    DeltaTable(lake).optimize.compact()


def test_only_the_current_files_of_a_delta_table_are_read(lake, ingest):
    tidy(lake)
    for given in (lake, lake / "**/*.parquet", sorted(lake.glob("site=*"))):
        assert cells(ingest("table", given, modes="u,site")) == CURRENT
    assert ingest("text", lake, text="u", by="site").summary["rows_read"] == 5
    (memory := fsspec.filesystem("memory")).put(str(lake), "/lake", recursive=True)
    try:
        assert cells(ingest("table", "memory://lake", modes="u,site")) == CURRENT
    finally:
        memory.rm("/lake", recursive=True)


def test_an_append_follows_a_delta_table(lake, tmp_path):
    def append():
        return tm.ingest_table(lake, tmp_path / "x.zarr", modes="u,site", append=True)

    assert append().summary["rows_read"] == 6
    tidy(lake)
    x = append()
    assert (cells(x), x.summary["rows_removed"], x.summary["files"]) == (CURRENT, 1, 2)
    assert cells(append()) == CURRENT


def test_a_table_whose_current_rows_are_unknown_is_refused(lake, parquet, write, ingest, monkeypatch):
    write("ice/metadata/v1.metadata.json", "{}")
    with pytest.raises(tm.InputError, match="is an Iceberg table"):
        ingest("table", parquet({"u": ["ann"]}, "ice/data/site=a/0.parquet"), modes="u,site")
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "deltalake", None)
        with pytest.raises(tm.InputError, match='extra "delta"'):
            ingest("table", lake, modes="u,site")
    shutil.rmtree(lake / "site=c")
    with pytest.raises(tm.InputError, match="lacks"):
        ingest("table", lake, modes="u,site")
    next(lake.glob("_delta_log/*1.json")).write_text("{")
    with pytest.raises(tm.InputError, match="cannot read the log"):
        ingest("table", lake, modes="u,site")


def test_an_append_of_one_partition_leaves_the_rows_of_the_others(lake, tmp_path):
    def append(files):
        return tm.ingest_table(files, tmp_path / "x.zarr", modes="u,site", append=True)

    before = cells(append(lake))
    DeltaTable(lake).optimize.compact()
    for user in ("fay", "gus"):
        write_deltalake(lake, pa.table({"u": [user], "site": ["d"]}), mode="append", partition_by=["site"])
    x = append(lake / "site=d")
    expected = before | {("fay", "d"): 1, ("gus", "d"): 1}
    assert (cells(x), x.summary["rows_removed"]) == (expected, 0)
    compacted = set(lake.glob("site=c/*"))
    write_deltalake(lake, pa.table({"u": ["hal"], "site": ["c"]}), mode="append", partition_by=["site"])
    with pytest.raises(tm.InputError, match=r"give all of .*site=c, or the whole table"):
        append(list(set(lake.glob("site=c/*")) - compacted))
    assert cells(append(lake / "site=c")) == cells(append(lake)) == expected | {("hal", "c"): 1}


def test_a_file_that_is_moved_into_a_partition_counts_once(parquet, tmp_path):
    file = parquet({"u": ["ann"], "p": ["x"]})
    tm.ingest_table(file, tmp_path / "x.zarr", modes="u,p")
    (folder := tmp_path / "archive/day=mon").mkdir(parents=True)
    x = tm.ingest_table(file.rename(folder / file.name), tmp_path / "x.zarr", modes="u,p", append=True)
    assert cells(x) == {("ann", "x"): 1}


def test_notes_on_a_folder_do_not_make_it_an_iceberg_table(parquet, write, ingest):
    write("set/metadata/users.metadata.json", "{}")
    file = parquet({"u": ["ann"], "p": ["x"]}, "set/data/0.parquet")
    assert cells(ingest("table", file, modes="u,p")) == {("ann", "x"): 1}
