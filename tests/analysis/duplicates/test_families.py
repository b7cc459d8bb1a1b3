import json
import re
import shlex

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

import tensormill as tm
from tensormill.analysis.duplicates.search import leaders_of, near_each, texts_of
from tensormill.cli.main import invoke
from tensormill.engine.execution.session import session
from tensormill.kernels import near_duplicates
from tensormill.spec.options.base import ComputeOptions

WORDS = [f"{one}{two}{three}k" for one in "bdfgklmnprtvz" for two in "aeiou" for three in "bdfgklmnprtvz"]
DIVIDEND = (
    "sets quarterly dividend, payable to holders of record, the board of directors said after its meeting"
)


def story(number, first=0, end=40):
    return " ".join(WORDS[60 * number + first : 60 * number + end])


POSTS = [
    ("copy", "2020-03-02", story(0).upper()),
    ("first", "2020-03-01", story(0)),
    ("longer", "2020-03-03", story(0, 0, 43)),
    ("undated", "", story(0, 0, 44)),
    *((f"drift{at}", f"2020-04-0{at + 1}", story(1, 5 * at, 5 * at + 40)) for at in range(4)),
    ("cut", "2020-05-01", story(2, 0, 38)),
    ("whole", "2020-05-01", story(2)),
    ("monday", "2020-06-01", story(3) + " 17 23"),
    ("tuesday", "2020-06-02", story(3) + " 19 29"),
    ("acme", "2020-07-01", f"Acme {DIVIDEND} 12 cts"),
    ("zenith", "2020-07-01", f"Zenith {DIVIDEND} 35 cts"),
    *((f"thanks{at}", "2020-08-01", "Thanks, applied!") for at in range(3)),
    *((f"blank{at}", "2020-08-01", "") for at in range(2)),
]
PLANTED = [
    ["first", "copy", "longer", "undated"],
    ["drift0", "drift1"],
    ["drift2", "drift3"],
    ["whole", "cut"],
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("families")
    posts = pl.DataFrame(POSTS, ["id", "date", "text"], orient="row").with_columns(title="=" + pl.col("id"))
    posts.write_ndjson(folder / "posts.jsonl")
    tm.ingest_text(folder / "posts.jsonl", folder / "x.zarr")
    return folder


def labels(result):
    return [[member["label"] for member in family["members"]] for family in result["families"]]


def dense_overlaps(words, is_figure, least):
    """The overlap of every pair of near-duplicates, and 0 for any other pair."""
    common = np.minimum(words[:, None], words)
    lengths, figures = words.sum(axis=1), words @ is_figure
    overlaps = 2 * common.sum(axis=2) / np.add.outer(lengths, lengths)
    fewer = np.minimum.outer(figures, figures)
    allowed = np.maximum((1 - least) / 2 * fewer, 0.01 * np.minimum.outer(lengths, lengths))
    return np.where((overlaps >= least) & (fewer - common @ is_figure <= allowed), overlaps, 0)


@given(st.integers(0, 10**6), st.sampled_from([0.3, 0.5, 0.8, 0.9, 1.0]), st.sampled_from([0, 0.2]))
def test_the_search_is_that_of_all_pairs(seed, least, figure_share):
    generator = np.random.default_rng(seed)
    terms = generator.choice([10, 30, 150])
    counts = generator.poisson(np.linspace(0.05, 1, terms), (80, terms))
    for row in range(5, 80):  # Edits of edits make chains, and whole weights make ties with the threshold.
        is_kept = generator.random(terms) > generator.choice([0, 0.1, 0.3])
        counts[row, is_kept] = counts[generator.integers(row), is_kept]
    counts[:, -1] += 1
    words, is_figure = 1.0 * counts * generator.integers(1, 4, terms), generator.random(terms) < figure_share
    dense, expected = dense_overlaps(words, is_figure, least), []
    for row in range(80):
        expected.append(next((at for at in range(row) if expected[at] < 0 and dense[row, at]), -1))
    texts = texts_of(csr_array(words.astype(np.float32)), is_figure)
    with pytest.MonkeyPatch.context() as patch, session(ComputeOptions(threads=2)) as executor:
        patch.setattr("tensormill.analysis.duplicates.search._TASK_ROWS", 33)
        leaders, overlaps = leaders_of(texts, least, executor)
        near = near_each(texts, texts, least, 80, executor)
    assert leaders.tolist() == expected
    assert overlaps.tolist() == np.where(leaders < 0, 1, dense[range(80), leaders]).tolist()
    assert (csr_array((near.overlaps, (near.queries, near.documents))).toarray() == dense).all()


def test_planted_families_are_found_and_neither_chains_nor_boilerplate_nor_tiny_texts_join(
    folder, where, monkeypatch
):
    monkeypatch.setattr("tensormill.analysis.duplicates.search._TASK_ROWS", 3)
    result = tm.match(folder / "x.zarr", **where)
    assert labels(result) == PLANTED
    assert (result.empty, result.short, result.near_duplicates) == (2, 3, {"families": 4, "documents": 10})
    assert result == tm.match(folder / "x.zarr", each=True, threads=1)
    family = result.families[0]
    assert (family["leader"], family["size"], family["exact"]) == ("first", 4, False)
    assert [member["exact"] for member in family["members"]] == [True, True, False, False]
    shared, added = 40 * np.log1p(len(POSTS) / 4), 3 * np.log1p(len(POSTS) / 2)
    assert family["members"][2] == {
        "label": "longer",
        "title": "=longer",
        "date": "2020-03-03",
        "leads": False,
        "overlap": pytest.approx(2 * shared / (2 * shared + added)),
        "exact": False,
    }


def test_options_narrow_and_widen_the_families(folder):
    store = folder / "x.zarr"
    assert labels(tm.match(store, overlap=1)) == [["first", "copy"]]
    assert ["thanks0", "thanks1", "thanks2"] in labels(tm.match(store, min_terms=1))
    largest = tm.match(store, top=1)
    assert (labels(largest), largest.near_duplicates["families"]) == (PLANTED[:1], 4)
    none = tm.match(store, min_terms=99)
    assert (none.families, len(none.to_pandas()), tm.match(store, story(0), min_terms=99).families) == (
        [],
        0,
        [],
    )


def test_one_corrected_figure_in_a_long_text_is_a_near_duplicate_and_the_fullest_leads_without_dates():
    text = " ".join(WORDS[:400])
    assert labels(tm.match(tm.ingest_text([f"{text} 17", f"{text} 19 corrected"]))) == [["2", "1"]]


def test_dates_with_two_readings_do_not_choose_the_leader():
    posts = pl.DataFrame({"id": ["a", "b"], "date": ["01/02/2020", "02/01/2020"], "text": story(0)})
    result = tm.match(tm.ingest_text(posts))
    assert labels(result) == [["a", "b"]]
    assert "the fullest member leads" in result.warnings[0]


def test_every_kind_of_store_gives_the_same_families(folder, tmp_path):
    dated = pl.read_ndjson(folder / "posts.jsonl").with_columns(pl.col("date").replace("", "2020-12-31"))
    by_month = tm.match(tm.ingest_text(dated, by="date:month"))
    assert (labels(by_month), by_month.families[0]["members"][0]["date"]) == (PLANTED, "2020-03-01")
    expected, topics = tm.match(folder / "x.zarr").families, tm.lda(folder / "x.zarr", 2, max_iter=2)
    assert tm.match(topics, each=True).families == expected
    assert "families" not in tm.match(topics)
    tm.match(topics, each=True, output=tmp_path / "pairs.parquet")
    leaders = dict(pl.read_parquet(tmp_path / "pairs.parquet").select("first", "leader").rows())
    assert (leaders["cut"], leaders["whole"], leaders["acme"]) == ("whole", "whole", "")


def test_the_near_duplicates_of_one_document_or_of_new_ones(folder, tmp_path, where):
    store = folder / "x.zarr"
    result = tm.match(store, like=["drift1", "acme", "blank0", "thanks0", "copy"], **where)
    assert labels(result) == [["drift1", "drift2", "drift0"], ["copy", "first", "longer", "undated"]]
    assert result.unmatched == ["acme", "blank0", "thanks0"]
    (family,) = tm.match(store, like="copy", top=1).families
    assert (family["size"], len(family["members"]), family["exact"]) == (4, 2, False)
    texts = [story(2), story(3) + " 17 23 zorblat", story(3) + " 7001 7002", "zorblat"]
    result = tm.match(store, texts, **where)
    assert labels(result) == [[texts[0], "whole", "cut"], [texts[1], "monday"]]
    assert result.unmatched == texts[2:]
    pl.DataFrame({"id": list("abcd"), "text": texts}).write_csv(tmp_path / "new.csv")
    tm.match(store, files=tmp_path / "new.csv", output=tmp_path / "out.csv", **where)
    rows = pl.read_csv(tmp_path / "out.csv").select("leader", "label").rows()
    assert rows == [("a", "a"), ("a", "whole"), ("a", "cut"), ("b", "b"), ("b", "monday")]


def test_in_a_crowd_of_copies_each_meets_only_the_first_few():
    words = np.ones((10_000, 120), np.float32)
    words[1::2, 0] = 2
    texts = texts_of(csr_array(words), np.zeros(120, bool))
    with session(ComputeOptions(threads=1)) as executor:
        assert leaders_of(texts, 0.8, executor)[0].tolist() == [-1] + [0] * 9999
    scratch = near_duplicates.Scratch.of(texts)
    near_duplicates.first_near(texts, near_duplicates.prefixes_of(texts, 0.8), 0.8, 0, 10_000, scratch)
    assert 0 < np.count_nonzero(scratch.met_by >= 0) < 100


def test_the_table_the_command_line_and_a_job_agree(folder, tmp_path, capsys):
    result, store = tm.match(folder / "x.zarr"), shlex.quote(str(folder / "x.zarr"))
    frame = result.to_pandas()
    assert frame.groupby("family")["label"].agg(list).tolist() == PLANTED
    assert (frame["date"].dtype.kind, frame["date"].isna().sum()) == ("M", 1)
    assert invoke(shlex.split(f"match {store} --json")) == 0
    assert json.loads(capsys.readouterr().out) == result
    assert invoke(shlex.split(f"match {store}")) == 0
    lines = "family 1: 4 documents\n  leads  first  2020-03-01  =first\n  exact  copy  2020-03-02  =copy\n"
    assert lines in capsys.readouterr().out
    step = f"name = 'copies'\ncommand = 'match'\ninput = '{folder}/x.zarr'\noutput = '{tmp_path}/out.csv'"
    (tmp_path / "job.toml").write_text(f"[[steps]]\n{step}")
    assert tm.run(tmp_path / "job.toml")["status"] == "done"
    table = pl.read_csv(tmp_path / "out.csv")
    assert (table["label"].to_list(), table["title"][0]) == (frame["label"].tolist(), "'=first")


def test_what_has_no_documents_or_no_room_is_refused(folder):
    for store in (np.eye(3), tm.svd(np.eye(3), 1), tm.open(folder / "x.zarr").sum("document")):
        with pytest.raises(tm.InputError, match="where the words of documents are needed"):
            tm.match(store)
    with pytest.raises(tm.InputError, match="needs about"):
        tm.match(folder / "x.zarr", memory_limit="1MB")
    with pytest.raises(tm.InputError, match="no document 'lost'"):
        tm.match(folder / "x.zarr", like="lost")


def test_dropped_rare_words_are_noted(folder):
    assert (
        "--min-df"
        in tm.match(tm.ingest_text(folder / "posts.jsonl", folder / "cut.zarr", min_df=2)).warnings[0]
    )


def test_reuters_dividends_and_earnings_of_different_companies_stay_apart(data):
    stories = pl.read_ndjson(data / "text/news/docs.jsonl.gz").filter(pl.col("topics").list.contains("earn"))
    result = tm.match(tm.ingest_text(stories.select("id", "date", "title", "text")))
    tickers = [
        {
            ticker
            for member in family["members"]
            for ticker in re.findall("<([A-Z]{1,5})>", member["title"])[:1]
        }
        for family in result.families
    ]
    assert len(tickers) > 50
    assert np.mean([len(found) > 1 for found in tickers]) < 0.05


def test_the_versions_of_a_patch_are_a_family(data, tmp_path):
    mail = data / "mail/linux-fpga-2025-maildir.tar.gz"
    families = tm.match(tm.ingest_mail(mail, tmp_path / "x.zarr", tensor="messages")).families
    subjects = [{member["title"].rpartition("] ")[2] for member in family["members"]} for family in families]
    assert len(families) > 20
    assert np.mean([len(found) == 1 for found in subjects]) > 0.6
    assert all(family["members"][0]["date"] <= family["members"][-1]["date"] for family in families)


def test_an_index_gives_the_families_of_its_tensor_and_of_what_is_added(folder, tmp_path, where):
    store, index = folder / "x.zarr", tmp_path / "index.zarr"
    tm.svd(store, 2, output=index)
    for question in ({}, {"like": "drift1"}, {"query": story(2)}):
        assert tm.match(index, **question, **where) == tm.match(store, **question)
    late = pl.DataFrame({"id": ["late"], "date": "2021-01-01", "title": "again", "text": story(2)})
    assert ["whole", "cut", "late"] in labels(tm.match(tm.add(index, late, output=tmp_path / "more.zarr")))
