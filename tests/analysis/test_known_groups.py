import itertools

import numpy as np
import pytest
from sklearn.metrics import normalized_mutual_info_score

from tensormill.analysis.known_groups import accuracy, nmi


@pytest.mark.parametrize("seed", range(8))
def test_scores_agree_with_references(seed):
    rng = np.random.default_rng(seed)
    first, second = (rng.integers(rng.integers(1, 5), size=30) for _ in range(2))
    assert nmi(first, second) == pytest.approx(normalized_mutual_info_score(first, second), abs=1e-12)
    best = max(np.mean(np.array(names)[first] == second) for names in itertools.permutations(range(4)))
    assert accuracy(first, second) == pytest.approx(best)


def test_names_do_not_matter():
    numbers, names = np.array([5, 5, -1, 2]), np.array(["b", "b", "a", "c"], object)
    assert (nmi(numbers, names), accuracy(numbers, names)) == pytest.approx((1, 1))
