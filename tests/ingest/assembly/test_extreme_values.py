"""Values whose sums, squares or norms leave the range of float64."""

import math

import numpy as np
import pytest
import scipy.sparse

import tensormill as tm
from support import cells

TWO_HUGE_CELLS = {
    "table": ("a,b,v\nx,p,1.5e308\nx,q,1.5e308\n", {"modes": "1,2", "value": "3"}),
    "tns": ("1 1 1.5e308\n1 2 1.5e308\n", {}),
    "matrix": ("k,p,q\nx,1.5e308,1.5e308\n", {}),
}


@pytest.mark.parametrize("reader", TWO_HUGE_CELLS)
def test_a_norm_that_overflows_is_refused_unless_it_is_weighted_down(write, ingest, tmp_path, reader):
    text, options = TWO_HUGE_CELLS[reader]
    file = write("huge.txt", text)
    with pytest.raises(tm.InputError, match="too large: their norm"):
        ingest(reader, file, **options)
    with pytest.raises(tm.InputError, match="too large: the norm of a slice"):
        ingest(reader, file, normalize="1", **options)
    assert not list(tmp_path.glob("*.zarr/commits/*"))
    assert ingest(reader, file, normalize="2", **options).norm == pytest.approx(math.sqrt(2))
    damped = ingest(reader, file, weight="log1p", **options)
    assert damped.norm == pytest.approx(math.sqrt(2) * math.log(1.5e308))


@pytest.mark.parametrize("options", [{"weight": "log"}, {"weight": "binary"}, {"normalize": "1"}])
def test_a_cell_that_overflows_is_refused_before_any_weight(tns, options):
    with pytest.raises(tm.InputError, match="too large: the sum of one cell"):
        tns("1 2 1.5e308\n2 1 1.5e308\n", same="1,2", symmetrize=True, **options)


@pytest.mark.parametrize("entries", [3, 1000])
def test_slices_of_any_size_get_unit_norm(tns, cut, where, entries):
    cut(1 << 20, entries)
    scales = [1e-300, 1e-170, 1, 1e170, 1e307]
    lines = (f"{i} {j} {j * scale!r}\n" for i, scale in enumerate(scales, 1) for j in (2, 3, 6))
    x = tns("".join(lines), normalize="1", **where)
    assert cells(x) == pytest.approx({(str(i), str(j)): j / 7 for i in range(1, 6) for j in (2, 3, 6)})


def test_a_norm_too_small_to_divide_by_is_refused(tns):
    with pytest.raises(tm.InputError, match="too small"):
        tns("1 1 5e-324\n1 2 5e-324\n", normalize="1")


def test_arrays_are_held_to_the_same_limits():
    with pytest.raises(tm.InputError, match=r"too large: the entry at \(0, 1\)"):
        tm.tensor(scipy.sparse.coo_array(([1.5e308] * 2, ([0, 0], [1, 1])), shape=(2, 2)))
    with pytest.raises(tm.InputError, match="too large: their norm"):
        tm.tensor(np.diag([1.5e308, 1]))
    assert tm.tensor(np.diag([3e299, 4e299])).norm == pytest.approx(5e299)
