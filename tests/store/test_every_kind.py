"""Stores of every kind, as format 1's release wrote them with `write_every_kind.py`, must work for ever."""

import io
import json
import re
import shutil
import tarfile
from pathlib import Path

import fsspec
import networkx as nx
import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest

import tensormill as tm
from support import ROOT, cells
from tensormill.cli.views.render import render
from tensormill.store.generations import Generation
from tensormill.store.location import Location
from tensormill.store.models import read_model
from tensormill.store.tensors import read_tensor

HOME = "memory://example"
ARCHIVE = Path(__file__).with_name("format-1-every-kind.tar.xz")
with tarfile.open(ARCHIVE) as tar:
    CONTENTS = {member.name: tar.extractfile(member).read() for member in tar}
ANSWERS = json.loads(CONTENTS["answers.json"])
GRAPH = {"modes": "sender,recipient,time:month", "same": "sender,recipient"}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """The path of a store by its name, in a folder that tests only read."""
    folder = tmp_path_factory.mktemp("stores")
    for name, content in CONTENTS.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return lambda name: folder / f"{name}.zarr"


@pytest.fixture
def files():
    """The input files, under the names that the stores know them by."""
    memory = fsspec.filesystem("memory")
    memory.pipe({f"{HOME}/{name}": content for name, content in CONTENTS.items() if "/" not in name})
    yield memory
    memory.rm(HOME, recursive=True)


@pytest.fixture
def append(store, files, tmp_path):
    """Append a file to a copy of a store."""

    def append(name, file, reader=tm.ingest_table, **options):
        copy = shutil.copytree(store(name), tmp_path / "appended.zarr")
        return reader(f"{HOME}/{file}", copy, append=True, **options)

    return append


@pytest.mark.parametrize("name", ANSWERS["stores"])
def test_it_opens_whole(store, name, tmp_path):
    opened, stored = tm.open(store(name)), ANSWERS["stores"][name]
    assert list(opened.modes) == stored["modes"]
    assert [labels.tolist() for labels in opened.labels] == stored["labels"]
    if "values" in stored:
        indices, values = opened.to_coo()
        assert (indices.tolist(), values.tolist()) == (stored["indices"], stored["values"])
        assert opened.absent == stored["absent"]
    else:
        assert list(opened.component_ids) == stored["ids"]
        assert opened.weights.tolist() == stored["weights"]
        assert [factor.tolist() for factor in opened.factors] == stored["factors"]
        for key, part in stored["parts"].items():
            np.testing.assert_array_equal(opened.parts[key], part)
    assert tm.info(store(name), verify=True)["verified"]
    assert render(tm.info(opened))
    assert render(tm.show(opened))
    assert tm.export(opened, tmp_path / "export.parquet")["rows"] > 0


@pytest.mark.parametrize("name", ANSWERS["stores"])
def test_its_recipe_is_written_back_unchanged(store, name):
    generation = Generation.open(Location.of(store(name)))
    if generation.kind == "tensor":
        assert read_tensor(generation).recipe.stored == generation.description["recipe"]
    else:
        assert read_model(generation).input.stored == generation.description["input"]


@pytest.mark.parametrize("name", ["mail-filtered", "mail-roles", "cp", "collection", "granger"])
def test_it_gives_a_report(store, name, tmp_path):
    assert tm.report(store(name), tmp_path / "report.html")["figures"]


@pytest.mark.parametrize(("index", "query", "options", "stored"), ANSWERS["searches"])
def test_a_query_is_tokenised_as_the_documents_were(store, index, query, options, stored):
    (found,) = tm.search(store(index), query=[query], **options)["queries"]
    assert found["unknown"] == stored["unknown"]
    # The ranking has changed since, but most of the same documents lead it.
    labels, expected = ({hit["label"] for hit in one["hits"]} for one in (found, stored))
    assert stored["hits"][0]["label"] in labels
    assert len(labels & expected) > len(expected) / 2


@pytest.mark.parametrize(
    ("index", "tensor"), [("index-en", "text-en"), ("index-pt", "text-pt"), ("mail-index", "mail-messages")]
)
def test_an_index_gives_back_the_counts_that_it_weighted(store, index, tensor, tmp_path):
    tm.open(store(index)).save(tmp_path / "saved.zarr")
    refitted = tm.svd(store(tensor), 3)
    for model in (tm.open(store(index)), tm.open(tmp_path / "saved.zarr")):
        counts = model.index.postings.of_terms(np.arange(model.shape[0]))
        np.testing.assert_array_equal(counts.toarray(), tm.open(store(tensor)).to_scipy().toarray())
        assert dict(model.search("ships navio")[0]) == pytest.approx(
            dict(refitted.search("ships navio")[0]), abs=1e-4
        )
    result = tm.search(store(index), '"ships anchor"')
    assert "does not have the documents' text" in result.warnings[0]


@pytest.mark.parametrize(("name", "texts", "vectors"), ANSWERS["vectors"])
def test_new_documents_get_the_same_vectors(store, name, texts, vectors):
    np.testing.assert_allclose(tm.open(store(name)).transform(texts), vectors, atol=1e-6)


def test_an_added_document_is_tokenised_as_the_others_were(store, files, tmp_path):
    added = tm.add(store("index-pt"), [f"{HOME}/more.jsonl"], tmp_path / "x.zarr")
    stored = ANSWERS["stores"]["index-added"]
    assert [labels.tolist() for labels in added.labels] == stored["labels"]
    np.testing.assert_allclose(added.factors[1], stored["factors"][1], atol=1e-9)


def test_its_mail_must_be_ingested_again_for_an_append_or_another_tensor(store, tmp_path):
    old = shutil.copytree(store("mail-messages"), tmp_path / "old")
    with pytest.raises(tm.InputError, match="an earlier version made it"):
        tm.ingest_mail(store("x").with_name("inbox.mbox"), old, tensor="messages", append=True)
    with pytest.raises(tm.InputError, match="an earlier version made it"):
        tm.ingest_mail(old, tmp_path / "graph")


def test_a_collection_grows(store, files, tmp_path):
    grown = tm.add(store("collection"), [f"{HOME}/fr.jsonl"], tmp_path / "x.zarr", language_column="lang")
    assert len(grown.labels["document"]) == 32


@pytest.mark.parametrize("name", sorted(ANSWERS["fits"].keys() - {"communities"}))
def test_a_fit_goes_on_from_it(store, name):
    kind, tensor, options = ANSWERS["fits"][name]
    if "side" in options:
        options = options | {"side": [store("wide")]}
    earlier = tm.open(store(name))
    model = getattr(tm, kind)(store(tensor), init=store(name), **options | {"starts": 1, "max_iter": 3})
    assert sorted(model.component_ids) == sorted(earlier.component_ids)
    if name in ("cp", "cp-nonnegative", "svd", "dedicom", "parafac2", "tucker", "tucker1"):
        assert model.relative_error < earlier.relative_error + 0.01


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("table", GRAPH),
        ("parquet", GRAPH),
        ("json-lines", GRAPH),
        ("cleaned", GRAPH | {"drop_repeats": True, "weight": "log", "normalize": "time", "min_count": 2}),
        ("ragged", {"modes": "sender,time:month,recipient", "ragged": True}),
    ],
)
def test_a_new_file_is_appended(files, append, tmp_path, name, options):
    files.pipe(f"{HOME}/new.csv", b"sender,recipient,time\nana,bo,2025-01-03\nana,bo,2025-01-04\n")
    old = f"{HOME}/log." + {"parquet": "parquet", "json-lines": "jsonl"}.get(name, "csv")
    expected = tm.ingest_table([old, f"{HOME}/new.csv"], tmp_path / "fresh.zarr", **options)
    files.rm(old)
    assert cells(append(name, "new.csv", **options)) == pytest.approx(cells(expected))


def test_a_tns_file_is_appended(files, append):
    files.pipe(f"{HOME}/y.tns", b"1 1 1 0.5\n")
    assert cells(append("tns", "y.tns", tm.ingest_tns))["ana", "1", "1"] == 3


@pytest.mark.parametrize("corrections", [0, 1])
def test_a_grown_or_corrected_file_replaces_its_rows(files, append, tmp_path, corrections):
    log = CONTENTS["log.csv"].replace(b"ana,", b"anna,", corrections) + b"ana,bo,2025-01-03\n"
    files.pipe(f"{HOME}/log.csv", log)
    expected = tm.ingest_table(f"{HOME}/log.csv", tmp_path / "fresh.zarr", **GRAPH)
    assert cells(append("table", "log.csv", **GRAPH)) == cells(expected)


def test_other_rows_under_an_old_name_do_not_replace_its_rows(files, append):
    rows = pa.table({"sender": ["x"], "recipient": ["y"], "time": ["2025-01-01"]})
    pyarrow.parquet.write_table(rows, stream := io.BytesIO())
    files.pipe(f"{HOME}/log.parquet", stream.getvalue())
    with pytest.raises(tm.InputError, match="--rewritten add"):
        append("parquet", "log.parquet", **GRAPH)


def test_messages_are_found_behind_a_stored_role(store):
    found = tm.records(store("mail-roles"), role=1, top=3, text=True, mail=store("x").with_name("inbox.mbox"))
    assert len(found["messages"]) == 3
    assert all(message["subject"].startswith("note") and message["text"] for message in found["messages"])


@pytest.mark.parametrize("name", [name for name, held in ANSWERS["stores"].items() if "values" not in held])
def test_a_model_saved_now_opens_in_xarray_as_documented(store, name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = tm.open(store(name))
    for overwrite in (False, True):
        model.save("m.zarr", overwrite=overwrite)
    exec(
        re.search(r"import xarray.*?(?=```)", (ROOT / "docs/stores.md").read_text(), re.DOTALL)[0],
        names := {},
    )
    stored, converted = names["m"], model.to_xarray()
    for key, variable in converted.data_vars.items():
        assert stored[key].variable.equals(variable.variable)
    for at, mode in enumerate(model.data.modes):
        if mode.labels is not None and " " not in mode.name:
            assert stored[f"factor_{at}"].to_pandas().index.tolist() == model.labels[at].tolist()
        assert model.to_pandas(at).shape == model.factors[at].shape
    assert tm.info("m.zarr", verify=True)["verified"]
    assert "<table>" in model._repr_html_()


@pytest.mark.parametrize("name", [name for name, held in ANSWERS["stores"].items() if "values" not in held])
def test_every_model_has_a_graph(store, name, tmp_path):
    written = tm.export(store(name), tmp_path / "g.graphml")
    assert written["rows"] == len(nx.read_graphml(tmp_path / "g.graphml").edges)
