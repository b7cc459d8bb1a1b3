"""Quotes that are escaped with a backslash, misplaced or left open."""

import csv
import io
import random
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

import tensormill as tm
from support import cells
from tensormill.ingest.io.quoting import standard_quotes

ROWS = st.lists(st.lists(st.text('"\\, a\n', max_size=6), min_size=2, max_size=2), min_size=1, max_size=5)
ESCAPING = {"doublequote": False, "escapechar": "\\", "quoting": csv.QUOTE_ALL}


def written(rows, **dialect):
    csv.writer(text := io.StringIO(), lineterminator="\n", **dialect).writerows(rows)
    return text.getvalue()


@given(ROWS, st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
def test_standard_quotes_are_left_alone(rows, quoting):
    text = written(rows, quoting=quoting).encode()
    assert standard_quotes(text, b",", escaped=False) == text


@given(ROWS)
def test_escaped_quotes_become_standard(rows):
    text = standard_quotes(written(rows, **ESCAPING).encode(), b",", escaped=True)
    assert list(csv.reader(io.StringIO(text.decode()), strict=True)) == rows


@given(st.text('""\\,, a\n', max_size=30), st.booleans())
def test_any_text_keeps_its_lines_and_letters(text, escaped):
    mended = standard_quotes(text.encode(), b",", escaped=escaped).decode()
    assert [c for c in mended if c in "a,\n"] == [c for c in text if c in "a,\n"]


@pytest.mark.parametrize("separator", ",\t ")
def test_backslash_quotes_in_any_piece(table, cut, separator):
    rng = random.Random(separator)
    labels = ["x", 'a "wide", flat pan', 'say "hi"\nk', '5",\n"', "C:\\dir\\", '"']
    rows = [(rng.choice(labels), rng.choice(labels)) for _ in range(120)]
    cut(rng.randrange(500, 900))
    text = written([("a", "b"), *rows], delimiter=separator, **ESCAPING)
    assert cells(table(text, "a,b")) == Counter(rows)


@pytest.mark.parametrize("rows_above", [0, 1500])
@pytest.mark.parametrize(
    ("field", "label"),
    [
        (r'"a \"wide\", flat pan"', 'a "wide", flat pan'),
        (r'"a \"wide\" pan"', 'a "wide" pan'),
        (r'"C:\pans\"', "C:\\pans\\"),
        ('"Pans" (live)', '"Pans" (live)'),
        ('"a "wide" pan"', '"a "wide" pan"'),
        (' "pan, flat"', "pan, flat"),
    ],
)
def test_no_label_is_garbled(table, rows_above, field, label):
    x = table("a,b\n" + "k,k\n" * rows_above + f'm,{field}\nn,"p, q"\n', "a,b")
    assert cells(x).keys() - {("k", "k")} == {("m", label), ("n", "p, q")}


def test_a_stray_quote_is_pointed_out(table, cut, where):
    cut(4000)
    stray = 'a,"long rod\nb,cap\nc,pin 2"\n'
    text = "user,item\n" + ("k,k\n" * 300 + stray) * 2
    (warning,) = table(text, "user,item", **where).summary["warnings"]
    assert (
        "log.csv, line 302: a quoted field takes in later lines that look like rows, as do 1 more" in warning
    )
    assert cells(table(text, "user,item", quotes=False))["b", "cap"] == 2


def test_a_stray_quote_among_documents_is_pointed_out(write, ingest):
    x = ingest("text", write("notes.csv", 'id,text\nk,kettle\na,"long rod\nb,cap\nc,pin 2"\n'))
    assert "notes.csv, line 3: a quoted field takes in later lines" in x.summary["warnings"][0]


def test_prose_over_several_lines_is_no_stray(table):
    assert not table('user,note\na,"Dear Bo,\n\nit rained\nall day"\n', "user,note").summary["warnings"]


@pytest.mark.parametrize("skip_bad_rows", [False, True])
def test_rows_behind_a_stray_quote_are_not_skipped_as_one(table, skip_bad_rows):
    with pytest.raises(tm.InputError, match="line 3: a quoted field begins here"):
        table('user,item\nk,k\n"a,rod\nb,cap\nc,pin 2"\n', "user,item", skip_bad_rows=skip_bad_rows)
