"""All-pairs Granger tests beside statsmodels, the two membership steps, and the memory of a large fit.

Unset OPENBLAS_CORETYPE and OPENBLAS_L2_SIZE first, since they slow the peer's NumPy.
"""

import contextlib
import io
import itertools
import time
import warnings

from statsmodels.tsa.stattools import grangercausalitytests

import tensormill as tm
from inputs import THREADS, arguments, machine, print_header, print_row
from planted_series import Case, generate
from processes import TENSORMILL, watched
from tensormill.analysis.known_groups import accuracy

LAGS, PEER_SECONDS = 2, 5


def fastest(rounds, *args, **options):
    """Seconds and the model, after a run that loads the kernels."""
    timed = []
    for _ in range(rounds + 1):
        began = time.perf_counter()
        model = tm.granger(*args, threads=THREADS, **options)
        timed.append((time.perf_counter() - began, model))
    return min(timed[1:], key=lambda run: run[0])


def all_pairs(series, rounds):
    """Ours is a whole fit. The peer tests pairs for a few seconds, and each pair takes it as long.

    The peer does not detrend, so F is compared with that of a second fit, which does not either.
    """
    values = generate(Case(series, 4, 500, 0.03), 0)[0].data
    ours, _ = fastest(rounds, values, lags=LAGS, max_causes=series)
    model = tm.granger(values, lags=LAGS, fdr=1, max_causes=series, detrend=False)
    found = dict(zip(map(tuple, model.parts["edges"].tolist()), model.parts["edge_f"], strict=True))
    began, differences = time.perf_counter(), []
    for cause, effect in itertools.permutations(range(series), 2):
        with contextlib.redirect_stdout(io.StringIO()):
            f = grangercausalitytests(values[[effect, cause]].T, [LAGS])[LAGS][0]["ssr_ftest"][0]
        differences.append(abs(found[cause, effect] - f))
        if (spent := time.perf_counter() - began) > PEER_SECONDS:
            break
    theirs = spent / len(differences) * len(found)
    print_header("pairs", "tensormill", "statsmodels", "from pairs", "ratio", "largest difference of F")
    figures = f"{ours:.3f}", f"{theirs:.1f}", len(differences), f"{theirs / ours:.0f}"
    print_row(f"{len(found):,}", *figures, f"{max(differences):.0e}")


def membership_steps(series, rounds):
    """The decomposition is the sweeps. The tests and the start before them are the same for both methods."""
    print_header("points", "across", "method", "whole fit", "decomposition", "sweeps", "accuracy")
    for points, across in ((1000, 0.03), (300, 0.08), (150, 0.05)):
        values, truth, _ = generate(Case(series, 10, points, across), 0)
        x, times = tm.tensor(values.data), []
        for method in ("mwis", "newton"):
            seconds, model = fastest(rounds, x, 10, method=method, lags=1)
            times.append((seconds, model.history["seconds"].sum()))
            score = f"{100 * accuracy(model.assignment, truth):.1f}"
            print_row(
                points,
                across,
                method,
                *(f"{seconds:.3f}" for seconds in times[-1]),
                len(model.history),
                score,
            )
        ratios = (f"{newton / mwis:.1f}" for mwis, newton in zip(*times, strict=True))
        print_row(points, across, "ratio", *ratios, "", "")


def large_fit(series, folder):
    case = Case(series, 20, 1000, 10 / series, inside=min(0.5, 600 / series))
    values, truth, _ = generate(case, 0)
    tensor, model = folder / "series.zarr", folder / "granger.zarr"
    tm.tensor(values.data).save(tensor, overwrite=True)
    options = ["--rank", case.clusters, "--threads", THREADS, "--overwrite", "-o", model]
    seconds, _, peak, _ = watched([*TENSORMILL, "fit", "granger", tensor, *options])
    print_header("series", "points", "seconds", "peak GB", "accuracy")
    score = f"{100 * accuracy(tm.open(model).assignment, truth):.1f}"
    print_row(f"{series:,}", f"{case.points:,}", f"{seconds:.1f}", f"{peak / 1e9:.2f}", score)


def main():
    parser = arguments(__doc__)
    parser.add_argument("--small", action="store_true", help="a tenth of the series, to see that it runs")
    parser.set_defaults(rounds=1)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    divisor = 10 if args.small else 1
    print(machine(), "\n")
    all_pairs(200 // divisor, args.rounds)
    print()
    membership_steps(1000 // divisor, args.rounds)
    print()
    large_fit(10_000 // divisor, args.work)


if __name__ == "__main__":
    main()
