import json

import numpy as np
import polars as pl
import pytest

import tensormill as tm
from support import ROOT


def pairs(listed):
    return {frozenset((pair["row"], pair["column"])): pair for pair in listed}


def test_the_matrices_are_cosines_and_counts(corpus, where):
    found = corpus.model.relate("person", "place,ship", **where)
    assert found.rows == ["person:Cy Wren", "person:Di Lark", "person:Ada Quill", "person:Bo Finch"]
    rows, columns = (
        [corpus.terms.index(name.lower()) for name in names] for names in (found.rows, found.columns)
    )
    vectors, has = corpus.unit(corpus.u * corpus.s), (corpus.matrix > 0).astype(int)
    np.testing.assert_allclose(found.cosines, vectors[rows] @ vectors[columns].T, atol=1e-9)
    np.testing.assert_array_equal(found.together, has[rows] @ has[columns].T)
    assert found.row_documents.tolist() == [20, 19, 10, 10]


def test_a_link_is_unseen_only_if_the_text_lacks_it_too(corpus):
    result = tm.relate(corpus.path, "person")
    closest, unseen = pairs(result["closest"]), pairs(result["unseen"])
    assert len(result["closest"]) == len(closest) == 6
    named = closest[both := frozenset(("person:Ada Quill", "person:Cy Wren"))]
    assert (named["together"], named["in_text"], named["link"]) == (0, 1, "text")
    assert unseen.keys() == closest.keys() - {both}


def test_those_who_share_a_setting_are_the_closest_unseen_pair(corpus):
    lead, other = tm.relate(tm.svd(corpus.x, 3), "person")["unseen"][:2]
    assert {lead["row"], lead["column"]} == {"person:Ada Quill", "person:Bo Finch"}
    assert lead["cosine"] > 0.95 > 0.3 > other["cosine"]


def test_a_name_of_stop_words_is_not_called_unseen(corpus, tmp_path):
    records = [{"text": f"flu ward {at}", "org": name} for at, name in enumerate(["who", "red cross"])]
    x = tm.ingest_text(corpus.write_lines(tmp_path / "d.jsonl", records), tmp_path / "x.zarr", entities="org")
    assert tm.svd(x, 1).relate("org:who", "red-cross").links.tolist() == [["unchecked"]]


def test_rare_entities_are_left_out_unless_asked_for(corpus, tmp_path):
    assert tm.relate(corpus.model, "persons")["rare"] == 1
    assert "person:Eve Once" in corpus.model.relate("person", min_documents=1).rows
    (names := tmp_path / "names.txt").write_bytes(
        b"\xef\xbb\xbfeve once\r\n\r\nNobody, Jr\r\nPERSON:Bo Finch\r\n"
    )
    result = tm.relate(corpus.model, "place", columns_file=names)
    assert [(item["label"], item["documents"]) for item in result["columns"]] == [
        ("person:Eve Once", 1),
        ("person:Bo Finch", 10),
    ]
    assert result["unknown"] == ["Nobody, Jr"]
    with pytest.raises(tm.InputError, match=r"does not know weapon; its types are person \(5\), place \(3\)"):
        tm.relate(corpus.model, "weapon")


@pytest.fixture(scope="module")
def untagged(corpus, tmp_path_factory):
    """Documents whose text has the names of types as words, and a function that indexes them."""
    folder = tmp_path_factory.mktemp("untagged")
    records = [{"text": f"person org palace tea w{at}", "staff": "Ada"} for at in range(4)]
    file = corpus.write_lines(folder / "d.jsonl", records)
    return lambda **options: tm.svd(tm.ingest_text(file, folder / "x.zarr", overwrite=True, **options), 2)


def test_a_type_is_refused_by_an_index_without_entities_and_the_remedies_work(untagged):
    index = untagged()
    with pytest.raises(tm.InputError, match=r"no type 'person'; it has no entities: .*--names.*word:person"):
        tm.relate(index, "person", "org")
    with pytest.raises(tm.InputError, match="--entities staff=staff"):
        tm.relate(index, "staff", "tea")
    found = index.relate("word:person", "tea,palace")
    assert (list(found.rows), list(found.columns)) == (["person"], ["tea", "palace"])
    assert list(untagged(entities="staff=staff").relate("staff", "tea").rows) == ["staff:Ada"]


def test_a_type_that_is_lacking_or_mistyped_is_refused(untagged):
    index = untagged(entities="person=staff,place=staff")
    for name, message in {
        "org": r"no type 'org'; its types are person \(1\), place \(1\); .*word:org",
        "tea:": "no type 'tea'",
        "place,persn": "did you mean 'person'",
        "persone": "did you mean 'person'",
    }.items():
        with pytest.raises(tm.InputError, match=message):
            index.relate("place", name)
    assert list(index.relate("place", "palace,word:person").columns) == ["palace", "person"]


def test_a_lone_pair_is_explained(corpus, cli):
    (pair,) = json.loads(cli("relate", corpus.path, "Ada Quill", "cy wren", "--json").out)["closest"]
    found = {name: [item["label"] for item in listed] for name, listed in pair["documents"].items()}
    root, row = corpus.s**0.5, corpus.terms.index("person:cy wren")
    closeness = corpus.unit(corpus.v * root) @ corpus.unit(corpus.u[row] * root)
    assert found["both"] == ["s0"]
    assert found["row_only"] == [
        f"s{at}" for at in sorted(range(6, 60, 6), key=lambda at: -closeness[at])[:5]
    ]
    assert "s0  harbour 0" in cli("relate", corpus.path, "Ada Quill", "cy wren").out
    assert "person:Bo Finch (10)" in cli("relate", corpus.path, "person", "place").out


def test_the_table_has_every_pair(corpus, tmp_path, monkeypatch):
    whole = tm.relate(corpus.model, "person,place")
    monkeypatch.setattr("tensormill.analysis.retrieval.entity_pairs._PAIRS_AT_ONCE", 15)
    monkeypatch.setattr("tensormill.analysis.retrieval.entity_lookup._NAMES_AT_ONCE", 2)
    result = tm.relate(corpus.model, "person,place", output=tmp_path / "pairs.parquet")
    assert list(pairs(result["unseen"])) == list(pairs(whole["unseen"]))
    table, others = pl.read_parquet(tmp_path / "pairs.parquet"), ~np.eye(7, dtype=bool)
    np.testing.assert_allclose(table["cosine"], np.array(whole["cosines"])[others])
    assert table["in_text"].to_list() == np.array(whole["in_text"])[others].tolist()


def test_the_reuters_job_finds_ministers_with_their_countries(data, tmp_path):
    stories = data / "text/news/docs.jsonl.gz"
    record = tm.run(ROOT / "jobs/reuters.toml", stories=stories, out=tmp_path, rank=50)
    table = pl.read_csv(tmp_path / "people.csv")
    for person, place in {"ongpin": "philippines", "nakasone": "japan", "lawson": "uk"}.items():
        places = table.filter(pl.col("row") == f"person:{person}", pl.col("column").str.starts_with("place:"))
        assert f"place:{place}" in places.top_k(3, by="cosine")["column"]
    assert (table["link"] == "text").sum() > 100  # The tags miss these.
    assert "ECUADOR" in record["steps"][-2]["result"]["closest"][0]["documents"]["both"][0]["title"]
