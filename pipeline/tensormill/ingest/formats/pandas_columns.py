"""The columns and indexes of pandas, which have names of any type and values of mixed types, for Arrow."""

from collections import defaultdict
from collections.abc import Collection
from typing import Any

import numpy as np
import pyarrow as pa

from tensormill.recipes.columns import from_strings
from tensormill.spec.errors import InputError


def spelt(value: Any) -> str:
    """Return one name or label as text, as it would be among others of its type."""
    if isinstance(value, tuple):
        return " ".join(map(spelt, value)).strip()
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return str(int(value) if isinstance(value, float | np.floating) and value.is_integer() else value)


def with_times_as_text(index: Any) -> Any:
    """Return an index whose times are spelt as pandas prints them: days have no time of day."""
    if hasattr(index, "levels"):
        return index.set_levels([with_times_as_text(level) for level in index.levels])
    return index.astype(str).where(index.notna()) if index.dtype.kind in "Mm" else index


def index_labels(index: Any) -> list[str]:
    """Return the labels of an index. Those of several levels are joined by spaces."""
    return list(map(spelt, with_times_as_text(index)))


def columns_at(frame: Any, places: Collection[int]) -> dict[int, pa.Array]:
    """Return the columns at these positions. The levels of the index follow the last."""
    kinds, alike, columns = frame.dtypes.tolist(), defaultdict(list), {}
    for at in places:
        if at < len(kinds) and isinstance(kinds[at], np.dtype) and kinds[at].kind in "iuf":
            alike[kinds[at]].append(at)
        else:
            columns[at] = _column(frame, at)
    for group in alike.values():  # Singly, a wide frame's columns take longer to find than to convert.
        numbers = pa.array(frame.iloc[:, group].to_numpy().ravel("F"), from_pandas=True)
        columns |= {at: numbers.slice(rank * len(frame), len(frame)) for rank, at in enumerate(group)}
    return columns


def _column(frame: Any, at: int) -> pa.Array:
    width = len(frame.columns)
    values = (frame.iloc[:, at] if at < width else frame.index.get_level_values(at - width)).array
    if hasattr(values, "to_dense"):
        values = values.to_dense()
    kind = getattr(values, "categories", values).dtype.name
    if not kind.startswith(("period", "interval", "timedelta")):  # Arrow would give their inner numbers.
        try:
            return pa.array(values, from_pandas=True)
        except (pa.ArrowException, OverflowError, UnicodeError, TypeError):
            pass
    import pandas as pd

    try:
        codes, distinct = pd.factorize(values)
    except TypeError:
        name = [*frame.columns, *frame.index.names][at]
        raise InputError(f"the column {name} mixes lists or objects with other values") from None
    return from_strings(map(spelt, distinct)).take(pa.array(codes, mask=codes < 0))
