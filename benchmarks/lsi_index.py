"""From a generated corpus of 158,492 documents and 332,386 terms to a rank-300 index, and one query of it."""

import json
import shutil
import statistics

from corpora import DOCUMENTS, TERMS, topical_corpus
from inputs import THREADS, arguments, machine, print_header, print_row
from processes import TENSORMILL, python, run, watched

QUERIES, QUERY_WORDS = 30, 5
TIMED_QUERIES = f"""
import json, sys, time, tensormill as tm
seconds, began, model = [], time.perf_counter(), tm.open(sys.argv[1])
for query in 2 * sys.argv[2:]:
    assert model.search([query], threads={THREADS})[0]
    seconds.append(time.perf_counter() - began)
    began = time.perf_counter()
print(json.dumps(seconds))
"""


def main():
    parser = arguments(__doc__)
    parser.add_argument("--share", type=float, default=1, help="of the documents and terms, for a trial")
    parser.add_argument("--rank", type=int, default=300)
    args = parser.parse_args()
    corpus = topical_corpus(args.work, int(DOCUMENTS * args.share), int(TERMS * args.share))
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
        texts = [json.loads(next(lines))["text"] for _ in range(QUERIES)]
    queries = [" ".join(text.split()[:QUERY_WORDS]) for text in texts]
    search = [*TENSORMILL, "search", index, *common]
    peak = watched([*search, queries[0]])[2]
    seconds = statistics.median(run([*search, query])[0] for query in queries[: args.rounds])
    print_row("a query, command line", f"{seconds:.2f}", f"{peak / 1e9:.2f}")
    times = json.loads(python(TIMED_QUERIES, index, *queries)[1])
    print_row("Python: open and first query", f"{times[0]:.2f}", "")
    print_row("Python: a further query", f"{statistics.median(times[1:QUERIES]):.3f}", "")
    print_row("Python: a repeated query", f"{statistics.median(times[QUERIES:]):.3f}", "")
    model = json.loads(output)
    print(f"\nterms x documents: {model['shape']}; {model['sweeps']} sweeps; converged: {model['converged']}")


if __name__ == "__main__":
    main()
