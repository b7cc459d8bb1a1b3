"""Merging many runs takes few reads and little disk, and changes no bit of the result."""

import numpy as np
import pytest

import tensormill as tm
from tensormill.ingest.assembly.shuffle import Run

RUNS, ROWS = 36, 50


def regroup_past(stretches):
    return {("ingest.assembly.buckets", "MOST_STRETCHES"): stretches}


@pytest.fixture
def reads(monkeypatch):
    made, read_into = [], Run.read_into
    monkeypatch.setattr(Run, "read_into", lambda run, *args: made.append(run) or read_into(run, *args))
    return made


def lines(indices, values):
    return "".join(
        f"{i:05} {j:05} {k:05} {value:.6f}\n" for (i, j, k), value in zip(indices, values, strict=True)
    )


def test_reads_grow_as_runs_to_the_power_of_one_and_a_half(tns, cut, reads, tmp_path):
    generator, sizes = np.random.default_rng(0), []
    indices = generator.integers(66_000, 99_000, (RUNS * ROWS, 3))
    text = lines(indices, generator.random(len(indices)))
    cut(len(text) // RUNS, ROWS)
    direct = tns(text)
    assert len(reads) > RUNS**2 / 2
    reads.clear()
    cut(len(text) // RUNS, ROWS, regroup_past(8))

    def measure(*_):
        sizes.append(sum(file.stat().st_size for file in tmp_path.glob("*/generations/*/scratch/*/*")))

    with tm.listening(measure):
        assert tns(text, threads=1).data.fingerprint == direct.data.fingerprint
    assert len(reads) <= 2 * RUNS**1.5 + RUNS
    assert 20 <= max(sizes) / len(indices) <= 25


def test_rows_in_order_are_read_from_their_own_runs(tns, cut, reads):
    text = lines([(1 + n // 9, 1 + n % 9, 1) for n in range(12 * ROWS)], np.ones(12 * ROWS))
    cut(len(text) // 12, ROWS)
    assert tns(text).nnz == 12 * ROWS
    assert len(reads) <= 2 * 12


@pytest.mark.parametrize(
    "options",
    [{}, {"drop_repeats": True, "same": "a,b", "symmetrize": True}, {"min_count": 24, "normalize": "a"}],
)
def test_regrouping_changes_nothing(table, cut, options):
    generator = np.random.default_rng(1)
    # Whole numbers come first, so that runs of several types meet; zeros leave some runs empty.
    values = [*generator.integers(-1, 3, 150), *[0] * 150, *generator.random(200)]
    rows = zip(*generator.integers(0, 12, (2, len(values))), values, strict=True)
    text = "a,b,v\n" + "".join(f"{a},{b},{value:.7f}\n" for a, b, value in rows)
    cut(900, 40)
    direct = table(text, "a,b", value="v", **options)
    cut(900, 40, regroup_past(0))
    regrouped = table(text, "a,b", value="v", **options)
    assert (regrouped.data.fingerprint, regrouped.summary) == (direct.data.fingerprint, direct.summary)
