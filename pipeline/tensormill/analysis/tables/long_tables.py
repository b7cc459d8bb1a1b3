"""A tensor's entries, and a model's factors and parts, as long tables, a piece at a time."""

from collections.abc import Callable, Iterator

import numpy as np
import polars as pl

from tensormill.analysis.summaries.base import summary_of
from tensormill.analysis.summaries.top_labels import described_rows
from tensormill.analysis.tables.frames import cells
from tensormill.spec.wording import unlike
from tensormill.store.arrays import loaded_if_small
from tensormill.store.models import ModelData
from tensormill.store.modes import Mode
from tensormill.store.tensors import TensorData

_ROWS_PER_PIECE = 1 << 18


def _labeller(mode: Mode, kind: str) -> Callable[[np.ndarray], pl.Series]:
    """A function from a partition's indices in this mode to its column."""

    def read_for(indices: np.ndarray) -> pl.Series:
        rows, places = np.unique(indices, return_inverse=True)
        return cells(mode.texts(rows), kind).gather(places)

    if kind == "tns" or mode.labels is None:
        return lambda indices: pl.Series(indices + np.uint32(1 if kind == "tns" else mode.first_label))
    labels = loaded_if_small(mode.labels)
    return cells(labels, kind).gather if isinstance(labels, np.ndarray) else read_for


def entry_frames(tensor: TensorData, kind: str, run_id: str) -> Iterator[pl.DataFrame]:
    names = [mode.name for mode in tensor.modes]
    header = cells([*names, unlike("value", names)], kind).to_list()
    stamp = {} if kind == "tns" else {unlike("run_id", names): pl.lit(run_id)}
    labellers = [_labeller(mode, kind) for mode in tensor.modes]
    empty = (np.zeros((len(names), 0), np.uint32), np.zeros(0))
    for indices, values in (part.load() for part in tensor.partitions) if tensor.partitions else [empty]:
        columns = [labeller(own) for labeller, own in zip(labellers, indices, strict=True)]
        if kind == "parquet":
            columns = [column.cast(pl.String) for column in columns]
        yield pl.DataFrame(dict(zip(header, [*columns, values], strict=True))).with_columns(**stamp)


def factor_frames(model: ModelData, kind: str, run_id: str) -> Iterator[pl.DataFrame]:
    modes, summary = model.modes, summary_of(model)
    known = [described_rows(modes, at, np.zeros(0, np.int64)) for at in range(len(modes))]
    extras = sorted({name for own in known for name in own} - {"label"})
    for at, mode in enumerate(modes):
        ids, weights, drifts = summary.columns(at)
        rank, drift = len(ids), pl.Series(drifts, dtype=pl.Float64)
        step = max(1, _ROWS_PER_PIECE // rank)
        for rows, chunk in summary.loadings(at):
            described = described_rows(modes, at, np.arange(rows.start, rows.stop))
            texts = {name: cells(own, kind) for name, own in described.items()}
            for first in range(0, len(rows), step):
                loadings = chunk[first : first + step]
                places, columns = np.divmod(np.arange(loadings.size), rank)
                yield pl.DataFrame(
                    {
                        "mode": cells([mode.name], kind).new_from_index(0, loadings.size),
                        "label": texts["label"].gather(first + places),
                        "component": ids[columns],
                        "loading": loadings.ravel().astype(np.float64),
                        "weight": weights[columns],
                        "drift": drift.gather(columns),
                    }
                ).with_columns(
                    run_id=pl.lit(run_id),
                    **{
                        name: texts[name].gather(first + places) if name in texts else pl.lit(None, pl.String)
                        for name in extras
                    },
                )
