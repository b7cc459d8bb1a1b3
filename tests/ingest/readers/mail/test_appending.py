"""An append of mail gives what a fresh ingest of all the mail gives."""

import gzip
import os
import random
import shutil
import threading
from pathlib import Path

import pytest

import tensormill as tm
from mail_support import described, mbox, message, random_mail
from support import cells

ANN, BOB, CY = "ann@a.example", "bob@b.example", "cy@c.example"


@pytest.fixture(autouse=True)
def _in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def assert_as_fresh(x, paths, **options):
    ours, theirs = described(x), described(tm.ingest_mail(paths, "fresh", overwrite=True, **options))
    for name in ("messages_added", "messages_parsed", "rows_removed"):
        del ours["summary"][name]
    for name in ("remarks", "warnings"):  # Those of the append follow.
        ours["summary"][name] = ours["summary"][name][: len(theirs["summary"][name])]
    assert ours == theirs


def append(paths, **options):
    return tm.ingest_mail(paths, "x", append=True, **options)


@pytest.mark.parametrize(
    ("seed", "options", "where"),
    [
        (1, {"tensor": "messages", "attachments": True, "min_df": 2}, "cluster"),
        (2, {"tensor": "terms", "phrases": True, "keep_copies": True}, "threads"),
        (3, {"tensor": "messages", "phrases": True, "keep_text": False}, "threads"),
        (4, {"tensor": "messages", "exclude": "bob@a.example", "min_messages": 4}, "threads"),
        (5, {"by": "week"}, "threads"),
    ],
    indirect=["where"],
)
def test_mail_that_arrives_at_random(seed, options, where, write, tmp_path, monkeypatch):
    monkeypatch.setattr("tensormill.ingest.readers.mail.mailboxes.PART_BYTES", 6000)
    chance, boxes = random.Random(seed), {"mail/box": [], "mail/old.mbox.gz": []}
    arriving = list(enumerate(random_mail(seed, is_archive=seed == 5)))
    chance.shuffle(arriving)
    for night, first in enumerate((0, 20, 40)):
        changed = set()
        for file in tmp_path.glob("mail/dir/new/*" if night == 2 else "none"):
            file.rename(write(f"mail/dir/cur/{file.name}:2,S", ""))
        for number, text in arriving[first : first + 20]:
            if (name := chance.choice([*boxes, f"mail/dir/new/{number}", f"mail/{number}.eml"])) in boxes:
                boxes[name].append(text)
                text = mbox(*boxes[name])
            changed.add(write(name, gzip.compress(text.encode()) if name.endswith("gz") else text))
        x = append(sorted(changed) if night == 1 else "mail", **options, **where)
        is_filtered = "exclude" in options
        assert x.summary["messages_parsed"] == (first + 20 if is_filtered else pytest.approx(17, abs=3))
    assert_as_fresh(x, "mail", **options)
    assert x.summary["rows_removed"] == 0


def test_a_copy_a_reply_and_a_second_address_change_the_earlier_messages(write):
    zelda, again = "Zelda Quuxley <zquuxley@a.example>", "Zelda Quuxley <zelda.q@c.example>"
    sent, answer = message(zelda, BOB), message(ANN, None, in_reply_to="<late@id>")
    append(write("mail/b", mbox(sent, answer, message(ANN, BOB))), weight="none", share=False)
    shutil.rmtree("mail")
    late = [f"Bcc: {ANN}\n{sent}", message(CY, BOB, message_id="<late@id>"), message(again, BOB)]
    x = append(write("later", mbox(*late)), weight="none", share=False)
    hers = "zquuxley@a.example"
    expected = {(hers, BOB): 2, (hers, ANN): 1, (ANN, CY): 1, (ANN, BOB): 1, (CY, BOB): 1}
    assert {cell[:2]: count for cell, count in cells(x).items()} == expected
    assert (x.summary["messages_added"], x.summary["messages_parsed"]) == (3, 3)
    assert "1 file no longer exists" in x.summary["remarks"][-1]


def test_only_new_text_is_tokenised_and_unchanged_archives_stay_packed(write, monkeypatch):
    from tensormill.ingest.readers.mail import counting, mailboxes

    old = message(body="okapi\n")
    tm.ingest_mail(write("mail/a.gz", gzip.compress(mbox(old).encode())).parent, "x", tensor="messages")
    write("mail/0", mbox(old, new := message(body="gnu\n")))
    decoded, parse = [], counting.parse_bodies
    monkeypatch.setattr(counting, "parse_bodies", lambda texts: decoded.extend(texts) or parse(texts))
    monkeypatch.setattr(mailboxes, "unpack", None)
    assert append("mail", tensor="messages").summary["messages_added"] == 1
    assert decoded == [f"{new}\n".encode()]


def test_messages_leave_with_a_warning_or_on_request(write):
    first, second, third = (message(ANN, to) for to in (BOB, CY, "dee@d.example"))
    append([write("a", mbox(first, second)), write("b", third)])
    with pytest.warns(tm.TensormillWarning, match="1 earlier message, no longer in .*/a$"):
        assert append(write("a", mbox(second))).summary["rows_removed"] == 1
    for removed in (1, 0):
        x = tm.ingest_mail(output="x", append=True, withdraw="b")
        assert x.summary["rows_removed"] == removed
    assert_as_fresh(x, "a")


def test_a_message_that_comes_to_count_is_read_from_its_file(write):
    early = write("early", message(body="okapi\n", date="nonsense"))
    tm.ingest_mail([early, write("box", message())], "x", tensor="terms")
    early.rename("moved")
    with pytest.raises(tm.InputError, match=r"lacks the words of messages in 1 file.*early"):
        append("box", tensor="terms", by="none")
    os.rename("moved", early)
    assert_as_fresh(append("box", tensor="terms", by="none"), [early, "box"], tensor="terms", by="none")


def test_a_store_with_filters_needs_its_mail(write):
    for name, to in {"1": BOB, "2": CY, "3": "dee@d.example"}.items():
        write(f"mail/{name}", message(ANN, to))
    append("mail", since="2001")
    os.remove("mail/1")
    with pytest.raises(tm.InputError, match=r"1 file.* cannot be found: .*mail/1"):
        append(write("new", message(BOB, ANN)), since="2001")
    append("mail/3", since="2001", withdraw=["mail/1", "mail/2"])
    assert_as_fresh(append("new", since="2001"), ["mail/3", "new"], since="2001")


def test_what_a_pipe_gave_before_stays():
    os.mkfifo("pipe")
    for to in (BOB, CY):
        threading.Thread(target=Path("pipe").write_text, args=[mbox(message(ANN, to))], daemon=True).start()
        x = append("pipe")
    assert [cell[1] for cell in cells(x)] == [BOB, CY]


def test_refusals(write):
    tm.ingest_mail(tm.ingest_mail(box := write("box", message()), "m", tensor="messages"), "x")
    with pytest.raises(tm.InputError, match="made from a tensor of messages"):
        append(box)
    with pytest.raises(tm.InputError, match="append is for mailboxes"):
        append("m")
    with pytest.raises(tm.InputError, match="keep_self is True and was False"):
        tm.ingest_mail(box, "m", tensor="messages", append=True, keep_self=True)


@pytest.mark.parametrize("filters", [{}, {"min_sent": 1}])
def test_paths_that_are_not_utf8(filters, write, tmp_path):
    odd = write("caf\udce9/caf\udce9.mbox", mbox(message(body="okapi\n")))
    store, options = tmp_path / "odd", {"tensor": "messages", "append": True, **filters}
    tm.ingest_mail(odd.parent, store, **options)
    x = tm.ingest_mail(write("new", mbox(message(body="gnu\n"))), store, **options)
    assert [found["text"] for found in tm.records(x, text=True)["messages"]] == ["okapi", "gnu"]
    assert not any("no longer exist" in remark for remark in x.summary["remarks"])
    assert tm.ingest_mail(tmp_path / "new", store, withdraw=str(odd), **options).shape[1] == 1
