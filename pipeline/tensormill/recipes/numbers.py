"""Numbers as people write them: either decimal mark, and grouped thousands."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tensormill.recipes.columns import (
    ROW_BY_ROW,
    Spelling,
    blank_among,
    is_blank,
    is_text,
    matches,
    to_numpy,
    try_cast,
)

_SPACES = r"[ '\x{A0}\x{2009}\x{202F}\x{2019}]"
_EITHER = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"
_POINT = r"\.(?:\d{1,2}|\d{4,})$|(?:^-?0|\d{4})\."
_OTHER_MARK = {".": ",", ",": "."}
_NO_NUMBER = r"^\s*(?i:[-+]?nan|<na>|n\.a\.|\.|\.\.\.|…|:)\s*$"
"""How NumPy, pandas, Stata and statistical offices write a gap, besides the blanks of any column."""
_DOTTED_DATE = r"(?:\d\d?|\d{4})\. ?\d\d?\. ?(?:\d\d?|\d{4})\.?$"
_VALUE = re.compile(
    rf"(?!{_DOTTED_DATE})\W*\d[\d.,'\s]*+(?:e[-+]?\d+)?\W*|[-+]?(?:inf|infinity)|#\S+[!?]", re.IGNORECASE
)


def is_gap(text: str) -> bool:
    """Return whether it says that there is no number."""
    return is_blank(text) or re.match(_NO_NUMBER, text) is not None


def is_value(text: str) -> bool:
    """Return whether it is meant as a number, and so must be reported if it cannot be read."""
    return _VALUE.fullmatch(text) is not None


def is_word(text: str) -> bool:
    """Return whether it is neither a value nor a gap."""
    return not (is_gap(text) or is_value(text))


def gaps_among(column: pa.Array, unread: np.ndarray) -> np.ndarray:
    """Return which of the `unread` rows say that there is no number, rather than hold a wrong one."""
    gaps = blank_among(column, unread)
    if (others := unread & ~gaps).any():
        gaps[others] = matches(column.filter(pa.array(others)).cast(pa.string()), _NO_NUMBER)
    return gaps


def _grammar(mark: str) -> str:
    group = f"(?:[{_OTHER_MARK[mark]}]|{_SPACES})"
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+)"
    return rf"^[+-]?(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?$"


def _only(supporting: np.ndarray, opposing: np.ndarray) -> np.ndarray | bool:
    """Return the `supporting` rows as a proof, unless there are `opposing` ones."""
    return False if opposing.any() else supporting


def parse_numbers(
    column: pa.Array, mark: str | None, *, trust_points: bool = True
) -> tuple[np.ndarray, Spelling]:
    """Return float64 values, with NaN for what cannot be read.

    Without `mark`, the values decide it. 1.234 alone is then doubtful, unless `trust_points`.
    """
    if not is_text(column):
        return to_numpy(column.cast(pa.float64(), safe=False)), ROW_BY_ROW
    plain = try_cast(column, pa.float64()) if mark != "," else None
    if plain is not None:
        values = to_numpy(plain)
        is_trusted = mark or trust_points
        if is_trusted and pc.any(pc.match_substring_regex(column[:4096], _POINT)).as_py():
            return values, Spelling(".", proof=lambda: matches(column, _POINT))
        if not pc.any(pc.match_substring(column, ".")).as_py():
            return values, ROW_BY_ROW
        if is_trusted:
            return values, Spelling(
                assumed=".", proof=lambda: _only(matches(column, r"\."), matches(column, _POINT))
            )

    text = pc.replace_substring(pc.utf8_trim_whitespace(column), "\N{MINUS SIGN}", "-")
    fits = {candidate: matches(text, _grammar(candidate)) for candidate in _OTHER_MARK}
    spelling = ROW_BY_ROW if mark == "," else Spelling()
    if mark is None:
        points, commas = (int(fit.sum()) for fit in fits.values())
        mark = "," if commas > points else "."
        if commas > points:
            spelling = Spelling(",", proof=lambda: _only(fits[","] > fits["."], fits["."] > fits[","]))
        elif points > commas:
            spelling = Spelling(".")
        else:
            doubtful = matches(text, _EITHER) & (matches(text, ",") if trust_points else True)
            spelling = Spelling(None, int(doubtful.argmax()) if doubtful.any() else None, assumed=".")
    digits = pc.replace_substring_regex(text, f"[{_OTHER_MARK[mark]}]|{_SPACES}", "")
    readable = pc.if_else(pa.array(fits[mark]), pc.replace_substring(digits, mark, "."), None)
    return to_numpy(readable.cast(pa.float64())), spelling
