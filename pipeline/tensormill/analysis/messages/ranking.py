"""The messages that tell one component from the others, spread over senders and threads.

A message's merit is its margin: its score in the component, less its best score in any other. So it has a
margin in one component at most. The merit of a thread's nth message is then divided by n^2, and so is that
of a sender's nth, since one more of those says little that is new.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tensormill.analysis.messages.evidence import Placed, Placer
from tensormill.analysis.messages.selection import message_rows
from tensormill.analysis.summaries.base import summary_of
from tensormill.ingest.readers.mail.quotations import thread_numbers
from tensormill.spec.options.records import RecordsOptions
from tensormill.store.arrays import loaded, take
from tensormill.store.messages import MessageIndex
from tensormill.store.models import ModelData
from tensormill.store.tensors import TensorData

_Groups = Sequence[np.ndarray]
"""The number of each message's thread, and of its sender."""
_CANDIDATES = 5000
"""How many messages are scored in every component, unless more are to be listed."""
_ALWAYS_KEPT = (0.1, 0.01)
"""The share of its merit that a thread's and a sender's last message keep, lest variety let in strays."""
_LEAST_MARGIN = 1e-4
"""The share of its score that is left to a message which says as much of another component."""


class Ranking(NamedTuple):
    matched: int
    messages: np.ndarray
    """Those to list, in order."""
    scores: Sequence[float | None]
    closer_to: Sequence[int | None]
    """For each, another component of which it says more, if there is one."""


def ranked(
    model: ModelData, tensor: TensorData, index: MessageIndex, wanted: np.ndarray, options: RecordsOptions
) -> Ranking:
    """Return the best of the `wanted` messages that have a positive score in the chosen component."""
    assert options.chosen
    summary = summary_of(replace(model, factors=tuple(map(loaded, model.factors))))
    column, placer = summary.column_of(options.chosen), Placer(summary, tensor.modes)

    def pieces() -> Iterator[Placed]:
        return (placer.placed(*rows) for rows in message_rows(tensor, index))

    to_role = options.to_role
    terms = summary.evidence_towards(column, to_role) if to_role else summary.evidence(column)
    scores = sum((piece.scores(terms, len(wanted)) for piece in pieces()), np.zeros(len(wanted)))
    matched, senders = np.flatnonzero(wanted & (scores > 0)), index.columns["sender"].read()
    # The busiest sender must not fill the list of candidates either.
    priority = scores[matched] / _place_in_group(scores[matched], senders[matched])
    messages = np.sort(matched[_descending(priority)[: max(_CANDIDATES, options.top)]])
    scores, threads = scores[messages], thread_numbers(take(index.columns["subject"], messages))
    groups, owners, merits = (threads, senders[messages]), np.full(len(messages), column), scores
    if not to_role:  # Such a list is of one pair of roles already.
        rows = Placed.joined([piece.where(np.isin(piece.messages, messages)) for piece in pieces()])
        rows = rows._replace(messages=messages.searchsorted(rows.messages))
        claims = [rows.scores(summary.claim(at), len(messages)) for at in range(len(model.component_ids))]
        owners, merits = _merits(np.array(claims), column, groups, options.top)
    order = spread(merits, groups)[: options.top]
    closer_to = [None if at == column else model.component_ids.item(at) for at in owners[order]]
    return Ranking(len(matched), messages[order], scores[order].tolist(), closer_to)


def _merits(claims: np.ndarray, column: int, groups: _Groups, top: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the component with the best claim to each message, and each one's merit in this `column`.

    `claims` are components x messages. A role that only receives may have no message of its own. It gets
    those that it shares most evenly, and last those that their owner lists among its `top`.
    """
    claims = claims.clip(np.finfo(float).tiny)
    owners, (second, best) = claims.argmax(axis=0), np.sort(np.pad(claims, ((1, 0), (0, 0))), axis=0)[-2:]
    margins = np.maximum(best - second, _LEAST_MARGIN * best)
    merits = np.where(owners == column, margins, _LEAST_MARGIN * claims[column] * (claims[column] / best))
    for owner in set(owners.tolist()) - {column}:
        theirs = np.flatnonzero(owners == owner)
        merits[theirs[spread(margins[theirs], [group[theirs] for group in groups])[:top]]] *= _LEAST_MARGIN
    return owners, merits


def spread(merits: np.ndarray, groups: _Groups) -> np.ndarray:
    """Return the messages' order, once each has paid for the better ones of its thread and of its sender."""
    for group, kept in zip(groups, _ALWAYS_KEPT, strict=True):
        merits = merits * (kept + (1 - kept) / np.square(_place_in_group(merits, group)))
    return _descending(merits)


def _descending(values: np.ndarray) -> np.ndarray:
    return np.argsort(-values, kind="stable")


def _place_in_group(merits: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return each one's place among those of its group, from 1 for the best."""
    order, places = np.lexsort((-merits, groups)), np.empty(len(merits), np.int64)
    places[order] = np.arange(1, len(order) + 1) - groups[order].searchsorted(groups[order])
    return places
