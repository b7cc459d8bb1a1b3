"""What `help` shows of each public function."""

import doctest
import inspect
import shutil
from pathlib import Path

import numpy as np
import pytest

import tensormill as tm

FUNCTIONS = [name for name in dir(tm) if inspect.isfunction(getattr(tm, name))]
JOB = '[[steps]]\nname = "model"\ncommand = "fit cp"\ninput = "mail.zarr"\noutput = "m.zarr"\nrank = 2'


@pytest.fixture(scope="module")
def stores(users_files, tmp_path_factory):
    """What the examples take for granted, besides the files of the guides."""
    folder = tmp_path_factory.mktemp("help")
    tm.export(users_files / "mail.zarr", folder / "counts.tns")
    (folder / "job.toml").write_text(JOB)
    return folder


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_functions_example_runs(name, stores, at_users_desk, request):
    shutil.copytree(stores, Path.cwd(), dirs_exist_ok=True)
    shutil.rmtree("jobs")  # The example of `tm.examples` makes it.
    text, names = inspect.getdoc(getattr(tm, name)), {"np": np, "tm": tm}
    if "scheduler=cluster" in text:
        names["cluster"] = request.getfixturevalue("cluster")
    test = doctest.DocTestParser().get_doctest(text, names, name, None, 0)
    assert any(f"tm.{name}(" in example.source for example in test.examples), "add one to api/help.toml"
    assert not doctest.DocTestRunner().run(test).failed
    if name == "submit":
        tm.cancel("job.toml")  # Other tests share the cluster.


def test_help_begins_with_the_data_and_the_rank_and_ends_with_the_shared_options():
    marks = ["x: The data", "rank: Number", "Returns:", "`Model`", ">>> ", "nonnegative: ", "scheduler: "]
    places = [tm.cp.__doc__.index(mark) for mark in marks]
    assert places == sorted(places)
    assert list(inspect.signature(tm.cp).parameters)[:4] == ["x", "rank", "output", "loss"]


def test_help_names_the_attributes_of_a_result():
    assert "`recommended`" in tm.rank.__doc__.partition("Returns:")[2].partition("Example:")[0]
