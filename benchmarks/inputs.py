"""The benchmarks' input files, made once in a work folder from real data and seeded generators."""

import argparse
import os
import platform
from pathlib import Path

import numpy as np
import polars as pl

THREADS = 2
SYNTHETIC = {"zipf-cube": (12_000, 9_000, 29_000), "zipf-flat": (200_000, 200_000, 120)}
CASES = ["fb15k-237", "enron-words-3", "enron-words-4", "babynames-3", "babynames-4", *SYNTHETIC, "uniform-3"]
HELD_OUT = ["mathoverflow", "acm", "zipf-5", "news-pairs", "bible-triples", "chicago"]
"""Never used to choose a setting."""


LARGE = (100_000, 100_000, 1_000)
LONG = (16_000_000, 5_000, 1_000)
"""At rank 16 its first factor takes 2 GB."""


def arguments(description, *, splatt=False):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, help="folder with the real tensors/ and graphs/")
    parser.add_argument("--work", type=Path, required=True, help="folder for generated files")
    parser.add_argument("--rounds", type=int, default=3)
    if splatt:
        parser.add_argument(
            "--splatt", nargs="+", required=True, help="paths of one or more builds of splatt"
        )
    return parser


def by_address(path):
    """The options that ingest mail as its headers have it: no address merged, and of a list only replies."""
    return {"merge_people": False} | ({"recipients": "to,cc,bcc,reply"} if path.name == "r-devel" else {})


def machine():
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    name = next(
        (line.split(": ")[1] for line in lines if line.startswith("model name")), platform.processor()
    )
    return f"{name}, {os.cpu_count()} cores, {THREADS} threads, Python {platform.python_version()}"


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*names):
    print_row(*names)
    print_row(*["---"] * len(names))


def zipf(generator, length, count):
    odds = 1 / (np.arange(length) + 3.0)
    return generator.choice(length, count, p=odds / odds.sum())


def _communities(shape, draws, communities=20):
    """Each draw picks a community, whose own Zipf law picks its row in every mode. Rows are shuffled."""
    generator = np.random.default_rng(0)
    community = generator.integers(0, communities, draws)
    rows = [(zipf(generator, side, draws) + community * (side // communities)) % side for side in shape]
    return pl.DataFrame(
        [generator.permutation(side)[drawn] + 1 for side, drawn in zip(shape, rows, strict=True)]
    )


def _hubs(generator, side, draws):
    """A fifth of the draws have row 1 of the first mode, and as many that of the second."""
    rows = generator.integers(1, side + 1, (3, draws), np.int32)
    rows[0, ::5] = rows[1, 1::5] = 1
    return pl.DataFrame(list(rows))


def _numbered(frame, shared):
    """Labels as indices from 1, with one numbering for the `shared` columns."""
    names = pl.concat([frame[column] for column in shared]).unique().sort()
    numbers = pl.int_range(1, len(names) + 1, eager=True)
    return frame.select(
        pl.col(column).replace_strict(names, numbers) if column in shared else pl.col(column).rank("dense")
        for column in frame.columns
    )


def word_runs(frame, length):
    """Each run of `length` words in the column `text`, as the columns w0, w1..., with the other columns."""
    words = pl.col("text").str.to_lowercase().str.extract_all(r"\w+")
    tokens = frame.with_columns(words).with_row_index("row").explode("text")
    runs = {f"w{at}": pl.col("text").shift(-at).over("row") for at in range(length)}
    return tokens.select(pl.exclude("row", "text"), **runs).drop_nulls()


def _entries(case, data):
    """Index columns, and a column `value` unless each row counts 1."""
    if case in SYNTHETIC:
        return _communities(SYNTHETIC[case], 10_000_000)
    if case == "zipf-5":
        return _communities((5_000, 3_000, 800, 60, 40), 3_000_000)
    if case == "hubs":
        return _hubs(np.random.default_rng(0), 50_000, 60_000_000)
    if case == "uniform-3":
        return pl.DataFrame(list(np.random.default_rng(0).integers(1, 30_001, (3, 3_000_000))))
    if case == "acm":
        return _numbered(pl.read_csv(data / "graphs/multiview/acm/edges.csv.gz"), ["source", "target"])
    if case == "news-pairs":
        posts = pl.read_ndjson(data / "text/news20/docs.jsonl.gz").select("label", "text")
        return _numbered(word_runs(posts, 2), ["w0", "w1"])
    if case == "bible-triples":
        files = sorted((data / "text/bible").glob("*.tsv.gz"))
        verses = pl.concat(
            pl.read_csv(file, separator="\t", quote_char=None).select("text") for file in files
        )
        return _numbered(word_runs(verses, 3), ["w0", "w1", "w2"])
    if case == "chicago":
        log = pl.read_csv(data / "logs/chicago-l/entries.csv.gz", try_parse_dates=True).filter(
            pl.col("entries") > 0
        )
        days = log.select("station", day=pl.col("date").dt.ordinal_day(), year=pl.col("date").dt.year())
        return _numbered(days, ["station"]).with_columns(value=log["entries"])
    if case == "fb15k-237":
        files = sorted((data / "graphs/knowledge/fb15k-237").glob("*.txt.gz"))
        parts = [
            pl.read_csv(file, separator="\t", has_header=False, new_columns=list("sro")) for file in files
        ]
        return _numbered(pl.concat(parts), ["s", "o"])
    if case == "mathoverflow":
        files = sorted((data / "graphs/temporal").glob("sx-mathoverflow-*"))
        parts = [
            pl.read_csv(file, separator=" ", has_header=False, new_columns=list("abt")) for file in files
        ]
        log = pl.concat(part.with_columns(pl.col("t") // 86_400, kind=at) for at, part in enumerate(parts))
        return _numbered(log, ["a", "b"])
    name, _, order = case.rpartition("-")
    columns = [*"abcd", "value"]
    frame = pl.read_csv(
        data / f"tensors/{name}/{name}.tns.gz", separator=" ", has_header=False, new_columns=columns
    )
    return frame.drop("b") if order == "3" else frame


def tns_file(case, args):
    file = args.work / f"{case}.tns"
    if not file.exists():
        args.work.mkdir(parents=True, exist_ok=True)
        frame = _entries(case, args.data)
        modes = [column for column in frame.columns if column != "value"]
        total = pl.col("value").sum() if "value" in frame.columns else pl.len()
        frame.group_by(modes).agg(total).sort(modes).write_csv(file, separator=" ", include_header=False)
    return file


def tns_pieces(shape, count, args):
    """`count` unsorted files of 10 M draws each, with Zipf's law in every mode of 20 communities."""
    folder = args.work / "x".join(map(str, shape))
    folder.mkdir(parents=True, exist_ok=True)
    files = [folder / f"{number:03}.tns" for number in range(count)]
    for number, file in enumerate(files):
        if not file.exists():
            generator, columns = np.random.default_rng(number), []
            community = generator.integers(0, 20, 10_000_000)
            for side in shape:
                ranks = (10 * (side / 10 + 1) ** generator.random(len(community)) - 10).astype(int)
                # Multiplying by a prime scatters the frequent rows.
                columns.append((ranks + community * (side // 20)) * 1_000_003 % side + 1)
            frame = pl.DataFrame([*columns, generator.integers(1, 6, len(community))])
            frame.write_csv(file, separator=" ", include_header=False)
    return files


def log_file(kind, rows, args):
    """A message log among 100,000 people over three years, in time order, with text or integer fields."""
    file = args.work / f"log-{kind}-{rows}.csv"
    if not file.exists():
        args.work.mkdir(parents=True, exist_ok=True)
        generator = np.random.default_rng(0)
        people = {name: zipf(generator, 100_000, rows) for name in ("sender", "recipient")}
        frame = pl.DataFrame(
            {**people, "time": np.sort(generator.integers(1_500_000_000, 1_600_000_000, rows))}
        )
        if kind == "text":
            frame = frame.select(
                *(pl.format("user{}@example.org", name).alias(name) for name in people),
                pl.from_epoch("time").dt.strftime("%Y-%m-%dT%H:%M:%S"),
            )
        frame.write_csv(file)
    return file


def small_logs(count, args, rows=20):
    """A folder with the text log cut into `count` files of so many `rows`, each with the header."""
    folder = args.work / f"logs-{count}"
    if not folder.exists():
        header, *lines = log_file("text", count * rows, args).read_bytes().splitlines(keepends=True)
        folder.mkdir()
        for number in range(count):
            (folder / f"{number:06}.csv").write_bytes(
                b"".join([header, *lines[number * rows : (number + 1) * rows]])
            )
    return folder
