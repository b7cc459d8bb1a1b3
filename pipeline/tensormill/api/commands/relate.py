"""`relate`: which entities of a text index belong together."""

from typing import Any

import numpy as np

from tensormill.analysis.retrieval.entities import Relating
from tensormill.analysis.retrieval.relations import Entities, closest_pairs, pair_tables, relations
from tensormill.api.opening import index_of
from tensormill.api.runs import Run
from tensormill.engine.execution.session import session
from tensormill.spec.options.retrieval import RelateOptions
from tensormill.store.location import PathLike

_LISTED_PAIRS = 50_000
"""A larger matrix is left out of a result, and goes to a table."""
_EXPLAINED = 5


def relate(store: Any, output: PathLike | None, options: RelateOptions, run: Run) -> dict[str, Any]:
    with session(options) as executor:
        relating = Relating(index_of(store, options.memory_limit), options, executor)
        rows, columns = relating.rows, relating.columns
        best = closest_pairs(rows, columns, options.top)
        explained = _EXPLAINED * (len(best["closest"]) == 1) if options.explain is None else options.explain
        for pair in (pair for pairs in best.values() for pair in pairs if explained):
            pair.facts["documents"] = relating.explanation(pair, explained)
    result: dict[str, Any] = {
        "kind": "relations",
        "rows": _listed(rows),
        "columns": _listed(columns),
        **{name: [pair.facts for pair in pairs] for name, pairs in best.items()},
        "rare": len(relating.rare),
        "min_documents": options.min_documents,
        "unknown": relating.unknown,
    }
    whole = relations(rows, columns) if len(rows.names) * len(columns.names) <= _LISTED_PAIRS else None
    result |= {name: whole and getattr(whole, name).tolist() for name in ("cosines", "together", "in_text")}
    if output is None:
        return result
    from tensormill.api.result_tables import write_table

    return write_table((table for _, table in pair_tables(rows, columns)), output, options, run, result)


def _listed(entities: Entities) -> list[dict[str, Any]]:
    counts = zip(
        entities.names, entities.documents.tolist(), np.diff(entities.named.indptr).tolist(), strict=True
    )
    return [{"label": name, "documents": tagged, "in_text": named} for name, tagged, named in counts]
