"""Choosing rows of a tensor by their labels, and summing over modes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tensormill.recipes.time_axis import moments_of
from tensormill.recipes.time_bins import CYCLE_LABELS
from tensormill.spec.errors import InputError
from tensormill.spec.modes import find_mode
from tensormill.spec.options.base import suggestion
from tensormill.spec.options.selection import SPAN, SelectionOptions
from tensormill.spec.period import period
from tensormill.store.arrays import take
from tensormill.store.modes import Mode
from tensormill.store.ragged import is_ragged
from tensormill.store.selections import Cut, Rows
from tensormill.store.tensors import Selection

_SUGGESTED_FROM = 100_000


def narrowed(selection: Selection, options: SelectionOptions) -> Selection:
    """Return what the options leave of a selection. Only labels are read."""
    whole, (rows, kept) = selection.whole, selection.cut
    if is_ragged(whole.modes):
        raise InputError(
            "a ragged tensor can be neither selected from nor summed: ingest the slices you need"
        )
    names, chosen = [mode.name for mode in selection.modes], list(rows)
    by_mode: dict[int, list[str]] = {}
    for name, given in (options.where or {}).items():
        by_mode.setdefault(find_mode(name, names), []).extend(given)
    for at, labels in by_mode.items():
        matched = _matching(selection.modes[at], labels, whole.recipe.timezone or "UTC")
        chosen[kept[at]] = _compact(_listed(rows[kept[at]])[matched])
    summed = {kept[find_mode(name, names)] for name in options.sum or ()}
    if summed:
        whole.refuse_unobserved("a sum")
    if len(summed) == len(kept):
        raise InputError("a sum must leave at least one mode")
    if whole.recipe.text is not None and "term" in (whole.modes[at].name for at in summed):
        raise InputError("a tensor of text must keep its terms, by which it is weighted and searched")
    cut = Cut(tuple(chosen), tuple(at for at in kept if at not in summed))
    return Selection(whole, cut, _modes_left(whole.modes, cut), (*selection.steps, options.step))


def _listed(rows: Rows) -> np.ndarray:
    return np.arange(rows.start, rows.stop) if isinstance(rows, range) else rows


def _compact(rows: np.ndarray) -> Rows:
    first, last = int(rows[0]), int(rows[-1])
    return range(first, last + 1) if last - first < len(rows) else rows.astype(np.uint32)


def _matching(mode: Mode, wanted: Sequence[str], zone: str) -> np.ndarray:
    """Return a mask of the rows with any of these labels. What is no label is read as a period or a range."""
    if not wanted:
        raise InputError(f"no label of {mode.name} was given")
    texts = mode.texts()
    from tensormill.recipes.columns import from_strings, positions_in  # A fit seldom needs Arrow.

    labels, asked = from_strings(texts.tolist()), from_strings(list(dict.fromkeys(wanted)))
    matched = positions_in(labels, asked) >= 0
    others = set(wanted).difference(texts[matched])
    moments = moments_of(mode, np.arange(mode.length)) if others else None
    for text in sorted(others):
        if (inside := _within_cycle(texts, text)).any():
            matched |= inside
            continue
        if moments is None or not (SPAN in text or moments.dtype.kind == "M"):
            hint = "; a range needs times or numbers, weekdays or months" if SPAN in text else ""
            hint = hint or suggestion(text, texts[:_SUGGESTED_FROM])
            raise InputError(f"{mode.name} has no label {text!r}{hint}")
        try:
            inside = within(moments, text, zone)
        except ValueError as error:
            reason = error if moments.dtype.kind == "M" else "its labels are numbers, so give numbers"
            raise InputError(f"cannot read {text!r} for {mode.name}: {reason}") from None
        if not inside.any():
            span = f"{texts[moments.argmin()]} to {texts[moments.argmax()]}"
            raise InputError(f"no row of {mode.name} begins within {text!r}; they run from {span}")
        matched |= inside
    return np.asarray(matched)


def _within_cycle(labels: np.ndarray, text: str) -> np.ndarray:
    """Return a mask of the weekdays or months in a range such as Mon..Fri, or Nov..Feb."""
    first, span, last = map(str.strip, text.partition(SPAN))
    for cycle in (CYCLE_LABELS["weekday"], CYCLE_LABELS["month_of_year"]):
        ends = first or cycle[0], last or cycle[-1]
        if span and len(labels) <= len(cycle) and {*labels, *ends} <= set(cycle):
            start, stop = map(cycle.index, ends)
            return np.isin(labels, np.roll(cycle, -start)[: (stop - start) % len(cycle) + 1])
    return np.zeros(len(labels), bool)


def within(moments: np.ndarray, text: str, zone: str) -> np.ndarray:
    """Return a mask of the times or numbers that lie in a period or a range."""
    inside = np.ones(len(moments), bool)
    ends = text.split(SPAN, 1) if SPAN in text else [text, text]
    for side, (end, compare) in enumerate(
        zip(map(str.strip, ends), (np.greater_equal, np.less_equal), strict=True)
    ):
        if end:
            is_dated = moments.dtype.kind == "M"
            inside &= compare(moments, np.datetime64(period(end, zone)[side]) if is_dated else float(end))
    return inside & bool(text)


def _modes_left(modes: Sequence[Mode], cut: Cut) -> tuple[Mode, ...]:
    left = []
    for at in cut.kept:
        mode, rows = modes[at], cut.rows[at]
        partners = (cut.rows[other] for other in cut.kept if modes[other].label_set == mode.label_set)
        if mode.label_set and not all(np.array_equal(_listed(rows), _listed(other)) for other in partners):
            mode = replace(mode, label_set=None)
        left.append(mode if len(rows) == mode.length else _with_rows(mode, rows))
    return tuple(left)


def _with_rows(mode: Mode, rows: Rows) -> Mode:
    return replace(
        mode,
        length=len(rows),
        labels=mode.texts(_listed(rows)),
        unit=mode.unit if isinstance(rows, range) else None,  # The bins of a unit follow one another.
        slice_norms=None if mode.slice_norms is None else take(mode.slice_norms, rows),
        columns={name: take(column, rows) for name, column in mode.columns.items()},
    )


def skips_times(selection: Selection, name: str) -> bool:
    """Return whether a time that was left out of the selection's mode lies between two that it keeps."""
    whole = selection.cut.kept[find_mode(name, [mode.name for mode in selection.modes])]
    mode, rows = selection.whole.modes[whole], _listed(selection.cut.rows[whole])
    if len(rows) == mode.length:
        return False
    moments = moments_of(mode, every := np.arange(mode.length))
    times = every if moments is None else moments
    return bool(np.count_nonzero((times >= times[rows].min()) & (times <= times[rows].max())) > len(rows))
