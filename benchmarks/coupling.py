"""Held-out RMSE on UCLAF's logged counts, by completion with and without its four side matrices."""

import warnings

import numpy as np

import tensormill as tm
from inputs import THREADS, arguments, print_header, print_row

SIDES = ["user-user", "user-location", "location-feature", "activity-activity"]
CASES = [(2, 0.3), (5, 0.3), (5, 0.8)]
WEIGHTS = [1, 0.1]


def main():
    parser = arguments(__doc__)
    parser.add_argument("--small", action="store_true", help="only the first case")
    args = parser.parse_args()
    warnings.simplefilter("ignore", tm.TensormillWarning)
    folder = args.data / "tensors/uclaf"
    x = tm.ingest_tns(
        folder / "user-location-activity.tns.gz",
        args.work / "uclaf.zarr",
        modes="user,location,activity",
        shape="164,168,5",
        weight="log1p",
        overwrite=True,
    )
    sides = [
        tm.ingest_matrix(
            folder / f"{name}.csv.gz",
            args.work / f"{name}.zarr",
            modes=[name.partition("-")[0], name],
            header=False,
            label_column=0,
            weight="log1p" if name == "user-location" else "none",
            # Its first column only numbers the rows, and would outweigh the others.
            normalize=name if name == "location-feature" else None,
            overwrite=True,
        )
        for name in SIDES
    ]
    fits = {"CP": (tm.cp, {})}
    fits |= {
        f"coupled, weight {weight}": (tm.cmtf, {"side": sides, "side_weights": weight}) for weight in WEIGHTS
    }
    fits["without user-location"] = (tm.cmtf, {"side": [sides[0], *sides[2:]]})
    print_header("rank", "held out", "the mean", *fits)
    for rank, share in CASES[: 1 if args.small else None]:
        shared = {
            "complete": True,
            "holdout": share,
            "nonnegative": True,
            "max_iter": 100,
            "threads": THREADS,
        }
        found = [
            [tm.info(fit(x, rank, seed=seed, **shared, **extra)) for seed in range(args.rounds)]
            for fit, extra in fits.values()
        ]
        errors = [
            [facts["baseline_rmse"] for facts in found[0]],
            *([facts["held_out_rmse"] for facts in row] for row in found),
        ]
        print_row(rank, f"{share:.0%}", *(f"{np.mean(rmse):.3f} ± {np.std(rmse):.3f}" for rmse in errors))


if __name__ == "__main__":
    main()
