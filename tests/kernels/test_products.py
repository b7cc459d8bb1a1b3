import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import dense_mttkrp, random_sparse
from tensormill.kernels import dense_products, poisson
from tensormill.kernels.buffers import allocate, padded_width
from tensormill.kernels.coordinates import Entries
from tensormill.kernels.sparse_products import mttkrp
from tensormill.kernels.splitting import deal, share_of
from tensormill.kernels.strips import StripFormat, build_strip

FORM = StripFormat(1.0, "float64", 64)


def pieces_of(dense, count=3):
    indices = np.array(dense.nonzero(), np.uint32)
    order = np.random.default_rng(0).permutation(indices.shape[1])
    return [
        Entries(indices[:, part], dense[tuple(indices[:, part])]) for part in np.array_split(order, count)
    ]


def selected(pieces, mode, rows, share=0, shares=1):
    positions = [deal(piece.indices[mode], [0, rows.start, rows.stop])[1] for piece in pieces]
    return share_of(pieces, positions, share, shares)


@pytest.mark.parametrize("exponent", [-310, -40, 0, 250])
def test_the_poisson_pass_has_the_logarithms_of_numpy(exponent):
    generator = np.random.default_rng(0)
    counts, rates = (
        generator.integers(1, 9, (1, 700)),
        10.0 ** (exponent + generator.uniform(-3, 3, (700, 1))),
    )
    rates[::50] = 0  # Such an entry is left out.
    strip = build_strip(pieces_of(counts.astype(float)), counts.shape, 0, range(1), FORM)
    is_possible = rates[:, 0] > 0
    expected = counts[0, is_possible] @ np.log(rates[is_possible, 0])
    assert poisson.add_ratios(4, strip, [rates, np.ones((1, 1))], None)[0, 4] == pytest.approx(
        expected, 1e-13
    )


def assert_product(dense, width, mode, rows=None, form=FORM, dtype="float64", tolerance=1e-12):
    generator = np.random.default_rng(width)
    factors = [generator.normal(size=(side, width)).astype(dtype) for side in dense.shape]
    rows = range(dense.shape[mode]) if rows is None else rows
    pieces = pieces_of(dense)
    strip = build_strip(pieces, dense.shape, mode, rows, form, selected(pieces, mode, rows))
    product = mttkrp(strip, factors[:mode] + factors[mode + 1 :])
    expected = form.scale * dense_mttkrp(dense, factors, mode)[rows.start : rows.stop]
    np.testing.assert_allclose(product[:, :width], expected, rtol=tolerance, atol=tolerance)
    assert not product[:, width:].any()


@given(st.lists(st.integers(1, 6), min_size=2, max_size=5), st.integers(1, 8), st.data())
def test_any_rows_of_any_mode_match_the_dense_product(shape, width, data):
    mode = data.draw(st.integers(0, len(shape) - 1))
    first = data.draw(st.integers(0, shape[mode]))
    rows = range(first, data.draw(st.integers(first, shape[mode])))
    assert_product(random_sparse(shape, data.draw(st.floats(0, 1))), width, mode, rows)


@pytest.mark.parametrize("width", [9, 16, 31, 57, 100, 1030])
def test_widths_past_one_tile(width):
    assert_product(random_sparse((7, 9, 5)), width, 1, form=FORM._replace(scale=0.25))


@pytest.mark.parametrize("width", [3, 16, 24])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_runs_of_every_length_are_summed_whole(width, dtype):
    dense = np.tril(np.random.default_rng(0).normal(size=(140, 140)))
    assert_product(dense, width, 0, dtype=dtype, tolerance=1e-4 if dtype == "float32" else 1e-12)


def test_tiled_strips_with_long_indices():
    assert_product(random_sparse((3, 70_000, 2), 0.1), 3, 0, tolerance=1e-10)


@pytest.mark.parametrize("density", [0.3, 0.03, 0.002])
def test_a_matrix_has_small_tiles_only_if_its_runs_stay_long(density):
    dense, form = random_sparse((40, 3000), density), FORM._replace(row_bytes=64)
    strip = build_strip(pieces_of(dense), dense.shape, 0, range(40), form)
    spans = [np.ptp(run) for run in np.split(strip.indices[: len(strip.values), 0], strip.starts[1:-1])]
    assert max(spans) < 256 if density > 0.1 else max(spans) > 2048
    for mode in range(2):
        assert_product(dense, 8, mode, form=form)


def test_tiles_that_prove_too_small_are_merged():
    dense, form = random_sparse((6, 20_000), 0.05), FORM._replace(row_bytes=448)
    strip = build_strip(pieces_of(dense), dense.shape, 0, range(6), form)
    assert len(strip.rows) == 6 * 20  # Tiles of 1,024 columns, where small ones have 64.
    assert_product(dense, 8, 0, form=form)


def test_float32_rows_are_summed_in_float64():
    strip = build_strip(pieces_of(np.ones((1, 2_000_000))), (1, 2_000_000), 0, range(1), FORM)
    product = mttkrp(strip, [np.full((2_000_000, 1), 0.1, np.float32)])
    assert product[0, 0] == pytest.approx(200_000, rel=1e-5)


def test_shares_of_the_entries_add_up():
    dense = random_sparse((4, 9, 5), 0.5)
    factors, pieces = [np.ones((side, 2)) for side in dense.shape], pieces_of(dense)
    shares = [
        mttkrp(build_strip(pieces, dense.shape, 0, range(4), FORM, share), factors[1:])
        for share in (selected(pieces, 0, range(4), at, 2) for at in range(2))
    ]
    np.testing.assert_allclose(sum(shares)[:, :2], dense_mttkrp(dense, factors, 0))


@given(st.integers(0, 2), st.integers(1, 9), st.integers(0, 3), st.integers(1, 5))
def test_shares_of_some_rows_are_even_even_if_those_lie_together(mode, shares, first, count):
    indices = np.array(random_sparse((5, 9, 5), 0.5).nonzero(), np.uint32)
    pieces = [Entries(part, np.ones(part.shape[1])) for part in np.array_split(indices, count, axis=1)]
    inside = np.flatnonzero((indices[mode] >= first) & (indices[mode] < first + 2))
    offsets, dealt = np.cumsum([0, *(len(piece.values) for piece in pieces)]), []
    for share in range(shares):
        positions = selected(pieces, mode, range(first, first + 2), share, shares).positions
        dealt.append(np.concatenate([np.array(own, int) + offsets[at] for at, own in enumerate(positions)]))
    np.testing.assert_array_equal(np.concatenate(dealt), inside)
    assert np.ptp(list(map(len, dealt))) <= 1


def test_read_only_misaligned_factors_mix_with_ordinary_ones():
    dense = random_sparse((4, 9, 5))
    factors = [np.random.default_rng(side).normal(size=(side, 8)) for side in dense.shape]
    received = np.frombuffer(b"x" + factors[1].tobytes(), offset=1).reshape(9, 8)
    strip = build_strip(pieces_of(dense), dense.shape, 0, range(4), FORM)
    np.testing.assert_allclose(mttkrp(strip, [received, factors[2]]), dense_mttkrp(dense, factors, 0))


@given(st.integers(0, 130), st.sampled_from([1, 5, 16, 41]), st.sampled_from([1, 8, 16, 41]))
def test_dense_products_match_numpy(rows, inner, outer):
    generator = np.random.default_rng(rows)
    left, right, matrix = (
        generator.normal(size=shape) for shape in [(rows, inner), (rows, outer), (inner, outer)]
    )
    out = allocate(rows, outer, np.float64, zeroed=False)
    dense_products.multiply(left, matrix, out)
    dense_products.multiply(left, matrix, mixed := allocate(rows, outer, np.float64), right, -0.5)
    for result, expected in [
        (out, np.pad(left @ matrix, ((0, 0), (0, padded_width(outer) - outer)))),
        (mixed[:, :outer], left @ matrix - right / 2),
        (dense_products.column_extremes(left), [side.max(axis=0, initial=0) for side in (left, -left)]),
        (dense_products.inner(left, right)[:inner, :outer], left.T @ right),
        (dense_products.inner(left, left)[:inner, :inner], left.T @ left),
        (dense_products.column_dots(left, 2 * left)[:inner], 2 * (left**2).sum(axis=0)),
    ]:
        np.testing.assert_allclose(result, expected, atol=1e-11)
