"""NMI of `communities` at its defaults, of two kinds of spectral clustering of the summed views, and of LMF.

Plain spectral clustering is scikit-learn's. The regularised kind adds the mean degree to each degree, and
runs k-means on the eigenvectors' rows at unit length (Qin and Rohe 2013).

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
from planted_graphs import PLANTED, generate
from tensormill.analysis.known_groups import nmi

TUNED = {"aucs": 8, "lazega": 3, "aminer": 4, "acm": 3, "cora": 7}
REAL = TUNED | {"olympics": 28, "imdb": 3, "email-eu-core": 42, "polblogs": 2}
COLUMNS = "communities", "agreement", "plain spectral", "regularised spectral"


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


def spectral(views, rank, seed):
    summed = sum(views)
    summed.indices, summed.indptr = summed.indices.astype(np.int32), summed.indptr.astype(np.int32)
    solver = "lobpcg" if summed.shape[0] > 1000 else "arpack"  # ARPACK stalls on graphs of many pieces.
    return SpectralClustering(
        rank, affinity="precomputed", eigen_solver=solver, random_state=seed
    ).fit_predict(summed)


def regularised(views, rank, seed):
    summed = sum(views)
    degrees = summed.sum(axis=1)
    scales = (degrees + degrees.mean()) ** -0.5
    start = np.random.default_rng(seed).random(len(degrees))
    vectors = eigsh((summed * scales * scales[:, None]).tocsr(), rank, which="LA", v0=start, tol=1e-6)[1]
    return KMeans(rank, n_init=10, random_state=seed).fit_predict(normalize(vectors * (degrees > 0)[:, None]))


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


def undirected(views):
    return [view.maximum(view.T).tocsr() for view in views]


def score(found, labels):
    return nmi(found[labels != ""], labels[labels != ""])


def baselines(views, labels, rank, seed):
    return [score(method(undirected(views), rank, seed), labels) for method in (spectral, regularised)]


def best_linked(views, labels, rank):
    views = undirected(views)
    norms = np.array([np.linalg.norm(view.data) for view in views])
    scalings = [
        [view / norm for view, norm in zip(views, by, strict=True)] for by in (norms, norms * 0 + norms.max())
    ]
    return max(
        score(linked(scaled, rank, width), labels) for scaled in scalings for width in (rank, 3 * rank)
    )


def ours(views, labels, rank, seed, features=None):
    model = tm.communities(views, rank, labels=labels, features=features, seed=seed, threads=THREADS)
    return model.scores["nmi"], tm.info(model)["stability"]["agreement"]


def spread(scores):
    return f"{np.median(scores):.3f} ({min(scores):.3f} to {max(scores):.3f})"


def compared(runs):
    """The cells of COLUMNS, for runs of (views, labels, rank, seed)."""
    scores, agreements = zip(*(ours(*run) for run in runs), strict=True)
    others = np.median([baselines(*run) for run in runs], axis=0)
    return spread(scores), f"{np.median(agreements):.2f}", *(f"{other:.3f}" for other in others)


def real_graphs(folder, names, seeds):
    print_header("graph", *COLUMNS, "LMF", "with features")
    for name in names:
        (views, labels, features), rank = real(folder / name), REAL[name]
        helped = (
            "" if features is None else spread([ours(views, labels, rank, s, features)[0] for s in seeds])
        )
        cells = compared([(views, labels, rank, seed) for seed in seeds])
        print_row(name, *cells, f"{best_linked(views, labels, rank):.3f}", helped)
        if not (is_tied := sum(undirected(views)).sum(axis=1) > 0).all():
            labels = np.where(is_tied, labels, "")
            cells = compared([(views, labels, rank, seed) for seed in seeds])
            print_row(f"{name}, nodes with an edge", *cells, "", "")


def planted_graphs(kinds, seeds):
    print_header("planted", *COLUMNS)
    for kind in kinds:
        graphs = [generate(kind, seed) for seed in seeds]
        print_row(
            kind, *compared([(views, groups.astype(str), groups.max() + 1, 0) for views, groups in graphs])
        )


def chosen_ranks(folder, names, kinds, seeds):
    print_header("graph", "groups", "chosen rank (NMI)")
    cases = {name: [real(folder / name)[:2]] for name in names}
    cases |= {kind: [generate(kind, seed) for seed in seeds] for kind in kinds}
    for name, graphs in cases.items():
        models = [tm.communities(views, "auto", labels=labels, threads=THREADS) for views, labels in graphs]
        cells = (f"{model.rank} ({model.scores['nmi']:.2f})" for model in models)
        print_row(name, REAL.get(name) or models[0].scores["groups"], ", ".join(cells))


def main():
    parser = arguments(__doc__)
    parser.add_argument("--only", choices=["real", "planted", "ranks"])
    parser.add_argument("--small", action="store_true", help="two graphs of each sort, to see that it runs")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    seeds, folder = range(args.rounds), args.data / "graphs/multiview"
    names, kinds = (list(cases)[: 2 if args.small else None] for cases in (REAL, PLANTED))
    if args.only in (None, "real"):
        real_graphs(folder, names, seeds)
    if args.only in (None, "planted"):
        planted_graphs(kinds, seeds)
    if args.only in (None, "ranks"):
        chosen_ranks(folder, names, kinds, seeds)


if __name__ == "__main__":
    main()
