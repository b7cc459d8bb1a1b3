"""Families of near-duplicates from `match`, beside datasketch's MinHash LSH and scikit-learn's tf-idf cosine.

Quality: reworded copies are planted in Reuters, as in `matching.py`. A copy is found if it is in one group
with its story. A group *mixes companies* if two of Reuters' own headlines in it begin with different
tickers. The peers give pairs, whose connected components are their groups.

Scale: a generated corpus with a crowd of copies of one document, from the text to the groups.
"""

import re
import shutil
import time
import warnings

import numpy as np
import polars as pl
from datasketch import MinHash, MinHashLSH
from scipy.sparse import coo_array, vstack
from scipy.sparse.csgraph import connected_components
from sklearn.feature_extraction.text import TfidfVectorizer

import tensormill as tm
from corpora import topical_corpus
from inputs import THREADS, arguments, machine, print_header, print_row
from matching import reworded
from processes import TENSORMILL, run, watched

CHANGED, COPIES = (0.02, 0.05, 0.1, 0.2), 500
JACCARD = 0.8 / (2 - 0.8)
"""Of two sets whose overlap is 0.8."""


def by_match(texts):
    table = tm.match(
        tm.ingest_text(pl.DataFrame({"text": texts}), threads=THREADS), threads=THREADS
    ).tables()["matches"]
    groups = np.arange(len(texts))
    groups[table["label"].cast(int).to_numpy() - 1] = table["leader"].cast(int).to_numpy() - 1
    return groups


def by_cosine(texts, least):
    x = TfidfVectorizer(stop_words="english").fit_transform(texts)
    near = vstack([x[first : first + 1000] @ x.T >= least for first in range(0, len(texts), 1000)])
    return connected_components(near)[1]


def by_minhash(texts, least):
    """Each document is looked up before it is added, and only if it found none, so a crowd is not squared."""
    words = TfidfVectorizer(stop_words="english").build_analyzer()
    hashes = MinHash.generator(({word.encode() for word in words(text)} for text in texts), num_perm=128)
    index, kept, pairs = MinHashLSH(least, num_perm=128), {}, []
    for row, signature in enumerate(hashes):
        near = [other for other in index.query(signature) if signature.jaccard(kept[other]) >= least]
        pairs += [(row, other) for other in near or [row]]
        if not near:
            index.insert(row, signature)
            kept[row] = signature
    return connected_components(coo_array((np.ones(len(pairs)), np.transpose(pairs)), (len(texts),) * 2))[1]


METHODS = {
    "match": by_match,
    "MinHash LSH, Jaccard 0.67": lambda texts: by_minhash(texts, JACCARD),
    "MinHash LSH, Jaccard 0.8": lambda texts: by_minhash(texts, 0.8),
    "tf-idf cosine 0.8": lambda texts: by_cosine(texts, 0.8),
    "tf-idf cosine 0.9": lambda texts: by_cosine(texts, 0.9),
}


def timed(method, texts):
    began = time.perf_counter()
    return method(texts), f"{time.perf_counter() - began:.1f}"


def quality(args):
    stories = pl.read_ndjson(args.data / "text/news/docs.jsonl.gz").drop_nulls("text")[: args.stories]
    generator, corpus = np.random.default_rng(0), stories["text"].str.extract_all(r"\S+").explode()
    with_body = np.flatnonzero(stories["has_body"])
    originals = generator.permutation(with_body)[: COPIES * len(CHANGED)]
    shares, texts = np.resize(CHANGED, len(originals)), stories["text"].to_list()
    texts += [
        reworded(texts[row], share, corpus, generator) for row, share in zip(originals, shares, strict=True)
    ]
    tickers = [re.search(r"<([A-Z]{1,5})[.>]", title or "") for title in stories["title"]]
    tickers = pl.Series([found and found[1] for found in tickers], dtype=pl.String)
    changes = (f"found, {share:.0%} changed" for share in CHANGED)
    print_header("method", *changes, "groups that mix companies", "largest group", "seconds")
    by_match(texts[:100])  # Compiles the kernels, if need be.
    for name, method in METHODS.items():
        groups, seconds = timed(method, texts)
        is_found = groups[originals] == groups[len(stories) :]
        named = pl.DataFrame({"group": groups[: len(stories)], "ticker": tickers}).drop_nulls()
        mixed = (named.group_by("group").agg(pl.col("ticker").n_unique())["ticker"] > 1).sum()
        rates = (f"{is_found[shares == share].mean():.1%}" for share in CHANGED)
        print_row(name, *rates, mixed, np.bincount(groups).max(), seconds)


def scale(args):
    corpus = pl.read_ndjson(topical_corpus(args.work, args.documents, args.documents // 2, mean_words=150))
    texts = corpus["text"].to_list()
    texts += texts[:1] * args.crowd
    file, store = args.work / "crowd.jsonl", args.work / "crowd.zarr"
    pl.DataFrame({"text": texts}).write_ndjson(file)
    shutil.rmtree(store, ignore_errors=True)
    print(f"\n{args.documents:,} documents, and {args.crowd:,} copies of one\n")
    print_header("work", "seconds", "peak GB", "largest group")
    flags, table = ["--threads", THREADS, "--quiet"], args.work / "families.parquet"
    seconds, _, peak, _ = watched([*TENSORMILL, "ingest", "text", file, "-o", store, *flags])
    print_row("ingest text, whole process", f"{seconds:.1f}", f"{peak / 1e9:.2f}", "")
    line = [*TENSORMILL, "match", store, "-o", table, "--overwrite", *flags]
    run(line)  # Compiles the kernels, if need be.
    seconds, _, peak, _ = watched(line)
    print_row(
        "match, whole process", f"{seconds:.1f}", f"{peak / 1e9:.2f}", pl.read_parquet(table)["size"].max()
    )
    groups, seconds = timed(lambda texts: by_minhash(texts, JACCARD), texts)
    print_row("MinHash LSH from the texts, one thread", seconds, "", np.bincount(groups).max())


def main():
    parser = arguments(__doc__)
    parser.add_argument("--only", choices=["quality", "scale"])
    parser.add_argument("--documents", type=int, default=100_000, help="of the generated corpus")
    parser.add_argument("--crowd", type=int, default=10_000, help="copies of its first document")
    parser.add_argument("--stories", type=int, help="use only this many of Reuters")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    args.work.mkdir(parents=True, exist_ok=True)
    print(machine(), "\n")
    for part in (quality, scale):
        if args.only in (None, part.__name__):
            part(args)


if __name__ == "__main__":
    main()
