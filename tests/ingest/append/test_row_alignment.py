import numpy as np
import pytest

from tensormill.ingest.append.row_alignment import align, recurring


def events(generator, rows, labels, skew=1.0):
    """Two fields, with Zipf's law over the labels."""
    chances = 1 / np.arange(1, labels + 1) ** skew
    return generator.choice(labels, (2, rows), p=chances / chances.sum()).astype(np.uint64)


@pytest.mark.parametrize("labels", [2, 5, 100, 10_000])
@pytest.mark.parametrize("skew", [0, 1, 3])
def test_unrelated_logs_are_not_taken_for_versions_of_one(labels, skew):
    generator = np.random.default_rng(labels)
    for rows in generator.integers(40, 1500, (30, 2)):
        old, new = (events(generator, count, labels, skew) for count in rows)
        assert not align(old, new).is_clear
        assert not align(*(log[:, np.lexsort(log)] for log in (old, new))).is_clear


@pytest.mark.parametrize("labels", [3, 100, 10_000])
def test_a_moving_window_is_placed_exactly(labels):
    generator = np.random.default_rng(labels)
    for _ in range(30):
        log, (first, more) = events(generator, 2000, labels), generator.integers(1, 900, 2)
        found, rolled_off, is_clear = align(log[:, :1000], log[:, first : 1000 + more])
        assert is_clear
        assert rolled_off.tolist() == (~found).tolist() == [True] * first + [False] * (1000 - first)


@pytest.mark.parametrize("labels", [3, 100, 10_000])
def test_scattered_edits_or_deletions_are_counted_exactly(labels):
    generator = np.random.default_rng(labels)
    for _ in range(30):
        old, changed = events(generator, 3000, labels), 100 * generator.choice(range(1, 29), 5, replace=False)
        edited = old.copy()
        edited[0, changed] = labels
        for new in (edited, np.delete(old, changed, axis=1)):
            found, rolled_off, is_clear = align(old, new)
            assert (is_clear, rolled_off.sum(), (~found).sum()) == (True, 0, 5)


def test_a_stretch_that_recurs_long_after_does_not_hide_the_window():
    log = events(np.random.default_rng(0), 2000, 1000)
    log[:, 1700:1740] = log[:, 100:140]
    assert align(log[:, :1000], log[:, 900:]).rolled_off.tolist() == [True] * 900 + [False] * 100


def test_each_new_row_accounts_for_one_earlier_row():
    assert recurring(np.array([7, 1, 7, 7, 2]), np.array([7, 2, 7, 2])).tolist() == [1, 0, 1, 0, 1]
