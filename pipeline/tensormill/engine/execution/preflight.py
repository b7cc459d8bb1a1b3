"""Checks that a cluster can do a job, made before any of it starts and of each worker that joins."""

import asyncio
import hashlib
import importlib.metadata
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from tensormill.spec.errors import RunError
from tensormill.store.location import Location

ANSWER_SECONDS = 120
_PACKAGE = "tensormill"
_SOURCES = "".join(path.read_text("utf-8") for path in sorted(Path(__file__).parents[2].rglob("*.py")))
_REVISION = hashlib.sha256(_SOURCES.encode()).hexdigest()[:8]


def revision() -> str:
    """Return a hash of the sources. Tasks are pickled by name, so one version number is not enough."""
    return f"revision {_REVISION}"


def ask(client: Any, run: Callable[..., Any], *args: Any, **options: Any) -> Any:
    """Call `run` with a time limit. Dask would wait for ever for a frozen process, or one on a dead mount."""
    try:
        return client.sync(lambda: run(*args, **options), callback_timeout=ANSWER_SECONDS)
    except TimeoutError:
        raise RunError(
            f"a worker or the scheduler has not answered a check in {ANSWER_SECONDS} seconds; "
            "it is frozen, or cannot reach the files"
        ) from None


def _ask_workers(
    client: Any, workers: Sequence[str] | None, question: Callable[..., Any], *args: Any
) -> dict[str, Any]:
    """Return each worker's answer or error. A broken connection means that the worker has just left."""
    answers = ask(client, client.run, question, *args, workers=workers, on_error="return")
    return {f"worker {at}": answer for at, answer in answers.items() if not isinstance(answer, OSError)}


def _ask_scheduler(client: Any, question: Callable[..., Any], *args: Any) -> dict[str, Any]:
    try:
        return {"the scheduler": ask(client, client.run_on_scheduler, question, *args)}
    except (ImportError, AttributeError) as error:
        return {"the scheduler": error}


def check_scheduler(client: Any) -> None:
    """Check that the scheduler runs the caller's code."""
    _check_code(partial(_ask_scheduler, client))


def check_versions(client: Any, workers: Sequence[str] | None = None) -> None:
    """Check that these workers, or else all, run the caller's code."""
    _check_code(partial(_ask_workers, client, workers))


def _check_code(answers_to: Callable[..., dict[str, Any]]) -> None:
    # The first question uses none of our code, so that a process which lacks it can answer.
    _check_same(answers_to(importlib.metadata.version, _PACKAGE), importlib.metadata.version(_PACKAGE))
    _check_same(answers_to(revision), revision())


def _check_same(answers: dict[str, Any], ours: str) -> None:
    for who, theirs in answers.items():
        if theirs != ours:
            is_version = isinstance(theirs, str)
            found = f"runs {_PACKAGE} {theirs}" if is_version else f"has no usable {_PACKAGE} ({theirs})"
            raise RunError(f"{who} {found}, and this is {ours}; install one version everywhere")


def _sizes(files: Sequence[Location]) -> list[int | str]:
    sizes: list[int | str] = []
    for file in files:
        try:
            file.fs.invalidate_cache(file.path)
            sizes.append(file.fs.size(file.path))
        except Exception as error:  # Each filesystem has errors of its own for missing credentials.
            sizes.append("it is not there" if isinstance(error, FileNotFoundError) else repr(error))
    return sizes


async def _sizes_on_worker(files: Sequence[Location]) -> list[int | str]:
    """Return `_sizes` from a thread: a worker whose event loop waits on a filesystem sends no heartbeat."""
    return await asyncio.to_thread(_sizes, files)


def check_files(client: Any, files: Sequence[Location], workers: Sequence[str] | None = None) -> None:
    """Check that workers see one file of each folder. A log may have grown since the caller looked."""
    files = list({file.parent.path: file for file in files}.values())
    ours = _sizes(files)
    for who, theirs in _ask_workers(client, workers, _sizes_on_worker, files).items():
        for at, (file, size) in enumerate(zip(files, ours, strict=True)):
            other = theirs[at] if isinstance(theirs, list) else repr(theirs)
            if isinstance(size, int) and (isinstance(other, str) or other < size):
                reason = other if isinstance(other, str) else "it finds another file there"
                raise RunError(
                    f"{who} cannot see {file} ({reason}); "
                    "use a folder that all workers share, or an object store to which they have access"
                )
