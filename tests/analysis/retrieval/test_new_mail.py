import numpy as np
import polars as pl
import pytest

import tensormill as tm
from mail_support import mbox, message

ZELDA, ELSEWHERE = "Zelda Quuxley <quuxley@a.example>", "Zelda Quuxley <zelda@b.example>"
OLD = [
    message(ZELDA, "cy@a.example", "interest rate okapi\n> lemur\n" * 9, subject="rates"),
    message(ZELDA, "cy@a.example", "gnu interest rate\n"),
    message(ELSEWHERE, "cy@a.example", "emu gnu gnu\n"),
    message("hush@c.example", ZELDA, "secret emu\n"),
]


def sent(sender, body="okapi\n", **fields):
    return message(sender, body=body, **{"date": "2001-07-01T10:00:00"} | fields)


@pytest.fixture
def fit(tmp_path):
    def fitted(command=tm.svd, **options):
        (box := tmp_path / "old.mbox").write_text(mbox(*OLD))
        return command(tm.ingest_mail(box, tmp_path / "x", tensor="messages", **options), 2)

    return fitted


@pytest.fixture
def box(tmp_path):
    def written(*messages):
        (file := tmp_path / "new.mbox").write_text(mbox(*messages))
        return file

    return written


def test_added_mail_is_searched_and_listed_and_copies_are_skipped(fit, box, tmp_path):
    index = fit()
    first, second, *_ = index.labels[1]
    new = box(
        OLD[2],
        OLD[1].replace(second, "other@id"),
        sent(ELSEWHERE, "tapir okapi\n> narwhal\n", subject="news", message_id=f"<{first}>"),
    )
    larger = tm.add(index, new, tmp_path / "larger")
    assert list(larger.labels[1][4:]) == [f"{first} 2"]
    assert larger.warnings == [
        "1 skipped: already in the model, by Message-ID",
        "1 skipped: already in the model, by sender, date, subject and text",
    ]
    assert "narwhal" not in larger.labels[0]
    where = {"sender": "quuxley@a.example", "date": "2001-07"}
    (hit,) = tm.search(larger, "narwhal", where=where).queries[0]["hits"]
    assert (hit["title"], "**narwhal**" in hit["snippet"]) == ("news", True)
    (listed,) = tm.records(larger, where=where, text=True).documents
    assert "tapir okapi" in listed["text"]
    assert "lacks the 1 added" in tm.records(larger, where="recipient=cy@a.example").warnings[0]
    with pytest.raises(tm.InputError, match=r"every message was skipped \(2: already"):
        tm.transform(larger, new, tmp_path / "none.csv")


def test_a_message_gets_the_vector_that_the_fit_gave_its_text(fit, box, tmp_path):
    (stop := tmp_path / "stop").write_text("okapi")
    index = fit(stop_list=stop, keep="quotations", stem=False, until="2001-06")
    stop.unlink()
    new = box(sent(ZELDA, OLD[0].partition("\n\n")[2], subject="rates"))
    with pytest.raises(tm.InputError, match="1: after 2001-06"):
        tm.transform(index, new, tmp_path / "v.csv")
    assert tm.transform(index, new, tmp_path / "v.csv", until="2002").known_share == 1
    vector = pl.read_csv(tmp_path / "v.csv").select("^component.*$").row(0)
    np.testing.assert_allclose(vector, index.factors[1][0], atol=1e-5)


@pytest.mark.parametrize("filters", [{"exclude": "hush@*"}, {"domains": "a.example"}])
def test_people_who_were_left_out_stay_out(filters, fit, box, tmp_path, recwarn):
    index = fit(**filters)
    quoting = sent(ELSEWHERE, "tapir\n> secret\n")
    new = box(sent("hush@c.example", "secret\n"), quoting, sent("cy@a.example"), sent("new@a.example"))
    larger = tm.add(index, new, tmp_path / "larger").data
    strangers = ["new@a.example"] if "domains" in filters else []
    assert list(larger.modes[1].columns["sender"][3:]) == ["quuxley@a.example", "cy@a.example", *strangers]
    rows = np.arange(larger.modes[1].length)
    assert "secret" not in " ".join([*larger.modes[0].texts(), *larger.contents.texts_at(rows)])
    assert any("whom --exclude left out" in str(one.message) for one in recwarn) == ("exclude" in filters)


def test_a_term_that_was_too_common_stays_out(fit, box, tmp_path):
    index = fit(max_df=0.3, stem=False)
    assert "gnu" not in index.labels[0]
    larger = tm.add(index, box(sent(ZELDA, "gnu tapir okapi\n", subject="")), tmp_path / "larger")
    assert set(larger.labels[0]) - set(index.labels[0]) == {"tapir"}


def test_a_job_sees_new_mail_in_the_subfolder_of_a_maildir(fit, tmp_path):
    fit().save(tmp_path / "index")
    (folder := tmp_path / "in/.Sent/cur").mkdir(parents=True)
    (job := tmp_path / "job.toml").write_text(
        '[[steps]]\ncommand = "add"\ninput = "index"\nfiles = "in"\noutput = "larger"\n'
    )
    for count, body in enumerate(("okapi gnu\n", "emu rate\n"), 5):
        (folder / str(count)).write_text(sent(ZELDA, body))
        tm.run(job)
        assert len(tm.open(tmp_path / "larger").labels[1]) == count
