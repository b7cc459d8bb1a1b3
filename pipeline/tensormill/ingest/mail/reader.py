"""The steps of `ingest mail`: parse, select, index, make rows, and assemble those as any table's."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from tensormill.engine.executor import Executor
from tensormill.ingest import scanning
from tensormill.ingest.build import assemble
from tensormill.ingest.mail.indexing import write_index
from tensormill.ingest.mail.mailboxes import in_parts, open_files
from tensormill.ingest.mail.parsing import parse_part
from tensormill.ingest.mail.people import People
from tensormill.ingest.mail.rows import dictionary_of, keep_rows
from tensormill.ingest.mail.selection import Selection
from tensormill.ingest.memory import limit_tasks
from tensormill.ingest.scanning import RawMode, Scan
from tensormill.spec.errors import InputError
from tensormill.spec.ingest_options import TableOptions
from tensormill.spec.mail_options import MailOptions
from tensormill.store.generations import Draft
from tensormill.store.location import Location
from tensormill.store.messages import MessageIndex
from tensormill.store.modes import Mode
from tensormill.store.tensors import commit_tensor

DOMINANT_SHARE = 0.05
_NAMED = 5


def read(
    files: Sequence[Location], options: MailOptions, recipe: dict[str, Any], draft: Draft, executor: Executor
) -> None:
    limit_tasks(executor, 3)
    wholes, unread = open_files(files, draft.scratch / "unpacked", executor)
    parts = in_parts(wholes, unread)
    calls = [(part, options.recipients, draft.scratch / f"parsed-{at}") for at, part in enumerate(parts)]
    parsed = executor.map(parse_part, calls, "reading")
    unread = sum((own.skipped_files for own in parsed), unread)
    if not any(len(own.addresses) or own.skipped for own in parsed):
        raise _nothing(files, "no message with an address was found", unread)
    selection = Selection(parsed, People.of(parsed, options.aliases), options)
    if not selection.keep.any():
        raise _nothing(files, f"all {selection.read:,} messages were skipped", selection.skipped)

    columns = write_index(selection, parts, parsed, draft.folder)
    time = [RawMode("time", "time", unit=options.unit)] if options.unit else []
    scan = _graph(selection, time, options, draft.folder)
    as_table = TableOptions.model_construct(
        same=(("sender", "recipient"),), weight=options.weight or "log", keep_far_dates=True
    )
    tensor = assemble(scan, as_table, recipe, draft, executor)
    modes = _with_names(tensor.modes, selection.people)
    summary = tensor.summary | _summary(selection, len(wholes), unread, tensor.summary["warnings"])
    index = MessageIndex(columns, scan.pieces)
    # A Maildir's files are too many for a manifest, and the index names them.
    mailboxes = {part[at].file for part, own in zip(parts, parsed, strict=True) for at in own.shared}
    sources = index.description() | {"files": [{"name": name} for name in sorted(mailboxes)]}
    commit_tensor(draft, replace(tensor, modes=modes, summary=summary), sources, index.arrays)


def _nothing(files: Sequence[Location], problem: str, counts: Counter[str]) -> InputError:
    named = f"{files[0]}" + f" and {len(files) - 1:,} more" * (len(files) > 1)
    reasons = "; ".join(f"{count:,}: {reason}" for reason, count in counts.most_common())
    return InputError(f"no entries in {named}: {problem}" + f" ({reasons})" * bool(reasons))


def _graph(selection: Selection, time: list[RawMode], options: MailOptions, folder: Location) -> Scan:
    scan = Scan([RawMode("sender", "sorted"), RawMode("recipient", "sorted"), *time])
    numbers = np.cumsum(selection.keep) - 1
    for first in range(0, len(selection.messages), scanning.PIECE_ROWS):
        window = slice(first, first + scanning.PIECE_ROWS)
        messages, recipients = selection.messages[window], selection.recipients[window]
        if not (counted := selection.keep[messages] & selection.is_wanted[recipients]).any():
            continue
        messages, labels = messages[counted], selection.people.labels
        modes = [dictionary_of(own, labels) for own in (selection.senders[messages], recipients[counted])]
        modes += [(selection.bins(messages, options.unit), None)] if options.unit else []
        shares = 1 / selection.audiences[messages] if options.share else None
        keep_rows(scan, folder, str(first), modes, shares, numbers[messages])
    return scan


def _with_names(modes: Sequence[Mode], people: People) -> tuple[Mode, ...]:
    senders = next((own for own in modes if own.name == "sender"), None)
    if senders is None:
        return tuple(modes)
    rows = people.labels.search_sorted(pl.Series(senders.texts(), dtype=pl.String))
    columns = {"name": people.names.gather(rows).to_numpy()}
    return tuple(
        replace(own, columns=columns) if own.name in ("sender", "recipient") else own for own in modes
    )


def _summary(selection: Selection, files: int, unread: Counter[str], warnings: list[str]) -> dict[str, Any]:
    used, sent, labels = int(selection.keep.sum()), selection.sent(), selection.people.labels

    def leading(counts: np.ndarray) -> list[dict[str, Any]]:
        order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)].tolist()
        return [
            {"address": labels[at], "messages": int(counts[at]), "share": counts[at] / used} for at in order
        ]

    # Among a handful of people, everyone has a large share.
    dominant = leading(sent * (sent >= used * max(DOMINANT_SHARE, 2 / np.count_nonzero(sent))))
    lists = leading((sent + selection.received()) * (selection.is_list & selection.is_wanted))
    remarks = [f"{count:,} file(s) not read: {reason}" for reason, count in unread.most_common()]
    remarks += selection.people.remarks
    if redated := int((selection.is_redated & selection.keep).sum()):
        remarks.append(f"{redated:,} message(s) without a usable Date are dated by their last Received field")
    for title, named, remedy in (
        ("dominant senders", dominant, "--exclude"),
        ("lists", lists, "--exclude-lists"),
    ):
        if named:
            listed = ", ".join(f"{own['address']} ({own['share']:.0%})" for own in named[:_NAMED])
            more = f" and {len(named) - _NAMED:,} more" * (len(named) > _NAMED)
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
        "dominant_senders": dominant,
        "lists": lists,
        "remarks": remarks,
        "warnings": selection.warnings + warnings,
    }
