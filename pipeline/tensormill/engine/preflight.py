"""Checks that a cluster can do a job, made before any of it starts."""

import hashlib
import importlib.metadata
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from tensormill.spec.errors import RunError
from tensormill.store.location import Location

_PACKAGE = "tensormill"
_SOURCES = "".join(path.read_text("utf-8") for path in sorted(Path(__file__).parent.parent.rglob("*.py")))
_REVISION = hashlib.sha256(_SOURCES.encode()).hexdigest()[:8]


def revision() -> str:
    """Tasks are pickled by name, so two checkouts with one version number must still agree."""
    return f"revision {_REVISION}"


def check_versions(client: Any) -> None:
    # The first question uses none of our code, so that a process which lacks it can answer.
    _check_same(client, importlib.metadata.version, _PACKAGE)
    _check_same(client, revision)


def _check_same(client: Any, question: Callable[..., str], *args: str) -> None:
    ours = question(*args)
    answers = {f"worker {at}": own for at, own in client.run(question, *args, on_error="return").items()}
    try:
        answers["the scheduler"] = client.run_on_scheduler(question, *args)
    except ImportError as error:
        answers["the scheduler"] = error
    for who, theirs in answers.items():
        if theirs != ours and not isinstance(theirs, OSError):  # That one has just left.
            found = f"runs {_PACKAGE} {theirs}" if isinstance(theirs, str) else f"has no usable {_PACKAGE}"
            raise RunError(f"{who} {found}, and this is {ours}; install one version everywhere")


def _sizes(files: Sequence[Location]) -> list[int | str]:
    sizes: list[int | str] = []
    for file in files:
        try:
            file.fs.invalidate_cache(file.path)
            sizes.append(file.fs.size(file.path))
        except Exception as error:  # Each filesystem has errors of its own for missing credentials.
            sizes.append(type(error).__name__)
    return sizes


def check_files(client: Any, files: Sequence[Location]) -> None:
    """One file of each folder stands for the rest. A log may have grown since the caller looked."""
    files = list({file.parent.path: file for file in files}.values())
    ours = _sizes(files)
    for address, theirs in client.run(_sizes, files, on_error="return").items():
        if isinstance(theirs, OSError):
            continue
        for at, (file, own) in enumerate(zip(files, ours, strict=True)):
            other = theirs[at] if isinstance(theirs, list) else repr(theirs)
            if isinstance(own, int) and (isinstance(other, str) or other < own):
                reason = other if isinstance(other, str) else "it finds another file there"
                raise RunError(
                    f"worker {address} cannot see {file} ({reason}); "
                    "use a folder that all workers share, or an object store to which they have access"
                )
