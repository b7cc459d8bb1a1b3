"""URLs and e-mail addresses, whose words say where something is and not what a text is about."""

import numpy as np
import pyarrow as pa

from tensormill.recipes.columns import from_buffers, from_numpy, string_buffers
from tensormill.recipes.words import UNSPACED, as_large_strings

# Text without spaces goes on straight after a URL, so its letters end one.
_LETTER = rf"[[\p{{L}}\p{{M}}\p{{N}}]--{UNSPACED}]"
_LAST = rf"[{_LETTER}/#$%&+=@_~\-]"
_INNER = rf"[{_LAST}.,;:!?'*]"
_BRACKETED = rf"\({_INNER}*\)"
_START = r"(?:[A-Za-z][A-Za-z0-9+]*://|(?-u:\b)(?:www|WWW)\.[A-Za-z0-9])"
_URL = rf"{_START}(?:{_INNER}|{_BRACKETED})*(?:{_LAST}|{_BRACKETED})"
_ADDRESS = r"(?:mailto:)?[A-Za-z0-9][A-Za-z0-9._%+=!$\-]*@(?:[A-Za-z0-9_\-]+\.)+[A-Za-z]{2,}(?-u:\b)"
_LINK = f"{_URL}|{_ADDRESS}"


def no_links(texts: int) -> pa.Array:
    return from_buffers(np.zeros(texts + 1, np.int64), b"")


def split_links(texts: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Return the texts with a space in place of each link, and each text's links between spaces."""
    offsets, utf8 = string_buffers(texts)
    rows = np.unique(offsets.searchsorted(_signs(utf8), "right") - 1)
    if not len(rows):
        return texts, no_links(len(texts))
    import polars as pl

    texts = from_buffers(offsets, utf8)
    likely = pl.Series(texts.take(from_numpy(rows))).str
    places = np.arange(len(texts))
    places[rows] = len(texts) + np.arange(len(rows))

    def with_rows(column: pa.Array, changed: pl.Series) -> pa.Array:
        return pa.concat_arrays([column, as_large_strings(changed)]).take(from_numpy(places))

    return (
        with_rows(texts, likely.replace_all(_LINK, " ")),
        with_rows(no_links(len(texts)), likely.extract_all(_LINK).list.join(" ")),
    )


def _signs(utf8: np.ndarray) -> np.ndarray:
    """Return a place in every link, and few others. This takes a fraction of the time of the pattern."""
    slashes, dots = (np.flatnonzero(utf8 == ord(sign)) for sign in "/.")
    slashes = slashes[utf8.take(slashes - 1) == ord(":")]
    for back in (1, 2, 3):
        dots = dots[utf8.take(dots - back, mode="clip") | 0x20 == ord("w")]
    return np.concatenate([slashes, dots, np.flatnonzero(utf8 == ord("@"))])
