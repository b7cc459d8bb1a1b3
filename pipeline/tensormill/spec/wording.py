"""Labels, counts and sizes in words, the same in a terminal and in a report."""

import math
import re
from collections.abc import Iterator, Sequence
from typing import Any, SupportsIndex

_LISTED = 10
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ufffe\uffff]")


def printable(text: str) -> str:
    """Spell out the characters that would steer a terminal or a page, which users' labels may hold."""
    return _CONTROLS.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def spelt(item: dict[str, Any]) -> str:
    """Return a row as people know it: a word and not its stem, an address with its owner's name."""
    name = f" ({item['name']})" if item.get("name") else ""
    word = item.get("word") or item["label"]
    return (f"{item['slice']}: " if "slice" in item else "") + f"{word}{name}"


def number_of(count: SupportsIndex, one: str, several: str | None = None) -> str:
    """Return the count with the words that suit it: "1 file", "2 files", "2 terms lie"."""
    return f"{count:,} {one if count == 1 else several or one + 's'}"


def in_words(column: str) -> str:
    return (
        column.replace("held_out", "held-out")
        .replace("log_", "log-")
        .replace("rmse", "RMSE")
        .replace("_", " ")
    )


def ingest_facts(summary: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Yield what an ingest read, skipped and used. A tensor made from an array has no summary."""
    if not summary:
        return
    files = number_of(summary["files"], "file")
    yield "read", f"{summary['rows_read']:,} {summary.get('unit', 'rows')} from {files}"
    for reason, count in summary["rows_skipped"].items():
        yield "skipped", f"{count:,}: {reason}"
    for far in summary["far_dates"]:
        yield "set aside", f"{far['rows']:,} dated {far['date']}"
    used = f"{summary['rows_used']:,}"
    if "unit" not in summary and summary["rows_merged"]:
        used += f", of which {number_of(summary['rows_merged'], 'was', 'were')} added to another row's cell"
    yield "used", used
    if summary["cells_cancelled"]:
        yield "cancelled", f"{summary['cells_cancelled']:,} cells summed to zero"
    if summary.get("rows_removed"):
        yield "removed", f"{summary['rows_removed']:,} earlier rows, by the last append"
    for remark in summary["remarks"]:
        yield "note", remark


def unlike(name: str, taken: list[str]) -> str:
    """Return `name`, with as many underscores after it as set it apart from those that are `taken`."""
    return unlike(f"{name}_", taken) if name in taken else name


def and_more(count: int) -> str:
    return f" and {count:,} more" if count > 0 else ""


def some_of(names: Sequence[str]) -> str:
    return ", ".join(names[:_LISTED]) + and_more(len(names) - _LISTED)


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
