"""What both ways to infer LDA share: where they begin, and what they find."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar, TypeVar

import numpy as np

from tensormill.engine.arrays.blocks import StripBlocks
from tensormill.engine.arrays.panels import Axis, Panels
from tensormill.engine.execution.graph import Node
from tensormill.engine.fitting.loop import Algorithm
from tensormill.engine.fitting.state import Saved, State
from tensormill.models.shared.warm_start import WarmStart
from tensormill.models.topics.corpus import DOCUMENTS
from tensormill.spec.options.topics import LdaOptions, TopicOptions

PRIOR_RANGE = (1e-4, 1e4)
"""A learnt prior stays within this, or an unused topic's would reach zero and could never return."""


class Priors(Saved):
    alpha: np.ndarray
    eta: float


class Estimate(State):
    topics: Panels
    """Term x topic counts, without the prior."""
    priors: Priors | Node


EstimateT = TypeVar("EstimateT", bound=Estimate)


@dataclass
class Method(Algorithm[EstimateT, Estimate]):
    x: StripBlocks
    options: LdaOptions
    tokens: float
    first_topics: Callable[[int], Panels] | None = None
    """Returns the topics from which a start begins. Without it they are random."""
    usual_tol: ClassVar[float]
    noise = 0.0

    def first_priors(self) -> Priors:
        options = with_broad_priors(self.options, self.tokens / self.x.axes[DOCUMENTS].length)
        assert options.eta
        return Priors(np.full(options.rank, options.alpha), options.eta)

    def answer(self, state: EstimateT) -> Estimate:
        return Estimate(state.topics, state.priors)


def with_broad_priors(options: LdaOptions, mean_length: float) -> LdaOptions:
    """Fill in the priors not given with large ones, so that documents do not settle on unformed topics."""
    alpha = options.alpha or min(0.5, mean_length / 4 / options.rank)
    return options.model_copy(update={"alpha": alpha, "eta": options.eta or 0.1})


def given_topics(init: WarmStart, terms: Axis, options: TopicOptions) -> Panels:
    """Return the sizes of an earlier model's loadings, with columns that sum to 1."""
    (given,) = replace(init, factors=init.factors[:1]).fill_in([terms.random(options.rank, [options.seed])])
    sizes = given.map(np.abs)
    return sizes.map(np.divide, sizes.total(np.sum, 0))
