"""Seconds and peak memory from text to counts of terms, as whole processes, against CountVectorizer.

tensormill also stems, drops stop words and writes a store. The peer does none of that.
"""

import shutil
import statistics
import sys

from corpora import DOCUMENTS, TERMS, as_folder, repeated_corpus, topical_corpus
from inputs import THREADS, arguments, machine, print_header, print_row
from processes import TENSORMILL, watched

PEER = """
import json, os, sys
from sklearn.feature_extraction.text import CountVectorizer
if os.path.isdir(source := sys.argv[1]):
    counts = CountVectorizer(input="filename").fit_transform(file.path for file in os.scandir(source))
else:
    counts = CountVectorizer().fit_transform(json.loads(line)["text"] for line in open(source, "rb"))
print(counts.shape[0])
"""


def main():
    parser = arguments(__doc__)
    parser.add_argument("--scale", type=float, default=1.0, help="of the sizes; 1 is about 300 MB")
    parser.set_defaults(rounds=2)
    args = parser.parse_args()
    files = [
        ("topical Zipf", topical_corpus(args.work, int(DOCUMENTS * scale), int(TERMS * scale**0.5)))
        for scale in (args.scale / 4, args.scale)
    ]
    files.append(("the first, a file a document", as_folder(files[0][1])))
    if args.data:
        files.append(("news, repeated", repeated_corpus(args.work, args.data, int(300 * args.scale))))
    print(machine(), "\n")
    print_header("corpus", "MB", "tensormill, s", "peak MB", "CountVectorizer, s", "peak MB", "speed-up")
    for name, file in files:
        store, rounds = args.work / "text.zarr", []
        for _ in range(args.rounds):
            shutil.rmtree(store, ignore_errors=True)
            ours = watched([*TENSORMILL, "ingest", "text", file, "--threads", THREADS, "-o", store])
            theirs = watched([sys.executable, "-c", PEER, file])
            assert f" x {int(theirs[1]):,} " in ours[1], "the two disagree on the number of documents"
            rounds.append([ours[0], ours[2] / 1e6, theirs[0], theirs[2] / 1e6])
        seconds, peak, peer_seconds, peer_peak = map(statistics.median, zip(*rounds, strict=True))
        cells = f"{seconds:.1f}", round(peak), f"{peer_seconds:.1f}", round(peer_peak)
        size = sum(path.stat().st_size for path in (file.iterdir() if file.is_dir() else [file]))
        print_row(name, round(size / 1e6), *cells, f"{peer_seconds / seconds:.1f}")


if __name__ == "__main__":
    main()
