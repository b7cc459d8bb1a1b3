"""Read the example blocks of a page, and run them as its reader would."""

import ast
import glob
import io
import json
import re
import shlex
import shutil
import tomllib
from contextlib import redirect_stdout
from itertools import groupby
from pathlib import Path

import click
from click.core import ParameterSource

import tensormill as tm
from support import ROOT
from tensormill.cli.main import build, invoke
from tensormill.spec.options.base import ComputeOptions
from tensormill.spec.registry import commands

OUT_OF_REACH = re.compile(r"\w://|LocalCluster|encoder[ =]|\.pst\b")
"""A command or a Python block is checked, but not run, if it needs a server, a cluster, a download or a
file that only Outlook can write. Programs other than tensormill are never run."""
WORKERS = re.compile(r" --workers \d+|, workers=\d+")
"""Starting processes takes seconds, so these examples run on threads."""
NOT_CODE = ("text", "csv", "json", "yaml")
EXTRAS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
_BLOCK = re.compile(r"^( *)```(\w*)\n(.*?)^\1```|^(\|[^\n]*`tensormill [^\n]*)", re.MULTILINE | re.DOTALL)


def blocks_of(text):
    """Yield each block's language and code. The commands in a row of a table count as a block."""
    for indent, language, code, row in _BLOCK.findall(text):
        if row:
            yield "sh", "\n".join(re.findall(r"`(tensormill [^`]* (?:-o|\S+\.zarr)[^`]*)`", row))
        else:
            yield language, re.sub(f"(?m)^{indent}", "", code)


def lines_of(language, code):
    """Return each command line, with the output that the page shows for it."""
    code = re.sub(r"\\\n *", "", code)
    if language == "sh":
        return [(line, "") for line in code.splitlines()]
    before, *prompts = re.split(r"(?m)^\$ ", code)
    assert not before, "a console block begins with a prompt"
    return [prompt.partition("\n")[::2] for prompt in prompts]


def commands_in(line):
    words = shlex.shlex(line, posix=True, punctuation_chars="&|;>")
    words.whitespace_split = True
    runs = groupby(words, lambda word: word in ("&&", "&", "|", ";", ">"))
    return [list(run) for is_operator, run in runs if not is_operator]


def check_arguments(arguments):
    """Put a command line through the parser and the declarations of its options, and go no further."""
    command, path = build(), []
    while isinstance(command, click.Group):
        path.append(arguments[len(path)])
        command = command.commands[path[-1]]
    context = command.make_context(path[-1], arguments[len(path) :])
    declared = commands().get(" ".join(path))
    options = declared.options if declared else ComputeOptions
    typed = {
        name for name in context.params if context.get_parameter_source(name) == ParameterSource.COMMANDLINE
    }
    options.parse({name: context.params[name] for name in typed & set(options.model_fields)})
    if declared and declared.writes and declared.needs_output:
        assert typed & {"output", "dry_run"}, "it needs an output"


def check_other_program(words):
    """Check the files and extras of the project that it names, and any Python that it is given."""
    for word in words:
        if re.match(r"(benchmarks|cluster|docs|jobs|pipeline|tests)/", word):
            assert (ROOT / word).exists() or Path(word).exists(), f"{word} does not exist"
        if extras := re.fullmatch(r"(?:\.|tensormill)\[(.*)\]", word):
            assert set(extras[1].split(",")) <= set(EXTRAS), f"{word} names an unknown extra"
    if words[:2] == ["python", "-c"]:
        compile(words[2], "<example>", "exec")


def shows(shown, printed):
    """Whether a page has what was printed, with "..." for any omission. Decimals may differ."""

    def wording(text):
        return " ".join(re.sub(r"-?\d+(\.\d+(e[-+]\d+)?|e[-+]\d+)", "#", text).split())

    pattern = ".*".join(re.escape(wording(part)) for part in shown.split("..."))
    return re.fullmatch(pattern, wording(printed)) is not None


def _inline(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)} = {_inline(item)}" for key, item in value.items()) + "}"
    return "[" + ", ".join(map(_inline, value)) + "]" if isinstance(value, list) else json.dumps(value)


class Reader:
    """Follows one page, in the current folder."""

    def __init__(self, names=(), adapt=lambda line: line):
        self.names = {"tm": tm, **dict(names)}
        self.adapt = adapt
        """Gives what to type for a command line of the page."""
        self.job = None
        self.outputs = []
        """For each command that was run, what the page shows and what was printed."""

    def follow(self, text):
        for language, code in blocks_of(text):
            if language in ("sh", "console"):
                for line, shown in lines_of(language, code):
                    self.type(line, shown)
            elif language == "python":
                self.run_python(code)
            elif language == "toml":
                self.run_job(code)
            else:
                assert language in NOT_CODE, f"this block needs a known language: {code}"

    def type(self, line, shown=""):
        printed = io.StringIO()
        for program, *arguments in commands_in(line):
            if Path(program).name == "tensormill":
                check_arguments(arguments)
                with redirect_stdout(printed):
                    self._run_command(shlex.join(arguments))
            elif program == "cat" and shown:  # The page gives the file.
                Path(*arguments).write_text(shown)
                printed.write(shown)
            else:
                check_other_program([program, *arguments])
        if shown and printed.getvalue():
            self.outputs.append((shown, printed.getvalue()))

    def _run_command(self, line):
        if OUT_OF_REACH.search(line):
            return
        words = shlex.split(self.adapt(WORKERS.sub("", line)))
        words = [match for word in words for match in sorted(glob.glob(word)) or [word]]
        # Lines may be alternatives, unless they go on from what is there.
        if "-o" in words and not {"--append", "--overwrite", "explore"} & set(words):
            output = Path(words[words.index("-o") + 1])
            shutil.rmtree(output) if output.is_dir() else output.unlink(missing_ok=True)
        assert invoke(words) == 0, f"tensormill {line}"

    def run_python(self, code):
        """A statement may fail only with the message that the block quotes."""
        statements = ast.parse(WORKERS.sub("", code)).body
        compiled = [compile(ast.Module([statement], []), "<example>", "exec") for statement in statements]
        if OUT_OF_REACH.search(code):
            return
        for statement in compiled:
            try:
                exec(statement, self.names)
            except tm.InputError as error:
                if f"# {error}" not in code:
                    raise

    def run_job(self, code):
        """The first block is `job.toml`. A later one amends it, and replaces the steps of the same names."""
        given = tomllib.loads(code)
        if self.job is None:
            self.job, file = given, Path("job.toml")
        else:
            steps = [*self.job["steps"], *given.get("steps", ())]
            named = {step.get("name", step["command"]): step for step in steps}
            job, file = self.job | given | {"steps": list(named.values())}, Path("amended.toml")
            code = "\n".join(f"{key} = {_inline(value)}" for key, value in job.items())
        file.write_text(code)
        self.type(f"tensormill run {file} --overwrite")
