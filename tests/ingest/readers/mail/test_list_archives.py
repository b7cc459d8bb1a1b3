"""A message that opens a thread in the archive of a list goes to the list."""

import pytest

from mail_support import mbox, message
from support import cells

ANN, BOB, CY, LIST = "ann@a.example", "bob@a.example", "cy@c.example", "the list"
COUNTS = {"by": "none", "weight": "none"}
THREAD = [message(ANN, None, message_id="<a@id>"), message(BOB, None, in_reply_to="<a@id>")]


@pytest.mark.parametrize("option", ["domains", "min_sent", "people"])
def test_filters_that_ask_for_people_keep_their_openings(option, write, ingest):
    value = {"domains": "a.example", "min_sent": 1, "people": write("people", f"{ANN}\n{BOB}\n")}[option]
    x = ingest("mail", write("box", mbox(*THREAD)), **COUNTS, **{option: value})
    assert cells(x) == {(ANN, LIST): 1, (BOB, ANN): 1}
    assert x.summary["people_left_out"] == {}


def test_an_archive_needs_no_replies(write, ingest):
    plain = write("plain", mbox(message(ANN, None), message(BOB, None)))
    pipermail = write("one", mbox(message("cy at c.example (Cy)", None)))
    assert cells(ingest("mail", [plain, pipermail], **COUNTS)) == {(one, LIST): 1 for one in (ANN, BOB, CY)}


def test_other_mail_beside_an_archive_changes_nothing(write, ingest):
    letters = [message(CY, BOB, list_post="<mailto:other@l.example>") for _ in range(5)]
    files = [write("archive", mbox(*THREAD)), write("inbox", mbox(*letters, message(CY, None)))]
    files += [write(f"notes/{number}", message(CY, None)) for number in range(2)]
    x = ingest("mail", files, **COUNTS)
    assert cells(x) == {(ANN, LIST): 1, (BOB, ANN): 1, (CY, BOB): 5}
    assert x.summary["rows_skipped"] == {"no recipient": 3}
