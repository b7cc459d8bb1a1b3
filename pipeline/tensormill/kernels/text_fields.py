"""Cutting unquoted lines into fields, and numbering the distinct texts, in a fraction of Arrow's time.

The loops call no helper with an array: Numba would count its references, which takes longer than the rest.
"""

from collections.abc import Sequence

import numpy as np

from tensormill.kernels.byte_runs import RUN_BYTES, bytes_before, copy_run, prefetch_item, word_at
from tensormill.kernels.compiling import kernel

Texts = tuple[np.ndarray, np.ndarray]
"""The offset at which each text begins, and then the end of the last; and their bytes."""
_NEWLINE, _RETURN = b"\n\r"
_WORD_BYTES = 8
_MOST_FIELDS = 8
_AHEAD = 12
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_HALF = np.uint64(32)


def split_lines(text: bytes, separator: str, width: int, fields: Sequence[int]) -> list[Texts] | None:
    """Return these `fields` of the lines; None if one is empty, has no end or has another `width`.

    They are views of buffers that are each as large as the text, so None is also the answer for many fields.
    """
    if not text.endswith(b"\n") or len(text) >= 2**31 or len(fields) > _MOST_FIELDS:
        return None
    codes, columns = np.frombuffer(text, np.uint8), np.full(width, -1)
    columns[list(fields)] = range(len(fields))
    offsets = np.empty((len(fields), np.count_nonzero(codes == _NEWLINE) + 1), np.int32)
    room = len(text) + RUN_BYTES
    utf8 = np.empty(len(fields) * room, np.uint8)
    if not _split(codes, ord(separator), columns, offsets, utf8, room):
        return None
    return [(ends, utf8[at * room :][: ends[-1]]) for at, ends in enumerate(offsets)]


@kernel
def _split(
    codes: np.ndarray, separator: int, columns: np.ndarray, offsets: np.ndarray, utf8: np.ndarray, room: int
) -> bool:
    """Fill each column's `room` in `utf8`. The last byte is a newline, and each line takes just one."""
    at = 0
    for column in range(len(offsets)):
        offsets[column, 0] = 0
    for line in range(offsets.shape[1] - 1):
        if codes[at] == _NEWLINE or codes[at] == _RETURN:
            return False
        for field in range(len(columns)):
            end, count = at, RUN_BYTES
            while count == RUN_BYTES and end + RUN_BYTES <= len(codes):
                count = bytes_before(codes, end, (separator, _NEWLINE, _RETURN))
                end += count
            while codes[end] != separator and codes[end] != _NEWLINE and codes[end] != _RETURN:
                end += 1
            column = columns[field]
            if column >= 0:
                offsets[column, line + 1] = offsets[column, line] + end - at
                shift = column * room + offsets[column, line] - at
                while at < end and at + RUN_BYTES <= len(codes):
                    copy_run(codes, at, utf8, at + shift)
                    at += RUN_BYTES
                for rest in range(at, end):
                    utf8[rest + shift] = codes[rest]
            is_last = field == len(columns) - 1
            if is_last and codes[end] == _RETURN:
                end += 1
            if codes[end] != (_NEWLINE if is_last else separator):
                return False
            at = end + 1
    return True


def number_texts(chunks: Sequence[Texts]) -> tuple[np.ndarray, Texts]:
    """Return each text's code, and the distinct texts in the order in which they first appear."""
    rows, size = sum(len(ends) - 1 for ends, _ in chunks), sum(len(utf8) for _, utf8 in chunks)
    slots = np.zeros(1 << (rows + rows // 2).bit_length(), np.uint32)
    codes, known_ends, known = (
        np.empty(rows, np.int32),
        np.empty(rows + 1, np.int64),
        np.empty(size, np.uint8),
    )
    known_ends[0] = count = done = 0
    for ends, utf8 in chunks:
        wide = ends.astype(np.int64)  # One compiled form serves offsets of either size.
        window = slice(done, done := done + len(ends) - 1)
        _hash(wide, utf8, codes[window])
        count = _number(wide, utf8, slots, known_ends, known, count, codes[window])
    return codes, (known_ends[: count + 1].copy(), known[: known_ends[count]].copy())


@kernel
def _hash(ends: np.ndarray, utf8: np.ndarray, hashes: np.ndarray) -> None:
    for row in range(len(hashes)):
        first, end = ends[row], ends[row + 1]
        mixed = np.uint64(end - first)
        if end - first < _WORD_BYTES:
            for at in range(first, end):
                mixed = mixed << np.uint64(8) | np.uint64(utf8[at])
        else:
            while first < end:
                mixed = (mixed ^ word_at(utf8, min(first, end - _WORD_BYTES))) * _MIXER
                mixed ^= mixed >> _HALF
                first += _WORD_BYTES
        mixed *= _MIXER
        hashes[row] = (mixed ^ mixed >> _HALF) * _MIXER >> _HALF


@kernel
def _number(
    ends: np.ndarray,
    utf8: np.ndarray,
    slots: np.ndarray,
    known_ends: np.ndarray,
    known: np.ndarray,
    count: int,
    codes: np.ndarray,
) -> int:
    """Turn the hashes in `codes` into codes, adding to the `count` known texts, and return the new count.

    A slot holds a code plus 1, or 0 if it is free.
    """
    mask = len(slots) - 1
    for row in range(len(codes)):
        if row + 3 * _AHEAD < len(codes):  # A look-up is three reads, each of which may miss the cache.
            prefetch_item(slots, codes[row + 3 * _AHEAD] & mask)
            prefetch_item(known_ends, slots[codes[row + 2 * _AHEAD] & mask])
            prefetch_item(known, known_ends[slots[codes[row + _AHEAD] & mask]] - _WORD_BYTES)
        first, length, slot = ends[row], ends[row + 1] - ends[row], codes[row] & mask
        while slots[slot]:
            other = known_ends[slots[slot] - 1]
            differing, at = np.uint64(known_ends[slots[slot]] - other - length), 0
            while at < length and not differing:
                if length < _WORD_BYTES:
                    differing = np.uint64(utf8[first + at] ^ known[other + at])
                    at += 1
                else:
                    at = min(at, length - _WORD_BYTES)
                    differing = word_at(utf8, first + at) ^ word_at(known, other + at)
                    at += _WORD_BYTES
            if not differing:
                break
            slot = (slot + 1) & mask
        if not slots[slot]:
            other = known_ends[count]
            for at in range(length):
                known[other + at] = utf8[first + at]
            count += 1
            slots[slot], known_ends[count] = count, other + length
        codes[row] = slots[slot] - 1
    return count
