"""Choosing messages by their people, times and terms, and describing them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC

import numpy as np
import polars as pl

from tensormill.analysis.labels import Item, records_of
from tensormill.analysis.messages.evidence import ByMode
from tensormill.recipes.columns import from_dictionary, from_strings, positions_in
from tensormill.recipes.time_bins import bin_labels
from tensormill.spec.errors import InputError
from tensormill.spec.options.base import suggestion
from tensormill.spec.period import period
from tensormill.store.arrays import take
from tensormill.store.messages import NO_DATE, MessageIndex
from tensormill.store.tensors import Selection, TensorData

_MODES = ("sender", "recipient", "person", "time", "term", "message")


def matching(tensor: TensorData, index: MessageIndex, dates: np.ndarray, where: Sequence[str]) -> np.ndarray:
    """Return a mask of the messages that meet, for each mode, any of its conditions mode=label."""
    by_mode = defaultdict(list)
    for condition in where:
        mode, _, label = (part.strip() for part in condition.partition("="))
        if mode.lower() not in _MODES:
            raise InputError(f"where: there is no mode {mode!r}; use one of {', '.join(_MODES)}")
        by_mode[mode.lower()].append(label)
    wanted = np.full(len(dates), tensor.selection is None)
    for *_, messages in message_rows(tensor, index) if tensor.selection else ():
        wanted[messages] = True
    for mode, labels in by_mode.items():
        if mode == "time":
            wanted &= _during(dates, labels)
        elif mode == "term":
            wanted &= _using(tensor, index, labels)
        elif mode == "message":
            ids = pl.Series(index.columns["id"].read(), dtype=pl.String)
            wanted &= ids.is_in([label.strip("<>").partition(" ")[0] for label in labels]).to_numpy()
        else:
            wanted &= _involving(index, mode, labels)
    return wanted


def _during(dates: np.ndarray, periods: Sequence[str]) -> np.ndarray:
    try:
        spans = [[end.replace(tzinfo=UTC).timestamp() for end in period(text)] for text in periods]
    except ValueError as error:
        raise InputError(f"where: time: {error}") from None
    return np.any([(dates >= first) & (dates <= last) for first, last in spans], axis=0)


def _involving(index: MessageIndex, mode: str, labels: Sequence[str]) -> np.ndarray:
    addresses, names = (pl.Series(index.columns[key].read(), dtype=pl.String) for key in ("people", "names"))
    is_meant = np.zeros(len(addresses), bool)
    aliases = index.aliases()
    person_of = dict(zip(aliases["address"], aliases["person"], strict=True))
    for label in (person_of.get(label, label) for label in map(str.lower, labels)):
        if not (is_named := ((addresses == label) | (names.str.to_lowercase() == label)).to_numpy()).any():
            hint = suggestion(label, addresses[:100_000])
            raise InputError(f"nobody has the address or name {label!r}{hint}")
        is_meant |= is_named
    found = is_meant[index.columns["sender"].read()] & (mode != "recipient")
    if mode != "sender":
        pairs = np.flatnonzero(is_meant[index.columns["recipients"].read()])
        found[index.columns["recipient_offsets"].read().searchsorted(pairs, "right") - 1] = True
    return np.asarray(found)


def _using(tensor: TensorData, index: MessageIndex, words: Sequence[str]) -> np.ndarray:
    """Return a mask of the messages with any of the words: a term's label, or text that gives one term."""
    from tensormill.recipes.accents import AccentVariants
    from tensormill.recipes.tokens import Tokeniser

    if not tensor.recipe.text:
        raise InputError("where: this tensor has no terms; ingest with --tensor terms or messages")
    term_mode = next(mode for mode in tensor.modes if mode.name == "term")
    known, terms = set(term_mode.texts()), list[str]()
    tokeniser = Tokeniser(tensor.recipe.text)
    words = [word if word in known else tokeniser.as_phrase(word) or word for word in words]
    spellings = AccentVariants(tokeniser, term_mode).of(words)
    for word, by_term in zip(words, spellings, strict=True):
        variants = [word] if word in known else next(iter(by_term.values())) if len(by_term) == 1 else []
        if not known.intersection(variants):
            raise InputError(f"where: {word!r} is not one of the tensor's terms")
        terms += variants
    found = np.zeros(index.columns["date"].shape, bool)
    for modes, _, messages in message_rows(tensor, index):
        codes, labels = modes["term"]
        found[messages[(positions_in(labels, from_strings(terms)) >= 0)[codes]]] = True
    return found


def message_rows(tensor: TensorData, index: MessageIndex) -> Iterator[tuple[ByMode, np.ndarray, np.ndarray]]:
    """Yield each piece's rows: their labels, values and messages. Of a selection, only its own."""
    selection = Selection.of(tensor)
    narrowed = {
        mode.name: from_strings(mode.texts(np.asarray(rows)).tolist())
        for mode, rows in zip(selection.whole.modes, selection.cut.rows, strict=True)
        if len(rows) < mode.length
    }
    for piece in index.pieces:
        rows, modes = piece.load(), {}
        for at, (mode, codes) in enumerate(zip(selection.whole.modes, rows.codes, strict=True)):
            if at in rows.dictionaries:
                modes[mode.name] = codes, from_dictionary(rows.dictionaries[at])
            else:
                numbers, places = np.unique(codes, return_inverse=True)
                labels = bin_labels(numbers, mode.unit) if mode.unit else mode.texts(numbers)
                modes[mode.name] = places, from_strings(labels.tolist())
        assert rows.values is not None
        kept = np.ones(len(rows), bool)
        for name, chosen in narrowed.items():
            kept &= (positions_in(modes[name][1], chosen) >= 0)[modes[name][0]]
        if kept.any():
            modes = {name: (codes[kept], labels) for name, (codes, labels) in modes.items()}
            yield modes, rows.values[kept], piece.arrays["message"].read()[kept]


def described_messages(index: MessageIndex, messages: np.ndarray) -> list[Item]:
    columns = index.columns
    facts = ("id", "subject", "copies", "file", "member", "start", "date", "sender")
    rows = records_of({name: take(columns[name], messages) for name in facts})
    people, names, offsets, recipients = (
        columns[name].read() for name in ("people", "names", "recipient_offsets", "recipients")
    )
    # An older index names every recipient, and so has no such column.
    left_out = columns["recipients_left_out"].read() if "recipients_left_out" in columns else None
    for row, at in zip(rows, messages, strict=True):
        row["date"] = None if row["date"] == NO_DATE else f"{np.datetime64(row['date'], 's')}Z"
        row["sender"], row["name"] = people[row["sender"]], names[row["sender"]]
        row["recipients"] = people[recipients[offsets[at] : offsets[at + 1]]].tolist()
        row["recipients_left_out"] = 0 if left_out is None else int(left_out[at])
    return rows
