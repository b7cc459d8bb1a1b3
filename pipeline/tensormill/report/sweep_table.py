"""Reading back what `rank` has found."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from tensormill.spec.errors import InputError
from tensormill.spec.options.base import table_format
from tensormill.store.location import Location

_MOST_BYTES = 1 << 22
_DRAWN = ("rank", "relative_error", "core_consistency", "factor_match", "degenerate", "recommended")


def read_sweep(given: Any) -> dict[str, Any]:
    """Return the choice as a model stores it, from the result of `tm.rank` or from its table."""
    is_result = isinstance(given, Mapping)
    name = "the given result" if is_result else str(Location.of(given))
    try:
        if is_result:
            table = pl.DataFrame(given["ranks"], infer_schema_length=None)
            table = table.with_columns(reason=pl.lit(given["reason"]))
        else:
            table = _read(Location.of(given))
        held_out = [name for name in table.columns if name.startswith("held_out") and table[name].count()]
        score = held_out[0] if held_out else "relative_error"
        columns, reasons = table.select(*{*_DRAWN, score}).cast(pl.Float64), table["reason"]
    except (KeyError, OSError, pl.exceptions.PolarsError) as error:
        problem = str(error).partition("\n")[0]
        raise InputError(
            f"ranks: {name} is not a sweep as `rank` writes it, with commas and one header: {problem}"
        ) from None
    if columns.is_empty() or columns["rank"].has_nulls():
        raise InputError(f"ranks: {name} has no rows, or one without a rank")
    return {"ranks": columns.sort("rank").to_dicts(), "score": score, "reason": str(reasons[0])}


def _read(file: Location) -> pl.DataFrame:
    read = pl.read_csv if table_format(file.name) == "csv" else pl.read_parquet
    with file.open(compression="infer") as stream:
        if len(content := stream.read(_MOST_BYTES + 1)) > _MOST_BYTES:
            raise InputError(f"ranks: {file} is larger than {_MOST_BYTES >> 20} MiB, so it is no sweep")
    table = read(content).filter(~pl.all_horizontal(pl.all().is_null()))
    return table.rename(lambda name: "_".join(name.lower().split()))
