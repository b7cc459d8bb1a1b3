import numpy as np
import pytest

import tensormill as tm
from support import reconstruct

PEOPLE = [f"person {number}" for number in range(12)]


def week(weights, people=PEOPLE, days=6):
    """Team k is people 3k to 3k + 2, who write among themselves."""
    teams = np.array([[int(name.split()[1]) // 3 == team for team in range(4)] for name in people], float)
    rhythm = 1 + np.sin(np.outer(np.arange(days), [1, 2, 3, 4])) / 2
    labels = {"sender": people, "recipient": people, "day": [f"day {day}" for day in range(days)]}
    return tm.tensor(reconstruct(np.array(weights, float), [teams, teams, rhythm]), labels=labels)


def ids_by_team(model):
    leaders = model.labels[0][model.factors[0].argmax(axis=0)]
    return {
        int(name.split()[1]) // 3: number for name, number in zip(leaders, model.component_ids, strict=True)
    }


@pytest.fixture(scope="module")
def first():
    return tm.cp(week([9, 6, 3, 0], PEOPLE[:9]), 3, starts=8)


def test_ids_follow_components_through_new_labels_and_a_new_order(first, spread, where):
    second = tm.cp(week([3, 6, 9, 0], PEOPLE[::-1], days=8), 3, init=first, **where)
    assert ids_by_team(second) == ids_by_team(first) == {0: 1, 1: 2, 2: 3}
    assert second.component_ids.tolist() == [3, 2, 1]
    assert tm.info(second)["drift"] == pytest.approx([0, 0, 0], abs=1e-6)


def test_drift_is_one_minus_congruence(first):
    dense = week([9, 6, 3, 0], PEOPLE[:9]).to_sparse().todense()
    dense[0] *= 3
    second = tm.cp(dense, 3, init=first)
    assert tm.info(second)["drift"] == pytest.approx([1 - 5 / (3 * 11) ** 0.5, 0, 0], abs=1e-6)


def test_a_retired_id_is_never_used_again(first, tmp_path):
    second = tm.cp(week([9, 6, 0, 0]), 2, init=first, output=tmp_path / "m.zarr")
    assert tm.info(second)["retired_component_ids"] == [3]
    third = tm.cp(week([9, 6, 0, 20]), 3, init=tmp_path / "m.zarr")
    assert ids_by_team(third) == {0: 1, 1: 2, 3: 4}
    assert tm.info(third)["drift"][0] is None


@pytest.mark.parametrize("people", [PEOPLE[:9], PEOPLE], ids=["new labels", "empty rows"])
def test_a_heavy_new_group_takes_over_a_component(people):
    old = tm.cp(week([9, 6, 0, 0], people), 2, starts=4)
    x = week([9, 0, 0, 30])
    assert tm.cp(x, 2, init=old).relative_error < 1e-4


def test_ids_survive_a_window_of_time_that_shares_no_bin(first):
    x = week([3, 6, 9, 0], PEOPLE[:9])
    labels = {"sender": PEOPLE[:9], "recipient": PEOPLE[:9], "day": [f"later {day}" for day in range(6)]}
    second = tm.cp(tm.tensor(x.to_sparse(), labels=labels), 3, init=first)
    assert ids_by_team(second) == ids_by_team(first)


def test_every_id_is_new_if_the_shared_labels_were_all_empty():
    x = week([0, 0, 0, 5], PEOPLE[9:]).to_sparse()
    old = tm.cp(week([9, 0, 0, 0]), 1)
    labels = {"sender": PEOPLE[9:], "recipient": PEOPLE[9:], "day": [f"later {day}" for day in range(6)]}
    second = tm.cp(tm.tensor(x, labels=labels), 1, init=old)
    assert (second.component_ids.tolist(), tm.info(second)["retired_component_ids"]) == ([2], [1])
