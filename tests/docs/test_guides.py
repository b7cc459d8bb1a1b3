"""Every example of the manual, on the made-up files of `conftest.py`."""

import re
import shutil
from pathlib import Path

import click
import matplotlib.pyplot as plt
import numpy as np
import pytest
from dask.local import synchronous_executor
from tests.docs.examples import Reader, shows

import tensormill as tm
from support import ROOT
from tensormill.engine.execution.executor import ThreadExecutor

PAGES = {page.stem: page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
STORES = {
    "svd": {"corpus.zarr": "text.zarr"},
    "rank": {"amino.zarr": "mail.zarr"},
    "scale": {"large.zarr": "mail.zarr"},
    "stores": {"x.zarr": "mail.zarr", "m.zarr": "model.zarr"},
}
"""The stores that a page takes for granted, as copies of those on the desk."""
EARLIER = {
    "search": [
        "tensormill ingest mail inbox.mbox -o graph.zarr",
        "tensormill fit dedicom graph.zarr --rank 2 --starts 1 -o roles.zarr",
        "tensormill ingest mail inbox.mbox --tensor messages -o messages.zarr",
        "tensormill fit svd messages.zarr --rank 2 -o mail-index.zarr",
        "tensormill fit lda messages.zarr --rank 2 --max-iter 2 -o mail-topics.zarr",
    ],
}
"""The commands that a page's reader has run before."""
NAMES = {
    "communities": lambda: {"known": np.arange(32) // 8},
    "engine": lambda: {
        "tensor": tm.tensor(np.ones((2, 2))).data,
        "executor": ThreadExecutor(synchronous_executor, 1, 2**30),
        "weigh": lambda entries, scheme: entries,
        "scheme": None,
        "without_diagonal": lambda entries: entries,
        "sum_of_values": lambda entries: entries.values.sum(),
    },
    "parafac2": lambda: {
        "matrices": [np.eye(2, 3), np.ones((1, 3))],
        "codes": ["flu", "gout", "rash"],
        "new_patient": np.ones((2, 3)),
        "another": np.eye(3),
        "more_columns": [np.ones((3, 1)), np.ones((3, 1))],
    },
    "svd": lambda: {"scipy_matrix": np.diag(np.arange(1.0, 101))},
}
"""The names that a page's Python takes for granted."""
STAND_INS = {
    "--restore 41": lambda: "--restore 1",
    "--set out=elsewhere": lambda: "--set out=results",
    "RUN_ID.json": lambda: str(next(Path("results/.tensormill/runs").glob("*.json"))),
    "message=ID": lambda: f"message={tm.open('messages.zarr').labels[1][0]}",
    "--like 2553": lambda: "--like report-1",
    "document=2553": lambda: "document=report-1",
}
"""What the reader would look up, and type in place of the page's words."""
OWN_OUTPUT = ("clusters", "communities", "constraints", "coupling", "dedicom", "ingest", "orchestrators")
OWN_OUTPUT += (
    "parafac2",
    "series",
    "tucker",
    "appending",
    "command-line",
    "explore",
    "log",
    "mailbox",
    "reports",
)
"""The pages whose opening shows what these very files give, and not a public data set."""


def adapted(line):
    for words, stand_in in STAND_INS.items():
        if words in line:
            line = line.replace(words, stand_in())
    return line


@pytest.mark.parametrize("page", PAGES)
def test_every_example_runs(page, at_users_desk):
    for name, original in STORES.get(page, {}).items():
        shutil.copytree(original, name)
    reader = Reader(NAMES.get(page, dict)(), adapted)
    for line in EARLIER.get(page, ()):
        reader.type(line)
    opening, _, rest = PAGES[page].read_text().partition("\n## ")
    reader.follow(opening)
    if page in OWN_OUTPUT:
        assert reader.outputs
        for shown, printed in reader.outputs:
            assert shows(shown, printed), f"the page has\n{shown}but the command prints\n{printed}"
    reader.follow(rest)
    plt.close("all")


@pytest.mark.parametrize(
    ("language", "code", "error"),
    [
        ("sh", "tensormill info absent.zarr", AssertionError),
        ("console", "$ true && tensormill info \\\n  absent.zarr\nshape  1 x 1", AssertionError),
        ("sh", "tensormill fit cp s3://b/x.zarr --rnak 2 -o s3://b/m.zarr", click.NoSuchOption),
        ("sh", "tensormill fit cp s3://b/x.zarr --rank 2 --loss cubes -o s3://b/m.zarr", tm.InputError),
        ("sh", "tensormill fit cp s3://b/x.zarr --rank 2", AssertionError),
        ("sh", "pip install '.[no-such-extra]'", AssertionError),
        ("sh", "cluster/absent.sh", AssertionError),
        ("python", "tm.cp([[1]], 1, rnak=2)  # another message", tm.InputError),
        ("python", "LocalCluster(", SyntaxError),
        ("toml", "[[steps]]\ncommand = 'fit pc'", AssertionError),
        ("", "tensormill info x.zarr", AssertionError),
    ],
)
def test_a_wrong_example_is_caught(language, code, error, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(error):
        Reader().follow(f"```{language}\n{code}\n```\n")


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("[bd]*/*.md"))], ids=lambda page: page.name
)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]
