"""Where both ways to infer LDA begin."""

from dataclasses import replace
from typing import Any

import numpy as np

from tensormill.engine.arrays.panels import Axis, Panels
from tensormill.models.shared.warm_start import WarmStart
from tensormill.spec.options.topics import LdaOptions, TopicOptions

PRIOR_RANGE = (1e-4, 1e4)
"""A learnt prior stays within this, or an unused topic's would reach zero and could never return."""


def broad_priors(rank: int, mean_length: float) -> dict[str, Any]:
    """Large, so that documents do not settle on topics that have yet to form."""
    return {"alpha": min(0.5, mean_length / 4 / rank), "eta": 0.1}


def first_priors(options: LdaOptions, mean_length: float) -> dict[str, Any]:
    broad = broad_priors(options.rank, mean_length)
    return {
        "alpha": np.full(options.rank, options.alpha or broad["alpha"]),
        "eta": options.eta or broad["eta"],
    }


def given_topics(init: WarmStart, terms: Axis, options: TopicOptions) -> Panels:
    """The sizes of an earlier model's loadings, with columns that sum to 1."""
    (given,) = replace(init, factors=init.factors[:1]).fill_in([terms.random(options.rank, [options.seed])])
    sizes = given.map(np.abs)
    return sizes.map(np.divide, sizes.total(np.sum, 0))
