"""A scratch table comes back as it was written, or not at all."""

import polars as pl
import pytest

from tensormill.ingest.readers.mail.scratch_tables import ScratchTable
from tensormill.spec.errors import RunError
from tensormill.store.location import Location


def test_an_altered_or_missing_table_is_refused(tmp_path):
    table, path = pl.DataFrame({"subject": ["Minutes", ""], "date": [None, 5]}), tmp_path / "part/table"
    written = ScratchTable.write(Location.of(path), table)
    assert written.read().equals(table)
    path.write_bytes(path.read_bytes().replace(b"Minutes", b"Seconds"))
    with pytest.raises(RunError, match="removed or altered"):
        written.read()
    path.unlink()
    with pytest.raises(RunError, match="removed or altered"):
        written.read()
