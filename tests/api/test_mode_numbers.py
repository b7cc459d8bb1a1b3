import numpy as np
import pytest

import tensormill as tm
from tensormill.cli.main import invoke

DENSE = np.random.default_rng(0).normal(size=(4, 5, 6))
X = tm.tensor(DENSE, modes=["who", "what", "when"])


@pytest.mark.parametrize(
    ("function", "options"),
    [
        ("cp", {"nonnegative": [1]}),
        ("cp", {"nonnegative": 1}),
        ("cp", {"orthogonal": np.array([1])}),
        ("cp", {"fixed": ["when", np.int64(1)]}),
        ("cp", {"l1_modes": range(1, 3)}),
        ("cmtf", {"nonnegative": [1]}),
        ("cmtf", {"side": {1: DENSE[0]}}),
        ("cmtf", {"side_modes": [1]}),
        ("rank", {"nonnegative": [1]}),
        ("svd", {"unfold": 1}),
        ("parafac2", {"slices": 1}),
        ("tucker1", {"columns": 1}),
        ("granger", {"series": 1}),
        ("granger", {"time": 1}),
        ("anomalies", {"time": 1}),
    ],
)
def test_a_number_is_refused_with_both_of_its_readings(function, options):
    message = f"{next(iter(options))}: .* 1 is 'who' if counted from 1.* 'what' if counted from 0"
    with pytest.raises(tm.InputError, match=message):
        getattr(tm, function)(X, **options)


@pytest.mark.parametrize(
    ("number", "reading"),
    [(0, "0 is 'mode1' if counted from 0"), (3, "3 is 'mode3' if counted from 1"), (7, "7 is no mode")],
)
def test_the_refusal_names_the_modes_of_an_array(number, reading):
    with pytest.raises(tm.InputError, match=f"{reading}.*the modes are mode1, mode2, mode3"):
        tm.cp(DENSE, 2, nonnegative=[number])


@pytest.mark.parametrize("options", [{"normalize": 1}, {"same": [[1, 2]]}, {"min_count": {1: 5}}])
def test_an_ingest_refuses_numbers_too(options, tmp_path):
    with pytest.raises(tm.InputError, match="the text '1' counts from 1"):
        tm.ingest_tns(tmp_path / "x.tns", tmp_path / "x.zarr", **options)


def test_flags_jobs_and_stored_options_count_from_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X.save("x.zarr")
    step = 'command = "fit cp"\ninput = "x.zarr"\noutput = "job.zarr"\nrank = 2\nnonnegative = [1]'
    (tmp_path / "job.toml").write_text(f"[[steps]]\n{step}")
    tm.run("job.toml")
    assert invoke(["fit", "cp", "x.zarr", "--rank=2", "--nonnegative=1", "-o", "flags.zarr"]) == 0
    stored = tm.open("job.zarr").options["nonnegative"]
    named = tm.cp(X, 2, nonnegative="who")
    for model in (tm.open("job.zarr"), tm.open("flags.zarr"), tm.cp(X, 2, nonnegative=stored)):
        np.testing.assert_allclose(model.factors[0], named.factors[0], atol=1e-9)
