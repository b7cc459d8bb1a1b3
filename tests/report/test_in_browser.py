import re
from functools import cache

import numpy as np
import pytest

import tensormill as tm

FIGURES = {
    "tensor": "time heaviest spread",
    "cp": "time weights convergence",
    "dedicom": "flow roles time convergence",
    "tucker": "core time weights convergence",
    "parafac2": "time slices weights convergence",
    "cmtf": "time weights convergence",
    "communities": "adjacency influence time weights agreement convergence",
    "lsi": "spectrum entities convergence",
    "multilingual": "map languages slices weights convergence",
    "collection": "map languages",
    "lda": "words correlations weights convergence",
    "ctm": "words correlations weights convergence",
    "granger": "graph blocks time convergence",
}
CLASHES = """[...document.querySelectorAll("svg")].flatMap(svg => {
    const frame = svg.getBoundingClientRect();
    const texts = [...svg.querySelectorAll("text")].map(it => [it.textContent, it.getBoundingClientRect()]);
    const shared = (a, b, low, high) => Math.min(a[high], b[high]) - Math.max(a[low], b[low]) > 3;
    const overlap = (a, b) => shared(a, b, "left", "right") && shared(a, b, "top", "bottom");
    return texts.flatMap(([text, box], at) => [
        ...texts.slice(0, at).filter(([, other]) => overlap(box, other)).map(([other]) => [text, other]),
        ...(box.left < frame.left - 2 || box.right > frame.right + 2 ? [[text, "the edge"]] : []),
    ]);
})"""


@pytest.fixture(scope="module")
def pages(stores, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")

    @cache
    def page(kind):
        tm.report(stores(kind), folder / f"{kind}.html")
        return folder / f"{kind}.html"

    return page


@pytest.mark.parametrize("kind", FIGURES)
def test_a_page_loads_nothing_runs_no_label_and_has_no_text_on_top_of_another(browser, pages, kind):
    browser.open(pages(kind))
    drawn = browser.evaluate("[...document.querySelectorAll('svg')].map(svg => svg.closest('section').id)")
    assert drawn == FIGURES[kind].split()
    assert browser.search("e")
    assert browser.evaluate("[typeof pwned, document.querySelectorAll('img, b, i').length]") == [
        "undefined",
        0,
    ]
    assert browser.requests() == [pages(kind).as_uri()]
    assert browser.complaints() == []
    assert browser.evaluate(CLASHES) == []
    assert browser.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_the_policy_stops_what_the_page_did_not_come_with(browser, pages):
    (pages("cp").parent / "own.svg").write_text('<svg xmlns="http://www.w3.org/2000/svg"/>')
    browser.open(pages("cp"))
    outcome = browser.evaluate(
        """document.body.appendChild(document.createElement("script")).textContent = "window.pwned = 1";
        new Promise(done => Object.assign(new Image(), {onload: done, onerror: done, src: "own.svg"}))
            .then(event => [event.type, typeof pwned])"""
    )
    assert outcome == ["error", "undefined"]
    assert "Content Security Policy" in str(browser.complaints())


def test_hostile_labels_are_shown_and_found_as_they_were_written(browser, pages, stores):
    browser.open(pages("tensor"))
    plain = stores.hostile[:9]
    for label in plain:
        assert [hit[:2] for hit in browser.search(label)] == [[label, "<i>from</i> $a$"], [label, "to"]]
    assert browser.search("evil")[0][0] == r"\u202eevil\x1b[31m\nnext"
    assert browser.search("ZOE")[0][0] == "_Zoë"
    drawn = {text.strip("\u200e") for text in browser.texts("svg text")}
    assert {label for label in plain if len(label) < 24} <= drawn


def test_a_search_gives_a_labels_components_and_leaves_their_cards(browser, pages, stores):
    model = stores("cp")
    browser.open(pages("cp"))
    assert "covers every label" in browser.texts("#coverage")[0]
    ((label, mode, _),) = browser.search("2021-07")
    assert (label, mode) == ("2021-07", "month")
    loadings = model.factors[2][18]
    order = np.argsort(-np.abs(loadings))
    assert browser.texts("#hits a") == [f"component {at + 1}" for at in order]
    np.testing.assert_allclose(list(map(float, browser.texts("#hits span"))), loadings[order], rtol=0.05)
    assert browser.evaluate("[...hits.querySelectorAll('a')].every(hit => document.querySelector(hit.hash))")
    browser.search("שלום")
    assert set(browser.texts("article:not([hidden]) .found bdi")) == {"שלום"}
    assert browser.search("nobody") == browser.texts("article:not([hidden])") == []
    assert "No label" in browser.texts("#count")[0]
    browser.search(" ")
    assert len(browser.texts("article:not([hidden])")) == 3


def test_a_million_labels_fit_in_five_megabytes_and_the_page_says_which(browser, tmp_path, monkeypatch):
    generator = np.random.default_rng(0)
    factor = generator.random((1_000_000, 2), np.float32)
    factor[[123_456, 654_321]] = [[2, 0], [0, 1e-3]]
    labels = {"user": [f"user-{row}@example.org" for row in range(len(factor))], "kind": ["a", "b"]}
    monkeypatch.setattr("tensormill.store.arrays._CHUNK_ELEMENTS", 1 << 18)
    tm.model([factor, np.eye(2)], labels=labels).save(tmp_path / "m.zarr")
    model = tm.open(tmp_path / "m.zarr")
    monkeypatch.setattr("tensormill.store.arrays.StoredArray.read", lambda *_: pytest.fail("read whole"))
    tm.report(model, tmp_path / "m.html")
    assert (tmp_path / "m.html").stat().st_size < 5_000_000
    browser.open(tmp_path / "m.html")
    (held,) = re.findall(
        r"Of the 1,000,000 labels of user, the box covers the strongest ([\d,]+)",
        browser.texts("#coverage")[0],
    )
    last = np.argsort(-factor.max(axis=1), kind="stable")[int(held.replace(",", "")) - 1 :]
    found = [len(browser.search(f"user-{row}@")) for row in (123_456, last[0], last[1], 654_321)]
    assert found == [1, 1, 0, 0]
    assert browser.complaints() == []
