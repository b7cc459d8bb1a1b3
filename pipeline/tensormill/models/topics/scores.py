"""How well topics predict unseen text, and how well their leading terms go together."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from tensormill.engine.arrays.blocks import PerStrip, RowsOf, StripBlocks
from tensormill.engine.arrays.panels import Panels
from tensormill.engine.execution.executor import Executor
from tensormill.kernels.mixtures import shared_out
from tensormill.kernels.strips import Strip
from tensormill.models.topics.corpus import DOCUMENTS, TERMS, first_documents
from tensormill.spec.errors import InputError

Infer = Callable[[StripBlocks, np.ndarray], Panels]
"""From documents and term x topic probabilities to document x topic proportions."""

LEADING_TERMS = 10


def completion(
    x: StripBlocks, topics: np.ndarray, infer: Infer, seed: int, executor: Executor
) -> dict[str, Any]:
    """Return the perplexity of a random half of the tokens, given the proportions of the other half."""
    halves = x.map(_halves, DOCUMENTS, first_documents(x), x.scale, topics.any(axis=1), seed)

    def blocks_of(half: PerStrip) -> StripBlocks:
        strips = [strip._replace(node=node) for strip, node in zip(half.strips, half.parts, strict=True)]
        return replace(x, strips=[[], strips])

    seen, unseen = blocks_of(halves[0]), blocks_of(halves[1])
    proportions, shared = RowsOf(infer(seen, topics), DOCUMENTS), executor.share(topics)
    (sums,) = executor.fetch(unseen.map(_scored, DOCUMENTS, x.scale, proportions, shared).total())
    log_likelihood, tokens, documents = sums.tolist()
    if not tokens:
        raise InputError("the documents to be scored have too few known terms for a perplexity")
    return {
        "perplexity": math.exp(-log_likelihood / tokens),
        "held_out_documents": int(documents),
        "scored_tokens": round(tokens),
    }


def _halves(strip: Strip, first: int, scale: float, is_known: np.ndarray, seed: int) -> tuple[Strip, Strip]:
    terms, tokens = strip.indices[: len(strip.values), 0], np.ceil(strip.values / scale).astype(np.int64)
    seen = np.empty(len(tokens))
    for document, begin, end in zip(strip.rows.tolist(), strip.starts, strip.starts[1:], strict=False):
        seen[begin:end] = np.random.default_rng([seed, first + document]).binomial(tokens[begin:end], 0.5)
    values, share = strip.values * is_known[terms], seen / np.maximum(tokens, 1)
    return (
        strip._replace(values=(values * share).astype(values.dtype)),
        strip._replace(values=(values * (1 - share)).astype(values.dtype)),
    )


def _scored(strip: Strip, scale: float, proportions: np.ndarray, topics: np.ndarray) -> np.ndarray:
    log_likelihood = shared_out(strip, scale, proportions, topics)[1]
    return np.array([log_likelihood, strip.values.sum(dtype=float) / scale, len(strip.rows)])


def coherence(x: StripBlocks, topics: np.ndarray, executor: Executor) -> np.ndarray:
    """Return each topic's mean normalised pointwise mutual information of leading terms, by documents."""
    if (count := min(LEADING_TERMS, x.axes[TERMS].length)) < 2:
        return np.zeros(topics.shape[1])
    leaders = np.array([np.argpartition(-column, count - 1)[:count] for column in topics.T])
    together = x.map(_together, DOCUMENTS, leaders, len(topics)).total()
    both, documents = executor.fetch(together, x.map(_filled, DOCUMENTS).total(), name="coherence")
    first, second = np.triu_indices(count, 1)
    joint, apart = both[:, first, second] / documents, both[:, first, first] * both[:, second, second]
    with np.errstate(divide="ignore", invalid="ignore"):
        scores = np.log(joint * documents**2 / apart) / -np.log(joint)
    return np.select([joint == 0, joint == 1], [-1, 1], scores).mean(axis=1)


def _filled(strip: Strip) -> int:
    return len(strip.rows)


def _together(strip: Strip, leaders: np.ndarray, terms: int) -> np.ndarray:
    """Count the documents that hold both of two leaders, in one bit each, as topics x leaders x leaders."""
    distinct, places = np.unique(leaders, return_inverse=True)
    numbers = np.full(terms, -1, np.int32)
    numbers[distinct] = np.arange(len(distinct))
    rows = numbers[strip.indices[: len(strip.values), 0]]
    kept = np.flatnonzero((rows >= 0) & (strip.values > 0))
    documents = np.repeat(strip.rows, np.diff(strip.starts))[kept]
    bits = np.zeros((len(distinct), strip.height // 64 + 1), np.uint64)
    np.add.at(bits, (rows[kept], documents // 64), np.uint64(1) << documents % 64)
    counts = [np.bitwise_count(bits[at, None] & bits[at]).sum(axis=2, dtype=float) for at in places]
    return np.array(counts)
