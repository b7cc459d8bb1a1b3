import json
from dataclasses import replace

import numpy as np
import pytest

import tensormill as tm
from tensormill.cli.main import invoke
from tensormill.engine.execution.session import session
from tensormill.models.cp.document_sums import summed_tensor
from tensormill.spec.options.base import ComputeOptions
from tensormill.store import tensors

THEMES = {
    "ship cargo dock tide": (12, 8, 4, 2),
    "pear plum bark leaf": (2, 6, 24, 6),
    "actor prop mask": (5,) * 4,
}
"""Each theme's documents in each quarter."""
LENGTH = 20


def ingested(folder, **options):
    generator = np.random.default_rng(0)
    rows = [
        {"text": " ".join(generator.choice(words.split(), LENGTH)), "date": f"2020-{3 * quarter + 1:02}-15"}
        for words, counts in THEMES.items()
        for quarter, count in enumerate(counts)
        for _ in range(count)
    ]
    rows.append({"text": "the", "date": "2020-01-01"})
    (file := folder / "s.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return tm.ingest_text(file, folder / "x", **{"by": "date:quarter"} | options)


@pytest.fixture(scope="module")
def x(tmp_path_factory):
    return ingested(tmp_path_factory.mktemp("text"))


def words_by_quarter(model):
    """Return each component's fitted words in each quarter, in the order of the themes."""
    terms, quarters = model.factors
    amounts = quarters * model.weights * terms.sum(axis=0)
    firsts = [model.labels[0].tolist().index(words.split()[0]) for words in THEMES]
    return amounts[:, terms[firsts].argmax(axis=1)].T


def test_components_are_themes_with_their_words_in_each_quarter(x, where, tmp_path):
    model = tm.cp(x, rank=3, output=tmp_path / "m", **where)
    assert (model.modes, tm.info(tmp_path / "m", verify=True)["summed_over"]) == (
        ("term", "date"),
        "document",
    )
    assert words_by_quarter(model) == pytest.approx(LENGTH * np.array([*THEMES.values()]), rel=0.01)
    (side,) = model.sides
    fitted = model.factors[side.mode] @ side.factor.T
    assert fitted.sum(axis=0) == pytest.approx(x.to_sparse().sum(axis=(0, 2)).todense(), abs=0.1)
    found = tm.show(tmp_path / "m")["prevalence"]
    assert (found["documents"], found["skipped"]) == ([19, 19, 33, 13], {"no term": 1})
    pears = next(one for one in found["series"] if one["words"][0] in "pear plum bark leaf")
    assert pears["shares"] == pytest.approx([2 / 19, 6 / 19, 24 / 33, 6 / 13], abs=0.01)
    assert pears["peak"]["label"] == "2020-Q3"


@pytest.mark.parametrize("options", [{}, {"nonnegative": True}])
def test_a_summed_model_projects_and_starts_another(x, options):
    model = tm.cp(x, rank=3, **options)
    assert model.transform(x) == pytest.approx(model.factors[1], abs=0.01)
    assert model.transform(x, mode="term") == pytest.approx(model.factors[0], abs=0.01)
    again = tm.cp(x, rank=3, init=model)
    assert again.modes == model.modes
    assert max(tm.info(again)["drift"]) < 0.01
    assert tm.cp(x, rank=3, init=model, fixed="term").modes == model.modes
    assert tm.cp(x, rank=3, init=model, loss="squares").modes == x.modes


def test_least_squares_keeps_the_documents_and_warns_and_can_start_a_summed_fit(x):
    model = tm.cp(x, rank=3, loss="squares")
    assert model.modes == x.modes
    assert any("each document lies in one date" in warning for warning in model.warnings)
    assert tm.cp(x, rank=3, init=model).modes == x.modes
    assert tm.cp(x, rank=3, init=model, loss="poisson").modes == ("term", "date")


def test_it_says_so_and_is_reported_even_if_no_column_was_kept(tmp_path, capsys):
    ingested(tmp_path, keep="none")
    assert invoke(["fit", "cp", str(tmp_path / "x"), "--rank", "3", "-o", store := str(tmp_path / "m")]) == 0
    assert "its documents were then summed by date" in capsys.readouterr().out
    assert tm.show(store)["prevalence"]["labels"] == [f"2020-Q{quarter}" for quarter in range(1, 5)]
    assert list(tm.figures(store))[:2] == ["time", "prevalence"]


def test_cp_of_documents_without_a_third_mode_has_prevalence_too(tmp_path):
    found = tm.show(tm.cp(ingested(tmp_path, by=None), rank=3), by="date:quarter")["prevalence"]
    assert [one["peak"]["label"] for one in found["series"] if one["words"][0] in "pear plum bark leaf"] == [
        "2020-Q3"
    ]


@pytest.mark.parametrize("size", [7, 100, 10_000])
def test_summed_counts_have_each_cell_once_however_they_are_partitioned(x, size, monkeypatch):
    monkeypatch.setattr(tensors, "PARTITION_ENTRIES", size)
    (whole,) = x.data.partitions
    cut = replace(x.data, partitions=tensors.in_memory(whole.load()))
    with session(ComputeOptions.parse({})) as executor:
        sums = summed_tensor(cut, executor)
    expected = x.to_sparse().sum(axis=1).todense()
    assert sums.nnz == np.count_nonzero(expected)
    assert tm.Tensor(sums).to_sparse().todense().tolist() == expected.tolist()


def test_anomalies_of_text_by_date_are_of_its_words_and_mark_the_report(tmp_path):
    generator, (ships, pears, actors) = np.random.default_rng(0), THEMES
    days = np.datetime64("2020-01-01") + np.arange(60)
    themes = [(day, words) for day in days for words in (ships, pears, actors) * 2] + [(days[45], pears)] * 20
    rows = [
        {"text": " ".join(generator.choice(words.split(), LENGTH)), "date": str(day)} for day, words in themes
    ]
    (file := tmp_path / "s.jsonl").write_text("\n".join(map(json.dumps, rows)))
    x = tm.ingest_text(file, tmp_path / "x", by="date:day")
    model = tm.cp(x, rank=3, output=tmp_path / "m")
    for subject, options in ((x, {}), (x, {"rank": 3}), (model, {})):
        (finding,) = tm.anomalies(subject, **options)["findings"]
        assert (finding["kind"], finding["time"], finding["found"]) == ("burst", str(days[45]), 22 * LENGTH)
    assert finding["component"] == model.factors[1][45].argmax() + 1
    assert tm.figures(tmp_path / "m")["time"].table[1][0] == str(days[45])
