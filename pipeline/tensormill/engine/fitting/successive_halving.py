"""Choosing among many starts without finishing them.

All run for a few sweeps. The best quarter run again for longer, and so on until one is left. A start is
repeatable, so no state is kept between rungs, and the whole contest follows from the objectives so far.
"""

from collections.abc import Sequence
from typing import NamedTuple

_FIRST_SWEEPS = 20
_GROWTH = 2
_THINNING = 4
_CLEARLY_BETTER = 1e-10
"""A later start must win by more than rounding, or the winner would depend on the plan."""


class Rung(NamedTuple):
    """One round of the contest, in which each remaining start runs for `sweeps`."""

    waiting: list[int]
    """The starts that have yet to run in it."""
    sweeps: int
    is_final: bool
    standings: list[float]
    """Each start's latest objective."""


def is_better(objective: float, earlier: float, noise: float) -> bool:
    return objective < earlier - _CLEARLY_BETTER * abs(objective) - noise


def rung_sizes(starts: int) -> list[int]:
    return [starts, *rung_sizes(-(-starts // _THINNING))] if starts > 1 else [1]


def current_rung(objectives: Sequence[float], starts: int, max_iter: int, noise: float) -> Rung:
    """Return the rung in progress, given the `objectives` of the runs that have ended, in order."""
    entrants, sweeps, standings = list(range(starts)), _FIRST_SWEEPS, dict[int, float]()
    for survivors in rung_sizes(starts)[1:]:
        standings |= zip(entrants, objectives, strict=False)
        if len(objectives) < len(entrants):
            return Rung(entrants[len(objectives) :], min(sweeps, max_iter), False, list(standings.values()))
        objectives, sweeps = objectives[len(entrants) :], sweeps * _GROWTH
        entrants = _leaders({number: standings[number] for number in entrants}, survivors, noise)
    standings |= zip(entrants, objectives, strict=False)
    return Rung(entrants[len(objectives) :], max_iter, True, list(standings.values()))


def _leaders(objectives: dict[int, float], count: int, noise: float) -> list[int]:
    leaders = []
    for _ in range(count):
        lowest = min(objectives.values())
        leaders.append(next(at for at, value in objectives.items() if not is_better(lowest, value, noise)))
        del objectives[leaders[-1]]
    return sorted(leaders)
