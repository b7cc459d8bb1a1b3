"""The search for a rank: climb a ladder of ranks, then narrow in on where the fit stops improving."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from contextvars import copy_context
from dataclasses import replace
from typing import Any, NamedTuple

from tensormill.engine.fitting.workspace import Workspace
from tensormill.models.shared.rank_choice import Step, cliff, recommend, steps_of
from tensormill.models.shared.rank_trials import RankTrials, Trial
from tensormill.spec import progress
from tensormill.spec.options.fit import FitOptions
from tensormill.store.tensors import TensorData

SEARCHED_RANK = 32
"""Starts disagree below a true rank too, so while the fit improves the search goes at least this far."""
_ALWAYS_TRIED = 4
"""Noise is overrated while most components are still missing, and such low ranks are cheap."""
_PATIENCE = 2
"""The rungs in a row that must be unsound before the climb ends for that."""


class Listing(NamedTuple):
    """What the user of `rank` asks for."""

    ranks: Sequence[int] | None
    """The ranks to try, or None to search."""
    starts: int


def choose_rank(
    kind: type[RankTrials[Any]],
    tensor: TensorData,
    options: FitOptions,
    work: Workspace,
    listing: Listing | None = None,
) -> dict[str, Any]:
    """Return the `recommended` rank, the `reason`, and under `ranks` a row for each trial.

    Every trial is saved as it ends, and the next rank follows from the trials alone.
    """
    listed, starts = listing or (None, None)
    trials = kind(tensor, options, replace(work, checkpoints=None), starts)
    lowest, highest = trials.lowest_rank, kind.highest_rank(tensor, options)
    checkpoints = work.checkpoints and work.checkpoints.beside("ranks")
    done: list[Trial] = (checkpoints and checkpoints.resume(None)) or []
    while True:
        steps = steps_of(done, trials.empty_loss)
        rank = next(iter(listed[len(done) :]), None) if listed else next_rank(steps, lowest, highest)
        if rank is None:
            break
        with _reporting(rank, len(done), len(listed) if listed else len(done) + 1):
            done.append(trials.run(rank))
        if checkpoints:
            checkpoints.save(done, None, work.executor)
    progress.report("trying ranks", len(done), len(done))
    chosen, reason = recommend(steps, trials.score)
    rows = [_row(step, chosen) for step in steps]
    return {"recommended": chosen, "reason": reason, "score": trials.score, "ranks": rows}


def _reporting(rank: int, tried: int, planned: int) -> AbstractContextManager[None]:
    """Return a context in which a trial's own progress is a detail of the search's."""
    outside = copy_context()

    def tell(stage: str, done: int, total: int, detail: str) -> None:
        detail = f"rank {rank}, {stage} {done}/{total}"
        outside.copy().run(progress.report, "trying ranks", tried, planned, detail)

    progress.report("trying ranks", tried, planned, f"rank {rank}")
    return progress.listening(tell)


def next_rank(steps: Sequence[Step], lowest: int, highest: int) -> int | None:
    """Return the rank to try after these, or None if the search is over."""
    if not steps:
        return min(lowest, highest)
    signal = [at for at, step in enumerate(steps) if step.is_signal]
    top, edge = steps[-1], cliff(steps, signal)
    is_lost = len(steps) >= _PATIENCE and all(step.fault for step in steps[-_PATIENCE:])
    is_far = top.rank >= SEARCHED_RANK or (edge is not None and len(steps) - edge > _PATIENCE)
    is_promising = top.is_signal or top.rank < _ALWAYS_TRIED
    if is_promising and top.rank < highest and not (is_lost and is_far):
        return min(highest, _next_rung(top.rank))
    if not top.is_signal and signal:
        edge = signal[-1]
    if edge is None:  # The fit improves for ever, so no rank is the true one, and a rung is near enough.
        return None
    rank = steps[edge].rank
    if edge and rank - (below := steps[edge - 1].rank) > 1:
        return (below + rank) // 2
    return rank + 1 if steps[edge + 1].rank > rank + 1 else None


def _next_rung(rank: int) -> int:
    """Return the next of 1, 2, 3, 4, 6, 8, 12, 16, 24..."""
    power = 1 << (rank.bit_length() - 1)
    return 3 * power // 2 if 2 * rank < 3 * power and power > 1 else 2 * power


def _row(step: Step, chosen: int | None) -> dict[str, Any]:
    trial = step.trial
    scores = {"gain": step.gain, "noise_gain": trial.noise, "factor_match": trial.agreement}
    return {
        "rank": trial.rank,
        **trial.columns,
        **scores,
        "fault": None if step.rank == chosen else step.fault or None,
        "recommended": step.rank == chosen,
    }
