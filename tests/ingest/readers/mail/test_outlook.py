"""Outlook's PST and MSG files."""

import email
import email.policy
import gzip
import random
import shutil
import zipfile
from types import SimpleNamespace

import compressed_rtf
import pytest

import tensormill as tm
from mail_support import message
from tensormill.ingest.formats.documents import isolation
from tensormill.ingest.formats.outlook.items import STRING, UNICODE, Properties, Property, Tag
from tensormill.ingest.formats.outlook.messages import as_message, known_addresses
from tensormill.ingest.readers.mail import outlook
from tensormill.spec.errors import InputError
from tensormill.store.input_files import find_files

X500 = "/O=FIRM/OU=HERE/CN=RECIPIENTS/CN=ANN"
CRASHING = """
import os
from tensormill.ingest.formats.documents import child
from tensormill.ingest.formats.outlook import requests

sound = requests.as_message
requests.as_message = lambda *given: os.abort() if b"WEBINAR" in sound(*given) else sound(*given)
child.serve()
"""


@pytest.fixture
def samples(data):
    return data / "mail" / "outlook"


def listed(x):
    return tm.records(x, top=100, text=True)["messages"]


def converted(path):
    archive = outlook.MailArchive(*find_files([path], of="mail"))
    return {name: b"".join(blocks) for name, blocks in archive.members()}, archive.skipped


def properties(**values):
    """Text is stored in UTF-16, and bytes as an 8-bit string unless they are a body in HTML or RTF."""

    def stored(name, value):
        if isinstance(value, str):
            return Property(UNICODE, lambda: value.encode("utf-16-le"))
        data = value.to_bytes(8, "little") if isinstance(value, int) else value
        return Property(0x102 if name in ("html", "compressed_rtf") else STRING, lambda: data)

    return Properties({Tag[name.upper()]: stored(name, value) for name, value in values.items()})


def item(*recipients, **values):
    return SimpleNamespace(properties=properties(**values), recipients=lambda: recipients, attachments=tuple)


def parsed(one, directory=None):
    return email.message_from_bytes(as_message(one, directory or {}), policy=email.policy.default)


def test_real_files_give_their_known_senders_dates_and_text(samples, ingest):
    x = ingest("mail", samples, tensor="messages", keep_copies=True)
    assert x.summary["rows_read"] == x.summary["rows_used"] == 7 + 4 + 11
    kinds = {"appointment": 2, "contact": 1, "distribution list": 1, "other": 1}
    assert x.summary["files_skipped"] == {
        f"an Outlook item that is not mail ({kind})": count for kind, count in kinds.items()
    }
    found = {one["subject"]: one for one in listed(x)}
    for subject, sender, date, words in [
        ("MIME registry use cases", "jukka.zitting@gmail.com", "2009-01-29", "As discussed"),
        ("Test the content transformer", "kevin.roast@alfresco.org", "2007-06-14", "quick brown fox"),
        ("Microsoft Outlook Express 6", "msoe@microsoft.com", "2007-04-05", "La réponse à vos attentes"),
        ("Re: Feature Generators", "kottmann@gmail.com", "2014-02-26", "PreviousMapFeatureGenerator"),
        ("FW: First email", "luis filipe da cruz nassif", "2020-11-26", "Forwarding mail…"),
        ("original email", "tallison@mitre.org", "2017-08-30", "This is the original email"),
    ]:
        assert (found[subject]["sender"], found[subject]["date"][:10]) == (sender, date)
        assert words in found[subject]["text"]
    assert "中文測試" in found["Alfresco MSG format testing ( MSG 格式測試 )"]["text"]
    assert any("Ваше сообщение" in one["text"] for one in found.values())
    assert found["test email"]["attachments"] == ["Test Attachment", "smbprn.00009008.KdcPjl.pdf"]
    assert sorted(found["Fake email with cc and bcc recipients"]["recipients"]) == [
        f"{name}@unstructured.io" for name in ("hello", "john-ctr", "steve")
    ]


def test_files_are_read_in_archives_and_in_any_case_and_are_found_after_a_move(
    samples, write, ingest, tmp_path
):
    write("in/a.MSG.gz", gzip.compress((samples / "quick.msg").read_bytes()))
    write("in/plain.msg", message(body="Only named like Outlook's."))
    with zipfile.ZipFile(tmp_path / "in/b.zip", "w") as archive:
        archive.write(samples / "testPST_variousBodyTypes.pst", "old/Mail.PST")
        archive.write(samples / "testMSG.msg", "one.Msg")
    x = ingest("mail", tmp_path / "in", tensor="messages")
    texts = [one["text"] for one in listed(x)]
    assert len(texts) == 7 and all(texts)
    moved = shutil.move(tmp_path / "in", tmp_path / "moved")
    assert [one["text"] for one in tm.records(x, text=True, mail=moved)["messages"]] == texts


def test_a_broken_file_is_named_and_a_crash_costs_one_item(samples, write, ingest, monkeypatch):
    cut = [
        write(f"cut.{name[-3:]}", (samples / name).read_bytes()[:700])
        for name in ("quick.msg", "testPST.pst")
    ]
    isolation.children.end_idle()
    monkeypatch.setattr(isolation, "_PROGRAM", ("-c", CRASHING))
    x = ingest("mail", [*cut, samples / "testPST.pst"])
    isolation.children.end_idle()
    assert x.summary["rows_read"] == 6
    assert x.summary["files_skipped"] == {
        **{f"{file}: broken, or not what its name says": 1 for file in cut},
        f"an item of {samples}/testPST.pst: crashed its parser, or took too much memory": 1,
    }


def test_without_the_extra_the_reason_is_the_command(write, ingest, monkeypatch):
    monkeypatch.setattr(outlook, "_LIBRARIES", ("not_installed",))
    with pytest.raises(InputError, match=r"1: needs pip install 'tensormill\[outlook\]'"):
        ingest("mail", write("a.pst", b"!BDN"))


@pytest.mark.parametrize("name", ["testMSG_att_msg.msg", "testPST_variousBodyTypes.pst"])
def test_a_damaged_file_gives_messages_or_reasons(samples, write, name):
    sound, rng, reasons = (samples / name).read_bytes(), random.Random(0), 0
    for trial in range(20):
        data = bytearray(sound)
        for _ in range(10 * trial):
            data[rng.randrange(8, len(data))] = rng.randrange(256)
        messages, skipped = converted(write(f"{trial}{name}", bytes(data)))
        assert messages or skipped
        assert all(b"MIME-Version: 1.0\n" in one for one in messages.values())
        reasons += skipped.total()
    assert reasons


def test_an_exchange_address_is_resolved_by_another_item():
    sent = item(sender_name='Lee, "Ann"', sender_address=X500)
    received = item(properties(address=X500.lower(), smtp_address="ann@a.example", recipient_type=1))
    assert b'From: "Lee, \\"Ann\\""\n' in as_message(sent, {})
    (address,) = parsed(sent, known_addresses(received))["from"].addresses
    assert (address.display_name, address.addr_spec) == ('Lee, "Ann"', "ann@a.example")


def test_transport_headers_come_first_and_properties_cannot_add_fields():
    headers = "Microsoft Mail Internet Headers Version 2.0\r\nFrom: ann@a.example\r\nTo: \r\n"
    headers += "Content-Type: multipart/mixed;\r\n boundary=x\r\n\r\n--x\r\nCc: inner@a.example\r\n"
    bob = properties(address="bob@a.example", recipient_type=0x10000001)
    mail = parsed(
        item(bob, transport_headers=headers, sender_address="x@a.example", subject="a\r\nCc: b", body="Hi")
    )
    fields = [mail[name] for name in ("from", "to", "cc", "subject")]
    assert fields == ["ann@a.example", "bob@a.example", None, "a Cc: b"]
    assert mail.get_content() == "Hi"


@pytest.mark.parametrize(
    "body",
    [
        {"body": "Привет".encode("cp1251"), "code_page": 1251},
        {"body": "Привет".encode("cp1251"), "locale": 1049, "internet_code_page": 20866},
        {"html": "Привет".encode("koi8-r"), "internet_code_page": 20866},
        {"compressed_rtf": compressed_rtf.compress(rb"{\rtf1\ansi\ansicpg1251 \'cf\'f0\'e8\'e2\'e5\'f2}")},
        {
            "compressed_rtf": compressed_rtf.compress(
                rb"{\rtf1\ansi\ansicpg1251\fromhtml1{\*\htmltag64 <p>}\htmlrtf {\htmlrtf0 "
                rb"\'cf\'f0\'e8\'e2\'e5\'f2\htmlrtf\par}\htmlrtf0{\*\htmltag72 </p>}}"
            )
        },
    ],
)
def test_each_kind_of_body_is_read_in_its_code_page(body):
    assert parsed(item(**body)).get_content() == "Привет"


def test_copies_without_an_id_may_be_wrapped_differently_and_no_text_ends_a_part(write, ingest):
    bodies = ("a free\r\ntrial", "a free trial\r\n", "above\n--=_0_outlook--\nbelow")
    items = [item(sender_address="ann@a.example", submit_time=13 * 10**16, body=body) for body in bodies]
    for at, one in enumerate(items):
        one.attachments = lambda: [(properties(filename="a.gif"), None)]
        folder = write(f"in/{at}.eml", as_message(one, {})).parent
    found = listed(ingest("mail", folder, tensor="messages"))
    assert [(one["copies"], one["text"]) for one in found] == [(2, "a free\ntrial"), (1, bodies[2])]


def test_a_name_with_an_at_sign_is_no_address(samples, ingest):
    x = ingest("mail", samples / "testMSG_chinese.msg", tensor="terms")
    assert list(x.labels["sender"]) == ["tests chang at ft"]
    assert list(x.columns("sender")["name"]) == ["Tests Chang@FT (張毓倫)"]


def test_files_under_another_name_are_told_apart(samples, write, ingest):
    files = [
        write("saved", (samples / "testMSG.msg").read_bytes()),
        write("cache.ost", b"!BDN\0\0\0\0SO\x17\0"),
        write("old.bak", (samples / "dist-list.pst").read_bytes()),
    ]
    with pytest.raises(InputError, match=r"1: an MSG file.*1: an OST file.*1: a PST file") as caught:
        ingest("mail", files)
    assert "UTF-16" not in str(caught.value)
