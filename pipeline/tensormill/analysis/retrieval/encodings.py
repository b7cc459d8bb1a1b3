"""Each document's vector from a sentence encoder, computed by tasks."""

import numpy as np

from tensormill.engine.execution.executor import Executor
from tensormill.recipes.encoder import EncoderName, encoder_of
from tensormill.store.arrays import AnyArray, StoredArray
from tensormill.store.contents import Contents
from tensormill.store.location import Location
from tensormill.store.term_lists import GROUP

PATH = f"{GROUP}/encodings"
_DOCUMENTS_PER_TASK = 128


def encoded_documents(
    contents: Contents, encoder: EncoderName, folder: Location | None, executor: Executor
) -> AnyArray:
    """Return documents x the encoder's width: written to `folder` a chunk at a time, or else in memory."""
    shared, length = executor.share(contents), int(contents.texts.firsts[-1])

    def encoded(rows: range) -> np.ndarray:
        spans = (
            rows[first : first + _DOCUMENTS_PER_TASK] for first in range(0, len(rows), _DOCUMENTS_PER_TASK)
        )
        return np.concatenate(executor.map(_encode, [(shared, span, encoder) for span in spans], "encoding"))

    if folder is None:
        return encoded(range(length))
    array = StoredArray.create(folder, PATH, (length, encoder["width"]), np.float32)
    return array.finished(array.write_chunk(rows, encoded(rows)) for rows in array.chunk_ranges)


def _encode(contents: Contents, rows: range, encoder: EncoderName) -> np.ndarray:
    texts, asides = (read(np.array(rows)) for read in (contents.texts_at, contents.asides_at))
    return encoder_of(encoder).encode(list(map(_own_lines, texts, asides)))


def _own_lines(text: str, aside: str) -> str:
    """Return the text without the lines that were set aside. A reply often begins with a long quotation."""
    left_out = set(aside.splitlines())
    return "\n".join(line for line in text.splitlines() if line not in left_out)
