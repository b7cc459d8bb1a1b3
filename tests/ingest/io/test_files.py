"""Formats, compression, many files and pipes."""

import bz2
import gzip
import io
import json
import lzma
import os
import threading
import zipfile
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet
import pytest

import tensormill as tm
from support import cells, command

ROWS = [
    {"who": f"{n % 7:03}", "what": n % 3, "time": f"2001-05-{n % 9 + 1:02}", "n": n + 1} for n in range(63)
]
CELLS = {(row["who"], str(row["what"]), row["time"]): row["n"] for row in ROWS}


def parquet(columns, **options):
    stream = io.BytesIO()
    pyarrow.parquet.write_table(pa.table(columns), stream, **options)
    return stream.getvalue()


def zipped(*contents):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for number, content in enumerate(contents):
            archive.writestr(f"part{number}", content)
    return stream.getvalue()


FORMATS = {
    "csv": "".join(",".join(map(str, row)) + "\n" for row in [ROWS[0], *(r.values() for r in ROWS)]).encode(),
    "jsonl": "".join(json.dumps(row) + "\n" for row in ROWS).encode(),
    "parquet": parquet(pa.Table.from_pylist(ROWS), row_group_size=10),
}
COMPRESSORS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": lambda data: pa.compress(data, "zstd", asbytes=True),
    "lz4": lambda data: pa.compress(data, "lz4", asbytes=True),
    "zip": zipped,
}


def read(ingest, files, **options):
    return cells(ingest("table", files, modes="who,what,time:day", value="n", **options))


@pytest.mark.parametrize("kind", FORMATS)
def test_formats_agree_by_extension_content_or_option(write, ingest, cut, where, kind):
    cut(700, 20)
    assert read(ingest, write(f"log.{kind.upper()}", FORMATS[kind]), **where) == CELLS
    assert read(ingest, write("part-0.gz", gzip.compress(FORMATS[kind]))) == CELLS
    assert read(ingest, write("log.json", FORMATS[kind]), format=kind) == CELLS


@pytest.mark.parametrize("compression", COMPRESSORS)
def test_compressed_files_are_read_whole_or_not_at_all(write, ingest, compression):
    compress, text = COMPRESSORS[compression], FORMATS["csv"]
    packed = compress(text) if compression == "zip" else compress(text[:500]) + compress(text[500:])
    assert read(ingest, write(f"log.csv.{compression}", packed)) == CELLS
    with pytest.raises(tm.InputError, match=f"cannot read .*cut.csv.{compression}"):
        read(ingest, write(f"cut.csv.{compression}", packed[:-30]))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("two.zip", zipped("a", "b"), "holds 2 files"),
        ("book.ods", zipped("a"), "save the sheet as CSV"),
        ("book.xlsx", zipped("a"), "as a workbook"),
        ("logs.tar.gz", gzip.compress(b"a"), "unpack it"),
        ("cut.parquet", FORMATS["parquet"][:-9], "as Parquet"),
        ("array.json", "[[1, 2], [3, 4]]", "line 1: neither JSON Lines nor an array of JSON objects"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_files_that_cannot_be_read(write, ingest, name, content, message):
    with pytest.raises(tm.InputError, match=f"{name}.*{message}"):
        read(ingest, write(name, content))


@pytest.mark.parametrize(("reader", "options"), [("table", {"modes": "1,2"}), ("matrix", {}), ("text", {})])
def test_a_file_that_unpacks_without_end_is_stopped(write, ingest, monkeypatch, reader, options):
    monkeypatch.setattr("tensormill.ingest.io.files.FREE_BYTES", 1000)
    with pytest.raises(tm.InputError, match=r"bomb\.csv\.gz unpacks to more than 200 times"):
        ingest(reader, write("bomb.csv.gz", gzip.compress(b"1,2\n" * 500_000)), **options)


def test_many_files_of_mixed_forms(write, ingest, tmp_path):
    write("logs/2001-05-01.csv", "a,b\nx,1\n")
    write("logs/2001-05-02.csv", "")
    write("logs/2001-05-03.tsv.gz", gzip.compress(b"B\tA\n1\tx\n"))
    write("logs/2001-05-04.jsonl", '{"a": "y", "b": 1}\n')
    expected = {("x", "1", "2001-05-01"): 1, ("x", "1", "2001-05-03"): 1, ("y", "1", "2001-05-04"): 1}
    for files in (tmp_path / "logs", [tmp_path / "logs/*", tmp_path / "logs/*.csv"]):
        x = ingest("table", files, modes="a,b,@file:day")
        assert (cells(x), x.shape, x.summary["files"]) == (expected, (2, 1, 4), 4)


def test_files_of_one_name_are_told_apart_by_their_folders(write, ingest):
    x = ingest("table", [write(f"{site}/log.csv", "a\nx\n") for site in ("east", "west")], modes="a,@file")
    assert list(x.labels["file"]) == ["east/log.csv", "west/log.csv"]


@pytest.mark.parametrize("kind", FORMATS)
def test_a_named_pipe_is_read_once(ingest, tmp_path, where, kind):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[FORMATS[kind]], daemon=True).start()
    assert read(ingest, pipe, **where) == CELLS


def test_standard_input_is_the_callers_and_not_a_workers(write, tmp_path, cluster):
    options = ["--modes", "a,@file", "--scheduler", cluster.scheduler_address, "-o", tmp_path / "x.zarr"]
    done = command("ingest", "table", write("log.csv", "a\nx\n"), "/dev/stdin", *options, input="a\ny\n")
    assert done.returncode == 0, done.stderr
    assert cells(tm.open(tmp_path / "x.zarr")) == {("x", "log"): 1, ("y", "stdin"): 1}


@pytest.mark.parametrize(
    ("column", "label"),
    [
        (pa.array([7.0, None]), "7"),
        (pa.array([2**64 - 1, None], pa.uint64()), str(2**64 - 1)),
        (pa.array([b"ann", None]), "ann"),
        (pa.array(["007", None]).dictionary_encode(), "007"),
        (pa.array([True, None]), "true"),
        (pa.array([date(2001, 5, 14), None]), "2001-05-14"),
    ],
)
def test_parquet_types_as_labels(table, column, label):
    x = table(
        parquet({"a": column, "b": ["k", "k"], "v": [Decimal("1.5")] * 2}), "a,b", "x.parquet", value="v"
    )
    assert (cells(x), x.summary["rows_skipped"]) == ({(label, "k"): 1.5}, {"no a": 1})


@pytest.mark.parametrize(
    ("column", "day"),
    [
        (pa.array([datetime(2001, 5, 14, 2, tzinfo=UTC)], pa.timestamp("ns", "Asia/Tokyo")), "2001-05-13"),
        (pa.array([datetime(2001, 5, 14, 2)], pa.timestamp("ms")), "2001-05-14"),
        (pa.array([date(2001, 5, 14)]), "2001-05-14"),
        (pa.array([20010514], pa.int32()), "2001-05-14"),
        (pa.array([989805600.5]), "2001-05-13"),
    ],
)
def test_parquet_types_as_times(table, column, day):
    x = table(parquet({"a": ["k"], "t": column}), "a,t:day", "x.parquet", timezone="America/Chicago")
    assert cells(x) == {("k", day): 1}


@pytest.mark.parametrize(
    ("column", "options", "message"),
    [
        (pa.array([[1]]), {"modes": "a,c"}, "c holds lists or objects"),
        (pa.array([b"\xff"], pa.binary(1)), {"modes": "a,c"}, "row 1: c holds .*, not labels"),
        (pa.array([1], pa.duration("s")), {"modes": "a,c:day"}, "row 1: c holds .*, not times"),
        (pa.array([date(2001, 1, 1)]), {"modes": "a,@file", "value": "c"}, "row 1: c holds .*, not numbers"),
    ],
)
def test_parquet_types_that_do_not_fit(table, column, options, message):
    with pytest.raises(tm.InputError, match=message):
        table(parquet({"a": ["k"], "c": column}), name="x.parquet", **options)


@pytest.mark.parametrize(
    ("given", "label"),
    [
        ("7", "7"),
        ("7.0", "7"),
        ("2.5", "2.5"),
        ("true", "true"),
        ('"\\u00e9"', "é"),
        *((str(10**n + 1),) * 2 for n in (18, 19, 30)),
    ],
)
def test_json_values_as_labels(table, given, label):
    assert cells(table(f'{{"a": {given}, "b": "k"}}\n', "a,b", "x.jsonl")) == {(label, "k"): 1}


GOOD = '{"a": "x", "b": "y"}\n'


@pytest.mark.parametrize(
    "line",
    [
        "[1, 2]",
        "null",
        "5",
        '"text"',
        "{broken",
        '{"a": 1e400}',
        '{"a": "x"',
        GOOD.strip() * 2,
        GOOD.strip() + ",",
    ],
)
def test_a_line_that_is_not_one_json_object(table, line):
    text = GOOD * 1200 + "\n" + line + "\n" + GOOD
    with pytest.raises(tm.InputError, match=r"x.jsonl, line 1202: not a JSON object"):
        table(text, "a,b", "x.jsonl")
    x = table(text, "a,b", "x.jsonl", skip_bad_rows=True)
    assert (cells(x), x.summary["rows_skipped"]) == ({("x", "y"): 1201}, {"not a JSON object": 1})


@pytest.mark.parametrize("above", [0, 1200])
@pytest.mark.parametrize("value", ['["p", "q"]', '{"p": 1}'])
def test_a_json_list_is_not_a_label(table, above, value):
    with pytest.raises(tm.InputError, match=f"line {above + 1}: .*holds lists or objects"):
        table(GOOD * above + f'{{"a": "x", "b": {value}}}\n', "a,b", "x.jsonl")


def test_json_text_that_looks_like_a_list_is_a_label(table):
    assert cells(table('{"a": "[deleted]", "b": "{}"}\n', "a,b", "x.jsonl")) == {("[deleted]", "{}"): 1}


def test_json_as_python_writes_it(table):
    rows = [{"a": "x", "b": "NaN", "c": float("nan")}, {"a": "x", "b": float("nan")}, {"a": "x"}]
    x = table("".join(json.dumps(row) + "\n" for row in rows), "a,b", "x.jsonl")
    assert (cells(x), x.summary["rows_skipped"]) == ({("x", "NaN"): 1}, {"no b": 2})


@pytest.mark.parametrize("above", [0, 1])
def test_deep_json_is_refused(table, above):
    with pytest.raises(tm.InputError, match=f"line {above + 1}: nested more than 100 deep"):
        table(GOOD * above + '{"c": ' + "[" * 50_000 + "]" * 50_000 + "}\n", "a,b", "x.jsonl")
