"""Seeded inputs of every kind for `tour`. No setting of the product was chosen on them."""

from email.utils import formatdate

import numpy as np
import polars as pl

from corpora import topical_corpus, vocabulary
from inputs import zipf

USUAL = {"rows": 100_000, "documents": 3_000, "messages": 2_000, "nodes": 3_000, "series": 100}
SCALES = {"small": 0.1, "large": 10}
GROUPS, DAYS, POINTS = 8, 360, 200
_SEED = 2024
_EPOCH = 1_600_000_000


def _pairs(generator, people, count, within=0.8):
    """Most links stay within one of `GROUPS` groups, whose members are active by Zipf's law."""
    groups = generator.integers(GROUPS, size=count)
    others = np.where(generator.random(count) < within, groups, generator.integers(GROUPS, size=count))
    return [zipf(generator, people // GROUPS, count) * GROUPS + group for group in (groups, others)]


def _log(folder, generator, rows):
    senders, recipients = _pairs(generator, rows // 50, rows)
    seconds = np.sort(generator.integers(DAYS * 86_400, size=rows))
    log = pl.DataFrame({"sender": senders, "recipient": recipients, "time": _EPOCH + seconds})
    named = log.select(pl.format("u{}", "sender"), pl.format("u{}", "recipient"), pl.from_epoch("time"))
    named = named.rename(dict(zip(named.columns, log.columns, strict=True)))
    named.write_csv(folder / "log.csv")
    named.sample(rows // 10, seed=0).write_csv(folder / "cells.csv")
    numbered = pl.DataFrame([senders + 1, recipients + 1, seconds // 86_400 + 1, np.ones(rows, int)])
    numbered.write_csv(folder / "log.tns", separator=" ", include_header=False)
    people = np.unique(senders)
    skills = people % GROUPS * 5 + generator.integers(10, size=len(people))
    pl.DataFrame({"sender": [f"u{person}" for person in people], "skill": skills}).write_csv(
        folder / "skills.csv"
    )


def _documents(folder, documents):
    corpus = pl.read_ndjson(topical_corpus(folder, documents, 2_000 + documents, 80, _SEED))
    corpus = corpus.with_columns(
        group=pl.col("topic") % GROUPS,
        person=pl.format("p{}", pl.col("topic") % 200),
        place=pl.format("q{}", pl.col("topic") % 70),
    )
    corpus.write_ndjson(folder / "documents.jsonl")
    new = corpus.head(documents // 10).with_columns(pl.format("new-{}", "id").alias("id"))
    new.write_ndjson(folder / "new.jsonl")
    corpus.head(100).select("id", pl.col("text").str.head(80)).write_ndjson(folder / "queries.jsonl")
    corpus.head(100).select(query="id", doc="id").write_csv(folder / "qrels.csv")
    languages = {code: pl.col("text").str.replace_all(r"(\w+)", code + "$1") for code in ("aa", "bb")}
    for language, text in languages.items():
        corpus.select("id", text).write_ndjson(folder / f"{language}.jsonl")
    mixed = [new.select("id", text, language=pl.lit(code)) for code, text in languages.items()]
    pl.concat(mixed).write_ndjson(folder / "mixed.jsonl")


def _mail(folder, generator, messages):
    words = vocabulary(5_000).to_numpy()
    bodies = words[zipf(generator, len(words), (messages, 150))]
    pairs = zip(*_pairs(generator, max(80, messages // 20), messages), strict=True)
    with open(folder / "mail.mbox", "w") as box:
        for number, (sender, recipient) in enumerate(pairs):
            box.write(
                f"From u{sender}@example.org Mon May 14 09:39:00 2001\nFrom: u{sender}@example.org\n"
                f"To: u{recipient}@example.org\nMessage-ID: <{number}@example.org>\nSubject: {number}\n"
                f"Date: {formatdate(_EPOCH + DAYS * 86_400 * number // messages)}\n\n"
                f"{' '.join(bodies[number])}\n\n"
            )


def _graph(folder, generator, nodes):
    sources, targets = _pairs(generator, nodes, 20 * nodes)
    views = generator.integers(3, size=len(sources))
    pl.DataFrame({"source": sources, "target": targets, "view": views}).write_csv(folder / "edges.csv")


def _series(folder, generator, count):
    """Each follows the one before it in its group."""
    values = generator.normal(size=(POINTS, count))
    for step in range(1, POINTS):
        values[step, GROUPS:] += 0.6 * values[step - 1, :-GROUPS]
    table = pl.DataFrame(values.T, schema=[str(1800 + step) for step in range(POINTS)], orient="row")
    table.insert_column(0, pl.Series("name", [f"s{number}" for number in range(count)]))
    table.write_csv(folder / "series.csv")


def write_inputs(folder, scale):
    if (folder / "series.csv").exists():
        return
    folder.mkdir(parents=True, exist_ok=True)
    generator, size = (
        np.random.default_rng(_SEED),
        {name: int(usual * scale) for name, usual in USUAL.items()},
    )
    _log(folder, generator, size["rows"])
    _documents(folder, size["documents"])
    _mail(folder, generator, size["messages"])
    _graph(folder, generator, size["nodes"])
    _series(folder, generator, max(2 * GROUPS, size["series"]))
