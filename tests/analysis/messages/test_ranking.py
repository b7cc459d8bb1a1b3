from itertools import combinations

import numpy as np
import pytest

import tensormill as tm
from mail_support import mbox, message
from tensormill.analysis.messages import ranking
from tensormill.cli.main import invoke


def ingested(tmp_path, messages, **options):
    (file := tmp_path / "box").write_text(mbox(*messages))
    return tm.ingest_mail(file, tmp_path / "x", **options)


def of_loadings(x, **loadings):
    """Return a CP model of the graph, from each person's loadings as a sender. Recipients are all alike."""
    fitted = tm.cp(x, rank=2, max_iter=1, tol=0)
    senders = np.array([loadings.get(label.partition("@")[0], (0, 0)) for label in x.labels[0]], float)
    for factor, planted in zip(fitted.data.factors, (senders, 1, 1), strict=True):
        factor[:] = planted
    fitted.data.arrays["weights"][:] = 1
    return fitted


def senders(model, **options):
    return [sent["sender"].partition("@")[0] for sent in tm.records(model, **options)["messages"]]


@pytest.fixture
def x(tmp_path):
    sent = [message(f"{name}@x.example", "all@x.example") for name in "abcd" for _ in range(30)]
    return ingested(tmp_path, sent, weight="none")


def test_a_senders_nth_message_counts_an_n_squaredth(x):
    model = of_loadings(x, a=(10, 0), b=(3, 0), c=(1, 0), d=(0.05, 0))
    assert "".join(senders(model, component=1, top=7)) == "abaacba"
    assert "d" not in senders(model, component=1, top=30), "it has under a hundredth of a's merit"
    assert senders(model, component=1, top=999)[:20] == senders(model, component=1)


def test_what_another_component_shares_comes_last_and_says_so(x, tmp_path, capsys):
    model = of_loadings(x, a=(9, 10), b=(1, 0), c=(0, 1))
    assert set(senders(model, component=1)) == {"b"}
    found = tm.records(model, component=1, top=999)
    assert found["matched"] == 60
    assert [(sent["score"], sent["closer_to"]) for sent in found["messages"]] == [(1, None)] * 30 + [
        (9, 2)
    ] * 30
    model.save(tmp_path / "m")
    assert invoke(["records", str(tmp_path / "m"), "--component", "1", "--where", "sender=a@x.example"]) == 0
    assert "9 (closer to component 2)" in capsys.readouterr().out


def test_the_busiest_sender_does_not_fill_the_candidates(x, monkeypatch):
    monkeypatch.setattr(ranking, "_CANDIDATES", 10)
    assert set(senders(of_loadings(x, a=(3, 0), b=(2, 0), c=(1, 0)), component=1, top=5)) == set("abc")


def test_replies_and_versions_are_one_thread_but_messages_without_a_subject_are_not(tmp_path):
    subjects = ["[PATCH] Fix it", "Re: [PATCH v2] fix  it", "AW: Fix it", "Other", None, None]
    sent = [
        message(f"{name}@x.example", "all@x.example", subject=subject)
        for name, subject in zip("abcdef", subjects, strict=True)
    ]
    loadings = {name: (20 - at, 0) for at, name in enumerate("abcdef")}
    model = of_loadings(ingested(tmp_path, sent, weight="none"), **loadings)
    assert "".join(senders(model, component=1)) == "adefbc"


def test_the_roles_of_a_real_list_have_their_own_messages_from_several_senders(data, tmp_path):
    x = tm.ingest_mail(data / "mail/linux-fpga-2019-2020.mbox.gz", tmp_path / "x")
    model = tm.dedicom(x, rank=4, starts=1)
    lists = [tm.records(model, role=role)["messages"] for role in range(1, 5)]
    assert all(len({sent["sender"] for sent in found}) >= 5 for found in lists)
    ids = [{sent["id"] for sent in found} for found in lists]
    assert not any(first & second for first, second in combinations(ids, 2))


@pytest.mark.parametrize("replies", [0, 60])
def test_two_roles_that_have_only_their_mail_to_each_other_list_different_messages(replies, tmp_path):
    pairs = [(f"boss{at % 3}@x.example", f"staff{at % 10}@x.example") for at in range(90)]
    sent = [message(*pair) for pair in pairs] + [message(*pair[::-1]) for pair in pairs[:replies]]
    model = tm.dedicom(ingested(tmp_path, sent, by="none"), rank=2, starts=4)
    lists = [tm.records(model, role=role)["messages"] for role in (1, 2)]
    assert len({one["id"] for found in lists for one in found}) == 40
    if replies:
        teams = sorted(" ".join({one["sender"][:4] for one in found}) for found in lists)
        assert teams == ["boss", "staf"]
