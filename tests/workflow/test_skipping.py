import os
import shutil
import threading
from pathlib import Path

import pytest

import tensormill as tm
from support import assert_same_model, on_sweep
from tensormill.spec.options.stores import RunOptions
from tensormill.store.files import Staged
from tensormill.store.generations import Draft
from tensormill.workflow import steps
from tensormill.workflow.running import run_job

pytestmark = pytest.mark.usefixtures("project")
ALL = ["tensor", "model", "table"]


def ran(settings=None, job="job.toml", **more):
    return [step["name"] for step in tm.run(job, settings, **more)["steps"] if step["status"] == "done"]


def edit_unnoticed(name, old, new):
    file = Path(name)
    before = file.stat()
    file.write_text(file.read_text().replace(old, new))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert file.stat().st_size == before.st_size


@pytest.mark.parametrize("protocol", ["", "memory://"])
def test_an_unchanged_job_is_skipped_with_its_results_unless_forced(project, protocol):
    out = {"out": f"{protocol}{project}/out"}
    first = tm.run("job.toml", out)["steps"]
    os.utime("logs/a.csv", (0, 0))
    second = tm.run("job.toml", out, threads=1, memory_limit="2GB", checkpoint_seconds=9)["steps"]
    assert [step["status"] for step in first + second] == ["done"] * 3 + ["skipped"] * 3
    assert [step["result"] for step in first] == [step["result"] for step in second]
    assert ran(out, force=True) == ALL
    assert len(tm.status("job.toml", out)["steps"]) == 3


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda: edit_unnoticed("logs/a.csv", "02-11", "03-11"), ALL),
        (lambda: edit_unnoticed("logs/a.csv", "cy", "di"), ALL),
        (lambda: edit_unnoticed("logs/a.csv", "01-05", "01-06"), ["tensor"]),
        (lambda: shutil.copy("logs/a.csv", "logs/b.csv"), ALL),
        (lambda: edit_unnoticed("job.toml", "rank = 2", "rank = 1"), ["model", "table"]),
        (lambda: os.remove("out/factors.csv"), ["table"]),
        (lambda: shutil.rmtree("out/m.zarr"), ["model", "table"]),
        (lambda: next(Path("out/x.zarr").rglob("entries/0/values/c/0")).unlink(), ["tensor"]),
    ],
)
def test_a_change_runs_the_steps_that_it_reaches(change, expected):
    ran()
    change()
    assert ran() == expected
    assert ran() == []


def test_a_tensors_report_follows_what_was_skipped_although_no_entry_changes():
    with open("job.toml", "a") as job:
        job.write('[[steps]]\ncommand = "report"\ninput = "@tensor"\noutput = "x.html"\nname = "page"\n')
    ran()
    with open("logs/a.csv", "a") as log:
        log.write(",ben,2024-01-05\n")
    assert ran() == ["tensor", "page"]
    assert "no sender" in Path("x.html").read_text()


def test_receipts_do_not_pile_up():
    for seed in range(3):
        ran(seed=seed, force=True)
    assert len(os.listdir("out/.tensormill/receipts")) == 3


def test_a_fit_whose_previous_model_is_damaged_warns_and_starts_afresh():
    ran(init="@model")
    next(Path("out/m.zarr").rglob("factor_0/c/0/0")).unlink()
    with pytest.warns(tm.TensormillWarning, match="damaged"):
        assert ran(init="@model")[0] == "model"
    assert tm.info("out/m.zarr", verify=True)["verified"]


def test_label_maps_count_as_inputs_and_as_outputs():
    tm.export(tm.tensor([[1, 2]], labels={"who": ["ana"], "what": ["a", "b"]}), "x.tns")
    Path("job.toml").write_text(
        '[[steps]]\nname = "in"\ncommand = "ingest tns"\ninput = "x.tns"\noutput = "x.zarr"\n'
        '[[steps]]\nname = "out"\ncommand = "export"\ninput = "@in"\noutput = "out/y.tns"\n'
    )
    assert (ran(), ran()) == (["in", "out"], [])
    edit_unnoticed("x.mode-1-who.map", "ana", "ben")
    assert ran() == ["in", "out"]
    os.remove("out/y.mode-1-who.map")
    assert ran() == ["out"]
    assert Path("out/y.mode-1-who.map").read_text() == "ben\n"


def test_a_file_that_changes_while_it_is_read_is_read_again():
    def edit_and_restore(stage, *_):
        edit_unnoticed("logs/a.csv", "cy", "di")
        edit_unnoticed("logs/a.csv", "di", "cy")

    with tm.listening(edit_and_restore):
        ran()
    assert ran() == ["tensor"]


def test_a_pipe_is_left_to_the_step_and_never_skipped():
    os.mkfifo("pipe.csv")
    for _ in range(2):
        text = Path("logs/a.csv").read_text()
        threading.Thread(target=Path("pipe.csv").write_text, args=(text,), daemon=True).start()
        step = tm.run("job.toml", log="pipe.csv")["steps"][0]
        assert (step["status"], step["result"]["nnz"]) == ("done", 3)


@pytest.mark.parametrize(
    ("replace", "name"),
    [
        (lambda: Path("out/factors.csv").write_text("mine"), "table"),
        (lambda: tm.cp("out/x.zarr", 2, max_iter=4, tol=0, output="out/m.zarr", overwrite=True), "model"),
    ],
)
def test_an_output_that_someone_else_wrote_is_replaced_only_on_request(replace, name):
    ran()
    replace()
    with pytest.raises(tm.InputError, match=f"'{name}'.*already exists"):
        ran(force=True)
    assert ran(overwrite=True)[0] == name


def test_a_job_that_is_moved_with_its_outputs_still_owns_them(project):
    ran()
    os.chdir(project.rename(project.with_name("moved")))
    assert ran(rank=1) == ALL


def test_an_interrupted_job_skips_what_was_finished_and_resumes_the_fit():
    def stop(sweep):
        if sweep == 2:
            raise KeyboardInterrupt

    with on_sweep(stop), pytest.raises(KeyboardInterrupt):
        ran()
    record = tm.status("job.toml")
    states = [entry["status"] for entry in (record, *record["steps"])]
    assert states == ["interrupted", "done", "interrupted", "pending"]
    tensor, model, _ = tm.run("job.toml")["steps"]
    assert (tensor["status"], model["result"]["resumed_from"]["sweep"]) == ("skipped", 2)
    assert_same_model(tm.open("out/m.zarr"), tm.cp("out/x.zarr", 2, max_iter=4, tol=0))


@pytest.mark.parametrize(("kind", "expected"), [("tensor", ALL), ("model", ["table"]), ("file", [])])
def test_a_run_that_stops_just_after_a_commit_blocks_nothing(monkeypatch, kind, expected):
    owner, name = (Staged, "publish") if kind == "file" else (Draft, "commit")
    commit = getattr(owner, name)

    def commit_and_stop(subject, *args):
        commit(subject, *args)
        if getattr(subject, "kind", "file") == kind:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(owner, name, commit_and_stop)
        ran()
    assert ran() == expected


@pytest.mark.parametrize(("after", "replaced"), [("tensor", "x.zarr"), ("model", "m.zarr")])
def test_a_step_never_reads_what_a_rival_put_in_place_of_its_input(after, replaced):
    def rival(step):
        if step["name"] == after:
            ran(weight="binary")

    with pytest.raises(tm.RunError, match=f"another run replaced .*{replaced}"):
        run_job("job.toml", {}, RunOptions(), rival)
    assert ran(weight="binary") == []


def test_an_input_that_is_replaced_in_mid_step_is_a_failure_worth_retrying(monkeypatch):
    execute = steps.execute

    def replace_then_fit(command, *args):
        if command.writes == "model":
            tm.tensor([[1]]).save("out/x.zarr", overwrite=True)
        return execute(command, *args)

    monkeypatch.setattr(steps, "execute", replace_then_fit)
    with pytest.raises(tm.RunError, match="another run replaced"):
        ran()


def test_a_dry_run_foretells_the_run_and_writes_nothing(project):
    def foretold(**settings):
        before = {path: path.stat().st_mtime_ns for path in project.rglob("*")}
        entries = tm.run("job.toml", dry_run=True, **settings)["steps"]
        assert {path: path.stat().st_mtime_ns for path in project.rglob("*")} == before
        return [step["name"] for step in entries if step["status"] == "would run"], entries[1]["plan"]

    assert foretold() == (ALL, None)
    ran()
    assert foretold()[0] == []
    options = {"rank": 1, "memory_limit": "2GB"}  # The default follows the free memory, which moves.
    plan = tm.cp("out/x.zarr", **options, max_iter=4, tol=0, dry_run=True)
    assert foretold(**options) == (["model", "table"], plan)
    with pytest.raises(tm.InputError, match="no file matches"):
        foretold(log="gone.csv")
