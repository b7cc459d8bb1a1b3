import dask.array as da
import numpy as np
import pandas as pd
import pytest
import pyttb
import scipy.sparse
import sparse
import tensorly

import tensormill as tm
from support import assert_same_model, cells, random_sparse, reconstruct

DENSE = random_sparse((9, 8, 7), 0.5)
SOURCES = {
    "numpy": np.asfortranarray,
    "lists": np.ndarray.tolist,
    "sparse": sparse.COO,
    "sparse dok": sparse.DOK,
    "scipy": scipy.sparse.coo_array,
    "dask": lambda dense: da.from_array(dense, chunks=(4, 5, 7)),
    "dask sparse": lambda dense: da.from_array(dense, chunks=5).map_blocks(sparse.COO),
    "tensorly": tensorly.tensor,
    "pyttb": pyttb.tensor,
    "pyttb sparse": lambda dense: pyttb.tensor(dense).to_sptensor(),
}
TARGETS = {
    "sparse": lambda x: x.to_sparse().todense(),
    "scipy": lambda x: x.to_scipy().toarray(),
    "dask": lambda x: x.to_dask().compute().todense(),
    "pyttb": lambda x: x.to_pyttb().double(),
}


def densify(x):
    indices, values = x.to_coo()
    dense = np.zeros(x.shape)
    np.add.at(dense, tuple(indices), values)
    return dense


@pytest.mark.parametrize("source", SOURCES)
def test_values_come_in_as_given(source, spread, tmp_path):
    x = tm.tensor(SOURCES[source](DENSE))
    assert (x.shape, x.nnz, x.norm) == (
        DENSE.shape,
        np.count_nonzero(DENSE),
        pytest.approx(np.linalg.norm(DENSE)),
    )
    np.testing.assert_array_equal(densify(x.save(tmp_path / "x.zarr")), DENSE)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("source", ["numpy", "dask", "store", "empty"])
def test_values_go_out_as_they_are(source, target, spread, tmp_path):
    dense = DENSE * (source != "empty")
    x = tm.tensor(SOURCES.get(source, np.asarray)(dense))
    np.testing.assert_array_equal(TARGETS[target](x.save(tmp_path / "x") if source == "store" else x), dense)


@pytest.mark.parametrize("kind", [scipy.sparse.csr_matrix, scipy.sparse.csc_array, scipy.sparse.dia_array])
def test_scipy_matrices(kind):
    np.testing.assert_array_equal(densify(tm.tensor(kind(DENSE[0]))), DENSE[0])


def test_a_dask_array_fits_as_its_values_do(where):
    options = {"rank": 2, "max_iter": 4, "tol": 0}
    assert_same_model(tm.cp(SOURCES["dask"](DENSE), **options, **where), tm.cp(DENSE, **options))


def test_duplicates_are_summed_without_overflow():
    values = np.array([2**31 - 1] * 3 + [5, -5], np.int32)
    x = tm.tensor(scipy.sparse.coo_array((values, ([0, 0, 0, 1, 1], [1, 1, 1, 0, 0]))))
    assert cells(x) == {("0", "1"): 3 * (2**31 - 1)}


def test_a_tensor_shares_no_memory_with_its_source_or_its_results():
    source = sparse.COO(DENSE.copy())
    x = tm.tensor(source)
    for array in (source.data, source.coords, *x.to_coo(), x.to_sparse().data):
        array[...] = 0
    np.testing.assert_array_equal(densify(x), DENSE)


def test_unobserved_entries_keep_explicit_zeros(tmp_path):
    masked = np.ma.array([[0.0, 9.0], [9.0, 2.0]], mask=[[0, 1], [1, 0]])
    x = tm.tensor(masked, absent="unobserved").save(tmp_path / "x.zarr")
    assert (x.absent, cells(x)) == ("unobserved", {("0", "0"): 0, ("1", "1"): 2})


def test_labels_by_name_or_by_number():
    x = tm.tensor(np.ones((2, 3)), labels={"who": [b"ana", "ben"], "year": pd.Series([2021, 2022, 2023])})
    assert x.modes == ("who", "year")
    assert [labels.tolist() for labels in x.labels] == [["ana", "ben"], ["2021", "2022", "2023"]]
    assert x.labels["year"] is x.labels[-1]


@pytest.mark.parametrize(
    ("array", "options", "message"),
    [
        ([[1, np.nan]], {}, r"\(0, 1\) is nan"),
        (da.from_array(np.array([[1, 1, np.inf]]), chunks=1), {}, r"\(0, 2\) is inf"),
        ([[1j]], {}, "real numbers"),
        ([["1"]], {}, "real numbers"),
        ([[1], [1, 2]], {}, "different lengths"),
        ([1, 2], {}, "2 to 32 modes"),
        (np.ones((0, 2)), {}, "2 to 32 modes"),
        (np.full((3, 3), 1e308), {}, "too large"),
        (np.ma.masked_equal([[1, 2]], 2), {}, "masked"),
        (sparse.COO(np.ones((2, 2)), fill_value=1), {}, "fill value"),
        (pyttb.ktensor([np.ones((2, 1))] * 3), {}, "tm.model"),
        (tensorly.cp_tensor.CPTensor((None, [np.ones((2, 1))] * 3)), {}, "tm.model"),
        ([[1]], {"modes": ["a", "A"]}, "different names"),
        ([[1]], {"labels": [["a", "b"], None]}, "1 rows, but 2 labels"),
        ([[1]], {"labels": [{"a"}, None]}, "must be a sequence"),
        ([[1]], {"labels": [["\udcff"], None]}, "not Unicode"),
        ([[1]], {"labels": {"who": ["a"]}}, "the modes are"),
    ],
)
def test_what_cannot_be_a_tensor(array, options, message):
    with pytest.raises(tm.InputError, match=message):
        tm.tensor(array, **options)


def test_models_go_to_tensorly_and_pyttb_and_back():
    model = tm.cp(DENSE, 3, max_iter=3)
    expected = reconstruct(model.weights, model.factors)
    np.testing.assert_allclose(tensorly.cp_to_tensor(model.to_tensorly()), expected, atol=1e-12)
    np.testing.assert_allclose(model.to_pyttb().double(), expected, atol=1e-12)
    for other in (model.to_tensorly(), model.to_pyttb(), (model.weights, model.factors)):
        assert_same_model(tm.model(other), model, 0)


@pytest.mark.parametrize(
    "parts", [3, [], [np.ones((2, 2)), np.ones((2, 3))], ([np.nan], [np.ones((2, 1))] * 3), tm.tensor([[1]])]
)
def test_what_cannot_be_a_model(parts):
    with pytest.raises(tm.InputError, match=r"model|factor"):
        tm.model(parts)
