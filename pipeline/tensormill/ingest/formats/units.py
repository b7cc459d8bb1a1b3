"""Telling a header's line of units or types from a first row that has words where others have numbers."""

import re
from collections.abc import Collection

_TYPES = (
    r"u?int(?:eger)?\d*|(?:big|small)int|float\d*|double|long|real|decimal|numeric|num(?:ber)?|dbl|count"
    r"|bool(?:ean)?|date|(?:date)?time(?:stamp)?|interval|continuous|discrete|yyyy.*|hh:.*"
)
_NAMED_UNITS = (
    r"utc|gmt|usd|eur|gbp|percent|pct|ppm|ppb|rpm|psi|m?bar|deg(?:rees)? ?[cf]?|volts|bytes|lbs?|ft|mph"
    r"|(?:sec(?:ond)?|min(?:ute)?|hour|day|year|metre|meter|unit)s?"
)
_SYMBOLS = r"[nu\u00b5\u03bcmchkMG]?(?:[msglLVAWJNK]|Pa|Hz|Wh|mol)|[ckm]?m[23]|[kKMG]B|dB|[CFh]"
_UNIT = re.compile(
    rf"(?i:{_TYPES}|{_NAMED_UNITS})|{_SYMBOLS}|[(\[].+[)\]]|.*[%\u00b0].*|(?:{_SYMBOLS})[/^].+"
)


def are_units(words: Collection[str]) -> bool:
    """Return whether at least half of the `words` are well-known units or types."""
    return 0 < len(words) <= 2 * sum(_UNIT.fullmatch(word) is not None for word in words)
