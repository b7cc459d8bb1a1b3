"""pyproject.toml declares every package that the source and the recipes import."""

import ast
import sys
import tomllib

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from support import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
FOR_USERS = [
    *PROJECT["dependencies"],
    *(
        line
        for extra, lines in PROJECT["optional-dependencies"].items()
        if extra not in ("test", "lint", "bench")
        for line in lines
    ),
]
NAMED_OTHERWISE = {
    "airflow": "apache-airflow",
    "pypff": "libpff-python",
    "sklearn": "scikit-learn",
    "Stemmer": "pystemmer",
    "markdown_it": "markdown-it-py",
}


def imported_by(file):
    for node in ast.walk(ast.parse(file.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.partition(".")[0]


def test_every_imported_package_is_declared():
    declared = {canonicalize_name(Requirement(line).name) for line in FOR_USERS} | {"tensormill"}
    undeclared = {
        module: str(file.relative_to(ROOT))
        for folder in ("pipeline", "jobs", "cluster")
        for file in (ROOT / folder).rglob("*.py")
        for module in set(imported_by(file)) - sys.stdlib_module_names
        if canonicalize_name(NAMED_OTHERWISE.get(module, module)) not in declared
    }
    assert undeclared == {}


def test_every_requirement_has_a_lowest_version():
    assert [line for line in FOR_USERS if ">=" not in line] == []
