"""The text of attachments."""

from email import message_from_string, policy

import numpy as np
import pytest

import tensormill as tm
from document_files import docx, pdf
from mail_support import mbox, message
from support import cells
from tensormill.spec.errors import InputError


def mail(sender="ann@a.example", body="Please see these.\n"):
    return message_from_string(message(sender, body=body, content_type="text/plain"), policy=policy.default)


def attach(to, name, data):
    to.add_attachment(data, "application", "octet-stream", filename=name)


@pytest.fixture
def mailbox(write):
    inner, outer = mail("zelda@hush.example", "walrus\n"), mail()
    attach(inner, "inner.txt", b"narwhal")
    attach(outer, "Report.PDF", pdf("okapi", "gazelle grazes"))
    attach(outer, "memo.docx", docx("<w:p><w:r><w:t>tapir</w:t></w:r></w:p>"))
    outer.add_attachment(
        "жираф\n>65,lemur\n-- \nibis\n", charset="koi8-r", cte="base64", filename="notes.txt"
    )
    outer.add_attachment(inner, filename="zelda.eml")
    attach(outer, "photo.jpg", b"\xff\xd8\0")
    attach(outer, "cut.docx", b"PK")
    return write("a.mbox", mbox(outer.as_string(), message(body="heron\n"), message(body="stork\n")))


@pytest.mark.parametrize("tensor", ["terms", "messages"])
def test_attachments_are_counted_on_request(mailbox, ingest, tensor):
    def terms(x):
        return set(x.labels[tensor == "terms"])

    without = ingest("mail", mailbox, tensor=tensor, stem=False)
    x = ingest("mail", mailbox, tensor=tensor, attachments=True, stem=False)
    assert terms(x) - terms(without) == {
        "okapi",
        "gazelle",
        "grazes",
        "tapir",
        "жираф",
        "65",
        "lemur",
        "ibis",
    }
    assert "attachments_read" not in without.summary
    assert x.summary["attachments_read"] == 5
    assert x.summary["attachments_unread"] == {"broken, or not DOCX": 1, "not a format that is read (jpg)": 1}
    quoting = ingest("mail", mailbox, tensor=tensor, attachments=True, keep="quotations", stem=False)
    assert terms(quoting) - terms(x) == {"walrus", "narwhal"}


@pytest.mark.parametrize("hides", [False, True])
def test_a_hit_names_its_attachment_and_an_attached_message_is_a_quotation(mailbox, ingest, hides):
    exclude = ["*@hush.example"] if hides else []
    x = ingest("mail", mailbox, tensor="messages", attachments=True, exclude=exclude, stem=False)
    index = tm.svd(x, 2)
    hit = tm.search(index, "gazelle").queries[0]["hits"][0]
    assert (hit["attachment"], hit["page"]) == ("Report.PDF", 2)
    assert hit["snippet"].endswith("**gazelle** grazes")
    stored = " ".join(x.data.contents.texts_at(np.arange(3)))
    assert [word in stored for word in ("zelda", "walrus", "narwhal")] == [not hides] * 3
    if not hides:
        assert tm.search(index, "narwhal").queries[0]["hits"][0]["attachment"] == "inner.txt"


def test_a_graph_has_no_use_for_attachments(mailbox, ingest):
    with pytest.raises(InputError, match="attachments is about text"):
        ingest("mail", mailbox, attachments=True)


@pytest.mark.parametrize("disposition", ["inline", "attachment"])
@pytest.mark.parametrize(("name", "kind"), [("a.txt", "plain"), ("a.html", "html"), ("", "plain")])
def test_a_text_part_counts_once_in_its_character_set(write, ingest, disposition, name, kind):
    outer = mail()
    outer.add_attachment("жираф", kind, "koi8-r", "base64", disposition, name or None)
    x = ingest("mail", write("a.eml", outer.as_string()), tensor="messages", attachments=True, stem=False)
    assert cells(x)["жираф", x.labels[1][0]] == 1
