"""`explore`: write a job for some files, unless their folder has one, and run it."""

import os
import re
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from tensormill.api.outputs import new_run_id
from tensormill.api.results import Item, Result
from tensormill.api.tensor import as_tensor
from tensormill.ingest.io.checksums import remembering
from tensormill.spec.errors import InputError, TensormillWarning, hiding_credentials, redact
from tensormill.spec.options.base import ComputeOptions, IsPath, as_list, marked
from tensormill.spec.options.findings import ExploreOptions
from tensormill.spec.registry import commands
from tensormill.store.input_files import EXPLORE_JOB
from tensormill.store.location import Location, PathLike
from tensormill.store.ownership import check_surroundings, is_marked
from tensormill.store.tensors import TensorData
from tensormill.workflow.checking import check_job
from tensormill.workflow.exploring import plans
from tensormill.workflow.exploring.choosing import Reading, absolute, choose_reading, inputs_for, language_of
from tensormill.workflow.jobs import Job, job_of, option_name, read_job
from tensormill.workflow.records import Record, RunRecord
from tensormill.workflow.running import run_steps

_FLAG = re.compile(r"(?<![\w-])--([a-z][a-z-]+)")


class Exploration(Result, kind="exploration"):
    report: str | None
    job: str
    choices: list[str]
    """What was chosen for the user in this run, and what was left out."""
    summary: str | None
    news: str | None
    """What has changed since the run before."""
    findings: list[Item]
    """As `findings` gives them."""
    index: str | None
    """The search index of mail or documents."""
    files: list[str]
    """The tables."""
    steps: dict[str, str]
    """Whether each is "done" or "skipped"."""
    warnings: list[str]
    run_id: str


def explore(
    paths: PathLike | Iterable[PathLike],
    output: PathLike,
    settings: Mapping[str, Any] | None = None,
    **options: Any,
) -> Exploration:
    """Find what mail, documents or a log hold, and write a report, its job and its tables to a folder.

    The `options` are `modes`, `value`, `evidence`, `overwrite` and those that say where work runs. `settings`
    are what `--set` gives.

    >>> tm.explore("mail.csv", "explored").findings[0]["section"]
    'Patterns'
    """
    result = explore_with(paths, output, settings or {}, ExploreOptions.parse(options), lambda _: None)
    for message in result.warnings:
        warnings.warn(message, TensormillWarning, stacklevel=2)
    return result


@hiding_credentials()
def explore_with(
    paths: Any,
    output: PathLike,
    settings: Mapping[str, Any],
    options: ExploreOptions,
    on_step: Callable[[Record], None],
) -> Exploration:
    # Stores are hashed and files are known by their paths, so the two runs of a new job read them once.
    with remembering():
        return _Explorer(Location.of(output), settings, options, on_step).explore(_paths(paths))


def _paths(given: Any) -> list[str]:
    paths = [given] if isinstance(given, str | os.PathLike) or hasattr(given, "columns") else list(given)
    if not paths or not all(isinstance(path, str | os.PathLike) for path in paths):
        raise InputError("explore needs the paths of files or folders; save a frame as Parquet first")
    return [path if "://" in path else Location.of(path).path for path in map(os.fspath, paths)]


class _Explorer:
    def __init__(
        self,
        folder: Location,
        settings: Mapping[str, Any],
        options: ExploreOptions,
        on_step: Callable[[Record], None],
    ) -> None:
        self._folder, self._file, self._options, self._on_step = (
            folder,
            folder / EXPLORE_JOB,
            options,
            on_step,
        )
        self._settings = dict(settings)
        self._where = {
            name: getattr(options, name)
            for name in options.model_fields_set & ComputeOptions.model_fields.keys()
        }
        self._steps: dict[str, Record] = {}

    def explore(self, paths: list[str]) -> Exploration:
        self._check_folder(paths)
        if self._file.exists() and not self._options.overwrite:
            inputs, choices = inputs_for(
                read_job(absolute(self._file), {"input": paths}).steps[0], paths, self._options
            )
            settings = self._settings
        else:
            inputs, choices = self._write_job(paths)
            settings = {"overwrite": True} if self._options.overwrite else {}
        settings |= {} if self._options.evidence else {"evidence": False}
        return self._result(
            self._run(read_job(absolute(self._file), {"input": inputs, **self._where, **settings})), choices
        )

    def _check_folder(self, paths: list[str]) -> None:
        folder = self._folder
        if any(Location.of(path).resolved == folder.resolved for path in paths):
            raise InputError(f"{folder} is also the input; choose another folder, which may lie inside it")
        if folder.exists() and not folder.is_folder:
            raise InputError(f"{folder} is a file, and explore writes a folder")
        check_surroundings(self._file)

    def _run(self, job: Job) -> RunRecord:
        def on_step(step: Record) -> None:
            if step["status"] == "done" or step["name"] not in self._steps:
                self._steps[step["name"]] = step
                self._on_step(step)

        try:
            check_job(job)
            return run_steps(job, new_run_id(), on_step, force=False)
        except InputError as error:
            known = job.steps[0].command.options.model_fields.keys() - ExploreOptions.model_fields.keys()
            names = [
                name
                for flag in _FLAG.findall(str(error))
                if (name := option_name(flag).removeprefix("no_")) in known
            ]
            if not names:
                raise
            raise type(error)(f"{error}. explore takes such an option as --set {names[0]}=VALUE") from None

    def _write_job(self, paths: list[str]) -> tuple[list[str], list[str]]:
        """Run the first step, write the job that suits its tensor, and return the inputs and the choices."""
        given = {option_name(key.rpartition(".")[2]): value for key, value in self._settings.items()}
        reading = choose_reading(paths, self._options, given)
        first = self._with_settings(plans.ingest_step(reading.reader, **reading.options))
        self._forget(first)
        tensor, choices = self._ingest(first, reading), list(reading.reasons)
        if (
            reading.reader != "table"
            and "language" not in first
            and (language := language_of(tensor)) != "en"
        ):
            first = self._with_settings(
                plans.ingest_step(reading.reader, **reading.options, language=language)
            )
            (self._folder / first["output"]).remove()
            tensor = self._ingest(first, reading)
            choices.append(f"The text is read as in the language {language!r}, whose function words it has.")
        steps = [first, *map(self._with_settings, plans.steps_after(first["name"], tensor, reading.names))]
        job_of(
            {"parameters": {"input": paths}, "steps": steps}, self._file, self._settings
        )  # It refuses a slip.
        for step in steps[1:]:
            self._forget(step)
        self._file.write(plans.job_text(list(map(redact, reading.inputs)), steps, choices).encode())
        return reading.inputs, choices

    def _ingest(self, step: plans.Table, reading: Reading) -> TensorData:
        document = {"parameters": {"input": []}, "steps": [step]}
        self._run(job_of(document, self._file, {"input": reading.inputs, **self._where}))
        return as_tensor(absolute(self._folder / step["output"])).data

    def _forget(self, step: plans.Table) -> None:
        """With `overwrite`, delete what the step would otherwise add to, go on from or compare with."""
        if not self._options.overwrite:
            return
        if (output := self._folder / step["output"]).is_folder and is_marked(output):
            output.remove()
        for name in ("findings", "anomalies") if step["name"] == plans.REPORT else ():
            (self._folder / f"{plans.REPORT}-{name}.csv").remove()

    def _with_settings(self, step: plans.Table) -> plans.Table:
        """Return the step with the options that the user has set, so that later runs have them too."""
        declared, changes = commands()[step["command"]].options, {}
        # A tensor that is made from another has the options of reading from that.
        is_derived = step["command"].startswith("ingest") and step["input"].startswith("@")
        for key, value in sorted(self._settings.items(), key=lambda setting: "." in setting[0]):
            owner, _, name = key.rpartition(".")
            name = option_name(name)
            if owner == step["name"] or (not owner and not is_derived and name in declared.model_fields):
                changes[name] = (
                    list(map(redact, _paths(value))) if name in marked(declared, IsPath) else value
                )
                if name in marked(declared, IsPath) and len(as_list(value)) == 1:
                    (changes[name],) = changes[name]
        return step | changes

    def _result(self, record: RunRecord, choices: list[str]) -> Exploration:
        steps = {step["name"]: step for step in record["steps"]}
        found = next((step for step in record["steps"][::-1] if step["command"] == "findings"), None)
        report = found["result"] if found else {}
        is_unchanged = all(step["status"] == "skipped" for step in self._steps.values())
        index = next((step["output"] for step in steps.values() if step["command"] == "fit svd"), None)
        # A fit's warnings are of its parameters, and the findings are counted in the data.
        ingests = (step for step in list(self._steps.values())[:1])
        return Exploration(
            report=found and found["output"],
            job=str(self._file),
            choices=choices,
            summary=report.get("summary"),
            news="Nothing is new, so the report is as it was." if is_unchanged else report.get("news"),
            findings=[one | {"new": one["new"] and not is_unchanged} for one in report.get("findings", [])],
            index=index,
            files=report.get("files", []),
            steps={name: step["status"] for name, step in self._steps.items()},
            warnings=[*(text for step in ingests for text in step["warnings"]), *report.get("warnings", [])],
            run_id=record["run_id"],
        )
