"""A model's documents in groups: by the period of a date column, or by the values of any other."""

import re
from collections.abc import Mapping
from typing import NamedTuple, get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from tensormill.analysis.topics.date_columns import are_dates, date_column, read_dates
from tensormill.kernels.coordinates import Tally
from tensormill.recipes.columns import from_strings, is_blank, to_numpy
from tensormill.recipes.time_bins import bin_labels, bin_numbers, main_span, unit_for
from tensormill.recipes.unfolding import SEPARATOR
from tensormill.spec.errors import InputError
from tensormill.spec.modes import CalendarUnit, ModeColumn, TimeUnit
from tensormill.spec.options.base import suggestion
from tensormill.spec.wording import some_of
from tensormill.store.arrays import AnyArray, chunks_of, loaded
from tensormill.store.modes import Mode
from tensormill.store.recipe import Recipe

_MOST_PERIODS, _USUAL_DOCUMENTS = 60, 20
"""Unless a unit is given, it is the finest with no more periods, and with so many documents to each."""
_LONGEST_MEAN_THREAD = 10
"""A subject that more documents share on average is a category, such as "sport"."""
_UNITS: tuple[TimeUnit, ...] = get_args(CalendarUnit)
_LIST = re.compile(r"""\s*\[\s*(?:["'\]]|-?\d+\s*[,\]])""")


class Grouping(NamedTuple):
    groups: Mode
    """Named after the column. Periods are in order of time, and have a unit."""
    members: csr_array
    """Documents x groups, with a one for each member. A list of values puts a document in several."""
    skipped: dict[str, int]
    """The documents that are in no group, by reason."""


def columns_of(documents: Mode) -> Mapping[str, AnyArray]:
    """Return what is known of each document. One that an unfolding made has the labels that it joins."""
    names = documents.name.split(SEPARATOR)
    if documents.columns or len(names) == 1:
        return documents.columns
    parts = zip(*(label.rsplit(SEPARATOR, len(names) - 1) for label in documents.texts()), strict=False)
    return {name: np.array(labels, object) for name, labels in zip(names, parts, strict=False)}


def usual_column(documents: Mode, recipe: Recipe) -> ModeColumn | None:
    """Return the column to group by unasked: that of ingest's `by`, unless only another has dates."""
    columns = columns_of(documents)
    name, unit = (spelling_of(recipe.by.column, columns), recipe.by.unit) if recipe.by else (None, None)
    if not (name and unit):
        name, unit = date_column(columns, recipe) or name, None
    return None if name is None else ModeColumn(name, name, unit)


def spelling_of(name: str, columns: Mapping[str, AnyArray]) -> str | None:
    return (
        name if name in columns else next((one for one in columns if one.casefold() == name.casefold()), None)
    )


def distinct_values(column: AnyArray) -> tuple[np.ndarray, pa.Array]:
    """Return each row's place among the column's distinct values, and those."""
    texts = pa.chunked_array([from_strings(chunk.tolist()) for _, chunk in chunks_of(column)])
    encoded = pc.dictionary_encode(texts.combine_chunks())
    return to_numpy(encoded.indices), encoded.dictionary


def grouped(documents: Mode, by: ModeColumn, recipe: Recipe, has_terms: np.ndarray) -> Grouping:
    """Return the groups of the documents that have terms. No group is empty."""
    columns = columns_of(documents)
    if (name := spelling_of(by.column, columns)) is None:
        known = f"they have {some_of(list(columns))}" if columns else "ingest has kept none"
        raise InputError(
            f"by: the documents have no column {by.column!r}{suggestion(by.column, list(columns))}; {known}, "
            f"and a date may end in :{', :'.join(_UNITS)}"
        )
    codes, values = distinct_values(columns[name])
    uses = np.bincount(codes[has_terms], minlength=len(values))
    if by.unit or are_dates(name, columns[name], recipe):
        groups, of_values, skipped = _periods(name, by.unit, values, uses, recipe)
    else:
        groups, of_values, skipped = _categories(name, values, uses)
    if not groups.length:
        raise InputError(f"by: no document with a term has a value in the column {name!r}")
    members = csr_array(of_values[codes].multiply(has_terms[:, np.newaxis]))
    members.eliminate_zeros()
    skipped["no term"] = int(np.count_nonzero(~has_terms))
    return Grouping(groups, members, {reason: int(count) for reason, count in skipped.items() if count})


def threads_of(documents: Mode) -> np.ndarray:
    """Return the number of each document's thread. Replies and reprints share a subject."""
    from tensormill.ingest.readers.mail.quotations import thread_numbers  # It loads Polars.

    if name := spelling_of("subject", documents.columns) or spelling_of("title", documents.columns):
        distinct, threads = np.unique(thread_numbers(loaded(documents.columns[name])), return_inverse=True)
        if len(threads) <= _LONGEST_MEAN_THREAD * len(distinct):
            return threads
    return np.arange(documents.length)


def thread_squares(threads: np.ndarray, members: csr_array) -> np.ndarray:
    """Return the sum of the squared lengths of each group's threads."""
    rows, groups = members.nonzero()
    lengths = csr_array((np.ones(len(rows)), (threads[rows], groups)), members.shape)
    return np.asarray(lengths.power(2).sum(axis=0))


def _pairs(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> csr_array:
    return csr_array((np.ones(len(rows), np.float32), (rows, columns)), shape)


def _categories(name: str, values: pa.Array, uses: np.ndarray) -> Grouping:
    """Return the groups of the distinct `values`, from the largest, given how many documents have each."""
    listed = [labels_in(text) if count else [] for text, count in zip(values.to_pylist(), uses, strict=True)]
    lengths = np.array(list(map(len, listed)), np.int64)
    rows = np.repeat(np.arange(len(listed)), lengths)
    labels, places = np.unique(
        np.array([one for some in listed for one in some], object), return_inverse=True
    )
    order = np.argsort(-np.bincount(places, uses[rows], len(labels)), kind="stable")
    members = _pairs(rows, np.argsort(order)[places], (len(listed), len(labels)))
    return Grouping(Mode(name, len(labels), labels[order]), members, {f"no {name}": uses[lengths == 0].sum()})


def is_list(text: str) -> bool:
    return bool(_LIST.match(text))


def labels_in(text: str) -> list[str]:
    """Return the items of a list, as ingest keeps one; or else the value, unless it is blank."""
    if is_list(text):
        from tensormill.ingest.readers.text.documents import listed_names

        if (names := listed_names(text, "\0") if text.strip("[] ") else []) is not None:
            return list({name.strip() for name in names} - {""})
    return [] if is_blank(text) else [text.strip()]


def _periods(
    name: str, unit: TimeUnit | None, values: pa.Array, uses: np.ndarray, recipe: Recipe
) -> Grouping:
    """Return the periods of the distinct `values`, given how many documents have each."""
    moments, is_dated, is_blank_value = read_dates(name, values, recipe)
    skipped = {
        f"no {name}": uses[is_blank_value].sum(),
        "not a date": uses[~is_dated & ~is_blank_value].sum(),
    }
    if not len(rows := np.flatnonzero(is_dated & (uses > 0))):
        raise InputError(f"by: the column {name!r} has no dates; without a unit, its values are categories")
    if not recipe.stored.get("keep_far_dates"):
        days = bin_numbers(moments[rows], "day")
        first, last = main_span(Tally.of(days, uses[rows]), "day")
        is_near = (days >= first) & (days <= last)
        skipped["far-off date"], rows = uses[rows[~is_near]].sum(), rows[is_near]
    unit = unit or unit_for(moments[rows], uses[rows], _MOST_PERIODS, _USUAL_DOCUMENTS)
    bins, places = np.unique(bin_numbers(moments[rows], unit), return_inverse=True)
    periods = Mode(name, len(bins), bin_labels(bins, unit), unit=unit)
    return Grouping(periods, _pairs(rows, places, (len(values), len(bins))), skipped)
