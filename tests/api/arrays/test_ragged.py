"""Ragged tensors: how they are made, stored, described and converted."""

import numpy as np
import polars as pl
import pytest
import scipy.sparse
import sparse

import tensormill as tm
from support import assert_same_model, random_sparse

SLICES = [random_sparse((height, 4), 0.6, height) for height in (3, 0, 1, 5)]
VISITS = (
    "patient,visit,code,n\nbo,v2,flu,3\nann,v1,flu,1\nann,v3,cut,2\nbo,v1,cut,4\nbo,v1,flu,5\nbo,v1,flu,1\n"
)


def by_label(x):
    """A ragged tensor as {(slice, row, column): value}, having checked that each row is in its slice."""
    (rows, columns, slices), values = x.to_coo()
    assert ((x.row_offsets[slices] <= rows) & (rows < x.row_offsets[slices + 1])).all()
    keys = zip(x.labels[2][slices], x.labels[0][rows], x.labels[1][columns], strict=True)
    return dict(zip(keys, values, strict=True))


def ingest(folder, text, name="visits.csv", **options):
    (folder / name).write_text(text)
    modes = "patient,visit,code"
    return tm.ingest_table(folder / name, folder / "x.zarr", modes=modes, value="n", ragged=True, **options)


@pytest.mark.usefixtures("spread")
@pytest.mark.parametrize(
    "kinds",
    [
        [np.asarray] * 4,
        [scipy.sparse.csr_array] * 4,
        [scipy.sparse.csc_matrix, np.asarray, sparse.COO, np.asarray],
    ],
)
def test_a_list_of_matrices_survives_a_store(kinds, tmp_path):
    x = tm.tensor([kind(rows) for kind, rows in zip(kinds, SLICES, strict=True)]).save(tmp_path / "x.zarr")
    assert (x.shape, x.modes) == ((9, 4, 4), ("row", "column", "slice"))
    assert x.row_offsets.tolist() == [0, 3, 3, 4, 9]
    assert "".join(x.labels[0]) == "012001234"
    assert tm.info(x)["rows_per_slice"] == {"least": 0, "most": 5}
    for found, given in zip(x.to_slices(), SLICES, strict=True):
        np.testing.assert_array_equal(found.toarray(), given)
    np.testing.assert_array_equal(x.to_dask().compute().todense().sum(axis=2), np.vstack(SLICES))


@pytest.mark.parametrize("as_list", [False, True])
def test_rows_are_labelled_per_slice(as_list):
    labels = {"visit": [["a", "b"], ["a"]], "code": ["x", "y"], "patient": ["ann", "bo"]}
    options = {"modes": list(labels), "labels": list(labels.values())} if as_list else {"labels": labels}
    x = tm.tensor([np.array([[1, 0], [0, 2]]), np.array([[0, 3]])], **options)
    assert by_label(x) == {("ann", "a", "x"): 1, ("ann", "b", "y"): 2, ("bo", "a", "y"): 3}
    assert tm.show(x, top=1)["modes"]["visit"] == [
        {"label": "a", "slice": "bo", "share": pytest.approx(9 / 14)}
    ]


@pytest.mark.parametrize(
    ("slices", "labels", "message"),
    [
        ([np.ones((2, 3)), np.ones((2, 4))], None, r"slice 1 has shape \(2, 4\)"),
        ([np.ones((2, 3)), np.ones(3)], None, r"slice 1 has shape \(3,\)"),
        ([np.ones((2, 3)), np.array([[1, np.nan, 1]])], None, r"slice 1 .*\(0, 1\) is nan"),
        ([np.ones((2, 3)), np.ones((1, 3))], {"row": ["a", "b", "c"]}, "one sequence per slice"),
    ],
)
def test_unusable_slices_are_named(slices, labels, message):
    with pytest.raises(tm.InputError, match=message):
        tm.tensor(slices, labels=labels)


def test_a_table_gives_each_slice_the_rows_that_it_uses(tmp_path, where):
    x = ingest(tmp_path, VISITS, **where)
    assert (x.shape, x.modes) == ((4, 2, 2), ("visit", "code", "patient"))
    assert by_label(x) == {
        ("ann", "v1", "flu"): 1,
        ("ann", "v3", "cut"): 2,
        ("bo", "v1", "cut"): 4,
        ("bo", "v1", "flu"): 6,
        ("bo", "v2", "flu"): 3,
    }
    assert tm.info(tmp_path / "x.zarr", verify=True)["verified"]


def test_appending_adds_rows_to_a_slice(tmp_path):
    before = by_label(ingest(tmp_path, VISITS))
    after = ingest(tmp_path, "patient,visit,code,n\nann,v2,cut,7\n", "later.csv", append=True)
    assert by_label(after) == before | {("ann", "v2", "cut"): 7}


def test_an_export_can_be_ingested_again(tmp_path):
    expected = by_label(ingest(tmp_path, VISITS))
    tm.export(tmp_path / "x.zarr", tmp_path / "out.csv")
    text = pl.read_csv(tmp_path / "out.csv").rename({"value": "n"}).write_csv()
    assert by_label(ingest(tmp_path, text, overwrite=True)) == expected


def test_ragged_needs_three_modes(tmp_path):
    with pytest.raises(tm.InputError, match="slice, row and column"):
        tm.ingest_table(tmp_path / "a.csv", tmp_path / "x.zarr", modes="a,b", ragged=True)


@pytest.mark.parametrize("model", ["cp", "tucker", "dedicom"])
def test_models_of_regular_tensors_name_the_remedy(model):
    with pytest.raises(tm.InputError, match=r"ragged.*parafac2"):
        getattr(tm, model)([np.ones((2, 4)), np.ones((3, 4))], 1)


@pytest.mark.parametrize(("model", "axis"), [("cp", 0), ("tucker", 0), ("dedicom", 2)])
def test_to_those_models_a_list_of_one_shape_is_regular(model, axis):
    slices, fit = list(np.random.default_rng(0).random((3, 5, 5))), getattr(tm, model)
    found = fit([scipy.sparse.csr_array(slices[0]), *slices[1:]], 2, max_iter=2, tol=0, starts=1)
    assert_same_model(found, fit(np.stack(slices, axis), 2, max_iter=2, tol=0, starts=1))
    np.testing.assert_allclose(found.transform(slices, axis), found.transform(np.stack(slices, axis), axis))
