"""Folders of Parquet files with a log, of which only some files make up the table."""

import re
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from urllib.parse import unquote

from tensormill.spec.errors import InputError
from tensormill.store.failures import AccessError
from tensormill.store.location import Location

_DELTA_LOG = "_delta_log"
_ICEBERG_METADATA = re.compile(r"(v\d+|\d+-[0-9a-f-]{36})(\.gz)?\.metadata\.json(\.gz)?")
_EXPORT = "write its rows out as plain Parquet files, and ingest those"


def delta_tables(files: Sequence[Location]) -> list[Location]:
    """Return the Delta Lake tables that `files` lie in. Files of an Iceberg or a Hudi table are refused."""

    @cache
    def table_of(folder: Location, may_be_prefix: bool) -> Location | None:
        with suppress(AccessError, PermissionError):  # Only the files' own folder may be open to us.
            if any(name[:20].isdigit() for name in (folder / _DELTA_LOG).children()):
                return folder
            is_hudi = (folder / ".hoodie").is_folder
            if is_hudi or any(map(_ICEBERG_METADATA.fullmatch, (folder / "metadata").children())):
                kind = "a Hudi" if is_hudi else "an Iceberg"
                raise InputError(f"{folder} is {kind} table, whose files may hold deleted rows: {_EXPORT}")
            # Data files lie in the table's folder, in its partitions, or under one prefix.
            if folder.ancestors and (may_be_prefix or "=" in folder.name):
                return table_of(folder.parent, may_be_prefix and "=" in folder.name)
        return None

    # A web server has no folders to look into, and may answer anything for a path that it lacks.
    listable = (file for file in files if not file.path.startswith(("http://", "https://")))
    folders = dict.fromkeys(file.parent for file in listable if file.path.endswith(".parquet"))
    return list(dict.fromkeys(filter(None, (table_of(folder, True) for folder in folders))))


def without_dead_files(files: list[Location]) -> list[Location]:
    """Return `files`, less those that lie in a Delta table and are no part of its latest version."""
    for table in delta_tables(files):
        live = live_files(table)
        if lost := next((file for file in live - set(files) if not file.exists()), None):
            raise InputError(f"the Delta table {table} lacks {lost}, which its log names")
        files = [file for file in files if file in live or not str(file).startswith(f"{table}/")]
    return files


def live_files(table: Location) -> set[Location]:
    """Return the data files of a Delta table's latest version."""
    try:
        from deltalake import DeltaTable
        from deltalake.exceptions import DeltaError
    except ImportError:
        raise InputError(
            f"{table} is a Delta Lake table, and only its log says which files are current: "
            'install tensormill\'s extra "delta" to read it'
        ) from None
    with tempfile.TemporaryDirectory() as folder:
        # The library has a client of its own for object stores, which knows nothing of fsspec's settings.
        if table.is_local:
            Path(folder, _DELTA_LOG).symlink_to((table / _DELTA_LOG).path)
        else:
            _copy_log(table / _DELTA_LOG, Path(folder, _DELTA_LOG))
        try:
            delta = DeltaTable(folder)
            features, settings = delta.protocol().reader_features or [], delta.metadata().configuration
            if settings.get("delta.columnMapping.mode", "none") != "none":
                raise InputError(f"{table} gives its columns other names than its files do: {_EXPORT}")
            if "deletionVectors" in features and delta.deletion_vectors().read_all().num_rows:
                raise InputError(f"{table} marks deleted rows in deletion vectors: {_EXPORT}")
            paths = [unquote(path) for path in delta.get_add_actions().column("path").to_pylist()]
        except (DeltaError, OSError) as error:
            raise InputError(f"cannot read the log of the Delta table {table}: {error}") from None
    if any("://" in path or path.startswith(("/", "file:")) for path in paths):
        raise InputError(f"{table} refers to files outside its folder: {_EXPORT}")
    return {table / path for path in paths}


def _copy_log(log: Location, copy: Path) -> None:
    """Copy the latest checkpoint, with its sidecars and the commits since."""
    names = [path.removeprefix(f"{log.path}/") for path in log.files() if not path.endswith("/")]
    checkpoint = max((name[:20] for name in names if name[20:] == ".checkpoint.parquet"), default="")
    for name in names:
        if name >= checkpoint and ".." not in name.split("/"):
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            (copy / name).write_bytes((log / name).read())
