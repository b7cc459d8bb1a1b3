"""No command replaces a file that its tensor or model was made from."""

import os
import shutil
from pathlib import Path

import pytest

import tensormill as tm
from tensormill.spec.registry import commands
from tensormill.store.generations import Draft

FIT = {"rank": 1, "max_iter": 1, "tol": 0}
MAIL = "From: {}@a.example\nTo: bo@a.example\nDate: Mon, 1 Jan 2024 10:00:00 +0000\nSubject: s\n\nhello\n"


def write(name, text):
    (file := Path(name)).parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)


def assert_refused(store, name, **options):
    before = Path(name).read_bytes()
    with pytest.raises(tm.OutputExistsError, match="is a source of"):
        tm.export(store, name, format="csv", overwrite=True, **options)
    assert Path(name).read_bytes() == before


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (folder := tmp_path / "project").mkdir()
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture(params=["with marks", "without"])
def any_age(request, monkeypatch):
    """Stores of the first release keep no marks."""
    commit = Draft.commit

    def commit_without_marks(draft, *args):
        draft.made_from.clear()
        return commit(draft, *args)

    if request.param == "without":
        monkeypatch.setattr(Draft, "commit", commit_without_marks)


def fitted():
    write("log.csv", "a,b,c\nx,y,z\nu,v,w\n")
    return tm.cp(tm.ingest_table("log.csv", "x.zarr", modes="a,b,c"), output="m.zarr", **FIT)


@pytest.mark.usefixtures("any_age")
def test_every_command_that_writes_a_file_spares_the_log():
    from tensormill.api.dispatch import execute

    fitted()
    for command in commands().values():
        for store in ("x.zarr", "m.zarr") if command.writes == "file" else ():
            options = command.options.model_construct(overwrite=True)
            with pytest.raises(tm.OutputExistsError, match=f"log.csv is a source of {store}"):
                execute(command, store, "log.csv", options)


def test_a_model_needs_neither_its_tensor_nor_a_store(project):
    stored, in_memory = fitted(), tm.cp("x.zarr", **FIT)
    in_memory.save("copy.zarr")
    shutil.rmtree("x.zarr")
    for model in ("m.zarr", "copy.zarr", stored, in_memory):
        assert_refused(model, "log.csv")
    stored_bytes = b"".join(file.read_bytes() for file in Path("m.zarr").rglob("*") if file.is_file())
    assert b"log.csv" not in stored_bytes


def test_a_source_is_known_by_any_name(project, monkeypatch):
    fitted()
    os.symlink(project, "../alias")
    os.link("log.csv", "hard.csv")
    for name in ("../alias/log.csv", "../project/./log.csv", "hard.csv"):
        assert_refused("m.zarr", name)
    os.rename("log.csv", "log.1.csv")
    write("log.csv", "a,b,c\n")
    for name in ("log.csv", "log.1.csv"):
        assert_refused("m.zarr", name)
    os.replace("log.1.csv", "log.csv")
    monkeypatch.chdir(project.rename(project.parent / "moved"))
    write("log.csv", "a,b,c\nx,y,z\nu,v,w\nx,v,z\n")
    assert_refused("m.zarr", "log.csv")


@pytest.mark.usefixtures("any_age")
def test_a_source_that_was_read_through_a_link_or_appended_after_the_fit():
    fitted()
    write("deep/real.csv", "a,b,c\nk,l,m\n")
    os.symlink("deep/real.csv", "current.csv")
    tm.ingest_table("current.csv", "x.zarr", modes="a,b,c", append=True)
    for name in ("log.csv", "deep/real.csv"):
        assert_refused("m.zarr", name)


@pytest.mark.usefixtures("any_age")
def test_mail_text_and_side_files():
    write("box/cur/1", MAIL.format("al"))
    write("box/cur/2", MAIL.format("cy"))
    write("people.txt", "al@a.example\nbo@a.example\ncy@a.example\n")
    tm.ingest_mail("box", "mail.zarr", people="people.txt")
    for name in ("box/cur/2", "people.txt"):
        assert_refused("mail.zarr", name)
    write("texts/deep/a.txt", "fox")
    write("texts/b.txt", "hen")
    assert_refused(tm.ingest_text("texts", "texts.zarr"), "texts/deep/a.txt")
    write("x.txt", "1 1 5\n")
    write("x.mode-1-who.map", "al\n")
    assert tm.ingest_tns("x.txt", "x.zarr").labels[0].tolist() == ["al"]
    with pytest.raises(tm.OutputExistsError, match=r"who\.map is a source"):
        tm.export("x.zarr", "x.tns", overwrite=True)


def test_documents_of_a_folder_and_those_added_later():
    for name, text in {"a": "fox hen", "b": "fox owl", "c": "hen owl elk"}.items():
        write(f"texts/{name}.txt", text)
    write("more.txt", "elk hen")
    write("stop.txt", "yak\n")
    tm.svd(tm.ingest_text("texts", "x.zarr", stop_list="stop.txt"), 1, output="index.zarr")
    tm.add("index.zarr", "more.txt", "index.zarr", overwrite=True)
    shutil.rmtree("x.zarr")
    for name in ("texts/b.txt", "stop.txt", "more.txt"):
        assert_refused("index.zarr", name)
    for _ in range(2):  # A file among the sources is not one of them.
        assert tm.export("index.zarr", "texts/factors.csv", overwrite=True)["rows"] == 8


def test_the_source_of_a_side_matrix():
    fitted()
    write("side.csv", "a,kind\nx,p\nu,q\n")
    tm.ingest_table("side.csv", "side.zarr", modes="a,kind")
    assert_refused(tm.cmtf("x.zarr", side="side.zarr", **FIT), "side.csv")


def test_series_of_a_model_keep_its_sources():
    from tensormill.api.commands.fit import _time_factors

    rows = "".join(f"x,y,2024-01-0{day}\n" for day in range(1, 5))
    write("log.csv", "a,b,t\n" + rows)
    model = tm.cp(tm.ingest_table("log.csv", "x.zarr", modes="a,b,t:day"), **FIT)
    assert_refused(_time_factors(model.data, None), "log.csv")


def test_a_figure_is_not_saved_over_a_document():
    write("texts/a.svg", "fox hen")
    write("texts/b.txt", "hen")
    figure = next(iter(tm.figures(tm.ingest_text("texts", "x.zarr", format="text")).values()))
    with pytest.raises(tm.OutputExistsError, match="is a source of"):
        figure.save("texts/a.svg", overwrite=True)


def test_a_job_is_refused_before_it_starts():
    fitted()
    write("job.toml", '[[steps]]\nname = "e"\ncommand = "export"\ninput = "m.zarr"\noutput = "log.csv"\n')
    with pytest.raises(tm.InputError, match="is a source of"):
        tm.run("job.toml", overwrite=True, dry_run=True)
