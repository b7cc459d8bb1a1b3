"""From the messages that count to a tensor with its index, whether they come from mailboxes or a store."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from tensormill.engine.execution.executor import Executor
from tensormill.engine.execution.resources import return_freed_memory
from tensormill.ingest.assembly.build import assemble
from tensormill.ingest.assembly.scanning import Scan
from tensormill.ingest.readers.mail.correspondence import Correspondence
from tensormill.ingest.readers.mail.graph import graph_rows
from tensormill.ingest.readers.mail.indexing import traits_of
from tensormill.spec.options.ingest import TableOptions
from tensormill.spec.options.mail import MailOptions
from tensormill.store.arrays import AnyArray, StoredArray
from tensormill.store.generations import Draft
from tensormill.store.messages import MessageIndex, TextBatch
from tensormill.store.modes import Mode
from tensormill.store.recipe import Recipe
from tensormill.store.tensors import TensorData

if TYPE_CHECKING:
    from tensormill.ingest.readers.mail.terms import Texts


def build(
    selection: Correspondence,
    columns: dict[str, StoredArray],
    texts: "Texts | None",
    summary: dict[str, Any],
    options: MailOptions,
    recipe: Recipe,
    draft: Draft,
    executor: Executor,
    after_reading: Callable[[], None] = lambda: None,
) -> tuple[TensorData, MessageIndex]:
    """Return the uncommitted tensor and its index, which has these `columns`. A graph has no `texts`."""
    batches: list[TextBatch] = []
    if texts is None:
        after_reading()
        tensor, scan, facts = _graph(selection, options, recipe, draft, executor)
    else:
        from tensormill.ingest.readers.mail.terms import term_rows

        scan, tokens, contents, batches, facts = term_rows(selection, texts, options, draft, executor)
        recipe = recipe.updated(text=tokens, weight=options.weight or "none")
        after_reading()
        tensor = replace(assemble(scan, _rules(recipe.weight), recipe, draft, executor), contents=contents)
    modes = _described(tensor.modes, selection, columns)
    tensor = replace(tensor, modes=modes, summary=tensor.summary | with_notes(summary, facts))
    return tensor, MessageIndex(columns, scan.pieces, traits_of(selection), batches)


def with_notes(summary: dict[str, Any], facts: dict[str, Any]) -> dict[str, Any]:
    """Return the summary with the facts, whose remarks and warnings follow its own."""
    return summary | facts | {name: summary[name] + facts.get(name, []) for name in ("remarks", "warnings")}


def _rules(weight: str, *same: tuple[str, str]) -> TableOptions:
    return TableOptions.model_construct(same=same, weight=weight, keep_far_dates=True)


def _graph(
    selection: Correspondence, options: MailOptions, recipe: Recipe, draft: Draft, executor: Executor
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
    columns = {"scale": scales[selection.people.rows_of(tensor.modes[0].texts())]}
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
    modes: Sequence[Mode], selection: Correspondence, index: dict[str, StoredArray]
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
    rows = people.rows_of(modes[0].texts())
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
