import json
import shutil
import tarfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import tensormill as tm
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
        {"id": f"report-{at}", "text": text, "lang": ("en", "es", "ru")[at % 3], "category": at % 6}
        | {"people": [f"p{at % 6}"], "places": [f"q{at % 3}"], "date": f"1987-{1 + at % 12:02}-01"}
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


def write_logs(generator):
    log = pl.read_csv(ROOT / "jobs/sample/synthetic-mail.csv")
    log.write_csv("mail.csv")
    log.select(source="sender", target="recipient", view=pl.col("time").str.head(4)).write_csv("edges.csv")
    sent = [
        message(sender, to, date=f"{time}:00", subject=f"n{at}")
        for at, (time, sender, to) in enumerate(log.gather_every(6).iter_rows())
    ]
    Path("inbox.mbox").write_text(mbox(*sent))
    with tarfile.open("archive.tar.gz", "w:gz") as archive:
        archive.add("inbox.mbox")
    visits = pl.DataFrame(generator.integers(8, size=(300, 3)), ["user", "location", "activity"])
    visits.write_csv("visits.csv")
    places = pl.DataFrame({"location": range(8), "cafe": generator.random(8), "park": generator.random(8)})
    places.write_csv("places.csv")


def write_series(generator):
    years, names = [str(year) for year in range(1970, 2010)], [f"land{at}" for at in range(12)]
    wide = pl.DataFrame(generator.normal(size=(12, 40)), years)
    wide.insert_column(0, pl.Series("Country Code", names))
    for name in ("wide.csv", "API_growth.csv"):
        wide.write_csv(name)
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
    return folder


@pytest.fixture
def at_users_desk(users_files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(users_files, tmp_path / "desk"))
