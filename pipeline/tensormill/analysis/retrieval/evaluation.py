"""An index's rankings against relevance judgements, beside each of its two ingredients alone."""

import re
import unicodedata
from collections.abc import Collection, Iterable

from tensormill.ingest.readers.small_files import read_judgements
from tensormill.spec.errors import InputError

_WHOLE_NUMBER = re.compile(r"0*(\d+)(\.0+)?")


def _loose(name: str) -> str:
    match = _WHOLE_NUMBER.fullmatch(name := unicodedata.normalize("NFKC", name))
    return match[1] if match else name.casefold()


def _respelt(names: Iterable[str], known: Collection[str]) -> dict[str, str]:
    """A spreadsheet writes 007 as 7 or 7.0, so a name that is missing stands for the only one like it."""
    spellings = {name: name for name in names}
    if missing := [name for name in spellings if name not in known]:
        alike: dict[str, list[str]] = {}
        for name in known:
            alike.setdefault(_loose(name), []).append(name)
        spellings |= {name: own[0] for name in missing if len(own := alike.get(_loose(name), [])) == 1}
    return spellings


def relevant_documents(
    path: str, encoding: str, queries: Collection[str], documents: Collection[str]
) -> dict[str, dict[str, float]]:
    judged = read_judgements(path, encoding)
    query_names = _respelt(judged, queries)
    document_names = _respelt((name for own in judged.values() for name in own), documents)
    relevant: dict[str, dict[str, float]] = {}
    for query, grades in judged.items():
        for document, grade in grades.items():
            if grade > 0:
                relevant.setdefault(query_names[query], {})[document_names[document]] = grade
    if not relevant:
        raise InputError(f"{path} judges no document relevant: that takes a relevance above 0")
    return relevant
