"""What a kind of model must supply to have its rank chosen: a trial of any one rank."""

from abc import ABC, abstractmethod
from dataclasses import field
from pkgutil import resolve_name
from typing import Any, Generic, TypeVar

import numpy as np

from tensormill.engine.fitting.state import Saved
from tensormill.engine.fitting.workspace import Workspace
from tensormill.spec.errors import InputError
from tensormill.spec.kinds import Kind
from tensormill.spec.options.fit import FitOptions
from tensormill.store.tensors import TensorData

OptionsT = TypeVar("OptionsT", bound=FitOptions)
MOST_RANK = 64
"""More components than this are seldom read, and trials grow dearer with the rank."""
HELD_OUT = 0.2
CHANCE_NATS = 8
"""A held-out log-likelihood that rises by g has a standard error of sqrt(2 g), so this is two of those."""
RESOLUTION = {"float64": 1e-12, "float32": 1e-6}
"""The least gain in a relative squared error that is more than rounding."""


class Trial(Saved):
    """What the starts at one rank have shown."""

    rank: int
    loss: float
    """How badly the best start fits, on held-out data wherever some can be held out."""
    noise: float
    """By how much one more component could lower `loss` by chance."""
    agreement: float
    """How alike the best start and the nearest other one are, from 0 to 1."""
    is_repeatable: bool
    """Whether that is enough for the components to be read."""
    fault: str = ""
    """Any other reason not to trust the fit, as the words that follow "rank 4"."""
    columns: dict[str, Any] = field(default_factory=dict)
    """Further numbers for its row of the table. One of them is the `score`."""


class RankTrials(ABC, Generic[OptionsT]):
    """Trials on one prepared tensor. Each follows from its rank and the options alone, so a search resumes.

    `work` has no checkpoints, and nothing may be delivered to its draft. `options.rank` means nothing.
    `starts` is how many each trial must have, or None to leave that to the trials.
    """

    score: str
    """The column that tells a reader how well a rank fits, such as "held_out_perplexity"."""
    lowest_rank: int = 1
    empty_loss: float | None = None
    """The loss of a model with no component, if the lowest rank has to beat that."""

    def __init__(self, tensor: TensorData, options: OptionsT, work: Workspace, starts: int | None) -> None:
        self.tensor, self.options, self.work, self.starts = tensor, options, work, starts

    @classmethod
    def highest_rank(cls, tensor: TensorData, options: OptionsT) -> int:
        """Return the rank beyond which a search does not go."""
        return MOST_RANK

    @abstractmethod
    def run(self, rank: int) -> Trial:
        """Fit this rank from two or more starts, and judge the best."""


def trials_of(kind: Kind) -> type[RankTrials[Any]]:
    if kind.rank_trials is None:
        raise InputError(f"a {kind.name} model cannot choose its own rank, so give a number")
    trials: type[RankTrials[Any]] = resolve_name(kind.rank_trials)
    return trials


def paired(likeness: np.ndarray) -> np.ndarray:
    """Return each component's likeness to its partner in another fit, under the best one-to-one pairing."""
    from scipy.optimize import linear_sum_assignment

    return np.asarray(likeness[linear_sum_assignment(likeness, maximize=True)].clip(0, 1))
