"""Rows that leave on purpose: withdrawn sources, and a rolling window."""

from collections import Counter
from datetime import date, timedelta

import numpy as np
import pytest

import tensormill as tm
from support import cells
from tensormill.cli.main import invoke
from tensormill.spec.errors import InputError

MODES = "a,b,time:day"


def events(days, seed=0):
    """Ten for each day, with one sender that only that day has."""
    generator = np.random.default_rng([seed, *days])
    return [
        (f"only{day}" if not at else f"p{a}", f"q{b}", str(date(2024, 1, 1) + timedelta(int(day))))
        for day in days
        for at, (a, b) in enumerate(generator.integers(0, 30, (10, 2)))
    ]


def text(rows):
    return "a,b,time\n" + "".join(",".join(row) + "\n" for row in rows)


def stored_text(store):
    origin = tm.open(store).data.origin
    on_disk = {file.parent.name for file in store.glob("generations/*/sources/*/codes_0")}
    assert on_disk == {path.split("/")[1] for path in origin.arrays if path.endswith("codes_0")}
    return b" ".join(array.read().tobytes() for path, array in origin.arrays.items() if "utf8" in path)


@pytest.fixture
def append(tmp_path):
    return lambda files, **options: tm.ingest_table(
        files, tmp_path / "x.zarr", modes=MODES, append=True, **options
    )


@pytest.fixture
def nights(write):
    return [write(f"logs/{day}.csv", text(events([day]))) for day in range(4)]


@pytest.mark.parametrize("is_given", [False, True])
def test_a_withdrawn_source_leaves_no_row_or_label(append, nights, tmp_path, where, is_given):
    append(nights)
    if not is_given:
        nights[1].unlink()
    x = append(nights if is_given else [], withdraw=nights[1], **where)
    assert cells(x) == Counter(events([0]) + events([2]) + events([3]))
    assert (x.summary["rows_removed"], x.summary["rows_read"]) == (10, 30)
    assert x.summary["sources"]["withdrawn"] == [str(nights[1])]
    assert b"only1" not in stored_text(tmp_path / "x.zarr")
    assert b"only2" in stored_text(tmp_path / "x.zarr")


def test_patterns_and_folders_are_withdrawn_and_a_source_can_return(append, nights, write, tmp_path):
    append([*nights, write("logs/old/9.csv", text(events([9])))])
    assert append([], withdraw=tmp_path / "logs/[12].csv").summary["rows_removed"] == 20
    assert cells(append([], withdraw=tmp_path / "logs/old")) == Counter(events([0]) + events([3]))
    assert cells(append(nights[1])) == Counter(events([0]) + events([1]) + events([3]))


@pytest.mark.parametrize(("name", "message"), [("l.csv", "did you mean"), ("*", "without a source")])
def test_a_withdrawal_of_nothing_or_everything_is_refused(append, nights, tmp_path, name, message):
    before = cells(append(nights))
    with pytest.raises(InputError, match=message):
        append([], withdraw=tmp_path / "logs" / name)
    assert cells(tm.open(tmp_path / "x.zarr")) == before


def test_a_tns_source_is_withdrawn_on_the_command_line_and_in_a_job(write, tmp_path):
    files, store = [write(f"{n}.tns", f"{n} 1 1 {n}\n") for n in (1, 2, 3)], tmp_path / "x.zarr"
    tm.ingest_tns(files, store)
    assert not invoke(["ingest", "tns", "-o", str(store), "--append", "--withdraw", str(files[0])])
    files[1].unlink()
    step = 'command = "ingest tns"\noutput = "x.zarr"\nappend = true\nwithdraw = "2.tns"'
    tm.run(write("job.toml", f"[[steps]]\n{step}"))
    assert tm.open(store).to_coo()[1].tolist() == [3]


@pytest.mark.parametrize("kind", ["a file a night", "a growing file", "a rolling export"])
def test_a_window_holds_the_last_bins_of_all_rows(append, write, tmp_path, kind):
    rows = []
    for day in range(9):
        rows += events([day])
        if kind == "a file a night":
            write(f"logs/{day}.csv", text(rows[-10:]))
        else:
            write("logs/all.csv", text(rows if kind == "a growing file" else rows[-60:]))
        x = append(tmp_path / "logs", window=4)
        assert cells(x) == Counter(rows[-40:])
        assert x.shape[2] == min(4, day + 1)
        assert x.summary["rows_read"] == x.summary["rows_used"] + sum(x.summary["rows_skipped"].values())
    assert "only4" not in x.labels[0]
    assert b"only4" not in stored_text(tmp_path / "x.zarr")


def test_a_window_of_rows_in_no_order_on_workers(write, ingest, where, monkeypatch):
    monkeypatch.setattr("tensormill.ingest.io.text_files.CHUNK_BYTES", 1024)
    rows = events(range(30))
    np.random.default_rng(0).shuffle(rows)
    x = ingest("table", write("log.csv", text(rows)), modes=MODES, window=7, **where)
    assert cells(x) == Counter(row for row in rows if row[2] > "2024-01-23")
    assert x.summary["rows_skipped"] == {"before the window": 230}


@pytest.mark.parametrize("window", [30, None])
def test_a_dropped_bin_does_not_come_back_in_part(append, nights, write, window):
    append(nights, window=2)
    x = append(write("late.csv", text(events([0, 4], seed=1))), window=window)
    assert cells(x) == Counter(events([2]) + events([3]) + events([0, 4], seed=1)[10:])


def test_a_mistyped_date_does_not_empty_the_window(append, write):
    rows = events(range(10))
    append(write("0.csv", text(rows)), window=10)
    x = append(write("1.csv", text([stray := ("p", "q", "2024-11-10")])), window=10)
    assert cells(x) == Counter([*rows, stray])
    assert any("do not move the window" in remark for remark in x.summary["remarks"])


def test_a_night_with_the_wrong_year_does_not_empty_the_window(append, nights, write):
    before = cells(append(nights, window=4))
    wrong = write("wrong.csv", text(events([4 + 366])))
    with pytest.raises(InputError, match=r"leap from 2024-01-04 to 2025-01-05.* all 40 earlier rows"):
        append(wrong, window=4)
    assert cells(append(wrong, window=4, withdraw=wrong)) == before


def test_a_pause_that_empties_the_window_is_warned_of(append, nights, write):
    append(nights, window=4)
    with pytest.warns(UserWarning, match="dropped 40 earlier rows"):
        x = append(write("later.csv", text(events([20]))), window=4)
    assert cells(x) == Counter(events([20]))


def test_a_window_follows_an_export_with_its_newest_rows_on_top(append, write):
    rows = []
    for day in range(9):
        rows = events([day]) + rows
        assert cells(append(write("all.csv", text(rows[:60])), window=4)) == Counter(rows[:40])


def test_a_withdrawal_can_be_repeated_once_the_file_is_gone(append, nights):
    append(nights[:3])
    nights[1].unlink()
    for removed in (10, 0, 0):
        x = append(nights[3], withdraw=nights[1])
        assert x.summary["rows_removed"] == removed
    assert cells(x) == Counter(events([0]) + events([2]) + events([3]))


def test_withdrawn_rows_that_return_under_another_name_are_warned_of(append, nights, tmp_path):
    append(nights)
    nights[1].rename(tmp_path / "logs/1.old.csv")
    with pytest.warns(UserWarning, match=r"1.csv come back in .*1.old.csv"):
        append(tmp_path / "logs", withdraw=nights[1])


def test_label_maps_are_found_beside_a_withdrawn_tns_file(write, tmp_path):
    write("mode-1-who.map", "a\nb\n")
    files = [write(f"t{n}.tns", f"{n} 1 {n}\n") for n in (1, 2)]
    tm.ingest_tns(files, tmp_path / "x.zarr")
    for _ in range(2):
        x = tm.ingest_tns([], tmp_path / "x.zarr", append=True, withdraw=files[0])
        assert (x.labels["who"].tolist(), x.to_coo()[1].tolist()) == (["a", "b"], [2])
