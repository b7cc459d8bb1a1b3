"""URLs and e-mail addresses, whose words say where something is and not what a text is about."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tensormill.recipes.columns import from_buffers, from_numpy, from_strings, string_buffers, to_numpy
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
    if not len(signs := _signs(utf8)):
        return texts, no_links(len(texts))
    import polars as pl

    cuts, rows = _stretches(offsets, utf8, signs)
    stretches = from_buffers(cuts, utf8)
    likely, firsts = pl.Series(stretches.take(from_numpy(rows))).str, cuts.searchsorted(offsets)

    places = np.arange(len(stretches))
    places[rows] = len(stretches) + np.arange(len(rows))
    changed = pa.concat_arrays([stretches, as_large_strings(likely.replace_all(_LINK, " "))])
    starts, kept = string_buffers(changed.take(from_numpy(places)))

    links = as_large_strings(likely.extract_all(_LINK))
    ends = to_numpy(links.offsets).take(rows.searchsorted(firsts))
    by_text = pa.LargeListArray.from_arrays(from_numpy(ends), links.values)
    return from_buffers(starts.take(firsts), kept), pc.binary_join(by_text, from_strings([" "])[0])


def _stretches(offsets: np.ndarray, utf8: np.ndarray, signs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Cut the texts further, and return the cuts and which of the stretches between them have signs.

    No link has a space or a control character, so one can be cut from what is around it at those.
    """
    is_break = np.append(utf8 <= ord(" "), True)
    is_break[offsets] = True
    has_sign = np.zeros(len(breaks := np.flatnonzero(is_break)), bool)
    has_sign[breaks.searchsorted(signs, "right") - 1] = True
    is_cut = np.diff(has_sign, prepend=False)
    is_cut[breaks.searchsorted(offsets)] = True
    return breaks[is_cut], np.flatnonzero(has_sign[is_cut])


def _signs(utf8: np.ndarray) -> np.ndarray:
    """Return a place in every link, and few others. This takes a fraction of the time of the pattern."""
    slashes, dots = (np.flatnonzero(utf8 == ord(sign)) for sign in "/.")
    slashes = slashes[utf8.take(slashes - 1) == ord(":")]
    for back in (1, 2, 3):
        dots = dots[utf8.take(dots - back, mode="clip") | 0x20 == ord("w")]
    return np.concatenate([slashes, dots, np.flatnonzero(utf8 == ord("@"))])
