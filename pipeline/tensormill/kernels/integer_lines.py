"""Parsing lines of plain integers, the commonest large input, several times faster than a CSV reader."""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from tensormill.kernels.byte_runs import word_at
from tensormill.kernels.compiling import inlined, kernel

_MOST_DIGITS = 18
_ZERO, _NEWLINE, _RETURN = b"0\n\r"
_EACH_BYTE = np.uint64(0x0101010101010101)


def parse_integer_lines(text: bytes, separator: str, width: int) -> np.ndarray | None:
    """Return `width` x lines, or None unless each line is that many numbers, spelt as by `str`, and ends."""
    if not text.endswith(b"\n"):
        return None
    codes = np.frombuffer(text, np.uint8)
    columns = np.empty((width, np.count_nonzero(codes == _NEWLINE)), np.int64)
    return columns if _parse(codes, ord(separator), columns) else None


@inlined
def _leading_number(word: np.uint64) -> tuple[np.uint64, np.uint64]:
    """Return the number with which eight bytes begin, and its digits. No branch waits for their count."""
    digits = word ^ _EACH_BYTE * np.uint64(_ZERO)
    others = ((digits + _EACH_BYTE * np.uint64(0x80 - 10)) | digits) & _EACH_BYTE * np.uint64(0x80)
    count = trailing_zeros(others) >> np.uint64(3)
    half = np.uint64(32) - np.uint64(4) * count  # One shift could not empty the word.
    digits = digits << half << half
    pairs = (digits * np.uint64(10) + (digits >> np.uint64(8))) & np.uint64(0x00FF00FF00FF00FF)
    fours = (pairs * np.uint64(100) + (pairs >> np.uint64(16))) & np.uint64(0x0000FFFF0000FFFF)
    return (fours * np.uint64(10_000) + (fours >> np.uint64(32))) & np.uint64(0xFFFFFFFF), count


@kernel
def _parse(codes: np.ndarray, separator: int, columns: np.ndarray) -> bool:
    """Fill `columns`. No read passes the end: the last byte is a newline, and each line takes just one."""
    at, one = np.uint64(0), np.uint64(1)
    for line in range(columns.shape[1]):
        for field in range(len(columns)):
            first, number = at, np.uint64(0)
            if np.intp(at) + 8 <= len(codes):
                number, count = _leading_number(word_at(codes, np.intp(at)))
                at += count
            while np.uint8(codes[at] - _ZERO) < 10:
                number = number * np.uint64(10) + np.uint64(codes[at] - _ZERO)
                at += one
            if at - first - one >= np.uint64(_MOST_DIGITS) or (codes[first] == _ZERO and at - first > one):
                return False
            columns[field, line] = number
            if field == len(columns) - 1:
                at += np.uint64(codes[at] == _RETURN)
            if codes[at] != (_NEWLINE if field == len(columns) - 1 else separator):
                return False
            at += one
    return True
