"""Which findings an earlier run has reported."""

from tensormill.spec.errors import InputError
from tensormill.store.location import Location


def known_ids(table: Location, kind: str) -> set[str]:
    """Return the ids in the table of an earlier run, which is of that `kind`. The first run has none."""
    import polars as pl

    if not table.exists():
        return set()
    read = pl.read_csv if kind == "csv" else pl.read_parquet
    try:
        with table.open(compression="infer") as stream:
            return set(read(stream.read(), columns=["kind", "score", "id"])["id"])
    except (OSError, EOFError, pl.exceptions.PolarsError):
        raise InputError(
            f"new: {table} is not a table of findings with their ids; choose another output, or replace it "
            "once with --overwrite in place of --new"
        ) from None
