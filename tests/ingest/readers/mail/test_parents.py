"""Which message each one answers."""

from dataclasses import replace

import polars as pl

import tensormill as tm
from mail_support import mbox, message
from tensormill.ingest.readers.mail.quotations import is_reply
from tensormill.store.messages import MessageIndex


def parents(x):
    index = MessageIndex.of(x.data)
    subjects = index.columns["subject"].read()
    return {one: subjects[at] if at >= 0 else at for one, at in zip(subjects, index.parents(), strict=True)}


def test_parents_follow_copies_appends_and_renumbering(write, tmp_path):
    early = mbox(
        message(to=None, subject="unsent", message_id="<unsent>"),
        message(subject="early", in_reply_to="<late>", references="<unsent>"),
        message(subject="to a copy", references="<unsent> <copy>"),
        message(subject="to the unsent", in_reply_to="<unsent>"),
        message(subject="to itself", message_id="<self>", in_reply_to="<self>"),
    )
    late = mbox(*(message(subject="late", message_id=name) for name in ("<late>", "<copy>")))
    expected = {"unsent": -2, "early": -1, "to a copy": -1, "to the unsent": "unsent", "to itself": -1}
    store = tmp_path / "x"
    assert parents(tm.ingest_mail(write("early", early), store, tensor="messages")) == expected
    x = tm.ingest_mail(write("late", late), store, tensor="messages", append=True)
    expected |= {"late": -2, "early": "late", "to a copy": "late"}
    assert parents(x) == expected
    del expected["unsent"]
    assert parents(tm.ingest_mail(x, tmp_path / "graph")) == expected | {"to the unsent": -1}


def test_a_parent_that_is_left_out_looks_like_a_missing_one(write, tmp_path):
    box = mbox(
        message("cy@c.example", message_id="<hidden>"),
        message(subject="a", in_reply_to="<hidden>"),
        message(subject="b", in_reply_to="<missing>"),
    )
    x = tm.ingest_mail(write("box", box), tmp_path / "x", exclude="cy@c.example")
    assert parents(x) == {"a": -1, "b": -1}
    index = MessageIndex.of(x.data)
    index.parents()[:] = 0
    assert index.parents().tolist() == [-1, -1]
    older = replace(index, columns={name: one for name, one in index.columns.items() if name != "parent"})
    assert older.parents().tolist() == [-2, -2]


def test_subjects_of_replies():
    replies = ["Re: a", " [Rd] [x] RE : a", "AW: WG: a", "Re[2]: a", "回复\uff1aa", "Ответ: a"]
    others = ["Fwd: Re: a", "[Rd] WG: a", "转发: a", "Report: a", "a Re: b", "[Re: a]", "", None]
    assert is_reply(pl.Series(replies + others)).to_list() == [True] * len(replies) + [False] * len(others)
