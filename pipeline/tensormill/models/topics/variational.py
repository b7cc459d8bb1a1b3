"""LDA by batch variational Bayes (Blei, Ng and Jordan 2003), with Dirichlets gamma_d and lambda_t:

    theta = exp(E log theta),  beta = exp(E log beta),  Q = X / (beta theta')  at the nonzeros
    gamma = alpha + theta * Q'beta  until it settles;   lambda = eta + beta * Q theta
    bound = sum X log(beta theta') - sum_d KL(gamma_d | alpha) - sum_t KL(lambda_t | eta)

Each step, and Minka's for the priors, raises the bound. The objective is minus the bound per token.
"""

from operator import attrgetter
from typing import Any

import numpy as np
from scipy.special import digamma, gammaln, zeta

from tensormill.engine.arrays.blocks import RowsOf
from tensormill.engine.arrays.panels import Panels
from tensormill.engine.execution.graph import small
from tensormill.kernels.mixtures import least_log, settle, shared_out, stepped, widened
from tensormill.models.topics.corpus import DOCUMENTS, TERMS
from tensormill.models.topics.method import PRIOR_RANGE, Estimate, Method, Priors
from tensormill.spec.options.topics import LdaOptions

_ROUNDS, _TOLERANCE = 10, 1e-2
_BURN_IN = 3


class _Posterior(Estimate):
    gamma: Panels


class Variational(Method[_Posterior]):
    usual_tol = 1e-5

    def start(self, number: int) -> _Posterior:
        (terms, documents), rank = self.x.axes, self.options.rank
        topics = terms.random(rank, [self.options.seed, number]).map(np.add, 2.0)
        if self.first_topics:
            topics = self.first_topics(number).map(np.multiply, self.tokens / rank)
        return _Posterior(topics, self.first_priors(), documents.sum_of(rank, ()).map(np.add, 1.0))

    def step(self, state: _Posterior, sweep: int) -> _Posterior:
        x, rank, priors = self.x, self.options.rank, state.priors
        alpha, eta = small(attrgetter("alpha"), priors), small(attrgetter("eta"), priors)
        lambdas = state.topics.map(_plus, eta)
        totals = lambdas.total(np.sum, 0, np.float64)
        log_beta = lambdas.map(_log_means, totals)
        beta = RowsOf(log_beta.map(_weights, width=stepped(rank)), TERMS)
        begun = RowsOf(state.gamma, DOCUMENTS)
        counts = x.map(settle, DOCUMENTS, x.scale, beta, alpha, begun, _ROUNDS, _TOLERANCE)
        gamma = counts.to_panels(rank).map(_plus, alpha)
        log_theta = gamma.map(_log_means)
        theta = RowsOf(log_theta.map(_weights, width=stepped(rank)), DOCUMENTS)
        shared = x.map(shared_out, TERMS, x.scale, beta, theta)
        topics = shared[0].to_panels(stepped(rank)).map(_first, rank, width=rank)
        of_documents, of_terms = gamma.total(_sums, log_theta, True), lambdas.total(_sums, log_beta, False)
        shape = [axis.length for axis in x.axes]
        if sweep >= _BURN_IN:
            priors = small(_learnt, priors, of_documents, of_terms, shape, self.options)
        sums = shared[1].total(), topics.total(np.sum, None, np.float64), of_documents, of_terms, totals
        return _Posterior(topics, priors, gamma, metrics=small(_metrics, priors, shape, *sums))


def _plus(counts: np.ndarray, prior: Any) -> np.ndarray:
    return np.asarray(np.maximum(counts, 0) + prior)


def _first(panel: np.ndarray, rank: int) -> np.ndarray:
    return panel[:, :rank]


def _log_means(parameters: np.ndarray, totals: np.ndarray | None = None) -> np.ndarray:
    """Return E log p under the Dirichlets of the columns, given their `totals`, or else of the rows."""
    totals = parameters.sum(axis=1, keepdims=True) if totals is None else totals
    return np.asarray(digamma(parameters) - digamma(totals))


def _weights(logs: np.ndarray) -> np.ndarray:
    return widened(np.exp(np.maximum(logs, least_log(logs.dtype))))


def _sums(parameters: np.ndarray, logs: np.ndarray, of_rows: bool) -> np.ndarray:
    """Return each column's sum of E log p; and last, the part of the bound that no prior enters."""
    parameters = parameters.astype(np.float64)
    entropy = (gammaln(parameters) - parameters * logs).sum()
    if of_rows:
        entropy -= gammaln(parameters.sum(axis=1)).sum()
    return np.append(logs.sum(axis=0, dtype=np.float64), entropy)


def _inverse_digamma(values: Any) -> np.ndarray:
    """Invert digamma by Newton's method from Minka's first guess, within the range of a prior."""
    values = np.clip(values, *digamma(PRIOR_RANGE))
    guess = np.where(values >= -2.22, np.exp(values) + 0.5, -1 / (np.minimum(values, -2.22) + np.euler_gamma))
    for _ in range(4):
        guess = guess - (digamma(guess) - values) / zeta(2, guess)
    return guess


def _learnt(
    priors: Priors, of_documents: np.ndarray, of_terms: np.ndarray, shape: list[int], options: LdaOptions
) -> Priors:
    """Return the priors after Minka's steps in those that were not given."""
    alpha, eta, (terms, documents) = priors.alpha, priors.eta, shape
    for _ in range(10):
        if options.alpha is None:
            alpha = _inverse_digamma(digamma(alpha.sum()) + of_documents[:-1] / documents)
        if options.eta is None:
            eta = float(_inverse_digamma(digamma(terms * eta) + of_terms[:-1].mean() / terms))
    return Priors(alpha, eta)


def _metrics(
    priors: Priors,
    shape: list[int],
    log_likelihood: float,
    tokens: float,
    of_documents: np.ndarray,
    of_terms: np.ndarray,
    totals: np.ndarray,
) -> dict[str, float]:
    alpha, eta, (terms, documents) = priors.alpha, priors.eta, shape
    bound = log_likelihood + of_documents[-1] + of_terms[-1] - gammaln(totals).sum()
    bound += documents * (gammaln(alpha.sum()) - gammaln(alpha).sum()) + alpha @ of_documents[:-1]
    bound += len(alpha) * (gammaln(terms * eta) - terms * gammaln(eta)) + eta * of_terms[:-1].sum()
    return {"objective": float(-bound / tokens), "bound": float(bound)}
