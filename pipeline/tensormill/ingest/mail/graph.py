"""The rows of sender x recipient x time, and their weights."""

import numpy as np

from tensormill.ingest import scanning
from tensormill.ingest.mail.rows import dictionary_of, keep_rows
from tensormill.ingest.mail.selection import Selection
from tensormill.ingest.scanning import RawMode, Scan
from tensormill.kernels.coordinates import group_starts, sort_order
from tensormill.recipes.weights import weigh
from tensormill.spec.mail_options import MailOptions
from tensormill.store.location import Location

FEWEST_BALANCED = 100
_EVEN_SHARES, _LEAST_SCALE, _ROUNDS = 1.5, 0.05, 30


def graph_rows(
    selection: Selection, options: MailOptions, folder: Location
) -> tuple[Scan, np.ndarray | None]:
    """With each person's scale if the rows are balanced, in which case they are weighted already."""
    counted = selection.keep[selection.messages] & selection.is_wanted[selection.recipients]
    messages, labels = selection.messages[counted], selection.people.labels
    time = [selection.bins(messages, options.unit)] if options.unit else []
    keys = np.stack([selection.senders[messages], selection.recipients[counted], *time])
    values = 1 / selection.audiences[messages] if options.share else np.ones(len(messages))
    scales = _balance(keys, values, options.weight or "log", len(labels)) if options.balances else None

    names = ("sender", "recipient")
    scan = Scan(
        [
            *(RawMode(name, "sorted") for name in names),
            *(RawMode("time", "time", unit=options.unit) for _ in time),
        ]
    )
    numbers = np.cumsum(selection.keep) - 1
    for first in range(0, len(messages), scanning.PIECE_ROWS):
        rows = slice(first, first + scanning.PIECE_ROWS)
        modes = [
            dictionary_of(own, labels) if at < 2 else (own, None) for at, own in enumerate(keys[:, rows])
        ]
        keep_rows(scan, folder, str(len(scan.pieces)), modes, values[rows], numbers[messages[rows]])
    return scan, scales


def _balance(keys: np.ndarray, values: np.ndarray, weight: str, people: int) -> np.ndarray | None:
    """If anyone is scaled, make the `values` of each cell add up to its weighted and scaled value."""
    order = sort_order(keys.view(np.uint32))
    starts = group_starts(keys.view(np.uint32)[:, order])
    cells = np.empty(len(order), np.uint32)
    cells[order] = np.cumsum(starts, dtype=np.uint32) - 1
    senders, recipients = keys[:2, order[starts]]
    weighted = weigh(sums := np.bincount(cells, values), weight)
    scales = hub_scales(senders, recipients, np.square(weighted), people)
    if (scales == 1).all():
        return None
    values *= (weighted / sums * scales[senders] * scales[recipients])[cells]
    return scales


def hub_scales(senders: np.ndarray, recipients: np.ndarray, squares: np.ndarray, people: int) -> np.ndarray:
    """Scales under which nobody holds much more than an even share of the squared norm.

    Even, that is, among the effective number of people: the exponential of the shares' entropy. A
    mailbox's owner is in all of its messages, and would otherwise be a role alone.
    """

    def shares(scales: np.ndarray) -> np.ndarray:
        scaled = squares * np.square(scales[senders] * scales[recipients])
        return (np.bincount(senders, scaled, people) + np.bincount(recipients, scaled, people)) / (
            2 * scaled.sum()
        )

    present = shares(scales := np.ones(people))
    present = present[present > 0]
    most = _EVEN_SHARES * np.exp(np.sum(present * np.log(present)))
    for _ in range(_ROUNDS if len(present) >= FEWEST_BALANCED else 0):
        # Half steps, since both ends of a cell may be scaled.
        scales = np.maximum(scales * (most / np.maximum(shares(scales), most)) ** 0.25, _LEAST_SCALE)
    return scales
