import gzip
import io
import json
import os
from collections import Counter
from functools import partial

import numpy as np
import openpyxl
import polars as pl
import pytest

import tensormill as tm
from support import cells
from tensormill.cli.views.render import render
from tensormill.ingest.formats.delimited import DelimitedPart
from tensormill.spec.errors import InputError

MODES = "a,b,time:day"
COUNTS = ("rows_read", "rows_used", "rows_merged", "rows_skipped", "cells_cancelled", "files")


def log(first, end, header="a,b,time\n"):
    rows = (
        f"p{n % 7 + n // 20},q{n % 5 or ''},2024-01-{1 + n // 4:02}T{n % 24:02}:00\n"
        for n in range(first, end)
    )
    return header + "".join(rows).replace(",q,", ",,")


def content(x):
    cells = x.to_sparse()
    labels = [list(of_mode) for of_mode in x.labels]
    return labels, cells.coords.tolist(), cells.data.tolist(), {key: x.summary[key] for key in COUNTS}


def changes(x):
    return {
        key: [os.path.basename(name) for name in names]
        for key, names in x.summary["sources"].items()
        if names
    }


@pytest.fixture
def append(tmp_path):
    return lambda files, **options: tm.ingest_table(
        files, tmp_path / "x.zarr", **{"modes": MODES, "append": True, **options}
    )


@pytest.fixture
def fresh(write, ingest):
    def fresh(*texts, **options):
        files = [write(f"fresh/{at}.csv", text) for at, text in enumerate(texts)]
        return content(ingest("table", files, modes=MODES, **options))

    return fresh


def test_sources_are_added_replaced_and_kept(write, append, fresh, where):
    options = {"drop_repeats": True, "min_count": 2, "weight": "log"}
    texts = {"gone": log(0, 20), "grown": log(15, 30), "fixed": log(30, 50), "same": log(50, 60)}
    files = {name: write(f"{name}.csv", text) for name, text in texts.items()}
    assert "append" not in append(list(files.values()), **options, **where).data.recipe.stored
    before = files["fixed"].stat()
    texts |= {"grown": log(15, 36), "fixed": texts["fixed"].replace("q1", "z1", 2), "new": log(90, 110)}
    files = {name: write(f"{name}.csv", text) for name, text in texts.items()}
    os.utime(files["fixed"], ns=(before.st_atime_ns, before.st_mtime_ns))
    files.pop("gone").unlink()
    x, expected = append(list(files.values()), **options, **where), fresh(*texts.values(), **options)
    assert content(x) == expected
    assert changes(x) == {
        "added": ["new.csv"],
        "replaced": ["grown.csv", "fixed.csv"],
        "kept": ["gone.csv", "same.csv"],
    }
    assert content(append(list(files.values()), **options, **where)) == expected


def test_an_unchanged_source_is_not_parsed(write, append, fresh, monkeypatch, cut):
    cut(200, 9)
    monkeypatch.setattr("tensormill.ingest.io.checksums.SECTION_BYTES", 64)
    file = write("a.csv", log(0, 30))
    append(file)
    expected = fresh(log(0, 30), weight="log")
    monkeypatch.delattr(DelimitedPart, "batches")
    packed = write("a.csv.gz", gzip.compress(file.read_bytes()))
    file.unlink()
    assert content(append(packed, weight="log")) == expected


@pytest.mark.parametrize("given", ["app.log*", "app.log"])
@pytest.mark.parametrize(("suffix", "end"), [("1", 20), ("1", 26), ("1.gz", 20), ("1.gz", 26)])
def test_rotation(write, append, fresh, tmp_path, given, suffix, end):
    append(write("app.log", log(0, 20)))
    write(f"app.log.{suffix}", gzip.compress(log(0, end).encode()) if "gz" in suffix else log(0, end))
    write("app.log", log(end, 40))
    assert content(append(tmp_path / given)) == fresh(log(0, end), log(end, 40))
    (tmp_path / f"app.log.{suffix}").unlink()
    write("app.log.1", log(end, 45))
    write("app.log", log(45, 60))
    assert content(append(tmp_path / given)) == fresh(log(0, end), log(end, 45), log(45, 60))


@pytest.mark.parametrize("choice", ["add", "replace"])
def test_a_file_with_other_rows_needs_a_choice(write, append, fresh, choice):
    append(write("app.log", log(0, 20)))
    file = write("app.log", log(20, 30))
    with pytest.raises(InputError, match="--rewritten add"):
        append(file)
    expected = fresh(*[log(0, 20)] * (choice == "add"), log(20, 30))
    assert content(append(file, rewritten=choice)) == expected
    assert content(append(file, rewritten=choice)) == expected


def test_a_copy_counts_with_a_warning_and_a_renamed_file_once(write, append, fresh, tmp_path):
    append(first := write("a.csv", log(0, 20)))
    x = append(first.rename(tmp_path / "b.csv"))
    assert content(x) == fresh(log(0, 20))
    x = append(write("c.csv", log(0, 20)))
    assert content(x) == fresh(log(0, 20), log(0, 20))
    assert "both are counted" in x.summary["warnings"][-1]


def test_refusals_and_failures_leave_the_tensor(write, append, tmp_path):
    before = content(append(file := write("a.csv", log(0, 20))))
    with pytest.raises(InputError, match="timezone is 'Asia/Tokyo' and was 'UTC'"):
        append(file, timezone="Asia/Tokyo")
    with pytest.raises(InputError, match="not a date"):
        append(write("b.csv", log(20, 30) + "p,q,soon\n"))
    with pytest.raises(InputError, match="not made by `ingest tns`"):
        tm.ingest_tns(write("x.tns", "1 1 1\n"), tmp_path / "x.zarr", append=True)
    assert content(tm.open(tmp_path / "x.zarr")) == before


def test_conventions_pass_between_old_and_new_sources(write, append):
    append(write("a.csv", "a,b,time\np,q,13/01/2024\n"))
    assert append(write("b.csv", "a,b,time\np,q,01/02/2024\n")).labels[2][-1] == "2024-02-01"


def test_a_new_source_can_overturn_an_assumption(write, append):
    append(old := write("a.csv", "a,b,time\np,q,01.02.2024\n"))
    new = write("b.csv", "a,b,time\np,q,01.13.2024\n")
    with pytest.raises(InputError, match=r"a\.csv must be read again"):
        append(new)
    assert append([old, new]).labels[2][0] == "2024-01-02"


def test_labels_from_file_names(write, append):
    append(old := write("1/site.csv", log(0, 9)), modes="a,@file")
    x = append([old, write("2/site.csv", log(9, 20))], modes="a,@file")
    assert list(x.labels[1]) == ["1/site.csv", "2/site.csv"]


def test_tns_with_a_growing_map_and_a_new_base(write, ingest, tmp_path):
    write("mode-1-who.map", "ann\nbob\n")
    tm.ingest_tns(old := write("a.tns", "1 1 2\n2 3 1\n"), tmp_path / "x.zarr", append=True)
    write("mode-1-who.map", "ann\nbob\ncy\n")
    x = tm.ingest_tns(new := write("b.tns", "0 4 5\n1 1 1\n"), tmp_path / "x.zarr", append=True)
    assert content(x) == content(ingest("tns", [old, new]))
    write("mode-1-who.map", "ann\nbob\n")
    with pytest.raises(InputError, match="earlier source has indices outside who"):
        tm.ingest_tns(new, tmp_path / "x.zarr", append=True)


def test_a_store_without_checksums_is_read_again(write, append, fresh, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("tensormill.ingest.io.checksums.Contents.checksum", lambda *_: None)
        append(write("a.csv", log(0, 20)))
    assert content(append(write("b.csv", log(20, 30)))) == fresh(log(0, 20), log(20, 30))


def visits(numbers, user="u{n}", header="u,p,note\n"):
    return header + "".join(f"{user.format(n=n)},p{n * n % 11},at {n}\n" for n in numbers)


def as_parquet(text):
    stream = io.BytesIO()
    pl.read_csv(text.encode(), comment_prefix="#").write_parquet(stream)
    return stream.getvalue()


def counted(*texts):
    rows = (
        line.split(",") for text in texts for line in text.splitlines() if not line.startswith(("#", "u,"))
    )
    return Counter((user, page) for user, page, *_ in rows)


@pytest.fixture(params=["csv", "parquet"])
def night(request, write, append):
    """Save a log under the name that every night uses, and append it."""

    def night(text, **options):
        file = write(f"export.{request.param}", text if request.param == "csv" else as_parquet(text))
        return append(file, modes="u,p", **options)

    return night


def few_users(seed, rows, order=list):
    users, pages = np.random.default_rng(seed).integers(0, 3, (2, rows))
    return "u,p\n" + "".join(order(f"u{user},p{page}\n" for user, page in zip(users, pages, strict=True)))


PREAMBLE = "".join(f"# setting {n}\n" for n in range(40))
OTHER_ROWS = {
    "one row": (visits([1]), visits([2])),
    "one row that differs in a column that is not used": (visits([0], "ann"), visits([11], "ann")),
    "a preamble": (PREAMBLE + visits(range(100)), PREAMBLE + visits(range(100, 200))),
    "the same roster": (PREAMBLE + visits(range(50)), PREAMBLE + visits(range(50)).replace("at", "on")),
    "a longer roster": (visits(range(50)), visits(range(60)).replace("at", "on")),
    "few labels": (few_users(0, 20), few_users(1, 500)),
    "few labels in order": (few_users(0, 2000, sorted), few_users(1, 2300, sorted)),
    "a last block": (visits(range(100)), visits([*range(85), *range(200, 215)])),
}


@pytest.mark.parametrize("case", OTHER_ROWS)
def test_other_rows_under_one_name_never_replace_the_earlier_ones(night, tmp_path, case):
    first, second = OTHER_ROWS[case]
    night(first)
    with pytest.raises(InputError, match="--rewritten add if all its rows are new"):
        night(second)
    assert cells(tm.open(tmp_path / "x.zarr")) == counted(first)
    x = night(second, rewritten="add")
    assert (cells(x), x.summary["rows_removed"]) == (counted(first, second), 0)


@pytest.mark.parametrize("order", [list, reversed])
def test_a_rolling_export_loses_and_repeats_no_row(night, cut, where, order):
    cut(2000, 150)
    for first in (0, 10, 260, 260):
        x = night(visits(order(range(first, first + 300))), **where)
        assert cells(x) == counted(visits(range(first + 300)))
        assert (x.summary["rows_read"], x.summary["rows_removed"]) == (first + 300, 0)


def test_a_rolling_export_with_a_correction(night):
    night(visits(range(100)))
    x = night(visits(range(10, 110)).replace("u95,", "x95,"))
    assert cells(x) == counted(visits(range(110)).replace("u95,", "x95,"))
    assert x.summary["rows_removed"] == 1
    assert "10 earlier rows have left" in render(tm.info(x))


@pytest.mark.parametrize(
    ("second", "removed"),
    [
        (visits(range(100)).replace("u7,", "x7,").replace("u99,", "x99,"), 2),
        (visits(n for n in range(120) if n not in (3, 50, 51)), 3),
        (visits(range(100)).replace("at 99", "at noon"), 0),
        (visits(sorted(range(130), key=lambda n: n % 7)), 0),
        ("# sent again\n" + visits(range(101)), 0),
    ],
    ids=["edited", "removed and grown", "another column", "sorted anew", "a new title"],
)
def test_a_clear_correction_replaces_the_rows_and_counts_those_that_leave(night, second, removed):
    night(visits(range(100)))
    x = night(second)
    assert (cells(x), x.summary["rows_removed"]) == (counted(second), removed)
    assert (f"{removed} earlier rows of" in "".join(x.summary["warnings"])) == bool(removed)


@pytest.mark.parametrize(
    "second",
    [sorted(range(5, 105), key=lambda n: n * n % 11), range(60), range(5, 100)],
    ids=["a window in another order", "cut short", "no new rows"],
)
@pytest.mark.parametrize("choice", ["merge", "replace"])
def test_an_unclear_overlap_is_left_to_the_user(night, second, choice):
    first = range(100) if isinstance(second, range) else sorted(range(100), key=lambda n: n * n % 11)
    night(visits(first))
    with pytest.raises(InputError, match=f"{len({*first} & {*second})} of its 100 earlier rows recur"):
        night(visits(second))
    x = night(visits(second), rewritten=choice)
    assert cells(x) == counted(visits({*first, *second} if choice == "merge" else second))
    assert x.summary["rows_removed"] == (0 if choice == "merge" else len({*first} - {*second}))


def test_a_rotation_that_was_corrected_is_followed(write, append, fresh, tmp_path):
    append(write("app.log", log(0, 40)))
    write("app.log.1", corrected := log(0, 40).replace("q1", "z1", 1))
    write("app.log", log(40, 50))
    assert content(append(tmp_path / "app.log*")) == fresh(corrected, log(40, 50))


def test_a_rolling_tns_file(write, tmp_path):
    for first in (1, 4):
        file = write("x.tns", "".join(f"{n} {n % 3 + 1} {n}\n" for n in range(first, first + 30)))
        x = tm.ingest_tns(file, tmp_path / "x.zarr", append=True)
    assert cells(x) == {(str(n), str(n % 3 + 1)): n for n in range(1, 34)}


def test_a_comparison_beyond_memory_is_refused(night, monkeypatch):
    night(visits(range(100)))
    monkeypatch.setattr("tensormill.ingest.append.changes._BYTES_PER_ROW", 1 << 40)
    with pytest.raises(InputError, match="100 earlier rows needs --memory-limit"):
        night(visits(range(1, 101)))
    assert night(visits(range(1, 101)), rewritten="replace").summary["rows_removed"] == 100


@pytest.mark.parametrize("first", [1, 14, 70])
def test_later_rows_of_a_repeating_log_do_not_pass_for_those_that_rolled_off(night, first):
    def polls(numbers):
        return "u,p,note\n" + "".join(f"s{n % min(first, 7)},ok,at {n}\n" for n in numbers)

    night(polls(range(100)))
    with pytest.raises(InputError, match=r"but differ in others.*Merging would"):
        night(polls(range(first, first + 100)))


def test_a_short_file_in_reverse_order_is_replaced(night):
    night(visits(range(20)))
    assert cells(night(visits(reversed(range(20))))) == counted(visits(range(20)))


def test_a_night_that_is_added_may_equal_an_earlier_one(night):
    for number in (1, 2, 1, 1):
        x = night(visits([number]), rewritten="add")
    assert cells(x) == counted(visits([1, 2, 1]))


def as_workbook(text):
    book, stream = openpyxl.Workbook(), io.BytesIO()
    for line in text.splitlines():
        book.active.append(line.split(","))
    book.save(stream)
    return stream.getvalue()


def as_array(text, indent=None):
    return json.dumps(pl.read_csv(text.encode()).to_dicts(), indent=indent)


@pytest.mark.parametrize(
    ("name", "saved"),
    [("a.xlsx", as_workbook), ("a.json", as_array), ("a.json", partial(as_array, indent=1))],
    ids=["workbook", "array", "indented array"],
)
def test_rows_that_are_not_lines_are_compared_as_rows(write, append, name, saved):
    for rows in (range(50), range(60), range(5, 70)):
        x = append(write(name, saved(visits(rows))), modes="u,p")
        assert cells(x) == counted(visits(range(rows.stop)))
    with pytest.raises(InputError, match="but differ in others"):
        append(write(name, saved(visits(rows).replace("at", "on"))), modes="u,p")
