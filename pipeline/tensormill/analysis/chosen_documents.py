"""The documents that `where` chooses: by label, or by a value, a period or a range of any column."""

import re
from collections.abc import Mapping, Sequence
from fnmatch import translate

import numpy as np
import pyarrow as pa

from tensormill.analysis.topics.date_columns import are_dates, date_column, read_dates
from tensormill.analysis.topics.grouping import columns_of, distinct_values, labels_in, spelling_of
from tensormill.recipes.selection import within
from tensormill.spec.errors import InputError
from tensormill.spec.options.base import suggestion
from tensormill.spec.options.selection import SPAN
from tensormill.spec.wording import some_of
from tensormill.store.arrays import AnyArray
from tensormill.store.modes import Mode
from tensormill.store.recipe import Recipe

_LABELS = ("label", "id", "document")
_RANGE = re.compile(rf"\s*(-?\d+(?:\.\d+)?)?\s*{re.escape(SPAN)}\s*(-?\d+(?:\.\d+)?)?\s*")
_NUMBER = re.compile(r"\s*-?\d+(?:\.\d+)?\s*")


def chosen(
    documents: Mode, where: Mapping[str, Sequence[str]], recipe: Recipe
) -> tuple[np.ndarray, list[str]]:
    """Return a mask of the documents with one of the values of every column, and notes on unused values."""
    mask, notes = np.ones(documents.length, bool), []
    for given, wanted in where.items():
        name, column = _column(documents, given, recipe)
        codes, values = distinct_values(column)
        is_dated = name is not None and are_dates(name, column, recipe)
        texts = values.to_pylist()
        moments = _moments(name or given, values, recipe) if is_dated else None
        matched = [_having(texts, moments, text, given, recipe, is_label=name is None) for text in wanted]
        for text, found in zip(wanted, matched, strict=True):
            if not found.any():
                hint = "" if is_dated else suggestion(text, texts[:10_000])
                notes.append(f"no {documents.name} has {given}={text}{hint}")
        mask &= np.any(matched, axis=0)[codes] if matched else False
    return mask, notes


def _column(documents: Mode, given: str, recipe: Recipe) -> tuple[str | None, AnyArray]:
    """Return a column with its name, or the labels with None. `date` is whichever column has the dates."""
    columns = columns_of(documents)
    name = spelling_of(given, columns)
    if name is None and given.casefold() in (*_LABELS, documents.name):
        return None, documents.texts()
    if name is None and given.casefold() in ("date", "time"):
        name = date_column(columns, recipe)
    if name is None:
        known = [documents.name, *columns]
        raise InputError(
            f"where: there is no column {given!r}{suggestion(given, known)}; there are {some_of(known)}"
        )
    return name, columns[name]


def _moments(name: str, values: pa.Array, recipe: Recipe) -> np.ndarray:
    micros, is_dated, _ = read_dates(name, values, recipe)
    return np.where(is_dated, micros.astype("M8[us]"), np.datetime64("NaT"))


def _having(
    values: list[str], moments: np.ndarray | None, wanted: str, column: str, recipe: Recipe, *, is_label: bool
) -> np.ndarray:
    """Return a mask of the distinct values that are the wanted one, list it, or lie within it."""
    is_exact = np.array(values, object) == wanted
    if is_label and is_exact.any():
        return np.asarray(is_exact)
    if moments is not None:
        try:
            return np.asarray(is_exact | within(moments, wanted, recipe.timezone or "UTC"))
        except ValueError as error:
            if is_exact.any():
                return np.asarray(is_exact)
            raise InputError(f"cannot read {wanted!r} for {column}: {error}") from None
    if _RANGE.fullmatch(wanted):
        numbers = np.array([float(text) if _NUMBER.fullmatch(text) else np.nan for text in values])
        return np.asarray(is_exact | within(numbers, wanted, "UTC"))
    # Only the star is special, since titles and ids have brackets and question marks.
    pattern = re.compile(translate(re.sub(r"[?[]", r"[\g<0>]", wanted.strip())), re.IGNORECASE)
    return np.asarray(is_exact | [any(map(pattern.match, labels_in(text))) for text in values])
