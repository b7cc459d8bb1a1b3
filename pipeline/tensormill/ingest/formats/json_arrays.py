"""JSON objects that are not one to a line: an array of them, or a series that is indented.

Only braces are counted, so a range of whole objects can be made JSON Lines without the rest of its file.
"""

import re
from collections.abc import Iterator

import numpy as np

from tensormill.ingest.io import text_files
from tensormill.ingest.io.files import BLOCK_BYTES
from tensormill.ingest.io.quoting import without_escapes
from tensormill.ingest.io.text_files import MAX_RECORD_BYTES, TextFile
from tensormill.spec.errors import InputError

_OPENING = re.compile(rb"\s*(?:\[\s*[{\]]|\{[ \t]*[\r\n])")
_EDGE_BYTES = 4096
_NEWLINE = ord("\n")


def is_spread(head: bytes) -> bool:
    """Return whether a file that begins so has such objects."""
    return _OPENING.match(head) is not None


def top_of(file: TextFile) -> bytes:
    return file.read(file.start, min(file.size, file.start + _EDGE_BYTES))


def _structure(data: bytes, marks: bytes) -> tuple[np.ndarray, np.ndarray]:
    """Return where the braces and other `marks` lie outside strings, and the depth of objects after each."""
    codes = np.frombuffer(without_escapes(data) if b"\\" in data else data, np.uint8)
    is_mark = codes == ord('"')
    for code in b"{}" + marks:
        is_mark |= codes == code
    places = np.flatnonzero(is_mark)
    is_quote = codes[places] == ord('"')
    places = places[~(np.bitwise_xor.accumulate(is_quote) | is_quote)]
    found = codes[places]
    return places, np.cumsum((found == ord("{")).view(np.int8) - (found == ord("}")), dtype=np.int32)


def as_lines(data: bytes) -> bytes:
    """Put whole objects each on a line of its own. Every byte keeps its offset."""
    codes = np.frombuffer(data, np.uint8).copy()
    places, depths = _structure(data, b",[]\n\r")
    found = codes[places]
    codes[places[(found == _NEWLINE) | (found == ord("\r"))]] = ord(" ")
    codes[places[(depths <= 0) & (found != ord("}"))]] = _NEWLINE
    return bytes(codes.tobytes())


def object_ends(file: TextFile) -> Iterator[int]:
    """Yield offsets between objects, a block apart, of which the last is the end of the file."""
    position, size = file.start, min(text_files.READ_BYTES, BLOCK_BYTES)
    while position + size < file.size:
        places, depths = _structure(file.read(position, position + size), b"")
        if len(closings := places[depths == 0]):
            yield (position := position + int(closings[-1]) + 1)
        elif size < MAX_RECORD_BYTES:
            size = min(4 * size, MAX_RECORD_BYTES)
        else:
            raise InputError(
                f"{file.place(position)}: an object is not closed within "
                f"{MAX_RECORD_BYTES >> 20} MiB; each row must be an object of the outermost array"
            )
    yield file.size


def object_ranges(file: TextFile) -> list[tuple[int, int]]:
    """Return a range of whole objects for each task. They are short, since finding objects takes memory."""
    tail = file.read(max(file.start, file.size - _EDGE_BYTES), file.size).rstrip()
    if top_of(file).lstrip().startswith(b"[") and tail and not tail.endswith(b"]"):
        raise InputError(f"{file.place(file.size - 1)}: the array is not closed")
    ranges, start = [], file.start
    for end in object_ends(file):
        if end - start >= text_files.CHUNK_BYTES // 8 // file.work_per_byte or end == file.size:
            ranges.append((start, end))
            start = end
    return ranges
