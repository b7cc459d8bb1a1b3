"""`explore` of mail. What its sentences say is counted again with the standard library."""

import email.utils
import re
import shutil
import statistics
import tomllib
from collections import Counter

import polars as pl
import pytest

import tensormill as tm
from mail_support import mbox, message, standard_messages
from support import ROOT
from tensormill.cli.main import invoke

SAMPLE = ROOT / "jobs/sample"


def numbers(sentence):
    return [float(found.replace(",", "")) for found in re.findall(r"\d[\d,]*(?:\.\d+)?", sentence)]


def by_id(result):
    return {finding["id"]: finding for finding in result.findings}


def table(result, name):
    return pl.read_csv(result.report.replace(".html", f"-{name}.csv"), infer_schema=False)


def address(text):
    return email.utils.parseaddr(text)[1]


@pytest.fixture(scope="module")
def explored(tmp_path_factory):
    """The first year's result, and then that of both. Their folder lies among the mailboxes."""
    folder = tmp_path_factory.mktemp("mail")
    results = []
    for year in (2023, 2024):
        shutil.copy(SAMPLE / f"synthetic-{year}.mbox.gz", folder)
        results.append(tm.explore(folder, folder / "found"))
    return folder, *results


@pytest.fixture(scope="module")
def raw(tmp_path_factory):
    return {
        mail["message-id"].strip("<>"): mail
        for mail in standard_messages(SAMPLE, tmp_path_factory.mktemp("raw"))
    }


def test_each_planted_subject_is_one_topic_with_nearly_all_its_messages(explored, raw):
    *_, result = explored
    topics = table(result, "messages").filter(pl.col("topic") != "").group_by("topic").agg("id")
    assert len(topics) == 5
    for name, ids in topics.iter_rows():
        sentence = by_id(result)[name]["sentence"]
        words = re.findall("“(\\w+)”", sentence)
        senders = Counter(email.utils.parseaddr(raw[one]["from"])[0] for one in ids)
        assert numbers(sentence)[:3] == [len(ids), len(senders), max(senders.values())]
        with_word = {
            key
            for key, mail in raw.items()
            if set(words) & set(re.findall(r"\w+", mail.get_payload().lower()))
        }
        assert len(with_word & set(ids)) > 0.95 * max(len(with_word), len(ids))
        assert {item["id"] for item in by_id(result)[name]["evidence"]} <= set(ids)


def test_a_peak_has_the_messages_that_it_says(explored, raw):
    *_, result = explored
    (outage,) = (one for one in result.findings if one["id"].startswith("topic") and one["count"] == 60)
    in_may = sum("May 2024" in mail["date"] for mail in raw.values())
    assert f"in May 2024, with 60 of {in_may} messages" in outage["sentence"]


def test_each_team_is_one_group_with_its_own_traffic_and_words(explored, raw):
    *_, result = explored
    groups = table(result, "people").group_by("group").agg("address")
    assert len(groups) == 4
    for name, members in groups.iter_rows():
        assert len({member.partition("@")[0][:-1] for member in members}) == 1
        sent = [mail for mail in raw.values() if address(mail["from"]) in members]
        within = [mail for mail in sent if address(mail["to"]) in set(members) - {address(mail["from"])}]
        sentence = by_id(result)[name]["sentence"]
        assert f"one another: {len(within)} of their {len(sent)} messages" in sentence
        word = re.search("“(\\w+)”", sentence)[1]
        assert sum(word in mail.get_payload().lower() for mail in sent) > len(sent) / 3


def test_answers_and_their_waits_are_those_of_the_headers(explored, raw):
    *_, result = explored
    times = {key: email.utils.parsedate_to_datetime(mail["date"]) for key, mail in raw.items()}
    pairs = [(key, mail["in-reply-to"].strip("<>")) for key, mail in raw.items() if mail["in-reply-to"]]
    hours = statistics.median_low(
        (times[key] - times[parent]).total_seconds() / 3600 for key, parent in pairs
    )
    count, half, _ = numbers(by_id(result)["answers"]["sentence"])
    assert count == len(pairs)
    assert hours <= half < hours + 0.1
    assert set(table(result, "answers").select("id", "answers").iter_rows()) == set(pairs)
    names = Counter(tuple(email.utils.parseaddr(raw[key]["from"])[0] for key in pair) for pair in pairs)
    said = [
        found
        for one in result.findings
        for found in re.findall(r"(\w+ \w+) answered (\w+ \w+) (\d+) times", one["sentence"])
    ]
    assert len(said) > 5
    assert all(names[first, second] == int(count) for first, second, count in said)


def test_the_planted_burst_is_all_that_is_unusual(explored):
    *_, result = explored
    (burst,) = (one for one in result.findings if one["section"] == "What was unusual")
    assert burst["sentence"].startswith("In the week of 13 May 2024")
    assert "sent 60 messages to one another" in burst["sentence"]
    assert {item["subject"] for item in burst["evidence"]} == {"The server is down"}


def test_a_second_run_adds_the_new_mail_keeps_ids_and_says_what_is_new(explored):
    folder, first, second = explored
    assert (first.news, any(one["new"] for one in first.findings)) == (None, False)
    assert "798 messages more" in second.news
    assert tm.open(folder / "found/messages.zarr").summary["messages_parsed"] == 798
    for word in ("finance", "design"):
        ids = [
            {
                one["id"]
                for one in result.findings
                if one["count"] > 100
                and one["evidence"][0]["sender"].startswith(word)
                and one["id"].startswith(("topic", "group"))
            }
            for result in (first, second)
        ]
        assert len(ids[0]) == 2
        assert ids[0] == ids[1]
    assert {one["id"] for one in second.findings if one["new"]} == by_id(second).keys() - by_id(first).keys()


def test_a_run_without_new_mail_does_nothing_and_the_job_runs_by_itself(explored):
    folder, _, second = explored
    again = tm.explore(folder, folder / "found")
    assert set(again.steps.values()) == {"skipped"}
    assert "Nothing is new" in again.news
    assert again.findings == [one | {"new": False} for one in second.findings]
    assert {step["status"] for step in tm.run(again.job).steps} == {"skipped"}
    assert "**failover**" in tm.search(again.index, "failover").queries[0]["hits"][0]["snippet"].lower()


def test_a_report_to_share_has_no_subject_id_text_or_path(explored, tmp_path):
    folder, _, second = explored
    stores = {name: folder / f"found/{name}.zarr" for name in ("graph", "roles")}
    shared = tm.findings(
        folder / "found/messages.zarr",
        tmp_path / "a.html",
        model=folder / "found/topics.zarr",
        evidence=False,
        **stores,
    )
    page, whole = (tmp_path / "a.html").read_text(), (folder / "found/report.html").read_text()
    assert len(shared.findings) == len(second.findings)
    for private in ("The server is down", second.findings[0]["evidence"][0]["excerpt"], "@example.org"):
        assert private in whole
        assert private not in page + str(shared.findings)
    assert str(folder) not in page


def test_without_headers_a_reply_answers_the_latest_of_its_recipients_messages(tmp_path):
    def sent(sender, to, hour, subject):
        return message(
            f"{sender}@a.example", f"{to}@a.example", date=f"{day} May 2001 {hour}:00 +0000", subject=subject
        )

    mail = []
    for day in range(1, 13):
        mail += [sent("ann", "bob", 8, f"Plan {day}"), sent("cy", "bob", 9, f"Plan {day}")]
        mail += [sent("bob", "ann", 11, f"RE: plan {day}"), sent("bob", "cy", 12, f"Fwd: Plan {day}")]
    (tmp_path / "in.mbox").write_text(mbox(*mail))
    sentences = [one["sentence"] for one in tm.explore(tmp_path / "in.mbox", tmp_path / "out").findings]
    assert "bob@a.example answered ann@a.example 12 times, half of them within 3 hours." in sentences
    assert not any("answered cy" in sentence for sentence in sentences)


def test_settings_are_written_into_the_job_and_a_cluster_says_the_same(explored, tmp_path, cluster, capsys):
    _, first, _ = explored
    line = [
        "explore",
        str(SAMPLE / "synthetic-2023.mbox.gz"),
        "-o",
        str(tmp_path),
        "-q",
        "--set",
        "index.rank=5",
    ]
    assert invoke([*line, "--scheduler", cluster.scheduler_address]) == 0
    assert first.findings[0]["sentence"] in " ".join(capsys.readouterr().out.split())
    assert tomllib.loads((tmp_path / "explore.toml").read_text())["steps"][1]["rank"] == 5
    assert "scheduler" not in (tmp_path / "explore.toml").read_text()


def test_someone_who_is_left_out_is_nowhere_in_the_folder(tmp_path):
    result = tm.explore(SAMPLE / "synthetic-2023.mbox.gz", tmp_path, {"exclude": "finance1@example.org"})
    assert any(one["id"].startswith("group") for one in result.findings)
    for file in (*tmp_path.glob("*.csv"), tmp_path / "report.html"):
        assert not re.search("Ada Quill|finance1@", file.read_text())


@pytest.mark.parametrize("name", ["format-samples", "outlook"])
def test_a_handful_of_odd_messages_gives_a_report(data, tmp_path, name):
    result = tm.explore(data / "mail" / name, tmp_path)
    assert f"{tm.open(tmp_path / 'messages.zarr').shape[1]} messages" in result.summary


def test_a_list_has_those_who_answer_and_those_who_ask(data, tmp_path):
    result = tm.explore(data / "mail/r-devel", tmp_path / "out")
    mail = {one["message-id"]: one for one in standard_messages(data / "mail/r-devel", tmp_path)}
    parents = ((one, mail.get(str(one["in-reply-to"]).split()[0])) for one in mail.values())
    answers = sum(bool(parent) and parent["from"] != one["from"] for one, parent in parents)
    assert by_id(result)["answers"]["count"] == pytest.approx(answers, rel=0.1)
    *_, asking, answering = numbers(by_id(result)["answerers"]["sentence"])
    assert asking > 2 * answering
