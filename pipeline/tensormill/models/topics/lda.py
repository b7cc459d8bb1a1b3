"""Latent Dirichlet allocation of term x document counts.

    theta_d ~ Dirichlet(alpha),  beta_t ~ Dirichlet(eta);  a token draws t from theta_d, then w from beta_t

`topics.gibbs` and `topics.variational` infer the topics. A document's proportions are then the fixed point of
theta ~ alpha + its tokens, each shared out among the topics by theta_t beta_wt.

From a random start either tends to settle with two true topics in one and another cut in two, which further
sweeps seldom undo. So a fit begins with spare topics, and then merges those that are most alike.
"""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from tensormill.engine.arrays.blocks import StripBlocks
from tensormill.engine.arrays.panels import Panels
from tensormill.engine.execution.executor import Executor, identity
from tensormill.engine.execution.graph import small
from tensormill.engine.fitting.loop import Outcome, iterate
from tensormill.engine.fitting.state import gather
from tensormill.engine.fitting.workspace import Workspace
from tensormill.engine.planning.memory_plan import Requirements
from tensormill.kernels.mixtures import settle, stepped
from tensormill.kernels.strips import Strip
from tensormill.models.shared.warm_start import WarmStart
from tensormill.models.topics.corpus import DOCUMENTS, TERMS, Corpus, document_requirements
from tensormill.models.topics.gibbs import Gibbs
from tensormill.models.topics.method import Estimate, Method, given_topics, with_broad_priors
from tensormill.models.topics.scores import Infer
from tensormill.models.topics.solver import Topics, TopicSolver, largest_first
from tensormill.models.topics.variational import Variational
from tensormill.spec.errors import InputError
from tensormill.spec.options.topics import LdaOptions
from tensormill.store.tensors import TensorData

_FEW_TOKENS, _TOKENS_IF_ASKED, _TOKENS_PER_ENTRY = 10**6, 10**8, 20
_BYTES_PER_TOKEN = 20
_MOST_SPARE, _SPARE_SWEEPS = 50, 30
_TOKENS_TO_LEARN = 1000
"""From fewer, eta grows until all topics are alike."""
_ROUNDS, _TOLERANCE = 200, 2e-3


def _is_sampled(corpus: Corpus, options: LdaOptions) -> bool:
    """Return whether to sample. That costs time and memory by token, and variational steps by nonzero."""
    if options.inference == "variational":
        return False
    tokens, is_asked = corpus.tokens, bool(options.inference or options.higher_order)
    most = max(_TOKENS_IF_ASKED if is_asked else _FEW_TOKENS, _TOKENS_PER_ENTRY * corpus.nnz)
    if is_asked and tokens > most:
        raise InputError(
            f"{tokens:,.0f} tokens in {corpus.nnz:,} counts are too many to sample: use inference variational"
        )
    return bool(tokens <= most)


def _with_spare(rank: int) -> int:
    return rank + min(rank // 2 + 2, _MOST_SPARE)


def _method(
    corpus: Corpus, x: StripBlocks, options: LdaOptions, work: Workspace, init: WarmStart | None
) -> Method:
    terms, tokens = x.axes[TERMS], corpus.tokens
    method = Gibbs if _is_sampled(corpus, options) else Variational
    mean_length = tokens / x.axes[DOCUMENTS].length
    if tokens < _TOKENS_TO_LEARN:
        options = with_broad_priors(options, mean_length)

    def first_topics(number: int) -> Panels:
        if init and not number:
            return given_topics(init, terms, options)
        rank, sweeps = _with_spare(options.rank), min(options.max_iter, _SPARE_SWEEPS)
        changes = {"rank": rank, "max_iter": sweeps, "higher_order": None, "alpha": None, "eta": None}
        # The priors are fixed, so the topics stay loose.
        loose = with_broad_priors(options.model_copy(update=changes), mean_length)
        spare, spare_work = _before_start(number, loose, work)
        outcome = iterate(method(x, spare, tokens), spare, spare_work, stage="trying spare topics")
        topics, arrays, _ = _gathered(outcome.results, work.executor)
        return terms.from_array(merged(topics, arrays["weights"], options.rank))

    return method(x, options, tokens, first_topics)


def _before_start(number: int, options: LdaOptions, work: Workspace) -> tuple[LdaOptions, Workspace]:
    """Return the setting of the fit that precedes a start: another seed, checkpoints, no early stop."""
    changes = {"seed": options.seed + (number << 32), "starts": 1, "tol": 0}
    checkpoints = work.checkpoints and work.checkpoints.beside(str(number))
    return options.model_copy(update=changes), replace(work, checkpoints=checkpoints)


def _gathered(estimate: Estimate, executor: Executor) -> tuple[np.ndarray, dict[str, np.ndarray], float]:
    """Return the topics, largest first; their shares and alpha; and eta."""
    counts, priors = gather([estimate.topics, estimate.priors], executor)
    topics, weights, order = largest_first(counts, len(priors.alpha), priors.eta)
    return topics, {"weights": weights, "alpha": priors.alpha[order]}, priors.eta


def starting_topics(
    corpus: Corpus, x: StripBlocks, options: LdaOptions, number: int, work: Workspace
) -> np.ndarray:
    """Return the topics after `max_iter` sweeps, for that start of another model."""
    axes = tuple(replace(axis, dtype=LdaSolver().requirements(corpus, options).dtype) for axis in x.axes)
    x = replace(x, plan=replace(x.plan, axes=axes))
    options, work = _before_start(number, options, work)
    outcome = iterate(_method(corpus, x, options, work, None), options, work, stage="finding first topics")
    return _gathered(outcome.results, work.executor)[0]


def _infer(alpha: np.ndarray, x: StripBlocks, topics: np.ndarray) -> Panels:
    found = x.map(_shared_counts, DOCUMENTS, x.scale, small(identity, topics), alpha).to_panels(len(alpha))
    return found.map(_proportions, alpha)


def _shared_counts(strip: Strip, scale: float, topics: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    return settle(strip, scale, topics, alpha, None, _ROUNDS, _TOLERANCE)


def _proportions(counts: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    gamma = counts + alpha
    return gamma / gamma.sum(axis=1, keepdims=True)


class LdaSolver(TopicSolver[LdaOptions]):
    model = "lda"

    @staticmethod
    def inference(arrays: Mapping[str, np.ndarray]) -> Infer:
        return partial(_infer, arrays["alpha"])

    def requirements(self, corpus: TensorData, options: LdaOptions) -> Requirements:
        assert isinstance(corpus, Corpus)
        is_sampled, is_large = _is_sampled(corpus, options), corpus.commonest >= 2**24
        if is_sampled and is_large and options.dtype == "float32":
            raise InputError("a term has more tokens than float32 can count: use dtype float64")
        dtype = options.dtype or ("float32" if is_sampled and not is_large else "float64")
        labels = math.ceil(_BYTES_PER_TOKEN * corpus.tokens / corpus.nnz) if is_sampled else 0
        wanted = document_requirements(stepped(_with_spare(options.rank)), dtype)
        copies = 5 if is_sampled else 8
        return replace(wanted, named_rank=f"{options.rank:,}", state_bytes=labels, copies=copies)

    def find_topics(
        self, corpus: Corpus, x: StripBlocks, options: LdaOptions, work: Workspace, init: WarmStart | None
    ) -> Outcome[Topics]:
        method = _method(corpus, x, options, work, init)
        if options.tol is None:
            options = options.model_copy(update={"tol": method.usual_tol})
        outcome = iterate(method, options, work)
        topics, arrays, eta = _gathered(outcome.results, work.executor)
        metrics = outcome.metrics | {"inference": type(method).__name__.lower(), "eta": eta}
        return Outcome((topics, arrays), outcome.history, metrics)


def merged(topics: np.ndarray, shares: np.ndarray, rank: int) -> np.ndarray:
    """Join topics by Ward's method on the square roots of their chances: twins and slight ones first."""
    roots, sizes = np.sqrt(topics, dtype=np.float64), shares + 1e-12
    gram, joined = roots.T @ roots, topics.copy()
    is_gone = np.zeros(len(sizes), bool)
    for _ in range(len(sizes) - rank):
        squares = np.where(is_gone, np.inf, gram.diagonal())
        costs = (squares[:, None] + squares - 2 * gram) / (1 / sizes[:, None] + 1 / sizes)
        np.fill_diagonal(costs, np.inf)
        kept, gone = pair = list(divmod(costs.argmin(), len(sizes)))
        parts = sizes[pair] / sizes[pair].sum()
        for columns in (joined, gram, gram.T):
            columns[:, kept] = columns[:, pair] @ parts
        sizes[kept], is_gone[gone] = sizes[pair].sum(), True
    return joined[:, ~is_gone]
