"""A tensor's entries, and a model's factors and parts, as long tables, a piece at a time."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import polars as pl

from tensormill.analysis.labels import described_rows
from tensormill.analysis.scanning import Scan
from tensormill.analysis.summaries.base import summary_of
from tensormill.analysis.tables.csv_and_parquet import Encoded, cells, encoded, stamped
from tensormill.kernels.coordinates import Entries
from tensormill.spec.wording import unlike
from tensormill.store.arrays import loaded_if_small
from tensormill.store.models import ModelData
from tensormill.store.modes import Mode
from tensormill.store.tensors import Each

Labeller = Callable[[np.ndarray], pl.Series]
"""Turns a partition's indices in one mode into a column."""
_ROWS_PER_PIECE = 1 << 18


def _numbers(first: int, indices: np.ndarray) -> pl.Series:
    return pl.Series(indices + np.uint32(first))


def _read_labels(mode: Mode, kind: str, indices: np.ndarray) -> pl.Series:
    rows, places = np.unique(indices, return_inverse=True)
    return cells(mode.texts(rows), kind).gather(places)


def _labeller(mode: Mode, kind: str) -> Labeller:
    if kind == "tns" or mode.labels is None:
        return partial(_numbers, 1 if kind == "tns" else mode.first_label)
    labels = loaded_if_small(mode.labels)
    return cells(labels, kind).gather if isinstance(labels, np.ndarray) else partial(_read_labels, mode, kind)


def encoded_entries(scan: Scan, kind: str, run_id: str) -> Iterator[Encoded]:
    """Yield the rows of each partition in turn. They are labelled and formatted in tasks."""
    names = [mode.name for mode in scan.tensor.modes]
    header = cells([*names, unlike("value", names)], kind).to_list()
    labellers = scan.share([_labeller(mode, kind) for mode in scan.tensor.modes])
    is_first = Each([True, *(False for _ in scan.tensor.partitions[1:])])
    return scan.stream(_encoded_partition, labellers, header, kind, run_id, is_first)


def _encoded_partition(
    entries: Entries, labellers: list[Labeller], header: list[str], kind: str, run_id: str, is_first: bool
) -> Encoded:
    columns = [labeller(indices) for labeller, indices in zip(labellers, entries.indices, strict=True)]
    if kind == "parquet":
        columns = [column.cast(pl.String) for column in columns]
    frame = pl.DataFrame(dict(zip(header, [*columns, entries.values], strict=True)))
    return encoded(frame if kind == "tns" else stamped(frame, run_id), kind, is_first)


def factor_frames(model: ModelData, kind: str, run_id: str) -> Iterator[pl.DataFrame]:
    modes, summary = model.modes, summary_of(model)
    known = [described_rows(modes, at, np.zeros(0, np.int64)) for at in range(len(modes))]
    extra, blank = sorted({name for names in known for name in names} - {"label"}), pl.lit(None, pl.String)
    for at, mode in enumerate(modes):
        ids, weights, drifts = summary.columns(at)
        rank, drift = len(ids), pl.Series(drifts, dtype=pl.Float64)
        step = max(1, _ROWS_PER_PIECE // rank)
        for rows, chunk in summary.loadings(at):
            described = described_rows(modes, at, np.arange(rows.start, rows.stop))
            texts = {name: cells(labels, kind) for name, labels in described.items()}
            for first in range(0, len(rows), step):
                loadings = chunk[first : first + step]
                places, columns = np.divmod(first * rank + np.arange(loadings.size), rank)
                table = {
                    "mode": cells([mode.name], kind).new_from_index(0, loadings.size),
                    "label": texts["label"].gather(places),
                    "component": ids[columns],
                    "loading": loadings.ravel().astype(np.float64),
                    "weight": weights[columns],
                    "drift": drift.gather(columns),
                }
                more = {name: texts[name].gather(places) if name in texts else blank for name in extra}
                yield stamped(pl.DataFrame(table), run_id).with_columns(**more)
