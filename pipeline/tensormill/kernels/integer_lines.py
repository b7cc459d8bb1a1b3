"""Parsing lines of plain integers, the commonest large input, several times faster than a CSV reader."""

import numpy as np

from tensormill.kernels.compiling import kernel

_MOST_DIGITS = 18
_ZERO, _NEWLINE, _RETURN = b"0\n\r"


def parse_integer_lines(text: bytes, separator: str, width: int) -> np.ndarray | None:
    """Return `width` x lines, or None unless each line is that many numbers, spelt as by `str`, and ends."""
    if not text.endswith(b"\n"):
        return None
    codes = np.frombuffer(text, np.uint8)
    columns = np.empty((width, np.count_nonzero(codes == _NEWLINE)), np.int64)
    return columns if _parse(codes, ord(separator), columns) else None


@kernel
def _parse(codes: np.ndarray, separator: int, columns: np.ndarray) -> bool:
    """Fill `columns`. No read passes the end: the last byte is a newline, and each line takes just one."""
    at, one = np.uint64(0), np.uint64(1)
    for line in range(columns.shape[1]):
        for field in range(len(columns)):
            first, number = at, np.uint64(0)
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
