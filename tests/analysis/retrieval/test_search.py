import csv
import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

import tensormill as tm
from tensormill.store.arrays import StoredArray

QUERY = "ship ship tide pear"


def assert_hits(hits, labels, scores, top=10):
    assert len(hits) == min(top, np.count_nonzero(scores > 1e-7)) > 0
    found = [score for _, score in hits]
    np.testing.assert_allclose(found, np.sort(scores)[::-1][: len(hits)], atol=1e-6)
    np.testing.assert_allclose(found, [scores[labels.index(label)] for label, _ in hits], atol=1e-6)


def bm25(corpus):
    """Return each term's saturated count in each document, and each term's rarity."""
    lengths, holders = corpus.counts.sum(axis=0), (corpus.counts > 0).sum(axis=1)
    halves = 1.5 * (0.25 + 0.75 * lengths / lengths[lengths > 0].mean())
    return corpus.counts / (corpus.counts + halves), np.log(1 + (60 - holders + 0.5) / (holders + 0.5))


def uses_in(corpus, text):
    return np.array([text.split().count(term) for term in corpus.terms])


def default_scores(corpus, uses, itself=None):
    """The formula of the manual, on dense arrays."""
    (saturated, rarity), has, others = bm25(corpus), corpus.counts > 0, np.arange(60) != itself
    matching = (uses * rarity) @ saturated * others
    matching, coverage = matching / matching.max(), rarity[uses > 0] @ has[uses > 0] / rarity[uses > 0].sum()
    projected = corpus.unit(np.log1p(uses) * corpus.model.parts["term_weights"]) @ corpus.u
    weight = 4 * np.linalg.norm(projected) * min(1, 15 * 6 / 60)
    units, scores = corpus.unit(corpus.v * corpus.s), matching**2 * (1 + coverage**2)
    first = (scores + weight * (units @ corpus.unit(projected)).clip(min=0)) * (matching > 0)
    shares = np.where(first >= np.sort(first)[-10], first / first.max(), 0) ** 3
    feedback = (saturated @ shares * rarity * (has.sum(axis=1) > 1)) @ saturated * others
    moved = corpus.unit(corpus.unit(projected) + 3 * corpus.unit(shares @ units))
    scores += 1.5 * feedback / feedback.max() * np.where(matching > 0, 1, min(1, weight))
    scores = (scores + weight * (units @ moved).clip(min=0)) * others
    fullest = others & (coverage > coverage[others].max() - 1e-9)
    leader = fullest & (matching == 1) & (fullest.sum() == 1)
    for lower, upper in ((coverage == 0, others & (coverage > 1 - 1e-9)), (~leader, leader)):
        if lower.any() and upper.any() and scores[lower].max() >= scores[upper].min():
            scores[lower] *= 0.99 * scores[upper].min() / scores[lower].max()
    return scores / (3.5 + weight)


@pytest.fixture
def chunked(corpus, tmp_path, monkeypatch):
    """The index with its factors and postings in many pieces, as a large one has them."""
    monkeypatch.setattr("tensormill.store.arrays._CHUNK_ELEMENTS", 60)
    monkeypatch.setattr("tensormill.store.tensors.PARTITION_ENTRIES", 97)
    monkeypatch.setattr("tensormill.store.lists._HELD_BYTES", 0)
    x = tm.ingest_text(corpus.file, tmp_path / "x.zarr", entities="person=people,place=places")
    model = tm.svd(x, len(corpus.s), tol=1e-12, output=tmp_path / "index.zarr")
    assert len(model.data.lists.by_term.segments) > 2
    assert len(model.index.documents.blocks) > 3
    return model


@pytest.mark.parametrize("exponent", [0, 0.5, 1])
@pytest.mark.parametrize("blend", [0, 0.3, 1])
def test_a_fixed_blend_mixes_the_latent_cosine_and_bm25(corpus, exponent, blend):
    query, scale = corpus.query(QUERY), corpus.s**exponent
    latent = corpus.unit(corpus.v * scale) @ corpus.unit(query @ corpus.u / corpus.s * scale)
    (hits,) = corpus.model.search([QUERY], blend=blend, exponent=exponent)
    saturated, rarity = bm25(corpus)
    matching = (uses_in(corpus, QUERY) * rarity) @ saturated
    assert_hits(hits, corpus.documents, blend * latent + (1 - blend) * matching / matching.max())


def test_blocks_give_the_dense_answer_anywhere(corpus, chunked, where, monkeypatch):
    monkeypatch.setattr("tensormill.analysis.retrieval.ranking._QUERIES_AT_ONCE", 2)
    texts = [QUERY, "drama", "graft town"]
    *found, alike = chunked.search(texts, top=25, like="s7", **where)
    for text, hits in zip(texts, found, strict=True):
        assert_hits(hits, corpus.documents, default_scores(corpus, uses_in(corpus, text)), 25)
    assert_hits(alike, corpus.documents, default_scores(corpus, corpus.counts[:, 7], 7), 25)
    for hits, blended in zip(
        chunked.search(texts, blend=0.5, **where), corpus.model.search(texts, blend=0.5), strict=True
    ):
        assert dict(hits) == pytest.approx(dict(blended))


def test_a_query_reads_only_its_own_lists_and_rows(chunked, tmp_path, monkeypatch):
    model, reads, chunks = tm.open(tmp_path / "index.zarr"), [], StoredArray.chunks
    monkeypatch.setattr(
        StoredArray,
        "chunks",
        lambda self, *some, **out: reads.append((self.path, *some)) or chunks(self, *some, **out),
    )
    assert model.search("zorblat", blend=0, memory_limit=1)[0] == [("s4", 1)]
    assert len({path.rpartition("/")[0] for path, *_ in reads if path.startswith("lists")}) == 1
    assert [len(numbers) for path, *some in reads if path.startswith("factor") for numbers in some] == [1]

    first = model.search("ship")
    reads.clear()
    assert model.search("ship") == first
    assert not [path for path, *_ in reads if path.startswith(("factor", "lists/by_term"))]


def test_one_search_of_a_path_loads_no_factor_whole(corpus, tmp_path, monkeypatch):
    corpus.model.save(tmp_path / "small.zarr")
    whole, read = [], StoredArray.read
    monkeypatch.setattr(StoredArray, "read", lambda self, *out: whole.append(self.path) or read(self, *out))
    (answer,) = tm.search(tmp_path / "small.zarr", QUERY)["queries"]
    assert "factor_0" not in whole
    opened = tm.open(tmp_path / "small.zarr")
    assert "factor_0" in whole
    assert [answer] == tm.search(opened, QUERY)["queries"]


def test_a_term_is_compared_with_documents_and_with_terms(corpus):
    row, root = corpus.terms.index("person:ada quill"), corpus.s**0.5
    (hits,) = corpus.model.search(term="Person:Ada  Quill", blend=1)
    assert_hits(hits, corpus.documents, corpus.unit(corpus.v * root) @ corpus.unit(corpus.u[row] * root))

    row, rows = corpus.terms.index("ship"), corpus.unit(corpus.u * corpus.s)
    scores = rows @ rows[row] * ((corpus.matrix > 0).sum(axis=1) > 1)
    scores[row] = 0
    (hits,) = corpus.model.search(term="Ships", find="terms", top=5)
    assert_hits([(label.lower(), score) for label, score in hits], corpus.terms, scores, 5)


def test_a_rare_name_finds_its_document(corpus):
    for query in ("Zorblat", "zorblat fruit", "zorblat ship cargo"):
        assert corpus.model.search([query], top=1)[0][0][0] == "s4"


def test_unknown_words_are_reported_and_find_nothing(corpus):
    with pytest.warns(tm.TensormillWarning, match="dropped: quuxes, xyzzy"):
        unknown, empty, stopped, partly = corpus.model.search(["xyzzy", "", "the of", "quuxes ship"])
    assert unknown == empty == stopped == []
    assert dict(partly) == pytest.approx(dict(corpus.model.search(["ship"])[0]))
    result = tm.search(corpus.path, "xyzzy ship", term="person:nobody")
    assert [answer["unknown"] for answer in result["queries"]] == [["xyzzy"], ["person:nobody"]]
    assert result["queries"][1]["hits"] == []
    assert corpus.model.search([]) == []


def test_a_document_folds_into_its_own_row(corpus, tmp_path):
    x = tm.ingest_text(corpus.file, tmp_path / "x.zarr")
    for options in ({}, {"weighting": "tf-idf", "unit_length": False}, {"weighting": "none"}):
        model = tm.svd(x, 4, tol=1e-12, **options)
        texts = [record["text"] for record in corpus.records]
        np.testing.assert_allclose(model.transform(texts), model.factors[1], atol=1e-9)
        np.testing.assert_allclose(model.transform(x), model.factors[1], atol=1e-9)
        assert model.search(texts[3:4], top=1, blend=0.5) == [[("s3", pytest.approx(1))]]
    assert not model.transform(["", "xyzzy"]).any()


def test_transform_writes_the_vectors_of_files(corpus, tmp_path, where):
    new = [
        *corpus.records[:3],
        corpus.records[0] | {"id": "=odd", "text": "xyzzy", "people": [], "places": []},
    ]
    result = tm.transform(
        corpus.path, corpus.write_lines(tmp_path / "new.jsonl", new), tmp_path / "v.csv", **where
    )
    rows = list(csv.reader((tmp_path / "v.csv").read_text().splitlines()))[1:]
    assert [row[0] for row in rows] == ["s0", "s1", "s2", "'=odd"]
    expected = [*corpus.model.factors[1][:3], np.zeros(6)]
    np.testing.assert_allclose(np.array([row[1:-1] for row in rows], float), expected, atol=1e-9)
    assert result["unknown"] == ["xyzzy"]
    assert sorted(file.name for file in tmp_path.iterdir()) == ["new.jsonl", "v.csv"]


def test_an_index_needs_its_tensor_no_longer(corpus, chunked, tmp_path):
    in_memory = tm.svd(tmp_path / "x.zarr", 6, tol=1e-12)
    shutil.rmtree(tmp_path / "x.zarr")
    in_memory.save(tmp_path / "saved.zarr")
    moved = (tmp_path / "index.zarr").rename(tmp_path / "moved.zarr")
    for model in (in_memory, tm.open(tmp_path / "saved.zarr"), tm.open(moved)):
        assert_hits(
            model.search([QUERY])[0], corpus.documents, default_scores(corpus, uses_in(corpus, QUERY))
        )


def test_damaged_postings_are_named(chunked, tmp_path):
    for chunk in (tmp_path / "index.zarr").glob("generations/*/lists/by_term/*/counts/c/0"):
        chunk.unlink()
    with pytest.raises(tm.DamagedStoreError, match="counts/c/0: it is missing"):
        tm.search(tmp_path / "index.zarr", "ship")


def test_a_third_mode_leaves_the_index_as_it_is(corpus, tmp_path):
    x = tm.ingest_text(
        corpus.file, tmp_path / "x.zarr", entities="person=people,place=places", by="month:month"
    )
    (hits,) = tm.svd(x, 6, tol=1e-12).search([QUERY])
    assert_hits(hits, corpus.documents, default_scores(corpus, uses_in(corpus, QUERY)))
    for model in (tm.cp(x, 2, max_iter=2), tm.svd(x, 2, unfold="month")):
        with pytest.raises(tm.InputError, match="need an SVD whose rows are terms"):
            model.search(["ship"])


def test_mail_is_searched_by_message(tmp_path):
    bodies = ["the kernel panics at boot", "lunch is soup and bread", "boot the kernel again"]
    (tmp_path / "box.mbox").write_text(
        "".join(
            f"From x Mon Jan  1 00:00:00 2024\nFrom: p{at}@example.org\nTo: q@example.org\nSubject: note\n"
            f"Date: Mon, 1 Jan 2024 0{at}:00:00 +0000\nMessage-ID: <m{at}@example.org>\n\n{body}\n\n"
            for at, body in enumerate(bodies)
        )
    )
    x = tm.ingest_mail(tmp_path / "box.mbox", tmp_path / "x.zarr", tensor="messages")
    assert "m1@example.org" in tm.svd(x, 2).search(["soups"])[0][0][0]


def test_a_parallel_corpus_is_searched_in_either_language(tmp_path):
    texts = {
        "en": ["red bread", "cold rain", "rain bread"],
        "fr": ["pain rouge", "pluie froide", "pluie pain"],
    }
    for language, lines in texts.items():
        (tmp_path / f"{language}.csv").write_text(
            "id,text\n" + "\n".join(map(",".join, zip("abc", lines, strict=True)))
        )
    files = {language: tmp_path / f"{language}.csv" for language in texts}
    model = tm.svd(tm.ingest_text(output=tmp_path / "x.zarr", parallel=files), 3)
    assert model.search(["froide"], language="French")[0][0][0] == "b"
    assert model.search(["froide"], language="en") == [[]]
    np.testing.assert_allclose(
        model.transform(["red"], language="en"), model.transform(["rouge"], language="fr")
    )
    with pytest.raises(tm.InputError, match="one of en, fr"):
        model.search(["pain"])


def test_what_cannot_be_searched_says_why(corpus):
    for call, message in [
        (lambda: tm.search(corpus.x, "ship"), "this is a tensor, where an index is needed"),
        (lambda: tm.svd(np.eye(3), 2).search(["ship"]), "not fitted to text"),
        (lambda: tm.svd(np.eye(3), 2).transform(["ship"]), "not fitted to text"),
        (lambda: tm.search(corpus.model), "give something to search for"),
        (lambda: corpus.model.search(like="s999"), "no document 's999'"),
        (lambda: corpus.model.search(["ship", None]), "one item is a NoneType"),
    ]:
        with pytest.raises(tm.InputError, match=message):
            call()


def test_the_command_prints_and_writes_hits(corpus, cli, tmp_path):
    shown = cli("search", corpus.path, "zorblat xyzzy\x1b[2J", "--top", 1).out.splitlines()
    assert shown[0] == r"text: zorblat xyzzy\x1b[2J"
    assert sorted(shown[1].removeprefix("  unknown: ").split(", ")) == ["2j", "xyzzy"]
    assert shown[2].split()[1:] == ["s4", "orchard", "1"]
    (query,) = json.loads(cli("search", corpus.path, QUERY, "--json").out)["queries"]
    assert [(hit["label"], hit["score"]) for hit in query["hits"]] == corpus.model.search(QUERY)[0]

    (queries := tmp_path / "queries.csv").write_text("id,text\nq1,zorblat\nq2,xyzzy\n")
    line = ["search", corpus.path, "--queries", queries, "--top", 1, "-o"]
    assert cli(*line, tmp_path / "hits.csv").code == 0
    assert (tmp_path / "hits.csv").read_text().splitlines()[1].startswith("q1,1,s4,")
    assert "already exists" in cli(*line, tmp_path / "hits.csv").err
    assert "is also an input" in cli(*line, queries, "--overwrite").err


def test_a_query_loads_no_heavy_library(corpus):
    code = "import sys, tensormill as tm; tm.search(sys.argv[1], 'ship'); print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", code, corpus.path], capture_output=True, text=True, check=True
    )
    assert not {"numba", "distributed", "polars", "pandas", "sparse"} & set(done.stdout.split())
