"""The notebook guide does what it shows."""

import re
from pathlib import Path

import matplotlib.pyplot as plt

from support import ROOT

BLOCKS = re.findall(
    r"^```(\w+)\n(.*?)^```", (ROOT / "docs/notebook.md").read_text(), re.MULTILINE | re.DOTALL
)


def test_ten_lines_give_components_anomalies_and_a_plot_and_write_no_file(at_users_desk, capsys):
    (_, first), (_, printed), *others = BLOCKS
    files = set(Path().rglob("*"))
    exec(first, names := {})
    assert len(first.splitlines()) <= 10
    assert capsys.readouterr().out.replace("dtype: object", "dtype: str") == printed
    assert len(plt.gca().lines) == 4
    for code in (code for language, code in others if language == "python"):
        exec(code, names)
    plt.close("all")
    assert set(Path().rglob("*")) == files
