"""Which bytes of delimited text lie within quoted fields, and other ways of quoting turned into Arrow's."""

import re
from collections.abc import Sequence

import numpy as np

_TAIL_BYTES = 4096
_CACHED_BYTES = 1 << 16
_QUOTE, _BLANK = ord('"'), ord(" ")
_QUOTED = rb'"(?:[^"]++|"")*+"'


def inside_quotes(lines: bytes, separators: bytes, inside: bool = False) -> np.ndarray:
    """Mark the bytes within quoted fields. `lines` begin within one if `inside`.

    Only an odd run of quotes matters. At the start of a field it opens or closes one; anywhere else
    it closes one or is an inch mark, and either way what follows is outside.
    """
    if b'"' not in lines:
        return np.full(len(lines), inside)
    codes = np.frombuffer(lines, np.uint8)
    edges = np.flatnonzero(np.diff(codes == _QUOTE, prepend=False, append=False))
    runs = edges[::2][(edges[1::2] - edges[::2]) % 2 == 1]
    starts_field = (runs == 0) | np.isin(codes[runs - 1], list(separators + b"\r\n"))
    flips = np.cumsum(starts_field) + inside
    states = (flips - np.maximum.accumulate(np.where(starts_field, 0, flips))) % 2 == 1
    return np.repeat(np.append(inside, states), np.diff(runs, prepend=0, append=len(codes)))


def ends_inside_quotes(lines: bytes, separators: bytes, inside: bool) -> bool:
    """Return whether `lines` end in a quoted field. The last few usually settle it, whatever came before."""
    if b'"' not in lines:
        return inside
    tail = lines[lines.rfind(b"\n", 0, -_TAIL_BYTES) + 1 :]
    outcomes = {bool(inside_quotes(tail, separators, before)[-1]) for before in (False, True)}
    return outcomes.pop() if len(outcomes) == 1 else bool(inside_quotes(lines, separators, inside)[-1])


def quotes_are_text(lines: bytes) -> bool:
    """Detect tab-separated text without quoting, in which a quote that begins a field seldom ends it."""
    closings = _closings(without_escapes(lines) if has_escapes(lines, b"\t") else lines, b"\t")
    return 2 * closings.count(False) > len(closings)


def _closings(lines: bytes, separators: bytes) -> list[bool]:
    """Return, for each field that begins with a quote, whether one ends it."""
    ends = re.escape(separators) + rb"\r\n"
    return [*map(bool, re.findall(rb'(?<![^%s])(?:(%s)(?![^%s])|")' % (ends, _QUOTED, ends), lines))]


def without_escapes(lines: bytes) -> bytes:
    """Put filler of the same length for each backslash and the quote or backslash that it escapes."""
    return lines.replace(b"\\\\", b"__").replace(b'\\"', b"__")


def has_escapes(lines: bytes, separators: bytes) -> bool:
    """Return whether more quoted fields end properly if a backslash escapes a quote. In a path it won't."""
    if b"\\" not in lines or b'\\"' not in lines:
        return False
    unclosed = _closings(lines, separators).count(False)
    return unclosed > 0 and unclosed > _closings(without_escapes(lines), separators).count(False)


def standard_quotes(lines: bytes, separators: bytes, *, escaped: bool) -> bytes:
    """Return the same lines, quoted as RFC 4180 has it, since Arrow would drop or misplace other quotes.

    `escaped` says that the file is known to escape quotes and backslashes with a backslash. Otherwise
    only quotes are unescaped, where `lines` need it, so that a label is the same in every piece of a file.
    """
    if escaped or has_escapes(lines, separators):
        lines = _unescaped(lines, separators, backslashes=escaped)
    if not _has_quote_within_text(lines, separators):
        return lines
    if b" " not in separators and separators + b' "' in lines:
        lines = _unindented(lines, separators)
    return _quoted_whole(lines, separators) if _has_quote_within_text(lines, separators) else lines


def has_plain_quotes(texts: Sequence[bytes], separators: bytes) -> bool:
    """Return whether each of the texts has its quotes in pairs, and none for `standard_quotes` to mend."""
    if not separators or b'"' not in (lines := b"".join(texts)):
        return True
    is_paired = not any(text.count(b'"') % 2 for text in texts)
    return is_paired and b'\\"' not in lines and not _has_quote_within_text(lines, separators)


def _unescaped(lines: bytes, separators: bytes, *, backslashes: bool) -> bytes:
    codes, plain = np.frombuffer(lines, np.uint8).copy(), without_escapes(lines)
    inside = inside_quotes(plain, separators)
    escapes = inside & (codes != np.frombuffer(lines.replace(b"\\\\", b"_\\"), np.uint8))
    escaped_quotes = np.flatnonzero(inside & (codes == _QUOTE) & (np.frombuffer(plain, np.uint8) != _QUOTE))
    codes[escaped_quotes - 1] = _QUOTE
    return bytes((codes[~escapes] if backslashes else codes).tobytes())


def _has_quote_within_text(lines: bytes, separators: bytes) -> bool:
    """Return whether some quote touches neither another nor an end of a field. A clean file has none."""
    whole = np.frombuffer(lines, np.uint8)
    for first in range(0, len(whole), _CACHED_BYTES):
        codes = whole[first : first + _CACHED_BYTES + 2]
        quotes = codes == _QUOTE
        edges = quotes.copy()
        for code in separators + b"\r\n":
            edges |= codes == code
        if (quotes[1:-1] > (edges[:-2] | edges[2:])).any():
            return True
    return False


def _unindented(lines: bytes, separator: bytes) -> bytes:
    """Drop the space between a separator and an opening quote."""
    codes, moved = np.frombuffer(lines, np.uint8), lines.replace(separator + b' "', b" " + separator + b'"')
    indents = (codes == _BLANK) & (np.frombuffer(moved, np.uint8) != _BLANK)
    return bytes(codes[~indents | inside_quotes(moved, separator)].tobytes())


def _quoted_whole(lines: bytes, separators: bytes) -> bytes:
    """Quote each field that goes on after its closing quote, as in `"Heroes" (live)`, to keep it whole."""
    ends = re.escape(separators) + rb"\r\n"
    sound = rb'(?:%s *|(?!")[^%s]*+)[%s]' % (_QUOTED, ends, ends)

    def mended(match: re.Match[bytes]) -> bytes:
        before, quoted, rest = match.groups(b"")
        # Over several lines, it is a quote that was never closed, which the reader reports.
        if not quoted or not rest.strip() or b"\n" in quoted:
            return match[0]
        return b'%s"%s"' % (before, (quoted + rest).replace(b'"', b'""'))

    return re.sub(rb"((?:%s)*+)(%s)?([^%s]*+)" % (sound, _QUOTED, ends), mended, lines)


def look_like_rows(lines: list[bytes], separator: str, width: int) -> bool:
    """Return whether nearly all the `lines` of one record would be full rows, if its open quote were text."""
    mark = separator.encode()
    closed = re.compile(rb"(?<![^%s])%s(?![^%s])" % (re.escape(mark), _QUOTED, re.escape(mark)))
    widths = [closed.sub(b"", line).count(mark) + 1 for line in lines if line.strip()]
    return width > 1 and len(widths) > 1 and widths.count(width) > 0.75 * len(widths)
