"""DEDICOM at rank 10: a sweep against a CP sweep, and the time to an error against a plain SciPy ASALSAN."""

import time
import warnings

import numpy as np
import scipy.sparse
import scipy.sparse.linalg
from threadpoolctl import threadpool_limits

import tensormill as tm
from inputs import THREADS, arguments, machine, print_header, print_row, tns_pieces

RANK = 10


def newton_step(d, flow, gram, compressed):
    """For one slice's activity, with absolute eigenvalues and backtracking."""

    def error(d):
        mixer = d[:, None] * flow * d
        return np.vdot(gram @ mixer @ gram - 2 * compressed, mixer)

    p, q = flow * d, d[:, None] * flow
    z, w = (gram @ (q * d) @ gram - compressed) * flow, (gram @ q) * (p @ gram)
    values, vectors = np.linalg.eigh(z + z.T + gram * (p @ gram @ p.T + q.T @ gram @ q) + w + w.T)
    step = vectors @ (vectors.T @ (z + z.T) @ d / np.maximum(abs(values), 1e-9 * abs(values).max() + 1e-300))
    before = error(d)
    return next((d - step / 2**n for n in range(20) if error(d - step / 2**n) < before), d)


def scipy_asalsan(indices, values, shape, seed):
    """Yields the relative error after each sweep. With no seed it starts from the leading eigenvectors."""
    size, _, count = shape
    stacked = scipy.sparse.csr_array(
        (values, (indices[2] * size + indices[0], indices[1])), (count * size, size)
    )
    slices = [stacked[k * size : (k + 1) * size] for k in range(count)]
    total, activity, error = values @ values, np.ones((count, RANK)), np.inf
    if seed is None:
        summed = scipy.sparse.csr_array((values, indices[:2]), shape[:2])
        target = scipy.sparse.linalg.eigsh(summed + summed.T, RANK)[1]
    else:
        target = np.random.default_rng(seed).random((size, RANK))
    roles = target
    while True:
        for halvings in range(10):
            a, d = roles + (target - roles) / 2**halvings, activity
            gram, sent = a.T @ a, [x @ a for x in slices]
            compressed = np.array([a.T @ x_a for x_a in sent])
            outer = d[:, :, None] * d[:, None, :]
            system = sum(np.kron(h, h) for h in outer * gram)
            flow = np.linalg.solve(system, (outer * compressed).sum(axis=0).ravel()).reshape(RANK, RANK)
            d = np.array([newton_step(d_k, flow, gram, y) for d_k, y in zip(d, compressed, strict=True)])
            mixers = d[:, :, None] * flow * d[:, None, :]
            if (trial := total + np.vdot(gram @ mixers @ gram - 2 * compressed, mixers)) <= error:
                break
        roles, activity, error = a, d, trial
        yield (error / total) ** 0.5
        product = sum(x_a @ m.T + x.T @ (a @ m) for x, x_a, m in zip(slices, sent, mixers, strict=True))
        target = product @ np.linalg.pinv((mixers @ gram @ mixers.mT + mixers.mT @ gram @ mixers).sum(axis=0))


def scipy_curve(x, seed, sweeps):
    """(seconds, error) after each sweep. The entries are already in memory."""
    indices, values = x.to_coo()
    with threadpool_limits(THREADS):
        began, errors = time.perf_counter(), scipy_asalsan(tuple(indices.astype(int)), values, x.shape, seed)
        return np.array([(next(errors), time.perf_counter() - began)[::-1] for _ in range(sweeps)])


def own_curve(x, **options):
    """The same, counting from the call: loading, layout and the starts that lose are included."""
    seconds, began = [], time.perf_counter()
    with tm.listening(lambda stage, *_: stage == "fitting" and seconds.append(time.perf_counter() - began)):
        model = tm.dedicom(x, RANK, threads=THREADS, **options)
    return np.transpose([seconds, model.history["relative_error"]])


def seconds_to(error, curve):
    return curve[curve[:, 1] <= error, 0].min(initial=np.inf)


def stopped_at(error, x, seed):
    """Seconds of a default call with the least `max_iter` that reaches `error`. It limits each start."""
    for sweeps in (1, 2, 3, 4, 6, 8, 10, 12, 16, 20, 30, 50, 100):
        began = time.perf_counter()
        if tm.dedicom(x, RANK, threads=THREADS, seed=seed, max_iter=sweeps).relative_error <= error:
            return time.perf_counter() - began
    return np.inf


def race(x, args):
    """The errors are those that SciPy reaches from its better kind of start."""
    peer = [scipy_curve(x, seed, args.peer_sweeps) for seed in (None, 0)]
    single = [own_curve(x, seed=seed, starts=1) for seed in range(args.rounds)]
    default = [own_curve(x, seed=seed) for seed in range(args.rounds)]
    print_header(
        "relative error",
        "SciPy, s",
        "one start, s",
        "ratio",
        "default starts, s",
        "ratio",
        "with max_iter, s",
        "ratio",
    )
    for sweeps in (args.peer_sweeps // 10, args.peer_sweeps // 3, args.peer_sweeps):
        error = min(curve[max(sweeps, 1) - 1, 1] for curve in peer)
        theirs = min(seconds_to(error, curve) for curve in peer)
        ours = [np.median([seconds_to(error, curve) for curve in curves]) for curves in (single, default)]
        ours.append(np.median([stopped_at(error, x, seed) for seed in range(args.rounds)]))
        cells = (f"{n:.2f}" for seconds in ours for n in (seconds, theirs / seconds))
        print_row(f"{error:.5f}", f"{theirs:.2f}", *cells)


def sweep_row(name, x, sweeps, rounds):
    """Each side's best median over the rounds; in brackets its mean, in which retries and turns count."""
    fits = [(tm.cp, {}), (tm.dedicom, {"diagonal": "fit"}), (tm.dedicom, {"diagonal": "skip"})]
    options = {"starts": 1, "max_iter": sweeps, "tol": 0, "threads": THREADS}
    seconds = [
        [fit(x, RANK, **options, **extra).history["seconds"][1:] for fit, extra in fits]
        for _ in range(rounds)
    ]
    cp, *others = 1000 * np.min([np.median(seconds, axis=2), np.mean(seconds, axis=2)], axis=1).T
    cells = [cell for times in others for cell in (f"{times[0]:,.1f}", "{:.1f} ({:.1f})".format(*times / cp))]
    print_row(name, f"{x.nnz:,}", f"{cp[0]:,.1f}", *cells)


def enron(args):
    """Default fits at rank 4, from ten seeds."""
    x = tm.ingest_table(
        args.data / "graphs/enron/messages.csv.gz",
        args.work / "enron.zarr",
        modes="sender,recipient,time:month",
        same="sender,recipient",
        drop_self_loops=True,
        drop_repeats=True,
        weight="log",
        overwrite=True,
    )
    print_header("seed", "relative error", *(f"role {number}" for number in range(1, 5)))
    for seed in range(10):
        model = tm.dedicom(x, 4, seed=seed, threads=THREADS)
        leaders = model.labels[0][(-model.factors[0]).argsort(axis=0)[:2].T]
        names = (", ".join(label.partition("@")[0] for label in role) for role in leaders)
        print_row(seed, f"{model.relative_error:.5f}", *names)


def main():
    parser = arguments(__doc__)
    parser.add_argument("--people", type=int, default=1_000_000)
    parser.add_argument("--pieces", type=int, default=5, help="of the generated log, with 10 M messages each")
    parser.add_argument("--peer-sweeps", type=int, default=100)
    parser.add_argument("--enron", action="store_true", help="instead, fit Enron's roles from ten seeds")
    args = parser.parse_args()
    warnings.simplefilter("ignore", tm.TensormillWarning)
    args.work.mkdir(parents=True, exist_ok=True)
    if args.enron:
        enron(args)
        return
    files = sorted((args.data / "graphs/temporal").glob("sx-mathoverflow-*"))
    x = tm.ingest_table(
        files, args.work / "mathoverflow-months.zarr", modes="1,2,3:month", same="1,2", overwrite=True
    )
    print(machine(), "\n")
    print_header("tensor", "nonzeros", "CP, ms", "DEDICOM, ms", "ratio", "diagonal skipped, ms", "ratio")
    sweep_row("MathOverflow by month", x, 50, args.rounds + 1)
    if args.pieces:
        files = tns_pieces((args.people, args.people, 120), args.pieces, args)
        log = tm.ingest_tns(files, args.work / "people.zarr", same="1,2", overwrite=True)
        sweep_row(f"{log.shape[0]:,} people, 120 months", log, 12, 1)
    print()
    race(x, args)


if __name__ == "__main__":
    main()
