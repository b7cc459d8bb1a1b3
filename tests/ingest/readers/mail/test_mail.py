import bz2
import gzip
import io
import math
import subprocess
import sys
import tarfile
import zipfile
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tensormill as tm
from mail_support import SEPARATOR, mbox, message
from support import cells

ANN, BOB, CY, DEE = "ann@a.example", "bob@b.example", "cy@sub.a.example", "dee@d.example"
MAY = "2001-05"
COUNTS = {"weight": "none", "share": False}
THREE = [
    message(f"Ann Lee <{ANN.upper()}>", f'"Roe, Bob" <{BOB}>,\n\t{CY}', cc=BOB),
    message(BOB, ANN, "From here on, this is prose.\n\nFrom 9:30 until 2002\n", bcc=DEE),
    message(CY, f"team: {ANN}, {DEE};", date="Thu, 31 May 2001 23:30:00 -0200"),
]
THEIR_CELLS = dict.fromkeys(
    [
        (ANN, BOB, MAY),
        (ANN, CY, MAY),
        (BOB, ANN, MAY),
        (BOB, DEE, MAY),
        (CY, ANN, "2001-06"),
        (CY, DEE, "2001-06"),
    ],
    0.5,
)


@pytest.fixture
def mail(write, ingest):
    return lambda *messages, **options: ingest("mail", write("box", mbox(*messages)), **options)


def pairs(x):
    return {key[:2]: value for key, value in cells(x).items()}


def tarred(files):
    with tarfile.open(mode="w:gz", fileobj=(stream := io.BytesIO())) as archive:
        for name, text in files.items():
            (member := tarfile.TarInfo(name)).size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return stream.getvalue()


def zipped(files):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return stream.getvalue()


LAYOUTS = {
    "mbox": {"box": mbox(*THREE)},
    "saved on Windows": {"box.txt": "\ufeff" + mbox(*THREE).replace("\n", "\r\n")},
    "without its first line": {"box.mbox": mbox(*THREE).removeprefix(SEPARATOR)},
    "with a spoilt first line": {"box": mbox(*THREE).replace(" ", "\xa0", 1)},
    "below a title": {"box": "Exported mail\n\n" + mbox(*THREE).rstrip()},
    "compressed": {
        "a.gz": gzip.compress(mbox(*THREE[:2]).encode()),
        "b.bz2": bz2.compress(THREE[2].encode()),
    },
    "Maildir": {"cur/1:2,S": THREE[0], "new/2": THREE[1], ".Sent/cur/3:2,": THREE[2], "tmp/4": message()},
    "tree": {"u/inbox/1.": THREE[0], "u/_sent_mail/2": THREE[1], "3.eml": THREE[2], ".git/4": message()},
    "tar": {"m.tgz": tarred({"../1": THREE[0], "in/box": mbox(*THREE[1:]), "notes": "Note: no mail\n"})},
    "zip": {"m.zip": zipped({"1.eml": THREE[0], "box.mbox": mbox(*THREE[1:])})},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_one_tensor_and_its_messages_back(layout, write, ingest, tmp_path):
    for name, content in LAYOUTS[layout].items():
        write(f"mail/{name}", content)
    x = ingest("mail", tmp_path / "mail")
    assert cells(x) == THEIR_CELLS
    assert x.modes == ("sender", "recipient", "time")
    assert list(x.columns("recipient")["name"]) == ["Ann Lee", "Roe, Bob", "", ""]
    assert (x.summary["rows_read"], x.summary["rows_used"]) == (3, 3)
    (found,) = tm.records(x, where={"sender": BOB}, text=True)["messages"]
    assert found["text"] == "From here on, this is prose.\n\nFrom 9:30 until 2002"


@pytest.mark.parametrize(
    ("tensor", "where"),
    [("graph", "cluster"), ("terms", "threads"), ("messages", "cluster")],
    indirect=["where"],
)
def test_cutting_a_file_among_tasks_changes_nothing(tensor, mail, where, monkeypatch):
    messages = [*THREE, message(body="long line\n" * 70), THREE[0], message(DEE, None, in_reply_to="<0@id>")]
    whole = mail(*messages, tensor=tensor)
    monkeypatch.setattr("tensormill.ingest.readers.mail.mailboxes.PART_BYTES", 301)
    monkeypatch.setattr("tensormill.ingest.assembly.scanning.PIECE_ROWS", 3)
    monkeypatch.setattr("tensormill.ingest.readers.mail.selection.RUN_PAIRS", 2)
    monkeypatch.setattr("tensormill.ingest.readers.mail.correspondence.RUN_PAIRS", 2)
    cut = mail(*messages, tensor=tensor, **where)
    assert cells(cut) == cells(whole)
    assert cut.summary == whole.summary
    assert tm.records(cut, text=True) == tm.records(whole, text=True)


def test_weights_are_shared_and_then_logarithmic(mail):
    messages = [message(to=f"{BOB}, {CY}, {ANN}") for _ in range(8)] + [message(DEE, f"{BOB}, {CY}")]
    assert pairs(mail(*messages)) == {(ANN, BOB): 3, (ANN, CY): 3, (DEE, BOB): 0.5, (DEE, CY): 0.5}
    assert pairs(mail(*messages, share=False))[ANN, BOB] == 4
    assert pairs(mail(*messages, keep_self=True, **COUNTS))[ANN, ANN] == 8


def test_recipient_fields_can_be_chosen(mail):
    messages = (
        message(cc=CY, bcc=DEE, in_reply_to="<q@id>"),
        message("eve@e.example", None, message_id="<q@id>"),
    )
    for fields, expected in {"to": {BOB}, "CC,bcc": {CY, DEE}, "reply": {"eve@e.example"}}.items():
        assert {to for _, to in pairs(mail(*messages, recipients=fields))} == expected


def test_untidy_address_fields_name_the_right_people(mail):
    fields = {
        f"boss@a.example <{BOB}>; Poe, Cy <{CY}>": {BOB, CY},
        f"{BOB} {CY}": {BOB, CY},
        f'"Bob <{BOB}>, Cy (away <{CY}>': {BOB, CY},
        f"Bob </O=Firm/CN=Bob Roe>, {CY}": {"/o=firm/cn=bob roe", CY},
        "Bob Roe; Poe, Cy": {"bob roe", "poe, cy"},
        "root, adm (System)": {"root", "adm"},
    }
    found = tm.records(mail(*(message(to=field) for field in fields)))["messages"]
    assert [set(record["recipients"]) for record in found] == list(fields.values())


def test_an_id_that_another_sender_uses_on_another_date_makes_no_copy(mail):
    others = [message(CY, date="2001-05-20", message_id="<1>"), message(DEE, message_id="<1>")]
    x = mail(message(message_id="<1>"), *others, tensor="messages")
    assert dict(zip(x.labels[1], x.columns(1)["sender"], strict=True)) == {"1": ANN, "1 2": CY}


def test_pipermail_replies_go_to_the_author_who_is_answered(write, ingest):
    def post(user, **fields):
        sent = message(
            f"{user} at a.example (=?utf-8?q?Z=C3=B6e?=)", None, date="Sun May  1 00:00:53 2005", **fields
        )
        return f"From {user} at a.example  Sun May  1 00:00:42 2005\n{sent}\n"

    files = [
        write(
            "1.txt", post("bob", in_reply_to="<1@id> (Ann's message)") + post("cy", in_reply_to="<lost@id>")
        ),
        write("2.txt", post("ann", message_id="<1@id>") + post("dee", references="<lost@id>\n <1@id>")),
    ]
    x = ingest("mail", files)
    replies = {("bob@a.example", ANN): 1, ("dee@a.example", ANN): 1}
    assert pairs(x) == replies | {(ANN, "the list"): 1, ("cy@a.example", "the list"): 1}
    assert x.summary["rows_skipped"] == {}
    assert set(x.columns("sender")["name"]) == {"Zöe", ""}
    assert pairs(ingest("mail", files, exclude_lists=True)) == replies


def test_copies_count_once_with_the_recipients_of_all(mail):
    same = {"subject": "plan", "body": "From me\n"}
    messages = [
        message(message_id="<a@id>", **same),
        message(message_id=" <a@id> (again)", subject="[list] plan"),
        message(bcc=CY, **same | {"body": ">From me\r\n\n"}),
        message(**same | {"body": "Another\n"}),
        message(message_id=None),
        message(message_id=None),
    ]
    x = mail(*messages, **COUNTS)
    assert pairs(x) == {(ANN, BOB): 4, (ANN, CY): 1}
    assert x.summary["rows_skipped"] == {
        "copy, by Message-ID": 1,
        "copy, by sender, date, subject and body": 1,
    }
    assert [record["copies"] for record in tm.records(x)["messages"]] == [3, 1, 1, 1]
    assert pairs(mail(*messages, keep_copies=True, **COUNTS))[ANN, BOB] == 6
    assert len(set(mail(*messages, keep_copies=True, tensor="messages").labels[1])) == 6


def test_what_cannot_be_used_is_counted_and_bad_dates_leave_the_time_mode_alone(mail):
    bad = {
        "no sender": message(None),
        "no recipient": message(to="undisclosed-recipients:;"),
        "only to its sender": message(to=ANN),
        "no readable date": message(date="Mon, 31 Feb 2001 09:39:00 +0000"),
        "far-off date": message(date="Mon, 31 Dec 1979 16:00:00 -0800"),
        "a header field over 1 MiB": message(to=f"{BOB}, " * 80_000),
    }
    impossible = [message(date=f"1 Jan {year} 00:00:00 +0000") for year in (1970, 2200, 3609, 9999) * 3]
    redated = message(date="1 Jan 3609 00:00 +0000", received="by host; 2 May 2001 10:00:00 +0000")
    x = mail(*bad.values(), *impossible, redated, *(message() for _ in range(5)), **COUNTS)
    assert cells(x) == {(ANN, BOB, MAY): 6}
    assert x.summary["rows_skipped"] == dict.fromkeys(bad, 1) | {"impossible date": 12}
    assert x.summary["rows_read"] == 24
    assert cells(mail(bad["no readable date"], *impossible, by="none", **COUNTS)) == {(ANN, BOB): 13}


def test_dates_go_to_utc(mail):
    dates = [
        "Mon, 14 May 2001 09:39:00 -0700 (PDT)",
        "14 may 01 12:39 EDT",
        "Tue, 15 May 2001 02:09:00 +0930",
        "Mon May 14 16:39:00 2001",
        "Monday, 14-May-2001 16:39:00 GMT",
        "2001-05-14T18:39:00+02:00",
    ]
    x = mail(*(message(date=date) for date in dates), by="hour", **COUNTS)
    assert cells(x) == {(ANN, BOB, "2001-05-14T16"): len(dates)}


@pytest.mark.parametrize(
    "text",
    [
        f"{ANN}, {CY}\n",
        f"\ufeffOur people\r\nalias;canonical\r\n\r\n{CY.upper()};{ANN}\r\n;\r\n",
        f"# a mailmap\nAnn Lee <{ANN}> A. Lee <{CY}>\n",
        f'person\taddress\n"Ann Lee"\t{ANN}\n"Ann Lee"\t{CY}\n',
        f"old@x.example,{ANN}\n{CY},{ANN}\n",
    ],
)
def test_aliases_merge_people(text, mail, write):
    x = mail(*THREE, aliases=write("aliases.csv", text), **COUNTS)
    assert pairs(x) == {(ANN, BOB): 1, (BOB, ANN): 1, (BOB, DEE): 1, (ANN, DEE): 1}


def test_filters_remove_cells_and_change_no_other(mail, write):
    for options, kept in [
        ({"domains": "@A.example"}, {ANN, CY}),
        ({"people": write("people.txt", f"Bob <{BOB}>\n{ANN}\n")}, {ANN, BOB}),
        ({"exclude": "*@sub.*,DEE@d.example"}, {ANN, BOB}),
        ({"min_sent": 1}, {ANN, BOB, CY}),
    ]:
        x = mail(*THREE, **options)
        assert cells(x) == {key: value for key, value in THEIR_CELLS.items() if kept >= set(key[:2])}
        assert x.summary["rows_used"] + sum(x.summary["rows_skipped"].values()) == 3
    assert set(mail(*THREE, message(), min_messages=3).labels[0]) == {ANN, BOB}
    assert list(mail(*THREE, since="2001-06").labels[2]) == ["2001-06"]
    assert list(mail(*THREE, until="2001-05").labels[2]) == [MAY]
    assert "no address matches item 2 of 2" in mail(*THREE, exclude=[DEE, "zed@z"]).summary["warnings"][0]


def test_dominant_senders_and_lists_are_named_and_can_be_left_out(mail):
    lists = ["dev@vger.example", "other@vger.example"]
    posts = [
        message(f"p{at}@a.example", ", ".join([*lists, BOB]), list_id="<dev.vger.example>") for at in range(9)
    ]
    messages = posts + [message("robot@a.example") for _ in range(11)]
    summary = mail(*messages).summary
    assert summary["dominant_senders"] == [{"address": "robot@a.example", "messages": 11, "share": 0.55}]
    assert [entry["address"] for entry in summary["lists"]] == lists
    x = mail(*messages, exclude="robot@a.example", exclude_lists=True)
    assert set(pairs(x)) == {(f"p{at}@a.example", BOB) for at in range(9)}


def test_hubs_are_scaled_down_and_an_even_graph_is_left_alone(mail, monkeypatch):
    ring = [message(f"{at}@r.example", f"{(at + 1) % 120}@r.example") for at in range(120)]
    assert set(cells(mail(*ring)).values()) == {1}
    messages = ring + [message(f"{at}@r.example", ANN) for at in range(40) for _ in range(4)]
    plain = cells(mail(*messages, weight="log"))
    monkeypatch.setattr("tensormill.ingest.readers.mail.selection.RUN_PAIRS", 101)
    monkeypatch.setattr("tensormill.ingest.readers.mail.correspondence.RUN_PAIRS", 101)
    x = mail(*messages)
    assert "busiest people are scaled down" in x.summary["remarks"][-1]
    scales = dict(zip(x.labels[0], x.columns(0)["scale"], strict=True))
    assert cells(x) == pytest.approx(
        {key: value * scales[key[0]] * scales[key[1]] for key, value in plain.items()}
    )
    assert [address for address, scale in scales.items() if scale < 0.9] == [ANN]
    assert sum(value**2 for key, value in cells(x).items() if ANN in key) < 0.1 * x.norm**2


def test_an_archive_of_replies_is_not_balanced_unless_asked(mail):
    posts = [message(f"{at}@r.example", None, message_id=f"<post{at}@id>") for at in range(120)]
    answerers = [ANN if at < 40 else f"{(at + 1) % 120}@r.example" for at in range(120)]
    answers = [message(sender, None, in_reply_to=f"<post{at}@id>") for at, sender in enumerate(answerers)]
    assert set(cells(mail(*posts, *answers)).values()) == {1}
    assert min(cells(mail(*posts, *answers, balance=True)).values()) < 1


PASSAGES = {
    "quotations": [
        "On Monday, Bob\n<bob@b.example> wrote:\n\n> zebra\n>> zebra\n",
        " -----Original Message-----\nFrom: Bob\n\nzebra\n",
        "From: Bob\nSent: Monday\nTo: Ann\nSubject: zebra\n\nzebra\n",
        "\nBob Roe\n05/14/2001 09:39 AM\n\nTo: Ann\ncc:\nSubject: zebra\n",
    ],
    "signatures": ["-- \nAnn, zebra keeper\n", "Signed-off-by: Zebra <z@z.example>\n"],
    "patches": [
        " zebra.c | 2 +-\n 1 file changed\n\ndiff --git a/z b/z\nindex 1..2\n--- a/z\n+++ b/z\n"
        "@@ -1 +1 @@\n zebra\n\n-zebra\n+zebra\n"
    ],
}


@pytest.mark.parametrize("kind", PASSAGES)
def test_passages_are_left_out_of_the_text_unless_kept(kind, mail):
    written = "Giraffes:\n- giraffe\n>From giraffe\n"
    messages = [message(subject="Re: [zebra] lion", body=written + text) for text in PASSAGES[kind]]
    x = mail(*messages, tensor="terms", stem=True)
    assert cells(x) == {(ANN, "giraff", MAY): 3 * len(messages), (ANN, "lion", MAY): len(messages)}
    left_out = sum(map(len, PASSAGES[kind]))
    share = pytest.approx(left_out / (left_out + len(written) * len(messages)), abs=0.06)
    assert x.summary["text_left_out"] == dict.fromkeys(PASSAGES, 0) | {kind: share}
    kept = mail(*messages, tensor="messages", keep=kind)
    assert len(tm.records(kept, where="term=zebra")["messages"]) == len(messages)


def test_text_is_decoded_and_attachments_are_not(mail):
    parts = (
        "--b\nContent-Type: text/plain; charset=iso-8859-1\nContent-Transfer-Encoding: quoted-printable\n\n"
        "caf=E9 gir=\naffe\n--b\nContent-Type: text/plain\nContent-Disposition: attachment; filename=z.txt\n"
        "Content-Transfer-Encoding: base64\n\n!zebra, which is no base64!\n--b--\n"
    )
    page = "<style>p{zebra:0}</style><p>li<b>on</b>&amp;<q>gnu</q></p><blockquote><p>zebra</p></blockquote>"
    x = mail(
        message(body=parts, content_type="multipart/mixed; boundary=b", subject=None, message_id="<1>"),
        message(body=page, content_type="text/html", subject="=?utf-8?b?b2thcGk=?=", message_id="<2>"),
        message(body="!", content_transfer_encoding="base64", subject="emu", message_id="<3>"),
        tensor="messages",
        stem=False,
    )
    expected = {"1": "cafe giraffe", "2": "lion gnu okapi", "3": "emu"}
    assert cells(x) == {(term, label): 1 for label, terms in expected.items() for term in terms.split()}
    assert x.summary["undecodable_messages"] == 1
    assert tm.records(x, where="message=<1>", text=True)["messages"][0]["attachments"] == ["z.txt"]


def test_apple_mails_properties_are_not_part_of_the_message(write, ingest):
    sent = message(body="okapi\n", subject=None, message_id="<1>")
    properties = '<?xml version="1.0"?>\n<plist><dict><key>flags</key></dict></plist>\n'
    x = ingest("mail", write("Messages/1.emlx", f"{len(sent):<10}\n{sent}{properties}"), tensor="messages")
    assert cells(x) == {("okapi", "1"): 1}


def test_a_huge_list_or_subject_costs_no_more_than_its_size(mail):
    everyone = ", ".join(f"u{at}@x.example" for at in range(30_000))
    assert mail(message(to=everyone), weight="none").nnz == 30_000
    assert (
        mail(message(), message(subject="=?" * 400_000), tensor="terms").summary["undecodable_messages"] == 1
    )


@pytest.mark.parametrize("depth", [990, 50_000])
def test_parts_nested_without_end_are_counted_and_crash_nothing(mail, depth):
    levels = "".join(f"--{at}x\nContent-Type: multipart/mixed; boundary={at + 1}x\n\n" for at in range(depth))
    deep = message(body=levels, content_type="multipart/mixed; boundary=0x")
    assert mail(message(), deep, tensor="terms").summary["undecodable_messages"] == 1


def test_bad_input_is_explained(mail, write, ingest):
    for attempt, words in [
        (lambda: ingest("mail", write("a.csv", "a,b\n1,2\n")), "no message .* not mail"),
        (lambda: ingest("mail", write("empty", "")), "1: empty"),
        (lambda: ingest("mail", write("cut.gz", gzip.compress(mbox(*THREE).encode())[:-20])), "cannot read"),
        (lambda: mail(message(to=None)), "all 1 messages were skipped .1: no recipient"),
        (lambda: mail(message(subject=None, body=""), tensor="terms"), "has a word"),
        (lambda: mail(*THREE, aliases=write("al", f"{ANN},{CY}\nbob,rob\n")), "al, line 2: no address"),
        (lambda: mail(*THREE, min_df=2), "min_df is about text"),
    ]:
        with pytest.raises(tm.InputError, match=words):
            attempt()


SCRAPS = st.sampled_from(
    [
        *(bytes([code]) for code in b'\0\r\n\t ,:;<>()"\\@\xff'),
        b"\n\n",
        SEPARATOR.encode(),
        b"=?x?q?=FF?=",
        b" at ",
    ]
) | st.binary(max_size=4)


@settings(max_examples=10)
@given(
    st.lists(st.tuples(st.integers(0, 700), st.integers(0, 9), SCRAPS), max_size=25),
    st.sampled_from(["graph", "terms"]),
)
def test_damaged_messages_are_used_or_counted(tmp_path_factory, edits, tensor):
    damaged = bytearray(mbox(*THREE).encode())
    for at, length, scrap in edits:
        damaged[at : at + length] = scrap
    file = tmp_path_factory.mktemp("fuzz") / "box"
    sound = [message("sound@s.example", "kept@s.example") for _ in range(2)]
    file.write_bytes(mbox(sound[0]).encode() + damaged + b"\n" + mbox(sound[1]).encode())
    x = tm.ingest_mail(file, file.with_suffix(".zarr"), tensor=tensor, by="none")
    assert x.summary["rows_read"] == x.summary["rows_used"] + Counter(x.summary["rows_skipped"]).total()
    assert math.isfinite(x.norm)
    found = tm.records(x, top=99, text=True)["messages"]
    assert np.all([record["text"] is not None for record in found])
    assert [record["sender"] for record in found].count("sound@s.example") == 2


def test_a_graph_is_made_without_the_libraries_that_are_slow_to_load(write, tmp_path):
    code = "import sys, tensormill as tm; tm.ingest_mail(sys.argv[1], sys.argv[2]); print(*sys.modules)"
    box = write("box", mbox(message("ann@a.example", "bob@a.example")))
    loaded = subprocess.check_output([sys.executable, "-c", code, box, tmp_path / "x.zarr"], text=True)
    assert {"polars", "pandas", "numba", "scipy", "zarr"} & set(loaded.split()) == {"polars"}
