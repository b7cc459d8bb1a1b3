"""Sizes as people read them."""

import math


def in_units(size: float) -> str:
    for unit, name in ((1e12, "TB"), (1e9, "GB")):
        if size >= unit:
            return f"{size / unit:,.1f} {name}"
    return f"{size / 1e6:,.1f} MB"


def amount(value: float, peak: float | None = None) -> str:
    """Write `value` with as many decimals as give three digits to `peak`, the largest beside it."""
    peak = abs(value if peak is None else peak) or 1
    if not 0.01 <= peak < 1e9:
        return f"{value:z.3g}"
    decimals = 0 if value == round(value) else max(0, 2 - math.floor(math.log10(peak)))
    return f"{value:z,.{decimals}f}"
