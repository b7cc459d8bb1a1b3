from collections import Counter

import numpy as np
import pytest

import tensormill as tm
from mail_support import standard_counts, standard_messages
from support import ROOT, cells

EVERYTHING = {
    "weight": "none",
    "share": False,
    "keep_copies": True,
    "keep_self": True,
    "keep_far_dates": True,
    "merge_people": False,
}
ENRON, FPGA = "enron-inboxes.tar.gz", "linux-fpga-2019-2020.mbox.gz"


# The pairs that only we count, and that only `email` does, are explained in docs/mail.md.
@pytest.mark.parametrize(
    ("name", "messages", "only_ours", "only_theirs"),
    [
        (ENRON, 12_711, 3, 2),
        (FPGA, 1_867, 0, 0),
        ("linux-fpga-2025-maildir.tar.gz", 469, 1, 15),
        ("r-devel", 4_174, 3, 0),
        ("format-samples", 53, 6, 4),
    ],
)
def test_counts_agree_with_the_standard_library(
    name, messages, only_ours, only_theirs, data, ingest, tmp_path
):
    x, parsed = (
        ingest("mail", data / "mail" / name, **EVERYTHING),
        list(standard_messages(data / "mail" / name, tmp_path)),
    )
    ours = Counter({cell: count for cell, count in cells(x).items() if cell[1] != "the list"})
    theirs = standard_counts(parsed)
    assert x.summary["rows_read"] == len(parsed) == messages
    assert ((ours - theirs).total(), (theirs - ours).total()) == (only_ours, only_theirs)


def assert_groups(model):
    """Nobody holds three quarters of a role, and the usual role has the weight of four people or more."""
    squares = model.factors[0] ** 2
    assert not model.warnings
    assert squares.max() < 0.75
    assert np.median(1 / (squares**2).sum(axis=0)) > 4


def test_the_enron_inboxes_give_groups_of_people(data, ingest):
    x = ingest("mail", data / "mail" / ENRON)
    assert x.summary["rows_skipped"]["copy, by sender, date, subject and body"] == 917
    assert len(x.summary["dominant_senders"]) == 1
    assert x.shape[2] < 48
    assert_groups(tm.dedicom(x, rank=4))


def test_the_roles_of_an_archive_are_groups_and_the_list(data, ingest):
    x = ingest("mail", data / "mail/r-devel")
    assert "no recipient" not in x.summary["rows_skipped"]
    assert len(x.summary["merged_people"]) > 15
    squares = tm.dedicom(x, rank=4).factors[0] ** 2
    is_list = x.columns("sender")["kind"] == "list"
    assert squares[~is_list].max() < 0.5
    assert np.count_nonzero(squares[is_list] > 0.5) == 1


def test_the_mailbox_job_gives_groups_of_people_and_their_messages(data, tmp_path):
    settings = {"mail": str(data / "mail" / FPGA), "out": str(tmp_path)}
    graph, *_, evidence = (step["result"] for step in tm.run(ROOT / "jobs/mailbox.toml", settings)["steps"])
    assert graph["summary"]["lists"][0]["share"] > 0.99
    assert_groups(model := tm.open(tmp_path / "roles.zarr"))
    members = set(model.labels[0][np.argsort(-np.abs(model.factors[0][:, 0]))[:20]])
    assert len(evidence["messages"]) == 10
    assert all(members & {found["sender"], *found["recipients"]} for found in evidence["messages"])


def test_a_list_of_patches_is_mostly_not_prose(data, ingest):
    x = ingest("mail", data / "mail" / FPGA, tensor="messages", min_df=2)
    shares = x.summary["text_left_out"]
    assert min(shares["patches"], shares["quotations"]) > 0.3
    assert x.shape[1] == x.summary["rows_used"] == 1_865


@pytest.mark.parametrize("tensor", ["terms", "messages"])
def test_every_format_sample_gives_text(tensor, data, ingest):
    x = ingest("mail", data / "mail/format-samples", tensor=tensor, by="none", keep_copies=True)
    assert (x.summary["rows_used"], x.summary["undecodable_messages"]) == (52, 0)
    assert not any("\ufffd" in term for term in x.labels["term"])
