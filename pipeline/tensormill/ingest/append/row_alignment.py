"""Lining up two versions of a file's rows, to tell a correction and a rolling export from other data.

Rows come as fields x rows arrays of 64-bit hashes. They hold only the columns that the tensor uses, so two
nights of one log can have most of their rows in common. Only rows that recur in the same order count as
evidence, unless they are unique.
"""

import math
from typing import NamedTuple

import numpy as np

_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_CHANCE = 1e-3
"""The chance that two unrelated files share a stretch of rows that is long enough to line them up by."""
_LONGEST_STRETCH = 64
_CHANGED_SHARE = 0.25
_FEWEST_ROWS = 4
_SURE_OVERLAP = 16


class Alignment(NamedTuple):
    """Both masks are over the earlier rows. A row in neither was corrected or removed."""

    found: np.ndarray
    """The new version has the row too."""
    rolled_off: np.ndarray
    """The row lies before or after the window that the new version shows."""
    is_clear: bool
    """Whether the new version is plainly the earlier one, with at most a few corrections."""


def align(old_fields: np.ndarray, new_fields: np.ndarray) -> Alignment:
    """Return which earlier rows are found again, and whether the rest are clearly accounted for."""
    old, new = row_hashes(old_fields), row_hashes(new_fields)
    nothing = np.zeros(len(old), bool)
    if np.array_equal(old, new[: len(old)]):
        return Alignment(~nothing, nothing, True)
    if not len(new):
        return Alignment(nothing, nothing, False)
    anchors, shifts = _anchors(old, new)
    rows = np.arange(len(old))
    rolled_off, has_moved, candidates = nothing, False, []
    if len(anchors):
        before, after = rows + shifts[0] < 0, rows + shifts[-1] >= len(new)
        # A window that moves gains rows at one end as it loses them at the other.
        forward = before.any() and len(old) + shifts[-1] < len(new)
        rolled_off, has_moved = before | after, forward or (after.any() and shifts[0] > 0)
        following = np.searchsorted(anchors, rows, "right")
        candidates = [rows + shifts.take(nearest, mode="clip") for nearest in (following - 1, following)]
    # Where nothing anchors a row, the two versions may still agree from their beginnings or their ends.
    candidates += [rows, rows + len(new) - len(old)]
    places = _places(old, new, [np.where(rolled_off, -1, candidate) for candidate in candidates])
    window, found = ~rolled_off, places >= 0
    if (
        (has_moved or window.all())
        and _runs(old[window]) >= max(_FEWEST_ROWS, min(_SURE_OVERLAP, len(old) / 2))
        and _is_corrected(old_fields[:, window], new_fields, places[window])
    ):
        return Alignment(found, rolled_off, True)
    if has_moved and 2 * found.sum() > window.sum():
        found[window] = recurring(old[window], new)
        return Alignment(found, nothing, False)
    found = recurring(old, new)
    is_sorted_anew = found.all() and len(_unique_in_both(old, new)[0]) >= max(_FEWEST_ROWS, len(old) / 2)
    return Alignment(found, nothing, bool(is_sorted_anew))


def row_hashes(fields: np.ndarray) -> np.ndarray:
    """Return one hash for each column of `fields`."""
    hashes = np.zeros(fields.shape[1], np.uint64)
    for field in fields:
        hashes = _mixed(hashes, field)
    return hashes


def _mixed(hashes: np.ndarray, more: np.ndarray) -> np.ndarray:
    hashes = (hashes + more + np.uint64(1)) * _MULTIPLIER
    return np.asarray((hashes ^ (hashes >> np.uint64(32))) * _MULTIPLIER)


def recurring(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Return which of the hashes in `old` are in `new`, in any order. Each of `new` accounts for one."""
    order, new = np.argsort(old, kind="stable"), np.sort(new)
    ordered = old[order]
    repeats = np.arange(len(old)) - np.searchsorted(ordered, ordered)
    found = np.empty(len(old), bool)
    found[order] = repeats < np.searchsorted(new, ordered, "right") - np.searchsorted(new, ordered)
    return found


def _runs(hashes: np.ndarray) -> int:
    """Count the rows that differ from the one above. A repeated row is no further evidence."""
    return int(np.count_nonzero(hashes[1:] != hashes[:-1])) + min(1, len(hashes))


def _unique_in_both(old: np.ndarray, new: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the positions in `old`, in order, and in `new`, of the hashes that each has exactly once."""
    sides = []
    for hashes in (old, new):
        distinct, first, counts = np.unique(hashes, return_index=True, return_counts=True)
        sides.append((distinct[counts == 1], first[counts == 1]))
    _, in_old, in_new = np.intersect1d(sides[0][0], sides[1][0], assume_unique=True, return_indices=True)
    order = np.argsort(sides[0][1][in_old])
    return sides[0][1][in_old][order], sides[1][1][in_new][order]


def _anchors(old: np.ndarray, new: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the earlier rows that begin a stretch both versions have once, and how far each has moved."""
    counts = np.unique(old, return_counts=True)[1].astype(float)
    # The chance that two rows are alike. One pair is added, since few rows cannot show that it is small.
    alike = min(0.99, (counts @ (counts - 1) + 1) / (len(old) ** 2 + 1))
    length = math.ceil(math.log(_CHANCE / (len(old) * len(new))) / math.log(alike))
    length = min(length, _LONGEST_STRETCH, max(1, len(old) // 2), len(new))
    stretches = [
        row_hashes(np.lib.stride_tricks.sliding_window_view(hashes, length).T) for hashes in (old, new)
    ]
    in_old, in_new = _unique_in_both(*stretches)
    shifts = in_new - in_old
    if not len(shifts):
        return in_old, shifts
    # Real logs repeat whole stretches, as when one circular is sent twice. Such twins lie far from the rest.
    distinct, counts = np.unique(shifts, return_counts=True)
    main = distinct[counts.argmax()]
    overlap = min(len(old), len(new) - main) - max(0, -main)
    is_near = np.abs(shifts - main) <= _CHANGED_SHARE * overlap
    return in_old[is_near], shifts[is_near]


def _places(old: np.ndarray, new: np.ndarray, candidates: list[np.ndarray]) -> np.ndarray:
    """Return each earlier row's first candidate place in `new` that holds it and is free, or -1."""
    places, taken = np.full(len(old), -1), np.zeros(len(new), bool)
    for candidate in candidates:
        rows = np.flatnonzero((places < 0) & (candidate >= 0) & (candidate < len(new)))
        rows = rows[(old[rows] == new[candidate[rows]]) & ~taken[candidate[rows]]]
        distinct, first = np.unique(candidate[rows], return_index=True)
        places[rows[first]], taken[distinct] = distinct, True
    return places


def _is_corrected(old_fields: np.ndarray, new_fields: np.ndarray, places: np.ndarray) -> bool:
    """Return whether few rows differ, and those were edited in place, or only removed, or only inserted.

    Rows that go while others come between them are what a rolling export looks like if it is not in order
    of time.
    """
    found, gone = np.flatnonzero(places >= 0), np.flatnonzero(places < 0)
    if not len(found):
        return False
    is_fresh = np.ones(new_fields.shape[1], bool)
    is_fresh[places[found]] = False
    above = found[np.maximum(np.searchsorted(found, gone) - 1, 0)]
    counterparts = gone + places[above] - above
    in_place = (counterparts >= 0) & (counterparts < len(is_fresh))
    in_place[in_place] = is_fresh[counterparts[in_place]]
    rewritten, counterparts = gone[in_place], counterparts[in_place]
    differing = np.count_nonzero(old_fields[:, rewritten] != new_fields[:, counterparts], axis=0)
    edits = counterparts[(differing <= 1) | (len(gone) == 1)]
    is_inserted = is_fresh.copy()
    is_inserted[edits] = False
    end = max(places.max(), counterparts.max(initial=0)) + 1
    is_inserted[: min(places[found].min(), counterparts.min(initial=end))] = is_inserted[end:] = False
    insertions = np.count_nonzero(is_inserted[1:] & ~is_inserted[:-1]) + is_inserted[0]
    moves = np.count_nonzero(np.diff(places[found]) < 0)
    if len(gone) > len(edits) and insertions:
        return False
    return bool(len(gone) + insertions + moves <= _CHANGED_SHARE * _runs(row_hashes(old_fields)))
