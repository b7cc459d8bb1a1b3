"""Progress on standard error: bars on a terminal, and plain lines anywhere else."""

import logging
import math
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from tensormill.spec.progress import listening

_SECONDS_BETWEEN_LINES = 5
_BRIEF_SECONDS = 1


class _Lines:
    """A brief stage passes in silence, unless it has something to tell, as a fit has its error."""

    def __init__(self) -> None:
        self._printed = self._begun = time.monotonic()

    def __call__(self, stage: str, done: int, total: int, detail: str) -> None:
        now = time.monotonic()
        is_long = now - self._begun > _BRIEF_SECONDS
        if done == total:
            is_due, self._begun = is_long or bool(detail), now
        else:
            is_due = is_long and now - self._printed > _SECONDS_BETWEEN_LINES
        if is_due:
            self._printed = now
            line = f"{time.strftime('%H:%M:%S')} {stage} {done}/{total} {detail}"
            print(line.rstrip(), file=sys.stderr, flush=True)


class _Bar:
    """Shown only while a stage runs, so that results can be printed between stages."""

    def __init__(self) -> None:
        from rich.console import Console
        from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

        columns = [
            TextColumn("{task.description}", markup=False),
            BarColumn(24),
            MofNCompleteColumn(),
            TimeElapsedColumn(),
            TextColumn("{task.fields[detail]}", markup=False),
        ]
        console = Console(stderr=True)
        self._display = Progress(*columns, console=console, transient=True, redirect_stdout=False)
        self._stage: str | None = None
        self._task: Any = None

    def __call__(self, stage: str, done: int, total: int, detail: str) -> None:
        if stage != self._stage:
            self.close()
            self._stage, self._task = stage, self._display.add_task(stage, total=total, detail=detail)
            self._display.start()
        self._display.update(self._task, completed=done, total=total, detail=detail)
        if done == total:
            self.close()

    def close(self) -> None:
        if self._stage is not None:
            self._display.stop()
            self._display.remove_task(self._task)
            self._stage = None


class _Compilations(logging.Handler):
    """Explains the pauses of a first run, which lie within other stages and on any thread."""

    _printed = -math.inf

    def emit(self, record: logging.LogRecord) -> None:
        if time.monotonic() - self._printed > _SECONDS_BETWEEN_LINES:
            self._printed = time.monotonic()
            print(time.strftime("%H:%M:%S"), record.getMessage(), file=sys.stderr, flush=True)


@contextmanager
def _showing_compilations() -> Iterator[None]:
    logger = logging.getLogger("tensormill.kernels")
    level = logger.level
    logger.setLevel(logging.INFO)
    logger.addHandler(handler := _Compilations())
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


@contextmanager
def showing_progress(*, quiet: bool) -> Iterator[None]:
    if quiet:
        yield
    elif sys.stderr.isatty():
        with closing(_Bar()) as bar, listening(bar), _showing_compilations():
            yield
    else:
        with listening(_Lines()), _showing_compilations():
            yield
