import re
import unicodedata
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

import tensormill as tm
from tensormill.recipes.tokens import Tokeniser

PLAIN = {"language": "en", "stop_words": False, "stem": False, "spacy": None, "stop_list": [], "names": {}}


def bags(texts, language=None, **recipe):
    documents, terms, counts, labels = Tokeniser(PLAIN | recipe).count(texts, language)
    found, labels = [{} for _ in texts], labels.to_pylist()
    for document, term, count in zip(documents, terms, counts, strict=True):
        assert labels[term] not in found[document]
        found[document][labels[term]] = count
    assert sorted(labels) == sorted(set().union(*found))
    return found


def bag(text, language=None, **recipe):
    return bags([text], language, **recipe)[0]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Café CAFE cafe\u0301", "cafe cafe cafe"),
        ("Straße ŁÓDŹ İstanbul ΟΔΟΣ οδός", "strasse lodz istanbul οδοσ οδοσ"),
        ("مُحَمَّد محمـــد أحمد ٢٠٢٤", "محمد محمد احمد 2024"),
        ("שָׁלוֹם", "שלום"),
        ("हिन्दी भाषा", "हिन्दी भाषा"),
        ("Ёлка мой", "елка мой"),
        ("한국어 단어", "한국어 단어"),
        ("\ufeffco\u00adoperate\u00a0ﬁne—ＡＢＣ™ l’eau 🙂", "cooperate fine abc l eau"),
        ("北京大学", "北 北京 京 京大 大 大学 学"),
        ("テストのＣＰＵ、ｶﾞｽ。あ", "テス スト トの cpu ガス あ"),
        ("น้ำดี", "น้ํา าดี"),
        ("snake_case 3.14 a-b\0c", "snake case 3 14 a b c"),
        ("x" * 100, "x" * 64),
    ],
)
def test_words(text, words):
    assert bag(text) == Counter(words.split())


@given(st.lists(st.text(st.characters(max_codepoint=127), max_size=60)))
def test_ascii_matches_a_regular_expression(texts):
    assert bags(texts) == [Counter(re.findall("[a-z0-9]+", text.lower())) for text in texts]


@given(st.lists(st.text(st.sampled_from("aÉe\u0301 ,北京のก่ิйב\u200d—") | st.characters()), max_size=5))
def test_a_text_is_counted_alike_in_any_company(texts):
    assert bags(texts, stem=True) == [bag(text, stem=True) for text in texts]


@given(st.text("aÉçñöÅ ёЙがパ한ᾅệ"))
def test_composed_and_decomposed_spellings_agree(text):
    assert bag(unicodedata.normalize("NFD", text)) == bag(text)


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("en", "The computers of the world are running", {"comput": 1, "world": 1, "run": 1}),
        ("en", "We'll see, but she didn't and they've not", {"see": 1}),
        ("fr", "ils ont les chats", {"chat": 1}),
        ("Spanish", "los niños y el niño", {"nin": 2}),
        ("ru-RU", "Книги и книга", {"книг": 2}),
        ("ara", "في الكتاب كتاب", {"كتاب": 2}),
        ("sw", "watoto na vitabu", {"watoto": 1, "vitabu": 1}),
        ("mi", "the tamariki", {"the": 1, "tamariki": 1}),
    ],
)
def test_stop_words_and_stems_follow_the_language(language, text, expected):
    assert bag(text, language, stem=True, stop_words=True) == expected


NAMES = {
    "org:World Health Organization": ["World Health Organization", "WHO"],
    "place:New York": ["New York"],
    "org:New York Times": ["New York Times"],
    "place:York": ["York"],
    "place:Beijing": ["Beijing", "北京"],
}


def test_names():
    texts = ["Who told the WHO? The new york times, in New\nYork.", "我在北京住 new", "York"]
    assert [{term: n for term, n in own.items() if ":" in term} for own in bags(texts, names=NAMES)] == [
        {"org:world health organization": 1, "org:new york times": 1, "place:new york": 1},
        {"place:beijing": 1},
        {"place:york": 1},
    ]


def test_the_terms_of_a_name():
    tokeniser = Tokeniser(PLAIN | {"names": NAMES, "stem": True, "stop_words": True})
    assert tokeniser.name_terms("org:world health organization") == [["health", "organiz", "world"]]
    assert tokeniser.name_terms("place:west-germany") == [["germani", "west"]]


def test_a_stored_recipe_cannot_load_just_any_package():
    with pytest.raises(tm.InputError, match="spaCy"):
        bag("text", spacy="os")
