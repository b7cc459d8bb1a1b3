from pathlib import Path

import pytest

import tensormill as tm
from support import assert_same_model
from tensormill.workflow.jobs import read_job

LOG = "sender,recipient,time\nana,ben,2024-01-05\nana,ben,2024-01-09\nben,ana,2024-02-11\nben,cy,2024-03-01\n"
JOB = """
[parameters]
log = "log.csv"
out = "out"
rank = 2

[defaults]
max-iter = 3
tol = 0

[[steps]]
name = "tensor"
command = "ingest table"
input = "${log}"
output = "${out}/x.zarr"
modes = ["sender", "recipient", "time:month"]
since = 2024-01-01

[[steps]]
name = "model"
command = "fit cp"
input = "@tensor"
output = "${out}/rank-${rank}.zarr"
rank = "${rank}"

[[steps]]
name = "table"
command = "export"
input = "@model"
output = "${out}/factors.csv"
"""


def step(command, source, output=None, more=""):
    output = f'output = "{output}"' if output else ""
    return f'\n[[steps]]\ncommand = "{command}"\ninput = "{source}"\n{output}\n{more}\n'


@pytest.fixture
def job(tmp_path, monkeypatch):
    """Writes a job, in a folder other than the working one."""
    monkeypatch.chdir(tmp_path)
    (folder := tmp_path / "jobs").mkdir()
    (folder / "log.csv").write_text(LOG)

    def write(text=JOB):
        (folder / "job.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return "jobs/job.toml"

    return write


def test_a_job_gives_what_the_same_calls_give(job, where):
    more = step("fit cp", "@tensor", "out/more.zarr", 'rank = 2\ninit = "@model"') + step("show", "@step4")
    steps = tm.run(job(JOB + more), where)["steps"]
    assert [entry["name"] for entry in steps] == ["tensor", "model", "table", "step4", "step5"]
    x = tm.ingest_table("jobs/log.csv", "x.zarr", modes="sender,recipient,time:month")
    model = tm.cp(x, 2, max_iter=3, tol=0)
    assert_same_model(tm.open("jobs/out/rank-2.zarr"), model)
    assert_same_model(tm.open("jobs/out/more.zarr"), tm.cp(x, 2, max_iter=3, tol=0, init=model))
    assert steps[2]["result"]["rows"] == 2 * sum(x.shape)
    assert steps[4]["result"] == tm.show("jobs/out/more.zarr")


def test_a_steps_warning_points_at_the_caller(job):
    with pytest.warns(tm.TensormillWarning, match="still changing") as caught:
        tm.run(job(), tol=1e-15, max_iter=1)
    assert {each.filename for each in caught if each.category is tm.TensormillWarning} == {__file__}


def test_another_jobs_outputs_need_overwrite(job):
    Path("jobs/other.toml").write_text(JOB)
    tm.run("jobs/other.toml")
    with pytest.raises(tm.InputError, match=r"(?s)'tensor'.*exists.*'model'.*exists.*'table'.*exists"):
        tm.run(job())
    assert tm.run(job(), overwrite=True, seed=5)["steps"][1]["result"]["options"]["seed"] == 5


def test_a_step_can_read_what_an_earlier_one_exports(job):
    text = JOB + step("export", "@tensor", "out/x.tns") + step("ingest tns", "out/*.tns", "out/y.zarr")
    assert tm.run(job(text))["steps"][-1]["result"]["nnz"] == 3


def test_paths_that_the_caller_sets_start_from_the_callers_folder(job, tmp_path):
    Path("mine.csv").write_text(LOG)
    tm.run(job(), {"log": Path("mine.csv"), "out": "here", "table.output": "${out}.csv", "rank": "1"})
    assert tm.open("here/rank-1.zarr").rank == 1
    assert sorted(path.name for path in tmp_path.glob("[!.]*")) == ["${out}.csv", "here", "jobs", "mine.csv"]


def test_a_linked_folder_keeps_its_own_parent(job, tmp_path):
    job(JOB.replace('"log.csv"', '"../log.csv"'))
    Path("far").mkdir()
    Path("far/link").symlink_to(tmp_path / "jobs")
    assert read_job("far/link/job.toml", {}).steps[0].inputs == [str(tmp_path / "log.csv")]


@pytest.mark.parametrize(
    ("in_step", "settings", "expected"),
    [
        ("", {}, 3),
        ("Max_Iter = 4", {}, 4),
        ("max_iter = 4", {"max-iter": "5"}, 5),
        ("max_iter = 4", {"step4.max_iter": "6", "max_iter": "5"}, 6),
    ],
)
def test_the_more_particular_value_wins(job, in_step, settings, expected):
    text = JOB + step("fit cp", "@tensor", "m.zarr", f"rank = 1\n{in_step}")
    assert read_job(job(text), settings).steps[-1].options.max_iter == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (JOB + "oops", r"not TOML.*(line 30|end of document)"),
        (JOB.replace("tol = 0", "tol = = 0"), r"not TOML.*line 9"),
        (JOB.encode("utf-16"), "not TOML in UTF-8"),
        ("x = " + "[" * 5000, "nested too deeply"),
        ("x = " + "9" * 5000, "not TOML"),
        ("#" * 2**21, "larger than"),
        ("", r"one or more \[\[steps\]\]"),
        (JOB.replace("[[steps]]", "[[step]]"), "unknown key 'step'"),
        (JOB.replace("max-iter", "max-itr"), "default option 'max-itr' .did you mean 'max_iter'"),
        (JOB.replace("tol = 0", "out = 0"), "default option 'out'"),
        (JOB.replace('rank = "', 'rnak = "'), "step 'model': .*did you mean 'rank'"),
        (JOB.replace("fit cp", "os:system"), "step 'model': command must be one of"),
        (JOB.replace("rank = 2", "rank = 0"), "step 'model': rank: "),
        (JOB.replace("${log}", "${logs}"), "step 'tensor': .*did you mean 'log'"),
        (JOB.replace("${out}/f", "${out/f"), "step 'table': .*not closed"),
        (JOB.replace('out = "out"', 'out = "out-${rank}"'), "'out' refers to another"),
        (JOB.replace('out = "out"', 'out = ["a", "b"]'), "must stand alone"),
        (JOB.replace("@tensor", "@table"), "step 'model': @table names no earlier step"),
        (JOB.replace("@model", "@table"), "step 'table': @table names no earlier step"),
        (JOB.replace('name = "table"', 'name = "model"'), "name of its own"),
        (JOB.replace("log.csv", "gone.csv"), "step 'tensor': no file matches"),
        (JOB.replace("factors.csv", "factors.tns"), "step 'table': a .tns file holds a tensor"),
        (JOB.replace("factors.csv", "factors"), "step 'table': cannot tell a format"),
        (JOB + step("info", "gone.zarr"), "step 'step4': .*does not exist"),
        (JOB + step("info", "@table"), "needs a store, but .* is a file"),
        (JOB + step("info", "@model", "info.txt"), "takes no output"),
        (JOB + step("export", "@model"), "needs one output"),
        (JOB + step("show", "@model", more="top = 1\nTOP = 2"), "top is given twice"),
        (JOB + step("ingest tns", "@tensor", "y.zarr"), "step 'step4': .*store"),
        (JOB + step("fit cp", "@model", "m.zarr", "rank = 1"), "needs a tensor, but .* is a model"),
        (JOB + step("fit cp", "@tensor", "m.zarr", 'rank = 1\ninit = "@tensor"'), "init needs one model"),
        (JOB + step("export", "@model", "./out/../out/factors.csv"), "an earlier step also writes"),
        (JOB + step("export", "@model", "out/x.zarr/m.csv"), "one inside the other"),
        (JOB + step("fit cp", "@tensor", "out", "rank = 1"), "one inside the other"),
        (JOB + step("export", "@model", "log.csv", "overwrite = true"), "also an input"),
        (JOB + step("export", "@model", "job.toml", 'overwrite = true\nformat = "csv"'), "also an input"),
        (JOB + step("export", "@model", "log.csv/m.csv"), "not a folder"),
    ],
    ids=lambda value: f"{value[-30:]!r}",
)
def test_a_fault_is_found_before_any_work(job, text, message):
    with pytest.raises(tm.InputError, match=rf"(?s)job\.toml.*{message}"):
        tm.run(job(text))
    assert sorted(path.name for path in Path("jobs").iterdir()) == ["job.toml", "log.csv"]


@pytest.mark.parametrize("key", ["rnak", "modle.rank", "model.rnak", "model.command", "input"])
def test_a_setting_that_reaches_nothing_is_refused(job, key):
    with pytest.raises(tm.InputError, match=f"'({key}|{key.rpartition('.')[2]})'"):
        tm.run(job(), {key: "1"})


def test_faults_are_listed_together_and_once(job):
    with pytest.raises(tm.InputError) as caught:
        tm.run(job(JOB.replace("since", "snice").replace("rank = 2", "rank = -1")))
    assert [line.split(":")[0] for line in str(caught.value).splitlines()[1:]] == [
        "  step 'tensor'",
        "  step 'model'",
    ]


def test_a_fault_in_the_data_names_its_step(job):
    with pytest.raises(tm.InputError, match=r"step 'tensor': .*nobody"):
        tm.run(job(JOB.replace('"recipient"', '"nobody"')))


def test_a_job_saved_on_windows(job):
    expected = read_job(job(), {})
    assert read_job(job(JOB.replace("\n", "\r\n").encode("utf-8-sig")), {}) == expected
