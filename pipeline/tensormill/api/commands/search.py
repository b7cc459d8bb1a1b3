"""`search`: the hits of a text index for texts, documents or terms."""

from typing import Any

import numpy as np

from tensormill.analysis.retrieval.answers import answers
from tensormill.api.model import Model
from tensormill.api.opening import index_of
from tensormill.api.runs import Run
from tensormill.spec.errors import InputError
from tensormill.spec.options.retrieval import SearchOptions
from tensormill.store.location import PathLike


def search(store: Any, output: PathLike | None, options: SearchOptions, run: Run) -> dict[str, Any]:
    if not (options.query or options.queries or options.like or options.term):
        raise InputError("give something to search for: a text, --like, --term or --queries")
    # Without a file of queries each block is read once, so nothing is gained by keeping it.
    is_brief = not (options.queries or isinstance(store, Model))
    found = answers(index_of(store, 0 if is_brief else options.memory_limit), options)
    result = {"kind": "hits", "found": options.find, "queries": found}
    if output is None:
        return result
    from tensormill.api.result_tables import write_table

    listed = [(own, rank, hit) for own in found for rank, hit in enumerate(own["hits"], 1)]
    table = {
        "query": np.array([own["query"] for own, _, _ in listed], object),
        "rank": np.array([rank for _, rank, _ in listed], np.int64),
        options.find.removesuffix("s"): np.array([hit["label"] for *_, hit in listed], object),
        "score": np.array([hit["score"] for *_, hit in listed], np.float64),
    }
    result["queries"] = [own | {"hits": None} for own in found]
    return write_table([table], output, options, run, result)
