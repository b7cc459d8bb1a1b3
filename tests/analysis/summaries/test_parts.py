"""`show` and `export` of models that are more than one set of factors with plain labels."""

import numpy as np
import polars as pl
import pytest

import tensormill as tm
from tensormill.cli.views.render import render
from tensormill.store.models import ModelData
from tensormill.store.modes import Mode


def texts(*items):
    return np.array(items, object)


def exported(model, folder, **options):
    result = tm.export(model, folder / "out.csv", overwrite=True, **options)
    return result, pl.read_csv(folder / "out.csv").drop("run_id")


@pytest.fixture
def roles():
    people = texts("ann@x", "bob@x"), {"name": texts("=Ann\x1b", "")}
    modes = [Mode(name, 2, people[0], columns=people[1]) for name in ("sender", "recipient")]
    members, activity = np.array([[0.8, 0], [0.6, 1]]), np.array([[1, 0], [0.5, 0], [0, 1]])
    arrays = {"weights": np.array([9.0, 5]), "component_ids": np.array([7, 3])}
    arrays["flow"] = np.array([[8.0, 1], [3, 4]])
    arrays |= {"traffic": np.array([[9.0, 2], [5, 4]]), "counted": np.array([[10.0, 1], [6, 4]])}
    time = Mode("time", 3, texts("jan", "feb", "mar"))
    return tm.Model(ModelData("dedicom", (*modes, time), (members, members, activity), arrays))


def test_roles_come_with_names_flows_asymmetries_and_profiles(roles, tmp_path):
    roles.save(tmp_path / "m.zarr")
    shown = tm.show(tmp_path / "m.zarr")
    assert shown["components"][0]["modes"]["sender"] == [
        {"label": "ann@x", "name": "=Ann\x1b", "loading": 0.8},
        {"label": "bob@x", "loading": 0.6},
    ]
    assert shown["flow"] == [[8, 1], [3, 4]]
    assert (shown["traffic"], shown["counted"]) == ([[9, 2], [5, 4]], [[10, 1], [6, 4]])
    assert shown["asymmetries"] == [
        {"from": 3, "to": 7, "sent": 5, "returned": 2, "net": 3, "counted_sent": 6, "counted_returned": 1}
    ]
    assert "3 to 7: 5 (6) sent, 2 (1) returned, net 3" in render(shown)
    assert shown["profiles"]["activity"] == [[1, 0.5, 0], [0, 0, 1]]
    for line in ("ann@x (=Ann\\x1b)", "7   9 (10)    2 (1)", "jan to mar", "7  █▄.", "3  ..█"):
        assert line in render(shown)
    assert tm.open(tmp_path / "m.zarr").columns("Sender")["name"].tolist() == ["=Ann\x1b", ""]


def test_an_export_has_names_and_points_to_the_other_parts(roles, tmp_path):
    result, factors = exported(roles, tmp_path)
    assert "--part flow" in render(result)
    assert factors.filter(label="ann@x")["name"].unique().to_list() == ["'=Ann\x1b"]
    assert factors.filter(mode="time")["name"].is_null().all()
    _, flow = exported(roles, tmp_path, part="Flow")
    assert flow.columns == ["from", "to", "value"]
    assert flow.rows() == [(7, 7, 8), (7, 3, 1), (3, 7, 3), (3, 3, 4)]
    with pytest.raises(tm.InputError, match="no part 'core' to export; this store has flow"):
        exported(roles, tmp_path, part="core")


def test_with_a_core_each_mode_has_its_own_components(tmp_path):
    core = np.array([[[3.0], [0], [-4]], [[0], [1], [0]]])
    modes = tuple(Mode(name, 3) for name in "abc")
    factors = tuple(np.eye(3, width) for width in core.shape)
    model = tm.Model(ModelData("tucker", modes, factors, {"weights": np.array([5.0, 1]), "core": core}))
    shown = tm.show(model, top=2)
    weights = [(*item["modes"], item["component"], item["weight"]) for item in shown["components"]]
    assert weights[:5] == [("a", 1, 5), ("a", 2, 1), ("b", 1, 3), ("b", 2, 1), ("b", 3, 4)]
    assert shown["parts"]["core"]["largest"][0] == {"components": [1, 3, 1], "value": -4}
    assert "-4  1, 3, 1" in render(shown)
    assert exported(model, tmp_path)[1].filter(mode="b", label=0)["weight"].to_list() == [3, 1, 4]
    assert exported(model, tmp_path, part="core")[1].row(2) == (1, 3, 1, -4)


def test_each_slice_of_a_ragged_mode_has_leaders_in_their_usual_spelling(tmp_path):
    terms = Mode(
        "term",
        3,
        texts("citi", "sea", "ciudad"),
        ragged_over=2,
        row_offsets=np.array([0, 2, 3]),
        columns={"word": texts("city", "sea", "ciudades")},
    )
    modes = (terms, Mode("document", 1), Mode("language", 2, texts("en", "es")))
    factors = (np.c_[[0.8, 0.6, 0.1]], np.ones((1, 1)), np.ones((2, 1)))
    model = tm.Model(ModelData("parafac2", modes, factors, {"weights": np.ones(1), "h": np.eye(1)}))
    text = render(tm.show(model, top=1))
    assert ("en: city" in text, "es: ciudades" in text, "sea" in text) == (True, True, False)
    rows = exported(model, tmp_path)[1].filter(mode="term").select("label", "slice", "word").rows()
    assert rows == [("citi", "en", "city"), ("sea", "en", "sea"), ("ciudad", "es", "ciudades")]
