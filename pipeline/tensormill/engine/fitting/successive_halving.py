"""Choosing among many starts without finishing them.

All run for a few sweeps. The best quarter run again for longer, and so on until one is left. A start is
repeatable, so no state is kept between heats, and the whole contest follows from the objectives so far.
"""

from collections.abc import Sequence
from typing import NamedTuple

_FIRST_SWEEPS = 20
_GROWTH = 2
_THINNING = 4
_CLEARLY_BETTER = 1e-10
"""A later start must win by more than rounding, or the winner would depend on the plan."""


class Heat(NamedTuple):
    waiting: list[int]
    """The starts that have yet to run in it."""
    sweeps: int
    is_final: bool
    standings: list[float]
    """Each start's latest objective."""


def is_better(objective: float, earlier: float, noise: float) -> bool:
    return objective < earlier - _CLEARLY_BETTER * abs(objective) - noise


def field_sizes(starts: int) -> list[int]:
    return [starts, *field_sizes(-(-starts // _THINNING))] if starts > 1 else [1]


def current_heat(objectives: Sequence[float], starts: int, max_iter: int, noise: float) -> Heat:
    """`objectives` are those of the runs that have ended, in order."""
    field, sweeps, standings = list(range(starts)), _FIRST_SWEEPS, dict[int, float]()
    for survivors in field_sizes(starts)[1:]:
        standings |= zip(field, objectives, strict=False)
        if len(objectives) < len(field):
            return Heat(field[len(objectives) :], min(sweeps, max_iter), False, list(standings.values()))
        objectives, sweeps = objectives[len(field) :], sweeps * _GROWTH
        field = _leaders({number: standings[number] for number in field}, survivors, noise)
    standings |= zip(field, objectives, strict=False)
    return Heat(field[len(objectives) :], max_iter, True, list(standings.values()))


def _leaders(objectives: dict[int, float], count: int, noise: float) -> list[int]:
    leaders = []
    for _ in range(count):
        lowest = min(objectives.values())
        leaders.append(next(at for at, own in objectives.items() if not is_better(lowest, own, noise)))
        del objectives[leaders[-1]]
    return sorted(leaders)
