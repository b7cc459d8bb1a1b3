import re

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tensormill.recipes import ascii_cuts
from tensormill.recipes.ascii_cuts import cut_at_ascii

PARTS = st.sampled_from(["a", "Z", "9", "é", "北", "'", "`", "abcdefg", "abcdefgh", " ", "\0", "-"])


def check(texts, column):
    expected = [
        (at, piece)
        for at, text in enumerate(texts)
        for piece in re.findall(r"[0-9A-Za-z'\x80-\U0010ffff]+", (text or "").replace("`", "'"))
    ]
    documents, codes, distinct = cut_at_ascii(column)
    assert list(zip(documents.tolist(), distinct.take(codes).to_pylist(), strict=True)) == expected
    assert distinct.to_pylist() == list(dict.fromkeys(piece for _, piece in expected))
    assert column.to_pylist() == texts


@given(st.lists(st.none() | st.lists(PARTS | st.characters(codec="utf-8")).map("".join)))
def test_pieces_match_a_regular_expression_and_are_numbered_as_they_appear(texts):
    check(texts, pa.array(["before", *texts], pa.string())[1:])


@pytest.mark.parametrize("window", [1, 2, 7])
def test_windows_do_not_cut_pieces(monkeypatch, window):
    monkeypatch.setattr(ascii_cuts, "_CACHED_BYTES", window)
    texts = ["".join(map(chr, range(300))), "", "abcdefgh abcdefghi abcdefghj abcdefghi", "it`s it's"]
    check(texts, pa.chunked_array([texts[:1], texts[1:]]))
