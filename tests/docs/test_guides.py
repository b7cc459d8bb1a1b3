import glob
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest

import tensormill as tm
from support import ROOT
from tensormill.cli.main import invoke

GUIDES = {
    "../README": dict,
    "anomalies": dict,
    "appending": dict,
    "command-line": dict,
    "communities": lambda: {"x": tm.open("views.zarr"), "known": np.arange(32) // 8},
    "correlated-topics": dict,
    "coupling": lambda: {"x": tm.open("x.zarr"), "places": tm.open("places.zarr")},
    "cp": dict,
    "cross-language": lambda: {"texts": ["hambre"], "labels": ["n1"]},
    "estimators": dict,
    "frames": dict,
    "jobs": dict,
    "mail": dict,
    "over-time": dict,
    "python": dict,
    "reports": dict,
    "search": dict,
    "series": dict,
    "topics": lambda: {"x": tm.open("x.zarr")},
}
"""Each page, and the names that its Python takes for granted."""
COMMAND = re.compile(r"(?:^(?:\$ )?|&& |\| `)tensormill ((?:(?!&&)[^`\n])+)", re.MULTILINE)


def examples_of(page):
    """Those of its opening: the commands in blocks and tables, then the blocks of each other language."""
    text = re.split(r"^## (?!Tasks)", (ROOT / f"docs/{page}.md").read_text(), flags=re.MULTILINE)[0]
    blocks = re.findall(r"^```(\w+)\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    shell = [code for language, code in blocks if language in ("sh", "console")]
    shell += [line for line in text.splitlines() if line.startswith("|")]
    lines = COMMAND.findall("\n".join(shell))
    # These remake a picture, or start workers, as other tests do.
    return [line for line in lines if "jobs/" not in line and "--workers" not in line], blocks


@pytest.mark.parametrize("page", GUIDES)
def test_a_guides_opening_examples_run(page, at_users_desk, capsys):
    lines, blocks = examples_of(page)
    python = [code for language, code in blocks if language == "python"]
    assert lines or python
    Path("job.toml").write_text("".join(code for language, code in blocks if language == "toml"))
    for line in lines:
        words = [match for word in shlex.split(line, comments=True) for match in glob.glob(word) or [word]]
        if "-o" in words:  # Lines may be alternatives.
            shutil.rmtree(words[words.index("-o") + 1], ignore_errors=True)
        assert invoke([*words, "--quiet"]) == 0, f"{line}: {capsys.readouterr().err}"
    if page == "cross-language":
        shutil.rmtree("reports.zarr")  # Its Python makes that again.
    names = {"tm": tm, **GUIDES[page]()}
    for code in python:
        exec(code, names)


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
