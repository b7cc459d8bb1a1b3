import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import coo_array

import tensormill as tm
from tensormill.cli.main import invoke
from tensormill.store.recipe import ModelInput


@pytest.fixture
def small(tmp_path, monkeypatch):
    """A model that is quick to draw, as m.zarr in the working folder."""
    monkeypatch.chdir(tmp_path)
    model = tm.model([np.eye(2), np.eye(2)], labels={"who": ["ana", "ben"], "what": ["x", "y"]})
    model.save("m.zarr")
    return model


def test_a_page_and_its_figures_from_the_command_line(small, capsys, tmp_path):
    assert invoke(["report", "m.zarr", "-o", "m.HTML", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert (result["figures"], result["bytes"]) == (
        ["weights", "components"],
        (tmp_path / "m.HTML").stat().st_size,
    )
    assert invoke(["report", "m.zarr", "-o", "a.png"]) == 0
    assert "the figure weights" in capsys.readouterr().out
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
    assert invoke(["report", "m.zarr", "-o", "a.svg", "--figure", "Components"]) == 0
    tm.figures(small)["components"].save("b.svg")
    assert (tmp_path / "a.svg").read_text() == (tmp_path / "b.svg").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("-o m.pdf", "end it in .html"),
        ("-o m.html --figure weights", "end it in .png or .svg"),
        ("-o m.png --figure flow", "has weights, components"),
        ("-o m.zarr/m.html", "inside"),
    ],
)
def test_a_wrong_output_is_refused(small, capsys, tmp_path, arguments, message):
    assert invoke(["report", "m.zarr", *arguments.split()]) == 2
    assert message in capsys.readouterr().err
    assert [file.name for file in tmp_path.iterdir()] == ["m.zarr"]


def test_a_file_is_replaced_only_on_request(small, tmp_path):
    (file := tmp_path / "mine.svg").write_text("mine")
    for write in (
        tm.figures(small)["weights"].save,
        lambda file, **options: tm.report(small, file, **options),
    ):
        file.write_text("mine")
        with pytest.raises(tm.OutputExistsError):
            write(file)
        assert file.read_text() == "mine"
        write(file, overwrite=True)
        assert "<svg" in file.read_text()


def test_a_job_checks_a_report_first_and_skips_it_when_it_is_up_to_date(small, tmp_path):
    (job := tmp_path / "job.toml").write_text(
        '[[steps]]\ncommand = "report"\ninput = "m.zarr"\noutput = "m.html"'
    )
    with pytest.raises(tm.InputError, match=r"end it in \.html"):
        tm.run(job, {"step1.output": "m.csv"}, dry_run=True)
    assert [tm.run(job)["steps"][0]["status"] for _ in range(2)] == ["done", "skipped"]


def test_a_page_says_what_was_skipped_and_holds_no_credentials(small, tmp_path):
    (tmp_path / "log.csv").write_text("a,b\nx,y\nx,x\ny,y\n")
    x = tm.ingest_table("log.csv", "x.zarr", modes="a,b", same="a,b", drop_self_loops=True, weight="log")
    url = "s3://key:hunter2@bucket/names.csv?X-Signature=hunter2"
    fitted = {
        "summary": x.summary,
        "recipe": x.data.recipe.stored | {"names": [url], "long": "x" * 5000 + " " + url},
        "location": url,
    }
    store = tmp_path / "own.zarr?signature=hunter2"
    tm.Model(
        replace(
            small.data,
            input=ModelInput.parse(small.data.input.stored | fitted),
            warnings=[f"could not read {url}"],
        )
    ).save(store)
    tm.report(store, "m.html")
    page = (tmp_path / "m.html").read_text()
    assert "<dd>2: self-loop</dd>" in page
    assert "weight</bdi></dt><dd>log</dd>" in page
    assert "s3://bucket/names.csv" in page
    assert "hunter" not in page


def test_high_ranks_long_times_and_long_labels_stay_under_five_megabytes(tmp_path):
    generator = np.random.default_rng(0)
    hours = np.datetime_as_string(np.datetime64("2020-01-01") + np.arange(3000))
    labels = {"who": ["<&>" * 3000 + str(at) for at in range(40)], "day": hours}
    model = tm.model([generator.normal(size=(length, 400)) for length in (40, 3000)], labels=labels)
    assert tm.report(model, tmp_path / "m.html")["bytes"] < 5_000_000
    page = (tmp_path / "m.html").read_text()
    assert "first 32 of 400 components" in page
    assert "of 400 cards" in page


@pytest.mark.parametrize(
    "subject",
    [
        lambda: tm.tensor(np.zeros((2, 3))),
        lambda: tm.tensor(coo_array(([1.0], ([0], [2**31 - 2]))), modes=["who", "time"]),
        lambda: tm.tensor(
            np.array([[1e-200, 0], [0, -1e200]]), labels={"a": "pq", "day": ["0001-01-01", "9999-12-31"]}
        ),
        lambda: tm.model(([0.0], [np.zeros((1, 1))] * 2), labels={"a": [""], "day": ["2024-02-29"]}),
    ],
    ids=["no entries", "a vast mode", "extremes", "one dead component"],
)
def test_degenerate_stores_have_a_report(subject, tmp_path):
    assert tm.report(subject(), tmp_path / "a.html")["figures"]
    assert "nan" not in (tmp_path / "a.html").read_text().lower().split()


def test_a_new_kind_of_model_has_the_common_figures(stores):
    model = tm.Model(replace(stores("cp").data, model="novel"))
    assert list(tm.figures(model)) == ["time", "components", "convergence"]
