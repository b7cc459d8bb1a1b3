"""Parsing many small files of one dialect at once, since a call of the parser costs more than their rows.

The result must be what each file would give alone. Wherever that is not certain, they are read apart.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from tensormill.ingest.formats.batches import Batch, Notes, Part
from tensormill.ingest.formats.delimited import DelimitedPart
from tensormill.ingest.formats.partition_columns import without_values
from tensormill.ingest.io.quoting import has_plain_quotes
from tensormill.recipes.columns import Spelling, from_numpy, from_strings

SMALL_BYTES = 1 << 14
"""Such a file has no more rows than `parse_numbers` searches for a decimal point."""


class NotAlikeError(Exception):
    """Some of the files might be read another way if they were alone."""


def kind_of(part: Part) -> object:
    """Return a value that is equal for parts which can be `joined`."""
    text, values = without_values(part)
    if isinstance(text, DelimitedPart) and text.size <= SMALL_BYTES:
        return text.dialect, text.types, values.keys()
    return object()


@dataclass
class JoinedBatch(Batch):
    """The rows of several files. It is never lenient, since a file's bad rows bear on how it is read."""

    sizes: Sequence[int] = ()
    """The rows of each file."""
    skipped: dict[int, Counter[str]] = field(default_factory=dict)
    """The rows that were skipped, by the place of their file."""

    def counts(self, rows: np.ndarray) -> np.ndarray:
        """Return how many of the marked `rows` each file has."""
        return np.add.reduceat(rows, np.cumsum([0, *self.sizes[:-1]]), dtype=np.int64)

    def skip(self, rows: np.ndarray, reason: str) -> None:
        counts = self.counts(rows & self.keep)
        for at in np.flatnonzero(counts).tolist():
            self.skipped.setdefault(at, Counter())[reason] += int(counts[at])
        super().skip(rows, reason)

    def note(self, option: str, column: str, spelling: Spelling) -> None:
        if not (spelling.proof and self.counts(np.broadcast_to(spelling.proof(), self.size)).all()):
            raise NotAlikeError
        super().note(option, column, spelling)

    def notes_by_file(self) -> list[Notes]:
        shown, assumed = self.notes.shown, self.notes.assumed
        return [
            Notes(size, self.skipped.get(at) or Counter(), set(shown), set(assumed))
            for at, size in enumerate(self.sizes)
        ]


def joined(parts: Sequence[Part]) -> JoinedBatch:
    """Parse parts of one kind as one text, in which each line must be a row."""
    texts, values = zip(*map(without_values, parts), strict=True)
    bodies = [text.read().rstrip(b"\r\n") + b"\n" for text in texts]
    data, sizes = b"".join(bodies), [body.count(b"\n") for body in bodies]
    has_lone_returns = b"\r" in data and data.count(b"\r") != data.count(b"\r\n")
    if has_lone_returns or not has_plain_quotes(bodies, texts[0].dialect.quoted_after):
        raise NotAlikeError
    batch = texts[0].batch_of(data, lenient=False)
    if batch.size != sum(sizes) or batch.notes.skipped:
        raise NotAlikeError
    files = from_numpy(np.repeat(np.arange(len(parts)), sizes))
    given = {name: from_strings(of_file[name] for of_file in values).take(files) for name in values[0]}
    # No error is shown from here, since its file is then read alone.
    return JoinedBatch(batch.columns | given, batch.size, str, trust_points=batch.trust_points, sizes=sizes)
