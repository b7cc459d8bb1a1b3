"""A corpus that is given as its texts, where Python calls also take paths."""

import os
import re
from typing import Any

from tensormill.api.arrays.from_arrays import library_of
from tensormill.spec.errors import InputError
from tensormill.spec.options.text import DocumentOptions, TextOptions
from tensormill.spec.registry import Command

_SAMPLED = 100
_PATH = re.compile(
    r"[^\s\u3001\u3002\uff0c]*|(?:\S+ ){0,3}\S*(?:\.[A-Za-z]\w{0,6}|/\S*(?: \S+)?)|[~.]*/[^\n]*"
)
"""One word, or a few with a slash or an extension. Chinese has commas and stops where others have spaces."""


def _first_texts(value: Any) -> list[str]:
    """Return the texts among the first items of a list, or of a series or array of one dimension."""
    if library_of(value) == "pyarrow" and hasattr(value, "null_count"):
        value = value[:_SAMPLED].to_pylist()
    elif library_of(value) == "dask" or not (
        isinstance(value, list | tuple) or len(getattr(value, "shape", ())) == 1
    ):
        return []
    return [item for item in getattr(value, "iloc", value)[:_SAMPLED] if isinstance(item, str)]


def is_column(value: Any) -> bool:
    """Return whether it is a list, a series or an array that begins with text."""
    return bool(_first_texts(value))


def _is_corpus(value: Any) -> bool:
    """Tell texts from paths. A mistyped path must not become a document."""
    texts = list(filter(None, _first_texts(value)))
    paths = [text for text in texts if len(text) < 4096 and _PATH.fullmatch(text)]
    return len(paths) < len(texts) / 2 and not any(map(os.path.exists, texts))


def corpus_of(texts: Any) -> Any:
    """Return a table of `text`. A pandas index that is more than a count of the rows gives the `id`."""
    import pyarrow as pa

    try:
        columns = {
            "text": texts
            if library_of(texts) == "pyarrow"
            else pa.array(texts, pa.large_string(), from_pandas=True)
        }
    except (pa.ArrowException, UnicodeError, TypeError):
        at, item = next((at, item) for at, item in enumerate(texts) if not _is_text(item))
        raise InputError(f"document {at} (from 0) is not Unicode text: {item!r:.60}") from None
    if library_of(texts) == "pandas" and not texts.index.equals(type(texts)(range(len(texts))).index):
        from tensormill.ingest.formats.pandas_columns import index_labels

        columns["id"] = pa.array(index_labels(texts.index))
    return pa.table(columns)


def _is_text(item: Any) -> bool:
    return not re.search("[\ud800-\udfff]", item) if isinstance(item, str) else item is None or item != item


def with_corpus(command: Command, source: Any, given: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """Return a call's source and options, with a table in place of documents that are given as texts."""
    if not issubclass(command.options, DocumentOptions):
        return source, given
    for name in {"parallel", "in_language"} & given.keys():
        if isinstance(groups := given[name], dict):
            tables = {key: corpus_of(texts) for key, texts in groups.items() if _is_corpus(texts)}
            if name == "parallel":  # Translations are aligned by their ids, and so by their order.
                tables = {key: _numbered(table) for key, table in tables.items()}
                if len(set(map(len, tables.values()))) > 1 and not any(
                    library_of(one) == "pandas" for one in groups.values()
                ):
                    raise InputError("translations are aligned by their order, but their numbers differ")
            given = given | {name: groups | tables}
    if command.options is TextOptions:
        return corpus_of(source) if _is_corpus(source) else source, given
    if not _is_corpus(given.get("files")):
        return source, given
    # The columns of the model's own documents are not there.
    table = corpus_of(given["files"])
    bare = {
        "text": "text",
        "id": "id" if "id" in table.column_names else "none",
        "keep": "none",
        "entities": "none",
    }
    return source, bare | given | {"files": table}


def _numbered(table: Any) -> Any:
    return table if "id" in table.column_names else table.append_column("id", [range(1, len(table) + 1)])
