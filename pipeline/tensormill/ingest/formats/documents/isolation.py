"""Parsing in child processes, so that a crash or a hang costs one file and not the run.

They are plain subprocesses. `multiprocessing` refuses to start any in a Dask worker, and would run the
user's script again. A thread borrows a child for a file; a child that lies idle for a moment is ended.
"""

import atexit
import json
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from typing import Any

from tensormill.ingest.formats.documents.extracted import MAX_SECONDS, NEEDS_EXTRA, Extracted, UnreadableError
from tensormill.kernels.processes import python_process
from tensormill.spec.errors import RunError

IDLE_SECONDS = 2.0
_PROGRAM = ("-m", f"{__package__}.child")
_INTERRUPTS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_TOO_SLOW, _CRASHED = "takes more than", "crashed its parser, or took too much memory"


class _Child:
    def __init__(self) -> None:
        self.idle_since = 0.0
        self.process: Any = python_process(_PROGRAM, subprocess.PIPE)
        if not self._is_ready():
            self.end()
            raise RunError(
                f"cannot start the parser of documents: {sys.executable} {' '.join(_PROGRAM)} failed"
            )

    def _is_ready(self) -> bool:
        """Wait for its greeting, before which Python's own start may print something."""
        return any(line.endswith(b"ready\n") for line in self.process.stdout)

    def ask(self, kind: str, data: bytes, encoding: str) -> list[str] | str:
        """Return the fields of the file's `Extracted`, or the reason why it has none."""
        with suppress(BrokenPipeError):
            self.process.stdin.write(json.dumps([kind, len(data), encoding, MAX_SECONDS]).encode() + b"\n")
            self.process.stdin.write(data)
            self.process.stdin.flush()
        if (line := self.process.stdout.readline()).endswith(b"\n"):
            reply: list[str] | str = json.loads(line)
            return reply
        if (number := -self.process.wait()) in _INTERRUPTS:  # That is no fault of the file.
            raise RunError(f"the parser of documents was stopped by {signal.Signals(number).name}")
        if number == signal.SIGALRM:
            return f"{_TOO_SLOW} {MAX_SECONDS} seconds to parse"
        return _CRASHED

    def end(self) -> None:
        self.process.kill()
        with suppress(BrokenPipeError), self.process:  # This closes the pipes, and waits.
            pass


class _Children:
    """The idle children of this process."""

    def __init__(self) -> None:
        self.forget()
        os.register_at_fork(after_in_child=self.forget)

    def forget(self) -> None:
        self._idle: list[_Child] = []
        self._lock, self._is_watched = threading.Lock(), False

    def borrow(self) -> _Child:
        with self._lock:
            while self._idle:
                if (child := self._idle.pop()).process.poll() is None:
                    return child
                child.end()
        return _Child()

    def give_back(self, child: _Child) -> None:
        with self._lock:
            child.idle_since = time.monotonic()
            self._idle.append(child)
            if not self._is_watched:
                self._is_watched = True
                threading.Thread(target=self._watch, name="tensormill-parsers", daemon=True).start()

    def end_idle(self, seconds: float = 0) -> None:
        with self._lock:
            while self._idle and time.monotonic() - self._idle[0].idle_since >= seconds:
                self._idle.pop(0).end()

    def _watch(self) -> None:
        while True:
            time.sleep(IDLE_SECONDS / 2)
            self.end_idle(IDLE_SECONDS)
            with self._lock:
                if not self._idle:
                    self._is_watched = False
                    return


children = _Children()
atexit.register(children.end_idle)


def is_lasting(reason: str) -> bool:
    """Return whether a file that was unreadable for this reason will be so on another day too."""
    return not reason.startswith((NEEDS_EXTRA, _TOO_SLOW, _CRASHED))


def extract_in_child(kind: str, data: bytes, encoding: str) -> Extracted:
    """Return the text and metadata of a file, or raise an `UnreadableError`."""
    return Extracted(*_reply(kind, data, encoding))


def call_in_child(function: str, *arguments: Any) -> list[Any]:
    """Return the list that `module:function` gives for these JSON values, or raise an `UnreadableError`."""
    return _reply(function, json.dumps(arguments).encode(), "")


def _reply(kind: str, data: bytes, encoding: str) -> list[Any]:
    child = children.borrow()
    try:
        reply = child.ask(kind, data, encoding)
    except BaseException:
        child.end()
        raise
    children.give_back(child)
    if isinstance(reply, str):
        raise UnreadableError(reply)
    return reply
