import math
import random

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tensormill.recipes.numbers import parse_numbers
from tensormill.recipes.weights import weigh


@pytest.mark.parametrize(
    ("texts", "values"),
    [
        (["1.234", "+2", "1E3", ".5"], [1.234, 2, 1000, 0.5]),
        (["1,234", "0.5"], [1234, 0.5]),
        (["1.234", "0,5"], [1234, 0.5]),
        (["0,234"], [0.234]),
        (["1,234,567"], [1_234_567]),
        (["1\u202f234,5", " \N{MINUS SIGN}2 "], [1234.5, -2]),
        (["1'234.5"], [1234.5]),
        (["1.5", "2.5", "1,5", "1 2", "(3)", "5%", ""], [1.5, 2.5, *[math.nan] * 5]),
    ],
)
def test_spellings(texts, values):
    read, spelling = parse_numbers(pa.array(texts), None)
    np.testing.assert_array_equal(read, values)
    assert spelling.doubtful_row is None


def test_a_lone_comma_before_three_digits_is_doubtful():
    assert parse_numbers(pa.array(["5", "1,234"]), None)[1].doubtful_row == 1


@given(st.lists(st.integers(-(10**13), 10**13), min_size=1), st.sampled_from([",.", ".,", " ,", "'."]))
def test_grouped_numbers_read_back(cents, marks):
    texts = [f"{cent / 100:,.2f}".translate(str.maketrans(",.", marks)) for cent in cents]
    assert parse_numbers(pa.array(texts), None)[0].tolist() == [cent / 100 for cent in cents]


def test_any_text_is_read_as_python_reads_it_or_marked():
    rng = random.Random(0)
    texts = ["".join(rng.choices("0123456789+-.e x", k=rng.randint(0, 6))) for _ in range(5000)]
    for text, value in zip(texts, parse_numbers(pa.array(texts), ".")[0], strict=True):
        assert math.isnan(value) or value == float(text.replace(" ", ""))


def test_log_weights_keep_sign_and_order():
    values = np.array([-8, -0.5, 0, 0.25, 1, 2, 1024])
    assert weigh(values, "log").tolist() == [-4, -0.5, 0, 0.25, 1, 2, 11]
