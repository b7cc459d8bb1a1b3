import gzip
import json
import random
import re
from collections import Counter

import polars as pl
import pytest

import tensormill as tm

SUBJECTS = {
    "Port Louis": "ship cargo dock tide crew harbour anchor vessel",
    "Bank of Erewhon": "loan credit deposit interest mortgage lender borrower vault",
    "Ada Quill": "actor script drama stage curtain audience rehearsal costume",
}
FILLER = [f"{a}{b}{c}" for a in "bdfgklm" for b in ("ar", "el", "is", "om") for c in ("tak", "nup", "vix")]


def stories(count=60, joiner="and the"):
    """Each subject has a name of its own, and the first has all of March."""
    generator, rows = random.Random(0), []
    for at in range(count):
        name, words = list(SUBJECTS.items())[at % 3]
        text = f" {joiner} ".join(generator.sample(words.split(), 5) + generator.sample(FILLER, 12))
        month = 3 if at % 3 == 0 else generator.choice([1, 2, 4])
        rows.append(
            {
                "id": f"s{at}",
                "date": f"2020-0{month}-01",
                "text": f"{text}, as {name} says.",
                "tags": [name[0]],
            }
        )
    return rows


def by_id(result):
    return {finding["id"]: finding for finding in result.findings}


def test_a_folder_gives_topics_names_and_duplicates_whatever_else_lies_in_it(tmp_path):
    (folder := tmp_path / "in").mkdir()
    for row in stories():
        (folder / f"{row['id']}.txt").write_text(row["text"])
    (folder / "copy.txt").write_text(stories()[0]["text"])
    (folder / "budget.csv").write_text("item,cost\npens,3\n")
    (folder / "old.txt").write_bytes("café".encode("latin-1"))
    (folder / "logo.png").write_bytes(b"\x89PNG\0\0")
    with pytest.warns(tm.TensormillWarning):
        result = tm.explore(folder, tmp_path / "out")
    assert "62 documents. This leaves out 2" in result.summary
    assert sorted(one["count"] for one in result.findings if one["section"] == "Topics") == [20, 20, 21]
    assert (
        "Port Louis (21), Ada Quill (20) and Bank of Erewhon (20)"
        in by_id(result)["entities-names"]["sentence"]
    )
    assert {item["id"] for item in by_id(result)["duplicates"]["evidence"]} == {"copy.txt", "s0.txt"}
    (folder / "late.txt").write_text(stories()[1]["text"])
    with pytest.warns(tm.TensormillWarning):
        again = tm.explore(folder, tmp_path / "out")
    assert "1 document more" in again.news
    assert [one["evidence"][0]["id"] for one in again.findings if one["new"]] in (["late.txt"], ["s1.txt"])


@pytest.mark.parametrize("kind", ["csv", "ndjson", "parquet"])
def test_a_table_of_prose_is_documents_with_their_dates(tmp_path, kind):
    frame = pl.DataFrame(stories(90)).rename({"text": "Body"})
    getattr(frame.drop("tags") if kind == "csv" else frame, f"write_{kind}")(tmp_path / f"news.{kind}")
    result = tm.explore(tmp_path / f"news.{kind}", tmp_path / "out")
    assert "whose text is the column Body" in result.choices[0]
    peak = "peaks in March 2020"
    (topic,) = (one for one in result.findings if peak in one["sentence"])
    assert len([one for one in result.findings if one["section"] == "Topics"]) == 3
    assert topic["count"] >= 28
    assert re.search(rf"with {topic['count']:.0f} of 30 documents .*against 0% at other", topic["sentence"])
    assert set(re.findall("“(\\w+)”", topic["sentence"])) < {*SUBJECTS["Port Louis"].split(), "port", "louis"}
    assert kind == "csv" or "A (30), B (30) and P (30)" in by_id(result)["entities-column-tags"]["sentence"]


def test_the_language_is_found_from_its_function_words(tmp_path):
    pl.DataFrame(stories(joiner="con el del")).write_ndjson(tmp_path / "news.jsonl")
    tm.explore(tmp_path / "news.jsonl", tmp_path / "out")
    assert 'language = "es"' in (tmp_path / "out/explore.toml").read_text()
    assert "con" not in tm.open(tmp_path / "out/documents.zarr").labels[0]


def test_one_document_gives_an_empty_report(tmp_path):
    (tmp_path / "a.txt").write_text("A lone note about nothing much.")
    result = tm.explore(tmp_path / "a.txt", tmp_path / "out")
    assert (result.summary, result.findings) == ("The collection has 1 document.", [])


def test_reuters_topics_agree_with_its_editors_labels_and_its_names_are_counted_right(data, tmp_path):
    result = tm.explore(data / "text/news", tmp_path)
    with gzip.open(data / "text/news/docs.jsonl.gz") as lines:
        raw = {story["id"]: story for story in map(json.loads, lines)}
    topics = pl.read_csv(tmp_path / "report-documents.csv", infer_schema=False).filter(pl.col("topic") != "")
    labelled = [
        [raw[one]["topics"] for one in ids if raw[one]["topics"]]
        for ids in topics.group_by("topic").agg("id")["id"]
    ]
    agreeing = sum(
        max(Counter(label for own in some for label in own).values(), default=0) for some in labelled
    )
    assert agreeing > 0.7 * sum(map(len, labelled))
    name, count = re.search(r"are (.+?) \((\d+)\)", by_id(result)["entities-names"]["sentence"]).groups()
    assert sum(name in " ".join(story["text"].split()) for story in raw.values()) == pytest.approx(
        int(count), rel=0.02
    )
