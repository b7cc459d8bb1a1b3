"""The program that parses documents for its parent, one at a time, until its input ends.

A request is a line of JSON and then the file's bytes. A reply is a line of JSON, and never a pickle.
"""

import json
import os
import resource
import signal
import sys
from contextlib import suppress
from pkgutil import resolve_name
from typing import Any

from tensormill.ingest.formats.documents.extracted import (
    MAX_MEMORY_BYTES,
    MAX_TEXT_CHARACTERS,
    NEEDS_EXTRA,
    Extracted,
    UnreadableError,
)
from tensormill.ingest.formats.documents.kinds import KINDS
from tensormill.ingest.formats.documents.metadata import cleaned


def extract(kind: str, data: bytes, encoding: str) -> Extracted:
    """Parse a file in this process. Whatever goes wrong is an `UnreadableError`."""
    try:
        parse = resolve_name(f"{__package__}.{KINDS[kind].parser}")
    except ImportError:
        raise UnreadableError(NEEDS_EXTRA) from None
    try:
        extracted = cleaned(parse(data, encoding))
    except UnreadableError:
        raise
    except MemoryError:
        raise UnreadableError(f"needs more than {MAX_MEMORY_BYTES >> 30} GiB of memory") from None
    except Exception:  # The libraries raise errors of every type on damaged files.
        raise UnreadableError(f"broken, or not {kind}") from None
    if len(extracted.text) > MAX_TEXT_CHARACTERS:
        raise UnreadableError(f"more than {MAX_TEXT_CHARACTERS:,} characters of text")
    return extracted


def call(function: str, arguments: bytes) -> list[Any]:
    """Call a function that parses something other than a document."""
    try:
        return list(resolve_name(function)(*json.loads(arguments)))
    except MemoryError:
        raise UnreadableError(f"needs more than {MAX_MEMORY_BYTES >> 30} GiB of memory") from None
    except Exception:
        raise UnreadableError("broken, or not what its name says") from None


def serve() -> None:
    requests, replies = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # What a library prints must not be taken for a reply.
    _limit_process()
    replies.write(b"ready\n")
    replies.flush()
    for request in requests:
        kind, size, encoding, seconds = json.loads(request)
        data = requests.read(size)
        # The signal ends the process even within native code, and even if the parent is gone.
        signal.setitimer(signal.ITIMER_REAL, seconds)
        reply: Extracted | list[Any] | str
        try:
            reply = extract(kind, data, encoding) if kind in KINDS else call(kind, data)
        except UnreadableError as error:
            reply = str(error)
        signal.setitimer(signal.ITIMER_REAL, 0)
        replies.write(json.dumps(reply, ensure_ascii=False).encode(errors="replace") + b"\n")
        replies.flush()


def _limit_process() -> None:
    for number in (signal.SIGALRM, signal.SIGINT):
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGALRM])
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError):  # The limit is lower already, or the system has none.
        resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))


if __name__ == "__main__":
    serve()
