"""Results are the documented dicts, with attributes and tables."""

import copy
import dataclasses
import json
import pickle

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import tensormill as tm

TEXTS = ["red apples and pears", "=green apples", "red ships at sea", "ships and green sails", "pears at sea"]
ASKED = {
    "search": lambda folder, **output: tm.search(folder / "index.zarr", ["=apples", "sea"], **output),
    "cluster": lambda folder, **output: tm.cluster(folder / "index.zarr", clusters=2, **output),
    "relate": lambda folder, **output: tm.relate(folder / "index.zarr", rows="apples,sea,red", **output),
    "match": lambda folder, **output: tm.match(folder / "topics.zarr", **output),
    "paths": lambda folder, **output: tm.paths(folder / "x.zarr", **output),
    "rank": lambda folder, **output: tm.rank(np.arange(24.0).reshape(2, 3, 4), ranks="1-2", **output),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("results")
    (folder / "texts.txt").write_text("\n".join(TEXTS))
    x = tm.ingest_text(folder / "texts.txt", folder / "x.zarr", format="lines")
    tm.svd(x, 2, output=folder / "index.zarr")
    tm.lda(x, 2, output=folder / "topics.zarr")
    return folder


@pytest.mark.parametrize("ask", ASKED.values(), ids=ASKED)
def test_a_table_is_the_one_that_an_output_gets(folder, tmp_path, ask):
    result, written = ask(folder), ask(folder, output=tmp_path / "out.parquet")
    expected = pl.read_parquet(written.table["file"]).drop("run_id")
    assert expected.height == written["table"]["rows"] > 0
    for tables in (result.tables(), result.tables(), written.tables()):
        assert_frame_equal(tables[result.kind], expected)
    assert result.table is None


def test_a_result_is_a_dict_whose_keys_are_attributes(folder):
    result = ASKED["paths"](folder)
    assert isinstance(result, tm.Result)
    assert (result.kind, result.leaders) == ("paths", result["leaders"])
    assert result == json.loads(json.dumps(result))
    with pytest.raises(AttributeError):
        _ = result.hits
    assert tm.info(folder / "x.zarr").tables() == {}


@pytest.mark.parametrize("copied", [copy.deepcopy, lambda result: pickle.loads(pickle.dumps(result))])
def test_a_copy_is_the_plain_dict(folder, copied):
    result = ASKED["match"](folder)
    assert (type(copied(result)), copied(result)) == (dict, result)


def test_a_result_can_be_rebuilt_from_its_pairs(folder):
    result = ASKED["paths"](folder)
    holder = dataclasses.make_dataclass("Holder", ["result"])(result)
    assert dataclasses.asdict(holder) == {"result": result}
