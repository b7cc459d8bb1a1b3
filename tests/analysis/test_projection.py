import os
from dataclasses import replace

import numpy as np
import pytest

import tensormill as tm
from support import reconstruct
from tensormill.api.tensor import Tensor
from tensormill.kernels.coordinates import Entries
from tensormill.store.tensors import Measure, MemoryPartition

LABELS = {"who": list("abcdef"), "what": list("vwxyz"), "when": list("1234")}
_random = np.random.default_rng(0)
_factors = [np.linalg.qr(_random.normal(size=(len(labels), 2)))[0] for labels in LABELS.values()]
DENSE = reconstruct(np.array([5.0, 2.0]), _factors)
DENSE += 0.05 * _random.normal(size=DENSE.shape)


@pytest.fixture(scope="module")
def model():
    return tm.cp(tm.tensor(DENSE, labels=LABELS), 2, max_iter=50, tol=0)


@pytest.mark.parametrize("mode", [0, "what", -1])
def test_training_slices_give_their_stored_rows(model, mode, where):
    at = model.modes.index(mode) if isinstance(mode, str) else mode
    rows = model.transform(tm.tensor(DENSE, labels=LABELS), mode, **where)
    np.testing.assert_allclose(rows, model.factors[at], atol=1e-8)


def test_one_slice_needs_no_mode_of_its_own(model):
    np.testing.assert_allclose(model.transform(DENSE[:, :, 2]), model.factors[2][[2]], atol=1e-8)
    turned = tm.tensor(DENSE[3].T, modes=["when", "what"])
    np.testing.assert_allclose(model.transform(turned, "who"), model.factors[0][[3]], atol=1e-8)


def test_modes_go_by_name_even_if_the_new_one_has_another(model):
    labels = {"What": LABELS["what"][::-1], "who": LABELS["who"], "day": list("pqrs")}
    turned = tm.tensor(DENSE.transpose(1, 0, 2)[::-1], labels=labels)
    np.testing.assert_allclose(model.transform(turned), model.factors[2], atol=1e-8)


def test_unknown_labels_are_dropped_and_counted(model):
    padded = np.pad(DENSE, ((2, 0), (0, 0), (0, 0)), constant_values=99)
    x = tm.tensor(padded, labels=LABELS | {"who": ["new", "newer", *LABELS["who"]]})
    with pytest.warns(tm.TensormillWarning, match="2 of 8 labels of who are unknown"):
        np.testing.assert_allclose(model.transform(x), model.factors[2], atol=1e-8)


@pytest.mark.parametrize("kept", [[1, 0, 1, 0], [0, 0, 0, 0]])
def test_an_empty_slice_gives_zeros(model, kept):
    rows = model.transform(DENSE * kept)
    np.testing.assert_allclose(rows, model.factors[2] * np.c_[kept], rtol=1e-8, atol=0)


def test_rows_that_cannot_be_matched_are_refused(model):
    with pytest.raises(tm.InputError, match="both need labels"):
        model.transform(DENSE[1:])
    repeated = tm.model((model.weights, model.factors), labels=LABELS | {"who": list("aacdef")})
    with pytest.raises(tm.InputError, match="several rows of who labelled 'a'"):
        repeated.transform(tm.tensor(DENSE, labels=LABELS))


def test_ids_of_a_tns_file_match_the_same_ids_as_labels(tmp_path):
    tm.export(DENSE, tmp_path / "x.tns")
    model = tm.cp(tm.ingest_tns(tmp_path / "x.tns", tmp_path / "x.zarr"), 2, max_iter=3)
    backwards = tm.tensor(DENSE[::-1], labels=[list("654321"), None, None])
    np.testing.assert_allclose(model.transform(backwards), model.factors[2], atol=1e-9)


@pytest.fixture
def ingest(tmp_path):
    rows = [",".join(row) for row in _random.choice(list("abcd"), (200, 3))]
    (tmp_path / "log.csv").write_text("\n".join(["from,to,day", *rows, "rare,a,a", "a,rare,b"]))
    return lambda name, **options: tm.ingest_table(
        tmp_path / "log.csv", tmp_path / name, modes="from,to,day", same="from,to", **options
    )


@pytest.mark.parametrize(
    "recipe",
    [
        {"weight": "log"},
        {"weight": "log1p", "normalize": "from"},
        {"normalize": "day"},
        {"normalize": "day", "min_count": 5},
    ],
    ids=str,
)
def test_new_slices_are_weighted_as_the_training_data_was(ingest, recipe):
    x = ingest("training", **recipe)
    model = tm.cp(x, 2, loss="squares", max_iter=5)
    for slices in (x, ingest("raw")):
        np.testing.assert_allclose(model.transform(slices), model.factors[2], atol=1e-9)


@pytest.mark.parametrize(
    ("recipe", "other", "message"),
    [
        ({"weight": "log"}, {"weight": "binary"}, "weight 'log'"),
        ({"symmetrize": True}, {}, "with symmetrize"),
    ],
)
def test_slices_from_another_recipe_are_refused(ingest, recipe, other, message):
    model = tm.cp(ingest("training", **recipe), 1, max_iter=1)
    with pytest.raises(tm.InputError, match=message):
        model.transform(ingest("other", **other))


def test_slices_in_many_partitions_are_weighted_in_tasks(ingest, where):
    model = tm.cp(ingest("training", weight="log1p", normalize="day"), 2, loss="squares", max_iter=5)
    raw, caller = ingest("raw").data, os.getpid()
    indices, values = raw.partitions[0].load()
    pieces = [Entries(indices[:, at : at + 7].copy(), values[at : at + 7]) for at in range(0, len(values), 7)]
    cut = replace(raw, partitions=[MemoryPartition(piece, Measure.of(piece)) for piece in pieces])

    def check_process(entries):
        assert (os.getpid() != caller) == ("scheduler" in where)
        return entries

    rows = model.transform(Tensor(cut.map(check_process)), **where)
    np.testing.assert_allclose(rows, model.factors[2], atol=1e-9)


@pytest.mark.parametrize("mode", [0, 2])
def test_one_turned_slice_may_have_many_partitions(model, where, monkeypatch, mode):
    monkeypatch.setattr("tensormill.store.tensors.PARTITION_ENTRIES", 7)
    names = [name for name in model.modes if name != model.modes[mode]]
    turned = tm.tensor(DENSE.take(3, mode).T, modes=names[::-1])
    np.testing.assert_allclose(model.transform(turned, mode, **where), model.factors[mode][[3]], atol=1e-8)
