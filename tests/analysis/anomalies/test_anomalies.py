import json
import re
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
import scipy.sparse

import tensormill as tm
from mail_support import mbox, message
from support import ROOT
from tensormill.cli.main import invoke

MODES = ["sender", "recipient", "time"]
DAYS = 140


def means(bins=DAYS, cycle=(1, 1, 1, 1, 1, 0.1, 0.1)):
    """Three teams of eight."""
    return np.kron(np.eye(3), np.ones((8, 8)))[..., None] * np.resize(cycle, bins) * 0.6 + 0.002


def drawn(rates, seed=0):
    return np.random.default_rng(seed).poisson(rates)


def eventful():
    rates = means()
    rates[:8, :8, 30] *= 6
    rates[8:16, 8:16, 72:] *= 2
    rates[20, :, 91:] = means()[0, :, 91:]
    rates[[1, 9, 17], 20:23, 110] = 30
    return drawn(rates)


def found(x, **options):
    return tm.anomalies(x, **options)["findings"]


def firsts(x):
    """Return the strongest finding of each kind."""
    return {row["kind"]: row for row in reversed(found(x))}


def outline(findings):
    return [
        (row["kind"], row["time"], row["labels"], pytest.approx(row["score"], abs=1e-6)) for row in findings
    ]


@pytest.fixture(scope="module")
def findings():
    return found(tm.tensor(eventful(), modes=MODES), rank=3)


@pytest.fixture(scope="module")
def model():
    return tm.cp(tm.tensor(eventful(), modes=MODES), 3, nonnegative=True, tol=1e-4)


def test_each_event_is_found_with_its_date_and_labels(findings):
    by_time = {int(row["time"]): row for row in findings}
    assert {time: row["kind"] for time, row in by_time.items()} == {
        30: "burst",
        72: "shift",
        91: "change",
        110: "burst",
    }
    team, step, change, strangers = (by_time[time] for time in (30, 72, 91, 110))
    assert set(map(int, team["labels"]["recipient"])) <= set(range(8))
    assert team["found"] / team["usual"] == pytest.approx(6, rel=0.3)
    assert step["score"] > 2
    assert step["found"] / step["usual"] == pytest.approx(2, rel=0.15)
    assert (team["found"], team["usual"]) == (eventful()[:8, :8, 30].sum(), pytest.approx(38.4, rel=0.2))
    assert (change["mode"], change["label"], change["component"]) == ("sender", "20", team["component"])
    assert strangers["usual"] < strangers["found"] / 10
    assert {name: sorted(map(int, labels)) for name, labels in strangers["labels"].items()} == {
        "sender": [1, 9, 17],
        "recipient": [20, 21, 22],
    }
    assert [row["score"] for row in findings] == sorted((row["score"] for row in findings), reverse=True)


def test_every_place_finds_the_same(findings, model, where, monkeypatch):
    monkeypatch.setattr("tensormill.engine.planning.plan.SERIAL_SECONDS", {"threads": 0, "cluster": 0})
    assert outline(tm.anomalies(model, tensor=eventful(), **where)["findings"]) == outline(findings)


def test_streaming_finds_the_same(findings, monkeypatch):
    from tensormill.engine.planning.memory_plan import MemoryPlan

    monkeypatch.setattr("tensormill.analysis.anomalies.histories._PIECE_ENTRIES", 500)
    monkeypatch.setattr(
        "tensormill.engine.arrays.layout.plan_memory", lambda *_: MemoryPlan(0, 4000, scratch=1)
    )
    assert outline(found(tm.tensor(eventful(), modes=MODES), threads=2)) == outline(findings)


@pytest.mark.parametrize("scale", [1e-20, 1e20])
def test_the_scale_of_values_and_the_place_of_time_do_not_matter(findings, model, scale):
    moved = tm.model((model.weights * scale, [model.factors[at] for at in (2, 0, 1)]))
    x = tm.tensor(np.moveaxis(eventful(), 2, 0) * scale, modes=["time", *MODES[:2]])
    assert outline(tm.anomalies(moved, tensor=x)["findings"]) == outline(findings)


def test_blocks_match_dense_algebra():
    from tensormill.analysis.anomalies.histories import Histories, blocks_of
    from tensormill.analysis.anomalies.timeline import Timeline
    from tensormill.engine.fitting.workspace import workspace
    from tensormill.spec.options.base import ComputeOptions

    dense = np.random.default_rng(0).poisson(4, (6, 5, 20))
    x = tm.tensor(dense).data
    timeline = Timeline.of(x.modes[2], is_sorted_text=False)
    usual = [np.median(dense[..., max(0, at - 9) :][..., :9], axis=2) for at in range(20)]
    above = (dense.transpose(2, 0, 1) - usual).clip(0)
    earlier = [np.setdiff1d(np.arange(9) + max(0, at - 9), at) for at in range(20)]
    highs = np.stack([dense[..., at] - dense[..., bins].max(axis=2) for at, bins in enumerate(earlier)]).clip(
        0
    )
    with workspace(ComputeOptions()) as work:
        excess = blocks_of(*Histories(x, 1, 2, timeline, 1, work).excess(), 2, [0, 1], timeline, work)
    np.testing.assert_allclose(excess.total, above.sum(axis=(1, 2)))
    np.testing.assert_allclose(excess.block**0.5, np.linalg.norm(np.sqrt(highs), 2, axis=(1, 2)), rtol=0.05)


def test_a_slice_of_usual_volume_that_the_model_cannot_explain():
    rates = means(cycle=[20])
    rates[..., 50] = np.random.default_rng(0).permuted(rates[..., 50], axis=1)
    first = found(drawn(rates))[0]
    assert (first["kind"], first["time"]) == ("slice", "50")


@pytest.mark.parametrize(
    "cycle", [[1] * 5 + [0.05] * 2, [1] * 5 + [0] * 2, ([0.02] * 16 + [1] * 8) * 5 + [0.02] * 48]
)
def test_an_outage_is_a_drop_but_cycles_and_an_unfinished_bin_are_not(cycle):
    rates = means(max(DAYS, 5 * len(cycle)) - 3, cycle)
    rates[..., 58:90] = 0
    rates[..., -1] *= 0.2
    result = tm.anomalies(drawn(rates), false_alarms=0.002)
    (drop,) = result["findings"]
    assert (drop["kind"], drop["time"], drop["found"], drop["labels"]) == ("drop", "58", 0, {})
    assert drop["until"] in ("89", "90")
    assert result["period"] == len(cycle)
    assert result["gaps"] == [[drop["time"], drop["until"]]]


@pytest.mark.parametrize("spelling", ["{:%Y-%m-%d}", "{0.month}/{0.day}/{0.year}", "{:%j}"])
def test_days_as_plain_labels_in_any_order(tmp_path, spelling):
    indices = np.nonzero(dense := eventful())
    names = np.array([spelling.format(date(2001, 1, 1) + timedelta(day)) for day in range(DAYS)])
    log = pl.DataFrame({"a": indices[0], "b": indices[1], "day": names[indices[2]], "n": dense[indices]})
    log.filter(~pl.col("day").is_in(names[119:124].tolist())).write_csv(tmp_path / "log.csv")
    x = tm.ingest_table(tmp_path / "log.csv", tmp_path / "x", modes="a,b,day", value="n")
    times = {row["time"]: row["kind"] for row in found(x)}
    # The days without rows have no labels, so they are named by their date or number.
    assert times.pop("120" if spelling == "{:%j}" else "2001-04-30") == "drop"
    assert set(times) == set(names[[30, 72, 91, 110]])


@pytest.mark.parametrize(("events", "shape"), [(1, None), (1, 0.1), (0.05, None), (0.2, 0.01)])
def test_noise_keeps_to_the_stated_rate(events, shape):
    generator, rates = np.random.default_rng(1), means(350) * events
    counts = generator.poisson(generator.gamma(shape, rates / shape) if shape else rates)
    result = tm.anomalies(counts, false_alarms=0.02)
    assert result["alarmed_bins"] <= 0.02 * result["bins"]


@pytest.fixture(scope="module")
def eu_core(data, tmp_path_factory):
    log = data / "graphs/temporal/email-Eu-core-temporal.txt.gz"
    options = {"modes": "sender=1,recipient=2,time=3:day", "same": "sender,recipient"}
    return tm.ingest_table(log, tmp_path_factory.mktemp("eu") / "x", **options)


def test_eu_core_has_few_findings_and_its_long_silence_is_one(eu_core):
    result, days = tm.anomalies(eu_core), eu_core.labels[2]
    assert 0 < result["found"] < 0.1 * result["bins"]
    assert min(row["score"] for row in result["findings"]) > 2
    assert any(
        row["kind"] == "drop" and row["time"] < days[600] < days[790] < row["until"]
        for row in result["findings"]
    )


def test_a_burst_and_a_change_planted_into_eu_core_stand_out(eu_core):
    indices, values = eu_core.to_coo()
    generator = np.random.default_rng(0)
    mover, other = np.argsort(-np.bincount(indices[0]))[[20, 60]]
    is_late = indices[2] >= 300
    copied, kept = is_late & (indices[0] == other), ~(is_late & (indices[0] == mover))
    moved = np.vstack([np.full(copied.sum(), mover), indices[1:, copied]])
    burst = [*generator.choice(generator.choice(986, 15), (2, 800)), np.full(800, 120)]
    entries = np.r_[values[kept], values[copied], np.ones(800)], tuple(np.c_[indices[:, kept], moved, burst])
    rows = found(scipy.sparse.coo_array(entries, shape=eu_core.shape))
    assert (rows[0]["kind"], rows[0]["time"]) == ("burst", "120")
    # The log has a strong change of its own.
    changes = {row["label"]: int(row["time"]) for row in [row for row in rows if row["kind"] == "change"][:2]}
    assert abs(changes[str(mover)] - moved[2].min()) <= 14


def test_a_small_group_outranks_mass_mailings_and_a_hub_is_seen_to_leave_its_partners(eu_core):
    indices, values = eu_core.to_coo()
    generator, hub = np.random.default_rng(0), eu_core.labels[0].tolist().index("915")
    is_late = (indices[0] == hub) & (indices[2] >= 275)
    strangers = generator.choice(np.setdiff1d(indices[1], indices[1, indices[0] == hub]), 8)
    indices[1, is_late] = generator.choice(strangers, is_late.sum())
    burst = [*generator.choice(generator.choice(986, 10), (2, 300)), np.full(300, 120)]
    entries = np.r_[values, np.ones(300)], tuple(np.c_[indices, burst])
    burst, change = map(firsts(scipy.sparse.coo_array(entries, shape=eu_core.shape)).get, ("burst", "change"))
    assert (burst["time"], change["label"]) == ("120", str(hub))
    assert "new partners" in change["summary"]
    assert abs(int(change["time"]) - 275) <= 21


def test_a_small_group_is_found_on_a_quiet_day_of_a_log_that_swings():
    generator = np.random.default_rng(0)
    days = generator.lognormal(0, 0.4, DAYS)
    days[100] = 0.6
    times = np.repeat(np.arange(DAYS), (900 * days).astype(int))
    group = [*generator.integers(4, size=(2, 160)), np.full(160, 100)]
    indices = np.c_[[*generator.integers(2000, size=(2, len(times))), times], group]
    first = found(scipy.sparse.coo_array((np.ones(indices.shape[1]), tuple(indices))))[0]
    assert (first["kind"], first["time"]) == ("burst", "100")
    assert [sorted(labels) for labels in first["labels"].values()] == [list("0123")] * 2


def test_all_who_turn_to_one_newcomer_are_one_change():
    rates = np.zeros((41, 40, 200))
    rates[np.arange(40), np.arange(40)] = 3
    rates[:6, :6, 120:], rates[40, :6, 120:] = 0, 3
    (change,) = (row for row in found(tm.tensor(drawn(rates), modes=MODES)) if row["kind"] == "change")
    others = re.search(r"; recipient (.*) turn to 40 at about that time$", change["summary"])[1]
    assert sorted([change["label"], *others.split(", ")]) == list("012345")


def test_a_change_is_dated_by_its_first_new_partners_although_it_settles_on_one_later():
    counts = np.zeros((20, 30, 200))
    counts[np.arange(20), np.arange(20)] = 3
    counts[0, :, 100:] = 0
    counts[0, 20 + np.arange(4), np.arange(100, 104)] = 3
    counts[0, 24, 104:], counts[0, 20:24, 104:] = 3, np.eye(4)[:, np.arange(96) % 4]
    (change,) = (row for row in found(counts) if row["kind"] == "change")
    assert (change["time"], change["usual"], change["found"]) == ("100", 0, 1)


def test_a_tail_is_fitted_to_counts_as_to_the_spacings_of_their_values():
    from tensormill.analysis.anomalies.rarity import Tail

    values = np.random.default_rng(0).exponential(2, 800).round(1)
    highest = np.sort(values)[::-1][:101]
    spacings = (-np.diff(highest) * np.arange(1, 101))[20:]
    tail = Tail.of_counts(*np.unique(values, return_counts=True), 0)
    assert tail == pytest.approx((highest[-1], 101 / 800, spacings.mean(), 80))


def test_the_nights_of_a_short_hourly_log_are_no_shifts(tmp_path):
    sender, recipient, hour = np.nonzero(drawn(means(60, [0.02] * 15 + [1] * 9)))
    times = (np.datetime64("2021-03-03T00:00") + 60 * hour).astype(str)
    pl.DataFrame({"a": sender, "b": recipient, "time": times}).write_csv(tmp_path / "log.csv")
    x = tm.ingest_table(tmp_path / "log.csv", tmp_path / "x", modes="a,b,time:hour")
    assert "shift" not in {row["kind"] for row in found(x)}


def test_rows_that_are_followed_in_many_calls_give_the_same(findings, monkeypatch):
    monkeypatch.setattr("tensormill.kernels.episodes._SPARE", 0)
    assert outline(found(tm.tensor(eventful(), modes=MODES), rank=3)) == outline(findings)


def test_factors_that_stay_on_disk_give_the_same(findings, model, tmp_path, monkeypatch):
    monkeypatch.setattr("tensormill.store.arrays._CHUNK_ELEMENTS", 30)
    monkeypatch.setattr("tensormill.store.arrays.HELD_CHUNKS", 0)
    model.save(tmp_path / "m")
    assert outline(tm.anomalies(tmp_path / "m", tensor=eventful())["findings"]) == outline(findings)


def test_a_model_finds_its_tensor_or_says_what_is_missing(findings, tmp_path, capsys):
    x = tm.tensor(eventful(), modes=MODES).save(tmp_path / "x")
    tm.cp(x, 3, nonnegative=True, tol=1e-4, output=tmp_path / "m")
    assert (
        invoke(["anomalies", str(tmp_path / "m"), "--json", "--top", "1", "-o", str(tmp_path / "a.csv")]) == 0
    )
    assert outline(json.loads(capsys.readouterr().out)["findings"]) == outline(findings[:1])
    assert pl.read_csv(tmp_path / "a.csv")["summary"].to_list() == [row["summary"] for row in findings]
    (tmp_path / "x").rename(tmp_path / "elsewhere")
    assert invoke(["anomalies", str(tmp_path / "m")]) == 0
    text = capsys.readouterr().out
    assert all(part in text for part in ("burst   30", "shift   72", "--tensor"))
    with pytest.raises(tm.InputError, match="not the one"):
        tm.anomalies(tmp_path / "m", tensor=drawn(means()))


def test_records_reach_the_messages_of_a_finding(tmp_path):
    days = [f"{date(2001, 1, 1) + timedelta(day)}T10:00:00" for day in range(60)]
    usual = [
        message(f"p{day % 3}@x.example", f"p{day % 4 + 3}@x.example", date=when)
        for day, when in enumerate(days)
    ]
    alarms = [
        message("boss@x.example", f"p{at % 7}@x.example", date=days[33], subject=f"sale {at}")
        for at in range(40)
    ]
    (tmp_path / "box").write_text(mbox(*usual, *alarms))
    x = tm.ingest_mail(tmp_path / "box", tmp_path / "x", by="day")
    first = tm.anomalies(x, labels=7)["findings"][0]
    messages = tm.records(x, where=first["where"], top=100)["messages"]
    assert sorted(message["subject"] for message in messages) == sorted(f"sale {at}" for at in range(40))


def test_the_enron_job(data, tmp_path):
    log = data / "graphs/enron/messages.csv.gz"
    tm.run(ROOT / "jobs/enron-anomalies.toml", {"log": str(log), "out": str(tmp_path)})
    table = pl.read_csv(tmp_path / "findings.csv")
    # The day with the most mail of the whole log.
    assert table.filter(kind="burst")["time"][0] == "2001-05-22"
    assert {"2000-11-23", "2001-11-22"} <= set(table.filter(kind="drop")["time"])  # Thanksgiving
    assert table.filter(kind="change")["label"].str.ends_with("@enron.com").all()


def test_a_constant_tensor_has_an_empty_table(tmp_path):
    assert tm.anomalies(np.ones((2, 3, 30)), output=tmp_path / "a.parquet")["found"] == 0
    assert pl.read_parquet(tmp_path / "a.parquet").schema["component"] == pl.Int64


@pytest.mark.parametrize(
    ("x", "options", "words"),
    [
        (np.zeros((3, 3, 20)), {}, "no nonzero"),
        (np.ones((3, 20)), {"new": True}, "needs an output"),
        (np.ones((3, 3, 5)), {}, "narrower bins"),
        (np.ones((3, 3, 20)), {"time": "when"}, "no mode"),
        (
            tm.tensor(np.ones((3, 3, 9)), labels=[list("abc"), list("abc"), list("abcdefghi")]),
            {},
            "to be time",
        ),
        (tm.model([np.ones((9, 1))] * 3), {"rank": 2}, "fitted already"),
    ],
)
def test_what_is_refused(x, options, words):
    with pytest.raises(tm.InputError, match=words):
        tm.anomalies(x, **options)
