"""Words are found with their accents or without, by whichever rules their store was made."""

import json

import numpy as np
import pytest

import tensormill as tm
from tensormill.ingest.io import text_files
from tensormill.ingest.readers.text import reader, token_recipe, vocabulary

TEXTS = {
    "one": "operação rio",
    "many": "operações mar",
    "bare": "estacao sol",
    "mixed": "estação lua",
    "other": "cidade campo",
}


def write(file, texts, **columns):
    rows = ({"id": name, "text": text, **columns} for name, text in texts.items())
    file.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return file


def hits(index, query, **options):
    (found,) = index.search([query], blend=0, **options)
    return sorted(label for label, _ in found)


@pytest.fixture
def counts(tmp_path):
    def counts(texts=TEXTS, name="x", **options):
        file = write(tmp_path / f"{name}.jsonl", texts)
        return tm.ingest_text(file, tmp_path / f"{name}.zarr", language="pt", **options)

    return counts


@pytest.fixture
def first_counts(counts, monkeypatch):
    """Of a store whose recipe names no rules."""

    def without_rules(*arguments):
        return {
            name: value for name, value in token_recipe.token_recipe(*arguments).items() if name != "rules"
        }

    with monkeypatch.context() as patch:
        patch.setattr(reader, "token_recipe", without_rules)
        return counts(name="first")


def test_a_query_finds_its_word_with_accents_or_without(counts, where, monkeypatch):
    monkeypatch.setattr(text_files, "CHUNK_BYTES", 400)
    monkeypatch.setattr(vocabulary, "RANGE_TERMS", 2)
    x = counts(**where)
    assert (
        dict(zip(x.labels[0], x.columns("term")["unaccented"], strict=True))["oper"] == "operacao operacoes"
    )
    index = tm.svd(x, 3)
    for query in ("operação", "operacao", "OPERACOES"):
        assert hits(index, query) == ["many", "one"]
    assert hits(index, "estação") == hits(index, "estacao") == ["bare", "mixed"]
    (by_term,) = tm.search(index, term="operacoes", blend=0)["queries"]
    assert sorted(hit["label"] for hit in by_term["hits"]) == ["many", "one"]


def test_documents_without_accents_are_found_by_a_query_with_them(counts):
    index = tm.svd(counts({"a": "operacao rio", "b": "cidade mar", "c": "sol"}), 2)
    assert hits(index, "operação") == ["a"]


def test_a_document_is_transformed_as_it_was_fitted_and_a_new_one_needs_no_accents(counts, tmp_path):
    index = tm.svd(counts(), 3, tol=1e-12)
    np.testing.assert_allclose(index.transform(list(TEXTS.values())), index.factors[1], atol=1e-5)
    np.testing.assert_allclose(index.transform(["operacao rio"])[0], index.factors[1][0], atol=1e-5)
    result = tm.transform(index, write(tmp_path / "new.jsonl", {"n": "operacao"}), tmp_path / "v.csv")
    assert result["known_share"] == 1


def test_added_documents_bring_their_spellings(counts, tmp_path):
    index = tm.svd(counts({"a": "operar rio", "b": "cidade mar", "c": "sol"}), 2)
    index = index.add(["operação canção"], ["d"])
    index = tm.add(index, write(tmp_path / "new.jsonl", {"e": "operações"}), tmp_path / "larger.zarr")
    assert hits(index, "operacao") == hits(index, "operacoes") == ["a", "d", "e"]
    assert hits(index, "cancao") == ["d"]


def test_a_name_is_seen_in_text_that_has_other_accents(tmp_path):
    file = write(tmp_path / "a.jsonl", {"a": "rio", "b": "mar"}, org="Operacao Verao")
    other = write(tmp_path / "b.jsonl", {"c": "a Operação Verão no campo"}, org="")
    index = tm.svd(tm.ingest_text([file, other], tmp_path / "x.zarr", language="pt", entities="org"), 2)
    assert index.relate("org:operacao verao", "campo").links.tolist() == [["text"]]


def test_a_topic_model_takes_a_text_without_accents(counts):
    model = tm.lda(counts(), 2)
    np.testing.assert_allclose(model.transform(["operacao"]), model.transform(["operação"]))
    assert tm.match(model, "operacao rio")["known_share"] == 1


def test_a_collection_is_searched_and_filled_without_accents(tmp_path):
    english = dict(
        zip(
            TEXTS,
            ["operation river", "operations sea", "station sun", "station moon", "town field"],
            strict=True,
        )
    )
    files = {"pt": write(tmp_path / "pt.jsonl", TEXTS), "en": write(tmp_path / "en.jsonl", english)}
    model = tm.svd(tm.ingest_text([], tmp_path / "x.zarr", parallel=files), 4)
    assert hits(model, "operacao", language="pt") == ["many", "one"]
    collection = model.add(["operacao", "operação", "cidade"], ["a", "b", "c"], language="pt")
    np.testing.assert_allclose(collection.factors[1][0], collection.factors[1][1], atol=1e-6)
    assert hits(collection, "operação", language="pt") == ["pt:a", "pt:b"]


def test_an_index_keeps_its_first_rules_for_queries_and_added_documents(first_counts, tmp_path):
    assert {"operaca", "operaco"} < set(first_counts.labels[0])
    index = tm.svd(first_counts, 3).add(["operações"], ["text"])
    index = tm.add(index, write(tmp_path / "new.jsonl", {"file": "operações"}), tmp_path / "larger.zarr")
    assert list(index.labels[0]) == list(first_counts.labels[0])
    assert hits(index, "operações") == hits(index, "operacoes") == ["file", "many", "text"]


def test_a_model_of_the_first_rules_knows_the_terms_of_a_later_tensor(first_counts, counts):
    x, topics = counts(), tm.lda(first_counts, 2)
    assert tm.evaluate(topics, documents=x)["unknown_terms"] == 0
    assert sorted(tm.lda(x, 2, init=topics).component_ids) == [1, 2]
