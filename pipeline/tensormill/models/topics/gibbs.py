"""LDA by collapsed Gibbs sampling, in which a token of term w in document d takes topic t with

    p(t)  ~  (n_dt + alpha_t) (n_wt + eta) / (n_t + W eta),   the token itself left out of each count

n_dt follows every draw, and n_wt every sweep: distributed LDA (Newman et al. 2009), each document being a
block. The topics are a running mean of n_wt that forgets the early sweeps. The priors take Minka's
fixed-point steps. The objective is minus the mean log chance of a token, given all the others.
"""

from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import digamma

from tensormill.engine.arrays.blocks import PerStrip, RowsOf
from tensormill.engine.arrays.panels import Panels
from tensormill.engine.execution.graph import Node, small
from tensormill.kernels.gibbs import BIN_VALUES, Chances, Sampled, Tokens, apply_moves, sample, spread_of
from tensormill.kernels.mixtures import stepped, widened
from tensormill.kernels.strips import Strip
from tensormill.models.topics.corpus import DOCUMENTS, TERMS, first_documents
from tensormill.models.topics.higher_order import path_table, paths_by_topic
from tensormill.models.topics.method import PRIOR_RANGE, Estimate, Method, Priors
from tensormill.spec.options.topics import LdaOptions
from tensormill.store.spill import resident

_PERIOD = 4
"""Sweeps between the steps that read the whole table: learning the priors, and adding to the mean."""
_BURN_IN, _PRIOR_STEPS = 16, 5
_FORGETTING = 4
"""The mean weighs a sweep by this power of its number."""
_WINDOW = 30
"""One sweep's objective is noisy, so its fall is taken over this many."""


class _Chain(Estimate):
    """A state of the sampler. Its `topics` are the running mean of the `counts`."""

    labels: PerStrip
    """The topic of each token."""
    counts: Panels
    sizes: Node
    """The tokens of each topic."""
    start: int
    objectives: list[float] | Node


class Gibbs(Method[_Chain]):
    usual_tol = 1e-4

    def start(self, number: int) -> _Chain:
        rank, priors = self.options.rank, self.first_priors()
        empty = self.x.axes[TERMS].sum_of(stepped(rank), ()).map(np.asarray)
        # Against an empty table and a vast alpha, every topic is as likely as any other.
        table, chances = empty, Chances(np.full(rank, 1e9), 1.0, np.ones(rank), np.zeros(rank))
        if self.first_topics:
            table = self.first_topics(number).map(widened, width=stepped(rank))
            chances = chances._replace(alpha=priors.alpha, eta=rank / self.tokens * priors.eta)
        drawn = self._sample(None, table, chances, number, 0)
        counts = _moved(empty, drawn[1])
        return _Chain(counts, priors, drawn[0], counts, drawn[3].total(), number, [])

    def step(self, state: _Chain, sweep: int) -> _Chain:
        terms, priors, topics = self.x.axes[TERMS].length, state.priors, state.topics
        table, totals, counts_tokens = self._table(state)
        chances = small(_chances, priors, totals, counts_tokens, terms)
        drawn = self._sample(state.labels, table, chances, state.start, sweep + 1)
        labels, moves, in_documents, by_strip, log_likelihood = (drawn[at] for at in range(5))
        counts, sizes = _moved(state.counts, moves), by_strip.total()
        is_due = (sweep + 1) % _PERIOD == 0
        if is_due or sweep + 1 == self.options.max_iter:
            share = min(1.0, (_FORGETTING + 1) / (sweep // _PERIOD + 1))
            topics = topics.axis.fill(topics.width, _blend, topics.axis.calls(topics, counts, share))
        is_learning = is_due and None in (self.options.alpha, self.options.eta)
        if is_learning and sweep + 1 >= min(_BURN_IN, self.options.max_iter / 3):
            spreads = in_documents.total(), counts.total(spread_of)
            priors = small(_learnt, priors, *spreads, sizes, terms, self.options)
        objectives = small(_recent, state.objectives, log_likelihood.total(), sizes)
        metrics = small(_metrics, objectives)
        return _Chain(topics, priors, labels, counts, sizes, state.start, objectives, metrics=metrics)

    @cached_property
    def _tokens(self) -> PerStrip:
        tokens = self.x.map(Tokens.of, DOCUMENTS, first_documents(self.x), self.x.scale)
        for part in tokens.parts:
            part.keep = True
        return tokens

    def _table(self, state: _Chain) -> tuple[Panels, Node, Any]:
        """Return the table to draw by, its columns' totals, and whether each column counts tokens."""
        counts, sizes, rank = state.counts, state.sizes, self.options.rank
        if not (kind := self.options.higher_order):
            return counts, sizes, np.ones(rank)
        paths = paths_by_topic(self._tokens, state.labels, counts.axis.length, rank, self.tokens)
        return path_table(paths, counts, sizes, rescaled=kind == "rescaled")

    def _sample(self, labels: PerStrip | None, table: Panels, chances: Any, *stream: int) -> PerStrip:
        (key,) = np.random.SeedSequence([self.options.seed, *stream]).generate_state(1, np.uint64)
        return self.x.map(_sample, DOCUMENTS, self._tokens, labels, RowsOf(table, TERMS), chances, key)


def _sample(_strip: Strip, *args: Any) -> Sampled:
    return sample(*args)


def _chances(priors: Priors, totals: np.ndarray, counts_tokens: np.ndarray, terms: int) -> Chances:
    return Chances(priors.alpha, priors.eta, totals + terms * priors.eta, counts_tokens.astype(float))


def _moved(counts: Panels, moves: PerStrip) -> Panels:
    panels = zip(counts.parts, counts.axis.ranges, strict=True)
    calls = [(part, rows.start, *moves.parts) for part, rows in panels]
    return counts.axis.fill(counts.width, _write_moved, calls, streams=True)


def _write_moved(out: np.ndarray, counts: Any, first: int, *moves: Any) -> None:
    out[:] = resident(counts)
    for of_strip in moves:
        apply_moves(out, first, resident(of_strip))


def _blend(out: np.ndarray, mean: np.ndarray, counts: np.ndarray, share: float) -> None:
    np.subtract(mean, counts, out=out)
    out *= 1 - share
    out += counts


def _learnt(
    priors: Priors,
    in_documents: np.ndarray,
    in_table: np.ndarray,
    sizes: np.ndarray,
    terms: int,
    options: LdaOptions,
) -> Priors:
    """Return priors under which the counts are likelier, from how many counts have each value."""
    alpha, eta = priors.alpha, priors.eta
    topic, bins = np.nonzero(in_documents[:-1])
    for _ in range(_PRIOR_STEPS):
        if options.alpha is None:
            gains = in_documents[topic, bins] * _gain(BIN_VALUES[bins], alpha[topic])
            of_lengths = in_documents[-1] @ _gain(BIN_VALUES, alpha.sum())
            scale = np.bincount(topic, gains, len(alpha)) / of_lengths
            alpha = np.clip(alpha * scale, *PRIOR_RANGE)
        if options.eta is None:
            scale = in_table @ _gain(BIN_VALUES, eta) / (terms * _gain(sizes, terms * eta).sum())
            eta = float(np.clip(eta * scale, *PRIOR_RANGE))
    return Priors(alpha, eta)


def _gain(counts: np.ndarray, prior: Any) -> np.ndarray:
    return np.asarray(digamma(counts + prior) - digamma(prior))


def _recent(objectives: list[float], log_likelihood: float, sizes: np.ndarray) -> list[float]:
    return [*objectives[1 - 2 * _WINDOW :], float(-log_likelihood / sizes.sum())]


def _metrics(objectives: list[float]) -> dict[str, float]:
    """Return as residual the share by which a sweep has lately lowered the objective."""
    if len(objectives) < 2 * _WINDOW:
        return {"objective": objectives[-1], "residual": 1.0}
    before, now = np.reshape(objectives, (2, -1)).mean(axis=1).tolist()
    return {"objective": objectives[-1], "residual": (before - now) / _WINDOW / max(abs(before), 1)}
