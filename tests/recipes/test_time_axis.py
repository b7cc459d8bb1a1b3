from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tensormill import InputError
from tensormill.recipes.time_axis import moments_of, steps_of, time_mode, time_modes, within
from tensormill.store.modes import Mode


def mode(labels, name="x"):
    return Mode(name, len(labels), np.array(labels, object))


def moments(labels):
    return moments_of(mode(labels), np.arange(len(labels)))


@pytest.mark.parametrize(
    "labels",
    [
        "2003|2000|2001",
        "1975|1960|1965",
        "2003 [YR2003]|2000 [YR2000]|2001 [YR2001]",
        "t11|t8|t9",
        "0.4|0.1|0.2",
        "2001.25|2001.0|2001.083",
        "200202|200111|200112",
        "2002M02|2001M11|2001M12",
        "2002-02-28|2001-11-30|2001-12-31",
        "Feb 2002|Nov 2001|Dec 2001",
        "01/02/2002|01/11/2001|01/12/2001",
        "2/1/2002|11/1/2001|12/1/2001",
        "2002Q2|2001Q3|2001Q4",
        "2002-W02|2001-W51|2001-W52",
        "20020102|20011230|20011231",
        "2001-05-14 10:45|2001-05-14 10:00|2001-05-14 10:15",
    ],
)
def test_labels_take_their_true_places(labels):
    assert steps_of(moments(labels.split("|")), "x").tolist() == [3, 0, 1]


@pytest.mark.parametrize(
    ("labels", "message"), [(["1", "2", "900"], "not evenly spaced"), (["1", "01", "2"], "the same time")]
)
def test_times_that_fit_no_axis_are_refused(labels, message):
    with pytest.raises(InputError, match=message):
        steps_of(moments(labels), "x")


def test_the_time_mode_is_found_on_either_side():
    years, names, numbered = mode(["2001", "2002"]), mode(["ana", "ben"]), mode(["s1", "s2"])
    assert [time_mode(modes, None) for modes in ([names, years], [years, names], [years, numbered])] == [
        1,
        0,
        0,
    ]
    assert time_mode([years, Mode("y", 9)], None) == 1
    with pytest.raises(InputError, match="--time"):
        time_mode([numbered, names], None)


HOURS, DATES = [str(hour) for hour in range(24)], ["2024-03-01", "2024-03-02"]


@pytest.mark.parametrize(
    ("other", "time"),
    [
        (mode(HOURS, "hour"), Mode("t", 2, np.array(DATES, object), unit="day")),
        (mode(HOURS, "hour"), mode(DATES, "date")),
        (mode(HOURS, "time"), mode(DATES, "when")),
        (mode(HOURS, "hours"), mode(["1", "2"], "days")),
        (mode(["Mon", "Tue"], "day"), mode(["1", "2"], "week")),
        (mode(["1", "2"], "month"), mode(["2001", "2002"], "year")),
    ],
)
def test_a_cycle_is_not_taken_for_time_in_either_order(other, time):
    for modes in ([other, time, mode(["a"])], [time, other, mode(["a"])]):
        assert time_mode(modes, None) == modes.index(time)
        assert time_modes(modes) == [modes.index(time), modes.index(other)]


def test_a_numbered_mode_is_time_only_to_a_command_that_needs_one():
    modes = [mode(["a"]), Mode("y", 9)]
    assert (time_mode(modes, None), time_modes(modes)) == (1, [])


def test_a_period_includes_both_its_ends():
    months = moments(["2000-12", "2001-01", "2001-12", "2002-01"])
    assert within(months, "2001", "2001").tolist() == [False, True, True, False]
    with pytest.raises(InputError, match="since: the times are numbers"):
        within(moments(["1", "2"]), "2001-05", None)


@given(st.lists(st.text("0123456789-/. MQWt:", max_size=10), min_size=1, max_size=4))
def test_any_labels_give_distinct_steps_or_a_refusal(labels):
    if (found := moments(labels)) is not None:
        with suppress(InputError):
            steps = steps_of(found, "x")
            assert (np.diff(steps[np.argsort(found)]) > 0).all()
