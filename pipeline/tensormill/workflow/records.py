"""A run's JSON record: where it lies, keeping it current, and reading it later."""

import json
import os
import re
import socket
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import Any

import psutil

from tensormill.api.results import Result
from tensormill.spec.errors import (
    Cancelled,
    InputError,
    TensormillError,
    TensormillWarning,
    hiding_credentials,
    redact,
)
from tensormill.spec.progress import also_listening
from tensormill.store.failures import STORAGE_ERRORS, AccessError
from tensormill.store.location import Location, PathLike
from tensormill.workflow.jobs import Job, Step, read_job
from tensormill.workflow.receipts import STATE_FOLDER

HEARTBEAT_SECONDS = 10
CANCEL_SECONDS = 1
"""How often a run looks whether it has been cancelled."""
SILENCE_SECONDS = 120
"""A run on another host whose record is older than this has died."""
_RECORD_NAME = re.compile(r"\d{8}T\d{12}Z-[0-9a-f]{6}\.json")
_SECRET_NAME = re.compile(r"passw|secret|token|credential|(api|access)[_-]?key", re.IGNORECASE)

Record = dict[str, Any]


class RunRecord(Result, kind="job"):
    """How a run of a job stands. That of a dry run has only its `job`, `status` and `steps`."""

    job: str
    status: str
    steps: list[Record]
    run_id: str | None = None
    record: str | None = None
    """The file that holds it."""
    error: str | None = None


def records_folder(job: Job) -> Location:
    """Return the folder for its records: by default beside an output, which the workers can reach too."""
    if job.records:
        return Location.of(job.records)
    if output := next((step.output for step in job.steps if step.output), None):
        return Location.of(output).parent / STATE_FOLDER / "runs"
    return Location.of(os.environ.get("XDG_STATE_HOME") or "~/.local/state") / "tensormill/runs"


def record_file(folder: Location, run_id: str) -> Location:
    return folder / f"{run_id}.json"


def cancel_request(record: Location) -> Location:
    """Return the file whose presence asks the run of this record to stop."""
    return record.parent / (record.name.removesuffix(".json") + ".cancel")


def step_entry(step: Step) -> Record:
    return {
        "name": step.name,
        "command": step.command.name,
        "output": step.output and str(Location.of(step.output)),
        "status": "pending",
        "warnings": [],
        **dict.fromkeys(["reason", "started", "seconds", "progress", "result", "error"]),
    }


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def _public_settings(job: Job) -> Record:
    """Return the settings without secrets. A bare password is known only by the URL that it goes into."""
    urls = [path for step in job.steps for path in (*step.inputs, *step.file_patterns, step.output or "")]
    urls += [job.records or "", *(getattr(step.options, "scratch", None) or "" for step in job.steps)]

    def public(name: str, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [public(name, item) for item in value]
        text = redact(str(value))
        is_hidden_in_url = text and any(url.count(text) > redact(url).count(text) for url in urls)
        if _SECRET_NAME.search(name) or is_hidden_in_url:
            return "***"
        return value if isinstance(value, int | float | None) else text

    return {name: public(name, value) for name, value in job.settings.items()}


def _ending(error: BaseException) -> Record:
    if isinstance(error, KeyboardInterrupt):
        return {"status": "cancelled" if isinstance(error, Cancelled) else "interrupted"}
    message = str(error) if isinstance(error, TensormillError) else f"{type(error).__name__}: {error}"
    return {"status": "failed", "error": redact(message)}


class Recorder:
    def __init__(self, job: Job, run_id: str) -> None:
        self._file, self._lock = record_file(records_folder(job), run_id), threading.Lock()
        self._is_cancelled = self._is_stopping = False
        facts: Record = {
            "run_id": run_id,
            "job": str(job.file.resolved),
            "record": str(self._file),
            "settings": _public_settings(job),
            "status": "running",
            "started": _now(),
            **dict.fromkeys(["updated", "finished", "seconds", "error"]),
            "host": socket.gethostname(),
            "pid": os.getpid(),
            "process_started": psutil.Process().create_time(),
            "steps": [step_entry(step) for step in job.steps],
        }
        self.record = RunRecord(**facts)

    def _save(self) -> None:
        with self._lock:
            self.record["updated"] = _now()
            self._file.write(json.dumps(self.record, indent=1).encode(), durable=True)

    def _update(self) -> None:
        with suppress(*STORAGE_ERRORS):  # The work matters more, and the next may get through.
            self._save()

    def _look_for_cancel(self) -> None:
        with suppress(*STORAGE_ERRORS):
            request = cancel_request(self._file)
            request.fs.invalidate_cache(request.parent.path)
            self._is_cancelled = self._is_cancelled or request.fs.isfile(request.path)

    def _stop_if_cancelled(self) -> None:
        """Raise only once, since saving the last checkpoint reports progress too."""
        if self._is_cancelled and not self._is_stopping:
            self._is_stopping = True
            raise Cancelled

    @contextmanager
    def following(self, step: Record) -> Iterator[None]:
        """Record the step's time and progress. The block sets its status, unless it raises."""

        def note(stage: str, done: int, total: int, detail: str) -> None:
            if not isinstance(sys.exception(), KeyboardInterrupt):  # The record says how far the work came.
                step["progress"] = redact(f"{stage} {done}/{total} {detail}".rstrip())
            self._stop_if_cancelled()

        self._look_for_cancel()
        self._stop_if_cancelled()
        with self._timing(step), also_listening(note):
            self._update()
            yield
        step["progress"] = None

    @contextmanager
    def _timing(self, entry: Record) -> Iterator[None]:
        began = time.perf_counter()
        entry.update(status="running", started=_now())
        try:
            yield
        except BaseException as error:
            entry.update(_ending(error))
            raise
        finally:
            entry["seconds"] = time.perf_counter() - began

    @contextmanager
    def running(self) -> Iterator[None]:
        def repeat(action: Callable[[], None], seconds: float) -> None:
            while not ended.wait(seconds):
                action()

        ended = threading.Event()
        for job in ((self._update, HEARTBEAT_SECONDS), (self._look_for_cancel, CANCEL_SECONDS)):
            threading.Thread(target=repeat, args=job, name="tensormill-record", daemon=True).start()
        try:
            with self._timing(self.record):
                self._save()
                yield
        except BaseException:
            with suppress(*STORAGE_ERRORS):  # A full disk must not hide the error that it caused.
                self._finish(ended)
            raise
        self.record["status"] = "done"
        try:
            self._finish(ended)
        except STORAGE_ERRORS as error:
            message = f"the job is done, but its record does not say so: {redact(str(error))}"
            warnings.warn(message, TensormillWarning, stacklevel=2)

    def _finish(self, ended: threading.Event) -> None:
        ended.set()
        self.record["finished"] = _now()
        self._save()
        if self._is_cancelled:
            cancel_request(self._file).remove()


@hiding_credentials()
def status(
    source: PathLike, settings: Mapping[str, Any] | None = None, *, run_id: str | None = None
) -> RunRecord:
    """Return a run's record, from its file; or the latest of a job file or of a folder of records.

    The status is "died" if the run has stopped without saying so.

    >>> run = tm.run("job.toml")
    >>> tm.status("job.toml", run_id=run.run_id).status
    'done'
    """
    return next(records_of(source, settings or {}, run_id))[1]


def records_of(
    source: PathLike, settings: Mapping[str, Any], run_id: str | None
) -> Iterator[tuple[Location, RunRecord]]:
    """Yield the one or more records that `source` stands for, each with its file, and the latest first."""
    place = Location.of(source)
    if place.name.endswith(".json"):
        yield place, read_record(place)
        return
    job = None if place.is_folder else read_job(source, settings)
    folder, is_found = place if job is None else records_folder(job), False
    for name in filter(_RECORD_NAME.fullmatch, reversed(folder.children())):
        if run_id in (None, name.removesuffix(".json")):
            record = read_record(folder / name)
            if run_id or job is None or record["job"] == str(job.file.resolved):
                is_found = True
                yield folder / name, record
    if not is_found:
        wanted = f"the run {run_id}" if run_id else f"a run of {place}"
        raise InputError(f"{folder} has no record of {wanted}")


def read_record(file: Location) -> RunRecord:
    def load() -> Record:
        file.fs.invalidate_cache()
        return dict(json.loads(file.read()))

    try:
        record = load()
        if record["status"] == "running" and not _is_alive(record) and (record := load())["finished"] is None:
            # Read twice, since it may have finished just before its process was looked for.
            for entry in (record, *record["steps"]):
                if entry["status"] == "running":
                    entry["status"] = "died"
            record["error"] = f"the run stopped without finishing; it was last alive at {record['updated']}"
        if record["kind"] != "job":
            raise KeyError("kind")
    except AccessError:
        raise
    except FileNotFoundError:
        raise InputError(f"{file} does not exist") from None
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{file} is not the record of a run") from None
    return RunRecord(**record)


def _is_alive(record: Record) -> bool:
    if record["host"] != socket.gethostname():
        silence = datetime.now(UTC) - datetime.fromisoformat(record["updated"])
        return silence.total_seconds() < SILENCE_SECONDS
    try:
        process = psutil.Process(record["pid"])
        # Process ids are used again, and a start time moves a little when the clock is set.
        is_same = abs(process.create_time() - record["process_started"]) < HEARTBEAT_SECONDS
        return bool(is_same and process.status() != psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return False
