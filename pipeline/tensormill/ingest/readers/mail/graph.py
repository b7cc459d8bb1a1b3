"""The rows of sender x recipient x time, and their weights."""

from collections.abc import Iterator, Sequence

import numpy as np

from tensormill.ingest.assembly import scanning
from tensormill.ingest.assembly.scanning import RawMode, Scan
from tensormill.ingest.readers.mail.correspondence import Correspondence
from tensormill.ingest.readers.mail.rows import coded_rows, dictionary_of, keep_rows, with_time
from tensormill.kernels.coordinates import distinct, group_starts, merge, sort_order
from tensormill.recipes.weights import weigh
from tensormill.spec.options.mail import MailOptions
from tensormill.store.location import Location

FEWEST_BALANCED = 100
_EVEN_SHARES, _LEAST_SCALE, _ROUNDS = 1.5, 0.05, 30


def graph_rows(
    selection: Correspondence, options: MailOptions, folder: Location
) -> tuple[Scan, np.ndarray | None]:
    """Store the rows. If they are balanced they are weighted already, and each person's scale is given."""
    labels, weight = selection.people.labels, options.weight or "log"
    # An archive of replies has no owner. With its hubs scaled down, its roles would be single threads.
    balances = options.balance or (options.balances and not selection.is_linked_by_replies)
    scales = _scales(selection, options, weight) if balances else None
    modes = [RawMode("sender", "sorted"), RawMode("recipient", "sorted")]
    scan = Scan(with_time(modes, options.unit))
    numbers = np.cumsum(selection.keep) - 1
    for messages, keys, values in _runs(selection, options):
        if scales is not None:
            cells = distinct(keys.view(np.uint32))[1]
            sums = np.bincount(cells, values)
            values *= (weigh(sums, weight) / sums)[cells] * scales[keys[0]] * scales[keys[1]]
        for first in range(0, len(messages), scanning.PIECE_ROWS):
            rows = slice(first, first + scanning.PIECE_ROWS)
            people = [dictionary_of(persons, labels) for persons in keys[:2, rows]]
            coded = coded_rows([*people, *((bins, None) for bins in keys[2:, rows])], values[rows])
            keep_rows(scan, folder, str(len(scan.pieces)), coded, numbers[messages[rows]])
    return scan, scales


def _runs(
    selection: Correspondence, options: MailOptions
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Yield the messages, coordinates and values of the rows. All of a cell's rows are in one run."""

    def coordinates(messages: np.ndarray, *recipients: np.ndarray) -> np.ndarray:
        time = [selection.bins(messages, options.unit)] if options.unit else []
        return np.stack([selection.senders[messages], *recipients, *time])

    kept = np.flatnonzero(selection.keep)
    kept = kept[sort_order(coordinates(kept).view(np.uint32))]
    for messages, recipients in selection.pairs(kept, group_starts(coordinates(kept))):
        is_counted = selection.is_wanted[recipients]
        counted = messages[is_counted]
        values = 1 / selection.audiences[counted] if options.share else np.ones(len(counted))
        yield counted, coordinates(counted, recipients[is_counted]), values


def _scales(selection: Correspondence, options: MailOptions, weight: str) -> np.ndarray | None:
    """Return each person's scale, or None if nobody is scaled."""
    links = []
    for _, keys, values in _runs(selection, options):
        cells, sums = merge(keys.view(np.uint32), values)
        links.append(merge(cells[:2], np.square(weigh(sums, weight))))
    scales = _hub_scales(links, len(selection.people.labels))
    return None if (scales == 1).all() else scales


def _hub_scales(links: Sequence[tuple[np.ndarray, np.ndarray]], people: int) -> np.ndarray:
    """Return scales under which nobody holds much more than an even share of the squared norm.

    Even, that is, among the effective number of people: the exponential of the shares' entropy. A
    mailbox's owner is in all of its messages, and would otherwise be a role alone.
    """

    def shares(scales: np.ndarray) -> np.ndarray:
        held = np.zeros(people)
        for (senders, recipients), squares in links:
            scaled = squares * np.square(scales[senders] * scales[recipients])
            np.add.at(held, senders, scaled)
            np.add.at(held, recipients, scaled)
        # Without the zeros, the sum is rounded alike however many people are not in the graph.
        return np.asarray(held / held[held > 0].sum())

    present = shares(scales := np.ones(people))
    present = present[present > 0]
    most = _EVEN_SHARES * np.exp(np.sum(present * np.log(present)))
    for _ in range(_ROUNDS if len(present) >= FEWEST_BALANCED else 0):
        # Half steps, since both ends of a cell may be scaled.
        scales = np.maximum(scales * (most / np.maximum(shares(scales), most)) ** 0.25, _LEAST_SCALE)
    return scales
