import random
import re
import unicodedata
from collections import Counter

import pytest
import Stemmer
from hypothesis import given
from hypothesis import strategies as st

import tensormill as tm
from tensormill.recipes.tokens import RULES, Tokeniser

FIRST = {"language": "en", "stop_words": False, "stem": False, "spacy": None, "stop_list": [], "names": {}}
PLAIN = FIRST | {"rules": RULES}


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


@given(st.lists(st.text(st.sampled_from("aÉe\u0301 ,'’北京のก่ิйב\u200d—") | st.characters()), max_size=5))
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


PAIRS = {
    "ar": "الغذائية غذاء",
    "ca": "producció produccions",
    "cs": "každý každého",
    "da": "begær begæret",
    "de": "Europäer Europa",
    "es": "escribió escribir",
    "fa": "می\u200cداد داد",
    "fi": "tyttö tyttöä",
    "fr": "marié mariée mariées",
    "hu": "idő időben",
    "lt": "sutartį sutartis",
    "nl": "officieel officiële",
    "no": "nervøs nervøse",
    "pl": "napisał napisać",
    "pt": "operação operações",
    "ro": "situație situația situații",
    "sr": "играча igrača igrač",
    "sv": "affär affären",
    "tr": "KIZLARI kızlar kız",
}


@pytest.mark.parametrize("language", PAIRS)
def test_a_stemmer_sees_the_marks_that_it_needs(language):
    words = PAIRS[language].split()
    (expected,) = bag(Stemmer.Stemmer(language).stemWord(words[-1].lower()))
    assert bag(PAIRS[language], language, stem=True) == {expected: len(words)}
    assert bag(unicodedata.normalize("NFD", PAIRS[language]), language, stem=True) == {expected: len(words)}


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("en", "résumés resumes"),
        ("ru", "доро\u0301гой дорогой"),
        ("ar", "أَحْمَد احمد"),
        ("el", "προϊόντα ΠΡΟΙΟΝΤΑ"),
    ],
)
def test_marks_that_writers_may_leave_out_change_no_stem(language, text):
    assert list(bag(text, language, stem=True).values()) == [2]


@pytest.mark.parametrize("apostrophe", "'’‘ʼ`´＇")
@pytest.mark.parametrize(
    ("language", "text", "words"),
    [
        ("en", "Don won a haven; he won't, DON'T and shouldn't've", "don won haven"),
        (
            "en",
            "Don's T cells, I'd say, re vitamin D: 'won' they're O'Neill's",
            "don t cells say vitamin d won o neill",
        ),
        ("fr", "l'eau qu'il a aujourd'hui, c'est de la vitamine C", "eau vitamine c"),
        ("it", "dell'acqua d'oro e l'ape, vitamina C", "acqua oro ape vitamina c"),
        ("ca", "l'aigua d'un got, vitamina D", "aigua got vitamina d"),
        ("nl", "de auto's, model S", "auto model s"),
        ("br", "kentoc'h kentoc", "kentoc"),
    ],
)
def test_a_contraction_goes_and_words_like_its_halves_stay(language, text, words, apostrophe):
    assert bag(text.replace("'", apostrophe), language, stop_words=True) == Counter(words.split())


def test_a_listed_contraction_is_left_out_only_as_a_whole():
    assert bag("o'clock O’Clock clock o", stop_list=["o’clock"]) == {"clock": 1, "o": 1}


@given(st.lists(st.text("dontw'` ", max_size=12), max_size=4))
def test_apostrophes_are_read_alike_with_and_without_foreign_text(texts):
    assert bags([*texts, "é"], stop_words=True)[:-1] == bags(texts, stop_words=True)


def test_a_recipe_that_names_no_rules_follows_the_first():
    def terms(text, **recipe):
        return sorted(Tokeniser(FIRST | {"stem": True} | recipe).count([text]).labels.to_pylist())

    assert terms("operação operações", language="pt") == ["operaca", "operaco"]
    assert terms("Don won't: he won a D in haven law", stop_words=True) == ["law"]
    assert terms("clock o law", stop_list=["o'clock"]) == ["law"]
    with pytest.raises(tm.InputError, match="upgrade"):
        terms("law", rules=RULES + 1)


NAMES = {
    "org:World Health Organization": ["World Health Organization", "WHO"],
    "place:New York": ["New York"],
    "org:New York Times": ["New York Times"],
    "place:York": ["York"],
    "place:Beijing": ["Beijing", "北京"],
}


def test_names():
    texts = ["Who told the WHO? The new york times, in New\nYork.", "我在北京住 new", "York"]
    assert [
        {term: n for term, n in counts.items() if ":" in term} for counts in bags(texts, names=NAMES)
    ] == [
        {"org:world health organization": 1, "org:new york times": 1, "place:new york": 1},
        {"place:beijing": 1},
        {"place:york": 1},
    ]


def test_a_name_may_hold_a_contraction():
    names = {"org:Moody's": ["Moody's"]}
    assert bags(["Moody’s", "moody"], names=names, stop_words=True) == [
        {"moody": 1, "org:moody's": 1},
        {"moody": 1},
    ]


def test_the_terms_of_a_name():
    tokeniser = Tokeniser(PLAIN | {"names": NAMES, "stem": True, "stop_words": True})

    def terms(entity):
        return [sorted(found) for found in tokeniser.words_by_term(tokeniser.phrases_for(entity)) if found]

    assert terms("org:world health organization") == [["health", "organiz", "world"]] * 2
    assert terms("place:west-germany") == [["germani", "west"]]


def test_a_stored_recipe_cannot_load_just_any_package():
    with pytest.raises(tm.InputError, match="spaCy"):
        bag("text", spacy="os")


def test_remembered_stems_do_not_depend_on_earlier_texts():
    words = [f"{start}{ending}" for start in ("walk", "nation", "chant") for ending in ("", "s", "ing", "er")]
    draw = random.Random(0)
    for _ in range(100):
        language, chosen = draw.choice(["en", "fr"]), draw.choices(words, k=draw.choice([0, 1, 2, 20]))
        expected = Counter(Stemmer.Stemmer(language).stemWords(chosen))
        assert bag(" ".join(chosen), language, stem=True) == expected


def test_pairs_of_a_term_and_a_text_may_need_over_32_bits():
    texts = [f"w{at} all w{at}" for at in range(70_000)]
    assert bags(texts) == [{f"w{at}": 2, "all": 1} for at in range(70_000)]
