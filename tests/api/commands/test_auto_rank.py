"""`--rank auto` as a user meets it: in each kind of model, in the output, and after an interruption."""

import json
import signal
import subprocess
import sys
from unittest.mock import ANY

import numpy as np
import pytest

import tensormill as tm
from support import assert_same_model, reconstruct
from tensormill.cli.main import invoke


def counts():
    generator = np.random.default_rng(0)
    factors = [generator.dirichlet(np.full(side, 0.2), 3).T for side in (20, 18, 16)]
    return generator.poisson(reconstruct(np.full(3, 1500.0), factors))


def traffic(generator):
    roles, activity = generator.dirichlet(np.full(40, 0.2), 2).T, generator.uniform(0.3, 1.5, (6, 2))
    return np.einsum("ip,kp,pq,kq,jq->ijk", roles, activity, [[300, 200], [0, 300]], activity, roles)


def documents():
    generator = np.random.default_rng(0)
    topics, proportions = generator.dirichlet(np.full(60, 0.1), 3), generator.dirichlet([0.2] * 3, 200)
    return generator.poisson(50 * proportions @ topics).T


@pytest.fixture
def stored(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tm.tensor(counts()).save("x.zarr")


def test_roles_of_counts_are_judged_on_held_out_events(where):
    generator = np.random.default_rng(0)
    choice = tm.info(
        tm.dedicom(generator.poisson(traffic(generator)), "auto", starts=1, max_iter=12, **where)
    )["rank_choice"]
    assert (choice["recommended"], choice["score"]) == (2, "held_out_error")


def test_roles_of_measurements_are_judged_against_noise():
    generator = np.random.default_rng(0)
    dense = traffic(generator) + generator.normal(size=(40, 40, 6)) * 0.2
    choice = tm.info(tm.dedicom(dense, "auto", starts=2))["rank_choice"]
    assert (choice["recommended"], choice["score"]) == (2, "relative_error")


@pytest.mark.parametrize("diagonal", ["fit", "skip"])
def test_the_held_out_error_of_roles_is_that_of_dense_algebra(diagonal):
    from tensormill.kernels.coordinates import Entries
    from tensormill.models.shared.thinning import Thinning

    generator = np.random.default_rng(0)
    dense, options = generator.poisson(traffic(generator)), {"diagonal": diagonal, "starts": 1}
    held = np.zeros(dense.shape)
    held[dense > 0] = Thinning(0.2, 0).held(Entries(np.uint32(dense.nonzero()), dense[dense > 0] * 1.0))
    model = tm.dedicom(dense - held, 2, **options)
    (roles, _, activity), seen = model.factors, np.ones((40, 40, 1))
    fitted = np.einsum("ip,kp,pq,kq,jq->ijk", roles, activity, model.data.arrays["flow"], activity, roles)
    if diagonal == "skip":
        seen -= np.eye(40)[..., None]
    rows = tm.info(tm.dedicom(dense, "auto", **options))["rank_choice"]["ranks"]
    error = np.linalg.norm((held - fitted / 4) * seen) / np.linalg.norm(held * seen)
    assert rows[1]["held_out_error"] == pytest.approx(error, rel=2e-3)


@pytest.mark.parametrize("fit", [tm.lda, tm.ctm])
def test_the_number_of_topics(fit):
    model = fit(documents(), "auto", held_out=0.1)
    assert (model.rank, tm.info(model)["rank_choice"]["score"]) == (3, "held_out_perplexity")


def test_one_document_cannot_say_how_many_topics_there_are():
    with pytest.raises(tm.InputError, match="two documents or more"):
        tm.lda(documents()[:, :1], "auto")


@pytest.mark.usefixtures("stored")
def test_the_choice_is_printed_stored_and_reported(capsys, tmp_path):
    assert invoke(["fit", "cp", "x.zarr", "--rank", "auto", "--loss", "poisson", "-o", "m.zarr"]) == 0
    text = capsys.readouterr().out
    assert invoke(["info", "m.zarr", "--json"]) == 0
    choice = json.loads(capsys.readouterr().out)["rank_choice"]
    assert [(row["rank"], row["recommended"]) for row in choice["ranks"]] == [
        (at, at == 3) for at in (1, 2, 3, 4)
    ]
    assert "cp of rank 3" in text
    assert choice["reason"] in text
    assert all(f"{row['held_out_log_likelihood']:#.6g}" in text for row in choice["ranks"])
    assert "ranks" in tm.report("m.zarr", "m.html")["figures"]
    assert choice["reason"] in (tmp_path / "m.html").read_text()


@pytest.mark.usefixtures("stored")
def test_a_job_and_its_plan(tmp_path):
    step = 'command = "fit cp"\ninput = "x.zarr"\noutput = "m.zarr"\nrank = "auto"\nloss = "poisson"'
    (tmp_path / "job.toml").write_text(f"[[steps]]\n{step}\n")
    assert tm.cp("x.zarr", "auto", dry_run=True) == tm.cp("x.zarr", 32, dry_run=True) | {
        "memory_limit_bytes": ANY
    }
    for status in ("done", "skipped"):
        assert tm.run("job.toml")["steps"][0]["status"] == status
    assert tm.open("m.zarr").rank == 3


KILLED = """
import os, signal, sys
import tensormill as tm

def kill(stage, done, total, detail):
    if detail.startswith("rank 3, fitting"):
        os.kill(os.getpid(), signal.SIGKILL)

with tm.listening(kill):
    tm.cp("x.zarr", "auto", loss="poisson", output="m.zarr", threads=1)
"""


def tried_again():
    """Finish the fit, and return it with the ranks that it had to try."""
    details = []
    with tm.listening(lambda stage, done, total, detail: details.append((stage, detail))):
        model = tm.cp("x.zarr", "auto", loss="poisson", output="m.zarr")
    return model, sorted({detail[:6] for stage, detail in details if stage == "trying ranks" and detail})


@pytest.mark.usefixtures("stored")
def test_a_kill_loses_only_the_trial_under_way():
    assert (
        subprocess.run([sys.executable, "-c", KILLED], timeout=300, check=False).returncode == -signal.SIGKILL
    )
    model, tried = tried_again()
    assert tried == ["rank 3", "rank 4"]
    whole = tm.cp("x.zarr", "auto", loss="poisson")
    assert tm.info(model)["rank_choice"] == tm.info(whole)["rank_choice"]
    assert_same_model(model, whole)


@pytest.mark.usefixtures("stored")
def test_an_interrupted_last_fit_tries_no_rank_again():
    def interrupt(stage, done, total, detail):
        if (stage, done) == ("fitting", 3):
            raise KeyboardInterrupt

    with tm.listening(interrupt), pytest.raises(KeyboardInterrupt):
        tm.cp("x.zarr", "auto", loss="poisson", output="m.zarr")
    model, tried = tried_again()
    assert (tried, tm.info(model)["resumed_from"]["sweep"]) == ([], 3)
