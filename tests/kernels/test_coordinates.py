from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tensormill.kernels.coordinates import Entries, Tally, count_before, merge, sort_order
from tensormill.kernels.fibres import estimate_fibres, number_fibres, sketch_fibres
from tensormill.kernels.splitting import split


@st.composite
def coordinates(draw):
    """Few distinct values, so that coordinates repeat, spread over up to all 32 bits."""
    generator = np.random.default_rng(draw(st.integers(0, 1000)))
    count = draw(st.integers(0, 200))
    bits = draw(st.lists(st.sampled_from([0, 3, 17, 32]), min_size=2, max_size=6))
    return np.array([generator.choice(generator.integers(0, 2**n, 3), count) for n in bits], np.uint32)


def as_tuples(keys):
    return list(map(tuple, keys.T.tolist()))


@given(coordinates())
def test_sort_order_is_stable_and_lexicographic(keys):
    np.testing.assert_array_equal(sort_order(keys), np.lexsort(keys[::-1]))


@given(coordinates(), st.booleans())
def test_merge_sums_or_keeps_the_first(keys, add):
    amounts, expected = np.arange(keys.shape[1]) + 2.0**33, {}
    for key, amount in zip(as_tuples(keys), amounts, strict=True):
        expected[key] = expected.get(key, 0) + amount if add else expected.get(key, amount)
    merged, totals = merge(keys, amounts, add=add)
    assert list(zip(as_tuples(merged), totals, strict=True)) == sorted(expected.items())


@given(coordinates())
def test_count_before_finds_the_first_of_each_key(keys):
    ordered = keys[:, sort_order(keys)]
    listed = as_tuples(ordered)
    assert [count_before(ordered, key) for key in listed] == [listed.index(key) for key in listed]


@given(coordinates())
def test_tallies_add_up(keys):
    total = Tally.total([Tally.of(row) for row in keys])
    assert dict(zip(total.indices.tolist(), total.sums, strict=True)) == Counter(keys.ravel().tolist())


@given(coordinates(), st.sampled_from([1, 70]))
def test_entries_share_a_number_exactly_when_they_share_a_fibre(keys, copies):
    keys = np.tile(keys, copies)
    numbers, fibres = number_fibres(keys, 1)
    keys[1] = 0
    np.testing.assert_array_equal(fibres[:, numbers], keys)
    assert fibres.shape[1] == len(set(as_tuples(keys)))


def test_sketches_estimate_the_fibres_of_their_union():
    keys = np.random.default_rng(0).integers(0, [[3000], [200], [40]], (3, 200_000)).astype(np.uint32)
    sketch = np.minimum(sketch_fibres(keys[:, :80_000]), sketch_fibres(keys[:, 80_000:]))
    exact = [len(set(as_tuples(np.delete(keys, mode, axis=0)))) for mode in range(3)]
    assert estimate_fibres(sketch) == pytest.approx(exact, rel=0.1)


def test_split_deals_each_entry_to_its_cell():
    keys = np.random.default_rng(0).integers(0, 20, (3, 500)).astype(np.uint32)
    edges = [[0, 5, 6, 20], [0, 20], [0, 11, 20]]
    pieces = split(Entries(keys, np.arange(500.0)), [cuts[:-1] for cuts in edges])
    assert sorted(np.concatenate([piece.values for piece in pieces])) == list(range(500))
    for cell, piece in zip(np.ndindex(3, 1, 2), pieces, strict=True):
        first, end = np.array([cuts[at : at + 2] for cuts, at in zip(edges, cell, strict=True)]).T[:, :, None]
        np.testing.assert_array_equal(piece.indices + first, keys[:, piece.values.astype(int)])
        assert (piece.indices + first < end).all()
