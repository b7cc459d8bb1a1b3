"""The correlated topic model (Blei and Lafferty 2006) of term x document counts, by variational EM.

    xi_d ~ Normal(mu, Sigma),  theta_d = softmax(xi_d);  a token draws t from theta_d, then a term from beta_t

A sweep raises each document's bound in the means m and variances v of its xi (`logistic_normal`), and sets

    beta ~ eta + beta * (X / (beta exp(m)')) exp(m)
    mu = mean m,   Sigma = (sum [(m - mu)(m - mu)' + diag v] + k I) / (D + k)

where k, a small share of D, shrinks Sigma. The objective is minus the bound per token, with the
terms of those two priors, and never rises. No coordinate of xi is pinned, so no topic is special. A sweep
reads the nonzeros a few times by document and once by term, and holds two numbers per document and topic.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import softmax

from tensormill.engine.arrays.blocks import RowsOf, StripBlocks
from tensormill.engine.arrays.panels import Panels
from tensormill.engine.execution.executor import identity
from tensormill.engine.execution.graph import Node, small
from tensormill.engine.fitting.loop import Algorithm, Outcome, iterate
from tensormill.engine.fitting.state import Saved, State, gather
from tensormill.engine.fitting.workspace import Workspace
from tensormill.engine.planning.memory_plan import Requirements
from tensormill.kernels.logistic_normal import Prior, ascend
from tensormill.kernels.mixtures import shared_out, stepped, widened
from tensormill.kernels.strips import Strip
from tensormill.models.shared.warm_start import WarmStart
from tensormill.models.topics.corpus import DOCUMENTS, TERMS, Corpus, document_requirements
from tensormill.models.topics.lda import starting_topics
from tensormill.models.topics.method import given_topics
from tensormill.models.topics.scores import Infer
from tensormill.models.topics.solver import Topics, TopicSolver, largest_first
from tensormill.spec.options.topics import CtmOptions, LdaOptions
from tensormill.store.tensors import TensorData

_SHRINKAGE = 0.05
"""It curbs the variances of rare topics, which otherwise grow with every sweep."""
_TOKENS_PER_ENTRY = 200
"""In stopping, a larger corpus counts as if it had this many for each entry of the topics."""
_STEPS_IN_A_SWEEP, _STEPS_TO_CONVERGE, _LEAST_GAIN = 4, 300, 1e-3


def correlation_of(covariance: np.ndarray) -> np.ndarray:
    """Return the correlations of log proportions less their mean, since a common shift changes nothing."""
    means = covariance.mean(axis=0)
    centred = (covariance + covariance.T) / 2 - (means + means[:, None]) + means.mean()
    spreads = np.sqrt(np.diag(centred).clip(min=1e-12))
    correlation = np.clip(centred / np.outer(spreads, spreads), -1, 1)
    np.fill_diagonal(correlation, 1)
    return correlation


class _Normal(Saved):
    mean: np.ndarray
    covariance: np.ndarray


class _EmState(State):
    counts: Panels
    """Term x topic."""
    beliefs: Panels
    """Each document's means m, and then its variances v."""
    normal: _Normal | Node


@dataclass
class _Em(Algorithm[_EmState, Sequence[Any]]):
    corpus: Corpus
    x: StripBlocks
    options: CtmOptions
    init: WarmStart | None
    work: Workspace
    noise = 0.0

    def start(self, number: int) -> _EmState:
        (terms, documents), options, rank = self.x.axes, self.options, self.options.rank
        if self.init and not number:
            topics = given_topics(self.init, terms, options)
        else:
            lda = LdaOptions.parse({"rank": rank, "seed": options.seed, "max_iter": options.lda_sweeps})
            topics = terms.from_array(starting_topics(self.corpus, self.x, lda, number, self.work))
        counts = topics.map(np.multiply, self.corpus.tokens / rank)
        return _EmState(counts, documents.sum_of(2 * rank, ()), _Normal(np.zeros(rank), np.eye(rank)))

    def step(self, state: _EmState, sweep: int) -> _EmState:
        x, rank, eta, normal = self.x, self.options.rank, self.options.eta, state.normal
        smoothed = state.counts.map(_smoothed, rank, eta, width=rank)
        topics = smoothed.map(_divided, smoothed.total(np.sum, 0, np.float64), width=stepped(rank))
        beta, prior, begun = RowsOf(topics, TERMS), small(_prior, normal), RowsOf(state.beliefs, DOCUMENTS)
        raised = x.map(ascend, DOCUMENTS, x.scale, beta, prior, begun, _STEPS_IN_A_SWEEP, _LEAST_GAIN)
        beliefs = raised[0].to_panels(2 * rank)
        odds = beliefs.map(_odds, width=stepped(rank))
        shared = x.map(shared_out, TERMS, x.scale, beta, RowsOf(odds, DOCUMENTS))
        counts, moments = shared[0].to_panels(stepped(rank)), beliefs.total(_moments, prior)
        bounds = raised[1].total(), shared[1].total(), topics.total(_smoothing, rank, eta)
        tokens = counts.total(np.sum)
        objective = small(_objective, prior, moments, tokens, *bounds)
        metrics = small(_metrics, objective, state.metrics, tokens, x.axes[TERMS].length * rank)
        return _EmState(counts, beliefs, small(_normal, prior, moments), metrics=metrics)

    def answer(self, state: _EmState) -> Sequence[Any]:
        return state.counts, state.normal


def _smoothed(counts: np.ndarray, rank: int, eta: float) -> np.ndarray:
    return counts[:, :rank] + eta


def _smoothing(topics: np.ndarray, rank: int, eta: float) -> float:
    return float(eta * np.log(topics[:, :rank]).sum(dtype=np.float64))


def _divided(counts: np.ndarray, totals: np.ndarray) -> np.ndarray:
    return widened(counts / totals)


def _odds(beliefs: np.ndarray) -> np.ndarray:
    return widened(np.exp(np.hsplit(beliefs, 2)[0]))


def _prior(normal: _Normal) -> Prior:
    precision = np.linalg.inv(normal.covariance)
    return Prior(normal.mean, (precision + precision.T) / 2)


def _moments(beliefs: np.ndarray, prior: Prior) -> np.ndarray:
    """Return the expected sum of (xi - mu, 1)(xi - mu, 1)' over the documents that are not empty."""
    means, variances = np.hsplit(beliefs[beliefs[:, -1] > 0], 2)
    gaps = np.column_stack([means - prior.mean, np.ones(len(means))])
    return gaps.T @ gaps + np.diag([*variances.sum(axis=0), 0])


def _shrunk(moments: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the scatter and the number of documents, each with the prior's part."""
    added = 1 + _SHRINKAGE * moments[-1, -1]
    return moments[:-1, :-1] + added * np.eye(len(moments) - 1), moments[-1, -1] + added


def _normal(prior: Prior, moments: np.ndarray) -> _Normal:
    (scatter, weight), shift = _shrunk(moments), moments[-1, :-1] / moments[-1, -1]
    return _Normal(prior.mean + shift, (scatter - np.outer(shift, moments[-1, :-1])) / weight)


def _objective(prior: Prior, moments: np.ndarray, tokens: float, *bounds: float) -> float:
    (scatter, weight), rank = _shrunk(moments), len(prior.mean)
    normal = weight * (np.linalg.slogdet(prior.precision)[1] + rank) - np.vdot(prior.precision, scatter)
    return float(-(sum(bounds) + normal / 2) / tokens)


def _metrics(objective: float, before: dict[str, float] | None, tokens: float, size: int) -> dict[str, float]:
    """Return as residual the bound's gain for each entry of the topics. A small one only fits noise."""
    gain = before["objective"] - objective if before else 1.0
    return {"objective": objective, "residual": float(gain * np.clip(tokens / size, 1, _TOKENS_PER_ENTRY))}


def _infer(prior: Prior, x: StripBlocks, topics: np.ndarray) -> Panels:
    rank = len(prior.mean)
    beliefs = x.map(_converged_beliefs, DOCUMENTS, x.scale, small(identity, topics), prior)
    return beliefs.to_panels(2 * rank).map(_proportions, prior, width=rank)


def _converged_beliefs(strip: Strip, scale: float, topics: np.ndarray, prior: Prior) -> np.ndarray:
    return ascend(strip, scale, topics, prior, None, _STEPS_TO_CONVERGE, _LEAST_GAIN)[0]


def _proportions(beliefs: np.ndarray, prior: Prior) -> np.ndarray:
    """Return the shares of the expected odds, which predict unseen words better than exp(m) does."""
    means, variances = np.hsplit(beliefs, 2)
    if_empty = prior.mean + 1 / np.diag(prior.precision) / 2
    return softmax(np.where(variances > 0, means + variances / 2, if_empty), axis=1)


class CtmSolver(TopicSolver[CtmOptions]):
    model = "ctm"

    @staticmethod
    def inference(arrays: Mapping[str, np.ndarray]) -> Infer:
        return partial(_infer, _prior(_Normal(arrays["mean"], arrays["covariance"])))

    def requirements(self, matrix: TensorData, options: CtmOptions) -> Requirements:
        usual = document_requirements(stepped(options.rank), options.dtype)
        return replace(usual, copies=usual.copies + 3, named_rank=f"{options.rank:,}")

    def find_topics(
        self, corpus: Corpus, x: StripBlocks, options: CtmOptions, work: Workspace, init: WarmStart | None
    ) -> Outcome[Topics]:
        outcome = iterate(_Em(corpus, x, options, init, work), options, work)
        counts, normal = gather(outcome.results, work.executor)
        topics, weights, order = largest_first(counts.astype(options.dtype), options.rank, options.eta)
        covariance = normal.covariance[np.ix_(order, order)]
        arrays = {"weights": weights, "mean": normal.mean[order], "covariance": covariance}
        arrays["correlation"] = correlation_of(covariance)
        return Outcome((topics, arrays), outcome.history, outcome.metrics)
