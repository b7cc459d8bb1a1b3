"""The MWIS membership step: whole series change cluster, an independent set of the graph at a time.

Given the `forms` of `masked_ridge`, `prices[j, k]` is what the errors of series j and of its children come to
if j alone moves to cluster k, up to a constant for each j. A move changes only its neighbours' prices.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tensormill.kernels.buffers import frozen
from tensormill.kernels.compiling import kernel, subroutine

_NEGLIGIBLE = 1e-10


class Children(NamedTuple):
    """`parents` turned round. Entries `starts[j]:starts[j + 1]` say which series have j, in which slot."""

    starts: np.ndarray
    series: np.ndarray
    slots: np.ndarray
    significant: np.ndarray

    @classmethod
    def of(cls, parents: np.ndarray, significant: np.ndarray) -> "Children":
        series, slots = np.nonzero(parents != parents[:, :1])
        order = np.argsort(named := parents[series, slots], kind="stable")
        starts = np.searchsorted(named[order], np.arange(len(parents) + 1))
        places = np.array([series[order], slots[order]], np.uint32)
        return cls(starts, places[0], places[1], significant[series, slots][order])


def move_independent_sets(
    panels: Sequence[np.ndarray], parents: np.ndarray, children: Children, shares: np.ndarray, penalty: float
) -> np.ndarray:
    """Return hard `shares` improved until no series gains by moving alone. `panels` hold the forms."""
    clusters, sizes, prices = shares.argmax(axis=1), shares.sum(axis=0), np.zeros(shares.shape)
    parents, children, first, forms = frozen(parents), Children(*map(frozen, children)), 0, None
    for panel in panels:
        _add_prices(frozen(panel), parents[first : first + len(panel)], clusters, prices)
        first += len(panel)
    while len(waiting := np.flatnonzero((gains := _gains(prices, clusters, sizes, penalty)) > _NEGLIGIBLE)):
        if forms is None:
            forms, degrees = frozen(np.concatenate(panels)), _degrees(children)
        waiting = waiting[np.argsort(-gains[waiting] / (degrees[waiting] + 1), kind="stable")]
        if not _take_turns(waiting, forms, parents, children, clusters, sizes, prices, float(penalty)):
            break
    return np.asarray(np.eye(len(sizes))[clusters])


def _gains(prices: np.ndarray, clusters: np.ndarray, sizes: np.ndarray, penalty: float) -> np.ndarray:
    totals = prices + 2 * penalty * sizes
    return np.asarray(totals[np.arange(len(totals)), clusters] - 2 * penalty - totals.min(axis=1))


def _degrees(children: Children) -> np.ndarray:
    """Count each series' links: to the rest of its family, and of the family of each of its children."""
    count, links = len(children.starts) - 1, children.series[children.significant]
    owners = np.repeat(np.arange(count), np.diff(children.starts))[children.significant]
    families = np.bincount(links, minlength=count)
    return families + np.bincount(owners, families[links], count)


@kernel
def _add_prices(forms: np.ndarray, parents: np.ndarray, clusters: np.ndarray, prices: np.ndarray) -> None:
    width = parents.shape[1]
    places, among = np.empty(width, np.int64), np.empty(width)
    for row in range(len(forms)):
        form, family = forms[row], parents[row]
        for slot in range(width):
            places[slot], among[slot] = clusters[family[slot]], 2 * form[0, slot]
        for slot in range(1, width):
            if form[slot, slot]:
                for other in range(width):
                    among[other] += form[slot, other] * (places[other] == places[slot])
        for slot in range(1, width):
            prices[family[0], places[slot]] += among[slot]
        _pull(form, family, clusters, prices, 1.0)


@subroutine
def _pull(
    form: np.ndarray, family: np.ndarray, clusters: np.ndarray, prices: np.ndarray, sign: float
) -> None:
    """Add to each parent's price what its presence in the series' cluster adds to the series' error."""
    home, sums = clusters[family[0]], np.zeros(len(family))
    for slot in range(len(family)):
        if clusters[family[slot]] == home:
            for other in range(len(family)):
                sums[other] += 2 * form[slot, other]
    for slot in range(1, len(family)):
        alone = -form[slot, slot] if clusters[family[slot]] == home else form[slot, slot]
        prices[family[slot], home] += sign * (sums[slot] + alone)


@subroutine
def _move(
    series: int,
    new: int,
    forms: np.ndarray,
    parents: np.ndarray,
    children: Children,
    clusters: np.ndarray,
    prices: np.ndarray,
) -> None:
    old = clusters[series]
    _pull(forms[series], parents[series], clusters, prices, -1.0)
    for at in range(children.starts[series], children.starts[series + 1]):
        child, slot = children.series[at], children.slots[at]
        row, home = forms[child, slot], clusters[child]
        leaving = joining = row[slot] + 2 * row[0]
        sign = (home == new) - (home == old)
        for other in range(1, len(row)):
            if other != slot:
                parent = parents[child, other]
                leaving += 2 * row[other] * (clusters[parent] == old)
                joining += 2 * row[other] * (clusters[parent] == new)
                if sign:
                    prices[parent, home] += 2 * sign * row[other]
        prices[child, old] -= leaving
        prices[child, new] += joining
    clusters[series] = new
    _pull(forms[series], parents[series], clusters, prices, 1.0)


@kernel
def _take_turns(
    waiting: np.ndarray,
    forms: np.ndarray,
    parents: np.ndarray,
    children: Children,
    clusters: np.ndarray,
    sizes: np.ndarray,
    prices: np.ndarray,
    penalty: float,
) -> int:
    """Draw one independent set after another from `waiting`, greedily in its order. Counts the moves."""
    taken, left, turn, moves = np.zeros(len(clusters), np.int64), len(waiting), 0, 0
    while left:
        turn, passed = turn + 1, 0
        for series in waiting[:left]:
            at, end = children.starts[series], children.starts[series + 1]
            is_free = taken[series] != turn
            while is_free and at < end:
                is_free = not (children.significant[at] and taken[children.series[at]] == turn)
                at += 1
            if not is_free:
                waiting[passed] = series
                passed += 1
                continue
            # The size term and weak parents couple even unlinked series, so each move is priced afresh.
            old = new = clusters[series]
            least = prices[series, old] + 2 * penalty * (sizes[old] - 1) - _NEGLIGIBLE
            for cluster in range(len(sizes)):
                total = prices[series, cluster] + 2 * penalty * sizes[cluster]
                if total < least:
                    new, least = cluster, total
            if new != old:
                _move(series, new, forms, parents, children, clusters, prices)
                sizes[old], sizes[new], moves = sizes[old] - 1, sizes[new] + 1, moves + 1
                taken[series] = turn
                for at in range(children.starts[series], end):
                    if children.significant[at]:
                        taken[children.series[at]] = turn
        left = passed
    return moves
