"""A graph and a tensor of terms that are made from a tensor of messages."""

import pytest

import tensormill as tm
from mail_support import described, mbox, message, random_mail
from tensormill.cli.main import invoke

JOB = """
[[steps]]
name = "messages"
command = "ingest mail"
input = "box"
tensor = "messages"
append = true
output = "messages.zarr"

[[steps]]
command = "ingest mail"
input = "@messages"
output = "graph.zarr"
"""


@pytest.mark.parametrize(
    ("seed", "shared", "own"),
    [
        (0, {}, {"by": "week"}),
        (1, {"exclude": "cy@b.example", "keep_self": True}, {"by": "none", "weight": "none", "share": False}),
        (2, {"domains": "a.example,b.example", "min_sent": 6}, {"balance": True}),
        (3, {"since": "2001-05", "keep_copies": True}, {"tensor": "terms", "max_terms": 8}),
        (4, {"phrases": True, "attachments": True}, {"tensor": "terms", "weight": "log"}),
        (5, {}, {}),
    ],
)
def test_it_is_what_the_mailbox_gives(seed, shared, own, write, tmp_path, monkeypatch):
    monkeypatch.setattr("tensormill.ingest.readers.mail.mailboxes.PART_BYTES", 9000)
    monkeypatch.setattr("tensormill.ingest.readers.mail.graph.FEWEST_BALANCED", 3)
    box = write("box", mbox(*random_mail(seed, is_archive=seed == 5)))
    direct = described(tm.ingest_mail(box, tmp_path / "direct", **shared, **own))
    source = tm.ingest_mail(box, tmp_path / "messages", tensor="messages", min_df=2, **shared)
    box.unlink()
    derived = described(tm.ingest_mail(source, tmp_path / "derived", **own))
    if "min_sent" in shared:  # A message that two reasons apply to may count under the other.
        for one in (direct, derived):
            one["summary"]["rows_skipped"] = sum(one["summary"]["rows_skipped"].values())
    assert derived == direct


def test_the_command_line_and_its_refusals(write, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    tm.ingest_mail(write("box", mbox(message(body="okapi\n"))), "m", tensor="messages")
    assert invoke(["ingest", "mail", "m", "-o", "g"]) == 0
    assert [found["text"] for found in tm.records("g", text=True)["messages"]] == ["okapi"]
    refusals = {
        "m -o x --domains a.example": "domains cannot be set",
        "m -o x --tensor messages": "set tensor to graph or terms",
        "m -o m --overwrite": "is the output",
        "g -o x": "was not made by `ingest mail --tensor messages`",
    }
    for arguments, expected in refusals.items():
        assert invoke(["ingest", "mail", *arguments.split()]) == 2
        assert expected in capsys.readouterr().err


def test_a_job_makes_it_again_only_when_the_messages_change(write, tmp_path):
    def statuses(**options):
        return [step["status"] for step in tm.run(job, **options)["steps"]]

    job, sent = write("job.toml", JOB), message()
    write("box", mbox(sent))
    with pytest.raises(tm.InputError, match="keep_self cannot be set"):
        tm.run(job, {"step2.keep_self": True})
    assert not (tmp_path / "messages.zarr").exists()
    assert statuses(dry_run=True) == ["would run"] * 2
    assert statuses() == ["done"] * 2
    assert statuses() == ["skipped"] * 2
    write("box", mbox(sent, f"Bcc: rob@b.example\n{sent}"))  # The terms stay as they were.
    assert statuses() == ["done"] * 2
    assert "rob@b.example" in tm.open(tmp_path / "graph.zarr").labels[1]
