import csv
import json
import shlex
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy.stats import entropy

import tensormill as tm
from support import ROOT
from tensormill.api.model import Model
from tensormill.cli.main import invoke
from tensormill.kernels.coordinates import Entries
from tensormill.store.tensors import in_memory

SUBJECTS = [
    "ship cargo dock tide crew mast port hull rope deck keel sail",
    "pear plum fruit bark root leaf seed graft bud twig sap bloom",
    "actor script prop drama mask light crowd song cue stage wig plot",
]
QUICK = {"lda_sweeps": 15, "max_iter": 5}


def posts():
    """p0, p60 and p61 are duplicates, as are p1 and p62; p63 rewords p2; p64 and p65 are empty."""
    generator = np.random.default_rng(0)
    texts = [
        " ".join(
            [*generator.choice(SUBJECTS[at % 3].split(), 7), *generator.choice(SUBJECTS[at % 2].split(), 3)]
        )
        for at in range(60)
    ]
    texts += [
        texts[0],
        texts[0].upper() + "!",
        " ".join(texts[1].split()[::-1]),
        texts[2] + " ship",
        "",
        "the",
    ]
    return [{"id": f"p{at}", "subject": f"=on {at}", "text": text} for at, text in enumerate(texts)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("match")
    pl.DataFrame(posts()).write_ndjson(folder / "posts.jsonl")
    counts = tm.ingest_text(folder / "posts.jsonl", folder / "x.zarr")
    tm.ctm(counts, 3, output=folder / "ctm.zarr", **QUICK)
    tm.lda(counts, 3, output=folder / "lda.zarr", max_iter=15)
    return folder


@pytest.fixture
def tiles(monkeypatch):
    for name, size in {"_TILE_ROWS": 3, "_TILE_COLUMNS": 20, "_TASK_ROWS": 10}.items():
        monkeypatch.setattr(f"tensormill.analysis.topics.match_search.{name}", size)
    monkeypatch.setattr("tensormill.analysis.topics.match_results._PAIRS_AT_ONCE", 50)


def dense(folder, kind):
    """All divergences and overlaps, and the first document of each group of duplicates."""
    model, counts = tm.open(folder / f"{kind}.zarr"), tm.open(folder / "x.zarr").to_scipy().toarray().T
    correlation = model.parts.get("correlation")
    if kind == "lda":
        logs = np.log(model.factors[1][:64].astype(float))
        correlation = np.corrcoef((logs - logs.mean(axis=1, keepdims=True)).T)
    spread = np.exp(np.log(3) * correlation)
    shares = model.factors[1] @ (spread / spread.sum(axis=1, keepdims=True))
    divergences = entropy(shares[:, None], shares, axis=2)
    words = counts * np.log1p(len(counts) / (counts > 0).sum(axis=0))
    lengths = words.sum(axis=1).clip(1e-9)
    overlaps = 2 * np.minimum(words[:, None], words).sum(axis=2) / (lengths + lengths[:, None])
    return (divergences + divergences.T) / 2, overlaps, [*range(60), 63]


def numbers(pair):
    return int(pair["first"]["label"][1:]), int(pair["second"]["label"][1:])


@pytest.mark.parametrize(("kind", "overlap"), [("ctm", 0.6), ("ctm", 0.3), ("lda", 1)])
def test_pairs_and_neighbours_are_those_of_a_dense_search(folder, tiles, where, kind, overlap):
    divergences, overlaps, distinct = dense(folder, kind)
    keys, model = np.where(overlaps >= overlap, -overlaps, divergences), folder / f"{kind}.zarr"
    pairs = tm.match(model, top=7, overlap=overlap, **where)["pairs"]
    ranked = sorted(keys[one, other] for one in distinct for other in distinct if one < other)
    expected = [key for key in ranked if key < 0][:7] + [key for key in ranked if key >= 0][:7]
    assert [keys[numbers(pair)] for pair in pairs[2:]] == pytest.approx(expected, rel=1e-5)

    pairs = tm.match(model, each=True, top=4, overlap=overlap, **where)["pairs"]
    assert [numbers(pair)[0] for pair in pairs] == np.repeat(range(64), 4).tolist()
    for one in distinct[2:]:
        expected = sorted(keys[one, other] for other in distinct if other != one)[:4]
        assert [keys[numbers(pair)] for pair in pairs[4 * one : 4 * one + 4]] == pytest.approx(
            expected, rel=1e-5
        )
    for name, table in {"divergence": divergences, "overlap": overlaps}.items():
        assert [pair[name] for pair in pairs] == pytest.approx(
            [table[numbers(pair)] for pair in pairs], rel=1e-5
        )


def test_duplicates_are_flagged_and_empty_documents_match_nothing(folder):
    result = tm.match(folder / "ctm.zarr", top=10**9)
    assert (result["empty"], result["duplicates"]) == (2, {"groups": 2, "documents": 5})
    flagged = [
        (numbers(pair), pair["copies"], pair["divergence"]) for pair in result["pairs"] if pair["duplicate"]
    ]
    assert flagged == [((0, 60), 3, 0), ((1, 62), 2, 0)]
    assert len(result["pairs"]) == 2 + 61 * 60 / 2
    assert (numbers(result["pairs"][2]), result["pairs"][2]["relation"]) == ((2, 63), "reworded")
    result = tm.match(folder / "ctm.zarr", like=["p61", "p64", "p0"], top=2)
    assert [numbers(pair) for pair in result["pairs"] if pair["duplicate"]] == [(61, 0), (0, 60)]
    assert (len(result["pairs"]), result["unmatched"]) == (4, ["p64"])


def test_equal_proportions_are_no_duplicate_and_a_crowd_of_duplicates_is_one_pair():
    counts = np.zeros((4, 3000))
    counts[0], counts[1:, :3] = 1, 9 * np.eye(3)
    pairs = tm.match(tm.ctm(counts, 1, **QUICK), top=3)["pairs"]
    assert [(pair["relation"], pair["divergence"]) for pair in pairs] == [("duplicate", 0)] + [
        ("topical", 0)
    ] * 3
    assert pairs[0]["copies"] == 2997


def test_pairs_too_close_for_float32_are_ranked_exactly():
    counts = np.array([10**6 + np.arange(40) ** 2, [10**6] * 40])
    model = tm.ctm(np.column_stack([counts, 10**6 * np.eye(2)]), 2, **QUICK)
    shares = model.factors[1][:40, 0]
    gaps = np.abs(shares[:, None] - shares) + np.eye(40)
    pairs = tm.match(model, each=True, overlap=1)["pairs"][:40]
    assert [int(pair["second"]["label"]) for pair in pairs] == gaps.argmin(axis=1).tolist()
    assert 0 < max(pair["divergence"] for pair in pairs) < 1e-8


def test_a_pair_has_its_shared_topics_and_words(folder):
    model, texts = tm.open(folder / "ctm.zarr"), [set(post["text"].lower().split()) for post in posts()]
    for pair in tm.match(model, like=["p4", "p5"], top=40)["pairs"]:
        one, other = numbers(pair)
        assert set(pair["words"]) <= texts[one] & texts[other]
        assert len(pair["words"]) == min(6, len(texts[one] & texts[other]))
        shared, first = model.factors[1][[one, other]].min(axis=0), pair["topics"][0]
        assert (first["topic"], first["share"]) == (shared.argmax() + 1, pytest.approx(shared.max()))
        assert any(set(first["words"]) <= set(subject.split()) for subject in SUBJECTS)


def test_new_reports_match_as_texts_and_as_files(folder, tmp_path, where):
    kind = "lda" if "threads" in where else "ctm"
    texts = [posts()[5]["text"], posts()[7]["text"] + " dock zorblat", "zorblat", "plum"]
    result = tm.match(folder / f"{kind}.zarr", texts, top=1, **where)
    found = [(pair["second"]["label"], pair["relation"]) for pair in result["pairs"]]
    assert found[:2] == [("p5", "duplicate"), ("p7", "reworded")]
    assert (found[2][1], result["unmatched"], result["unknown"]) == ("topical", ["zorblat"], ["zorblat"])
    pl.DataFrame({"id": ["=a", "b", "c", "d"], "subject": "s", "text": texts}).write_csv(tmp_path / "new.csv")
    tm.match(folder / f"{kind}.zarr", files=tmp_path / "new.csv", top=1, output=tmp_path / "out.csv", **where)
    with open(tmp_path / "out.csv") as stream:
        rows = list(csv.DictReader(stream))
    assert [row["first"] for row in rows] == ["'=a", "b", "d"]
    assert [(row["second"], row["relation"]) for row in rows] == found
    assert sorted(file.name for file in tmp_path.iterdir()) == ["new.csv", "out.csv"]


def test_unknown_words_make_a_text_no_duplicate_unless_ingest_dropped_such_words(folder, tmp_path):
    text = posts()[5]["text"] + " zorblat"
    limited = tm.ctm(tm.ingest_text(folder / "posts.jsonl", tmp_path / "x.zarr", min_df=2), 3, **QUICK)
    whole, cut = (tm.match(model, text)["pairs"][0] for model in (folder / "ctm.zarr", limited))
    assert (whole["second"]["label"], whole["relation"], cut["relation"]) == ("p5", "reworded", "duplicate")
    assert whole["overlap"] < 0.95


@pytest.mark.parametrize("text", ["", "zorblat"])
def test_a_text_without_known_words_matches_nothing(folder, tmp_path, text):
    result = tm.match(folder / "ctm.zarr", text, output=tmp_path / "none.parquet")
    assert (result["unmatched"], result["table"]["rows"]) == ([text], 0)


@pytest.mark.parametrize(
    ("store", "options", "message"),
    [
        ("ctm", {"like": "p99"}, "no document 'p99'"),
        ("ctm", {"like": "p1", "each": True}, "only one of"),
        ("ctm", {"memory_limit": "1MB"}, "needs about"),
    ],
)
def test_what_cannot_be_matched_is_refused(folder, store, options, message):
    with pytest.raises(tm.InputError, match=message):
        tm.match(folder / f"{store}.zarr", **options)


def test_the_command_line_lists_pairs(folder, capsys):
    store = shlex.quote(str(folder / "ctm.zarr"))
    assert invoke(shlex.split(f"match {store} --top 1")) == 0
    assert "p60  =on 60 (one of 3 duplicates)" in capsys.readouterr().out
    assert invoke(shlex.split(f"match {store} 'pear plum' --top 2 --json")) == 0
    assert json.loads(capsys.readouterr().out) == tm.match(folder / "ctm.zarr", "pear plum", top=2)


def test_the_newsgroups_job_finds_neighbours_in_the_same_group(data, tmp_path):
    groups = ["rec.sport.hockey", "sci.crypt", "sci.med"]
    posts = pl.read_ndjson(data / "text/news20/docs.jsonl.gz").filter(pl.col("label").is_in(groups))[::8]
    posts.write_ndjson(tmp_path / "posts.jsonl")
    settings = {"posts": str(tmp_path / "posts.jsonl"), "out": str(tmp_path), "topics": 6}
    assert tm.run(ROOT / "jobs/newsgroups.toml", settings)["status"] == "done"
    group = dict(posts.select("id", "label").iter_rows())
    pairs = pl.read_csv(tmp_path / "neighbours.csv").select("first", "second").rows()
    assert np.mean([group[one] == group[other] for one, other in pairs]) > 0.85


def test_postings_in_many_partitions_give_the_same_pairs(folder, spread, where):
    whole = tm.open(folder / "ctm.zarr")
    postings = in_memory(Entries.joined([part.load() for part in whole.data.postings]))
    assert len(postings) > 2
    assert tm.match(Model(replace(whole.data, postings=postings)), **where) == tm.match(whole)
