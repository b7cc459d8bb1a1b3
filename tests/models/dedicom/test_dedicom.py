"""DEDICOM against dense calculations, planted roles and real tables."""

import numpy as np
import pytest
import scipy.sparse

import tensormill as tm
from support import ROOT, assert_same_model, on_sweep, random_sparse

pytestmark = pytest.mark.filterwarnings("ignore:the fit was still changing", "ignore:degenerate")

DENSE = np.abs(random_sparse((21, 21, 5), 0.3))
FIXED = {"max_iter": 11, "tol": 0, "starts": 1}
FORMS = [{}, {"diagonal": "skip"}, {"nonnegative": True}, {"nonnegative": True, "diagonal": "skip"}]


def slices_of(roles, flow, activity):
    return np.einsum("ip,kp,pq,kq,jq->ijk", roles, activity, flow, activity, roles, optimize=True)


def rebuilt(model):
    activity = model.factors[2] if len(model.shape) == 3 else np.ones((1, model.rank))
    return slices_of(model.factors[0], model.parts["flow"], activity).reshape(model.shape)


def off_diagonal(dense):
    return (dense.T * (1 - np.eye(len(dense)))).T


def dense_error(model, dense):
    observed = off_diagonal if model.data.metrics["diagonal"] == "skip" else np.asarray
    return np.linalg.norm(observed(dense - rebuilt(model))) / np.linalg.norm(observed(dense))


def planted(seed=0):
    generator = np.random.default_rng(seed)
    roles = generator.random((30, 3)) * (generator.random((30, 3)) < 0.5)
    flow, activity = generator.random((3, 3)) + np.diag([3, 2, 1]), generator.uniform(0.1, 1, (8, 3))
    return roles / np.linalg.norm(roles, axis=0), flow, activity / np.linalg.norm(activity, axis=0)


def assert_same_roles(first, second, tolerance=1e-9):
    assert_same_model(first, second, tolerance)
    for name in ("flow", "traffic", "counted"):
        part = first.parts[name]
        np.testing.assert_allclose(part, second.parts[name], atol=tolerance * np.abs(part).max())


@pytest.mark.parametrize("form", FORMS, ids=str)
def test_planted_factors_come_back_without_rotation(form):
    roles, flow, activity = planted()
    dense = slices_of(roles, flow, activity)
    model = tm.dedicom(off_diagonal(dense) if "diagonal" in form else dense, 3, starts=4, **form)
    order = (roles.T @ model.factors[0]).argmax(axis=1)
    np.testing.assert_allclose(model.factors[0][:, order], roles, atol=1e-3)
    np.testing.assert_allclose(model.factors[2][:, order], activity, atol=1e-3)
    np.testing.assert_allclose(model.parts["flow"][np.ix_(order, order)], flow, atol=1e-2)
    np.testing.assert_array_equal(*model.factors[:2])


@pytest.mark.parametrize("form", FORMS, ids=str)
def test_roles_that_overlap_much_are_told_apart(form):
    """Alternating steps alone crawl here, and free starts collapse into one role."""
    generator = np.random.default_rng(0)
    dense = slices_of(generator.random((40, 4)), generator.random((4, 4)), 0.2 + generator.random((10, 4)))
    assert tm.dedicom(dense, 4, starts=2, max_iter=100, **form).relative_error < 1e-5


def test_no_fit_ends_under_the_constraints_of_its_opening():
    assert tm.dedicom(DENSE, 3, starts=1, tol=0.1).factors[0].min() < 0


@pytest.mark.parametrize("form", FORMS, ids=str)
@pytest.mark.parametrize("dense", [DENSE, DENSE[:, :, 0], random_sparse((9, 9, 4), 0.5)], ids=np.shape)
def test_the_error_never_rises_and_is_that_of_a_dense_calculation(dense, form):
    model = tm.dedicom(dense, 3, max_iter=30, tol=0, starts=1, **form)
    assert np.diff(model.history["relative_error"]).max() < 1e-13
    assert model.history["relative_error"][-1] < model.history["relative_error"][0]
    assert model.relative_error == pytest.approx(dense_error(model, dense), abs=1e-10)
    if "nonnegative" in form:
        assert min(part.min() for part in (*model.factors, model.parts["flow"])) >= 0


@pytest.mark.parametrize("form", FORMS, ids=str)
def test_no_small_change_improves_a_converged_fit(form):
    dense = slices_of(*planted()) + 0.01 * random_sparse((30, 30, 8), 1)
    model = tm.dedicom(dense, 3, starts=1, tol=1e-12, **form)
    observed = off_diagonal if "diagonal" in form else np.asarray
    parts, generator = (model.factors[0], model.parts["flow"], model.factors[2]), np.random.default_rng(0)
    errors = []
    for _ in range(10):
        changed = [part + 1e-5 * generator.normal(size=part.shape) for part in parts]
        changed = [np.maximum(part, 0) for part in changed] if "nonnegative" in form else changed
        errors.append(np.linalg.norm(observed(dense - slices_of(*changed))))
    assert min(errors) > np.linalg.norm(observed(dense - rebuilt(model)))


def test_a_rank_wider_than_one_pass_of_the_kernels(monkeypatch):
    monkeypatch.setattr("tensormill.kernels.slice_products.column_tiles", lambda _: ((0,), (0,)))
    model = tm.dedicom(DENSE, 11, diagonal="skip", **FIXED)
    assert model.relative_error == pytest.approx(dense_error(model, DENSE), abs=1e-10)


def test_only_an_empty_diagonal_is_skipped_by_default():
    hollow = off_diagonal(DENSE)
    assert [tm.info(tm.dedicom(x, 2, **FIXED))["diagonal"] for x in (DENSE, hollow)] == ["fit", "skip"]
    assert_same_roles(tm.dedicom(DENSE, 2, diagonal="skip", **FIXED), tm.dedicom(hollow, 2, **FIXED))
    zeros = tm.dedicom(hollow, 2, diagonal="fit", **FIXED)
    assert zeros.relative_error == pytest.approx(
        np.linalg.norm(hollow - rebuilt(zeros)) / np.linalg.norm(hollow)
    )


def test_only_the_diagonal_may_be_unobserved():
    def fit(mask, **options):
        x = tm.tensor(np.ma.array(DENSE[:, :, 0] + 1, mask=mask), absent="unobserved")
        return tm.dedicom(x, 2, **FIXED, **options)

    assert_same_roles(fit(np.eye(21)), tm.dedicom(off_diagonal(DENSE[:, :, 0] + 1), 2, **FIXED))
    with pytest.raises(tm.InputError, match="21 cells of the diagonal are unobserved"):
        fit(np.eye(21), diagonal="fit")
    with pytest.raises(tm.InputError, match="20 other cells"):
        fit(np.eye(21, k=1))


def test_the_flow_has_the_symmetry_and_the_direction_of_the_data():
    flow = tm.dedicom(DENSE + DENSE.transpose(1, 0, 2), 3, **FIXED).parts["flow"]
    np.testing.assert_allclose(flow, flow.T, atol=1e-9)
    orders = np.zeros((6, 6))
    orders[:2, 2:] = 1
    for dense, senders in ((orders, "0"), (orders.T, "2"), (orders - orders.T, "0")):
        model = tm.dedicom(dense, 2, diagonal="fit")
        shown = tm.show(model, top=6)
        (pair,) = shown["asymmetries"]
        members = shown["components"][pair["from"] - 1]["modes"]["mode1"]
        assert senders in [row["label"] for row in members if row["loading"] > 0.4]
        np.testing.assert_allclose(rebuilt(model), dense, atol=1e-6)


@pytest.mark.usefixtures("spread")
@pytest.mark.parametrize("form", FORMS[::3], ids=str)
def test_every_plan_gives_one_model(form, held_in, monkeypatch):
    model = tm.dedicom(DENSE, 3, threads=3, **FIXED, **form)
    monkeypatch.undo()
    assert_same_roles(model, tm.dedicom(DENSE, 3, threads=1, **FIXED, **form))


@pytest.mark.parametrize("is_spread", [False, True])
def test_a_cluster_picks_the_same_start(cluster, request, is_spread):
    options = {"starts": 3, "max_iter": 4, "tol": 0, "diagonal": "skip"}
    reference = tm.dedicom(DENSE, 3, threads=1, **options)
    if is_spread:
        request.getfixturevalue("spread")
    model = tm.dedicom(DENSE, 3, scheduler=cluster.scheduler_address, **options)
    assert_same_roles(model, reference)
    assert tm.info(model)["start_objectives"] == pytest.approx(tm.info(reference)["start_objectives"])


@pytest.mark.usefixtures("spread")
@pytest.mark.parametrize(("stage", "done"), [("trying starts", 1), ("fitting", 7)])
def test_an_interrupted_fit_goes_on_to_the_same_model(tmp_path, stage, done):
    def interrupt(*progress):
        if progress[:2] == (stage, done):
            raise KeyboardInterrupt

    options = {"starts": 2, "max_iter": 12, "tol": 0, "diagonal": "skip"}
    with pytest.raises(KeyboardInterrupt), tm.listening(interrupt):
        tm.dedicom(DENSE, 3, output=tmp_path / "m.zarr", threads=2, **options)
    sweeps = []
    with on_sweep(sweeps.append):
        model = tm.dedicom(DENSE, 3, output=tmp_path / "m.zarr", threads=1, **options)
    assert "resumed_from" in tm.info(model)
    assert sweeps[0] == (8 if stage == "fitting" else 1)
    assert_same_roles(model, tm.dedicom(DENSE, 3, threads=1, **options))


@pytest.mark.parametrize("form", FORMS[1:3], ids=str)
@pytest.mark.parametrize("dense", [DENSE, DENSE[:, :, 0]], ids=np.shape)
def test_a_warm_start_goes_on_from_its_model_and_leaves_it_unchanged(dense, form):
    first = tm.dedicom(dense, 3, starts=1, max_iter=25, **form)
    error = dense_error(first, dense)
    second = tm.dedicom(dense, 3, init=first, max_iter=1, **form)
    assert second.relative_error <= error == dense_error(first, dense)
    assert max(tm.info(second)["drift"]) < 0.01
    assert tm.dedicom(dense, 4, init=first, max_iter=5, **form).relative_error < error


def test_a_warm_start_takes_in_new_people_and_slices():
    dense = slices_of(*planted())
    first = tm.dedicom(dense[:24, :24, :6], 3, starts=4)
    second = tm.dedicom(dense, 3, init=first)
    assert second.relative_error < 1e-4
    assert sorted(second.component_ids) == [1, 2, 3]


@pytest.mark.parametrize("form", FORMS[:2], ids=str)
def test_new_slices_get_their_activity(form):
    roles, flow, activity = planted()
    names, dense = ["from", "to", "time"], slices_of(roles, flow, activity)
    model = tm.dedicom(tm.tensor(dense, modes=names), 3, starts=4, **form)
    np.testing.assert_allclose(model.transform(dense), model.factors[2], atol=1e-4)
    new = np.array([[0.2, 3, 1], [0, 0, 0]])
    slices = tm.tensor(slices_of(model.factors[0], model.parts["flow"], new).T, modes=names[::-1])
    np.testing.assert_allclose(model.transform(slices), new, atol=1e-6)
    with pytest.raises(tm.InputError, match="only new slices of its third mode"):
        model.transform(dense, mode=0)


def test_different_labels_are_refused_with_a_remedy_that_works(tmp_path):
    (log := tmp_path / "log.csv").write_text("from,to,kind\nann,bob,x\nbob,cat,x\nann,cat,y\n")
    x = tm.ingest_table(log, tmp_path / "x.zarr", modes="from,to,kind")
    with pytest.raises(tm.InputError, match="row 1 is 'ann' and 'bob': ingest again with --same from,to"):
        tm.dedicom(x, 1)
    x = tm.ingest_table(log, tmp_path / "y.zarr", modes="kind,from,to", same="from,to")
    with pytest.raises(tm.InputError, match="the two that share labels first"):
        tm.dedicom(x, 1)
    x = tm.ingest_table(log, tmp_path / "z.zarr", modes="from,to,kind", same="from,to")
    assert tm.dedicom(x, 1, **FIXED).shape == (3, 3, 2)


@pytest.mark.parametrize(
    ("dense", "rank", "message"),
    [
        (np.ones((2, 2, 2, 2)), 1, "has 4 modes"),
        (np.ones((2, 3)), 1, "2 and 3 rows"),
        (np.ones((2, 2)), 3, "the rank, 3, is more than the 2 rows"),
        (scipy.sparse.coo_array(([1.0], ([99], [99], [300_000]))), 99, "use wider time bins"),
    ],
)
def test_what_cannot_be_fitted_is_refused(dense, rank, message):
    with pytest.raises(tm.InputError, match=message):
        tm.dedicom(dense, rank)


@pytest.mark.filterwarnings("ignore:.*components are dead")
@pytest.mark.parametrize("form", FORMS, ids=str)
@pytest.mark.parametrize("shape", [(4, 4), (4, 4, 3)])
def test_excess_rank_gives_a_finite_model(shape, form):
    model = tm.dedicom(np.ones(shape), 4, starts=2, **form)
    assert dense_error(model, np.ones(shape)) < 1e-4


def test_flows_that_cancel_are_reported():
    roles, _, activity = planted()
    dense = slices_of(3 + roles[:, :2], np.array([[1, -1], [1, -1.0]]), 9 + activity[:, :2])
    start = tm.model([3 + roles[:, :2], 3 + roles[:, :2], 9 + activity[:, :2]])
    with pytest.warns(tm.TensormillWarning, match="times the size of the data and largely cancel"):
        tm.dedicom(dense, 2, init=start, max_iter=2, tol=0)


def test_dead_roles_are_reported():
    with pytest.warns(tm.TensormillWarning, match="2 of 2 components are dead"):
        model = tm.dedicom(-DENSE, 2, nonnegative=True, starts=2)
    assert model.relative_error == 1
    assert not rebuilt(model).any()


@pytest.mark.parametrize("form", FORMS[::3], ids=str)
@pytest.mark.parametrize("shape", [(9, 9), (9, 9, 3)])
def test_a_hub_sends_itself_little_more_than_its_observed_traffic(shape, form):
    """Were the diagonal free, the error would fall for ever as the hub's cell grew."""
    star = np.zeros(shape)
    star[0, 1:] = star[1:, 0] = 1
    model = tm.dedicom(star, 1, starts=1, **form)
    assert model.converged
    assert np.linalg.norm(rebuilt(model)[0, 0]) == pytest.approx(2 * np.linalg.norm(star[0]), rel=0.1)
    assert model.relative_error == pytest.approx(dense_error(model, star))
    assert np.diff(model.history["relative_error"]).max() < 1e-13


@pytest.mark.usefixtures("spread")
def test_empty_rows_and_slices_are_zero():
    padded = np.zeros((40, 40, 9))
    padded[5:26, 5:26, 2:7] = off_diagonal(DENSE)
    model = tm.dedicom(padded, 3, threads=7, **FIXED)
    assert np.flatnonzero(model.factors[0].any(axis=1)).tolist() == list(range(5, 26))
    assert np.flatnonzero(model.factors[2].any(axis=1)).tolist() == list(range(2, 7))


@pytest.mark.filterwarnings("ignore:.*of the weight")
@pytest.mark.parametrize(("name", "leader"), [("erasmus-2012", "ES"), ("exports-1990s", "USA")])
def test_real_tables_as_two_way_input(data, tmp_path, name, leader):
    x = tm.ingest_matrix(data / f"tensors/asymmetric/{name}.csv", tmp_path / "x.zarr")
    dense = np.zeros(x.shape)
    dense[tuple(x.to_coo()[0])] = x.to_coo()[1]
    with pytest.warns(tm.TensormillWarning, match="role 3 is nearly one label alone"):
        model = tm.dedicom(x, 3, starts=4)
    assert model.converged
    assert np.abs(rebuilt(model)).max() < 4 * dense.max()
    values = np.linalg.eigvalsh(dense + dense.T)
    assert tm.info(model)["diagonal"] == "skip"
    assert model.relative_error == pytest.approx(dense_error(model, dense))
    assert model.relative_error < min(0.3, np.linalg.norm(values[:-3]) / np.linalg.norm(values))
    np.testing.assert_allclose(model.factors[0].T @ model.factors[0], np.eye(3), atol=1e-9)
    assert leader in model.labels[0][model.factors[0].argmax(axis=0)]


def test_the_enron_job_finds_the_published_roles(data, tmp_path):
    settings = {"log": str(data / "graphs/enron/messages.csv.gz"), "out": str(tmp_path)}
    with pytest.warns(tm.TensormillWarning, match="far-off dates"):
        tm.run(ROOT / "jobs/enron-roles.toml", settings)
    model = tm.open(tmp_path / "model.zarr")
    assert model.relative_error <= 0.885
    published = [
        ("kitchen", "lavorato"),
        ("jones", "shackleton"),
        ("dasovich", "steffes"),
        ("watson", "lokay"),
    ]
    for role, names in zip(tm.show(model, top=2)["components"], published, strict=True):
        assert all(name in str(role["modes"]["sender"]) for name in names)
    assert len((tmp_path / "flow.csv").read_text().splitlines()) == 1 + 4 * 4
