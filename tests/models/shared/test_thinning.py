import numpy as np
import pytest

from tensormill.kernels.coordinates import Entries
from tensormill.models.shared.thinning import Thinning

CELLS = np.array(np.unravel_index(np.arange(40_000), (200, 200)), np.uint32)


@pytest.mark.parametrize("mean", [0.5, 20, 256, 1e6])
def test_the_parts_of_a_poisson_count_are_independent_poisson_counts(mean):
    counts = np.random.default_rng(0).poisson(mean, CELLS.shape[1]).astype(float)
    held = Thinning(0.2, 3).held(Entries(CELLS, counts))
    assert np.array_equal(held, held.round().clip(0, counts))
    assert [held.mean(), held.var()] == pytest.approx([0.2 * mean] * 2, rel=0.05)
    assert abs(np.corrcoef(held, counts - held)[0, 1]) < 0.02


def test_a_cell_is_split_alike_wherever_it_is_listed():
    entries = Entries(CELLS, np.random.default_rng(0).exponential(5, CELLS.shape[1]))
    thinning, some = Thinning(0.2, 3), np.arange(CELLS.shape[1]) % 7 == 0
    held = thinning.held(entries)
    assert np.array_equal(thinning.held(entries.where(some)), held[some])
    assert held.sum() + thinning.rest(entries).values.sum() == pytest.approx(entries.values.sum())
    assert not np.array_equal(Thinning(0.2, 4).held(entries), held)
