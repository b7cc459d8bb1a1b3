"""Faults that readers of sparse data are prone to, tried on every format that can have them."""

import json
import math

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest

import tensormill as tm

INDEXED = ["tns", "mtx", "npz"]
LABELLED = ["csv", "jsonl", "parquet"]
SUMMED = [*INDEXED, *LABELLED]
"""A wide table refuses a label that is repeated."""
EVERY = [*SUMMED, "wide"]


@pytest.fixture
def read(write, ingest, tmp_path):
    """Save each list of (row, column, value) as one file of a kind, and read them. Indices count from 1."""

    def save(kind, rows, number, side):
        name = f"in{number}.{kind}"
        lines = "".join(" ".join(map(str, row)) + "\n" for row in rows)
        i, j, v = ([row[at] for row in rows if at < len(row)] for at in range(3))
        if kind == "npz":
            indices = {"row": np.array(i, int) - 1, "col": np.array(j, int) - 1}
            np.savez(tmp_path / name, format="coo", shape=[side, side], data=np.array(v, float), **indices)
        elif kind == "parquet":
            pyarrow.parquet.write_table(
                pa.table({"i": i, "j": j, "v": v + [None] * (len(i) - len(v))}), tmp_path / name
            )
        elif kind == "jsonl":
            write(name, "".join(json.dumps(dict(zip("ijv", row, strict=False))) + "\n" for row in rows))
        elif kind == "wide":
            columns = list(dict.fromkeys(j)) or [1]
            body = [
                [row[0], *(row[2] if column == row[1] else 0 for column in columns if row[2:])]
                for row in rows
            ]
            write(name, "".join(",".join(map(str, row)) + "\n" for row in [["i", *columns], *body]))
        else:
            banner = f"%%MatrixMarket matrix coordinate real general\n{side} {side} {len(rows)}\n"
            write(name, {"tns": "", "csv": "i j v\n", "mtx": banner}[kind] + lines)
        return tmp_path / name

    def read(kind, *files, side=3, **options):
        paths = [save(kind, rows, number, side) for number, rows in enumerate(files)]
        if kind in LABELLED:
            return ingest("table", paths, modes="i,j", value="v", **options)
        if kind == "tns":
            return ingest("tns", paths, shape=side and (side, side), **options)
        return ingest("matrix", paths, header=True, label_column=1, **options)

    return read


def entries(x, kind):
    """By the numbers that `read` was given. Only labels in use are made: a mode may have millions."""
    indices, values = x.to_coo()
    numbers = [
        mode.texts(index).astype(int) + (kind == "npz")
        for mode, index in zip(x.data.modes, indices, strict=True)
    ]
    return dict(zip(zip(*numbers, strict=True), values, strict=True))


@pytest.mark.parametrize("kind", EVERY)
def test_huge_ids(read, kind):
    rows = [(10**12, 1_600_000_000, 1), (1, 1, 2)]
    if kind in INDEXED:
        with pytest.raises(tm.InputError, match=r"needs 7,451 GiB per component"):
            read(kind, rows, side=None if kind == "tns" else 10**12)
    else:
        x = read(kind, rows)
        assert (x.shape, entries(x, kind)) == ((2, 2), {row[:2]: row[2] for row in rows})


@pytest.mark.parametrize("kind", SUMMED)
def test_overflow(read, kind):
    side = 3_000_000
    x = read(kind, [(side, side, 2**32), (1, side, 2**53 - 1), (side, side, 2**32 + 1)], side=side)
    assert entries(x, kind) == {(side, side): 2**33 + 1, (1, side): 2**53 - 1}


def test_overflow_of_the_number_of_cells(tns):
    rows = [("3000000", "3000000", "3000000"), ("1", "3000000", "1"), ("3000000", "1", "2999999")]
    x = tns("".join(" ".join(row) + " 1\n" for row in rows))
    indices, _ = x.to_coo()
    assert (x.shape, (indices.T + 1).tolist()) == (
        (3_000_000,) * 3,
        sorted(list(map(int, row)) for row in rows),
    )


@pytest.mark.parametrize("kind", EVERY)
def test_empty_parts(read, cut, kind):
    cut(8, 1)
    x = read(kind, [(1, 1, 3), (2, 2, 0), (3, 3, -4)], normalize="i" if kind in LABELLED else "1")
    assert (x.shape, entries(x, kind)) == ((3, 3), {(1, 1): 1, (3, 3): -1})
    for rows in ([], [(1, 1, 0)]):
        with pytest.raises(tm.InputError, match="no entries"):
            read(kind, rows)


@pytest.mark.parametrize("kind", SUMMED)
def test_duplicates(read, kind):
    first, second = [(1, 2, 1.5), (3, 3, 1)], [(1, 2, 2)]
    x = read(kind, first, second) if kind in ("tns", *LABELLED) else read(kind, first + second)
    assert (entries(x, kind), x.summary["rows_merged"]) == ({(1, 2): 3.5, (3, 3): 1}, 1)


BAD = {"nan": (2, 2, math.nan), "infinity": (2, 2, -math.inf), "short": (2, 2)}
BAD_INDEX = {"negative": (-1, 2, 1), "too large": (2, 4, 1)}
PLACES = {"tns": "line 3", "mtx": "line 5", "npz": "entry 3", "jsonl": "line 3", "parquet": "row 3"}


@pytest.mark.parametrize(
    ("kind", "fault"),
    [
        (kind, fault)
        for kind in EVERY
        for fault in (BAD | BAD_INDEX if kind in INDEXED else BAD)
        if (kind, fault) not in [("npz", "short"), ("wide", "nan")]
    ],
)
def test_bad_entries(read, kind, fault):
    rows = [(1, 1, 1.0), (3, 3, 2.0), (BAD | BAD_INDEX)[fault]]
    with pytest.raises(tm.InputError, match=f"in0.{kind}, {PLACES.get(kind, 'line 4')}[:,]"):
        read(kind, rows)
    x = read(kind, rows, skip_bad_rows=True, absent="zero")
    assert entries(x, kind) == {(1, 1): 1, (3, 3): 2}
    assert sum(count for reason, count in x.summary["rows_skipped"].items() if reason != "zero") == 1


@pytest.mark.parametrize(("kind", "side"), [("tns", None), ("tns", 3), *((kind, 3) for kind in LABELLED)])
def test_index_base(read, kind, side):
    rows = [(1, 2, 1), (2, 3, 2), (3, 1, 3)]
    from_one, from_zero = (read(kind, [(i - by, j - by, v) for i, j, v in rows], side=side) for by in (0, 1))
    for x in (from_one, from_zero):
        assert x.to_scipy().toarray().tolist() == [[0, 1, 0], [0, 0, 2], [3, 0, 0]]
