"""Letting Dask's diagnostics, such as `ProgressBar` and `Profiler`, watch a call on threads."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from dask.callbacks import Callback, local_callbacks

Callbacks = list[tuple[Any, ...]]
"""Each has Dask's five hooks: start, start_state, pretask, posttask and finish."""


def _is_progress_bar(hooks: tuple[Any, ...]) -> bool:
    # No bar can exist unless the caller has imported its module.
    bars = sys.modules.get("dask.diagnostics.progress")
    return bars is not None and isinstance(getattr(hooks[0], "__self__", None), bars.ProgressBar)


@contextmanager
def active_callbacks() -> Iterator[Callbacks]:
    """Yield the callbacks that every graph of a call must be given.

    A progress bar is begun and ended once for the call. For each graph, it would add a line and a tenth
    of a second to every sweep.
    """
    if not Callback.active:
        yield []
        return
    with local_callbacks() as active:
        bars = [hooks for hooks in active if _is_progress_bar(hooks)]
        for start, *_ in bars:
            start({})
        has_failed = True
        try:
            yield [(None, *hooks[1:4], None) if hooks in bars else hooks for hooks in active]
            has_failed = False
        finally:
            for *_, finish in bars:
                finish({}, {}, has_failed)
