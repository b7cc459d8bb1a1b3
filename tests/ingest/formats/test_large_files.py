"""Large files have compiled parsers, which must change nothing but the time."""

import tracemalloc

import numpy as np
import pytest

import tensormill as tm
from support import cells
from tensormill.kernels import integer_lines, text_fields

READERS = {
    "table": lambda file, out: tm.ingest_table(file, out, modes="1,2,3:day", value="4"),
    "tns": lambda file, out: tm.ingest_tns(file, out),
}


@pytest.fixture
def compiled(monkeypatch):
    """Call it to turn the parser on; it returns the list of the parser's results."""
    monkeypatch.setattr("tensormill.ingest.io.text_files.READ_BYTES", 20_000)
    parse, results = integer_lines.parse_integer_lines, []

    def recording(*args):
        results.append(parse(*args))
        return results[-1]

    monkeypatch.setattr(integer_lines, "parse_integer_lines", recording)
    return lambda: monkeypatch.setattr("tensormill.ingest.formats.delimited.COMPILED_BYTES", 0) or results


def write(file, reader, odd_line):
    first = 1_600_000_000 if reader == "table" else 1
    rows = np.random.default_rng(0).integers([1, 1, first, 1], [30, 30, first + 400_000, 5], (6000, 4))
    lines = [" ".join(map(str, row)) for row in rows]
    lines[4000] = odd_line.format(first)
    file.write_text("\n".join(lines) + "\n")


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize(
    "odd_line", ["7 7 {} 1", "007 7 {} 1", "7 7 {} -2.5", "# a comment", "", "7  7 {} 1"]
)
def test_the_tensor_is_the_same(reader, odd_line, compiled, tmp_path):
    write(file := tmp_path / "x.txt", reader, odd_line)
    plain, results = READERS[reader](file, tmp_path / "plain.zarr"), compiled()
    fast = READERS[reader](file, tmp_path / "fast.zarr")
    assert any(result is not None for result in results)
    assert (cells(fast), fast.summary) == (cells(plain), plain.summary)


@pytest.mark.parametrize("odd_line", ["7 7 {}", "7 99999999999 {} 1"])
def test_an_error_names_its_line(odd_line, compiled, tmp_path):
    write(file := tmp_path / "x.tns", "tns", odd_line)
    compiled()
    with pytest.raises(tm.InputError, match=r"x\.tns, line 4001"):
        tm.ingest_tns(file, tmp_path / "x.zarr")


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_log_of_text_is_the_same(newline, compiled, ingest, monkeypatch, tmp_path):
    lines = [
        f"user{at % 97}@example.org,x,{at % 13},2001-05-{at % 28 + 1:02}T10:00:00,2" for at in range(6000)
    ]
    lines[500::600] = [
        *(
            "",
            ",,,,",
            "from,note,to,time,n",
            "too,short",
            '"a,b",x,1,2001-05-01,1',
            " é ,,007,2001-05-01,0x10",
        ),
        *("\ufeffa,x,1,14 May 2001,1", "a,x,1,never,1", "a,x,1,2001-05-01,1.5", ",x,1,2001-05-01, 3"),
    ]
    (file := tmp_path / "x.csv").write_text("\n".join(["from,note,to,time,n", *lines]), newline=newline)
    options = {"modes": "from,to,time:day", "value": "n", "skip_bad_rows": True}
    plain, split, calls = ingest("table", file, **options), text_fields.split_lines, []
    compiled()
    monkeypatch.setattr(text_fields, "split_lines", lambda *args: calls.append(split(*args)) or calls[-1])
    fast = ingest("table", file, **options)
    assert any(calls)
    assert (cells(fast), fast.summary) == (cells(plain), plain.summary)


def test_a_wide_table_takes_no_room_for_each_column(compiled, ingest, tmp_path):
    (file := tmp_path / "x.txt").write_text((" ".join(["abcdefg"] * 5000) + "\n") * 8)
    compiled()
    ingest("table", file, modes="1,2")  # Loading Numba is not to be counted.
    tracemalloc.start()
    try:
        assert ingest("table", file, modes="1,2").nnz == 1
        assert tracemalloc.get_traced_memory()[1] < 100e6  # Room for each would be 200 MB a line.
    finally:
        tracemalloc.stop()
