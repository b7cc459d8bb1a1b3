"""Markup, notices and disclaimers are not an author's words."""

import polars as pl
import pytest

from mail_support import message
from tensormill.ingest.readers.mail.bodies import parse_bodies, texts_of
from tensormill.ingest.readers.mail.quotations import own_words

ROWS = '<tr><td align="left"><font face="Arial">gnu</font></td></tr>\n' * 3
DISCLAIMER = (
    "This e-mail is confidential and may be privileged. If you are not the intended\n"
    "recipient, any use is prohibited. Please delete it and all\nits copies.\n"
)


def own(body, keep=()):
    return own_words(pl.Series([""]), texts_of(parse_bodies([message(body=body).encode()])), keep).own[0]


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("<!DOCTYPE html>\n<HTML><style>td {}</style><body>gnu &amp; emu</body></HTML>\n", "gnu & emu"),
        (f"Okapi\n> zebra\n<table>{ROWS}</table>\n-- \nzebra\n", "Okapi gnu gnu gnu"),
        ("gnu\nAn HTML attachment was scrubbed...\nURL: <http://a.example/b.html>\nemu\n", "gnu emu"),
        ("An embedded and charset-unspecified text was scrubbed...\nName: a\nUrl: http://a.example\n", ""),
        ("A non-text attachment was scrubbed...\nName: a\nType: a/b\nSize: 1 bytes\nUrl : b\n\ngnu\n", "gnu"),
        (f"gnu\n{DISCLAIMER}emu\n", "gnu emu"),
        (f"gnu\n\nCONFIDENTIALITY NOTICE: {DISCLAIMER}\nemu\n", "gnu emu"),
        ("[IMAGE] gnu[IMAGE]emu [cid:image001.png@01D2]\n", "gnu emu"),
    ],
)
def test_what_is_left_out(body, words):
    assert own(body).split() == words.split()


@pytest.mark.parametrize(
    "body",
    [
        "Use <b>, <i> or <font>, within <td> and </td>, where a < b.\n",
        "<p> is a paragraph, and <br>, <hr> and <img> have no end.\n",
        'cat("<tr>", "<td>", x, "</td>", "</tr>")\n' * 5,
        "A message that was scrubbed... is lost, as is x[image].\n",
        "This message is confidential, so check that Bob is the intended recipient.\n",
        "This message is confidential.\n\nThe intended recipient got it in error.\n",
        "Our footer says confidential and intended recipient, but was sent in error.\n",
    ],
)
def test_what_stays(body):
    assert own(body).strip() == body.strip()


def test_a_disclaimer_is_a_signature():
    assert own(DISCLAIMER, keep=["signatures"]).strip() == DISCLAIMER.strip()
