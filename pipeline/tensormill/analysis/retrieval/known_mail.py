"""The people and the messages that a model of mail has already."""

from collections import Counter, defaultdict
from typing import NamedTuple, Self

import numpy as np

from tensormill.store.arrays import loaded
from tensormill.store.contents import Contents
from tensormill.store.messages import MessageIndex
from tensormill.store.models import ModelData
from tensormill.store.modes import Mode
from tensormill.store.tensors import TensorData

_UNREPEATABLE = ("exclude", "people", "min_messages", "min_sent")
"""Filters that a recipe cannot apply again: it masks the first, names only the file of the second, and the
others depend on all the mail."""
_LISTED_MERGES = 100
_DAY = np.timedelta64(1, "D")
_UNSTABLE = str.maketrans("", "", " \t\r\n>")


class Correspondents(NamedTuple):
    aliases: dict[str, str]
    """The person for whom each merged address counts."""
    lacks_aliases: bool
    admitted: set[str] | None
    """If some `filters` cannot be applied again: the people who are known to have passed them."""
    filters: str

    @classmethod
    def of(cls, model: ModelData, tensor: TensorData | None) -> Self:
        """Without its `tensor`, a model knows only its senders, and the merges that its summary lists."""
        recipe, summary = model.input.recipe.stored, model.input.summary
        merged, known = summary.get("merged_people", ()), set(loaded(model.modes[1].columns["sender"]))
        aliases = {address: one["person"] for one in merged for address in one["addresses"]}
        if tensor:
            index = MessageIndex.of(tensor)
            aliases = dict(zip(*map(index.aliases().__getitem__, ("address", "person")), strict=True))
            if "people_left_out" in summary:  # An older store names those who were left out too.
                known.update(index.columns["people"].read())
        lacks_aliases = not tensor and (bool(recipe.get("aliases")) or len(merged) >= _LISTED_MERGES)
        filters = [f"--{name.replace('_', '-')}" for name in _UNREPEATABLE if recipe.get(name)]
        return cls(aliases, lacks_aliases, known if filters else None, " and ".join(filters))


class _Message(NamedTuple):
    id: str
    sender: str
    date: str
    subject: str

    def has_id_of(self, other: "_Message") -> bool:
        """Return whether a shared id makes them copies. Some programs give all their messages one id."""
        if self.date == other.date or self.sender != other.sender:
            return self.date == other.date
        first, second = (np.datetime64(one.date.removesuffix("Z")) for one in (self, other))
        return not abs(first - second) > _DAY


def _id_in(label: str) -> str:
    """Return the label without the number that tells apart the uses of one id."""
    return label.partition(" ")[0]


def _messages(mode: Mode) -> list[_Message]:
    columns = (loaded(mode.columns[name]).tolist() for name in _Message._fields[1:])
    return list(map(_Message, map(_id_in, mode.texts().tolist()), *columns))


def copies_among(messages: Mode, contents: Contents | None, model: ModelData) -> dict[str, np.ndarray]:
    """Return masks of the new messages that the model has, by reason. Texts are compared if it has those."""
    old, by_id, by_header = _messages(model.modes[1]), defaultdict(list), defaultdict(list)
    for row, message in enumerate(old):
        by_id[message.id].append(message)
        by_header[message[1:]].append(row)
    has_id, is_alike = np.zeros((2, messages.length), bool)
    for row, message in enumerate(_messages(messages)):
        has_id[row] = any(map(message.has_id_of, by_id.get(message.id, ())))
        if has_id[row] or not (rows := by_header.get(message[1:])):
            continue
        if contents and model.contents:
            texts = [*contents.texts_at(np.array([row])), *model.contents.texts_at(np.array(rows))]
            text, *others = (text.translate(_UNSTABLE) for text in texts)
            is_alike[row] = text in others
        else:
            is_alike[row] = bool(message.date)
    facts = "sender, date, subject and text" if model.contents else "sender, date and subject"
    return {"already in the model, by Message-ID": has_id, f"already in the model, by {facts}": is_alike}


def distinct_labels(labels: np.ndarray, taken: np.ndarray) -> np.ndarray:
    """Return the labels, with the uses of each id numbered on from those that are `taken`."""
    uses, used, distinct = Counter[str](), set(taken.tolist()), []
    for message_id in map(_id_in, labels.tolist()):
        label = message_id
        while label in used:
            uses[message_id] += 1
            label = f"{message_id} {uses[message_id] + 1}"
        used.add(label)
        distinct.append(label)
    return np.array(distinct, object)
