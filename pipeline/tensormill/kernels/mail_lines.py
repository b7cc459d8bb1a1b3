"""Passes over the bytes of many messages at once."""

from collections.abc import Sequence

import numpy as np

from tensormill.kernels.compiling import kernel

_TAB, _NEWLINE, _RETURN, _SPACE, _COLON, _QUOTE = b"\t\n\r :>"
_F, _R, _O, _M = b"From"
_STRIDE = 64


def from_lines(data: bytes) -> list[int]:
    """Where each line but the first that begins with "From " begins."""
    return list(_from_lines(np.frombuffer(data, np.uint8)))


@kernel
def _from_lines(codes: np.ndarray) -> list[int]:
    found = []
    for first in range(0, len(codes) - 5, _STRIDE):
        window = codes[first : first + _STRIDE + 5]
        hits = 0
        for at in range(len(window) - 5):  # Without a branch, this loop takes a whole stride at once.
            hits |= (window[at] == _NEWLINE) & (window[at + 1] == _F) & (window[at + 5] == _SPACE)
        for at in range(len(window) - 5 if hits else 0):
            begins = window[at] == _NEWLINE and window[at + 1] == _F and window[at + 5] == _SPACE
            if begins and window[at + 2] == _R and window[at + 3] == _O and window[at + 4] == _M:
                found.append(first + at + 1)
    return found


def header_fields(
    data: bytes, starts: np.ndarray, ends: np.ndarray, names: Sequence[str]
) -> tuple[np.ndarray, np.ndarray]:
    """Rows of (message, name, first byte, end byte) for the values of `names`, and where each body begins.

    A value goes on through its folded lines. A line that is no field is passed over.
    """
    table = np.array([name.lower().encode() for name in names])
    letters = table.view(np.uint8).reshape(len(names), -1)
    bodies = np.empty_like(starts)
    codes = np.frombuffer(data, np.uint8)
    return _header_fields(codes, starts, ends, letters, np.strings.str_len(table), bodies), bodies


@kernel
def _header_fields(
    codes: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    letters: np.ndarray,
    lengths: np.ndarray,
    bodies: np.ndarray,
) -> np.ndarray:
    found: list[int] = []
    for message in range(len(starts)):
        at, end, is_wanted = starts[message], ends[message], False
        while at < end:
            line = at
            while at < end and codes[np.uint64(at)] != _NEWLINE:
                at += 1
            stop, at = at, min(at + 1, end)
            if stop == line or (stop == line + 1 and codes[line] == _RETURN):
                break
            if codes[line] == _SPACE or codes[line] == _TAB:
                if is_wanted:
                    found[-1] = stop
                continue
            is_wanted = False
            for name in range(len(lengths)):
                same = 0
                while (
                    same < min(lengths[name], stop - line) and codes[line + same] | 32 == letters[name, same]
                ):
                    same += 1
                if same == lengths[name]:
                    colon = line + same
                    while colon < stop and (codes[colon] == _SPACE or codes[colon] == _TAB):
                        colon += 1
                    if colon < stop and codes[colon] == _COLON:
                        is_wanted = True
                        found.append(message)
                        found.append(name)
                        found.append(colon + 1)
                        found.append(stop)
                        break
        bodies[message] = at
    return np.array(found).reshape(-1, 4)


def visible_bytes(data: bytes, starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The ranges end to end, without white space or ">", which mailboxes add and take away; their bounds."""
    out, bounds = np.empty(int((ends - starts).sum()), np.uint8), np.zeros(len(starts) + 1, np.int64)
    _visible_bytes(np.frombuffer(data, np.uint8), starts, ends, out, bounds)
    return out, bounds


@kernel
def _visible_bytes(
    codes: np.ndarray, starts: np.ndarray, ends: np.ndarray, out: np.ndarray, bounds: np.ndarray
) -> None:
    filled = np.uint64(0)
    for number in range(len(starts)):
        for at in range(np.uint64(starts[number]), np.uint64(ends[number])):
            out[filled] = code = codes[at]
            filled += np.uint64((code > _SPACE) & (code != _QUOTE))
        bounds[number + 1] = filled
