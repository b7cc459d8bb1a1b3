import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tensormill.recipes import numbering

STRINGS = st.lists(st.sampled_from(["a", "\0", "ÿ", "þ", "北", "abcdefg"]), max_size=4).map("".join)


@given(st.lists(STRINGS | st.text()), st.sampled_from([1, 3, 20]), st.sampled_from([1, 3, 1000]))
def test_codes_are_those_of_arrow_however_small_the_table_and_the_windows(strings, slot_bits, window):
    column = pa.array(["before", *strings], pa.large_string())[1:]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(numbering, "_MOST_SLOT_BITS", slot_bits)
        patch.setattr(numbering, "_CACHED_KEYS", window)
        codes, distinct = numbering.numbered(column)
    expected = column.dictionary_encode()
    assert codes.tolist() == expected.indices.to_pylist()
    assert distinct.to_pylist() == expected.dictionary.to_pylist()
