"""Reading a job file into checked steps. A job file is data: nothing in it is evaluated."""

import os
import tomllib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from tensormill.spec.errors import InputError, RunError, TensormillError
from tensormill.spec.options.base import (
    IsLabelled,
    IsPath,
    Options,
    as_list,
    by_label,
    in_place_of_inputs,
    marked,
    named_files,
    store_options,
    suggestion,
)
from tensormill.spec.options.fit import FitOptions
from tensormill.spec.options.ingest import SourceOptions
from tensormill.spec.options.mail import MailOptions
from tensormill.spec.registry import Command, commands
from tensormill.store.location import Location, PathLike
from tensormill.store.ownership import is_marked
from tensormill.workflow.parameters import expand, leading_parameter, refers_to_parameter

MAX_JOB_BYTES = 1 << 20
_OWN_OUTPUT = object()
Table = Mapping[str, Any]


class Role(NamedTuple):
    """What a store is to a step: its input, or the value of an option."""

    option: str
    number: int = 0
    """From 1, if the option is a list."""

    def __str__(self) -> str:
        return f"{self.option} {self.number}" if self.number else self.option


INPUT = Role("input")


@dataclass(frozen=True)
class Step:
    name: str
    command: Command
    inputs: list[str]
    output: str | None
    options: Options

    @property
    def continues(self) -> bool:
        """Whether it is a fit that starts from its own previous output."""
        init = self.options.init if isinstance(self.options, FitOptions) else None
        if not (isinstance(init, str) and self.output):
            return False
        return Location.of(init).resolved == Location.of(self.output).resolved

    @property
    def appends(self) -> bool:
        return isinstance(self.options, SourceOptions) and self.options.append

    @property
    def reads_files(self) -> bool:
        """Whether its input is files. That of `ingest mail` may be a store, once that exists."""
        if isinstance(self.options, MailOptions) and len(self.inputs) == 1:
            return not ((place := Location.of(self.inputs[0])).is_folder and is_marked(place))
        return self.command.writes == "tensor"

    @property
    def file_patterns(self) -> list[str]:
        """What it reads other than stores."""
        inputs = self.inputs if self.reads_files else []
        return [*inputs, *named_files(self.command.options, dict(self.options))]

    @property
    def stores_read(self) -> dict[Role, str]:
        return ({} if self.reads_files else {INPUT: self.inputs[0]}) | self.named_stores

    @property
    def named_stores(self) -> dict[Role, Any]:
        """The stores that its options name, other than its own previous output."""
        named: dict[Role, Any] = {}
        for name in store_options(self.command.options):
            if isinstance(given := getattr(self.options, name), tuple):
                named |= {Role(name, number): path for number, path in enumerate(given, 1)}
            elif given is not None and not (name == "init" and self.continues):
                named[Role(name)] = given
        return named

    def with_stores(self, opened: Mapping[Role, Any]) -> "Step":
        """Return the step with these in the place of its `named_stores`."""
        changes: dict[str, Any] = {}
        for (name, number), store in opened.items():
            changes[name] = (*changes.get(name, ()), store) if number else store
        return self.with_options(**changes)

    def with_options(self, **changes: Any) -> "Step":
        return replace(self, options=self.options.model_copy(update=changes))


@dataclass(frozen=True)
class Job:
    """A job file's steps. Every path is absolute, so that it means the same to any process."""

    file: Location
    steps: list[Step]
    settings: Mapping[str, Any]
    records: str | None


def read_job(path: PathLike, settings: Mapping[str, Any]) -> Job:
    """Return the job, or raise an error that lists what is wrong with each step.

    A key of `settings` is a parameter, `step.option`, or an option for every step that has it.
    """
    file = Location.of(path)
    return job_of(_parse(file), file, settings)


def job_of(document: Table, file: Location, settings: Mapping[str, Any]) -> Job:
    """Return the job that `file` would be if it held this document."""
    tables = document.get("steps", [])
    parameters, defaults = document.get("parameters", {}), document.get("defaults", {})
    if unknown := sorted(set(document) - {"records", "parameters", "defaults", "steps"}):
        raise InputError(
            f"{file}: unknown key {unknown[0]!r}; a job has records, [parameters], [defaults] and [[steps]]"
        )
    has_steps = isinstance(tables, list) and tables
    if not (has_steps and all(isinstance(table, dict) for table in (parameters, defaults, *tables))):
        raise InputError(f"{file}: a job needs one or more [[steps]]; [parameters] and [defaults] are tables")

    reader = _StepReader(file, parameters, defaults, settings)
    problems = [
        f"the parameter {name!r} refers to another; only steps and [defaults] may use ${{...}}"
        for name, value in parameters.items()
        if refers_to_parameter(value)
    ]
    steps = []
    for number, table in enumerate(tables, 1):
        name = str(
            next((value for key, value in table.items() if option_name(key) == "name"), f"step{number}")
        )
        try:
            steps.append(reader.read(name, table))
        except InputError as error:
            problems.append(f"step {name!r}: {error}")
    try:
        records = reader.records(document.get("records"))
    except InputError as error:
        problems.append(f"records: {error}")
    if not problems:
        problems += reader.unused()
    if problems:
        raise job_error(file, problems)
    return Job(file, steps, settings, records)


def job_error(file: object, problems: list[str]) -> InputError:
    return InputError(f"{file}: " + (problems[0] if len(problems) == 1 else "\n  ".join(["", *problems])))


@contextmanager
def blaming(job: Job, step: Step) -> Iterator[None]:
    try:
        yield
    except TensormillError as error:
        raise type(error)(f"{job.file}: step {step.name!r}: {error}") from None
    except OSError as error:
        raise RunError(f"{job.file}: step {step.name!r}: {error}") from error


def _parse(file: Location) -> dict[str, Any]:
    try:
        content = file.read(0, MAX_JOB_BYTES + 1)
        if len(content) > MAX_JOB_BYTES:
            raise InputError(f"{file} is larger than a job file may be ({MAX_JOB_BYTES >> 20} MiB)")
        return tomllib.loads(content.decode("utf-8-sig"))
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror or error}") from None
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"{file} is not TOML in UTF-8: {error}") from None
    except RecursionError:
        raise InputError(f"{file} is nested too deeply") from None


class _StepReader:
    def __init__(self, file: Location, parameters: Table, defaults: Table, settings: Table) -> None:
        self.folder, self.defaults, self.settings = file.parent.resolved, defaults, settings
        self.parameters = {name: settings.get(name, value) for name, value in parameters.items()}
        self.used_settings, self.known_options = set(parameters), set[str]()
        self.outputs: dict[str, str | None] = {}

    def read(self, name: str, table: dict[str, Any]) -> Step:
        if name in self.outputs or not name:
            raise InputError("a step needs a name of its own")
        self.outputs[name] = None
        table = _by_key(table)
        table.pop("name", None)
        spelling = table.pop("command", None)
        if (command := commands().get(" ".join(str(spelling).lower().split()))) is None:
            raise InputError(f"command must be one of {', '.join(commands())} (got {spelling!r})")
        values = self._values(name, table, command)
        inputs, output = as_list(values.pop("input", [])), values.pop("output", None)
        if isinstance(output, str):
            self.outputs[name] = output  # At once, so that a fault here is not blamed on later steps too.
        if values.get("init") is _OWN_OUTPUT:
            values["init"] = output
        options = command.options.parse(values)
        needs_none = not command.needs_source and any(map(values.get, in_place_of_inputs(command.options)))
        takes_many = command.reads == "files"
        if not (inputs or needs_none) or (len(inputs) > 1 and not takes_many):
            raise InputError(f"{command.name} needs {'an input' if takes_many else 'one input'}")
        is_amiss = command.needs_output and (output is None) != (command.writes is None)
        if isinstance(output, list) or is_amiss:
            raise InputError(f"{command.name} {'needs one' if command.writes else 'takes no'} output")
        if isinstance(options, FitOptions) and options.dry_run:
            raise InputError("dry_run is for the whole job: use `run --dry-run`")
        return Step(name, command, inputs, output, options)

    def records(self, written: Any) -> str | None:
        if isinstance(written, list):
            raise InputError("expected one folder")
        return None if written is None else str(self._written_paths(written))

    def unused(self) -> Iterator[str]:
        known = [*self.parameters, *self.known_options]
        for key in self.settings:
            if key not in self.used_settings:
                yield f"nothing in the job is called {key!r}{suggestion(key, known)}"
        for key in self.defaults:
            if option_name(key) not in self.known_options:
                yield f"no step has the default option {key!r}{suggestion(key, known)}"

    def _values(self, name: str, table: dict[str, Any], command: Command) -> dict[str, Any]:
        """Merge, from weakest to strongest: defaults, the step, settings for all steps, settings for this."""
        fields = command.options.model_fields
        self.known_options |= fields.keys()
        paths = {"input", "output", "scratch", *marked(command.options, IsPath)}
        labelled = marked(command.options, IsLabelled)
        values: dict[str, Any] = {}
        defaults = {key: value for key, value in _by_key(self.defaults).items() if key in fields}
        for key, value in (defaults | table).items():
            if key == "init" and value == f"@{name}":
                values[key] = _OWN_OUTPUT
            elif key in labelled:
                values[key] = _labelled(key, value, self._written_paths)
            else:
                values[key] = self._written_paths(value) if key in paths else expand(value, self.parameters)
        for setting in sorted(self.settings, key=lambda setting: "." in setting):
            step, _, key = setting.rpartition(".")
            key, value = option_name(key), self.settings[setting]
            if step == name or (not step and key in fields and setting not in self.parameters):
                if key == "init" and value == f"@{name}":
                    values[key] = _OWN_OUTPUT
                elif key in labelled:
                    values[key] = _labelled(key, value, lambda paths: self._paths(paths, None))
                else:
                    values[key] = self._paths(value, None) if key in paths and value is not None else value
                self.used_settings.add(setting)
        return values

    def _written_paths(self, value: Any) -> Any:
        """Resolve paths against the job file's folder, or against the caller's if the caller set them."""
        if isinstance(value, list):
            return [path for item in value for path in as_list(self._written_paths(item))]
        folder = None if leading_parameter(value) in self.settings else self.folder
        return self._paths(expand(value, self.parameters), folder)

    def _paths(self, value: Any, folder: Location | None) -> Any:
        if isinstance(value, list | tuple):
            return [path for item in value for path in as_list(self._paths(item, folder))]
        if not isinstance(value, str | os.PathLike) or not (path := os.fspath(value)):
            raise InputError(f"expected a path (got {value!r})")
        if path.startswith("@"):
            if (output := self.outputs.get(path[1:])) is None:
                earlier = ", ".join(repr(name) for name, made in self.outputs.items() if made) or "none"
                raise InputError(f"{path} names no earlier step with an output (those are: {earlier})")
            return output
        if "://" in path or os.path.isabs(path):
            return path
        if folder is None or path.startswith("~"):
            return Location.of(path).path
        joined = (folder / path).path
        return os.path.normpath(joined) if folder.is_local else folder.fs.unstrip_protocol(joined)


def _labelled(key: str, value: Any, resolve: Callable[[Any], Any]) -> dict[str, Any]:
    try:
        paths = by_label(value).items()
    except (ValueError, AttributeError):
        raise InputError(f"{key}: expected a table of paths, or LABEL=PATH (got {value!r})") from None
    return {label: resolve(given) for label, given in paths}


def option_name(key: str) -> str:
    """Return an option's name, which a job may spell as its flag."""
    key = key.lower().replace("-", "_")
    return "input" if key == "inputs" else key


def _by_key(table: Mapping[str, Any]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for spelling, value in table.items():
        if option_name(spelling) in values:
            raise InputError(f"{option_name(spelling)} is given twice")
        values[option_name(spelling)] = value
    return values
