"""The folder of `explore`: writing its job, and running that."""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from tensormill.api.commands.findings import tables_beside
from tensormill.api.outputs import new_run_id
from tensormill.api.tensor import as_tensor
from tensormill.spec.errors import InputError, redact
from tensormill.spec.options.base import ComputeOptions, IsPath, Options, as_list, marked
from tensormill.spec.options.findings import ExploreOptions
from tensormill.spec.registry import commands
from tensormill.store.generations import is_finished
from tensormill.store.input_files import EXPLORE_JOB, EXPLORE_MARK, EXPLORE_REPORT
from tensormill.store.location import Location, absolute
from tensormill.store.ownership import is_marked
from tensormill.store.tensors import TensorData
from tensormill.workflow.checking import check_job
from tensormill.workflow.exploring import plans
from tensormill.workflow.exploring.choosing import Reading, choose_reading, inputs_for, language_of
from tensormill.workflow.jobs import Job, Step, job_of, option_name, read_job
from tensormill.workflow.receipts import Receipts
from tensormill.workflow.records import Record, RunRecord
from tensormill.workflow.running import run_steps

_OUTGROWN = 1.5
"""A job is too small for its data once that would be given so many times its rank."""


class Folder:
    def __init__(
        self,
        place: Location,
        settings: Mapping[str, Any],
        options: ExploreOptions,
        on_step: Callable[[Record], None],
    ) -> None:
        self.file = place / EXPLORE_JOB
        self._place, self._settings, self._options, self._on_step = place, settings, options, on_step
        given = options.model_fields_set & ComputeOptions.model_fields.keys()
        self._for_this_run = {name: getattr(options, name) for name in given}
        self.steps: dict[str, Record] = {}
        """What became of each, by name. The first step of a new job runs ahead of the rest."""
        self.choices: list[str] = []
        self.has_new_data = True

    def run(self, paths: list[str]) -> RunRecord:
        """Run the job on these files, and write it first unless there is one to go on with."""
        settings: dict[str, Any] = {} if self._options.evidence else {"evidence": False}
        if not self.file.exists() or self._options.overwrite:
            settings |= {"input": self._write_job(paths)} | (
                {"overwrite": True} if self._options.overwrite else {}
            )
            return self._run(read_job(absolute(self.file), self._for_this_run | settings))
        first = read_job(absolute(self.file), {"input": paths}).steps[0]
        settings["input"], self.choices = inputs_for(first, paths, self._options)
        # Only the first step reads files, and a tensor that is made from its own refuses options of reading.
        reading = first.command.options.model_fields.keys() - ComputeOptions.model_fields.keys()
        for key, value in self._settings.items():
            settings[f"{first.name}.{key}" if option_name(key) in reading else key] = value
        job, before = read_job(absolute(self.file), self._for_this_run | settings), _tensor_of(first)
        record = self._run(job)
        if before and (after := _tensor_of(first)):
            self.has_new_data = after.fingerprint != before.fingerprint
            self.choices += _of_growth(job, after) if self.has_new_data else []
        return record

    def _run(self, job: Job) -> RunRecord:
        def on_step(step: Record) -> None:
            if step["status"] == "done" or step["name"] not in self.steps:
                self.steps[step["name"]] = step
                self._on_step(step)

        _check(job)
        return run_steps(job, new_run_id(), on_step, force=False)

    def _job(self, steps: Sequence[plans.Table], inputs: list[str], **more: Any) -> Job:
        document = {"parameters": {"input": []}, "steps": list(steps)}
        return job_of(document, self.file, {"input": inputs, **self._for_this_run, **more})

    def _write_job(self, paths: list[str]) -> list[str]:
        """Run the first step, write the job that suits its tensor, and return the job's inputs."""
        reading = self._reading(paths)
        first = self._with_settings(plans.ingest_step(reading.reader, reading.options))
        # Nothing is replaced until all that can be known has been checked.
        fullest = [first, *self._steps_after(reading, plans.Size())]
        _check(self._job(fullest, reading.inputs, **({"overwrite": True} if self._options.overwrite else {})))
        self._refuse_unused(fullest)
        is_afresh = self._options.overwrite or not (self._place / first["output"]).exists()
        tensor, self.choices = self._ingest(first, reading, replaces=self._options.overwrite), reading.reasons
        may_differ = is_afresh and tensor.recipe.text and "language" not in first
        if may_differ and (language := language_of(tensor)) != "en":
            first = self._with_settings(
                plans.ingest_step(reading.reader, reading.options | {"language": language})
            )
            tensor = self._ingest(first, reading, replaces=True)
            self.choices.append(
                f"The text is read as in the language {language!r}, whose function words it has."
            )
        if self._options.overwrite:
            self._forget([self._place / step["output"] for step in fullest[1:]])
        steps = [first, *self._steps_after(reading, plans.Size.of(tensor))]
        (self._place / EXPLORE_MARK).write(b"")
        self.file.write(plans.job_text(list(map(redact, reading.inputs)), steps, self.choices).encode())
        return reading.inputs

    def _reading(self, paths: list[str]) -> Reading:
        """Return how to read the files. An earlier job's way holds, since its user may have edited it."""
        given = {option_name(key.rpartition(".")[2]): value for key, value in self._settings.items()}
        earlier, reader = dict[str, Any](), None
        with suppress(InputError):  # A job that cannot be read has nothing to hand on.
            step = read_job(absolute(self.file), {"input": paths}).steps[0]
            kept = step.options.model_fields_set - {"append", "overwrite", *ComputeOptions.model_fields}
            earlier = step.options.model_dump(mode="json", include=kept, exclude_none=True)
            reader = step.command.name.removeprefix("ingest ")
        options = self._options
        if reader == "table" and not options.modes:
            options = options.model_copy(
                update={"modes": earlier["modes"], "value": options.value or earlier.get("value", "none")}
            )
        reading = choose_reading(paths, options, earlier | given)
        if reading.reader != reader:
            return reading
        earlier = {name: value for name, value in earlier.items() if name not in ("modes", "same", "value")}
        return reading._replace(options=reading.options | earlier)

    def _ingest(self, step: plans.Table, reading: Reading, *, replaces: bool) -> TensorData:
        """Run the step. A store that it `replaces` stays whole until its successor is."""
        afresh = (
            {"append": False, "overwrite": True}
            if replaces and (self._place / step["output"]).exists()
            else {}
        )
        self._run(self._job([step | afresh], reading.inputs))
        return as_tensor(absolute(self._place / step["output"])).data

    def _forget(self, outputs: list[Location]) -> None:
        """Delete the models that new fits would go on from, and the tables, of which some may not return."""
        stores = [output for output in outputs if output.is_folder and is_marked(output)]
        for place in (*stores, *tables_beside(self._place / EXPLORE_REPORT)):
            place.remove()

    def _steps_after(self, reading: Reading, size: plans.Size) -> list[plans.Table]:
        return list(map(self._with_settings, plans.steps_after(reading.reader, size, reading.names)))

    def _with_settings(self, step: plans.Table) -> plans.Table:
        """Return the step with the options that the user has set, so that later runs have them too."""
        declared, changes = commands()[step["command"]].options, {}
        # A tensor that is made from another has the options of reading from that.
        is_derived = step["command"].startswith("ingest") and step["input"].startswith("@")
        for key, value in sorted(self._settings.items(), key=lambda setting: "." in setting[0]):
            owner, _, name = key.rpartition(".")
            name = option_name(name)
            if owner == step["name"] or (not owner and not is_derived and name in declared.model_fields):
                changes[name] = _as_written(declared, name, value)
        return step | changes

    def _refuse_unused(self, steps: Sequence[plans.Table]) -> None:
        """Refuse a setting that no step has, with the message that `run` has for it."""
        unused = {
            key: value
            for key, value in self._settings.items()
            if not any(
                option_name(key.rpartition(".")[2]) in step and key.rpartition(".")[0] in ("", step["name"])
                for step in steps
            )
        }
        job_of({"parameters": {"input": ["."]}, "steps": list(steps)}, self.file, unused)


def _as_written(declared: type[Options], name: str, value: Any) -> Any:
    """Return a setting as a job file has it: a path from the root, and a number or a switch as such."""
    if name in marked(declared, IsPath):
        paths = [redact(absolute(Location.of(path))) for path in as_list(value)]
        return paths[0] if len(paths) == 1 else paths
    field = declared.model_fields.get(name)
    with suppress(ValueError):
        if field and field.annotation in (bool, int, float) and isinstance(value, str):
            return json.loads(value)
    return value


def _tensor_of(ingest: Step) -> TensorData | None:
    return (
        as_tensor(ingest.output).data if ingest.output and is_finished(Location.of(ingest.output)) else None
    )


def _check(job: Job) -> None:
    """Check the job, and spare its user's edits to the list of merged addresses, also from `overwrite`."""
    for step in job.steps:
        if step.name == plans.ALIASES and (file := Location.of(step.output or "")).exists():
            is_read = any(file.resolved == Location.of(one).resolved for one in job.steps[0].file_patterns)
            if is_read or not Receipts(job.file, step).owns_output():
                raise InputError(
                    f"each run writes {file} anew, so to use your edits, rename it to people.csv and pass "
                    f"--overwrite --set aliases={file.parent / 'people.csv'}"
                )
    check_job(job)


def _of_growth(job: Job, tensor: TensorData) -> list[str]:
    """Return a sentence, if the data would now be given a step that the job lacks, or a far higher rank."""
    if tensor.recipe.reader not in ("mail", "text", "table"):
        return []
    ranks = {step.name: dict(step.options).get("rank") for step in job.steps}

    def is_outgrown(step: plans.Table) -> bool:
        now, then = step.get("rank"), ranks.get(step["name"])
        return step["name"] not in ranks or (
            isinstance(now, int) and isinstance(then, int) and now >= _OUTGROWN * then
        )

    steps = plans.steps_after(tensor.recipe.reader, plans.Size.of(tensor))
    if not (names := [step["name"] for step in steps if is_outgrown(step)]):
        return []
    return [
        "The data has outgrown the job, which lacks these steps or has too low a rank in them: "
        f"{', '.join(names)}. "
        "To choose anew, give all the files with --overwrite."
    ]
