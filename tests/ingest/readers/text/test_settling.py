"""Phrases and the types of entities, which depend on the whole corpus."""

import gzip
import json
import random
import re

import numpy as np
import pytest

import tensormill as tm
from mail_support import mbox, message
from support import cells
from tensormill.recipes import tokens
from tensormill.recipes.short_forms import Name
from tensormill.recipes.tokens import RULES, Tokeniser

PLANTED = ["interest rates", "the Bank of England", "West Texas Intermediate", "wheat, barley", "route 66"]
PHRASES = ["bank of england", "interest rate", "west texa intermedi"]
SMALL = {("ingest.readers.text.settling", "BUCKET_LABELS"): 1000}


def jsonl(texts, **columns):
    rows = (
        {"text": text} | {key: cell[at] for key, cell in columns.items()} for at, text in enumerate(texts)
    )
    return "".join(json.dumps(row) + "\n" for row in rows)


def phrased():
    """Return texts of random words, each with one of the planted runs."""
    choose, words = random.Random(0).choices, [f"w{a}{b}" for a in "bcdfghjk" for b in "bcdfghjk"]
    return [" ".join([*choose(words, k=4), PLANTED[at % 5], *choose(words, k=4)]) for at in range(50)]


def terms(x, sign):
    return {cell: count for cell, count in cells(x).items() if sign in cell[0]}


def test_frequent_phrases_are_terms_beside_their_words(write, ingest, cut, where):
    file = write("d.jsonl", jsonl(phrased()))
    plain, x = ingest("text", file), ingest("text", file, phrases=True)
    assert x.data.recipe.text["phrases"] == PHRASES
    planted = {(PHRASES[(1, 0, 2)[at % 5]], str(at + 1)): 1 for at in range(50) if at % 5 < 3}
    assert cells(x) == cells(plain) | planted
    assert "west texas intermediate" in list(x.columns("term")["word"])
    cut(1024, more=SMALL)
    assert cells(ingest("text", file, phrases=True, **where)) == cells(x)


def test_a_phrase_of_real_abstracts_is_counted_as_often_as_it_is_written(data, ingest):
    x = ingest("text", file := data / "text/ir/med/docs.jsonl.gz", phrases=True, stem=False)
    with gzip.open(file, "rt") as lines:
        texts = [json.loads(line)["text"] for line in lines]
    written = sum(len(re.findall(r"\bgrowth(?:-| *\n? *)hormone\b", text, re.IGNORECASE)) for text in texts)
    assert sum(count for (term, _), count in cells(x).items() if term == "growth hormone") == written > 50


def test_new_texts_have_the_stores_phrases_and_a_topic_is_named_by_them(write, ingest, tmp_path):
    x = ingest("text", write("d.jsonl", jsonl(phrased())), phrases=True)
    index = tm.svd(x, rank=3)
    new = write("new.jsonl", jsonl(["rate, interest", "an interest rate"], id=["b", "a"]))
    added = tm.add(index, new, tmp_path / "more.zarr")
    assert tm.search(added, "interest rate", top=1)["queries"][0]["hits"][0]["label"] == "a"
    (topic,) = tm.show(tm.lda(x, rank=1), top=100)["components"]
    names = {item["label"] for item in topic["modes"]["term"]}
    assert {*PHRASES, "wheat"} <= names
    assert not {"bank", "england", "interest"} & names


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("Interest rates; the interest\nrate, an interest-rate's rise", 3),
        ("interest, rate. Interest (rate) interest - rate interest\n\nrate interest's rate", 0),
        ("interest 日本 rate interest\trate interest\0rate", 0),
        ("", 0),
    ],
)
def test_a_phrase_does_not_cross_punctuation(text, count):
    recipe = {"language": "en", "stem": True, "spacy": None, "stop_words": True, "stop_list": [], "names": {}}
    tokeniser = Tokeniser(recipe | {"rules": RULES, "phrases": ["interest rate"]})
    found = tokeniser.count(["interest", "rate", text])
    is_phrase = np.array([" " in label for label in found.labels.to_pylist()])
    assert found.counts[is_phrase[found.terms]].sum() == count
    assert set(found.documents[is_phrase[found.terms]]) <= {2}


@pytest.mark.parametrize("tensor", ["messages", "terms"])
def test_mail_has_phrases_that_lead_back_to_their_messages(write, ingest, tensor):
    mails = (
        message(body=text + "\n", subject="x", message_id=f"<{at}@a>") for at, text in enumerate(phrased())
    )
    x = ingest("mail", write("a.mbox", mbox(*mails)), tensor=tensor, phrases=True)
    assert x.data.recipe.text["phrases"] == PHRASES
    assert sum(count for cell, count in cells(x).items() if "interest rate" in cell) == 10
    assert len(tm.records(x, where="term=Interest rates", top=50)["messages"]) == 10


@pytest.fixture
def marked(monkeypatch):
    """Stand in for spaCy with marks such as [person Paul Volcker], so that its mistakes can be planted."""

    def names(pipeline, texts):
        for at, text in enumerate(texts if isinstance(texts, list) else texts.to_pylist()):
            yield at, [Name(*pair) for pair in re.findall(r"\[(\w+) (.*?)\]", text)]

    monkeypatch.setattr(tokens, "spacy_names", names)
    monkeypatch.setattr("tensormill.ingest.readers.text.token_recipe.spacy_pipeline", str)


def test_an_append_marks_only_new_texts_and_settles_types_anew(write, ingest, marked, monkeypatch, tmp_path):
    first = write("a.jsonl", jsonl(["[org Opec] [org Opec] oil", "no name"]))
    second = write("b.jsonl", jsonl(new := ["[place Opec] met", "[place Opec] [person Ann Lee] [org Lee]"]))
    fresh = ingest("text", [first, second], spacy="marks")
    tm.ingest_text(first, tmp_path / "x.zarr", spacy="marks")
    seen, names = [], tokens.spacy_names

    def watched(pipeline, texts):
        seen.extend(texts.to_pylist())
        return names(pipeline, texts)

    monkeypatch.setattr(tokens, "spacy_names", watched)
    for given in (second, [first, second]):
        x = tm.ingest_text(given, tmp_path / "x.zarr", spacy="marks", append=True)
        assert (cells(x), seen) == (cells(fresh), new)
    assert cells(x)["place:opec", "1"] == 2


def test_a_name_has_its_commonest_type_whatever_the_tasks(write, ingest, cut, marked):
    texts = ["[org Opec] " * 5, *["[place Opec] met " + "long " * 200] * 2, "[person Ann Lee] [org Lee]"]
    file = write("d.jsonl", jsonl(texts))
    expected = {
        ("place:opec", "1"): 5,
        ("place:opec", "2"): 1,
        ("place:opec", "3"): 1,
        ("person:ann lee", "4"): 2,
    }
    assert terms(x := ingest("text", file, spacy="marks"), ":") == expected
    assert "place:Opec" in list(x.columns("term")["word"])
    cut(1024, entries=2, more={("ingest.readers.text.settling", "BUCKET_LABELS"): 3})
    assert terms(ingest("text", file, spacy="marks"), ":") == expected


def test_a_type_that_the_user_gives_holds(write, ingest, marked):
    file = write("d.jsonl", jsonl(["[org Peru] [org Peru]", "[org Peru]", "x"], land=["Peru", "", "Peru"]))
    x = ingest("text", file, spacy="marks", entities="land")
    assert terms(x, ":") == {("land:peru", "1"): 2, ("land:peru", "2"): 1, ("land:peru", "3"): 1}


def test_new_text_gets_the_types_of_the_store(write, ingest, marked, tmp_path):
    x = ingest("text", write("d.jsonl", jsonl(["[org Opec] oil", "[person Ann] tea"])), spacy="marks")
    index = tm.svd(x, rank=2)
    new = write("new.jsonl", jsonl(["[place Opec] [place Peru]"], id=["new"]))
    added = tm.add(index, new, tmp_path / "more.zarr")
    assert {label for label in added.labels[0] if ":" in label} == {"org:opec", "person:ann", "place:peru"}
    tokeniser = Tokeniser.of_terms(x.data.recipe.text, x.data.modes[0])
    assert "org:opec" in tokeniser.count(["[place Opec]"]).labels.to_pylist()


def test_mail_has_one_type_for_a_name(write, ingest, marked):
    bodies = ["[org Opec]\n", "[org Opec] met\n", "[place Opec] again\n"]
    mails = (message(body=body, message_id=f"<{at}@a>") for at, body in enumerate(bodies))
    x = ingest("mail", write("a.mbox", mbox(*mails)), tensor="messages", spacy="marks")
    assert [term for term, _ in terms(x, ":")] == ["org:opec"] * 3
