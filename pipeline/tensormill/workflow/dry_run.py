"""A dry run: what each step would do, found without writing anything."""

from collections.abc import Iterable

from tensormill.api.dispatch import execute
from tensormill.spec.options.fit import FitOptions
from tensormill.store.location import Location
from tensormill.workflow.checking import check_job, will_match
from tensormill.workflow.fingerprints import Fingerprint
from tensormill.workflow.jobs import Job, Step, blaming
from tensormill.workflow.receipts import identity
from tensormill.workflow.records import Record, RunRecord, step_entry
from tensormill.workflow.steps import UNCHANGED, Writer
from tensormill.workflow.unnamed_inputs import places_searched, with_tensor_named


def dry_run_of(job: Job, *, force: bool) -> RunRecord:
    check_job(job)
    entries: list[Record] = []
    changing: dict[Location, str] = {}
    for step in job.steps:
        with blaming(job, step):
            reason = "it is forced" if force else _reason_to_run(job, step, changing)
            status = "would be skipped" if reason is None else "would run"
            outlook = {"status": status, "reason": reason or UNCHANGED, "plan": _plan(step)}
            entries.append(step_entry(step) | outlook)
        if reason and step.output:
            changing[Location.of(step.output).resolved] = step.name
    return RunRecord(job=str(job.file.resolved), status="checked", steps=entries)


def _reason_to_run(job: Job, step: Step, changing: dict[Location, str]) -> str | None:
    if step.output is None:
        return "it only reports"
    named = map(Location.of, (*step.stores_read.values(), *step.file_patterns))
    # The model must be known to stay as it is, before it can be asked for its tensor.
    if name := _maker(named, changing) or _maker(places_searched(step), changing):
        return f"it reads the output of {name!r}, which would run"
    with Fingerprint(step := with_tensor_named(step)) as fingerprint:
        return Writer(job.file, step, fingerprint, None).reason_to_run()


def _maker(places: Iterable[Location], changing: dict[Location, str]) -> str | None:
    """Return the first of the steps that would run whose output is among the `places`."""
    reads = [place.resolved for place in places]
    makers = (name for output, name in changing.items() if any(will_match(read, output) for read in reads))
    return next(makers, None)


def _plan(step: Step) -> Record | None:
    needed = [path for role, path in step.stores_read.items() if role.option != "init"]
    if not isinstance(step.options, FitOptions) or not all(identity(Location.of(path)) for path in needed):
        return None
    return execute(step.command, step.inputs[0], None, step.with_options(dry_run=True).options)
