"""Each variant's state comes back from a checkpoint whole, at whichever sweep the fit was stopped."""

from unittest.mock import patch

import numpy as np
import pytest

import tensormill as tm
from support import assert_same_model, on_sweep, random_sparse
from tensormill.models.cp.solver import CpSolver
from tensormill.models.dedicom.solver import DedicomSolver

pytestmark = pytest.mark.filterwarnings("ignore::tensormill.TensormillWarning")

COUNTS = np.ceil(5 * np.abs(random_sparse((30, 30, 8), 0.3)))
MATRIX = COUNTS.sum(axis=2)
SIDE = {"side": [MATRIX[:, :5]], "side_modes": ["mode1"]}
SWEEPS = 8
VARIANTS = [
    ("cp", {}),
    ("cp", {"extrapolate": True}),
    ("cp", {"extrapolate": True, "l1": 0.01, "nonnegative": True}),
    ("cp", {"orthogonal": "mode1", "ridge": 0.1}),
    ("cp", {"complete": True, "holdout": 0.1, "extrapolate": True}),
    ("cp", {"loss": "poisson"}),
    ("cmtf", SIDE | {"nonnegative": True, "extrapolate": True}),
    ("cmtf", SIDE | {"side_weights": 0}),
    ("parafac2", {"nonnegative": True}),
    ("tucker", {}),
    ("lda", {"inference": "gibbs"}),
    ("lda", {"inference": "variational"}),
    ("ctm", {"lda_sweeps": 2}),
]


@pytest.mark.parametrize(("name", "variant"), VARIANTS)
def test_a_fit_that_is_stopped_after_every_sweep_of_two_starts_ends_the_same(name, variant, tmp_path):
    fit, data = getattr(tm, name), MATRIX if name in ("lda", "ctm") else COUNTS
    options, stops = {"max_iter": SWEEPS, "tol": 0, "starts": 2, **variant}, []

    def interrupt(stage, sweep, *_):
        if stage.startswith("start "):
            stops.append(sweep)
            raise KeyboardInterrupt

    for _ in range(2 * SWEEPS):
        with pytest.raises(KeyboardInterrupt), tm.listening(interrupt):
            fit(data, 3, output=tmp_path / "m", **options)
    assert stops == [*range(1, SWEEPS + 1)] * 2
    assert_same_model(fit(data, 3, output=tmp_path / "m", **options), fit(data, 3, **options))


@pytest.mark.parametrize(("name", "solver", "revision"), [("cp", CpSolver, 0), ("dedicom", DedicomSolver, 2)])
def test_checkpoints_from_when_states_were_dicts_are_passed_over(name, solver, revision, tmp_path):
    fit, options = getattr(tm, name), {"max_iter": 3, "tol": 0, "starts": 1, "output": tmp_path / "m"}

    def interrupt(_):
        raise KeyboardInterrupt

    with patch.object(solver, "revision", revision), pytest.raises(KeyboardInterrupt), on_sweep(interrupt):
        fit(COUNTS, 3, **options)
    assert "resumed_from" not in tm.info(fit(COUNTS, 3, **options))
