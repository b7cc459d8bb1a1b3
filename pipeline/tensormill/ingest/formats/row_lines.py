"""The rows of a text or Parquet file as lines, by which two versions of it are compared."""

from collections.abc import Iterator

from tensormill.ingest.io.files import BLOCK_BYTES, opened
from tensormill.ingest.io.row_samples import HEAD_BYTES, PARQUET_MAGIC
from tensormill.store.location import Location


def lines_of(file: Location) -> Iterator[list[bytes]]:
    """Yield the file's lines, or its rows as lines, a block at a time."""
    with opened(file) as stream:
        block, rest = stream.read(BLOCK_BYTES), b""
        if not block.startswith(PARQUET_MAGIC):
            while block:
                *lines, rest = (rest[-HEAD_BYTES:] + block).splitlines(keepends=True)
                yield lines
                block = stream.read(BLOCK_BYTES)
            yield [rest]
            return
    from tensormill.ingest.formats.parquet import rows_as_lines

    yield from rows_as_lines(file)
