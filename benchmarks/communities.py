"""NMI of `communities` at its defaults, of two kinds of spectral clustering of the summed views, and of LMF.

Plain spectral clustering is scikit-learn's. The regularised kind adds the mean degree to each degree, and
runs k-means on the eigenvectors' rows at unit length (Qin and Rohe 2013).

LMF is Linked Matrix Factorization (Tang, Lu and Dhillon 2009): every view is P L_v P' with one P, fitted by
L-BFGS from the summed views' eigenvectors, and k-means groups the rows of P at unit length. It gets the
best of a few widths and two scalings of the views, judged by the labels themselves.
"""

import warnings

import networkx as nx
import numpy as np
import polars as pl
from scipy.optimize import minimize
from scipy.sparse import coo_array, csr_array
from scipy.sparse.linalg import eigsh
from sklearn import datasets
from sklearn.cluster import KMeans, SpectralClustering
from sklearn.preprocessing import normalize, scale

import tensormill as tm
from inputs import THREADS, arguments, print_header, print_row
from planted_graphs import PLANTED, generate, nearest_neighbours
from tensormill.analysis.known_groups import nmi
from tensormill.models.communities.stability import stability_of

TUNED = {"aucs": 8, "lazega": 3, "aminer": 4, "acm": 3, "cora": 7}
REAL = TUNED | {"olympics": 28, "imdb": 3, "email-eu-core": 42, "polblogs": 2}
COLUMNS = "communities", "plain spectral", "regularised spectral", "agreement"
TABLES = "real", "bundled", "planted", "features", "linked", "ranks"
_FIRST_DRAW = 100
"""Settings were chosen on lower draws of the planted graphs."""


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


def baselines(views, labels, rank, seed, is_placed=True):
    """Nodes that are not to be placed make one more group, as the umbrella of `communities` does."""
    found = (method(undirected(views), rank, seed) for method in (spectral, regularised))
    return [score(np.where(is_placed, groups, rank), labels) for groups in found]


def best_linked(views, labels, rank):
    views = undirected(views)
    norms = np.array([np.linalg.norm(view.data) for view in views])
    scalings = [
        [view / norm for view, norm in zip(views, by, strict=True)] for by in (norms, norms * 0 + norms.max())
    ]
    return max(
        score(linked(scaled, rank, width), labels) for scaled in scalings for width in (rank, 3 * rank)
    )


def fitted(views, labels, rank, seed, features=None):
    return tm.communities(views, rank, labels=labels, features=features, seed=seed, threads=THREADS)


def spread(scores):
    return f"{np.median(scores):.3f} ({min(scores):.3f} to {max(scores):.3f})"


def compared(models, runs):
    """The cells of COLUMNS, for models and their runs, which are arguments of `baselines`."""
    scores = [score(model.assignment, run[1]) for model, run in zip(models, runs, strict=True)]
    others = np.median([baselines(*run) for run in runs], axis=0)
    agreement = np.median([tm.info(model)["stability"]["agreement"] for model in models])
    return spread(scores), *(f"{other:.3f}" for other in others), f"{agreement:.2f}"


def labelled_graphs(graphs, seeds):
    """The last column is what the stated agreement should foretell: that with whole fits from other seeds."""
    print_header("graph", *COLUMNS, "between seeds")
    for name, (views, labels, rank) in graphs:
        models = [fitted(views, labels, rank, seed) for seed in seeds]
        first, *others = (model.assignment for model in models)
        between = f"{stability_of(first, others, rank)['agreement']:.2f}" if others else ""
        print_row(name, *compared(models, [(views, labels, rank, seed) for seed in seeds]), between)
        if not (is_tied := sum(undirected(views)).sum(axis=1) > 0).all():
            runs = [(views, np.where(is_tied, labels, ""), rank, seed) for seed in seeds]
            print_row(f"{name}, nodes with an edge", *compared(models, runs), "")
            runs = [(views, labels, rank, seed, is_tied) for seed in seeds]
            print_row(f"{name}, no guess without an edge", *compared(models, runs), "")


def bundled():
    """Yield the karate club, and the 10 nearest neighbours in scikit-learn's own data sets."""
    club = nx.karate_club_graph()
    sides = np.array([side for _, side in club.nodes(data="club")])
    yield "karate club", ([nx.to_scipy_sparse_array(club, dtype=float)], sides, 2)
    for name in ("iris", "wine", "breast_cancer", "digits"):
        points, groups = getattr(datasets, f"load_{name}")(return_X_y=True)
        graph = nearest_neighbours(points if name == "digits" else scale(points))
        yield name.replace("_", " "), ([graph], groups.astype(str), int(groups.max()) + 1)


def planted_graphs(kinds, seeds):
    print_header("planted", *COLUMNS)
    for kind in kinds:
        graphs = [generate(kind, seed) for seed in seeds]
        runs = [(views, groups.astype(str), int(groups.max()) + 1, 0) for views, groups in graphs]
        print_row(kind, *compared([fitted(*run) for run in runs], runs))


def with_features(folder, names, seeds):
    print_header("graph", "with features")
    for name in names:
        views, labels, features = real(folder / name)
        if features is not None:
            models = [fitted(views, labels, REAL[name], seed, features) for seed in seeds]
            print_row(name, spread([model.scores["nmi"] for model in models]))


def linked_factorisation(folder, names):
    print_header("graph", "LMF")
    for name in names:
        print_row(name, f"{best_linked(*real(folder / name)[:2], REAL[name]):.3f}")


def chosen_ranks(graphs):
    print_header("graph", "groups", "chosen rank", "NMI")
    for name, (views, labels, rank) in graphs:
        model = fitted(views, labels, "auto", 0)
        print_row(name, rank, model.rank, f"{model.scores['nmi']:.2f}")


def main():
    parser = arguments(__doc__)
    parser.add_argument("--only", nargs="+", choices=TABLES, default=TABLES)
    parser.add_argument("--graphs", nargs="+", choices=[*REAL, *PLANTED], default=[*REAL, *PLANTED])
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    seeds, folder = range(args.rounds), args.data / "graphs/multiview"
    names, kinds = ([name for name in args.graphs if name in known] for known in (REAL, PLANTED))
    graphs = [(name, (*real(folder / name)[:2], REAL[name])) for name in names]
    if "real" in args.only:
        labelled_graphs(graphs, seeds)
    if "bundled" in args.only:
        labelled_graphs(bundled(), seeds)
    if "planted" in args.only:
        planted_graphs(kinds, [_FIRST_DRAW + seed for seed in seeds])
    if "features" in args.only:
        with_features(folder, names, seeds)
    if "linked" in args.only:
        linked_factorisation(folder, names)
    if "ranks" in args.only:
        drawn = {kind: generate(kind, _FIRST_DRAW) for kind in kinds}
        planted = [(kind, (views, groups, groups.max() + 1)) for kind, (views, groups) in drawn.items()]
        chosen_ranks(graphs + planted)


if __name__ == "__main__":
    main()
