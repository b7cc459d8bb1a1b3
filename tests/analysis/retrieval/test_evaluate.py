import gzip
import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tensormill as tm
from support import ROOT
from tensormill.analysis.retrieval.relevance_scores import measures
from tensormill.ingest.readers.small_files import read_judgements, read_queries

GRADES = {"1": {"d7": 2.0, "d8": 0.0}, "2": {"d7": 1.0}}
QUERIES = {"1": "text mining, by query", "2": "tide"}


def test_the_measures_of_a_known_ranking():
    ideal = 2 + 1 / np.log2(3) + 1 / 2
    assert measures(np.array([0, 2, 0, 1.0]), np.array([1, 2, 1.0])) == pytest.approx(
        [(1 / 2 + 2 / 4) / 3, (2 / np.log2(3) + 1 / np.log2(5)) / ideal, 0.2, 0.5, 2 / 3]
    )
    assert measures(np.zeros(0), np.ones(1)) == [0] * 5


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("qrels", "1 0 d7 2\n1 0 d8 0\n2 0 d7 1\n"),
        ("qrels.txt", "  1\tQ0  d7 2\r\n\r\n1\tQ0  d8 0\r\n2\tQ0  d7 1\r\n1\tQ0  d7 1"),
        ("q.tsv", "query-id\tcorpus-id\tscore\n1\td7\t2\n1\td8\t0\n2\td7\t1\n"),
        ("q.csv", "\ufeffMy judgements;;\n;;\nRelevance;Doc ID;QUERY\n2,0;d7;1\n0;d8;1\n;;\nyes;d7;2\n"),
        ("q.csv", "1,d7,2\n1,d8,0\n2,d7,1\n"),
        (
            "q.jsonl",
            '{"qid":1,"doc":"d7","rel":2}\n{"qid":1,"doc":"d8","rel":0}\n{"qid":2,"doc":"d7","rel":1}',
        ),
    ],
)
def test_judgements_as_people_save_them(tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode())
    assert read_judgements(str(tmp_path / name), "utf-8") == GRADES


@pytest.mark.parametrize(
    "content", ["1 28\n2 35\n", " 1  28\t0\t0.000000\n 2  35\t0\t0.000000\n", "query,doc\n1,28\n2,35"]
)
def test_a_pair_without_a_grade_is_relevant(tmp_path, content):
    (tmp_path / "rel").write_text(content)
    assert read_judgements(str(tmp_path / "rel"), "utf-8") == {"1": {"28": 1}, "2": {"35": 1}}


def test_parquet_and_compressed_files(tmp_path):
    table = pl.DataFrame({"query_id": [1, 1, 2], "doc_id": ["d7", "d8", "d7"], "relevance": [2, 0, 1]})
    table.write_parquet(tmp_path / "q.parquet")
    (tmp_path / "q.csv.gz").write_bytes(gzip.compress(table.write_csv().encode("utf-16")))
    assert read_judgements(str(tmp_path / "q.parquet"), "utf-8") == GRADES
    assert read_judgements(str(tmp_path / "q.csv.gz"), "utf-16") == GRADES
    with pytest.raises(tm.InputError, match="not a known text encoding"):
        read_judgements(str(tmp_path / "q.csv.gz"), "utf-61")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("q.txt", "text mining, by query\r\n\r\ntide\r\n"),
        ("q.txt", "1\ttext mining, by query\n2\ttide\n"),
        ("q.csv", 'QID,Query\n1,"text mining, by query"\n2,tide\n'),
        (
            "q.jsonl",
            '{"_id": "1", "text": "text mining, by query", "more": {}}\n{"_id": "2", "text": "tide"}',
        ),
    ],
)
def test_queries_as_people_save_them(tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode())
    assert read_queries(str(tmp_path / name), "utf-8") == QUERIES


@pytest.mark.parametrize(
    ("read", "content", "message"),
    [
        (
            read_judgements,
            "query,doc,rel\n1,a,1\n1,b,high\n",
            "line 3: the relevance is not a number: 'high'",
        ),
        (read_judgements, "query,doc,rel\n1,a,1\n,b,1\n", "line 3: a judgement needs a query"),
        (read_judgements, "1 0 a 1\n1 0 b 1\n1 0\n", "line 3"),
        (read_judgements, "query,doc,verdict\n1,a,0\n", "if one of verdict holds grades"),
        (read_judgements, "first,second,third\n1,2,0\n1,3,1\n", "should be query, document and relevance"),
        (read_judgements, "1 Q0 a 1 0.9 run\n1 Q0 b 2 0.8 run\n", "has 6 columns"),
        (read_judgements, "\n", "is empty"),
        (read_queries, "id,text\n1,a\n1,b\n", "line 3: two queries have the id '1'"),
        (read_queries, "key,text\n7,a\n", "name the column of the queries' ids"),
    ],
)
def test_bad_files_are_refused(tmp_path, read, content, message):
    (tmp_path / "f.csv").write_text(content)
    with pytest.raises(tm.InputError, match=message):
        read(str(tmp_path / "f.csv"), "utf-8")


PIECES = ["query", "doc", "id", "text", "1", "0", "a", ",", ";", "\t", " ", "\n", "\n", '"', "#", "{", "\r"]


@given(st.lists(st.sampled_from(PIECES), max_size=25), st.sampled_from(["f.csv", "f.txt", "f.jsonl"]))
def test_any_file_is_read_or_refused(tmp_path, pieces, name):
    (tmp_path / name).write_bytes("".join(pieces).encode())
    for read in (read_judgements, read_queries):
        try:
            assert all(read(str(tmp_path / name), "utf-8"))
        except tm.InputError as error:
            assert name in str(error)


def test_every_judgement_is_accounted_for(corpus, tmp_path, cli, where):
    (queries := tmp_path / "q.csv").write_text("id,text\n001,zorblat\n002,xyzzy\n003,ship\n")
    (qrels := tmp_path / "qrels").write_text("1 0 S4 1\n1 0 gone 1\n2 0 s1 1\n3 0 s0 0\n4 0 s2 1\n")
    result = tm.evaluate(corpus.model, queries=queries, qrels=qrels, output=tmp_path / "each.csv", **where)
    expected = {
        "queries": 2,
        "map": 0.25,
        "unjudged_queries": 1,
        "missing_queries": ["4"],
        "missing_documents": 1,
    }
    assert result.items() >= expected.items()
    assert pl.read_csv(tmp_path / "each.csv")["average_precision"].to_list()[:2] == [0.5, 0]
    line = "evaluate", corpus.path, "--queries", queries, "--qrels", qrels
    assert "search         0.250" in cli(*line).out
    qrels.write_text("1 0 gone 1\n")
    assert "has none of the documents" in cli(*line).err


@pytest.mark.parametrize(("name", "least"), [("med", 0.67), ("cisi", 0.26), ("cran", 0.36), ("npl", 0.30)])
def test_the_job_reaches_the_precision_of_lsi(data, tmp_path, name, least):
    scores = tm.run(ROOT / "jobs/med.toml", collection=data / "text/ir" / name, out=tmp_path)["steps"][-1][
        "result"
    ]
    assert scores["map"] >= least > scores["baselines"]["term matching"]["map"]


def test_known_items_are_found_as_well_as_by_term_matching(data, tmp_path):
    """Subject lines look for their posts, of which so low a rank captures little."""
    with gzip.open(data / "text/news20/docs.jsonl.gz", "rt") as file:
        posts = [json.loads(line) for line in file][::8]
    table = pl.DataFrame(posts)
    table.select("id", "text").write_parquet(tmp_path / "posts.parquet")
    table.select("id", text="subject").write_parquet(queries := tmp_path / "queries.parquet")
    table.select(query="id", doc="id").write_parquet(qrels := tmp_path / "qrels.parquet")
    model = tm.svd(tm.ingest_text(tmp_path / "posts.parquet", tmp_path / "x.zarr"), 30)
    scores = tm.evaluate(model, queries=queries, qrels=qrels)
    assert (
        scores["map"]
        >= scores["baselines"]["term matching"]["map"]
        > 2 * scores["baselines"]["latent"]["map"]
    )
