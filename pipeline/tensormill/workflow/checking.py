"""Checking, before any work starts, that a job's inputs exist and that its outputs destroy nothing."""

from collections.abc import Iterator
from fnmatch import fnmatch

from tensormill.api.provenance import check_output
from tensormill.spec.errors import InputError
from tensormill.spec.options.base import WriteOptions, recorded, store_options
from tensormill.spec.options.mail import MailOptions
from tensormill.store.generations import Generation, check_writable, is_finished
from tensormill.store.input_files import find_files
from tensormill.store.location import Location, all_resolved
from tensormill.store.ownership import check_surroundings
from tensormill.workflow.jobs import Job, Step, job_error
from tensormill.workflow.receipts import Receipts


def check_job(job: Job) -> None:
    if problems := list(_problems_of(job)):
        raise job_error(job.file, problems)


def _problems_of(job: Job) -> Iterator[str]:
    outputs = _Outputs(job.file)
    for step in job.steps:
        for check in (outputs.read, outputs.write):
            try:
                check(step)
            except InputError as error:
                yield f"step {step.name!r}: {error}"
    if job.records:
        try:
            outputs.keep_records(Location.of(job.records))
        except InputError as error:
            yield f"records: {error}"


def will_match(pattern: Location, output: Location) -> bool:
    return pattern.holds(output) or fnmatch(str(output), str(pattern))


class _Outputs:
    """What will be where, as the steps take their turns."""

    def __init__(self, job: Location) -> None:
        self.job = job
        self.made: dict[Location, str] = {}
        self.store_makers: dict[Location, Step] = {}
        self.files_read = {job.resolved}

    def kind(self, path: str) -> str:
        place = Location.of(path)
        return self.made.get(place.resolved) or Generation.open(place).kind

    def read(self, step: Step) -> None:
        command = step.command
        if self._read_messages(step):
            return
        if command.writes != "tensor":
            kind = self.kind(step.inputs[0])
            if kind == "file" or (command.reads == "tensor" and kind != "tensor"):
                raise InputError(f"{command.name} needs a {command.reads}, but {step.inputs[0]} is a {kind}")
        for role, path in step.named_stores.items():
            kind = store_options(command.options)[role.option]
            if not isinstance(path, str) or self.kind(path) != kind:
                raise InputError(f"{role} needs one {kind}, but {path} is not one")
        for pattern in step.file_patterns:
            place = Location.of(pattern).resolved
            if self.made.get(place, "file") != "file":
                raise InputError(f"{pattern} will be a store, where files are needed")
            if not self._will_match(place):
                files = find_files([pattern], of=command.file_kind)
                self.files_read.update(all_resolved(files))

    def _read_messages(self, step: Step) -> bool:
        """Check a step that makes a tensor of mail from another, and return whether it is one."""
        if not isinstance(step.options, MailOptions) or len(step.inputs) != 1:
            return False
        source = Location.of(step.inputs[0]).resolved
        if maker := self.store_makers.get(source):
            recipe = {"reader": maker.command.name.removeprefix("ingest "), **recorded(maker.options)}
            step.options.check_derivable(step.inputs[0], recipe)
        elif step.reads_files:
            return False
        else:
            from tensormill.api.commands.ingest import messages_for

            messages_for(step.inputs[0], step.options)
        self.files_read.add(source)
        return True

    def _will_match(self, pattern: Location) -> bool:
        files = (place for place, kind in self.made.items() if kind == "file")
        return any(will_match(pattern, file) for file in files)

    def write(self, step: Step) -> None:
        if not (step.output and step.command.writes):
            return
        target, options = Location.of(step.output), step.options
        earlier = list(self.made)
        self.made[target.resolved] = step.command.writes
        if step.command.writes != "file":
            self.store_makers[target.resolved] = step
        for other in earlier:
            if other == target.resolved:
                raise InputError(f"an earlier step also writes {target}")
            if other.holds(target) or target.holds(other):
                raise InputError(f"{target} and an earlier step's {other} lie one inside the other")
        if target.resolved in self.files_read:
            raise InputError(f"{target} is also an input of the job; choose another output")
        assert isinstance(options, WriteOptions)
        may_replace = options.overwrite or Receipts(self.job, step).owns_output()
        if step.command.writes == "file":
            # A store that the job has yet to make has no sources but the job's inputs.
            is_made = Location.of(step.inputs[0]).resolved in self.made
            stores = dict.fromkeys(store_options(step.command.options))
            store = None if is_made or not is_finished(Location.of(step.inputs[0])) else step.inputs[0]
            check_output(target, store, options.model_copy(update=stores), overwrite=may_replace)
            options.output_format(target.name, of_model=self._is_model(step.inputs[0]))
        else:
            check_writable(target, step.command.writes, overwrite=may_replace or step.appends)

    def keep_records(self, folder: Location) -> None:
        check_surroundings(folder / "record.json")
        for output in self.made:
            if output.holds(folder):
                raise InputError(f"{folder} lies inside the output {output}")

    def _is_model(self, path: str) -> bool:
        try:
            return self.kind(path) == "model"
        except InputError:
            return False  # Reported already, as a fault of the input.
