"""The choice among methods, the stability of an answer, and the choice of a rank."""

import numpy as np
import pytest
import scipy.sparse

import tensormill as tm
from tensormill.cli.main import invoke
from tensormill.engine.execution.executor import Executor
from tensormill.models.communities.rank_trials import CommunityTrials
from tensormill.models.communities.spectral import Spectral
from tensormill.models.communities.stability import stability_of
from tensormill.models.shared.k_means import k_means, nearest

THIRDS = np.arange(150) // 50


def blocks(within, between, seed=0):
    rates = np.where(THIRDS[:, None] == THIRDS, within, between)
    return np.triu(np.random.default_rng(seed).random(rates.shape) < rates, 1) * 1.0


def find(graph, rank, **options):
    return tm.communities(graph, rank, **{"starts": 2, "threads": 1} | options)


def rings(sizes):
    """Each node is tied to the next two of its ring, and one edge joins each ring to the next."""
    graph = scipy.sparse.block_diag(
        [sum(np.roll(np.eye(size), by, 1) for by in (1, 2)) for size in sizes]
    ).tolil()
    for first in np.cumsum(sizes)[:-1]:
        graph[first - 1, first] = 1
    return graph.tocsr(), np.repeat(range(len(sizes)), sizes)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_rings_are_cut_at_their_bottlenecks(dtype):
    graph, groups = rings([120, 100, 90])
    model = find(graph, 3, dtype=dtype, max_iter=100)
    assert model.assignment.tolist() == groups.tolist()
    np.testing.assert_array_equal(model.factors[0].argmax(axis=1), groups)
    np.testing.assert_allclose(model.factors[0].sum(axis=1), 1, rtol=1e-6)


def test_a_few_nodes_that_hang_by_one_edge_get_no_community():
    graph = scipy.sparse.block_diag([blocks(0.25, 0.03), np.eye(6, k=1), np.eye(2, k=1)]).tolil()
    graph[0, 150] = 1
    assert find(graph.tocsr(), 3, labels=[*THIRDS, *[None] * 8]).scores["accuracy"] > 0.98


def test_sparse_views_of_noise_do_not_outvote_a_good_one():
    views = [blocks(0.35, 0.06), *(blocks(0.015, 0.015, seed) for seed in (1, 2, 3))]
    assert find(views, 3, labels=THIRDS).scores["accuracy"] == 1


def test_the_eigenvectors_are_those_of_the_graph_as_given(monkeypatch):
    graph = blocks(0.3, 0.03) * np.random.default_rng(0).uniform(1, 9, (150, 150))
    found, eigenvectors = {}, Spectral.eigenvectors

    def recorded(self, *args):
        for vectors in eigenvectors(self, *args):
            found[self.is_plain] = vectors.fetched(self.executor)
            yield vectors

    monkeypatch.setattr(Spectral, "eigenvectors", recorded)
    find(graph, 3, starts=1)
    degrees = (graph + graph.T).sum(axis=1)
    for is_plain, tau in ((True, 0), (False, degrees.mean())):
        exact = np.linalg.eigh((graph + graph.T) / np.sqrt(np.outer(degrees + tau, degrees + tau)))[1][:, -3:]
        np.testing.assert_allclose(np.linalg.svd(exact.T @ found[is_plain])[1], 1, atol=1e-4)


@pytest.mark.parametrize("views", [1, 3])
def test_a_small_graph_takes_few_round_trips_and_ends_as_it_would_cut_up(views, where, monkeypatch):
    graph, options = [blocks(0.2, 0.05, seed) for seed in range(views)], {"max_iter": 3, "rounds": 3}
    graphs, compute = [], Executor._compute
    monkeypatch.setattr(Executor, "_compute", lambda *args: graphs.append(args[2].name) or compute(*args))
    whole = tm.communities(graph, 3, starts=2, **options, **where)
    assert graphs.count("methods") == 3
    assert not {"eigenvectors", "refine"} & set(graphs)
    monkeypatch.setattr("tensormill.engine.planning.plan.SERIAL_SECONDS", {"threads": 0, "cluster": 0})
    cut_up = tm.communities(graph, 3, starts=2, **options, **where)
    assert "eigenvectors" in graphs
    np.testing.assert_allclose(whole.factors[0], cut_up.factors[0], atol=1e-8)


@pytest.mark.parametrize("starts", [1, 2])
def test_a_method_that_fails_does_not_make_the_answer_unstable(starts):
    pairs = [np.eye(2, k=1)] * 4  # Plain spectral clustering spends itself on these.
    model = find(scipy.sparse.block_diag([blocks(0.3, 0.03), *pairs]).tocsr(), 3, starts=starts)
    assert tm.info(model)["stability"]["agreement"] > 0.85


def test_k_means_finds_small_clusters_beside_a_large_one():
    groups = np.repeat(range(4), [300, 20, 10, 5])
    points = 20 * np.eye(4)[groups] + np.random.default_rng(0).normal(size=(335, 4))
    clusters = nearest(points, k_means(points, 4, 3, (0,)))
    assert len(set(clusters)) == len(set(zip(clusters, groups, strict=True))) == 4


def test_what_is_explained_is_counted_in_the_edges(tmp_path, capsys):
    graph = blocks(0.3, 0.03)
    find(graph, 3, output=tmp_path / "c.zarr")
    within = graph[THIRDS[:, None] == THIRDS].sum() / graph.sum()
    chance = np.square(np.bincount(THIRDS, (graph + graph.T).sum(axis=1)) / (2 * graph.sum())).sum()
    assert invoke(["info", str(tmp_path / "c.zarr")]) == 0
    said = f"{within:.0%} of the edges' weight as ties within a community, where chance gives {chance:.0%}"
    assert said in " ".join(capsys.readouterr().out.split())


def test_agreement_is_the_overlap_with_the_likest_community():
    answer, renamed, moved = np.array([[0, 0, 0, 0, 1, 1, -1], [1, 1, 1, 1, 0, 0, -1], [0, 0, 0, 1, 1, 1, 1]])
    assert stability_of(answer, [renamed, moved], 2) == {
        "agreement": pytest.approx(5 / 6),
        "starts": 2,
        "communities": [(1 + 3 / 4) / 2, (1 + 2 / 4) / 2],
    }


def test_real_communities_are_stable_and_those_of_noise_say_first_that_they_are_not(tmp_path, capsys):
    real = find(blocks(0.3, 0.03), 3)
    assert (tm.info(real)["stability"]["agreement"], real.warnings) == (1, [])
    noise = find(blocks(0.1, 0.1), 3, max_iter=100, tol=1e-3, output=tmp_path / "c.zarr")
    listing = tm.show(noise)
    assert listing["stability"]["agreement"] < 0.6
    assert [found["agreement"] for found in listing["communities"]] == listing["stability"]["communities"]
    assert noise.warnings[0].startswith("these communities are unstable")
    assert invoke(["show", str(tmp_path / "c.zarr")]) == 0
    assert capsys.readouterr().out.startswith("these communities are unstable")
    assert "agreement" in tm.report(noise, tmp_path / "r.html")["figures"]
    page = (tmp_path / "r.html").read_text()
    assert page.index("these communities are unstable") < page.index("<figure")


@pytest.mark.parametrize(("between", "rank"), [(0.04, 3), (0.4, 1)])
def test_the_rank_is_chosen_by_held_out_edges(between, rank, monkeypatch):
    monkeypatch.setattr("tensormill.models.communities.rank_trials._ENOUGH_EDGES", 1)
    graph = blocks(0.4, between)
    model = find(graph + graph.T, "auto", rounds=10)
    assert model.rank == tm.info(model)["rank_choice"]["recommended"] == rank


def test_an_interrupted_search_tries_no_rank_twice(tmp_path, monkeypatch):
    monkeypatch.setattr("tensormill.models.communities.rank_trials._ENOUGH_EDGES", 1)
    tried, run = [], CommunityTrials.run

    def interrupted_once(self, rank):
        tried.append(rank)
        if tried == [1, 2, 3]:
            raise KeyboardInterrupt
        return run(self, rank)

    monkeypatch.setattr(CommunityTrials, "run", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        find(blocks(0.4, 0.04), "auto", output=tmp_path / "c.zarr")
    model = find(blocks(0.4, 0.04), "auto", output=tmp_path / "c.zarr")
    assert tried == [1, 2, 3, 3, 4]
    assert model.weights.tolist() == [50, 50, 50]


def test_a_rank_needs_edges_to_hold_out():
    with pytest.raises(tm.InputError, match="too few edges"):
        find(np.kron(np.eye(4), [[0, 1], [1, 0]]), "auto")


@pytest.mark.filterwarnings("ignore::tensormill.TensormillWarning")
def test_cora_is_found_as_well_as_by_regularised_spectral_clustering(data, tmp_path):
    folder = data / "graphs" / "multiview" / "cora"
    x = tm.ingest_table(folder / "edges.csv.gz", tmp_path / "x.zarr", modes="source,target,view")
    assert find(x, 7, labels=folder / "labels.csv").scores["nmi"] >= 0.365
