import gzip
import json
import shutil
import tarfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import tensormill as tm
from document_files import docx, paragraph, pdf
from mail_support import mbox, message
from support import ROOT

WORDS = [
    first + second + "x" for first in "bdfgklmnprstvz" for second in ("a", "e", "i", "o", "u", "ar", "or")
]
WORDS += [word + "on" for word in WORDS] + [word + "il" for word in WORDS]
WORDS += "coffee export quotas famine hambre tierra new report text".split()  # noqa: SIM905


def write_texts(generator):
    texts = [" ".join(generator.choice(WORDS[at % 6 :: 6], 10)) for at in range(260)]
    records = [
        {
            "id": f"report-{at}",
            "text": text,
            "lang": ("en", "es", "ru")[at % 3],
            "category": at % 6,
            "people": [f"p{at % 6}"],
            "places": [("ecuador", "japan", "uk")[at % 3]],
            "orgs": [("opec", "ico")[at % 2]],
            "date": f"1987-{1 + at % 12:02}-01",
        }
        for at, text in enumerate(texts)
    ]
    for name in ("reports.jsonl", "stories.jsonl"):
        Path(name).write_text("".join(json.dumps(record) + "\n" for record in records))
    for language in ("en", "es", "ru"):
        pl.DataFrame(records).select("id", "text").write_csv(f"{language}.tsv", separator="\t")
    for folder, count in (("reports", 260), ("articles", 260), ("new-reports", 3)):
        Path(folder).mkdir()
        for at, text in enumerate(texts[:count]):
            Path(folder, f"{at}.txt").write_text(text)
    with tarfile.open("reports.tar.gz", "w:gz") as archive:
        archive.add("new-reports")
    Path("reports/2024").mkdir()
    Path("reports/2024/may.pdf").write_bytes(pdf(texts[0], texts[2], CreationDate="D:20240501"))
    Path("reports/draft.docx").write_bytes(docx(paragraph(texts[1])))
    news = pl.DataFrame(records).with_columns(title=pl.lit("new report"), body="text")
    Path("news.jsonl.gz").write_bytes(gzip.compress(news.write_ndjson().encode()))
    pl.DataFrame(records).rename({"category": "label"}).write_ndjson("posts.jsonl")
    pl.DataFrame(records[:3]).with_columns(id="new-" + pl.col("id")).write_ndjson("new.jsonl")
    pl.DataFrame({"id": ["q1", "q2"], "text": texts[:2]}).write_ndjson("queries.jsonl")
    Path("qrels.tsv").write_text("query\tdoc\trelevance\nq1\treport-0\t1\nq2\treport-1\t1\n")


def write_logs(generator):
    log = pl.read_csv(ROOT / "jobs/sample/synthetic-mail.csv")
    log.write_csv("mail.csv")
    log.select(source="sender", target="recipient", view=pl.col("time").str.head(4)).write_csv("edges.csv")
    sent = [
        message(sender, to, date=f"{time}:00", subject=f"n{at}", body=" ".join(generator.choice(WORDS, 5)))
        for at, (time, sender, to) in enumerate(log.gather_every(6).iter_rows())
    ]
    addresses = ("Ann Quuxley <ann@example.com>", "Ann Quuxley <ann@mail.example.com>")  # They are merged.
    for at, sender in enumerate(addresses * 2):
        sent.append(message(sender, log["sender"][0], date=f"2023-0{at + 1}-01T09:00:00"))
    Path("inbox.mbox").write_text(mbox(*sent))
    with tarfile.open("archive.tar.gz", "w:gz") as archive:
        archive.add("inbox.mbox")
    Path("june.mbox").write_text(mbox(*sent[:5], message()))
    for folder in ("cur", "new", "tmp"):
        Path("Maildir", folder).mkdir(parents=True)
    for at, text in enumerate([*sent[:4], message(body=WORDS[0])]):
        Path(f"Maildir/cur/{at}").write_text(text)
    Path("new.mbox").write_text(mbox(message(body="The budget.\n")))
    Path("events").mkdir()
    log.select(user="sender", item="recipient", time="time").write_parquet("events/0.parquet")
    Path("parts").mkdir()
    Path("parts/0.tns").write_text("1 1 1 2.5\n2 3 2 1\n")
    places = pl.DataFrame({"location": range(8), "cafe": generator.random(8), "park": generator.random(8)})
    places.write_csv("places.csv")


def write_series(generator):
    years, names = [str(year) for year in range(1970, 2010)], [f"land{at}" for at in range(12)]
    wide = pl.DataFrame(generator.normal(size=(12, 40)), years)
    wide.insert_column(0, pl.Series("Country Code", names))
    wide.write_csv("API_growth.csv")
    driven = np.random.default_rng(0).normal(size=(4, 300))
    driven[1::2, 1:] += driven[::2, :-1]
    series = pl.Series("series", ["rain", "harvest", "price", "wage"])
    centuries = [str(year) for year in range(1701, 2001)]
    pl.DataFrame(driven, centuries).insert_column(0, series).write_csv("wide.csv")
    pl.DataFrame({"Country Code": names, "Region": "North"}).write_csv("Metadata_Country_growth.csv")
    long = wide.unpivot(index="Country Code", value_name="level")
    long.select(
        "level", gene="Country Code", time=pl.date(2024, 1, 1) + pl.duration(days=pl.int_range(480) // 12)
    ).write_csv("long.csv")


@pytest.fixture(scope="session")
def users_files(tmp_path_factory):
    """Made-up files with the names that the guides use, and the stores that some take for granted."""
    folder, generator = tmp_path_factory.mktemp("guides"), np.random.default_rng(0)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        for write in (write_texts, write_logs, write_series):
            write(generator)
        x = tm.ingest_table(
            "mail.csv", "mail.zarr", modes="sender,recipient,time:month", same="sender,recipient"
        )
        model = tm.cp(x, 4)
        for name in ("cp.zarr", "model.zarr"):
            model.save(name)
        text = tm.ingest_text("stories.jsonl", "text.zarr", entities="person=people,place=places")
        tm.svd(text, 6, output="index.zarr")
        tm.lda(text, 6, output="topics.zarr", max_iter=20)
        shutil.copytree(ROOT / "jobs", "jobs", ignore=shutil.ignore_patterns("out", "__pycache__"))
    return folder


@pytest.fixture
def at_users_desk(users_files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(users_files, tmp_path / "desk"))
