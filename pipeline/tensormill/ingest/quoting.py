"""Which bytes of delimited text lie within quoted fields, as Arrow's parser sees them."""

import re

import numpy as np

_TAIL_BYTES = 4096
_OPENING_QUOTE = re.compile(rb'(?:^|\t)"((?:[^"]|"")*+"(?![^\t\r\n]))?', re.MULTILINE)


def inside_quotes(lines: bytes, separators: bytes, inside: bool = False) -> np.ndarray:
    """A mask over `lines`, which begin within a quoted field if `inside`.

    Only an odd run of quotes matters. At the start of a field it opens or closes one; anywhere else
    it closes one or is an inch mark, and either way what follows is outside.
    """
    codes = np.frombuffer(lines, np.uint8)
    edges = np.flatnonzero(np.diff(codes == ord('"'), prepend=False, append=False))
    runs = edges[::2][(edges[1::2] - edges[::2]) % 2 == 1]
    starts_field = (runs == 0) | np.isin(codes[runs - 1], list(separators + b"\r\n"))
    flips = np.cumsum(starts_field) + inside
    states = (flips - np.maximum.accumulate(np.where(starts_field, 0, flips))) % 2 == 1
    return np.repeat(np.append(inside, states), np.diff(runs, prepend=0, append=len(codes)))


def ends_inside_quotes(lines: bytes, separators: bytes, inside: bool) -> bool:
    """The last few lines usually settle it, whatever came before them."""
    if b'"' not in lines:
        return inside
    tail = lines[lines.rfind(b"\n", 0, -_TAIL_BYTES) + 1 :]
    outcomes = {bool(inside_quotes(tail, separators, before)[-1]) for before in (False, True)}
    return outcomes.pop() if len(outcomes) == 1 else bool(inside_quotes(lines, separators, inside)[-1])


def quotes_are_text(lines: bytes) -> bool:
    """Tab-separated files often have no quoting, and then a quote that begins a field seldom ends it."""
    closings = _OPENING_QUOTE.findall(lines)
    return 2 * closings.count(b"") > len(closings)
