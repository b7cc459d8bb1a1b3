"""`export`: a tensor's entries or a model's factors as a long table, a piece at a time."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack
from typing import Any

import numpy as np
import polars as pl

from tensormill.analysis.communities import community_tables
from tensormill.analysis.model_graphs import Frame, graph_of
from tensormill.analysis.parts import Table, columns_of, loadings_of, tables
from tensormill.analysis.top_labels import described_rows
from tensormill.api.opening import tensor_or_model
from tensormill.api.provenance import check_output
from tensormill.api.runs import Run
from tensormill.spec.errors import InputError, OutputExistsError
from tensormill.spec.query_options import ExportOptions, export_format
from tensormill.store.arrays import loaded_if_small
from tensormill.store.files import Staged
from tensormill.store.location import Location, PathLike
from tensormill.store.models import ModelData
from tensormill.store.modes import Mode
from tensormill.store.tensors import TensorData

_ROWS_PER_PIECE = 1 << 18
_LABELS_PER_PIECE = 1 << 16
_UNFIT_FOR_A_MAP = re.compile(r"[\r\n]|^\s|\s$|^$")


def export(store: Any, output: PathLike, options: ExportOptions, run: Run) -> dict[str, Any]:
    def may_replace(file: Location) -> bool:
        return options.overwrite or run.wrote(file)

    data, target = tensor_or_model(store).data, Location.of(output)
    maps = {}
    kind = export_format(target.name, options.format, of_model=isinstance(data, ModelData))
    graph = graph_of(data) if isinstance(data, ModelData) else None
    parts: dict[str, Table | Frame] = {
        **(tables(data) if isinstance(data, ModelData) else {}),
        **(graph.tables() if graph else {}),
    }
    wanted = options.part
    if isinstance(data, ModelData) and data.model == "communities":
        parts, wanted = {**community_tables(data)}, wanted or "nodes"
    if kind == "graphml" and (graph is None or options.part is not None):
        raise InputError("GraphML holds a whole graph, and no part" if graph else "this model has no graph")
    if wanted is not None:
        part = _part(parts, wanted)
        frames = (
            _table_frames(part, kind, run.id) if isinstance(part, Table) else frames_of([part], kind, run.id)
        )
    elif isinstance(data, ModelData):
        frames = _factor_frames(data.with_sides(), kind, run.id)
    else:
        frames = _entry_frames(data, kind, run.id)
        maps = _map_files(data, target) if kind == "tns" else {}
    files = [target, *maps]
    for file in maps:
        check_output(file, store, options, overwrite=may_replace(file))
    with Staged(files) as staged:
        for file, mode in maps.items():
            with staged.writing(file) as stream:
                _write_map(mode, stream)
        with staged.writing(target) as stream:
            if graph and kind == "graphml":
                from tensormill.api.graphml import write_graphml

                rows = write_graphml(graph, run.id, stream)
            else:
                rows = write_frames(frames, kind, stream)
        names = list(map(str, files))
        result = {"kind": "export", "format": kind, "rows": rows, "files": names, "run_id": run.id}
        if parts and options.part is None and kind != "graphml":
            result["other_parts"] = [name for name in parts if name != wanted]
        run.will_publish(staged, result)
        staged.publish(may_replace)
    return result


def write_frames(frames: Iterator[pl.DataFrame], kind: str, stream: Any) -> int:
    rows = 0
    with ExitStack() as stack:
        writer = None
        for number, frame in enumerate(frames):
            rows += frame.height
            if kind == "parquet":
                import pyarrow.parquet

                table = frame.to_arrow(compat_level=pl.CompatLevel.oldest())
                writer = writer or stack.enter_context(pyarrow.parquet.ParquetWriter(stream, table.schema))
                writer.write_table(table)
            else:
                is_csv = kind == "csv"
                text = frame.write_csv(
                    separator="," if is_csv else " ", include_header=is_csv and number == 0
                )
                stream.write(text.encode())
    return rows


def frames_of(pieces: Iterable[Mapping[str, np.ndarray]], kind: str, run_id: str) -> Iterator[pl.DataFrame]:
    """Each piece has the same columns, of which object arrays are text. NaN becomes an empty cell."""
    for piece in pieces:
        columns = {name: cells(own, kind) if own.dtype == object else own for name, own in piece.items()}
        frame = pl.DataFrame(dict(zip(cells(columns, kind), columns.values(), strict=True)), nan_to_null=True)
        yield frame.with_columns(pl.lit(run_id).alias(unlike("run_id", frame.columns)))


def cells(texts: Any, kind: str) -> pl.Series:
    """In CSV, text that a spreadsheet would take for a formula or a sign gets an apostrophe in front.

    So does text that looks as if it had one already, which keeps different labels different.
    """
    series = pl.Series(list(texts), dtype=pl.String)
    if kind != "csv":
        return series
    return ("'" + series).zip_with(series.str.contains(r"^'*(?:\s*[=+\-@]|[\t\r])"), series)


def unlike(name: str, taken: list[str]) -> str:
    return unlike(f"{name}_", taken) if name in taken else name


def _labeller(mode: Mode, kind: str) -> Callable[[np.ndarray], pl.Series]:
    """A function from a partition's indices in this mode to its column."""

    def read_for(indices: np.ndarray) -> pl.Series:
        rows, places = np.unique(indices, return_inverse=True)
        return cells(mode.texts(rows), kind).gather(places)

    if kind == "tns" or mode.labels is None:
        return lambda indices: pl.Series(indices + np.uint32(1 if kind == "tns" else mode.first_label))
    labels = loaded_if_small(mode.labels)
    return cells(labels, kind).gather if isinstance(labels, np.ndarray) else read_for


def _entry_frames(tensor: TensorData, kind: str, run_id: str) -> Iterator[pl.DataFrame]:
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


def _factor_frames(model: ModelData, kind: str, run_id: str) -> Iterator[pl.DataFrame]:
    modes = model.modes
    known = [described_rows(modes, at, np.zeros(0, np.int64)) for at in range(len(modes))]
    extras = sorted({name for own in known for name in own} - {"label"})
    for at, mode in enumerate(modes):
        ids, weights, drifts = columns_of(model, at)
        rank, drift = len(ids), pl.Series(drifts, dtype=pl.Float64)
        step = max(1, _ROWS_PER_PIECE // rank)
        for rows, chunk in loadings_of(model, at):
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


def _part(parts: Mapping[str, Table | Frame], wanted: str) -> Table | Frame:
    for name, table in parts.items():
        if name.casefold() == wanted.casefold():
            return table
    raise InputError(f"there is no part {wanted!r} to export; this store has {', '.join(parts) or 'none'}")


def _table_frames(table: Table, kind: str, run_id: str) -> Iterator[pl.DataFrame]:
    names = list(table.axes)
    header = cells([*names, unlike("value", names)], kind).to_list()
    columns = [own.ravel() for own in (*np.meshgrid(*table.ids, indexing="ij"), table.values)]
    stamp = {unlike("run_id", names): pl.lit(run_id)}
    yield pl.DataFrame(dict(zip(header, columns, strict=True))).with_columns(**stamp)


def _map_files(tensor: TensorData, target: Location) -> dict[Location, Mode]:
    """Named as `ingest tns` looks for them. A numbered mode needs one only to keep empty rows at its end."""
    stem = re.sub(r"(\.tns)?(\.gz)?$", "", target.name, count=1, flags=re.IGNORECASE)
    last = np.zeros(len(tensor.modes), np.int64)
    if any(mode.labels is None for mode in tensor.modes):
        for partition in tensor.partitions:
            last = np.maximum(last, partition.load().indices.max(axis=1))
    maps = {
        target.parent / f"{stem}.mode-{at + 1}-{re.sub(r'[^A-Za-z0-9_-]', '_', mode.name)}.map": mode
        for at, mode in enumerate(tensor.modes)
        if mode.labels is not None or last[at] + 1 < mode.length
    }
    is_map = re.compile(rf"{re.escape(stem)}(?i:\.mode-\d+(-.+)?\.map)").fullmatch
    for name in filter(is_map, target.parent.children()):
        if (stale := target.parent / name) not in maps:
            raise OutputExistsError(f"{stale} would be read as this tensor's labels; remove it first")
    return maps


def _write_map(mode: Mode, stream: Any) -> None:
    mode = mode.detached()
    for first in range(0, mode.length, _LABELS_PER_PIECE):
        labels = mode.texts(np.arange(first, min(first + _LABELS_PER_PIECE, mode.length)))
        if lossy := list(filter(_UNFIT_FOR_A_MAP.search, labels)):
            raise InputError(
                f"a .map file cannot hold the label {lossy[0]!r}: it is blank, padded or has a line break; "
                "export as Parquet"
            )
        stream.write(("\n".join(labels) + "\n").encode())
