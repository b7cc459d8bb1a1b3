"""What a notebook gets: pandas and xarray objects, and HTML."""

import pickle
import subprocess
import sys
from xml.etree import ElementTree

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import tensormill as tm
from support import ROOT, random_sparse, reconstruct

LOG = ROOT / "jobs/sample/synthetic-mail.csv"
UNITS = ("day", "week", "month", "quarter", "year")
DENSE = random_sparse((4, 3, 5), 0.7)
LABELS = {"who": ["007", "<b>$a$</b>", "c&d", "\x1b"], "value": list("xyz"), "step": None}


@pytest.fixture(scope="module")
def model():
    return tm.cp(tm.tensor(DENSE, labels=LABELS), 2, max_iter=5)


def test_a_tensor_is_a_row_for_each_entry(spread):
    frame, (who, value, step) = tm.tensor(DENSE, labels=LABELS).to_pandas(), np.nonzero(DENSE)
    columns = {"who": np.array(LABELS["who"])[who], "value": np.array(list("xyz"))[value], "step": step}
    pd.testing.assert_frame_equal(frame, pd.DataFrame(columns | {"value_": DENSE[DENSE != 0]}))


@pytest.mark.parametrize(("unit", "code"), [(unit, unit[0].upper()) for unit in UNITS])
def test_a_time_bin_is_its_first_moment(tmp_path, unit, code):
    x = tm.ingest_table(LOG, tmp_path / "x", modes=["sender", f"time:{unit}"])
    log = pd.read_csv(LOG, parse_dates=["time"])
    expected = log.groupby(["sender", log.time.dt.to_period(code).dt.start_time]).size()
    assert x.to_pandas().set_index(["sender", "time"]).value.to_dict() == expected.to_dict()


@pytest.mark.parametrize("labels", [[200112, 200201], ["01/02/2003", "02/02/2003"], ["2001-13", "2001-14"]])
def test_labels_that_may_be_no_dates_stay_as_they_are(labels):
    assert tm.tensor(np.eye(2), labels={"a": labels, "b": None}).to_pandas().a.tolist() == labels


def test_factors_go_by_name_and_are_still_a_list(model):
    assert model.factors["value"] is model.factors[1] is model.factors[-2]
    assert isinstance(model.factors, list) and len(model.factors[1:]) == 2
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model.factors))["step"], model.factors[2])
    with pytest.raises(tm.InputError, match="the modes are who, value, step"):
        model.factors["whom"]


def test_a_factor_and_the_history_are_frames(model):
    frame = model.to_pandas("who")
    assert (frame.index.name, frame.index.tolist(), frame.columns.tolist()) == ("who", LABELS["who"], [1, 2])
    np.testing.assert_array_equal(frame, model.factors[0])
    pd.testing.assert_frame_equal(model.to_pandas(-3), frame)
    pd.testing.assert_frame_equal(model.to_pandas("history"), pd.DataFrame(model.history))
    with pytest.raises(tm.InputError, match="this model has who, value, step, history"):
        model.to_pandas("core")


def test_a_dataset_multiplies_out_to_the_model(model):
    found = model.to_xarray()
    whole = xr.dot(found.weights, found.factor_0, found.factor_1, found.factor_2, dim="component")
    np.testing.assert_allclose(whole.transpose(*model.modes), reconstruct(model.weights, model.factors))
    assert found.factor_0.sel(who="007", component=2) == model.factors[0][0, 1]


def test_a_tucker_model_has_components_for_each_mode():
    model = tm.tucker(DENSE, rank=[2, 3, 4])
    found = model.to_xarray()
    whole = xr.dot(found.core, found.factor_0, found.factor_1, found.factor_2, dim=found.core.dims)
    np.testing.assert_allclose(whole, np.einsum("abc,ia,jb,kc", model.parts["core"], *model.factors))


def test_tlviz_takes_the_factors():
    tlviz = pytest.importorskip("tlviz")
    model = tm.cp(tm.tensor(DENSE, labels={"a": list("klmn"), "b": list("xyz"), "c": None}), 2, max_iter=5)
    found = model.to_xarray()
    cp = found.weights.values, [found[f"factor_{at}"].to_pandas() for at in range(3)]
    whole = tlviz.utils.cp_to_tensor(cp)
    assert (whole.dims, whole.a.values.tolist()) == (model.modes, list("klmn"))
    np.testing.assert_allclose(whole, reconstruct(model.weights, model.factors))
    plt.close(tlviz.visualisation.components_plot(cp)[0])


def test_findings_have_times(tmp_path):
    days = np.arange("2024-01-01", "2024-03-01", dtype="M8[D]")
    counts = np.random.default_rng(0).poisson(20, (3, len(days)))
    calm = tm.anomalies(tm.tensor(counts, labels={"a": None, "day": days}), false_alarms=1e-9).to_pandas()
    counts[1, 40] = 400
    found = tm.anomalies(tm.tensor(counts, labels={"a": None, "day": days})).to_pandas()
    assert found.time[0] == found.until[0] == pd.Timestamp(days[40])
    assert calm.empty and calm.time.dtype == found.time.dtype


def test_a_listing_is_a_table_and_a_description_is_not(model):
    table = tm.show(model, top=1).to_pandas().set_index(["component", "mode"])
    assert table.label[2, "who"] == model.to_pandas("who")[2].abs().idxmax()
    assert tm.show(tm.tensor(DENSE)).to_pandas().groupby("mode").share.sum().tolist() == pytest.approx(
        [1] * 3
    )
    assert tm.info(model)._repr_html_() is None
    with pytest.raises(tm.InputError, match="no table"):
        tm.info(model).to_pandas()


def test_labels_stay_text_in_html():
    x = tm.tensor(np.ones((4, 2)), labels={"<i>": LABELS["who"], "b": None})
    for shown in (x, model := tm.svd(x, 1), tm.show(model)):
        page = ElementTree.fromstring(shown._repr_html_())
        text = " ".join(page.itertext())
        assert all(word in text for word in ("<i>", "<b>$a$</b>", "c&d", "\\x1b"))
        assert "mathjax_ignore" in page.get("class")


WITHOUT_PANDAS = """
import sys
class Absent:
    def find_spec(name, *_):
        if name in ("pandas", "xarray"):
            raise ModuleNotFoundError(name=name)
sys.meta_path.insert(0, Absent)
import tensormill as tm
x = tm.tensor([[1, 2]])
print(x._repr_html_())
x.to_pandas()
"""


def test_pandas_is_optional():
    ran = subprocess.run([sys.executable, "-c", WITHOUT_PANDAS], capture_output=True, text=True, check=False)
    assert "<table>" in ran.stdout
    assert "InputError: this needs pandas: pip install 'tensormill[pandas]'" in ran.stderr


def test_whole_numbers_and_weekdays_come_back_as_they_went_in():
    frame = pd.DataFrame(
        {"id": [10, 9, -3], "time": pd.date_range("2024-01-04 09:00", periods=3, freq="25h")}
    )
    x = tm.tensor(frame, modes=["id", "time:weekday", "time:hour_of_day"])
    found = x.to_pandas().merge(frame, on="id").sort_values("weekday")
    assert found.weekday.tolist() == ["Thu", "Fri", "Sat"]
    assert found.hour_of_day.tolist() == found.time.dt.hour.tolist() == [9, 10, 11]
    assert x.sel(id=[9, -3]).to_pandas().id.tolist() == [-3, 9]


def test_a_frame_for_a_model_of_a_matrix_must_say_which_mode_is_new():
    wide = pd.DataFrame(DENSE[:, 0], pd.Index(list("abcd"), name="who"), pd.Index(list("vwxyz"), name="what"))
    fitted = tm.svd(wide, 2)
    with pytest.raises(tm.InputError, match="mode='who' or mode='what'"):
        fitted.transform(wide.head(3))
    np.testing.assert_allclose(fitted.transform(wide.head(3), "who"), fitted.factors["who"][:3], atol=1e-9)
