"""Operators and `where`, against a scan of the raw text."""

import gzip
import json
import re

import pytest

import tensormill as tm

ALL = 10_000


@pytest.fixture(scope="module")
def news(data):
    with gzip.open(data / "text/news/docs.jsonl.gz", "rt") as file:
        return [json.loads(line) for line in file][::12]


@pytest.fixture(scope="module")
def index(news, tmp_path_factory):
    file = tmp_path_factory.mktemp("news") / "news.jsonl"
    file.write_text("\n".join(map(json.dumps, news)))
    return tm.svd(tm.ingest_text(file, stem=False), 10, output=file.with_name("index.zarr"))


def found(model, query, **options):
    return {label for label, _ in model.search([query], top=ALL, **options)[0]}


def saying(news, phrase):
    pattern = re.compile(r"(?<![^\W_])" + r"[\W_]+".join(phrase.split()) + r"(?![^\W_])", re.IGNORECASE)
    ids = {str(story["id"]) for story in news if pattern.search(story["text"])}
    assert ids
    return ids


@pytest.mark.parametrize("blend", [None, 0, 0.5])
def test_operators_admit_what_a_scan_finds(news, index, blend):
    oil, gas, rates, bank = (
        saying(news, text) for text in ("oil", "gas", "interest rates", "bank of england")
    )
    for query, expected in {
        '"Interest Rates"': rates,
        '"bank of England"': bank,
        '"of the"': saying(news, "of the"),
        "+oil -gas": oil - gas,
        "oil AND gas": oil & gas,
        '+oil -"crude oil"': oil - saying(news, "crude oil"),
        '"interest rates" OR "bank of england"': rates | bank,
        '(oil OR gas) AND "per day"': (oil | gas) & saying(news, "per day"),
        "+petro*": saying(news, r"petro[^\W_]*"),
        "+oil -petro*": oil - saying(news, r"petro[^\W_]*"),
        "+oil +u.s.": oil & saying(news, "u s"),
        "+oil -in-house": oil,
        "+take-over": saying(news, "take over"),
        '"interest rat*"': saying(news, r"interest rat[^\W_]*"),
        "oil +xyzzy": set(),
        '"rates interest oil"': set(),
    }.items():
        hits = found(index, query, blend=blend)
        assert hits == expected if blend != 0.5 else hits <= expected, query


def test_many_queries_give_the_same_hits_anywhere(index, where):
    queries = ['"interest rates" -bank', "oil petro*", "wheat", "+gold mine"]
    assert index.search(queries, **where) == [index.search([query])[0] for query in queries]


def test_a_file_of_queries_is_prose(index, tmp_path):
    (file := tmp_path / "queries.txt").write_text('oil -gas "per barrel" NOT opec\n')
    typed, listed = tm.search(index, "oil gas per barrel not opec", queries=file).queries
    assert typed["hits"] == listed["hits"] != []


def test_where_takes_periods_lists_and_labels(news, index):
    def having(test):
        return {str(story["id"]) for story in news if test(story)} & saying(news, "oil")

    first = min(saying(news, "oil"))
    for where, expected in [
        ("date=1987-03", having(lambda story: story["date"].startswith("1987-03"))),
        ("Date=1987-04-07..", having(lambda story: story["date"] >= "1987-04-07")),
        (["places=UK", "places=japan"], having(lambda story: {"uk", "japan"} & set(story["places"]))),
        (
            {"places": "usa", "date": "1987-Q2"},
            having(lambda story: "usa" in story["places"] and "1987-04" <= story["date"] < "1987-07"),
        ),
        ("title=*oil*", having(lambda story: "oil" in (story["title"] or "").lower())),
        (f"document={first}", {first}),
        ("id=..5000", having(lambda story: int(story["id"]) <= 5000)),
    ]:
        assert found(index, "+oil", where=where) == expected != set(), where


def test_where_says_what_is_wrong(corpus):
    result = tm.search(corpus.model, "ship", where="date=2031")
    assert (result.queries[0]["hits"], result.warnings) == ([], ["no document has date=2031"])
    assert found(corpus.model, "+ship", where="date=2024-02") == found(
        corpus.model, "+ship", where="month=2024-02"
    )
    for options, message in [
        ({"where": "titel=x"}, "did you mean 'title'"),
        ({"where": "month=soon"}, "write it as 2001"),
        ({"where": "title=x", "find": "terms"}, "for finding documents"),
        ({"query": "ship -dock", "find": "terms"}, "for finding documents"),
    ]:
        with pytest.raises(tm.InputError, match=message):
            tm.search(corpus.model, **{"query": "ship"} | options)


def test_stems_accents_and_dropped_terms_do_not_change_a_phrase():
    texts = ["the café opens late", "late cafes open", "opens the cafe", "東京都に行く", "京都に行く 東京"]
    for options in ({}, {"min_df": 3}):
        model = tm.svd(tm.ingest_text(texts, **options), 1)
        assert found(model, '"CAFE opens"') == {"1"}
        assert found(model, '"東京都"') == {"4"}
    model = tm.svd(tm.ingest_text(texts), 1)
    assert found(model, "+cafe -opening") == set()
    assert found(model, "+café*") == {"1", "2", "3"}
    assert found(model, "+opening*") == set()


def test_a_prefix_finds_a_word_that_is_longer_than_its_stem():
    model = tm.svd(tm.ingest_text(["a ship and a ship", "the shipping of it", "a pet", "my petrol"]), 2)
    assert found(model, "+shipp*") == {"1", "2"}
    assert found(model, "+petr*") == found(model, "petr*", blend=0) == {"4"}
    assert found(model, "shipp*", blend=1) >= {"1", "2"}
    assert tm.search(model, "sh*p").warnings == ["a star counts only at the end of a word"]


def test_an_identifier_is_a_phrase_if_any_document_has_it():
    texts = [
        "pool alloc pool alloc and dma",
        "call dma_pool_alloc or write to ann@example.org",
        "ann is an example org",
    ]
    model = tm.svd(tm.ingest_text(texts), 2)
    assert found(model, "dma_pool_alloc") == found(model, "mail ann@example.org") == {"2"}
    assert found(model, "alloc_dma") >= {"1", "2"}


def test_an_entity_can_be_required_or_excluded(corpus):
    tagged = {record["id"] for record in corpus.records if "Ada Quill" in record["people"]}
    assert found(corpus.model, '"person:Ada Quill"') == tagged
    assert (
        found(corpus.model, "+ship")
        > found(corpus.model, '+ship -"person:ada quill"')
        == found(corpus.model, "+ship") - tagged
    )
    assert found(corpus.model, "+day -place:harbour") == found(corpus.model, "+day") - {
        f"s{at}" for at in range(0, 60, 3)
    }


def test_without_the_text_a_phrase_is_its_words_and_says_so(tmp_path):
    x = tm.ingest_text(
        ["secret harbour plan", "plan a secret", "other"], tmp_path / "x.zarr", keep_text=False
    )
    result = tm.search(tm.svd(x, 2, output=tmp_path / "i.zarr"), '"secret plan" -"of the"')
    assert [sorted(hit) for hit in result.queries[0]["hits"]] == [["label", "score"]] * 2
    assert "does not have the documents' text" in result.warnings[0]
    assert not list(tmp_path.rglob("texts"))
