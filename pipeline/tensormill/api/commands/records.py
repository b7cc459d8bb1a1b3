"""`records`: the messages behind a cell, a person, a period or a component; or a store's documents."""

from typing import Any

import numpy as np

from tensormill.analysis.messages.ranking import Ranking, ranked
from tensormill.analysis.messages.selection import described_messages, matching
from tensormill.analysis.summaries.parts import as_columns
from tensormill.api.model import Model
from tensormill.api.opening import fitted_source, fitted_tensor, tensor_or_model
from tensormill.api.results import Item, Result
from tensormill.api.tensor import Tensor
from tensormill.ingest.readers.mail.fetching import Place, fetch
from tensormill.recipes.raw_amounts import standalone
from tensormill.spec.errors import InputError
from tensormill.spec.options.base import ComputeOptions
from tensormill.spec.options.records import RecordsOptions
from tensormill.spec.options.selection import SelectionOptions
from tensormill.store.arrays import take
from tensormill.store.input_files import find_files
from tensormill.store.messages import MessageIndex
from tensormill.store.models import ModelData
from tensormill.store.tensors import TensorData

_COLUMNS = {
    **dict.fromkeys(("date", "sender", "name", "recipients", "subject", "id"), str),
    "score": float,
    "closer_to": int,
}


class Records(Result, kind="records"):
    matched: int
    messages: list[Item]
    documents: list[Item] | None = None
    """Of a text tensor or an index, which has no messages."""
    warnings: list[str] | None = None


def records(store: Any, options: RecordsOptions) -> Records:
    subject = tensor_or_model(store)
    if _is_of_documents(subject, store, options):
        return _documents(subject.data, options)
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
    described = described_messages(index, listed := ranking.messages)
    for item, score, closer_to in zip(described, ranking.scores, ranking.closer_to, strict=True):
        item |= {"score": score, "closer_to": closer_to}
    if options.text:
        origin = tensor.whole.origin
        assert origin
        places = zip(*(take(index.columns[name], listed).tolist() for name in Place._fields), strict=True)
        mailboxes = find_files(options.mail, of="mail") if options.mail else []
        texts = fetch(list(map(Place._make, places)), origin.root, mailboxes)
        described = [item | text for item, text in zip(described, texts, strict=True)]
    result = Records(matched=ranking.matched, messages=described)
    return result.with_table(lambda: [_table(described, has_text=options.text)], {"date": None})


def _is_of_documents(subject: Tensor | Model, store: Any, options: RecordsOptions) -> bool:
    """Return whether it is text; or an index of mail without its tensor, which then has only its own copy."""
    data = subject.data
    if isinstance(data, TensorData):
        return data.recipe.reader == "text"
    if not data.input.recipe.is_mail:
        return data.input.recipe.reader == "text"
    return bool(data.contents) and not (options.tensor or fitted_source(data, store, None))


def _documents(data: TensorData | ModelData, options: RecordsOptions) -> Records:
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
    if options.text and contents:
        items = [item | {"text": text} for item, text in zip(items, contents.texts_at(rows), strict=True)]
    columns = dict.fromkeys(["label", *(name for item in items for name in item)], str)
    result = Records(matched=int(mask.sum()), messages=[], documents=items, warnings=notes)
    return result.with_table(
        lambda: [as_columns([{name: str(item.get(name, "")) for name in columns} for item in items], columns)]
    )


def _table(messages: list[Item], *, has_text: bool) -> dict[str, Any]:
    rows = [message | {"recipients": ", ".join(message["recipients"])} for message in messages]
    return as_columns(rows, _COLUMNS | ({"text": str} if has_text else {}))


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
