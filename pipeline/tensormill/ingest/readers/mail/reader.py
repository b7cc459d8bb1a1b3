"""The steps of `ingest mail`: parse, select, index, make rows, and assemble those as any table's."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from tensormill.engine.execution.executor import Executor
from tensormill.engine.execution.resources import return_freed_memory
from tensormill.ingest.append.inputs import copies_in
from tensormill.ingest.assembly.build import assemble
from tensormill.ingest.assembly.scanning import Scan
from tensormill.ingest.io.memory import limit_tasks
from tensormill.ingest.readers.mail.graph import graph_rows
from tensormill.ingest.readers.mail.indexing import write_index
from tensormill.ingest.readers.mail.mailboxes import in_parts, open_files
from tensormill.ingest.readers.mail.parsing import Parsed, parse_part, remove_details
from tensormill.ingest.readers.mail.people import LISTED, People, Roster
from tensormill.ingest.readers.mail.selection import Selection
from tensormill.ingest.readers.text.token_recipe import token_recipe
from tensormill.ingest.wording import FEW
from tensormill.spec.errors import InputError
from tensormill.spec.options.ingest import TableOptions
from tensormill.spec.options.mail import MailOptions
from tensormill.spec.wording import and_more
from tensormill.store.arrays import AnyArray, StoredArray
from tensormill.store.generations import Draft
from tensormill.store.location import Location
from tensormill.store.messages import MessageIndex
from tensormill.store.modes import Mode
from tensormill.store.recipe import Recipe
from tensormill.store.tensors import TensorData, commit_tensor

DOMINANT_SHARE = 0.05
_MOST_LISTED_MERGES = 100


def read(
    files: Sequence[Location], options: MailOptions, recipe: Recipe, draft: Draft, executor: Executor
) -> None:
    limit_tasks(executor, 3)
    roster = Roster.read(options)
    tokens = None if options.tensor == "graph" else token_recipe(options, draft.scratch / "lists")
    wholes, unread = open_files(files, copies_in(draft), executor)
    parts = in_parts(wholes, unread)
    calls = [(part, options.recipients, draft.scratch / f"parsed-{at}") for at, part in enumerate(parts)]
    parsed = executor.map(parse_part, calls, "reading")
    return_freed_memory()
    unread = sum((part.skipped_files for part in parsed), unread)
    if not any(len(part.addresses) or part.skipped for part in parsed):
        nothing = _nothing(files, "no message with an address was found", unread)
        hint = "convert UTF-16 or lines that end in a bare CR first"
        raise InputError(f"{nothing}; {hint}") if "not mail" in unread else nothing
    selection = Selection(parsed, People(parsed, roster, options), options)
    if not selection.keep.any():
        raise _nothing(files, f"all {selection.read:,} messages were skipped", selection.skipped)

    columns = write_index(selection, parts, parsed, draft.folder)
    if tokens is None:
        _remove_mail(parsed, draft)
        tensor, scan, facts = _graph(selection, options, recipe, draft, executor)
    else:
        from tensormill.ingest.readers.mail.terms import term_rows

        scan, tokens, contents, facts = term_rows(selection, parts, parsed, options, tokens, draft, executor)
        recipe = recipe.updated(text=tokens, weight=options.weight or "none")
        _remove_mail(parsed, draft)
        tensor = replace(assemble(scan, _rules(recipe.weight), recipe, draft, executor), contents=contents)
    modes = _described(tensor.modes, selection, columns)
    summary = _summary(selection, len(wholes), unread)
    summary["remarks"] += facts.pop("remarks")
    summary["warnings"] += facts.pop("warnings", [])
    index = MessageIndex(columns, scan.pieces)
    # A Maildir's files are too many for a manifest, and the index names them.
    mailboxes = {part[at].file for part, result in zip(parts, parsed, strict=True) for at in result.shared}
    sources = index.description() | {"files": [{"name": name} for name in sorted(mailboxes)]}
    tensor = replace(tensor, modes=modes, summary=tensor.summary | summary | facts)
    commit_tensor(draft, tensor, sources, index.arrays)


def _remove_mail(parsed: Sequence[Parsed], draft: Draft) -> None:
    """Delete the scratch files that tell of every message, so that a later kill leaves none of them."""
    copies_in(draft).remove()
    remove_details([part.folder for part in parsed])


def _nothing(files: Sequence[Location], problem: str, counts: Counter[str]) -> InputError:
    reasons = f" ({_counted(counts.most_common())})" if counts else ""
    return InputError(f"no entries in {files[0]}{and_more(len(files) - 1)}: {problem}{reasons}")


def _counted(counts: Iterable[tuple[str, int]]) -> str:
    return "; ".join(f"{count:,}: {reason}" for reason, count in counts)


def _rules(weight: str, *same: tuple[str, str]) -> TableOptions:
    return TableOptions.model_construct(same=same, weight=weight, keep_far_dates=True)


def _graph(
    selection: Selection, options: MailOptions, recipe: Recipe, draft: Draft, executor: Executor
) -> tuple[TensorData, Scan, dict[str, Any]]:
    recipe = recipe.updated(weight=options.weight or "log")
    scan, scales = graph_rows(selection, options, draft.folder)
    rules = _rules(recipe.weight if scales is None else "none", ("sender", "recipient"))
    return_freed_memory()
    tensor = assemble(scan, rules, recipe, draft, executor)
    facts = {"remarks": _weighting(options, recipe.weight, scales)}
    warnings = tensor.summary["warnings"]
    if selection.is_archive and selection.is_wanted[selection.the_list]:
        label = selection.people.labels[selection.the_list]
        facts["remarks"].append(
            f"in this archive of a list, a reply goes to the author whom it answers, and any other message "
            f"to {label!r}, which will take a role of its own"
        )
        warnings = [warning for warning in warnings if repr(label) not in warning]
    if scales is None:
        return tensor, scan, facts | {"warnings": warnings}
    columns = {"scale": scales[selection.people.rows_of(tensor.modes[0])]}
    modes = tuple(mode if mode.unit else replace(mode, columns=columns) for mode in tensor.modes)
    return replace(tensor, modes=modes), scan, facts


def _weighting(options: MailOptions, weight: str, scales: np.ndarray | None) -> list[str]:
    """Return a remark on the weights, unless the values are plain counts."""
    steps = ["a message is shared among its recipients"] if options.share else []
    if weight != "none":
        steps.append(f"sums are {weight}-weighted")
    if scales is not None:
        hubs = np.count_nonzero(scales < 1)
        steps.append(f"the {hubs:,} busiest people are scaled down lest each be a role alone (--no-balance)")
    remark = f"values are not counts: {', '.join(steps)}; --weight none --no-share gives counts"
    return [remark] if steps else []


def _described(
    modes: Sequence[Mode], selection: Selection, index: dict[str, StoredArray]
) -> tuple[Mode, ...]:
    people = selection.people
    if modes[1].name == "message":
        kept = selection.keep
        dates = pl.from_epoch(pl.Series(selection.dates[kept])).dt.strftime("%Y-%m-%dT%H:%M:%SZ")
        columns: dict[str, AnyArray] = {
            "subject": index["subject"],
            "sender": people.labels.gather(selection.senders[kept]).to_numpy(),
            "date": np.where(selection.is_dated[kept], dates.to_numpy(), ""),
        }
        labels = _distinct(index["id"]) if selection.has_shared_ids else index["id"]
        return modes[0], replace(modes[1], labels=labels, columns=columns)
    rows = people.rows_of(modes[0])
    names = {"name": people.names.gather(rows).to_numpy(), "kind": people.kinds(rows, selection.is_list)}
    return tuple(
        replace(mode, columns={**names, **mode.columns}) if mode.name in ("sender", "recipient") else mode
        for mode in modes
    )


def _distinct(ids: StoredArray) -> np.ndarray:
    """Return the ids, with its number after the second and each later use of one."""
    number = pl.int_range(1, pl.len() + 1).over("id")
    labels = pl.when(number == 1).then("id").otherwise(pl.format("{} {}", "id", number))
    return pl.DataFrame({"id": ids.read()}, {"id": pl.String}).select(labels).to_series().to_numpy()


def _merged_people(selection: Selection) -> tuple[list[dict[str, Any]], int]:
    """Return the busiest of the people whose addresses were found to be one person's, and their number."""
    merges = selection.merges.filter(pl.col("reason") != LISTED)
    people = merges.group_by("person", maintain_order=True).agg(pl.first("reason"), addresses="address")
    sent = selection.sent()[selection.people.numbers(people["person"])]
    return people[np.argsort(-sent, kind="stable")[:_MOST_LISTED_MERGES]].to_dicts(), len(people)


def _summary(selection: Selection, files: int, unread: Counter[str]) -> dict[str, Any]:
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
    merged, count = _merged_people(selection)
    if merged:
        some = "; ".join(f"{' = '.join(one['addresses'])} ({one['reason']})" for one in merged[:2])
        remarks.append(
            f"{count:,} people have several addresses, which are merged: {some}{and_more(count - 2)}; "
            "export --part aliases lists them, and --no-merge-people keeps them apart"
        )
    if left_out := +selection.left_out:
        remarks.append(f"people left out, whom the store does not name ({_counted(left_out.items())})")
    if redated := int((selection.is_redated & selection.keep).sum()):
        remarks.append(f"{redated:,} message(s) without a usable Date are dated by their last Received field")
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
