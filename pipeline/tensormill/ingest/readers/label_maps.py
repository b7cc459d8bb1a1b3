"""Reading a map with one label a line, in ranges."""

import re
from typing import NamedTuple
from unicodedata import normalize

import numpy as np

from tensormill.engine.execution.executor import Executor
from tensormill.ingest.assembly.stored_labels import LABEL_TYPES
from tensormill.ingest.io.copies import rereadable
from tensormill.ingest.io.exchange import Shelf, post
from tensormill.ingest.io.text_files import TextFile
from tensormill.recipes.columns import from_strings, to_dictionary
from tensormill.spec.errors import InputError
from tensormill.store.location import Location


class LabelMap(NamedTuple):
    labels: Shelf
    first_gap: int | None
    """The first row whose line is empty."""


def read_map(file: Location, encoding: str, scratch: Location, executor: Executor) -> LabelMap:
    text = TextFile.prepare(rereadable(file, scratch / "pipe"), encoding, scratch / "text")
    executor.check_sees([text.plain])
    calls = [(text, *span, scratch / "parts", number) for number, span in enumerate(text.ranges(text.start))]
    parts = executor.map(_read_range, calls, "reading labels")
    while parts and not parts[-1].filled:
        parts.pop()
    if not parts:
        raise InputError(f"the label map {file} is empty")
    counts = [*(part.lines for part in parts[:-1]), parts[-1].filled]
    labels = Shelf.of(scratch / "parts", LABEL_TYPES, [part.bounds for part in parts], counts)
    gaps = (int(labels.firsts[at]) + part.solid for at, part in enumerate(parts) if part.solid < counts[at])
    return LabelMap(labels, next(gaps, None))


class _Range(NamedTuple):
    bounds: np.ndarray
    lines: int
    solid: int
    """Lines before the first empty one."""
    filled: int
    """Lines up to the last that is not empty."""


def _read_range(text: TextFile, start: int, end: int, folder: Location, number: int) -> _Range:
    content = normalize("NFC", text.text(start, end))
    lines = re.sub(r"\r\n?", "\n", content).removesuffix("\n").split("\n")
    labels = to_dictionary(from_strings(map(str.strip, lines)))
    lengths = np.diff(labels.offsets)
    solid, filled = np.append(lengths, 0).argmin(), np.flatnonzero(lengths).max(initial=-1) + 1
    return _Range(post(folder, number, [labels]), len(lines), int(solid), int(filled))
