"""Wide tables whose dates have a row or column beside them that is no time."""

import numpy as np
import pandas as pd
import pytest

import tensormill as tm

MONTHS = [f"{month}/1/{year}" for year in (2010, 2011) for month in range(1, 13)]
SERIES = pd.DataFrame(np.random.default_rng(0).normal(size=(24, 2)), MONTHS, ["oil", "gas"])


def ingested(folder, frame):
    frame.to_csv(folder / "wide.csv")
    return tm.ingest_matrix(folder / "wide.csv", folder / "x.zarr", overwrite=True)


def with_row(label, at):
    row = pd.DataFrame([[500, 200]], [label], SERIES.columns)
    return pd.concat([SERIES[:at], row, SERIES[at:]])


@pytest.mark.filterwarnings("ignore::tensormill.TensormillWarning")
@pytest.mark.parametrize(
    ("frame", "options"),
    [(with_row("Code:", 0), {}), (with_row("Code:", 0), {"time": "row"}), (with_row("Code:", 24).T, {})],
)
def test_a_word_among_dates_is_not_fitted_as_a_time(tmp_path, frame, options):
    clean = tm.granger(ingested(tmp_path, SERIES), rank=1)
    with pytest.warns(tm.TensormillWarning, match=r"left out \(not a date\): 'Code:'"):
        model = tm.granger(ingested(tmp_path, frame), rank=1, **options)
    assert list(model.labels[1]) == MONTHS
    np.testing.assert_allclose(model.parts["coefficients"], clean.parts["coefficients"])


def test_a_label_that_may_be_a_misspelt_date_is_refused_by_name(tmp_path):
    with pytest.raises(tm.InputError, match="'1/1/2O12' is not a date"):
        tm.granger(ingested(tmp_path, with_row("1/1/2O12", 24)), rank=1)


def test_anomalies_are_not_sought_in_a_word_among_dates():
    x = tm.tensor(np.random.default_rng(0).random((3, 3, 25)), labels=[None, None, ["Average", *MONTHS]])
    with pytest.raises(tm.InputError, match="'Average' is not a date"):
        tm.anomalies(x)


def test_documents_numbered_like_years_are_no_times(tmp_path):
    texts = [f"apple {'pear ' * (at % 3)}{'plum ' * (at % 4)}" for at in range(30)]
    pd.DataFrame({"id": range(1990, 2020), "text": texts}).to_csv(tmp_path / "texts.csv", index=False)
    x = tm.ingest_text(tmp_path / "texts.csv", tmp_path / "x.zarr", min_df=1, max_df=1.0)
    with pytest.raises(tm.InputError, match="are ids and no times"):
        tm.granger(x)
    assert tm.granger(x, time="document").shape[1] == 30
