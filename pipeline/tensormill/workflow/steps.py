"""One step: whether it is up to date, and running it on exactly what the earlier steps left."""

import warnings
from typing import Any, NamedTuple

from tensormill.api.commands.info import describe
from tensormill.api.dispatch import as_result, execute, warnings_of
from tensormill.api.opening import open_store
from tensormill.api.outputs import Run
from tensormill.spec.errors import DamagedStoreError, InputError, RunError, TensormillWarning
from tensormill.spec.options.base import recorded
from tensormill.spec.options.ingest import recipe_of
from tensormill.spec.options.mail import MailOptions
from tensormill.store.files import Staged
from tensormill.store.generations import Generation
from tensormill.store.location import Location, all_resolved
from tensormill.workflow.fingerprints import Fingerprint
from tensormill.workflow.jobs import INPUT, Role, Step
from tensormill.workflow.receipts import Receipt, Receipts, identity, is_described_by
from tensormill.workflow.unnamed_inputs import with_tensor_named

UNCHANGED = "its inputs, options and output are unchanged"
_CHANGES = {"version": "tensormill", "options": "an option", "inputs": "an input"}
_OPEN = (None, "auto")

Versions = dict[Location, str]
"""The `identity` of each output, as a run wrote it or found it up to date."""


class Outcome(NamedTuple):
    status: str
    reason: str | None
    result: dict[str, Any]
    """A plain dict, since the table of a `Result` would keep its model in memory for the whole run."""
    warnings: list[str]


def _places_read(step: Step) -> list[Location]:
    return [Location.of(path) for path in step.stores_read.values()]


def run_step(job: Location, step: Step, run_id: str, made: Versions, *, force: bool) -> Outcome:
    """Run or skip the step, and add its outputs to `made`."""
    paths = _places_read(step)
    try:
        step = with_tensor_named(step)
        paths = _places_read(step)
        if step.output is None:
            result = execute(step.command, step.inputs[0], None, step.options)
            _check_kept(paths, made)
            return Outcome("done", None, dict(as_result(result, is_stored=False)), warnings_of(result))
        with Fingerprint(step) as fingerprint:
            writer = Writer(job, step, fingerprint, run_id)
            _check_kept([*paths, *fingerprint.files], made)
            reason = "it is forced" if force else writer.reason_to_run()
            outcome = writer.skip() if reason is None else writer.run(reason)
            _check_kept(fingerprint.files, made)
    except InputError:
        _check_kept(paths, made)  # A store that goes in mid-read is no fault of the input.
        raise
    made |= {place.resolved: version for place, version in writer.versions.items()}
    return outcome


def _check_kept(places: list[Location], made: Versions) -> None:
    for place, real in zip(places, all_resolved(places), strict=True) if made else ():
        if real in made and identity(place) != made[real]:
            raise _replaced(place)


def _replaced(place: object) -> RunError:
    return RunError(f"another run replaced {place} while this one needed it; run the job again")


class Writer(Run):
    """A step that has an output."""

    def __init__(self, job: Location, step: Step, fingerprint: Fingerprint, run_id: str | None) -> None:
        super().__init__(run_id)
        self._step, self._receipts, self._fingerprint = step, Receipts(job, step), fingerprint
        self._output = self._receipts.output
        self._found = identity(self._output)
        self._receipt = self._receipts.of(self._output, self._found)
        self.versions: Versions = {self._output: self._found} if self._found else {}
        """Of the step's outputs, as last seen."""
        for name, version in (self._receipt or {}).get("companions", {}).items():
            self.versions[self._output.parent / name] = version

    def reason_to_run(self) -> str | None:
        if self._receipt is None:
            return "its output is not the one that it wrote" if self._found else "it has no output yet"
        for name, subject in _CHANGES.items():
            if self._receipt.get(name) != self._fingerprint.outline[name]:
                return f"{subject} has changed"
        if not (contents := self._receipt.get("contents")) or contents != self._fingerprint.contents():
            return "an input has changed" if contents else "its input was not known to stay the same"
        return None if self._is_intact() else "its output has changed"

    def _is_intact(self) -> bool:
        if self._step.command.writes == "file":
            companions = (file for file in self.versions if file != self._output)
            return all(identity(file) == self.versions[file] for file in companions)
        try:
            Generation.open(self._output).verify()
        except DamagedStoreError:
            return False
        return True

    def skip(self) -> Outcome:
        assert self._receipt
        result = self._receipt.get("result") or describe(open_store(self._step.output or ""))
        return Outcome("skipped", UNCHANGED, result, [])

    def run(self, reason: str) -> Outcome:
        step, earlier = self._step, dict(self.versions)
        opened = {role: self._open(role) for role in self._fingerprint.stores}
        if step.continues:
            step = step.with_options(init=self._previous_model())
        step = step.with_stores({role: opened[role] for role in self._step.named_stores})
        source = opened.get(INPUT) or (step.inputs if step.command.reads == "files" else step.inputs[0])
        if step.command.writes == "file":
            result = execute(step.command, source, step.output, step.options, self)
        else:
            result = self._write_store(step, source)
        for place, version in earlier.items() - self.versions.items():
            self._receipts.remove(place, version)
        return Outcome("done", reason, dict(as_result(result, is_stored=True)), warnings_of(result))

    def _open(self, role: Role) -> Any:
        """Open the store now, since its path may come to hold a successor."""
        store = self._fingerprint.stores[role]
        subject = open_store(self._step.stores_read[role])
        if identity(store.root) != store.folder.name:
            raise _replaced(store.root)
        return subject

    def _previous_model(self) -> Any:
        if self._found is None:
            return None
        if not self._is_intact():
            outcome = "the fit starts at random and numbers its components anew"
            warnings.warn(f"{self._output} is damaged, so {outcome}", TensormillWarning, stacklevel=2)
            return None
        return open_store(self._step.output or "")

    def _new_receipt(self) -> Receipt:
        return {"run_id": self.id, **self._fingerprint.outline, "contents": self._fingerprint.contents()}

    def _write_store(self, step: Step, source: Any) -> Any:
        if step.command.kind:
            from tensormill.api.commands.fit import to_be_fitted

            source = to_be_fitted(step.command.kind, source, step.options)
            # The model records what the fit chose for an option that was left open.
            given = {name: value for name, value in recorded(step.options).items() if value not in _OPEN}
            is_narrowed = given.get("where") or given.get("sum")
            read = {"selected_from" if is_narrowed else "fingerprint": source.data.fingerprint}
            expected = {"options": given, "input": read}
            claim = self._new_receipt()
        elif step.command.writes == "model":
            expected, claim = {"input": {"added": recorded(step.options)}}, self._new_receipt()
        else:
            # A reader fills in what was left open, and keeps its tokeniser as "text".
            filled_in = ["text"] if step.reads_files else MailOptions.inherited()
            stated = recipe_of(step.options).items()
            recipe = {name: value for name, value in stated if value is not None and name not in filled_in}
            expected = {"recipe": recipe}
            claim = {"run_id": self.id, **self._fingerprint.outline}
        if self._receipt is not None and self._found:
            # It may be the claim of a killed run, which the next line replaces.
            self._receipts.write(self._output, self._found, self._receipt)
            step = step if step.appends else step.with_options(overwrite=True)
        self._receipts.claim(claim, self._found, expected)
        try:
            result = execute(step.command, source, step.output, step.options)
        except BaseException:
            if identity(self._output) == self._found:
                self._receipts.drop_claim()
            raise
        if not is_described_by(store := Generation.open(self._output), expected):
            raise _replaced(self._output)
        self.versions = {self._output: store.folder.name}
        self._receipts.write(self._output, store.folder.name, self._new_receipt())
        self._receipts.drop_claim()
        return result

    def wrote(self, file: Location) -> bool:
        return self._receipts.of(file, identity(file)) is not None

    def will_publish(self, staged: Staged, result: dict[str, Any]) -> None:
        self.versions = staged.digests
        companions = {file.name: version for file, version in self.versions.items() if file != self._output}
        receipt = self._new_receipt() | {"companions": companions, "result": result}
        for file, version in self.versions.items():
            self._receipts.write(file, version, receipt)
