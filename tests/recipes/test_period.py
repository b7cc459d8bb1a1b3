from datetime import datetime, timedelta
from typing import get_args

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tensormill.recipes.time_bins import bin_labels, bin_numbers
from tensormill.spec.errors import InputError
from tensormill.spec.modes import CalendarUnit
from tensormill.spec.options.ingest import TableOptions
from tensormill.spec.period import period


@pytest.mark.parametrize("unit", get_args(CalendarUnit))
@given(st.datetimes(datetime(1900, 1, 1), datetime(2100, 1, 1)))
def test_a_bins_label_names_exactly_that_bin(unit, time):
    def bins(*times):
        return bin_numbers(np.array(times, "M8[us]").astype(np.int64), unit)

    (first, last), tick = period(bin_labels(bins(time), unit)[0]), timedelta(microseconds=1)
    assert (bins(first - tick, first, last, last + tick) - bins(time)).tolist() == [-1, 0, 0, 1]


@given(st.text("0129-:TWQZ+ ", max_size=16), st.text("ab1=:@, ", max_size=10))
def test_any_text_is_accepted_or_refused_by_name(since, mode):
    try:
        options = TableOptions.parse({"modes": ["t:day", "k"], "since": since})
        assert period(options.since)[0] <= period(options.since)[1]
    except InputError as error:
        assert str(error).startswith("since: write it as")
    try:
        assert TableOptions.parse({"modes": ["t:day", mode]}).columns[1].column in mode
    except InputError as error:
        assert "column" in str(error)
