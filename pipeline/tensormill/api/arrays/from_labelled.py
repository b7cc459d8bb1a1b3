"""Tensors from what has labels of its own: frames, pandas' series, xarray's arrays and lists of texts."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tensormill.api.arrays.from_arrays import Labels, from_array, library_of
from tensormill.spec.errors import InputError
from tensormill.spec.frames import is_frame
from tensormill.spec.options.ingest import Absent, TableOptions
from tensormill.spec.wording import unlike
from tensormill.store.recipe import Recipe
from tensormill.store.tensors import TensorData

_OF_ROWS = (
    *("modes", "value", "ragged", "absent", "same", "symmetrize", "drop_self_loops", "drop_repeats"),
    *("timezone", "time_format", "date_order", "decimal", "skip_bad_rows", "keep_far_dates"),
)
"""The options that say what a table's rows mean. A model applies its weights itself."""


def from_any(
    source: Any, modes: Sequence[str] | None, labels: Labels, absent: Absent | None, options: dict[str, Any]
) -> TensorData:
    """Return the tensor of whatever `tm.tensor` takes. The `options` are those of an ingest."""
    from tensormill.api.arrays.from_slices import from_slices, is_slices
    from tensormill.api.arrays.from_texts import corpus_of, is_column

    is_series = library_of(source) == "pandas" and hasattr(getattr(source, "index", None), "levels")
    options = {name: value for name, value in options.items() if value is not None}
    if not (is_frame(source) or is_series or is_column(source)):
        if options:
            raise InputError(
                f"{', '.join(options)}: such options are for frames and texts, and not for arrays"
            )
        if library_of(source) == "xarray":
            return _from_data_array(source, modes, labels, absent)
        return (from_slices if is_slices(source) else from_array)(source, modes, labels, absent or "zero")
    if labels is not None:
        raise InputError(f"labels are for arrays: a {type(source).__name__} has its own")
    options |= {
        name: value for name, value in {"modes": modes, "absent": absent}.items() if value is not None
    }
    if is_frame(source):
        return _ingested("table", source, options) if "modes" in options else _from_wide(source, options)
    return (
        _ingested("text", corpus_of(source), options) if is_column(source) else _from_series(source, options)
    )


def read_like(recipe: Recipe, source: Any) -> Any:
    """Return a frame's tensor, if it has the columns of the table that `recipe` read; else the `source`."""
    if not (is_frame(source) and recipe.reader == "table"):
        return source
    from tensormill.ingest.formats.column_names import find_columns
    from tensormill.ingest.formats.frames import Frame

    options = {name: value for name in _OF_ROWS if (value := recipe.stored.get(name))}
    wanted, frame = TableOptions.parse(options).wanted, Frame(source)
    header = frame.header(wanted)
    is_long = find_columns(wanted, header, frame.name) or any(name in frame.columns[1:] for name in wanted)
    return _ingested("table", source, options) if is_long else source


def _ingested(reader: str, source: Any, options: dict[str, Any]) -> TensorData:
    import tensormill

    data: TensorData = getattr(tensormill, f"ingest_{reader}")(source, **options).data
    return data


def _from_wide(frame: Any, options: dict[str, Any]) -> TensorData:
    from tensormill.ingest.formats.pandas_columns import index_labels

    names = [frame.index.name, frame.columns.name] if library_of(frame) in ("pandas", "dask") else [None] * 2
    rows = "row" if names[0] is None else str(names[0])
    modes = [rows, unlike("column" if names[1] is None else str(names[1]), [rows])]
    remedy = "name the columns that become modes, as in modes=['user', 'item']"
    if "value" in options:
        raise InputError(f"value needs modes: {remedy}")
    if not options and _is_sparse(frame):
        return from_array(frame.sparse.to_coo(), modes, list(map(index_labels, frame.axes)), "zero")
    try:
        tensor = _ingested("matrix", frame, options | {"modes": modes})
    except InputError as error:
        if not str(error).startswith("the frame"):
            raise
        raise InputError(f"{error}. If each row is an event or an entry, {remedy}") from None
    if unread := [remark for remark in tensor.summary["remarks"] if " holds " in remark]:
        raise InputError(
            f"{unread[0].removesuffix(' and is not read')}: {remedy}, or drop it from a wide frame"
        )
    return tensor


def _is_sparse(frame: Any) -> bool:
    """Return whether it is a frame of pandas that stores only its nonzeros."""
    return library_of(frame) == "pandas" and {getattr(kind, "fill_value", None) for kind in frame.dtypes} == {
        0
    }


def _from_series(series: Any, options: dict[str, Any]) -> TensorData:
    from tensormill.ingest.formats.pandas_columns import with_times_as_text

    index = series.index if "modes" in options else with_times_as_text(series.index)
    names = [name if isinstance(name, str) else f"mode{at + 1}" for at, name in enumerate(index.names)]
    value = unlike("value", names)
    frame = series.set_axis(index.set_names(names)).to_frame(value)
    gaps = {"absent": "unobserved"} if series.hasnans else {}
    return _ingested("table", frame, {"modes": names, "value": value} | gaps | options)


def _from_data_array(
    array: Any, modes: Sequence[str] | None, labels: Labels, absent: Absent | None
) -> TensorData:
    from tensormill.ingest.formats.pandas_columns import index_labels

    if not hasattr(array, "shape"):
        raise InputError(f"cannot make a tensor from a {type(array).__name__}: choose one of its arrays")
    values, own = (
        array.data,
        [index_labels(array.indexes[dim]) if dim in array.indexes else None for dim in array.dims],
    )
    is_dense = library_of(getattr(values, "_meta", values)) == "numpy"
    if is_dense and absent != "zero" and array.dtype.kind == "f" and (absent or array.isnull().any()):
        absent, values = (
            "unobserved",
            values.map_blocks(_masked) if hasattr(values, "chunks") else _masked(values),
        )
    tensor = from_array(values, modes or list(map(str, array.dims)), labels, absent or "zero")
    described = [
        replace(mode, labels=np.array(texts, object)) if mode.labels is None and texts else mode
        for mode, texts in zip(tensor.modes, own, strict=True)
    ]
    return replace(tensor, modes=tuple(described))


def _masked(values: np.ndarray) -> np.ndarray:
    return np.ma.masked_where(np.isnan(values), values, copy=False)
