"""Reading a job file into checked steps. A job file is data: nothing in it is evaluated."""

import os
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from tensormill.spec.errors import InputError
from tensormill.spec.options import IsPath, Options, as_list
from tensormill.spec.registry import COMMANDS, Command
from tensormill.store.location import Location, PathLike

MAX_JOB_BYTES = 1 << 20
_PARAMETER = re.compile(r"\$\{([^}]*)\}")
_STEP_NAME = re.compile(r"[\w-]+")
_STEP_KEYS = ("name", "command", "input", "output")


@dataclass(frozen=True)
class Step:
    name: str
    command: Command
    inputs: list[str]
    output: str | None
    options: Options


def read_job(path: PathLike, settings: Mapping[str, Any]) -> list[Step]:
    """The steps, or an error that lists what is wrong with each.

    A key of `settings` is a parameter, `step.option`, or an option for every step that has it.
    """
    file = Location.of(path)
    document = _parse(file)
    tables = document.get("steps")
    parameters, defaults = document.get("parameters", {}), document.get("defaults", {})
    if unknown := sorted(set(document) - {"parameters", "defaults", "steps"}):
        raise InputError(
            f"{file}: unknown key {unknown[0]!r}; a job has [parameters], [defaults] and [[steps]]"
        )
    if not (
        isinstance(tables, list)
        and tables
        and all(isinstance(t, dict) for t in (parameters, defaults, *tables))
    ):
        raise InputError(f"{file}: a job needs one or more [[steps]]; [parameters] and [defaults] are tables")

    reader = _StepReader(file, parameters, defaults, settings)
    steps, problems = [], []
    for number, table in enumerate(tables, 1):
        name = str(table.get("name", f"step{number}"))
        try:
            steps.append(reader.read(name, table))
        except InputError as error:
            problems.append(f"step {name!r}: {error}")
    if not problems:
        problems += [f"nothing in the job is called {key!r}" for key in settings if key not in reader.used]
        problems += [f"no step has the default option {key!r}" for key in defaults if key not in reader.used]
    if problems:
        raise job_error(file, problems)
    return steps


def job_error(file: object, problems: list[str]) -> InputError:
    return InputError(f"{file}: " + (problems[0] if len(problems) == 1 else "\n  ".join(["", *problems])))


def _parse(file: Location) -> dict[str, Any]:
    try:
        content = file.read(0, MAX_JOB_BYTES + 1)
        if len(content) > MAX_JOB_BYTES:
            raise InputError(f"{file} is larger than a job file may be ({MAX_JOB_BYTES >> 20} MiB)")
        return tomllib.loads(content.decode("utf-8-sig"))
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror or error}") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{file} is not TOML in UTF-8: {error}") from None
    except RecursionError:
        raise InputError(f"{file} is nested too deeply") from None


class _StepReader:
    def __init__(
        self,
        file: Location,
        parameters: dict[str, Any],
        defaults: dict[str, Any],
        settings: Mapping[str, Any],
    ) -> None:
        self.folder, self.defaults, self.settings = file.parent, defaults, settings
        self.parameters = {name: settings.get(name, value) for name, value in parameters.items()}
        self.used = set(parameters)
        self.outputs: dict[str, str | None] = {}

    def read(self, name: str, table: dict[str, Any]) -> Step:
        if name in self.outputs or not _STEP_NAME.fullmatch(name):
            raise InputError("a step needs a name of its own, of letters, digits, _ and -")
        self.outputs[name] = None
        if (command := COMMANDS.get(" ".join(str(table.get("command")).lower().split()))) is None:
            raise InputError(f"command must be one of {', '.join(COMMANDS)} (got {table.get('command')!r})")
        fields = command.options.model_fields
        paths = {"input", "output", *(key for key, field in fields.items() if IsPath in field.metadata)}
        values = {}
        written = {key: value for key, value in self.defaults.items() if _key(key) in fields} | table
        self.used |= written.keys() - table.keys() | self.defaults.keys() & table.keys()
        for key, value in written.items():
            values[_key(key)] = self._paths(value, self.folder) if _key(key) in paths else self._expand(value)
        for setting, value in self.settings.items():
            step, _, key = setting.rpartition(".")
            if step == name or (not step and _key(key) in fields and setting not in self.parameters):
                values[_key(key)] = self._paths(value, None) if _key(key) in paths else value
                self.used.add(setting)

        inputs, output = as_list(values.get("input")), values.get("output")
        if not inputs or (len(inputs) > 1 and command.reads != "files"):
            raise InputError(
                f"{command.name} needs " + ("an input" if command.reads == "files" else "one input")
            )
        if isinstance(output, list) or (output is None) != (command.writes is None):
            raise InputError(
                f"{command.name} " + ("needs one output" if command.writes else "takes no output")
            )
        self.outputs[name] = output
        options = command.options.parse(
            {key: value for key, value in values.items() if key not in _STEP_KEYS}
        )
        return Step(name, command, inputs, output, options)

    def _lookup(self, name: str) -> Any:
        if name not in self.parameters:
            raise InputError(f"${{{name}}} is not among the [parameters]")
        return self.parameters[name]

    def _expand(self, value: Any) -> Any:
        """A parameter that stands alone keeps its type."""
        if isinstance(value, list):
            return [self._expand(item) for item in value]
        if not isinstance(value, str):
            return value
        if whole := _PARAMETER.fullmatch(value):
            return self._lookup(whole[1])
        return _PARAMETER.sub(lambda match: str(self._lookup(match[1])), value)

    def _paths(self, value: Any, folder: Location | None) -> Any:
        """Relative to the job file; but what the caller set is relative to the caller's folder."""
        if isinstance(value, list):
            return [path for item in value for path in as_list(self._paths(item, folder))]
        if isinstance(value, str) and (first := _PARAMETER.match(value)) and first[1] in self.settings:
            folder = None
        expanded = self._expand(value)
        if isinstance(expanded, list) and all(
            isinstance(item, str) and "${" not in item for item in expanded
        ):
            return self._paths(expanded, folder)
        if not isinstance(expanded, str | os.PathLike) or not (path := os.fspath(expanded)):
            raise InputError(f"expected a path (got {expanded!r})")
        if path.startswith("@"):
            if (output := self.outputs.get(path[1:])) is None:
                raise InputError(f"{path} names no earlier step with an output")
            return output
        if folder is None or "://" in path or os.path.isabs(os.path.expanduser(path)):
            return path
        return (
            os.path.normpath((folder / path).path)
            if folder.is_local
            else folder.fs.unstrip_protocol((folder / path).path)
        )


def _key(key: str) -> str:
    """Options may be spelt as their flags are."""
    key = key.lower().replace("-", "_")
    return "input" if key == "inputs" else key
