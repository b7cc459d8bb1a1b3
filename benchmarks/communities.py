"""NMI of `communities` at its defaults, of spectral clustering of the summed views, and of LMF.

LMF is Linked Matrix Factorization (Tang, Lu and Dhillon 2009): every view is P L_v P' with one P, fitted by
L-BFGS from the summed views' eigenvectors, and k-means groups the rows of P at unit length. It gets the
best of a few widths and two scalings of the views, judged by the labels themselves.
"""

import warnings

import numpy as np
import polars as pl
from scipy.optimize import minimize
from scipy.sparse import coo_array, csr_array
from scipy.sparse.linalg import eigsh
from sklearn.cluster import KMeans, SpectralClustering
from sklearn.preprocessing import normalize

import tensormill as tm
from inputs import THREADS, arguments, print_header, print_row
from tensormill.analysis.known_groups import nmi

REAL = {"aucs": 8, "lazega": 3, "aminer": 4, "acm": 3}
NODES, BLOCKS, DEGREE = 800, 4, 7
PLANTED = ["equal sizes", "unequal sizes", "skewed degrees", "partial views", "dense noise", "sparse noise"]


def real(folder):
    """The views, labels and features of every node, those without edges too."""
    known, edges = (pl.read_csv(folder / name, infer_schema=False) for name in ("labels.csv", "edges.csv.gz"))
    rows = {node: row for row, node in enumerate(known["node"])}
    views = []
    for _, pairs in sorted(edges.partition_by("view", as_dict=True).items()):
        ends = [pairs[end].replace_strict(rows).to_numpy() for end in ("source", "target")]
        views.append(csr_array((np.ones(len(pairs)), ends), shape=(len(rows),) * 2))
    features = None
    if (file := folder / "features.csv.gz").exists():
        node, feature, value = pl.read_csv(file).to_numpy().T
        features = coo_array((value, (node, feature)), shape=(len(rows), feature.max() + 1))
    return views, known["label"].fill_null("").to_numpy(), features


def planted(kind, seed):
    """Three views of a block model in which an edge is five times as likely within a block; and any noise."""
    generator = np.random.default_rng([seed, PLANTED.index(kind)])
    blocks = generator.choice(BLOCKS, NODES, p=[0.5, 0.27, 0.15, 0.08] if kind == "unequal sizes" else None)
    activity = np.minimum(1 + generator.pareto(1.8, NODES) * (kind == "skewed degrees"), 30)

    def view(contrast, degree):
        rates = (1 + np.diag(contrast))[blocks][:, blocks] * np.outer(activity, activity)
        return csr_array(
            np.triu(generator.random(rates.shape) < rates * degree / rates.sum(1).mean(), 1) * 1.0
        )

    two_of_four = [9 * np.isin(range(BLOCKS), [at, at + 1]) for at in range(3)]
    views = [view(rates if kind == "partial views" else np.full(BLOCKS, 4), DEGREE) for rates in two_of_four]
    if "noise" in kind:
        views.append(view(np.zeros(BLOCKS), 40 if kind == "dense noise" else 2))
    return views, blocks.astype(str), None


def spectral(views, rank, seed):
    summed = sum(views)
    summed.indices, summed.indptr = summed.indices.astype(np.int32), summed.indptr.astype(np.int32)
    solver = "lobpcg" if summed.shape[0] > 1000 else "arpack"  # ARPACK stalls on graphs of many pieces.
    return SpectralClustering(
        rank, affinity="precomputed", eigen_solver=solver, random_state=seed
    ).fit_predict(summed)


def linked(views, rank, width, ridge=1e-3):
    def cost(flat):
        """With each L_v at its best for this P."""
        p = flat.reshape(-1, width)
        gram = p.T @ p
        values, vectors = np.linalg.eigh(gram)
        total, slope = ridge * flat @ flat, 2 * ridge * p
        for view in views:
            core = p.T @ (product := view @ p)
            link = vectors @ (vectors.T @ core @ vectors / (np.outer(values, values) + ridge)) @ vectors.T
            total -= np.vdot(link, core)
            slope += 4 * (p @ link @ gram - product) @ link
        return total, slope.ravel()

    start = eigsh(sum(views), width, which="LA", v0=np.ones(views[0].shape[0]), tol=1e-4)[1]
    found = minimize(cost, start.ravel(), jac=True, method="L-BFGS-B", options={"maxiter": 40}).x
    return KMeans(rank, n_init=10, random_state=0).fit_predict(normalize(found.reshape(-1, width)))


def peers(views, labels, rank):
    views, known = [view + view.T for view in views], labels != ""
    norms = np.array([np.linalg.norm(view.data) for view in views])
    scalings = [
        [view / norm for view, norm in zip(views, by, strict=True)] for by in (norms, norms * 0 + norms.max())
    ]
    tried = [linked(scaled, rank, width) for scaled in scalings for width in (rank, 3 * rank)]
    scores = [nmi(found[known], labels[known]) for found in (spectral(views, rank, 0), *tried)]
    return scores[0], max(scores[1:])


def ours(views, labels, rank, seed, features=None):
    model = tm.communities(views, rank, labels=labels, features=features, seed=seed, threads=THREADS)
    return model.scores["nmi"], model.factors[1][-1].mean()


def spread(scores):
    return f"{np.median(scores):.3f} ({min(scores):.3f} to {max(scores):.3f})"


def main():
    parser = arguments(__doc__)
    parser.add_argument("--small", action="store_true", help="leave out ACM and AMiner")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    seeds = range(args.rounds)
    print_header("graph", "communities", "with features", "spectral", "LMF")
    for name, rank in list(REAL.items())[: 2 if args.small else None]:
        views, labels, features = real(args.data / "graphs/multiview" / name)
        found = [
            spread([ours(views, labels, rank, seed, side)[0] for seed in seeds])
            for side in ([None] if features is None else [None, features])
        ]
        print_row(name, *[*found, ""][:2], *(f"{score:.3f}" for score in peers(views, labels, rank)))
    print()
    print_header("planted", "communities", "spectral", "LMF", "influence of the noise")
    for kind in PLANTED:
        graphs = [planted(kind, seed)[:2] for seed in seeds]
        scores, noise = zip(*(ours(*graph, BLOCKS, 0) for graph in graphs), strict=True)
        others = np.median([peers(*graph, BLOCKS) for graph in graphs], axis=0)
        print_row(
            kind,
            spread(scores),
            *(f"{score:.3f}" for score in others),
            f"{max(noise):.3f}" if "noise" in kind else "",
        )


if __name__ == "__main__":
    main()
