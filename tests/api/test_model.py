import inspect
import pickle

import numpy as np
import pytest

import tensormill as tm
from support import assert_same_model, random_sparse, reconstruct

DENSE = random_sparse((6, 5, 4), 0.6)
LABELS = {"who": list("abcdef"), "what": list("vwxyz"), "when": list("1234")}


@pytest.fixture(scope="module")
def model():
    return tm.cp(tm.tensor(DENSE, labels=LABELS), rank=2, seed=0, starts=1, max_iter=5, tol=0)


def test_attributes(model):
    assert (model.rank, model.shape, model.modes) == (2, DENSE.shape, tuple(LABELS))
    assert [np.asarray(factor).shape for factor in model.factors] == [(6, 2), (5, 2), (4, 2)]
    assert model.labels[0].tolist() == LABELS["who"]
    error = np.linalg.norm(DENSE - reconstruct(model.weights, model.factors)) / np.linalg.norm(DENSE)
    assert model.relative_error == pytest.approx(error)
    assert model.converged is False
    assert model.history["seconds"].shape == model.history["objective"].shape == (5,)
    assert repr(model) == f"<Model cp of rank 2, 6 who x 5 what x 4 when, relative error {error:.6f}>"


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_a_saved_model_is_the_same_model(tmp_path, dtype):
    model = tm.cp(DENSE, 2, max_iter=3, dtype=dtype, output=tmp_path / "m.zarr")
    for again in (tm.open(tmp_path / "m.zarr"), pickle.loads(pickle.dumps(model))):
        assert_same_model(again, model, 0)
        assert again.factors[0].dtype == dtype
        assert again.history.tolist() == model.history.tolist()
        assert tm.info(again) == tm.info(model)


def test_nothing_handed_out_can_change_the_model(model):
    before = tm.info(model)
    for array in (model.weights, model.factors[0], model.labels[0]):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0
    tm.info(model)["options"].clear()
    model.to_tensorly().weights[:] = 0
    assert before["options"]["rank"] == 2
    assert tm.info(model) == before


@pytest.mark.parametrize("rank", [1, 2, 3])
def test_a_warm_start_leaves_its_model_unchanged(model, rank, where):
    before = tm.model((model.weights, model.factors))
    assert tm.cp(tm.tensor(DENSE, labels=LABELS), rank, init=model, max_iter=2, **where).rank == rank
    assert_same_model(model, before, 0)


def test_a_warm_start_follows_labels_and_mode_names(model, tmp_path):
    model.save(tmp_path / "m.zarr")
    straight = tm.cp(tm.tensor(DENSE, labels=LABELS), 2, init=model, max_iter=1, tol=0)
    assert straight.relative_error < model.relative_error
    x = tm.tensor(DENSE[:, ::-1], labels=LABELS | {"what": list("zyxwv")})
    warm = tm.cp(x, 2, init=tmp_path / "m.zarr", max_iter=1, tol=0)
    assert warm.relative_error == pytest.approx(straight.relative_error, abs=1e-12)
    np.testing.assert_allclose(warm.factors[1][::-1], straight.factors[1], atol=1e-9)


def test_a_start_that_shares_no_label_is_refused(model):
    other = {name: [f"other {label}" for label in labels] for name, labels in LABELS.items()}
    with pytest.raises(tm.InputError, match="shares no label"):
        tm.cp(tm.tensor(DENSE, labels=other), 2, init=model)


def test_an_unusable_output_is_refused_before_fitting(model, tmp_path):
    model.save(tmp_path / "m.zarr")
    stages = []
    with tm.listening(lambda stage, *_: stages.append(stage)), pytest.raises(tm.OutputExistsError):
        tm.cp(DENSE, 2, output=tmp_path / "m.zarr")
    assert not stages


def test_an_unfinished_fit_warns():
    with pytest.warns(tm.TensormillWarning, match="still changing"):
        tm.cp(DENSE, 2, max_iter=2)


def test_functions_have_the_signatures_of_their_declarations():
    parameters = inspect.signature(tm.cp).parameters
    assert list(parameters)[:2] == ["x", "rank"]
    assert parameters["seed"].default == 0
    assert all(getattr(tm, name) for name in dir(tm))
    with pytest.raises(tm.InputError, match="did you mean 'max_iter'"):
        tm.cp(DENSE, 2, maxiter=3)
    with pytest.raises(tm.InputError, match="did you mean 'output'"):
        tm.cp(DENSE, 2, ouptut="m.zarr")
    with pytest.raises(TypeError, match="once each"):
        tm.cp(DENSE, 2, rank=3)
    with pytest.raises(AttributeError):
        tm.nothing  # noqa: B018
