"""What an ingest of mail tells of the messages that it has read, and of their people."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import polars as pl

from tensormill.ingest.readers.mail.correspondence import Correspondence
from tensormill.ingest.readers.mail.roster import LISTED
from tensormill.ingest.wording import FEW
from tensormill.spec.errors import InputError
from tensormill.spec.wording import and_more, number_of

DOMINANT_SHARE = 0.05
_MOST_LISTED_MERGES = 100


def no_entries(files: Sequence[object], problem: str, counts: Counter[str]) -> InputError:
    reasons = f" ({counted(counts.most_common())})" if counts else ""
    return InputError(f"no entries in {files[0]}{and_more(len(files) - 1)}: {problem}{reasons}")


def counted(counts: Iterable[tuple[str, int]]) -> str:
    return "; ".join(f"{count:,}: {reason}" for reason, count in counts)


def _merged_people(selection: Correspondence) -> tuple[list[dict[str, Any]], int]:
    """Return the busiest of the people whose addresses were found to be one person's, and their number."""
    merges = selection.merges.filter(pl.col("reason") != LISTED)
    people = merges.group_by("person", maintain_order=True).agg(pl.first("reason"), addresses="address")
    sent = selection.sent()[selection.people.rows_of(people["person"])]
    return people[np.argsort(-sent, kind="stable")[:_MOST_LISTED_MERGES]].to_dicts(), len(people)


def summary_of(selection: Correspondence, files: int, unread: Counter[str]) -> dict[str, Any]:
    used, sent, labels = int(selection.keep.sum()), selection.sent(), selection.people.labels

    def leading(counts: np.ndarray) -> list[dict[str, Any]]:
        order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)].tolist()
        return [
            {"address": labels[at], "messages": int(counts[at]), "share": counts[at] / used} for at in order
        ]

    # Among a handful of people, everyone has a large share.
    dominant = leading(sent * (sent >= used * max(DOMINANT_SHARE, 2 / np.count_nonzero(sent))))
    lists = leading((sent + selection.received()) * (selection.is_list & selection.is_wanted))
    remarks = [
        f"{number_of(count, 'file was', 'files were')} not read: {reason}"
        for reason, count in unread.most_common()
    ]
    remarks += selection.people.remarks
    merged, count = _merged_people(selection)
    if merged:
        some = "; ".join(f"{' = '.join(one['addresses'])} ({one['reason']})" for one in merged[:2])
        remarks.append(
            f"{number_of(count, 'person has', 'people have')} several addresses, which are merged: "
            f"{some}{and_more(count - 2)}; "
            "export --part aliases lists them, and --no-merge-people keeps them apart"
        )
    if left_out := +selection.left_out:
        remarks.append(f"people left out, whom the store does not name ({counted(left_out.items())})")
    if redated := int((selection.is_redated & selection.keep).sum()):
        remarks.append(f"the last Received field dates {number_of(redated, 'message')} without a usable Date")
    prominent = [("dominant senders", dominant, "--exclude"), ("lists", lists, "--exclude-lists")]
    for title, named, remedy in prominent:
        if named:
            listed = ", ".join(f"{person['address']} ({person['share']:.0%})" for person in named[:FEW])
            more = and_more(len(named) - FEW)
            remarks.append(f"{title}, by share of messages: {listed}{more}; {remedy} leaves them out")
    return {
        "unit": "messages",
        "files": files,
        "files_skipped": dict(unread.most_common()),
        "rows_read": selection.read,
        "rows_used": used,
        "rows_merged": 0,
        "rows_skipped": dict(selection.skipped.most_common()),
        "far_dates": selection.far_dates,
        "people_left_out": dict(left_out),
        "dominant_senders": dominant,
        "lists": lists,
        "merged_people": merged,
        "remarks": remarks,
        "warnings": selection.warnings,
    }
