import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tensormill as tm
from tensormill.analysis.retrieval.query_syntax import parse

SIGNS = {"optional": "", "required": "+", "excluded": "-", "preferred": "~"}


def spelt(item):
    text = f"{item.text}{item.prefix}*" if item.prefix else item.text
    return f'"{text}"' if item.is_phrase else text


def written(text):
    return " ".join(SIGNS[need] + "|".join(map(spelt, items)) for need, items in parse(text).clauses)


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("alarm -suspend", "alarm -suspend"),
        ("alarm NOT suspend", "alarm -suspend"),
        ("alarm AND NOT suspend", "+alarm -suspend"),
        ("NOT suspend alarm", "-suspend alarm"),
        ("OPEC NOT IRAN", "OPEC -IRAN"),
        ("a AND b c", "+a +b c"),
        ('word -other "a phrase"', 'word -other +"a phrase"'),
        ("“curly quotes” −minus", '+"curly quotes" -minus'),
        ("„unten oben“ «guillemets»", '+"unten oben" +"guillemets"'),
        ('x -"not this" +that', 'x -"not this" +that'),
        ('"a b" OR "c d"', '+"a b"|"c d"'),
        ("(oil OR gas) AND pipe*", "+oil|gas +pipe*"),
        ("oil -(gas OR coal)", "oil -gas|coal"),
        ("coffee NOT (brazil colombia)", "coffee -brazil|colombia"),
        ("(coffee tea) AND price", "+coffee|tea +price"),
        ("a AND (b AND c) ((d", "+a +b +c d"),
        ('anti-dump* "export quot*" हिन्*', '+"anti-dump*" +"export quot*" हिन्*'),
        ("crash in dma_alloc", 'crash in dma_alloc ~"dma_alloc"'),
        ("AT&T", 'AT&T ~"AT&T"'),
    ],
)
def test_operators_are_read(text, meant):
    assert written(text) == meant


@pytest.mark.parametrize(
    "text",
    [
        "well-known e-mail - and -- dashes",
        'a 5" disk',
        "this and not that or those",
        "C++ 2 * 3",
        "Portland OR",
        "JAPAN SAYS IT WILL NOT CUT RATES AND TAXES",
        "oil OR gas",
        '""',
        "",
    ],
)
def test_prose_is_plain(text):
    assert {need for need, _ in parse(text).clauses} <= {"optional"}
    assert not parse(text).has_operators


def test_a_pasted_paragraph_is_prose_but_a_long_phrase_is_one():
    words = " ".join(["word"] * 40)
    query = parse(f'{words} "so-called" -dash')
    assert not query.has_operators
    assert "read as prose" in query.note
    assert written(f'"{words}"') == f'+"{words}"'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("-suspend", "only excludes"),
        ("(a AND b) OR c", "brackets"),
        ("c OR (a AND b)", "brackets"),
        ("c -(a -b)", "brackets"),
    ],
)
def test_what_would_be_misread_is_refused(text, message):
    with pytest.raises(tm.InputError, match=message):
        parse(text)


@settings(max_examples=120, deadline=None)
@given(
    st.lists(
        st.sampled_from(
            [*'"“”-+*() \n\\[.:_é語', "AND ", "OR ", "NOT ", "ship", "place:harbour", "the", "pe"]
        )
    )
)
def test_any_query_is_answered_or_refused(corpus, pieces):
    with contextlib.suppress(tm.InputError):
        (answer,) = tm.search(corpus.model, "".join(pieces)).queries
        assert all(0 < hit["score"] <= 1 and hit["snippet"] for hit in answer["hits"])
