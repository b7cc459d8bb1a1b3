"""From a generated corpus of 158,492 documents and 332,386 terms to a rank-300 index, and queries of it."""

import json
import shutil
import statistics
import sys

from corpora import DOCUMENTS, TERMS, topical_corpus
from inputs import THREADS, arguments, machine, print_header, print_row
from processes import TENSORMILL, python, run, watched

QUERIES, MANY_QUERIES, QUERY_WORDS = 30, 1000, 5
TIMED_QUERIES = f"""
import json, sys, time, tensormill as tm
seconds, began, model = [], time.perf_counter(), tm.open(sys.argv[1])
for query in sys.argv[2:]:
    assert tm.search(model, query, threads={THREADS}).queries[0]["hits"][0]["snippet"]
    seconds.append(time.perf_counter() - began)
    began = time.perf_counter()
print(json.dumps(seconds))
"""
MANY = f"""
import json, sys, time, tensormill as tm
model, queries, seconds = tm.open(sys.argv[1]), open(sys.argv[2]).read().splitlines(), {{}}
for name, blend in {{"default": None, "BM25 alone": 0}}.items():
    model.search(queries, blend=blend, threads={THREADS})
    began = time.perf_counter()
    model.search(queries, blend=blend, threads={THREADS})
    seconds[name] = time.perf_counter() - began
print(json.dumps(seconds))
"""
PEER = f"""
import json, sys, time, bm25s, Stemmer
def tokens(texts, **options):
    return bm25s.tokenize(texts, stemmer=Stemmer.Stemmer("english"), show_progress=False, **options)
began, peer = time.perf_counter(), bm25s.BM25()
peer.index(tokens([json.loads(line)["text"] for line in open(sys.argv[1])]), show_progress=False)
seconds = {{"reading and indexing": time.perf_counter() - began}}
queries = open(sys.argv[2]).read().splitlines()
for peer.backend in ("numpy", "numba"):
    for _ in range(2):
        began = time.perf_counter()
        peer.retrieve(tokens(queries, return_ids=False), k=10, n_threads={THREADS}, show_progress=False)
        seconds[f"{MANY_QUERIES:,} queries, {{peer.backend}}"] = time.perf_counter() - began
print(json.dumps(seconds))
"""


def main():
    parser = arguments(__doc__)
    parser.add_argument("--documents", type=int, default=DOCUMENTS)
    parser.add_argument("--rank", type=int, default=300)
    args = parser.parse_args()
    corpus = topical_corpus(args.work, args.documents, min(TERMS, TERMS * args.documents // DOCUMENTS))
    counts, index = args.work / "lsi-counts.zarr", args.work / "lsi-index.zarr"
    common = ["--threads", THREADS, "--json", "--quiet"]
    print(machine(), f"\n{corpus.stat().st_size / 1e6:.0f} MB of text\n")
    print_header("step", "seconds", "peak GB")
    steps = {
        "ingest text": ["ingest", "text", corpus, "-o", counts],
        "fit svd": ["fit", "svd", counts, "--rank", args.rank, "-o", index],
    }
    for name, command in steps.items():
        shutil.rmtree(command[-1], ignore_errors=True)
        seconds, output, peak, _ = watched([*TENSORMILL, *command, *common])
        print_row(name, f"{seconds:.1f}", f"{peak / 1e9:.2f}")

    with corpus.open() as lines:
        texts = [json.loads(next(lines))["text"] for _ in range(MANY_QUERIES)]
    queries = [" ".join(text.split()[:QUERY_WORDS]) for text in texts]
    search = [*TENSORMILL, "search", index, *common]
    peak = watched([*search, queries[0]])[2]
    seconds = statistics.median(run([*search, query])[0] for query in queries[: args.rounds])
    print_row("a query, command line", f"{seconds:.2f}", f"{peak / 1e9:.2f}")
    times = json.loads(python(TIMED_QUERIES, index, *queries[:QUERIES])[1])
    print_row("Python: open and first query", f"{times[0]:.2f}", "")
    print_row("Python: a further query", f"{statistics.median(times[1:]):.3f}", "")
    (file := args.work / "lsi-queries.txt").write_text("\n".join(queries))
    for name, seconds in json.loads(python(MANY, index, file)[1]).items():
        print_row(f"Python: {MANY_QUERIES:,} queries, {name}", f"{seconds:.2f}", "")
    _, printed, peak, _ = watched([sys.executable, "-W", "ignore", "-c", PEER, corpus, file])
    for at, (name, seconds) in enumerate(json.loads(printed).items()):
        print_row(f"bm25s: {name}", f"{seconds:.2f}", "" if at else f"{peak / 1e9:.2f}")
    model = json.loads(output)
    print(f"\nterms x documents: {model['shape']}; {model['sweeps']} sweeps; converged: {model['converged']}")


if __name__ == "__main__":
    main()
