"""The whole of an ingest: read the sources, number the labels, sort, merge, weigh and commit."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tensormill.engine.execution.executor import Executor
from tensormill.ingest.append.inputs import Inputs, copies_in, gather, withdrawals
from tensormill.ingest.assembly.buckets import plan_buckets
from tensormill.ingest.assembly.domains import Domains, FarDate, mode_number, resolve
from tensormill.ingest.assembly.finishing import Written, finish
from tensormill.ingest.assembly.resuming import Stage
from tensormill.ingest.assembly.scanning import Scan, no_entries
from tensormill.ingest.assembly.shuffle import RowRules, Run, Sorted, sort_piece
from tensormill.ingest.io.memory import limit_tasks
from tensormill.ingest.io.tiny_files import one_thread_if_tiny
from tensormill.ingest.io.watching import watching
from tensormill.ingest.wording import FEW, first_few, shortened
from tensormill.kernels.coordinates import Entries, Tally
from tensormill.recipes.ragged import as_ragged
from tensormill.spec.options.ingest import AppendOptions, IngestOptions, TableOptions
from tensormill.spec.wording import number_of
from tensormill.store.generations import Draft
from tensormill.store.location import Location
from tensormill.store.modes import Mode
from tensormill.store.recipe import Recipe
from tensormill.store.sources import StoredSources
from tensormill.store.tensors import Each, StoredPartition, TensorData, commit_tensor

Reader = Callable[[Inputs, Any, Draft, Executor], Scan]


def ingest(
    read: Reader,
    files: Sequence[Location],
    options: IngestOptions,
    recipe: Recipe,
    draft: Draft,
    executor: Executor,
) -> None:
    with watching(files) as check_unchanged, one_thread_if_tiny(files, executor):
        inputs = gather(files, options, recipe.stored, draft, executor)
        scan = read(inputs, options, draft, executor)
        check_unchanged()
    limit_tasks(executor, len(scan.modes))
    scan.place_warnings()
    copies_in(draft).remove()
    if scan.timezone:
        recipe = recipe.updated(timezone=scan.timezone)
    if isinstance(options, TableOptions) and options.ragged:
        regular = assemble(scan, options, recipe, replace(draft, folder=draft.scratch / "regular"), executor)
        tensor = _ragged(regular, draft, executor)
    else:
        tensor = assemble(scan, options, recipe, draft, executor)
    if isinstance(options, AppendOptions) and options.append:
        _note_changes(tensor.summary, inputs, scan)
    arrays = [array for piece in scan.pieces for array in piece.arrays.values()]
    mapped = [at for at, mode in enumerate(scan.modes) if mode.labels is not None]
    kinds: list[str] = [mode.kind for mode in scan.modes]
    named = withdrawals(options)
    sources = StoredSources(scan.files, kinds, scan.index_base, scan.pieces, mapped, scan.first_bin, named)
    commit_tensor(draft, tensor, sources.description(), arrays)


def assemble(
    scan: Scan, options: IngestOptions, recipe: Recipe, draft: Draft, executor: Executor
) -> TensorData:
    """Return the tensor of the scanned rows. Its partitions and labels are in the uncommitted draft."""
    domains = resolve(scan, options, draft.scratch, executor)
    rules = _row_rules(scan, options)
    runs, restore = _sorted_runs(scan, domains, rules, draft.scratch / "runs", executor)
    skipped, used = sum((run.skipped for run in runs), scan.skipped), sum(run.rows for run in runs)
    if not used:
        raise no_entries(scan, skipped)

    buckets = plan_buckets(runs, restore, draft.scratch / "regrouped", executor)
    final_modes, written = finish(
        buckets, max(run.largest for run in runs), domains, options, draft, executor
    )
    if rules.count_rows:
        distinct, frequent = written.counts["distinct"], written.counts["frequent"]
        skipped += Counter({"repeat": used - distinct, "rare label": distinct - frequent})
        used = frequent
    if not written.partitions:
        raise no_entries(scan, skipped + Counter({"cells that sum to zero": written.counts["cancelled"]}))

    summary: dict[str, Any] = {
        "files": len(scan.files),
        "rows_read": scan.rows,
        "rows_used": used,
        "rows_merged": used - written.counts["cells"],
        "rows_skipped": dict(skipped.most_common()),
        "cells_cancelled": written.counts["cancelled"],
        "far_dates": domains.far_dates,
        "remarks": shortened(scan.remarks),
        "warnings": shortened(scan.warnings)
        + _warnings(final_modes, written, domains.far_dates, skipped["far-off date"], options.weight),
    }
    return TensorData(tuple(final_modes), written.partitions, scan.absent, recipe, summary)


def _sorted_runs(
    scan: Scan, domains: Domains, rules: RowRules, folder: Location, executor: Executor
) -> tuple[list[Sorted], Callable[[range], None]]:
    """Return each piece's run, and a function that writes again those of some runs whose files are gone.

    A killed ingest may have deleted runs that it had regrouped, and those are seldom needed again.
    """
    calls = [(piece, domains.numberings[at], rules, folder / str(at)) for at, piece in enumerate(scan.pieces)]
    contents = [array.record for piece in scan.pieces for array in piece.arrays.values()]
    facts = [contents, rules, scan.index_base, [mode.length for mode in domains.modes]]
    sorting = Stage("sorting", facts, [Sorted, Run, RowRules], executor)
    taken = sorting.take_over(range(len(calls)), needs_files=False)
    gone = set(map(str, taken)).difference(folder.children() if taken else ())

    def restore(numbers: range) -> None:
        if again := [calls[at] for at in numbers if str(at) in gone]:
            executor.map(sort_piece, again, "sorting")

    return sorting.map(sort_piece, calls), restore


def _ragged(regular: TensorData, draft: Draft, executor: Executor) -> TensorData:
    """Write the ragged form of a table whose modes are (slice, row, column)."""
    tensor = as_ragged(regular, executor, (1, 2, 0))
    numbers = Each(range(len(tensor.partitions)))
    writes = executor.over(tensor, _write_partition, draft.folder, numbers, tensor.shape)
    return replace(tensor, partitions=writes.results("writing slices"))


def _write_partition(
    entries: Entries, folder: Location, number: int, shape: tuple[int, ...]
) -> StoredPartition:
    return StoredPartition.write(folder, number, entries, shape)


def _row_rules(scan: Scan, options: IngestOptions) -> RowRules:
    drop_repeats = isinstance(options, TableOptions) and options.drop_repeats
    return RowRules(
        order=len(scan.modes),
        pair=tuple(mode_number(name, scan.modes) for name in options.same[0]) if options.same else (),
        drop_self_loops=options.drop_self_loops,
        symmetrize=options.symmetrize,
        drop_repeats=drop_repeats,
        drop_zeros=scan.absent == "zero",
        count_rows=bool(drop_repeats or options.symmetrize or options.min_count),
    )


def _note_changes(summary: dict[str, Any], inputs: Inputs, scan: Scan) -> None:
    summary["sources"] = {"added": [], "replaced": [], "kept": []}
    for source in inputs.sources:
        summary["sources"][source.change].append(source.record.name)
    for change, names in summary["sources"].items():
        if names:
            summary["remarks"].append(f"{change} {number_of(len(names), 'source')}: {first_few(names)}")
    summary["rows_removed"] = sum(scan.removed.values()) + sum(inputs.withdrawn.values())
    if inputs.withdrawn:
        count, names = sum(inputs.withdrawn.values()), list(inputs.withdrawn)
        summary["sources"]["withdrawn"] = names
        sources = number_of(len(names), "source")
        summary["remarks"].append(f"withdrew {count:,} rows of {sources}: {first_few(names)}")
    staying = [
        f"{rows:,} earlier rows have left {name}, and stay in the tensor "
        "(to be rid of them, ingest afresh; --rewritten replace keeps no more such rows)"
        for name, rows in scan.staying.items()
    ]
    summary["remarks"] += shortened(staying)
    removals = [
        f"{rows:,} earlier rows of {name} were corrected or removed, and leave the tensor"
        for name, rows in scan.removed.items()
    ]
    summary["warnings"] += shortened(inputs.warnings + removals)


def _warnings(
    modes: Sequence[Mode], written: Written, far_dates: list[FarDate], far_rows: int, weight: str
) -> list[str]:
    warnings = []
    if far_dates:
        dates = first_few([far["date"] for far in far_dates])
        warnings.append(
            f"{far_rows:,} rows with far-off dates ({dates}) are set aside; --keep-far-dates keeps them"
        )
    remedy = "--weight log would even this out" if weight == "none" else "they will dominate any model"
    for mode, squares in zip(modes, written.heavy, strict=True):
        if dominant := _dominant(mode, squares, written.squares):
            warnings.append(f"{dominant}; {remedy}")
    return warnings


def _dominant(mode: Mode, squares: Tally, total: float) -> str | None:
    """Name the few labels, if there are such, that hold over half of the squared norm."""
    heaviest = np.argsort(-squares.sums, kind="stable")[: min(FEW, len(squares.sums) // 8)]
    shares = np.cumsum(squares.sums[heaviest]) / (total or 1)
    if not (shares > 0.5).any():
        return None
    count = int((shares > 0.5).argmax()) + 1
    labels = ", ".join(repr(label[:60]) for label in mode.texts(squares.indices[heaviest[:count]]))
    return f"in {mode.name}, {shares[count - 1]:.0%} of the weight (squared norm) lies with {labels}"
