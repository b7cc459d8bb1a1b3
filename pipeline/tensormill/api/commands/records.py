"""`records`: the messages behind a cell, a person, a period or a component; or a store's documents."""

import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from tensormill.analysis.messages.ranking import Ranking, ranked
from tensormill.analysis.messages.selection import described_messages, matching
from tensormill.analysis.summaries.parts import as_columns
from tensormill.api.model import Model
from tensormill.api.opening import fitted_source, fitted_tensor, tensor_or_model
from tensormill.api.outputs import Output
from tensormill.api.results import Item, Result, WrittenTable
from tensormill.api.tensor import Tensor
from tensormill.ingest.readers.mail.fetching import Place, fetch
from tensormill.recipes.raw_amounts import standalone
from tensormill.spec.errors import InputError
from tensormill.spec.options.base import ComputeOptions
from tensormill.spec.options.records import RecordsOptions
from tensormill.spec.options.selection import SelectionOptions
from tensormill.spec.wording import number_of
from tensormill.store.arrays import take
from tensormill.store.input_files import find_files
from tensormill.store.messages import MessageIndex
from tensormill.store.models import ModelData
from tensormill.store.tensors import TensorData

_LISTED = 20
_COLUMNS = {
    **dict.fromkeys(("date", "sender", "name", "recipients", "subject", "id"), str),
    "score": float,
    **dict.fromkeys(("closer_to", "recipients_left_out", "copies"), int),
    "file": str,
    "member": str,
    "start": int,
}
_TEXT_COLUMNS = {"attachments": str, "text": str}
_PIECE_BYTES = 1 << 27
"""How much mail is read at once. An archive is opened again for each piece, so the pieces are large."""
_PIECE_DOCUMENTS = 1 << 10
_LONGEST_CELL = 32_767
"""The characters that a cell holds in Excel."""


class Records(Result, kind="records"):
    matched: int
    messages: list[Item]
    """Empty if they go to an output."""
    documents: list[Item] | None = None
    """Likewise, of a text tensor or an index, which has no messages."""
    warnings: list[str] | None = None


class _Listing(NamedTuple):
    matched: int
    columns: dict[str, type]
    pieces: Callable[[], Iterator[list[Item]]]
    """Yields the items in order, as many at a time as fit in memory with their text, and at least once."""
    notes: list[str]


def records(store: Any, output: Output | None, options: RecordsOptions) -> Records:
    subject = tensor_or_model(store)
    options = options.model_copy(update={"top": options.top or (sys.maxsize if output else _LISTED)})
    is_of_documents = _is_of_documents(subject, store, options)
    listing = _documents(subject.data, options) if is_of_documents else _messages(subject, store, options)
    items = [] if output else [item for piece in listing.pieces() for item in piece]
    result = Records(matched=listing.matched, messages=[], warnings=listing.notes)
    result["documents" if is_of_documents else "messages"] = items
    if output:
        result["table"], notes = _written(listing, output)
        result["warnings"] = listing.notes + notes
    return result.with_table(
        lambda: (_table(piece, listing.columns) for piece in (listing.pieces() if output else [items])),
        None if is_of_documents else {"date": None},
    )


def _written(listing: _Listing, output: Output) -> tuple[WrittenTable, list[str]]:
    """Write the table, and return notes on the cells that a reviewer would not see whole."""
    missing = too_long = 0

    def pieces() -> Iterator[dict[str, Any]]:
        nonlocal missing, too_long
        for items in listing.pieces():
            missing += sum(item.get("text", "") is None for item in items)
            table = _table(items, listing.columns)
            texts = (table[name] for name, kind in listing.columns.items() if kind is str)
            too_long += sum(len(cell or "") > _LONGEST_CELL for column in texts for cell in column)
            yield table

    written, notes = output.write_table(pieces()), []
    if missing:
        notes.append(
            f"the text of {number_of(missing, 'message')} was not found at its source; "
            "give the mailbox with --mail"
        )
    if too_long and output.format == "csv":
        notes.append(
            f"{number_of(too_long, 'cell has', 'cells have')} more than the {_LONGEST_CELL:,} characters "
            "that Excel can hold in one"
        )
    return written, notes


def _messages(subject: Tensor | Model, store: Any, options: RecordsOptions) -> _Listing:
    if isinstance(subject, Tensor) and (options.chosen or options.tensor):
        raise InputError("component, role, topic and tensor are for a model, and this is a tensor")
    tensor = _fitted(subject.data, store, options.tensor) if isinstance(subject, Model) else subject.data
    index = MessageIndex.of(tensor)
    dates = index.columns["date"].read()
    wanted = matching(tensor, index, dates, options.where)
    if isinstance(subject, Model) and options.chosen:
        ranking = ranked(subject.data, tensor, index, wanted, options)
    else:
        messages = np.flatnonzero(wanted)
        listed = messages[np.argsort(dates[messages], kind="stable")[: options.top]]
        ranking = Ranking(len(messages), listed, [None] * len(listed), [None] * len(listed))
    origin = tensor.whole.origin
    assert origin
    mailboxes = find_files(options.mail, of="mail") if options.mail and options.text else []
    added = subject.data.metrics.get("documents_added") if isinstance(subject, Model) else None
    notes = (
        [f"this list is from the tensor, which lacks the {number_of(added, 'added message')}"]
        if added
        else []
    )

    def pieces() -> Iterator[list[Item]]:
        filled = np.cumsum(take(index.columns["size"], ranking.messages)) // _PIECE_BYTES
        for rows in np.split(np.arange(len(filled)), np.flatnonzero(np.diff(filled)) + 1):
            items = described_messages(index, listed := ranking.messages[rows])
            for item, row in zip(items, rows.tolist(), strict=True):
                item |= {"score": ranking.scores[row], "closer_to": ranking.closer_to[row]}
            if options.text:
                facts = (take(index.columns[name], listed).tolist() for name in Place._fields)
                texts = fetch(list(map(Place, *facts)), origin.root, mailboxes)
                items = [item | text for item, text in zip(items, texts, strict=True)]
            yield items

    return _Listing(ranking.matched, _COLUMNS | (_TEXT_COLUMNS if options.text else {}), pieces, notes)


def _is_of_documents(subject: Tensor | Model, store: Any, options: RecordsOptions) -> bool:
    """Return whether it is text; or an index of mail that answers from its own copy of the messages.

    It does so if it lacks its tensor, or has added messages that the tensor lacks.
    """
    data = subject.data
    if isinstance(data, TensorData):
        return data.recipe.reader == "text"
    if not data.input.recipe.is_mail:
        return data.input.recipe.reader == "text"
    modes = {condition.partition("=")[0].strip().lower() for condition in options.where}
    needs_tensor = options.chosen or options.tensor or options.mail or modes & {"recipient", "person", "term"}
    if data.input.added and not needs_tensor and (data.contents or not options.text):
        return True
    return bool(data.contents) and not (options.tensor or fitted_source(data, store, None))


def _documents(data: TensorData | ModelData, options: RecordsOptions) -> _Listing:
    from tensormill.analysis.chosen_documents import chosen
    from tensormill.analysis.retrieval.hits import described

    if options.chosen or options.tensor or options.mail:
        raise InputError("component, role, topic, tensor and mail need the tensor of `ingest mail`")
    if isinstance(data, ModelData):
        recipe, contents, mode = data.input.recipe, data.contents, data.unsummed().modes[1]
    else:
        recipe, contents, mode = (
            data.recipe,
            standalone(data).contents if data.selection else data.contents,
            data.modes[1],
        )
    if options.text and not contents:
        raise InputError(
            "this store does not have the documents' text: give a tensor that this version has ingested "
            "without --no-keep-text, or its index"
        )
    mask, notes = chosen(mode, SelectionOptions.parse({"where": options.where}).where or {}, recipe)
    items = described(mode, recipe, rows := np.flatnonzero(mask)[: options.top])

    def pieces() -> Iterator[list[Item]]:
        for first in range(0, max(1, len(rows)), _PIECE_DOCUMENTS):
            piece = items[first : first + _PIECE_DOCUMENTS]
            if options.text and contents:
                texts = contents.texts_at(rows[first : first + _PIECE_DOCUMENTS])
                piece = [item | {"text": text} for item, text in zip(piece, texts, strict=True)]
            yield piece

    names = ["label", *(name for item in items for name in item), *(["text"] if options.text else [])]
    return _Listing(int(mask.sum()), dict.fromkeys(names, str), pieces, notes)


def _table(items: list[Item], columns: dict[str, type]) -> dict[str, Any]:
    def cell(value: Any, kind: type) -> Any:
        if isinstance(value, list):
            return ", ".join(value)
        return value if value is None else kind(value)

    rows = [{name: cell(item.get(name, ""), kind) for name, kind in columns.items()} for item in items]
    return as_columns(rows, columns)


def _fitted(model: ModelData, store: Any, given: Any) -> TensorData:
    """Return the model's tensor: where it was, or beside the model if both have moved."""
    if not model.input.recipe.is_mail:
        raise InputError("this model has no messages behind it: its tensor was not made by `ingest mail`")
    if tensor := fitted_tensor(model, store, given, ComputeOptions.parse({})):
        return tensor
    raise InputError(
        f"{given or model.input.location or ''} is not the tensor that this model was fitted to; "
        "give that with --tensor, or fit the model again"
    )
