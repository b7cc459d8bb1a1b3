"""People whom a filter leaves out are in no store, model or report."""

import gzip
import json

import numpy as np
import pytest
import zarr

import tensormill as tm
from mail_support import mbox, message
from support import cells
from tensormill.cli.main import invoke

ANN, BOB, CY = "ann@a.example", "bob@a.example", "cy@a.example"
HIDDEN = "Zelda Quux <zelda@hush.example>"
TRACES = ("zelda", "quux", "hush")
KEPT = [
    message(ANN, f"{BOB}, {HIDDEN}", "okapi\n", subject="shared"),
    *(message(*pair, "gnu emu\n") for pair in [(BOB, CY), (CY, ANN), (ANN, CY), (BOB, ANN), (CY, BOB)]),
]
HERS = message(HIDDEN, ANN, "hush\n", subject="quux", message_id="<zelda@hush.example>")


def contents(store):
    """Every array as Zarr decodes it, and every other file as it is."""
    texts = []
    for file in filter(lambda path: path.is_file(), store.rglob("*")):
        texts.append(f"{file.relative_to(store)} {file.read_bytes().decode(errors='replace')}")
        if file.name == "zarr.json" and json.loads(file.read_text()).get("node_type") == "array":
            array = zarr.open_array(file.parent, mode="r")[:]
            is_utf8 = array.dtype == np.uint8
            texts.append(array.tobytes().decode(errors="replace") if is_utf8 else str(array.tolist()))
    return "\n".join(texts).lower()


def traces(text):
    return [trace for trace in TRACES if trace in text.lower()]


@pytest.mark.parametrize(
    ("tensor", "options", "reason"),
    [
        ("graph", {"exclude": [HIDDEN, "zelda@hush.exampel"]}, "excluded"),
        ("terms", {"exclude": "*@hush.example"}, "excluded"),
        ("messages", {"domains": "a.example"}, "outside the domains"),
        ("graph", {"people": "people.txt"}, "not among the people"),
        ("graph", {"exclude_lists": True}, "is a list"),
        ("graph", {"min_messages": 3}, "too inactive"),
        ("terms", {"min_sent": 2}, "too inactive"),
    ],
)
def test_nothing_of_them_is_stored(tensor, options, reason, write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("people.txt", f"{ANN}\n{BOB}\n{CY}\nquux@never.example\n")
    aliases = write("aliases.txt", f"{HIDDEN} <zq@hush.example>\nquux@old.example quux@new.example\n")
    box = write("box", mbox(*KEPT, HERS.replace("To:", "List-Post: <mailto:zelda@hush.example>\nTo:")))
    x = tm.ingest_mail(box, store := tmp_path / "x", tensor=tensor, aliases=aliases, **options)
    stored = contents(store)
    assert not traces(stored)
    assert BOB in stored
    assert "shared" in stored
    assert x.summary["people_left_out"] == {reason: 1}
    first, *others = tm.records(x)["messages"]
    assert (first["sender"], first["recipients"], first["recipients_left_out"]) == (ANN, [BOB], 1)
    assert [sent["recipients_left_out"] for sent in others] == [0] * 5
    if tensor == "graph":
        assert cells(x)[ANN, BOB, "2001-05"] == 0.5


def test_nor_after_an_append_or_in_a_tensor_that_is_made_from_the_messages(write, tmp_path):
    store, options = tmp_path / "x", {"tensor": "messages", "domains": "a.example", "append": True}
    write("mail/zelda.eml", HERS)
    tm.ingest_mail(write("mail/box", mbox(*KEPT[:3])).parent, store, **options)
    assert tm.ingest_mail(write("new", mbox(*KEPT[3:], HERS)), store, **options).summary["rows_read"] == 8
    tm.ingest_mail(store, tmp_path / "graph")
    assert not traces(contents(store) + contents(tmp_path / "graph"))


def test_nor_are_those_who_are_only_in_skipped_messages(write, tmp_path):
    late = HERS.replace("May 2001", "Jul 2001")
    tm.ingest_mail(write("box", mbox(*KEPT[1:], late)), tmp_path / "x", until="2001-06")
    assert not traces(contents(tmp_path / "x"))


def test_the_address_that_a_relay_made_for_them_goes_too(write, tmp_path):
    relay = "Zelda Quux via Relay <zelda=hush.example@relay.example>"
    box = write("box", mbox(*KEPT, message(relay, BOB, x_original_from=HIDDEN), message(CY, relay)))
    assert cells(tm.ingest_mail(box, tmp_path / "all"))[CY, "zelda@hush.example", "2001-05"] == 1
    tm.ingest_mail(box, tmp_path / "x", exclude="zelda@hush.example")
    assert not traces(contents(tmp_path / "x"))


def test_an_address_that_is_found_to_be_theirs_goes_too(write, tmp_path):
    boxes = ("Zelda Quuxley <zelda@hush.example>", "Zelda R. Quuxley <quuxley@c.example>", "Zelda R. Quuxley")
    box = write("box", mbox(*KEPT[1:], *(message(ANN, f"{BOB}, {hers}") for hers in boxes)))
    tm.ingest_mail(box, tmp_path / "x", exclude="zelda@hush.example")
    assert not traces(contents(tmp_path / "x"))


def test_a_relay_in_the_domains_brings_nobody_in(write, tmp_path):
    relay = "Zelda Quux via Relay <zelda=hush.example@a.example>"
    box = write("box", mbox(*KEPT, message(relay, BOB, x_original_from=HIDDEN), message(CY, relay)))
    tm.ingest_mail(box, tmp_path / "x", domains="a.example")
    assert not traces(contents(tmp_path / "x"))


def test_an_address_that_is_cut_short_is_filtered_as_it_is_written(write, tmp_path):
    box = write("box", mbox(*KEPT[1:], message("Zelda Quux <z...@hush.example>", ANN)))
    tm.ingest_mail(box, tmp_path / "x", exclude="z...@hush.example")
    assert not traces(contents(tmp_path / "x"))
    x = tm.ingest_mail(box, tmp_path / "y", people=write("people.txt", f"{ANN}\nz...@hush.example\n"))
    assert cells(x) == {("zelda quux z...@hush.example", ANN, "2001-05"): 1}


@pytest.mark.parametrize("name", ["Zelda Quux", "Quux, Zelda"])
def test_an_excluded_person_is_also_left_out_where_only_the_name_is_given(name, write, tmp_path):
    box = write("box", mbox(*KEPT, message(ANN, name)))
    tm.ingest_mail(box, tmp_path / "x", exclude="zelda@hush.example")
    assert not traces(contents(tmp_path / "x"))


@pytest.mark.parametrize("is_older", [False, True])
def test_models_reports_and_info_give_counts(is_older, write, tmp_path, monkeypatch, capsys):
    excluded = ["zelda@hush.example", "zelda@hush.exampel"]
    with monkeypatch.context() as patch:
        if is_older:
            from tensormill.ingest.readers.mail import reader

            summary, warning = reader.summary_of, f"exclude: no address matches {excluded[1]!r}"
            patch.setattr(reader, "summary_of", lambda *given: summary(*given) | {"warnings": [warning]})
            patch.setattr("tensormill.spec.options.ingest.masked", lambda recipe, _: recipe)
        tm.ingest_mail(write("box", mbox(*KEPT, HERS)), store := tmp_path / "x", exclude=excluded)
    assert bool(traces(contents(store))) == is_older
    tm.svd(store, rank=1, output=(model := tmp_path / "model"))
    assert not traces(contents(model))
    tm.report(store if is_older else model, page := tmp_path / "report.html")
    assert "2 item(s), not shown" in page.read_text()
    assert not [text for text in (*excluded, "Zelda", "Quux") if text in page.read_text()]
    for arguments in (["info", store, "--json"], ["info", model, "--json"], ["records", store]):
        assert invoke(list(map(str, arguments))) == 0
    printed = capsys.readouterr().out
    assert not traces(printed)
    assert f"{ANN} -> {BOB} and 1 left out" in printed


def test_a_job_runs_again_when_someone_else_is_excluded(write, tmp_path):
    write("box", mbox(*KEPT))
    step = 'name = "graph"\ncommand = "ingest mail"\ninput = "box"\noutput = "x"\nexclude = "${who}"\n'
    job = write("job.toml", f'[parameters]\nwho = ""\n[[steps]]\n{step}')
    statuses = [tm.run(job, {"who": who})["steps"][0]["status"] for who in (BOB, BOB, CY)]
    assert statuses == ["done", "skipped", "done"]
    assert CY not in contents(tmp_path / "x")


@pytest.mark.parametrize(("tensor", "stage"), [("graph", "sorting"), ("terms", "reading text")])
def test_nor_is_anything_kept_for_resuming(tensor, stage, write, tmp_path, cut):
    def interrupted(**options):
        def stop(name, done, *_):
            if (name, done) == (stage, 1):
                raise KeyboardInterrupt

        with pytest.raises(KeyboardInterrupt), tm.listening(stop):
            tm.ingest_mail(box, store, tensor=tensor, **options)
        return {file.read_text() for file in store.glob("generations/*/scratch/kept/key")}

    cut(1 << 20, more={("ingest.assembly.resuming", "LEAST_BYTES"): 0})
    box, store = write("box.gz", gzip.compress(mbox(*KEPT, HERS).encode())), tmp_path / "x"
    key = interrupted(exclude=CY)
    assert bool(traces(contents(store))) == (tensor == "terms")  # A graph's runs hold only numbers.
    assert interrupted(exclude=HIDDEN) == key  # So it cannot confirm a guess.
    assert not traces(contents(store))
    x = tm.ingest_mail(box, store, tensor=tensor, exclude=HIDDEN)
    assert x.summary["resumed"] == {stage: 1}
    assert cells(x) == cells(tm.ingest_mail(box, tmp_path / "whole", tensor=tensor, exclude=HIDDEN))
