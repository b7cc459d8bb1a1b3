import os
import shutil

import huggingface_hub
import numpy as np
import pytest

import tensormill as tm

NAME = "Xenova/all-MiniLM-L6-v2"
TEXTS = [
    "The physician examined her patient.",
    "Shares fell on the stock exchange.",
    "A puppy chased the kitten.",
    "",
    "The vessel sank in a storm.",
]


@pytest.fixture(scope="module")
def folder():
    try:
        return huggingface_hub.snapshot_download(NAME, allow_patterns=["*.json", "onnx/model.onnx"])
    except OSError as error:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"cannot fetch {NAME}: {error}")


def best(model, queries, **options):
    return [hits[0][0] for hits in model.search(queries, **options)]


def test_a_query_finds_its_meaning_in_other_words(folder, where, tmp_path, monkeypatch):
    monkeypatch.setattr("tensormill.analysis.retrieval.encodings._DOCUMENTS_PER_TASK", 2)
    x = tm.ingest_text(TEXTS, tmp_path / "x.zarr")
    assert tm.svd(x, 2).search("doctor") == [[]]
    model = tm.svd(x, 4, encoder=NAME, output=tmp_path / "i.zarr", **where)
    assert best(model, ["doctor", "dog and cat", "shipwreck"], **where) == ["1", "3", "5"]
    np.testing.assert_allclose(np.linalg.norm(model.data.lists.encodings, axis=1), [1, 1, 1, 0, 1], atol=1e-6)
    assert best(model, ["doctor -physician"]) != ["1"]

    (file := tmp_path / "new.csv").write_text("id,text\nnew,A surgeon treats the sick.\n")
    larger = tm.add(model, file, tmp_path / "larger.zarr", **where)
    assert best(larger, ["operation in hospital"], like="new") == ["new", "1"]


def test_a_folder_is_an_encoder_until_it_changes(folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "encoder")
    model = tm.svd(x := tm.ingest_text(TEXTS), 2, encoder=str(copy))
    assert best(model, ["doctor"]) == ["1"]
    (copy / "1_Pooling").mkdir()
    (copy / "1_Pooling/config.json").write_text('{"pooling_mode_cls_token": true}')
    tm.svd(x, 2, encoder=str(copy))
    with pytest.raises(tm.InputError, match="has changed since this index was made"):
        model.search("doctor")


def test_what_cannot_be_encoded_is_refused_before_the_fit(tmp_path):
    for x, encoder, message in [
        (np.eye(3), NAME, "has its text"),
        (tm.ingest_text(TEXTS, keep_text=False), NAME, "has its text"),
        (tm.ingest_text(TEXTS), str(tmp_path), "name an ONNX export"),
        (tm.ingest_text(TEXTS), str(tmp_path / "no/such/folder"), "is no folder"),
    ]:
        with pytest.raises(tm.InputError, match=message):
            tm.svd(x, 2, encoder=encoder)
