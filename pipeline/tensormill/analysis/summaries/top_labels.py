"""The labels that matter most to each component of a model, or to a tensor."""

from collections.abc import Iterable, Sequence
from itertools import pairwise, product

import numpy as np

from tensormill.analysis.labels import Item, described_rows
from tensormill.analysis.scanning import Scan
from tensormill.kernels.coordinates import Entries, Tally
from tensormill.recipes.numerals import numerals_in
from tensormill.recipes.weights import slice_squares
from tensormill.store.models import ModelData
from tensormill.store.modes import Mode
from tensormill.store.ragged import offsets_of

_LISTED_SLICES = 10
"""A ragged mode with no more slices, such as languages, has leaders in each."""
_CANDIDATES_WITH_PHRASES = 4


def largest(sizes: np.ndarray, top: int) -> np.ndarray:
    """Return the places of the `top` largest nonzero sizes, largest first, and of equal ones the earliest."""
    least = np.partition(sizes, -top)[-top] if len(sizes) > top else 0
    candidates = np.flatnonzero((sizes >= least) & (sizes > 0))
    return candidates[np.argsort(-sizes[candidates], kind="stable")[:top]]


class Namer:
    """Chooses the rows of a model's mode that name a component or a cluster, given a size for each.

    They are the largest. Among terms of text, numerals are passed over unless there is nothing else, and a
    word gives way to a phrase that accounts for most of it, as "Kong" does to "Hong Kong".
    """

    def __init__(self, model: ModelData, at: int = 0) -> None:
        mode, recipe = model.modes[at], model.input.recipe
        self._numerals = numerals_in(mode, recipe)
        has_phrases = mode.name == "term" and recipe.text and recipe.text.get("phrases")
        self._labels = mode.texts() if has_phrases else None

    def candidates(self, sizes: np.ndarray, top: int, rows: np.ndarray | slice) -> np.ndarray:
        """Return the places among some of the rows that `leading` may need."""
        count = top if self._labels is None else top * _CANDIDATES_WITH_PHRASES
        if self._numerals is None:
            return largest(sizes, count)
        words = largest(np.where(self._numerals[rows], 0, sizes), count)
        return words if len(words) else largest(sizes, count)

    def leading(self, sizes: np.ndarray, top: int, rows: np.ndarray | None = None) -> np.ndarray:
        """Return the places of the `top` names, largest first. The sizes are those of `rows`, or of all."""
        places = self.candidates(sizes, top, slice(None) if rows is None else rows)
        if self._labels is None:
            return places
        labels = self._labels[places if rows is None else rows[places]].tolist()
        in_phrases: dict[str, float] = {}
        for label, size in zip(labels, sizes[places].tolist(), strict=True):
            for word in label.split() if " " in label and ":" not in label else ():
                in_phrases.setdefault(word, size)
        return places[2 * np.array([in_phrases.get(label, 0) for label in labels]) <= sizes[places]][:top]


def _items(modes: Sequence[Mode], at: int, key: str, rows: np.ndarray, values: np.ndarray) -> list[Item]:
    described = described_rows(modes, at, rows)
    return [
        {name: texts[place] for name, texts in described.items() if texts[place] or name == "label"}
        | {key: value}
        for place, value in enumerate(values.tolist())
    ]


def strong_items(items: list[Item], share: float) -> list[Item]:
    """Return those that load at least this `share` of what the first does."""
    return [item for item in items if abs(item["loading"]) >= share * abs(items[0]["loading"])]


def is_listed_by_slice(mode: Mode) -> bool:
    return mode.row_offsets is not None and mode.row_offsets.shape[0] <= _LISTED_SLICES + 1


def leaders_in(
    chunks: Iterable[tuple[range, np.ndarray]], model: ModelData, at: int, rank: int, top: int
) -> list[list[Item]]:
    """Return the `top` rows of each column of a factor, from one pass over it and one over the labels.

    They go by magnitude, since a strongly negative loading says as much as a positive one.
    """
    mode, namer = model.modes[at], Namer(model, at)
    groups = list(pairwise(offsets_of(mode).tolist() if is_listed_by_slice(mode) else [0, mode.length]))
    best = dict.fromkeys(product(range(rank), groups), (np.zeros(0, np.int64), np.zeros(0)))
    for held, chunk in chunks:
        for (column, group), (rows, loadings) in best.items():
            first, end = (max(0, edge - held.start) for edge in group)
            here = slice(held.start + first, min(held.stop, held.start + end))
            found = first + namer.candidates(np.abs(chunk[first:end, column]), top, here)
            rows, loadings = np.r_[rows, found + held.start], np.r_[loadings, chunk[found, column]]
            kept = namer.candidates(np.abs(loadings), top, rows)
            best[column, group] = rows[kept], loadings[kept]
    for key, (rows, loadings) in best.items():
        kept = namer.leading(np.abs(loadings), top, rows)
        best[key] = rows[kept], loadings[kept]
    rows, loadings = map(np.concatenate, zip(*best.values(), strict=True))
    items = iter(_items(model.modes, at, "loading", rows, loadings))
    return [[next(items) for group in groups for _ in best[column, group][0]] for column in range(rank)]


def squares_by_mode(entries: Entries, norm: float) -> list[Tally]:
    """Return, for each mode, its rows' shares of the squared `norm`."""
    return [slice_squares(entries, mode, norm or 1) for mode in range(len(entries.indices))]


def heaviest(shares: Tally, count: int) -> Tally:
    places = largest(shares.sums, count)
    return Tally(shares.indices[places], shares.sums[places])


def heaviest_labels(scan: Scan, top: int) -> dict[str, list[Item]]:
    """Return, for each mode, the labels with the greatest share of the squared norm."""
    modes, shares = scan.tensor.modes, scan.tallies(squares_by_mode, scan.tensor.norm)
    return {
        mode.name: _items(modes, at, "share", *heaviest(shares[at], top)) for at, mode in enumerate(modes)
    }
