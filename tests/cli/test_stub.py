"""What editors and type checkers see of the package."""

import doctest
import inspect
import json
import os
import re
import subprocess
import sys

import pytest

import tensormill as tm
from support import ROOT
from tensormill.cli.stub import COMMAND, stub

FUNCTIONS = {name: getattr(tm, name) for name in dir(tm) if inspect.isfunction(getattr(tm, name))}
PROGRAM = """
from pathlib import Path
from typing import Any, assert_type, reveal_type
import numpy as np
import tensormill as tm
given: Any = eval("0")
cluster = given
data = tm.tensor(np.ones((2, 2)))
fitted = tm.cp(data, "auto", output=Path("m"), dtype=np.float32, memory_limit="1GB", nonnegative=True)
assert_type(fitted, tm.Model)
assert_type(fitted.rank, int)
assert_type(data.modes, tuple[str, ...])
assert_type(tm.cp(data, 2, dry_run=True).memory_bytes, int)
assert_type(tm.rank(data, ranks=range(1, 4)).recommended, int | None)
assert_type(tm.ingest_table(["a", Path("b")], "x", modes=[1, 2], since=2024, min_count={"a": 2}), tm.Tensor)
tm.cmtf(data, 2, side=[data], init=fitted)
fitted.search("text", like=["a"], language="en")
reveal_type(fitted.weights)
reveal_type(fitted.factors[0])
reveal_type(fitted.labels["who"])
tm.cp(data)  # wrong
tm.cp(3, data)  # wrong
tm.cp(data, 2, nonnegative=[1])  # wrong
tm.cp(data, 2, loss="poison")  # wrong
tm.cp(data, 2).wieghts  # wrong
tm.svd(data, "auto")  # wrong
tm.rank(data).recomended  # wrong
tm.parafac  # wrong
fitted.search("text", langauge="en")  # wrong
"""


def program():
    """Return lines that must be refused if they end in `# wrong`, and accepted if not."""
    lines = [*PROGRAM.splitlines(), *(f"reveal_type(tm.{name})" for name in dir(tm))]
    for name, function in FUNCTIONS.items():
        parameters = inspect.signature(function).parameters.values()
        needed = [p.name for p in parameters if p.default is p.empty and p.kind is not p.VAR_KEYWORD]
        call = f"tm.{name}({''.join(f'{argument}=given, ' for argument in needed)}"
        lines.append(f"reveal_type({call}))")
        if name not in ("run", "submit"):  # Their other keywords are a job's parameters.
            lines.append(f"{call}misspelt=1)  # wrong")
        lines.append(f"def example_of_{name}() -> None:")
        for example in doctest.DocTestParser().get_examples(inspect.getdoc(function)):
            lines += [f"    {line}" for line in example.source.splitlines()]
    return lines


def output_of(*command):
    # Without this, pyright's launcher asks PyPI for its newest version.
    environment = os.environ | {"PYRIGHT_PYTHON_IGNORE_WARNINGS": "1"}
    return subprocess.run(
        [sys.executable, "-m", *map(str, command)], cwd=ROOT, env=environment, capture_output=True, text=True
    ).stdout


def mypy(file):
    for note in map(json.loads, output_of("mypy", "--output=json", file).splitlines()):
        if note["file"].endswith(file.name):  # Its cache may give the folder of an earlier run.
            yield note["line"] - 1, note["severity"] == "error", note["message"]


def pyright(file):
    printed = output_of("pyright", "--outputjson", "--pythonpath", sys.executable, file)
    for note in json.loads(printed)["generalDiagnostics"]:
        yield note["range"]["start"]["line"], note["severity"] == "error", note["message"]


def test_the_stub_is_up_to_date():
    is_current = (ROOT / "pipeline/tensormill/__init__.pyi").read_text(encoding="utf-8") == stub()
    assert is_current, f"run: {COMMAND}"


@pytest.mark.parametrize("checker", [mypy, pyright])
def test_a_checker_knows_every_name_and_refuses_only_what_is_wrong(checker, tmp_path):
    lines, file = program(), tmp_path / "use.py"
    file.write_text("\n".join(lines))
    notes = [(lines[at], is_error, message) for at, is_error, message in checker(file)]
    refused = {line: message for line, is_error, message in notes if is_error}
    assert {line: message for line, message in refused.items() if not line.endswith("# wrong")} == {}
    assert set(refused) == {line for line in lines if line.endswith("# wrong")}
    revealed = {line: message for line, _, message in notes if line.startswith("reveal_type")}
    assert set(revealed) == {line for line in lines if line.startswith("reveal_type")}
    assert [line for line, message in revealed.items() if re.search(r'is "(Any|Unknown)"$', message)] == []
