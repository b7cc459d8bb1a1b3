"""Seconds for a truncated SVD in float64, and its worst relative error against ARPACK's singular values."""

import gzip
import json
import time
import warnings

import numpy as np
import scipy.sparse
from scipy.sparse.linalg import svds
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.utils.extmath import randomized_svd
from threadpoolctl import threadpool_limits

import tensormill as tm
from inputs import THREADS, arguments, machine, print_header, print_row

TOLERANCE = 1e-6
"""Our default."""
RANKS = {"newsgroups": 200, "bibles": 240, "reuters": 100, "reuters-pairs": 150, "cranfield": 100}
_DOCUMENTS = {"newsgroups": "news20", "reuters": "news", "reuters-pairs": "news", "cranfield": "ir/cran"}


def matrix_of(case, data):
    """Terms x documents, in scikit-learn's sublinear tf-idf."""
    if case in _DOCUMENTS:
        with gzip.open(data / "text" / _DOCUMENTS[case] / "docs.jsonl.gz") as lines:
            texts = [json.loads(line)["text"] or "" for line in lines]
        longest = 2 if case.endswith("pairs") else 1
        return (
            TfidfVectorizer(min_df=2, sublinear_tf=True, ngram_range=(1, longest))
            .fit_transform(texts)
            .T.tocsr()
        )
    slices = []
    for file in sorted((data / "text/bible").glob("*.tsv.gz")):
        with gzip.open(file, "rt", encoding="utf-8") as lines:
            verses = [line.partition("\t")[2] for line in lines][1:]
        slices.append(TfidfVectorizer(token_pattern=r"\w+", sublinear_tf=True).fit_transform(verses).T)
    return scipy.sparse.vstack(slices, "csr")


def with_gensim(matrix, rank):
    from gensim.matutils import Sparse2Corpus
    from gensim.models import LsiModel

    terms = dict.fromkeys(range(matrix.shape[0]), "")
    return LsiModel(Sparse2Corpus(matrix), rank, terms, random_seed=0).projection.s


def with_workers(matrix, rank):
    return tm.svd(matrix, rank, workers=THREADS, threads=1).weights


METHODS = {
    "ARPACK": lambda matrix, rank: svds(matrix, rank, solver="arpack", tol=TOLERANCE, rng=0)[1],
    "PROPACK": lambda matrix, rank: svds(matrix, rank, solver="propack", tol=TOLERANCE, rng=0)[1],
    "scikit-learn": lambda matrix, rank: randomized_svd(matrix, rank, n_iter=5, random_state=0)[1],
    "gensim": with_gensim,
    "tensormill": lambda matrix, rank: tm.svd(matrix, rank, threads=THREADS).weights,
    "tensormill, 2 workers": with_workers,
}


def timed(method, matrix, rank, blas_threads):
    with threadpool_limits(blas_threads):
        began = time.perf_counter()
        values = METHODS[method](matrix, rank)
        return time.perf_counter() - began, np.sort(values)[::-1]


def main():
    parser = arguments(__doc__)
    parser.add_argument("--cases", nargs="+", default=list(RANKS), choices=RANKS)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    print(machine(), "\n")
    print_header("matrix", "nonzeros", "rank", *METHODS, "faster exact peer / tensormill")
    for case in args.cases:
        matrix, rank = matrix_of(case, args.data), RANKS[case]
        tm.svd(matrix, rank, max_iter=1)  # Loads the kernels.
        seconds, values = {method: [] for method in METHODS}, {}
        for turn in range(args.rounds):
            for method in METHODS:
                # SciPy's solvers may be faster with one BLAS thread, so the rounds alternate.
                blas_threads = 1 if turn % 2 and method.endswith("PACK") else THREADS
                elapsed, values[method] = timed(method, matrix, rank, blas_threads)
                seconds[method].append(elapsed)
        best = {method: min(times) for method, times in seconds.items()}
        errors = {method: np.abs(found / values["ARPACK"] - 1).max() for method, found in values.items()}
        notes = {method: "" if method == "ARPACK" else f" ({errors[method]:.0e})" for method in METHODS}
        cells = [f"{best[method]:.2f}{notes[method]}" for method in METHODS]
        ratio = min(best["ARPACK"], best["PROPACK"]) / best["tensormill"]
        print_row(case, f"{matrix.nnz / 1e6:.2f} M", rank, *cells, f"{ratio:.1f}")


if __name__ == "__main__":
    main()
