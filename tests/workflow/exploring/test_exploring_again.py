"""`explore` into a folder that has results: nothing there is lost to a slip, and a user's edits hold."""

import re
import shutil
import tomllib

import pytest

import tensormill as tm
from support import ROOT

SAMPLE = ROOT / "jobs/sample"


def contents(folder):
    files = (file for file in folder.rglob("*") if file.is_file() and ".tensormill" not in file.parts)
    return {file: file.read_bytes() for file in files}


@pytest.fixture
def found(tmp_path):
    shutil.copy(SAMPLE / "synthetic-2023.mbox.gz", tmp_path / "a.mbox.gz")
    tm.explore(tmp_path / "a.mbox.gz", tmp_path / "found", {"topics.max_iter": 5, "roles.starts": 1})
    return tmp_path / "found"


def test_a_slip_with_overwrite_changes_nothing(found):
    before = contents(found)
    for settings, options, cause in [
        ({"aliases": found / "peple.csv"}, {}, "peple.csv"),
        ({"rnak": 3}, {}, "rnak"),
        ({"topics.rank": -1}, {}, "rank"),
        ({}, {"modes": "user,tiem"}, "a.mbox.gz"),
    ]:
        with pytest.raises(tm.InputError, match=cause):
            tm.explore(found.parent / "a.mbox.gz", found, settings, overwrite=True, **options)
        assert contents(found) == before


def test_edited_aliases_are_kept_and_work_under_another_name(found):
    (found / "aliases.csv").write_text("address,person\nfinance2@example.org,finance1@example.org\n")
    for overwrite in (False, True):
        with pytest.raises(tm.InputError, match=r"rename it to people\.csv"):
            tm.explore(found.parent / "a.mbox.gz", found, overwrite=overwrite)
    people = (found / "aliases.csv").rename(found / "people.csv")
    result = tm.explore(found.parent / "a.mbox.gz", found, {"aliases": people}, overwrite=True)
    assert "from 29 senders" in result.summary


def test_an_edit_to_the_ingest_outlasts_overwrite(found):
    job = found / "explore.toml"
    job.write_text(
        job.read_text().replace("append = true", 'exclude = "finance1@example.org"\nappend = true')
    )
    with pytest.raises(tm.InputError, match="explore with --overwrite"):
        tm.explore(found.parent / "a.mbox.gz", found)
    assert "Ada Quill" not in tm.explore(found.parent / "a.mbox.gz", found, overwrite=True).summary
    assert tomllib.loads(job.read_text())["steps"][0]["exclude"] == ["finance1@example.org"]


def test_a_file_that_is_gone_is_named_and_can_be_withdrawn(found):
    (found.parent / "a.mbox.gz").unlink()
    later = shutil.copy(SAMPLE / "synthetic-2024.mbox.gz", found.parent)
    result = tm.explore(later, found)
    assert re.search(r"no longer exist.*a\.mbox\.gz.*--set withdraw=", result.warnings[0])
    assert "1,593 messages" in result.summary
    assert "798 messages" in tm.explore(later, found, {"withdraw": found.parent / "a.mbox.gz"}).summary


def test_a_job_that_was_chosen_for_few_messages_is_said_to_be_outgrown(tmp_path):
    (tmp_path / "a.eml").write_text(
        "From: ann@a.example\nTo: bob@a.example\nSubject: Plan\n\nThe budget is due.\n"
    )
    tm.explore(tmp_path / "a.eml", tmp_path / "found")
    result = tm.explore(SAMPLE / "synthetic-2023.mbox.gz", tmp_path / "found")
    assert "outgrown the job" in result.choices[-1]


def test_overwrite_leaves_no_table_of_the_earlier_mail(found):
    (found.parent / "b.eml").write_text("From: ann@a.example\nTo: bob@a.example\n\nThe budget is due.\n")
    tm.explore(found.parent / "b.eml", found, overwrite=True)
    assert [file.name for file, content in contents(found).items() if b"finance1@" in content] == []


def test_the_results_are_no_input_even_without_their_job(found):
    (found / "explore.toml").unlink()
    assert tm.ingest_text(found.parent, format="text").shape[1] == 1
