"""PARAFAC2: a sweep against plain SciPy, the memory from text to model, and the time to TensorLy's error.

Unset OPENBLAS_CORETYPE and OPENBLAS_L2_SIZE first, since they slow the peers' NumPy.
"""

import json
import statistics
import time
import warnings

import numpy as np
import scipy.sparse
from tensorly.decomposition import parafac2
from threadpoolctl import threadpool_limits

import tensormill as tm
from inputs import THREADS, arguments, machine, print_header, print_row, zipf
from processes import TENSORMILL, watched

LANGUAGES = ["en", "es", "ru", "ar", "fr"]
PARTS = ["memory", "sweep", "huge", "many"]


def ingest_line(args):
    files = [f"--parallel={code}={args.data}/text/bible/{code}.tsv.gz" for code in LANGUAGES]
    plain = ["--no-stem", "--no-stop-words", "--overwrite", "--threads", THREADS]
    return [*TENSORMILL, "ingest", "text", *files, *plain, "-o", args.work / "bibles.zarr"]


def bible_slices(args):
    """Term x verse, as log(1 + count) times idf."""
    if not (args.work / "bibles.zarr").exists():
        watched(ingest_line(args))
    slices = tm.open(args.work / "bibles.zarr").to_slices()
    idfs = [np.log(x.shape[1] / np.diff(x.indptr)) for x in slices]
    return [scipy.sparse.diags_array(idf) @ x.log1p() for x, idf in zip(slices, idfs, strict=True)]


def memory(args):
    fit = ["fit", "parafac2", args.work / "bibles.zarr", "--rank", args.rank, "--threads", THREADS]
    output = ["--max-iter", 8, "--tol", 0, "--overwrite", "--json", "-o", args.work / "bibles-model.zarr"]
    print_header("step", "shape", "seconds", "peak GB")
    for name, line in (("ingest", [*ingest_line(args), "--json"]), ("fit", [*TENSORMILL, *fit, *output])):
        seconds, text, peak, _ = watched(line)
        print_row(name, json.loads(text)["shape"], f"{seconds:.1f}", f"{peak / 1e9:.2f}")


def polar_by_svd(matrix):
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    return left @ right


def polar_by_gram(matrix):
    squares, vectors = np.linalg.eigh(matrix.T @ matrix)
    return matrix @ (vectors / np.sqrt(squares) @ vectors.T)


def scipy_sweep(slices, h, v, w, polar):
    """Never forms a dense slice or U_k'X_k, and reads the nonzeros twice."""
    bases, projected = [], []
    for x, weights in zip(slices, w, strict=True):
        product = x @ v
        bases.append(polar(product @ (h * weights).T))
        projected.append(bases[-1].T @ product)
    v_gram = v.T @ v
    w = np.einsum("ir,kir->kr", h, projected) @ np.linalg.inv(h.T @ h * v_gram)
    h = np.einsum("kir,kr->ir", projected, w) @ np.linalg.inv(w.T @ w * v_gram)
    product = sum(x.T @ (u @ (h * weights)) for x, u, weights in zip(slices, bases, w, strict=True))
    return h, product @ np.linalg.inv(h.T @ h * (w.T @ w)), w


def timed(function, *args, **options):
    began = time.perf_counter()
    return function(*args, **options), time.perf_counter() - began


def sweep(args):
    slices = bible_slices(args)
    x, times = tm.tensor(slices), {"tensormill": [], polar_by_gram: [], polar_by_svd: []}
    for _ in range(args.rounds):
        model = tm.parafac2(x, args.rank, max_iter=8, tol=0, threads=THREADS)
        times["tensormill"].append(np.median(model.history["seconds"][2:]))
        state = model.parts["h"], model.factors[1], model.factors[2] * model.weights
        del model
        for polar in (polar_by_gram, polar_by_svd):
            times[polar].append(timed(scipy_sweep, slices, *state, polar)[1])
    ours, *theirs = map(statistics.median, times.values())
    print_header("rank", "tensormill, s", "SciPy, polar by Gram matrix", "SciPy, polar by SVD", "ratios")
    ratios = ", ".join(f"{seconds / ours:.1f}" for seconds in theirs)
    print_row(args.rank, *(f"{seconds:.2f}" for seconds in (ours, *theirs)), ratios)


def first_verses(args):
    """As many verses as fill the given memory when dense, with the terms that they use."""
    slices, verses = bible_slices(args), 31_000
    while True:
        cut = [x[:, :verses] for x in slices]
        cut = [x[np.diff(x.indptr) > 0] for x in cut]
        if sum(x.shape[0] for x in cut) * verses * 8 <= args.gigabytes * 1e9:
            return cut
        verses = int(0.95 * verses)


def histories(args):
    """10 to 20 visits a patient, each with six codes from one of the patient's three conditions."""
    generator = np.random.default_rng(0)
    heights = generator.integers(10, 21, args.slices)
    rows, codes = heights.sum(), int(args.gigabytes * 1e9 / 8 / heights.sum())
    conditions = generator.integers(0, 10, (args.slices, 3))
    topics = conditions[np.repeat(np.arange(args.slices), heights), generator.integers(0, 3, rows)]
    columns = (np.repeat(topics, 6) * (codes // 10) + zipf(generator, codes, 6 * rows)) % codes
    stack = scipy.sparse.csr_array((np.ones(6 * rows), (np.arange(6 * rows) // 6, columns)), (rows, codes))
    return [stack[end - height : end] for end, height in zip(heights.cumsum(), heights, strict=True)]


def race(slices, rank, iterations):
    """tensormill's time is that of a whole call, from the list of matrices, with just enough sweeps."""
    errors = tm.parafac2(slices, rank, max_iter=4 * iterations, threads=THREADS).history["relative_error"]
    dense = [x.toarray() for x in slices]
    print(f"{len(slices):,} slices, {sum(map(len, dense)):,} x {dense[0].shape[1]:,}, rank {rank}\n")
    print_header("TensorLy's start", "iterations", "error", "seconds", "sweeps to it", "seconds", "ratio")
    for init in ("random", "svd"):
        options = {"n_iter_max": iterations, "init": init, "random_state": 0, "return_errors": True}
        (_, reached), theirs = timed(parafac2, dense, rank, **options)
        row = [init, len(reached), f"{reached[-1]:.5f}", f"{theirs:.1f}"]
        if errors.min() > reached[-1]:
            print_row(*row, f"not in {len(errors)}: {errors.min():.5f}", "", "")
            continue
        sweeps = int((errors <= reached[-1]).argmax()) + 1
        _, ours = timed(tm.parafac2, slices, rank, max_iter=sweeps, tol=0, threads=THREADS)
        print_row(*row, sweeps, f"{ours:.2f}", f"{theirs / ours:.1f}")


def main():
    parser = arguments(__doc__)
    parser.add_argument("--parts", nargs="+", default=PARTS, choices=PARTS)
    parser.add_argument("--rank", type=int, default=240, help="on the whole Bibles")
    parser.add_argument("--gigabytes", type=float, default=2, help="of the dense slices that TensorLy gets")
    parser.add_argument("--slices", type=int, default=100_000)
    parser.add_argument("--iterations", type=int, nargs=2, default=[10, 3], help="TensorLy's: huge, many")
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore", tm.TensormillWarning)
    parts = {
        "memory": memory,
        "sweep": sweep,
        "huge": lambda args: race(first_verses(args), 50, args.iterations[0]),
        "many": lambda args: race(histories(args), 10, args.iterations[1]),
    }
    print(machine())
    with threadpool_limits(THREADS):
        for name in args.parts:
            print()
            parts[name](args)


if __name__ == "__main__":
    main()
