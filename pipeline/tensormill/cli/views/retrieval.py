"""Hits, relations and scores as text for people."""

import textwrap

from tensormill.cli.views.fields import Facts, Lines, field, short_title, skipped
from tensormill.spec.wording import number_of

_MEASURES = {
    "map": "MAP",
    "ndcg_10": "nDCG@10",
    "precision_10": "P@10",
    "reciprocal_rank": "MRR",
    "recall": "recall",
}
_MATRIX_ROWS, _MATRIX_COLUMNS = 30, 8
_WIDTH = 110
_NEAR_LINES = 20
"""A match on one of the first lines is found without its number."""


def listed(hits: list[Facts], indent: str) -> Lines:
    width = max((len(hit["label"]) for hit in hits), default=0)
    for hit in hits:
        note = f"in {hit['documents']:,} documents" if "documents" in hit else hit.get("title", "")
        yield f"{indent}{hit['score']:6.3f}  {hit['label']:<{width}}  {short_title(note)}".rstrip()
        facts = [short_title(hit[name]) for name in ("date", "sender", "author") if hit.get(name)]
        facts += [f"in {short_title(hit['attachment'])}"] if "attachment" in hit else []
        facts += [f"page {hit['page']}"] if "page" in hit else []
        facts += [f"line {hit['line']}"] if hit.get("line", 0) > _NEAR_LINES else []
        for text in (", ".join(facts), hit.get("snippet") or hit.get("sentence") or ""):
            yield from _wrapped(text, indent + " " * 8)


def _wrapped(text: str, indent: str) -> list[str]:
    return textwrap.wrap(
        text, _WIDTH, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False
    )


def hits(result: Facts) -> Lines:
    for query in result["queries"]:
        if query["hits"] is not None or query["unknown"]:
            yield f"{query['by']}: {query['query']}"
        if query["unknown"]:
            yield f"  unknown: {', '.join(query['unknown'])}"
        if query["hits"] is not None:
            yield from listed(query["hits"], "  ") if query["hits"] else ["  no hits"]


def vectors(result: Facts) -> Lines:
    yield field("documents", f"{result['documents']:,}")
    yield from skipped(result)
    yield field("known", f"{result['known_share']:.1%} of their words")
    if result["unknown"]:
        terms = number_of(result["unknown_terms"], "term")
        yield field("unknown", f"{terms}: {', '.join(result['unknown'])}")
    for name, language in result.get("languages", {}).items():
        yield field(f"  {name}", f"{language['known_share']:.1%} known")


def evaluation(result: Facts) -> Lines:
    yield field("queries", f"{result['queries']:,}, each to a depth of {result['depth']:,}")
    yield field("", "".join(f"{name:<9}" for name in _MEASURES.values())).rstrip()
    for method, scores in {"search": result, **result["baselines"]}.items():
        yield field(method, "    ".join(f"{scores[name]:.3f}" for name in _MEASURES))
    remarks = {
        "queries have no relevant document, and are left out": result["unjudged_queries"],
        "judged queries are not in the file of queries": len(result["missing_queries"]),
        "relevant documents are not in the index, and count as missed": result["missing_documents"],
    }
    yield from (field("note", f"{count:,} {note}") for note, count in remarks.items() if count)


def _matrix(result: Facts) -> Lines:
    rows, columns = (
        [f"{entity['label']} ({entity['documents']:,})" for entity in result[side]]
        for side in ("rows", "columns")
    )
    lines = [["cosine (documents)", *columns]]
    for name, cosines, counts in zip(rows, result["cosines"], result["together"], strict=True):
        lines.append([name, *map("{:.3f} ({:,})".format, cosines, counts)])
    widths = [max(map(len, cells)) for cells in zip(*lines, strict=True)]
    for line in lines:
        yield "  ".join(map(str.ljust, line, widths)).rstrip()


def _pairs(title: str, pairs: list[Facts]) -> Lines:
    yield title
    yield "  cosine  together  in text  link       entities (documents)"
    for pair in pairs:
        row, column = (f"{pair[side]} ({pair[f'{side}_documents']:,})" for side in ("row", "column"))
        counts = f"{pair['together']:8,}  {pair['in_text']:7,}"
        yield f"  {pair['cosine']:6.3f}  {counts}  {pair['link']:<9}  {row}  {column}"
        if pair.get("sentence") and "documents" not in pair:
            yield from _wrapped(f"{pair['sentence_in']}: {pair['sentence']}", " " * 10)
        headings = {
            "both": "both are named in",
            "row_only": f"{pair['row']} is named, close to {pair['column']}, in",
            "column_only": f"{pair['column']} is named, close to {pair['row']}, in",
        }
        for name, documents in pair.get("documents", {}).items():
            if documents:
                yield f"    {headings[name]}"
                yield from listed(documents, "    ")


def relations(result: Facts) -> Lines:
    rows, columns = len(result["rows"]), len(result["columns"])
    yield field("entities", f"{rows:,} x {columns:,}")
    if result["rare"]:
        yield field("left out", f"{result['rare']:,} in under {result['min_documents']:,} documents")
    if result["unknown"]:
        yield field("unknown", ", ".join(result["unknown"]))
    if rows * columns > 1 and rows <= _MATRIX_ROWS and columns <= _MATRIX_COLUMNS:
        yield from _matrix(result)
    if result["closest"]:
        yield from _pairs("closest", result["closest"])
    if result["unseen"] and len(result["closest"]) > 1:
        title = "closest of those never seen in one document: leads, not evidence"
        yield from _pairs(title, result["unseen"])
