from dataclasses import replace
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib import dates

import tensormill as tm
from tensormill.recipes.time_bins import bin_labels, bin_numbers
from tensormill.report.embedding import embedded
from tensormill.report.names import cut
from tensormill.report.timeline import Timeline
from tensormill.store.modes import Mode


def texts_of(figure):
    root = ElementTree.fromstring(figure._repr_svg_())
    return [element.text.strip("\u200e") for element in root.iter("{http://www.w3.org/2000/svg}text")]


def ticks(axis):
    return [label.get_text().strip("\u200e") for label in axis.get_ticklabels()]


def test_labels_are_never_formulas_whatever_the_users_settings(stores):
    model = tm.model(
        [np.eye(4) + 1, np.eye(4)], labels={"$a$": ["$x^2$", r"$\bad{$", "a&<b>", "東京"], "b": "pqrs"}
    )
    with matplotlib.rc_context({"text.usetex": True, "svg.fonttype": "path"}):
        assert {"$x^2$", r"$\bad{$", "a&<b>", "東京"} <= set(texts_of(tm.figures(model)["components"]))
        assert matplotlib.rcParams["text.usetex"]


def test_a_png_warns_of_characters_that_no_font_has():
    figure = tm.figures(tm.tensor(np.eye(2), labels=[["\U00013000", "b"], ["c", "d"]]))["labels"]
    with pytest.warns(tm.TensormillWarning, match="save it as SVG"):
        assert figure.image("png").startswith(b"\x89PNG")


@given(st.text(st.characters(exclude_categories=["Cs"]), max_size=300), st.integers(8, 60))
def test_a_cut_label_is_short_and_can_stand_in_xml(text, room):
    element = ElementTree.Element("a")
    element.text = shown = cut(text, room)
    assert len(shown) <= 2 * room
    assert (ElementTree.fromstring(ElementTree.tostring(element)).text or "") == shown


@pytest.mark.parametrize("unit", ["hour", "day", "week", "month", "quarter", "year"])
def test_time_bins_lie_on_their_dates_in_any_order(unit):
    starts = np.array(["2024-01-01", "2001-01-01", "2018-01-01"], "M8[us]")  # Mondays
    labels = bin_labels(bin_numbers(starts.astype(np.int64), unit), unit)
    timeline = Timeline.of(Mode("t", 3, labels, unit=unit))
    np.testing.assert_allclose(timeline.edges[timeline.steps], dates.date2num(starts))


def test_a_long_time_mode_keeps_its_extremes():
    values = np.zeros((100_000, 1))
    values[[77, 54_321], 0] = -2, 9
    timeline = Timeline.of(Mode("day", len(values)))
    low, high = timeline.envelope(
        [(range(50_000), values[:50_000]), (range(50_000, 100_000), values[50_000:])], 1
    )
    assert (len(high), low.min(), high.max()) == (1000, -2, 9)
    assert timeline.edges[high.argmax()] == 54_300


def test_a_tensors_busiest_corner_is_its_sum_over_the_other_modes(spread):
    dense = np.random.default_rng(0).poisson(1, (5, 40, 9))
    x = tm.tensor(dense, modes=["day", "who", "what"])
    axes = tm.figures(x)["heaviest"].to_matplotlib().axes[0]
    rows, columns = (list(map(int, ticks(axis))) for axis in (axes.yaxis, axes.xaxis))
    squares = np.square(dense).sum(axis=(0, 2))
    assert squares[rows].tolist() == sorted(squares, reverse=True)[:30]
    np.testing.assert_array_equal(axes.images[0].get_array(), dense.sum(axis=0)[np.ix_(rows, columns)])


def test_an_anomaly_is_marked_on_its_date_and_listed(stores, where):
    figure = tm.figures(stores("cp"), **where)["time"]
    assert figure.table[1][0] == "2020-06"
    (marks, *_) = (
        drawn for drawn in figure.to_matplotlib().axes[0].collections if drawn.get_label() == "burst"
    )
    assert f"{dates.num2date(marks.get_offsets()[0, 0]):%Y-%m}" == "2020-06"
    assert not tm.figures(stores("cp"), anomalies=False)["time"].table


def rides(days, burst):
    """Station x hour x date, where the hours have a name of time too."""
    rates = np.full((8, 10, days), 3.0)
    rates[:4, :5, days // 2] += burst
    dates = np.datetime_as_string(np.datetime64("2024-03-01") + np.arange(days))
    labels = {"station": list("abcdefgh"), "hour": list(map(str, range(10))), "date": dates}
    return tm.tensor(np.random.default_rng(0).poisson(rates), labels=labels)


def test_a_report_seeks_anomalies_along_the_mode_that_the_command_takes():
    x = rides(40, 30)
    model = tm.cp(x, 2, nonnegative=True)
    found, figures = tm.anomalies(model, tensor=x), tm.figures(model, tensor=x)
    assert (found["time_mode"], found["findings"][0]["time"]) == ("date", "2024-03-21")
    assert [row[0] for row in figures["time"].table[1:]] == [row["time"] for row in found["findings"]]
    assert figures["time-2"].title.endswith("by hour")


@pytest.mark.parametrize(
    ("days", "has_tensor", "options", "said"),
    [
        (40, True, {}, "No anomaly was found."),
        (40, False, {}, "only bursts and shifts of the components were sought, and they have none."),
        (40, True, {"anomalies": False}, "its leading labels."),
        (5, True, {}, "Anomalies are not marked; a warning says why."),
    ],
)
def test_nothing_is_said_to_be_found_only_after_a_whole_search(days, has_tensor, options, said):
    x = rides(days, 0)
    caption = tm.figures(tm.cp(x, 1), tensor=x if has_tensor else None, **options)["time"].caption
    assert caption.endswith(said)
    assert ("No anomaly" in caption) == said.startswith("No anomaly")


def test_a_sweep_is_drawn_from_its_result_or_its_table(stores, tmp_path):
    x = stores("tensor")
    sweep = tm.rank(x, ranks="1-3", starts=2, output=tmp_path / "ranks.csv.gz")
    for ranks in (sweep, tmp_path / "ranks.csv.gz"):
        figure = tm.figures(x, ranks=ranks)["ranks"]
        errors = figure.to_matplotlib().axes[0].lines[0].get_xydata().tolist()
        assert errors == [[row["rank"], row["relative_error"]] for row in sweep["ranks"]]
        assert sweep["reason"] in figure.caption


@pytest.mark.parametrize(
    "content", [None, b"", b"rank;relative_error\n1;0,5\n", b"\xff\0" * 9, b"1" * (5 << 20)], ids=range(5)
)
def test_a_file_that_is_no_sweep_is_refused_by_name(stores, tmp_path, content):
    if content is not None:
        (tmp_path / "other.csv").write_bytes(content)
    with pytest.raises(tm.InputError, match=r"ranks: .*other\.csv"):
        tm.figures(stores("tensor"), ranks=tmp_path / "other.csv")


def test_an_arrow_leads_from_the_role_that_sends(stores):
    data = stores("dedicom").data
    traffic = np.array([[5.0, 2, 0], [0, 5, -1], [3, 0, 5]])
    counted = np.array([[6.0, 0, 1], [0, 7, 1], [4, 0, 5]])  # It bears out only one of the three arrows.
    model = tm.Model(replace(data, arrays=data.arrays | {"traffic": traffic, "counted": counted}))
    graph, table = tm.figures(model)["flow"].to_matplotlib().axes
    (arrow,), places = graph.patches, graph.collections[0].get_offsets()
    ends = arrow.get_path().vertices[[0, -2]]
    assert [np.linalg.norm(places - end, axis=1).argmin() for end in ends] == [2, 0]
    np.testing.assert_array_equal(table.images[0].get_array(), traffic)
    assert table.texts[6].get_text() == "3\n(4)"
    assert "from role 3 to role 1: in the data, 4 sent and 1 returned" in tm.figures(model)["flow"].caption


def test_a_granger_graph_has_the_planted_leaders_first_and_their_edges_in_blocks(stores):
    model = stores("granger")
    figures = tm.figures(model)
    left, right = figures["blocks"].to_matplotlib().axes
    assert np.count_nonzero(left.images[0].get_array()) == len(model.parts["edges"])
    assert right.images[0].get_array().tolist() == tm.show(model)["flow"]
    assert len(figures["graph"].to_matplotlib().axes[0].patches) == len(model.parts["edges"])
    texts = texts_of(figures["components"])
    firsts = {texts[texts.index(f"Cluster {number}") + 1][:8] for number in (1, 2)}
    assert firsts == {stores.hostile[row][:8] for row in (0, 6)}


def test_the_entity_map_has_the_cosines_of_relate(stores):
    found = stores("lsi").relate("tag")
    drawn = np.asarray(tm.figures(stores("lsi"))["entities"].to_matplotlib().axes[0].images[0].get_array())
    assert drawn.shape == (9, 9)
    np.testing.assert_allclose(np.sort(drawn, axis=None), np.sort(found.cosines, axis=None), atol=1e-9)


def test_the_language_table_has_the_scores_of_evaluate(stores, where):
    pairs = tm.evaluate(stores("collection"))["pairs"]
    panels = tm.figures(stores("collection"), **where)["languages"].to_matplotlib().axes
    for axes, score in zip(panels, ("p1", "mp5"), strict=True):
        names, table = ticks(axes.yaxis), axes.images[0].get_array()
        drawn = [table[names.index(pair["from"]), names.index(pair["to"])] for pair in pairs]
        assert drawn == pytest.approx([pair[score] for pair in pairs])


def test_the_map_keeps_planted_groups_together():
    groups = np.arange(90) % 3
    vectors = np.eye(20)[groups] + np.random.default_rng(0).normal(0, 0.15, (90, 20))
    points = embedded(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))
    nearest = np.linalg.norm(points - points[:, None], axis=2).argsort(axis=1)[:, :5]
    assert (groups[nearest] == groups[:, None]).mean() > 0.97
