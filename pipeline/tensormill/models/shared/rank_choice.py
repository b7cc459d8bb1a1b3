"""The rule that chooses a rank from trials, and says why."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tensormill.models.shared.rank_trials import Trial
from tensormill.spec.wording import in_words

_ABOVE_NOISE = 1.3
_CLIFF = 30
"""The gains of a real log fall steadily, but by up to ten times from one rank to the next."""
_MUCH_STEEPER = 2
_SHARP = 8
_MOSTLY = 0.75
_FAINT = 2
"""Noise with heavy tails can gain this many times what is expected of noise."""


class Step(NamedTuple):
    """A trial, beside the best of the lower ranks."""

    trial: Trial
    gain: float | None
    """By how much each added component has lowered the loss, if there is anything to compare with."""
    is_sharp_end: bool = False
    """Whether it gains far more than noise, and no higher rank does. A start that differs has then failed."""

    @property
    def rank(self) -> int:
        return self.trial.rank

    @property
    def found_again(self) -> int:
        """How many components another start found too, if the trial has counted them."""
        return int(self.trial.columns.get("found_again", 0))

    @property
    def is_signal(self) -> bool:
        return self.gain is None or self.gain > _ABOVE_NOISE * self.trial.noise

    @property
    def fault(self) -> str:
        """What makes the rank unsound, if anything does."""
        if not self.is_signal:
            return "gains no more than noise would give"
        if self.trial.fault or self.trial.is_repeatable or self.is_sharp_end:
            return self.trial.fault
        return f"has starts that disagree (factor match {self.trial.agreement:.2f})"


def steps_of(trials: Iterable[Trial], empty_loss: float | None) -> list[Step]:
    steps, best_rank, best_loss = [], 0, empty_loss
    for trial in sorted(trials, key=lambda trial: trial.rank):
        gain = None if best_loss is None else (best_loss - trial.loss) / (trial.rank - best_rank)
        steps.append(Step(trial, gain))
        if best_loss is None or trial.loss < best_loss:
            best_rank, best_loss = trial.rank, trial.loss
    last = max((at for at, step in enumerate(steps) if step.is_signal), default=0)
    if steps and steps[last].is_signal and _drop(steps, last) >= math.log(_SHARP):
        steps[last] = steps[last]._replace(is_sharp_end=True)
    return steps


def _drop(steps: Sequence[Step], at: int) -> float:
    """Return the log of how much more step `at` gains than any later one."""
    later = [max(step.gain or 0.0, step.trial.noise) for step in steps[at + 1 :]]
    gain = steps[at].gain
    return math.log(gain / max(later)) if gain and any(later) else 0.0


def cliff(steps: Sequence[Step], candidates: Sequence[int]) -> int | None:
    """Return the candidate after which the gains drop steeply, if there is one.

    Real noise has structure, so later ranks may look sound. The first rank often just fits the mean.
    """
    drops = [_drop(steps, at) for at in candidates]
    for place, at in enumerate(candidates):
        is_rest_faint = all((step.gain or 0.0) < _FAINT * step.trial.noise for step in steps[at + 1 :])
        height = _SHARP if is_rest_faint else _CLIFF
        least = max([math.log(height), *(_MUCH_STEEPER * drop for drop in drops[place + 1 :])])
        if steps[at].rank > 1 and drops[place] >= least:
            return at
    return None


def _far_richer(sound: Step, later: Sequence[Step]) -> Step | None:
    """Return a higher rank whose components mostly recur, if at least twice as many do.

    In a log of many like groups, a low rank must join some, and each start joins others.
    """
    richer = [
        step
        for step in later
        if step.is_signal
        and not step.trial.fault
        and step.found_again >= max(_MOSTLY * step.rank, 2 * sound.found_again)
    ]
    return max(richer, key=lambda step: 2 * step.found_again - step.rank, default=None)


def recommend(steps: Sequence[Step], score: str) -> tuple[int | None, str]:
    """Return the highest sound rank, or the one before a cliff; and why."""
    sound = [at for at, step in enumerate(steps) if not step.fault]
    if not sound:
        lower = "try lower ranks" if steps[0].rank > 2 else "the data may have no low-rank structure"
        return None, f"No rank is trustworthy: even rank {steps[0].rank} {steps[0].fault}; {lower}."
    at, later = sound[-1] if (edge := cliff(steps, sound)) is None else edge, steps[sound[-1] + 1 :]
    if edge is None and (richer := _far_richer(steps[at], later)):
        return richer.rank, (
            f"Rank {richer.rank} has {richer.found_again} components that another start found too, and rank "
            f"{steps[at].rank}, the highest at which starts agree, has {steps[at].found_again}."
        )
    trial = steps[at].trial
    reason = (
        f"Rank {trial.rank} has {in_words(score)} {trial.columns[score]:.4g} "
        f"and factor match {trial.agreement:.2f}"
    )
    if at == len(steps) - 1:
        reason += ", but it is the highest that was tried, so the range may be too short"
    elif at != sound[-1]:
        ratio = math.exp(_drop(steps, at))
        reason += f", and no later component gains over 1/{ratio:,.0f} of what its last does"
    else:
        reason += f", and rank {later[0].rank} {later[0].fault}"
    if at and trial.rank - steps[at - 1].rank > 1:
        reason += "; ranks that were skipped may do as well"
    return trial.rank, reason + "."
