import csv

import polars as pl
import pytest

import tensormill as tm
from mail_support import mbox, message
from tensormill.api.commands import records
from tensormill.cli.main import invoke


@pytest.fixture(scope="module")
def mail(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mail")
    messages = [
        message(
            f"p{at % 3}@a.example", "b@b.example, c@b.example", f"body {at}", date=f"2001-05-{30 - at:02}"
        )
        for at in range(24)
    ]
    formula = message('"@Eve" <e@a.example>', body="+1" + "x" * 40_000, subject="=1+1", date="2001-05-31")
    (folder / "box").write_text(mbox(*messages, formula))
    tm.ingest_mail(folder / "box", folder / "x")
    return folder


def rows_of(file):
    with file.open(newline="") as stream:
        return list(csv.DictReader(stream))


def test_an_output_has_every_match_and_where_it_lies(mail, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(records, "_PIECE_BYTES", 1000)
    file = tmp_path / "list.csv"
    assert invoke(["records", str(mail / "x"), "--text", "-o", str(file)]) == 0
    printed = capsys.readouterr().out
    assert printed.startswith("25 of 25 messages\nnote: 1 cell has more than")
    *rows, formula = rows_of(file)
    assert [row["text"] for row in rows] == [f"body {at}" for at in range(23, -1, -1)]
    assert rows[0]["recipients"] == "b@b.example, c@b.example"
    assert rows[0]["file"] == str(mail / "box")
    assert rows[0]["id"] in (mail / "box").read_text()[int(rows[0]["start"]) :].partition("\n\n")[0]
    assert (formula["subject"], formula["name"], formula["text"][:3]) == ("'=1+1", "'@Eve", "'+1")
    assert len(tm.records(mail / "x").messages) == 20


def test_a_ranked_list_keeps_its_order_and_scores(mail, tmp_path):
    model = tm.svd(mail / "x", rank=1)
    listed = tm.records(model, component=1, top=99).to_pandas()
    result = tm.records(model, component=1, output=(file := tmp_path / "list.parquet"))
    assert (result.messages, result.table["rows"]) == ([], result.matched)
    assert result.matched > 20
    assert pl.read_parquet(file)["id", "score"].rows() == list(zip(listed.id, listed.score, strict=True))
    assert result.to_pandas().equals(listed)


def test_no_match_gives_a_header_and_a_mailbox_is_never_replaced(mail, tmp_path):
    tm.records(mail / "x", where="time=1999", text=True, output=(file := tmp_path / "none.csv"))
    assert file.read_text().startswith("date,sender,")
    (box := tmp_path / "box.csv").write_text(mbox(message()))
    x = tm.ingest_mail(box, tmp_path / "x")
    with pytest.raises(tm.OutputExistsError, match="is a source"):
        tm.records(x, output=box, overwrite=True)
    box.unlink()
    (note,) = tm.records(x, text=True, output=file, overwrite=True).warnings
    assert note.startswith("the text of 1 message was not found")


def test_a_job_writes_documents_and_again_when_top_is_given(tmp_path, monkeypatch):
    monkeypatch.setattr(records, "_PIECE_DOCUMENTS", 7)
    texts = [f"coffee price {at}" for at in range(30)]
    tm.ingest_text(pl.DataFrame({"text": texts}), tmp_path / "x")
    step = '[[steps]]\nname = "list"\ncommand = "records"\ninput = "x"\ntext = true\noutput = "list.csv"\n'
    monkeypatch.chdir(tmp_path)
    for more, wanted in (("", texts), ("top = 20", texts[:20])):
        (job := tmp_path / "job.toml").write_text(step + more)
        tm.run(job)
        assert [row["text"] for row in rows_of(tmp_path / "list.csv")] == wanted
