import json
import shutil

import numpy as np
import pytest

import tensormill as tm
from mail_support import mbox, message
from support import ROOT
from tensormill.cli.main import invoke

TEAMS = {"law": ("contract clause signature", "2001-03"), "gas": ("pipeline pressure valve", "2001-05")}


@pytest.fixture
def box(tmp_path):
    generator, messages = np.random.default_rng(0), []
    for number in range(90):
        team = "law" if number % 3 else "gas"
        words, month = TEAMS[team]
        sender, to = (f"{team}{at}@x.example" for at in generator.choice(4, 2, replace=False))
        body = " ".join(generator.choice(words.split(), 5))
        messages.append(
            message(sender, to, body, date=f"{month}-{1 + number % 28:02}T10:00:00", subject=team)
        )
    messages.append(
        message("Lee <law0@x.example>", "gas0@x.example", "valve", date="2001-04-09", subject="both")
    )
    (file := tmp_path / "box").write_text(mbox(*messages))
    return file


def subjects(store, **options):
    return [message["subject"] for message in tm.records(store, **options)["messages"]]


def test_a_cell_has_exactly_its_messages(box, tmp_path):
    x = tm.ingest_mail(box, tmp_path / "x", weight="none")
    indices, values = x.to_coo()
    for cell, count in list(zip(indices.T, values, strict=True))[::9]:
        where = {mode: labels[at] for mode, labels, at in zip(x.modes, x.labels, cell, strict=True)}
        assert tm.records(x, where=where)["matched"] == count
    assert subjects(x, where=["person=GAS0@x.example", "time=2001-04"]) == ["both"]
    assert subjects(x, where={"sender": "lee", "time": ["2001-W15", "2002"]}) == ["both"]
    assert subjects(x, where={"recipient": "lee", "time": "2001-04"}) == []
    (row,) = tm.records(x, where="time=2001-04", text=True).to_pandas().itertuples()
    assert (row.date.isoformat(), row.recipients, row.text) == (
        "2001-04-09T00:00:00",
        "gas0@x.example",
        "valve",
    )


def test_the_scores_of_a_role_or_flow_add_up_to_its_inner_product_with_the_tensor(box, tmp_path):
    x = tm.ingest_mail(box, tmp_path / "x", weight="none")
    model = tm.dedicom(x, rank=2, nonnegative=True, starts=4)
    roles, _, activity = model.factors
    products = np.einsum("ijk,ip,kp,jq,kq->pq", x.to_sparse().todense(), roles, activity, roles, activity)
    products *= model.parts["flow"]

    def total(**options):
        return sum(message["score"] for message in tm.records(model, top=999, **options)["messages"])

    for sender, recipient in np.ndindex(2, 2):
        found = tm.records(model, role=sender + 1, to_role=recipient + 1)
        assert found["matched"] == model.parts["counted"][sender, recipient]
    assert total(role=2) == pytest.approx(products.sum() - products[0, 0])
    assert [set(subjects(model, role=role)) for role in (1, 2)] == [{"law"}, {"gas"}]


@pytest.mark.parametrize(
    ("tensor", "fit"),
    [
        ("graph", "cp"),
        ("graph", "svd"),
        ("graph", "tucker"),
        ("terms", "cp"),
        ("messages", "svd"),
        ("messages", "lda"),
        ("terms", "lda"),
        ("terms", "svd"),
        ("terms", "tucker1"),
    ],
)
def test_each_component_leads_to_the_messages_of_one_team(tensor, fit, box, tmp_path):
    model = getattr(tm, fit)(tm.ingest_mail(box, tmp_path / "x", tensor=tensor), rank=2)
    lists = sorted(subjects(model, topic=at, top=5) for at in (1, 2))
    assert [found[0] for found in lists] == ["gas", "law"]
    # The one message between the teams is a thread of its own, so one list may have it.
    assert [set(found) - {"both"} for found in lists] == [{"gas"}, {"law"}]
    assert sum(found.count("both") for found in lists) <= 1


@pytest.mark.parametrize("by", ["month", "none"])
def test_a_community_has_exactly_the_messages_among_its_members(by, box, tmp_path):
    model = tm.communities(x := tm.ingest_mail(box, tmp_path / "x", by=by), rank=2)
    everything = tm.records(x, top=999)["messages"]
    for number in (1, 2):
        members = set(model.labels[0][model.assignment == number - 1])
        assert len({address[:3] for address in members}) == 1
        among = {sent["id"] for sent in everything if members >= {sent["sender"], *sent["recipients"]}}
        assert {sent["id"] for sent in tm.records(model, component=number, top=999)["messages"]} == among


@pytest.mark.parametrize("tensor", ["graph", "terms"])
def test_a_cluster_of_series_has_its_senders_messages_of_the_fitted_period(tensor, box, tmp_path):
    x = tm.ingest_mail(box, tmp_path / "x", tensor=tensor, by="day")
    model = tm.granger(x, rank=2, until="2001-05-15")
    fitted = [sent for sent in tm.records(x, top=999)["messages"] if sent["date"] < "2001-05-16"]
    for number in (1, 2):
        members = set(model.labels[0][model.parts["assignment"] == number - 1])
        theirs = {sent["id"] for sent in fitted if sent["sender"] in members}
        assert {sent["id"] for sent in tm.records(model, component=number, top=999)["messages"]} == theirs
    assert (model.parts["assignment"] >= 0).any()


def test_terms_have_the_same_weights_whether_or_not_a_fit_cuts_slices(box, tmp_path):
    x = tm.ingest_mail(box, tmp_path / "x", tensor="terms", by="day")
    sliced, whole = (fit(x, rank=2).data.arrays["term_weights"] for fit in (tm.tucker1, tm.svd))
    assert sliced == pytest.approx(whole)


def test_parafac2_scores_a_message_by_its_senders_row_in_its_month(box, tmp_path):
    x = tm.ingest_mail(box, tmp_path / "x", weight="none")
    model = tm.parafac2(x, rank=2, max_iter=3, tol=0)
    u, v, w = model.factors
    months = np.repeat(model.labels[2], np.diff(model.row_offsets))
    rows = dict(zip(zip(model.labels[0], months, strict=True), (u @ model.parts["h"])[:, 0], strict=True))
    columns, slices = (
        dict(zip(model.labels[at], factor[:, 0], strict=True)) for at, factor in ((1, v), (2, w))
    )
    found = tm.records(model, component=1)["messages"]
    assert len(found) == 20
    for mail in found:
        month = mail["date"][:7]
        part = rows[mail["sender"], month] * columns[mail["recipients"][0]] * slices[month]
        assert mail["score"] == pytest.approx(model.weights[0] * part)


def test_a_job_is_skipped_until_its_mailbox_changes(box, tmp_path):
    def run():
        steps = tm.run(
            ROOT / "jobs/mailbox.toml",
            {"mail": str(box), "out": str(tmp_path / "out"), "roles.rank": 2, "roles.starts": 2},
        )["steps"]
        return [step["status"] for step in steps[:2]], {
            message["subject"] for message in steps[-1]["result"]["messages"]
        }

    assert run() == (["done", "done"], {"law"})
    assert run() == (["skipped", "skipped"], {"law"})
    box.write_text(box.read_text().replace("Subject: law", "Subject: LAW"))
    assert run() == (["done", "skipped"], {"LAW"})


def test_a_word_is_looked_up_as_the_tensor_spells_it(box, tmp_path):
    x = tm.ingest_mail(box, tmp_path / "x", tensor="terms", stem=True)
    assert subjects(x, where={"term": "Valves", "sender": "law0@x.example"}) == ["both"]


def test_stores_and_mailboxes_may_move_but_other_bytes_are_never_shown(box, tmp_path):
    tm.cp(tm.ingest_mail(box, tmp_path / "a/x"), rank=2, output=tmp_path / "a/m")
    shutil.move(tmp_path / "a", tmp_path / "b")
    model, asked = tmp_path / "b/m", {"where": "time=2001-04", "text": True}
    assert tm.records(model, **asked)["messages"][0]["text"] == "valve"
    (moved := tmp_path / "moved").write_text(mbox(message()) + box.read_text())
    box.write_text(moved.read_text() + mbox(message()))
    assert tm.records(model, **asked)["messages"][0]["text"] == "valve"
    box.write_text(box.read_text().replace("valve", "VALVE"))
    assert tm.records(model, **asked)["messages"][0]["text"] is None
    assert tm.records(model, mail=moved, **asked)["messages"][0]["text"] == "valve"

    kept = tm.open(tmp_path / "b/x").save(tmp_path / "kept")
    tm.ingest_mail(moved, tmp_path / "b/x", overwrite=True)
    with pytest.raises(tm.InputError, match="not the tensor that this model was fitted to"):
        tm.records(model, component=1)
    assert tm.records(model, component=1, tensor=kept)["matched"]


def test_a_maildir_message_is_found_after_it_has_been_read(tmp_path):
    for folder in ("new", "cur"):
        (tmp_path / "mail" / folder).mkdir(parents=True)
    (file := tmp_path / "mail/new/17.host").write_text(message())
    x = tm.ingest_mail(tmp_path / "mail", tmp_path / "x")
    file.rename(tmp_path / "mail/cur/17.host:2,S")
    assert tm.records(x, text=True)["messages"][0]["text"] == "Hello."


@pytest.mark.parametrize("word", ["informação", "informacao"])
def test_a_word_is_found_with_or_without_its_accents(tmp_path, word):
    (file := tmp_path / "in.mbox").write_text(
        mbox(message(body="informações\n"), message(body="informação\n"))
    )
    x = tm.ingest_mail(file, tmp_path / "x", tensor="terms", language="pt")
    assert len(tm.records(x, where=f"term={word}")["messages"]) == 2


def test_mistakes_are_named(box, tmp_path):
    model = tm.cp(x := tm.ingest_mail(box, tmp_path / "x"), rank=2)
    for store, options, words in [
        (x, {"where": "sender=law0@x.exampel"}, "did you mean 'law0@x.example'"),
        (x, {"where": "who=lee"}, "no mode 'who'"),
        (x, {"where": "lee"}, "MODE=LABEL"),
        (x, {"where": "time=May"}, "write it as 2001"),
        (x, {"where": "term=valve"}, "no terms"),
        (x, {"role": 1}, "for a model"),
        (model, {"component": 3}, "it has 1 to 2"),
        (model, {"role": 1, "to_role": 2}, "needs a model with roles"),
        (tm.tensor([[1]]), {}, "no index of messages"),
    ]:
        with pytest.raises(tm.InputError, match=words):
            tm.records(store, **options)


def test_a_message_cannot_steer_the_terminal(tmp_path, capsys):
    hostile = message(
        "=?utf-8?q?=1B[2J?= <e@x>", subject="\x1b]0;title\x07", body="a\rb\x9b\u202e\nfrom    boss"
    )
    (box := tmp_path / "box").write_text(hostile)
    assert invoke(["ingest", "mail", str(box), "-o", store := str(tmp_path / "x")]) == 0
    for flags in ([], ["--text"]):
        assert invoke(["records", store, *flags]) == 0
        printed = capsys.readouterr().out
        assert printed.replace("\n", "").isprintable()
        assert r"\x1b]0;title" in printed
    assert "\n  | from    boss\n" in printed
    assert invoke(["records", store, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["messages"][0]["subject"] == "\x1b]0;title\x07"
