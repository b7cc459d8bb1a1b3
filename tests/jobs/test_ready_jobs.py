import gzip
import subprocess
import sys

import tensormill as tm
from support import ROOT, assert_same_model, command

JOBS = ROOT / "jobs"


def test_the_sample_is_what_its_generator_writes(tmp_path):
    subprocess.run([sys.executable, JOBS / "make_sample.py", tmp_path], check=True)

    def contents(folder):
        unpacked = {".gz": gzip.decompress, ".csv": bytes}
        return {file.name: unpacked[file.suffix](file.read_bytes()) for file in folder.iterdir()}

    assert contents(tmp_path) == contents(JOBS / "sample")


def test_the_quickstart_finds_the_planted_teams_and_can_be_repeated(tmp_path):
    for _ in range(2):
        done = command("run", JOBS / "quickstart.toml", "--set", f"out={tmp_path}")
        assert done.returncode == 0, done.stderr
    model = tm.open(tmp_path / "model.zarr")
    leaders = [model.labels[0][rows] for rows in (-model.factors[0]).argsort(axis=0)[:5].T]
    teams = [{address.partition("@")[0][:-1] for address in members} for members in leaders]
    assert sorted(map(sorted, teams)) == [["design"], ["finance"], ["legal"], ["sales"]]
    assert leaders[0][0] in done.stdout
    assert leaders[0][0] in (tmp_path / "report.html").read_text()


def test_the_enron_job_gives_one_model_on_threads_and_on_two_workers(data, tmp_path):
    log = data / "graphs/enron/messages.csv.gz"
    for where in ("threads", "workers"):
        settings = [f"log={log}", f"out={tmp_path / where}", f"{where}=2"]
        done = command("run", JOBS / "enron.toml", *(f"--set={setting}" for setting in settings))
        assert done.returncode == 0, done.stderr
        x, model = (tm.open(tmp_path / where / name) for name in ("mail.zarr", "model.zarr"))
        assert (x.shape, x.nnz) == ((184, 184, 44), 9838)
        leader = model.labels[0][model.factors[0][:, 0].argmax()]
        assert leader.endswith("@enron.com")
        assert leader in done.stdout
    assert_same_model(model, tm.open(tmp_path / "threads/model.zarr"))
