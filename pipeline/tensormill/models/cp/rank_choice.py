"""Choosing a rank from a sweep, and saying why."""

import math
from collections.abc import Sequence
from typing import Any

Row = dict[str, Any]

_ABOVE_NOISE = 1.3
_CONSISTENT = 50
_REPEATED = 0.95
_CLIFF = 4
_MUCH_STEEPER = 3


def _is_signal(row: Row) -> bool:
    return bool(row["gain"] > _ABOVE_NOISE * row["noise_gain"])


def _fault(row: Row) -> str | None:
    """Say what makes a rank unsound, if anything does."""
    if not _is_signal(row):
        return "gains no more than noise would give"
    if row["degenerate"]:
        return "is degenerate"
    if row["dead"]:
        return "has a dead component"
    consistency, match = row["core_consistency"], row["factor_match"]
    # Correlated components lower the core consistency of a true model too, but starts then agree.
    if match < _REPEATED and (consistency is None or consistency < _CONSISTENT):
        low = "no core consistency" if consistency is None else f"a core consistency of {consistency:.3g}"
        return f"has {low}, and its starts disagree"
    return None


def _drop(rows: Sequence[Row], at: int) -> float:
    """Return the log of how much more rank `at` gains than any later one."""
    later = max((max(row["gain"], row["noise_gain"]) for row in rows[at + 1 :]), default=rows[at]["gain"])
    return math.log(rows[at]["gain"] / later)


def _last_cliff(rows: Sequence[Row], sound: Sequence[int]) -> int:
    """Return the sound rank after which the gains drop steeply, or else the last.

    Real noise has structure, so later ranks may look sound. The first rank often just fits the mean.
    """
    drops = [_drop(rows, at) for at in sound]
    for place, at in enumerate(sound):
        least = max([math.log(_CLIFF), *(_MUCH_STEEPER * drop for drop in drops[place + 1 :])])
        if rows[at]["rank"] > 1 and drops[place] >= least:
            return at
    return sound[-1]


def recommend(rows: Sequence[Row], starts: int) -> tuple[int | None, str]:
    """Return the highest sound rank, or the one before a cliff if more than noise follows; and why."""
    sound = [at for at, row in enumerate(rows) if not _fault(row)]
    if not sound:
        lower = "try lower ranks" if rows[0]["rank"] > 1 else "the tensor may have no low-rank structure"
        return None, f"No rank is trustworthy: even rank {rows[0]['rank']} {_fault(rows[0])}; {lower}."
    after = rows[sound[-1] + 1 :]
    at = sound[-1] if after and not any(map(_is_signal, after)) else _last_cliff(rows, sound)
    row, consistency = rows[at], rows[at]["core_consistency"]
    reason = (
        f"Rank {row['rank']} has relative error {row['relative_error']:.3g}"
        + ("" if consistency is None else f", core consistency {consistency:.4g}")
        + f" and factor match {row['factor_match']:.2f}"
    )
    if at == len(rows) - 1:
        reason += ", but it is the highest that was tried, so the range may be too short"
    elif at != sound[-1]:
        reason += (
            f", and no later component gains over 1/{math.exp(_drop(rows, at)):,.0f} of what its last does"
        )
    else:
        reason += f", and rank {rows[at + 1]['rank']} {_fault(rows[at + 1])}"
    if at and row["rank"] - rows[at - 1]["rank"] > 1:
        reason += "; ranks that were skipped may do as well"
    if not row["starts_at_best"]:
        reason += f"; no random start of {starts} reached that fit, so use more, or --init from a lower rank"
    return row["rank"], reason + "."
