import json
import random

import numpy as np
import pytest

import tensormill as tm
from tensormill.recipes.columns import from_strings
from tensormill.recipes.numerals import is_numeral
from tensormill.spec.errors import InputError

THEMES = [["wheat", "grain", "crop", "farm"], ["bank", "loan", "debt", "bond"]]
NUMERALS = [["1987", "000", "3f9a2c1"], ["42", "7", "0xff"]]


def write(path, texts):
    rows = ({"text": text, "date": f"2020-0{1 + at % 3}-01"} for at, text in enumerate(texts))
    path.write_text("\n".join(map(json.dumps, rows)))
    return path


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    choose = random.Random(0).choices
    texts = [" ".join(choose(THEMES[at % 2], k=6) + choose(NUMERALS[at % 2], k=20)) for at in range(60)]
    return write(tmp_path_factory.mktemp("numerals") / "docs.jsonl", [*texts, "1987 42"])


@pytest.fixture(scope="module")
def counts(corpus):
    return tm.ingest_text(corpus, corpus.parent / "x.zarr")


def listed(model):
    return [[item["label"] for item in one["modes"]["term"]] for one in tm.show(model, top=4)["components"]]


def test_numbers_and_hashes_are_numerals_and_names_with_digits_are_not():
    numerals = ["7", "000", "१२", "0x1f", "340b491", "a3f2", "9b2d", "aghlbgxv8gd29yb3gqk"]
    words = ["x86", "utf8", "sha256", "1st", "defaced", "cafe", "b2b", "utf8encodings", "org:3m", "place:007"]
    assert is_numeral(from_strings(numerals)).all()
    assert not is_numeral(from_strings(words)).any()


@pytest.mark.parametrize("fit", [tm.lda, tm.ctm, tm.cp])
def test_topics_are_fitted_without_numerals(counts, fit):
    model = fit(counts, rank=2)
    assert sorted(map(sorted, listed(model))) == sorted(map(sorted, THEMES))
    assert model.factors[0][np.isin(counts.labels[0], NUMERALS)].max() < 1e-9
    if fit is tm.cp:
        np.testing.assert_allclose(model.transform(counts, mode="document"), model.factors[1], atol=1e-3)
    else:
        np.testing.assert_allclose(model.factors[0].sum(axis=0), 1, rtol=1e-5)
        plain, numbered = model.transform(["wheat bank crop", "wheat bank crop" + " 42" * 30])
        np.testing.assert_allclose(numbered, plain, rtol=1e-4)


def test_an_index_finds_numerals_but_names_nothing_by_them(counts):
    index, words = tm.svd(counts, rank=2), {*THEMES[0], *THEMES[1]}
    series = tm.show(index, by="date:month")["prevalence"]["series"]
    clusters = tm.cluster(index, clusters=2)["clusters"]
    for names in (*listed(index), *(one["words"] for one in (*series, *clusters))):
        assert names
        assert set(names) <= words
    assert index.factors[0][list(counts.labels[0]).index("1987")].any()


def test_texts_that_differ_in_a_number_are_not_duplicates(tmp_path):
    texts = ["wheat crop 1987", "wheat crop 1988", "bank loan 5", "bank loan 5"]
    model = tm.lda(tm.ingest_text(write(tmp_path / "a.jsonl", texts), tmp_path / "x.zarr"), rank=2)
    assert tm.match(model)["duplicates"] == {"groups": 1, "documents": 2}


def test_numerals_lead_if_asked_or_if_there_is_nothing_else(corpus, tmp_path):
    asked = tm.lda(tm.ingest_text(corpus, tmp_path / "x.zarr", numbers_in_topics=True), rank=2)
    assert sorted(sorted(names[:3]) for names in listed(asked)) == sorted(map(sorted, NUMERALS))
    codes = tm.ingest_text(write(tmp_path / "a.jsonl", ["404 500", "404"]), tmp_path / "y.zarr")
    assert listed(tm.lda(codes, rank=1)) == [["404", "500"]]


@pytest.mark.parametrize("fit", [tm.lda, tm.cp])
def test_a_selection_with_only_numerals_is_refused(counts, fit):
    with pytest.raises(InputError, match="only numbers and hashes"):
        fit(counts.sel(document=["61"]), rank=1)
