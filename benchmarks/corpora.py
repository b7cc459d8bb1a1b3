"""Corpora as JSON Lines, made once in a work folder: a seeded topical one, and real text repeated."""

from contextlib import contextmanager

import numpy as np
import polars as pl

DOCUMENTS, TERMS = 158_492, 332_386
"""The size of the collection in Bradford (2006), with its entities counted as terms."""
TOPICS = 500
_SYLLABLES = [first + second for first in "bdfghklmnprstvz" for second in "aeiou"]
_BATCH = 10_000


def vocabulary(terms):
    """Made-up words, shortest first. Their endings keep them clear of English stop words and stemming."""
    words = []
    for number in range(terms):
        number, ending = divmod(number, 4)
        word, number = "kzxb"[ending], number + 1
        while number:
            number, syllable = divmod(number - 1, len(_SYLLABLES))
            word = _SYLLABLES[syllable] + word
        words.append(word)
    return pl.Series(words)


def _zipf(generator, length, size):
    """Ranks below `length`, with a probability of about 1 / (rank + 3)."""
    return (3 * (1 + length / 3) ** generator.random(size) - 3).astype(np.int64).clip(max=length - 1)


@contextmanager
def _writing(file):
    file.parent.mkdir(parents=True, exist_ok=True)
    with open(partial := file.with_suffix(".partial"), "wb") as stream:
        yield stream
    partial.rename(file)


def topical_corpus(work, documents=DOCUMENTS, terms=TERMS, mean_words=300, seed=0):
    """Columns id, topic and text. Every term occurs, so the default ingest gives terms x documents.

    Half of a document's words follow one Zipf law, 35% that of its topic, and 15% that of a second topic.
    """
    file = work / f"topical-{documents}-{terms}-{mean_words}-{seed}.jsonl"
    if file.exists():
        return file
    generator, words = np.random.default_rng(seed), vocabulary(terms)
    own_terms = generator.integers(terms // 100, terms, (TOPICS, max(10, terms // 100)))
    planted = np.array_split(generator.permutation(terms), documents)
    with _writing(file) as stream:
        for first in range(0, documents, _BATCH):
            count = min(_BATCH, documents - first)
            lengths = 1 + generator.lognormal(np.log(mean_words) - 0.18, 0.6, count).astype(np.int64)
            rows, topics = np.repeat(np.arange(count), lengths), generator.integers(TOPICS, size=(2, count))
            draws = generator.random(len(rows))
            topical = own_terms[
                topics[(draws > 0.85).astype(int), rows], _zipf(generator, own_terms.shape[1], len(rows))
            ]
            chosen = np.where(draws < 0.5, _zipf(generator, terms, len(rows)), topical)
            more = planted[first : first + count]
            rows = np.append(rows, np.repeat(np.arange(count), list(map(len, more))))
            tokens = pl.DataFrame({"row": rows, "text": words.gather(np.concatenate([chosen, *more]))})
            texts = tokens.group_by("row", maintain_order=True).agg(pl.col("text").str.join(" "))
            ids = pl.format("d{}", pl.col("row") + first)
            texts.select(id=ids, topic=pl.Series(topics[0]), text="text").write_ndjson(stream)
    return file


def repeated_corpus(work, data, megabytes):
    """20 Newsgroups and Reuters in turn, under new ids, to that much text. Its vocabulary stops growing."""
    file = work / f"repeated-{megabytes}.jsonl"
    if file.exists():
        return file
    sources = [data / "text" / name / "docs.jsonl.gz" for name in ("news20", "news")]
    texts = pl.concat(pl.read_ndjson(source, schema={"text": pl.String}) for source in sources)
    texts, room, done = texts.fill_null(""), megabytes * 10**6, 0
    with _writing(file) as stream:
        while room > 0:
            part = texts.filter(pl.col("text").str.len_bytes().cum_sum() <= room)
            part.with_row_index("id", done).write_ndjson(stream)
            room, done = room - texts["text"].str.len_bytes().sum(), done + len(part)
    return file


def as_folder(corpus):
    """The same documents, each in a text file."""
    folder = corpus.with_suffix(".files")
    if not folder.exists():
        (partial := corpus.with_suffix(".partial-files")).mkdir(exist_ok=True)
        for name, text in pl.read_ndjson(corpus).select("id", "text").iter_rows():
            (partial / f"{name}.txt").write_bytes(text.encode())
        partial.rename(folder)
    return folder
