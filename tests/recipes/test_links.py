import random
from collections import Counter

import polars as pl
import pyarrow as pa
import pytest

from tensormill.recipes.links import _LINK, split_links
from tensormill.recipes.tokens import RULES, Tokeniser
from tensormill.recipes.words import split_words


def split(*texts):
    return [column.to_pylist() for column in split_links(pa.array(texts, pa.string()))]


@pytest.mark.parametrize(
    ("before", "link", "after"),
    [
        ("See ", "https://example.org/a/b?c=1&d=%20#e", ". Then"),
        ("[text](", "http://example.org/x", "),more"),
        ("(", "https://en.wikipedia.org/wiki/Rank_(algebra)", ")"),
        ("<", "git+ssh://git@example.org:22/x.git", ">"),
        ("'", "WWW.EXAMPLE.ORG", "'"),
        ("", "www.example.org/статья", ""),
        ("请看", "http://example.org/a", "然后再说"),
        ("Ann <", "ann.lee+x@mail.example.org", "> writes"),
        ("", "mailto:ann@example.org", "."),
    ],
)
def test_a_link_is_set_aside_without_what_surrounds_it(before, link, after):
    assert split("plain", before + link + after, "") == [["plain", f"{before} {after}", ""], ["", link, ""]]


@pytest.mark.parametrize("text", ["10@3.50 each", "@ann said", "awww.so sweet", "and/or: a://", "x.y", "/"])
def test_other_text_stays(text):
    assert split(text) == [[text], [""]]


def test_slices_nulls_and_no_texts():
    texts = pa.array(["a@b.org", None, "x a@b.org y ftp://c.org"])[1:]
    assert [one.to_pylist() for one in split_links(texts)] == [["", "x   y  "], ["", "a@b.org ftp://c.org"]]
    assert split() == [[], []]


def test_no_word_is_lost_and_other_texts_do_not_matter():
    def words(text):
        found = split_words([text])
        return Counter(filter(None, found.folded.take(found.codes).to_pylist()))

    pieces = ["http://", "www.", "@", "ab", "org", ".", "/", "(", ")", " ", "\n", ":", "-", ","]
    choose = random.Random(0).choices
    texts = ["".join(choose(pieces, k=12)) for _ in range(300)]
    kept, links = split(*texts)
    assert sum(map(bool, links)) > 50
    for text, rest, aside in zip(texts, kept, links, strict=True):
        assert split(text) == [[rest], [aside]]
        assert words(rest) + words(aside) == words(text)


@pytest.mark.parametrize(("rules", "kept", "aside"), [(2, "a@b.org", ""), (RULES, " ", "a@b.org")])
def test_older_stores_keep_their_links(rules, kept, aside):
    found = Tokeniser({"rules": rules}).set_aside(pa.array(["a@b.org"]))
    assert [column.to_pylist() for column in found] == [[kept], [aside]]


def test_the_stretches_around_signs_give_what_the_whole_texts_do():
    pieces = ["http://", "www.", "@", "ab", "org", ".", "/", "(", ")", " ", "\n", "\0", "\xa0", "é", "北"]
    draw = random.Random(1)
    texts = ["".join(draw.choices(pieces, k=draw.randrange(30))) for _ in range(2000)]
    whole = pl.Series(texts).str
    expected = whole.replace_all(_LINK, " "), whole.extract_all(_LINK).list.join(" ")
    assert split(*texts) == [column.to_list() for column in expected]
