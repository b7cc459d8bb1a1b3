"""The search and the rule, on trials whose answers are made up."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tensormill as tm
from tensormill.models.shared.rank_choice import recommend, steps_of
from tensormill.models.shared.rank_search import next_rank
from tensormill.models.shared.rank_trials import Trial


def searched(loss, is_repeatable, lowest=1, highest=64):
    trials = []
    while (rank := next_rank(steps_of(trials, None), lowest, highest)) is not None:
        assert lowest <= rank <= highest
        assert rank not in [trial.rank for trial in trials]
        trials.append(Trial(rank, loss(rank), 1e-9, 0.5, is_repeatable(rank), columns={"loss": loss(rank)}))
    return recommend(steps_of(trials, None), "loss")[0], len(trials)


@pytest.mark.parametrize("true", range(1, 25))
@pytest.mark.parametrize("overfit", [0, 0.1])
def test_a_true_rank_is_found_though_starts_disagree(true, overfit):
    rank, trials = searched(lambda at: max(true - at, overfit * (at - true)), lambda at: at == 1)
    assert rank == true
    assert trials <= 15


@pytest.mark.parametrize(("stable", "chosen", "count"), [(9, 8, 10), (24, 24, 11), (99, 64, 12)])
def test_agreement_bounds_a_fit_that_improves_for_ever(stable, chosen, count):
    assert searched(lambda at: at**-0.5, lambda at: at <= stable) == (chosen, count)


def test_a_cliff_between_rungs_is_found_though_the_noise_has_structure():
    assert searched(lambda at: max(5 - at, 0) - at * 1e-3, lambda at: at <= 7)[0] == 5


@given(st.lists(st.tuples(st.floats(0, 1), st.booleans()), min_size=21, max_size=21), st.integers(2, 20))
def test_any_search_ends_within_its_bounds(answers, highest):
    rank, _ = searched(lambda at: answers[at][0], lambda at: answers[at][1], 2, highest)
    assert rank is None or 2 <= rank <= highest


@pytest.mark.parametrize(("fault", "words"), [("is degenerate", "degenerate"), ("", "disagree")])
def test_a_large_gain_does_not_redeem_an_unsound_fit(fault, words):
    first = Trial(1, 0.5, 0.01, 1.0, True, columns={"loss": 0.5})
    rank, reason = recommend(steps_of([first, Trial(2, 0.3, 0.01, 0.5, bool(fault), fault)], 1.0), "loss")
    assert rank == 1
    assert words in reason


@pytest.mark.parametrize(("third", "fourth", "rank"), [(0.04, 8e-4, 3), (0.005, 5e-4, 3), (0.02, 2e-3, 4)])
def test_a_trace_after_a_cliff_is_no_component(third, fourth, rank):
    """Clipping the noise at zero leaves such a one."""
    losses = 1 - np.cumsum([0.8, 0.1, third, fourth, 1e-4])
    trials = [Trial(at, loss, 3e-4, 1.0, True, columns={"loss": loss}) for at, loss in enumerate(losses, 1)]
    assert recommend(steps_of(trials, 1.0), "loss")[0] == rank


@pytest.mark.parametrize(("found", "rank"), [((2, 2, 10, 26), 32), ((2, 2, 10, 20), 2), ((2, 2, 15, 22), 16)])
def test_many_like_groups_recur_only_at_a_high_rank(found, rank):
    trials = [
        Trial(at, at**-0.5, 1e-6, 0.7, at == 2, columns={"loss": 1, "found_again": count})
        for at, count in zip((2, 8, 16, 32), found, strict=True)
    ]
    assert recommend(steps_of(trials, None), "loss")[0] == rank


def test_a_steady_fall_in_the_gains_is_no_cliff():
    """A log's first two components may gain ten times what the next does, and eight still be stable."""
    losses = 1 - np.cumsum([0.8, 0.1, 0.01, 0.008, 0.006, 0.005, 0.004, 0.003])
    trials = [Trial(at, loss, 1e-5, 1.0, True, columns={"loss": loss}) for at, loss in enumerate(losses, 1)]
    assert recommend(steps_of(trials, 1.0), "loss")[0] == 8


@pytest.mark.parametrize("fit", [tm.svd, tm.tucker, tm.parafac2, tm.granger])
def test_a_kind_that_cannot_choose_says_so(fit):
    with pytest.raises(tm.InputError, match="cannot choose its own rank, so give a number"):
        fit([[1.0]], "auto")
