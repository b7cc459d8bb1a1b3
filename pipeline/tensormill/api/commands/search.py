"""`search`: the hits of a text index for texts, documents or terms."""

from typing import Any

import numpy as np

from tensormill.analysis.retrieval.search import answers
from tensormill.api.model import Model
from tensormill.api.opening import index_of, opened_briefly
from tensormill.api.outputs import Output
from tensormill.api.results import Item, Result
from tensormill.spec.errors import InputError
from tensormill.spec.options.retrieval import SearchOptions

_FACTS = ("title", "date", "sender", "author", "attachment", "page", "snippet")


class Hits(Result, kind="hits"):
    found: str
    """Whether the hits are "documents" or "terms"."""
    queries: list[Item]
    """The queries, each with its `hits` unless those go to an output."""
    warnings: list[str]


def search(store: Any, output: Output | None, options: SearchOptions) -> Hits:
    if not (options.query or options.queries or options.like or options.term):
        raise InputError("give something to search for: a text, --like, --term or --queries")
    # Without a file of queries each block is read once, so nothing is gained by keeping it.
    is_brief = not (options.queries or isinstance(store, Model))
    found, notes = answers(
        index_of(opened_briefly(store), 0) if is_brief else index_of(store, options.memory_limit),
        options,
        in_full=not (output and options.queries),
    )
    queries = [answer | {"hits": None} for answer in found] if output else found
    return Hits(found=options.find, queries=queries, warnings=notes).with_table(
        lambda: [_table(found, options.find)]
    )


def _table(found: list[Item], find: str) -> dict[str, np.ndarray]:
    listed = [(answer, rank, hit) for answer in found for rank, hit in enumerate(answer["hits"], 1)]
    facts = [name for name in _FACTS if any(name in hit for *_, hit in listed)]
    return {
        "query": np.array([answer["query"] for answer, _, _ in listed], object),
        "rank": np.array([rank for _, rank, _ in listed], np.int64),
        find.removesuffix("s"): np.array([hit["label"] for *_, hit in listed], object),
        "score": np.array([hit["score"] for *_, hit in listed], np.float64),
        **{name: np.array([str(hit.get(name, "")) for *_, hit in listed], object) for name in facts},
    }
