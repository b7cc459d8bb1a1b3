import numpy as np
import pytest

import tensormill as tm

NEW = [
    {
        "id": "n1",
        "title": "wreck",
        "text": "Vexmoor lost a ship and its cargo",
        "people": ["Flo Newt"],
        "places": [],
    },
    {"id": "n2", "text": "quibbleton", "people": [], "places": [], "desk": "night"},
]


def test_added_documents_are_found_and_the_old_ones_stay(corpus, tmp_path, where, monkeypatch):
    monkeypatch.setattr("tensormill.store.arrays._CHUNK_ELEMENTS", 150)
    old, file = corpus.model, corpus.write_lines(tmp_path / "new.jsonl", NEW)
    model = tm.add(corpus.path, file, tmp_path / "more.zarr", **where)
    assert list(model.labels[1]) == [*corpus.documents, "n1", "n2"]
    assert [list(model.columns(1)[name][-3:]) for name in ("title", "desk")] == [
        ["theatre 19", "wreck", ""],
        ["", "", "night"],
    ]
    for factor, before in zip(model.factors, old.factors, strict=True):
        np.testing.assert_array_equal(factor[: len(before)], before)
    found = model.search(["vexmoor", "quibbleton"], term="person:flo newt")
    assert [[label for label, _ in hits] for hits in found] == [["n1"], ["n2"], ["n1"]]
    assert model.search(term="Flo Newt") == found[-1:]
    hits = dict(model.search(["ship cargo"], top=100)[0])
    assert hits["n1"] > 0.5
    latent = dict(model.search(["ship cargo"], top=100, blend=1)[0])
    assert latent.pop("n1") > 0.5
    assert latent == pytest.approx(dict(old.search(["ship cargo"], top=100, blend=1)[0]))
    assert "**vexmoor**" in tm.search(model, "vexmoor").queries[0]["hits"][0]["snippet"].lower()
    assert tm.open(corpus.path).shape == old.shape
    assert tm.info(tmp_path / "more.zarr", verify=True)["documents_added"] == 2


def test_a_store_grows_in_place_and_refuses_an_id_twice(corpus, tmp_path):
    corpus.model.save(index := tmp_path / "index.zarr")
    for record in NEW:
        file = corpus.write_lines(tmp_path / "new.jsonl", [record])
        with pytest.raises(tm.OutputExistsError):
            tm.add(index, file, index)
        tm.add(index, file, index, overwrite=True)
    with pytest.raises(tm.InputError, match="already has 1 of these documents, such as 'n2'"):
        tm.add(index, file, index, overwrite=True)
    model = tm.open(index)
    assert [hits[0][0] for hits in model.search(["vexmoor", "quibbleton", "zorblat"])] == ["n1", "n2", "s4"]
    assert len(model.data.lists.by_term.segments) == 1


def test_texts_are_added_in_memory(corpus, tmp_path):
    model = corpus.model.add(["pear plum glimmick", ""]).add(["drama"], ["last"])
    assert list(model.labels[1][-3:]) == ["61", "62", "last"]
    np.testing.assert_allclose(
        model.factors[1][-3:], model.transform(["pear plum glimmick", "", "drama"]), atol=1e-12
    )
    model.save(tmp_path / "index.zarr")
    assert tm.open(tmp_path / "index.zarr").search("glimmick")[0][0][0] == "61"
    assert corpus.model.search("glimmick") == [[]]
    with pytest.raises(tm.InputError, match="as many different labels"):
        model.add(["ship", "dock"], ["a", "a"])


def test_a_word_that_was_too_common_does_not_return_as_a_rare_one(corpus, tmp_path):
    x = tm.ingest_text(corpus.file, tmp_path / "x.zarr", max_df=0.4)
    assert "town" not in x.labels[0]
    model = tm.svd(x, 3).add(["town vexmoor"], ["new"])
    assert [[label for label, _ in hits] for hits in model.search(["town", "vexmoor"])] == [[], ["new"]]


def test_new_files_are_read_as_the_old_or_told_how_to_differ(corpus, tmp_path):
    (file := tmp_path / "lines.txt").write_text("ship dock\npear plum\n")
    with pytest.raises(tm.InputError, match=r"no column 'people', 'places'.*--entities none"):
        tm.add(corpus.model, file, tmp_path / "refused.zarr")
    model = tm.svd(tm.ingest_text(file, tmp_path / "x.zarr", format="lines"), 2)
    assert tm.add(model, file, tmp_path / "more.zarr").labels[1].tolist() == ["1", "2", "3", "4"]


def test_translations_that_share_an_id_are_told_apart(tmp_path):
    (file := tmp_path / "d.csv").write_text("id,language,text\na,en,red bread\na,fr,pain rouge\nb,en,bread\n")
    model = tm.svd(tm.ingest_text(file, tmp_path / "x.zarr", language_column="language"), 2)
    model = model.add(["pain"], ["b"], language="fr").add(["rain"], ["c"])
    assert model.labels[1].tolist() == ["en:a", "fr:a", "en:b", "fr:b", "en:c"]
    assert [hits[0][0] for hits in model.search(like=["en:a", "fr:a"])] == ["en:b", "fr:b"]


def test_an_index_of_mail_ranks_senders_and_takes_no_mailbox_as_a_document(tmp_path):
    message = "From x Mon Jan  1 00:00:00 2024\nFrom: {}@a.test\nDate: 1 Jan 2024 00:00 +0000\n\n{}\n\n"
    (box := tmp_path / "m.mbox").write_text(message.format("al", "ship") + message.format("bo", "pear"))
    model = tm.svd(tm.ingest_mail(box, tmp_path / "x.zarr", tensor="terms"), 2, unfold="term")
    assert [label for label, _ in model.search("pear")[0]] == ["bo@a.test / 2024-01"]
    with pytest.raises(tm.InputError, match="a mailbox as one document"):
        tm.add(model, box, tmp_path / "more.zarr")


def test_a_job_adds_searches_and_skips_what_is_done(corpus, tmp_path):
    corpus.write_lines(tmp_path / "new.jsonl", NEW[:1])
    (job := tmp_path / "job.toml").write_text(
        f"""steps = [
        {{name = "more", command = "add", input = "{corpus.path}", files = "new.jsonl", output = "m.zarr"}},
        {{command = "search", input = "@more", query = "quibbleton vexmoor", output = "hits.parquet"}},
        {{command = "transform", input = "@more", files = "new.jsonl", output = "vectors.csv"}},
        {{command = "search", input = "@more", query = ["quibbleton"]}},
        ]"""
    )

    def statuses(**options):
        return [step["status"] for step in tm.run(job, **options)["steps"]]

    assert statuses(dry_run=True) == ["would run"] * 4
    assert statuses() == ["done"] * 4
    assert statuses() == ["skipped"] * 3 + ["done"]
    corpus.write_lines(tmp_path / "new.jsonl", NEW)
    assert tm.run(job)["steps"][-1]["result"]["queries"][0]["hits"][0]["label"] == "n2"
