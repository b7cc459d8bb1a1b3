"""`match`: how often it finds reworded copies planted in Reuters; and its time and memory at scale.

A copy has a share of its words changed: half of those are dropped, and half replaced by a word from anywhere
in the corpus. Swapping words changes no count, so it is not counted as a change. "Mutual" is the share
of stories and copies that are each other's nearest, leaving out stories that Reuters itself has twice.
The peers compute the same divergences in chunks for a sample, and their times are scaled to all documents.
"""

import shutil
import time
import warnings
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
from scipy.special import rel_entr
from threadpoolctl import threadpool_limits

import tensormill as tm
from corpora import topical_corpus
from inputs import THREADS, arguments, machine, print_header, print_row
from processes import TENSORMILL, run, watched
from tensormill.analysis.topics.matcher import correlation_transform

RANK, CHANGED, COPIES, TOP = 50, (0.1, 0.2, 0.4), 1000, 3


def reworded(text, share, corpus, generator):
    words = np.array(text.split(), object)
    changed = generator.permutation(len(words))[: round(share * len(words))]
    dropped, replaced = np.array_split(changed, 2)[::-1]
    words[replaced] = corpus.gather(generator.integers(len(corpus), size=len(replaced))).to_list()
    return " ".join(np.delete(words, dropped))


def planted(args):
    stories = pl.read_ndjson(args.data / "text/news/docs.jsonl.gz").select("id", "text").drop_nulls()
    stories, generator = stories.filter(pl.col("text") != "")[: args.stories], np.random.default_rng(0)
    corpus = stories["text"].str.extract_all(r"\S+").explode()
    originals = stories[generator.permutation(len(stories))[: COPIES * len(CHANGED)]]
    shares = np.resize(CHANGED, len(originals))
    texts = [reworded(*pair, corpus, generator) for pair in zip(originals["text"], shares, strict=True)]
    copies = originals.with_columns(id="copy of " + pl.col("id"), text=pl.Series(texts))
    pl.concat([stories, copies]).write_ndjson(file := args.work / "planted.jsonl")
    shutil.rmtree(store := args.work / "planted.zarr", ignore_errors=True)
    model = getattr(tm, args.model)(counts := tm.ingest_text(file, store), RANK)

    keys = [
        (row.indices.tobytes(), row.data.tobytes()) for row in counts.to_scipy().T.tocsr().sorted_indices()
    ]
    key, uses = dict(zip(model.labels[1], keys, strict=True)), Counter(keys[: len(stories)])
    ends = list(zip(originals["id"], copies["id"], strict=True))
    is_single = np.array([uses[key[one]] == 1 for one, _ in ends])
    print(f"{1 - is_single.mean():.1%} of the chosen stories already have a duplicate\n")
    print_header("ranking", "words changed", "mutual", "mutual, all stories", "the copy finds its story")
    for name, options in {"default": {}, "divergence alone": {"overlap": 1}}.items():
        pairs = tm.match(model, like=[*originals["id"], *copies["id"]], top=1, **options)["pairs"]
        nearest = {pair["first"]["label"]: pair["second"]["label"] for pair in pairs}
        mutual = np.array([(nearest.get(one), nearest.get(copy)) == (copy, one) for one, copy in ends])
        found = np.array([key.get(nearest.get(copy)) == key[one] for one, copy in ends])
        for share in CHANGED:
            rates = mutual[(shares == share) & is_single], mutual[shares == share], found[shares == share]
            print_row(name, f"{share:.0%}", *(f"{rate.mean():.1%}" for rate in rates))


def by_products(shares):
    logs = np.log(shares)
    negentropies, right = (shares * logs).sum(axis=1), np.column_stack([-logs, -shares]).T
    return lambda rows: np.column_stack([shares[rows], logs[rows]]) @ right + negentropies


def by_scipy(shares):
    return lambda rows: (rel_entr(shares[rows, None], shares) + rel_entr(shares, shares[rows, None])).sum(2)


def peer_seconds(divergences, documents, chunk, chunks):
    def nearest(first):
        return np.argpartition(divergences(slice(first, first + chunk)), TOP, axis=1)[:, : TOP + 1].copy()

    firsts, began = range(0, documents, chunk)[:chunks], time.perf_counter()
    with threadpool_limits(1), ThreadPoolExecutor(THREADS) as pool:
        done = sum(map(len, pool.map(nearest, firsts)))
    return (time.perf_counter() - began) * documents / done


def scale(args):
    corpus = topical_corpus(args.work, args.documents, args.documents // 2, mean_words=150)
    counts, store = (args.work / f"match-{name}-{args.documents}.zarr" for name in ("counts", "model"))
    if not store.exists():
        run([*TENSORMILL, "ingest", "text", corpus, "-o", counts, "--overwrite"])
        brief = ["--lda-sweeps", 30, "--max-iter", 3]
        run([*TENSORMILL, "fit", "ctm", counts, "--rank", RANK, *brief, "-o", store])
    model = tm.open(store)
    print(f"\n{args.documents:,} documents, {model.data.input.nnz:,} nonzeros\n")
    print_header("work", "seconds", "peak GB")
    line = [*TENSORMILL, "match", store, "--threads", THREADS, "--quiet"]
    each = ["--each", "--top", TOP, "-o", args.work / "neighbours.parquet", "--overwrite"]
    run([*line, "--like", "d0"])  # Compiles the kernel, if need be.
    for name, flags in {"closest pairs": [], f"{TOP} neighbours of each": each}.items():
        seconds, _, peak, _ = watched([*line, *flags])
        print_row(f"{name}, whole process", f"{seconds:.1f}", f"{peak / 1e9:.2f}")
    shares = model.factors[1] @ correlation_transform(model.parts["correlation"])
    peers = {"NumPy products": (by_products, 128, 24), "SciPy rel_entr": (by_scipy, 2, 8)}
    for name, (method, *sample) in peers.items():
        print_row(
            f"{name}, divergences only", f"{peer_seconds(method(shares), len(shares), *sample):.0f}", ""
        )


def main():
    parser = arguments(__doc__)
    parser.add_argument("--only", choices=["planted", "scale"])
    parser.add_argument("--documents", type=int, default=100_000, help="of the generated corpus")
    parser.add_argument("--stories", type=int, help="use only this many of Reuters")
    parser.add_argument("--model", choices=["ctm", "lda"], default="ctm", help="for Reuters")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    args.work.mkdir(parents=True, exist_ok=True)
    print(machine(), "\n")
    for part in (planted, scale):
        if args.only in (None, part.__name__):
            part(args)


if __name__ == "__main__":
    main()
