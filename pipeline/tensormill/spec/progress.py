"""Progress events. The library emits them; whoever called it decides whether they are shown."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Protocol


class Listener(Protocol):
    def __call__(self, stage: str, done: int, total: int, detail: str) -> None: ...


_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Send the progress of calls made inside the block to `listener`.

    >>> stages = set()
    >>> with tm.listening(lambda stage, done, total, detail: stages.add(stage)):
    ...     m = tm.cp("mail.zarr", 2)
    >>> len(stages) > 0
    True
    """
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


@contextmanager
def also_listening(listener: Listener) -> Iterator[None]:
    """Like `listening`, but whoever listens already goes on hearing."""
    listeners = [listener, *filter(None, [_listener.get()])]

    def tell_all(stage: str, done: int, total: int, detail: str) -> None:
        for hearer in listeners:
            hearer(stage, done, total, detail)

    with listening(tell_all):
        yield


def report(stage: str, done: int, total: int, detail: str = "") -> None:
    if listener := _listener.get():
        listener(stage, done, total, detail)
