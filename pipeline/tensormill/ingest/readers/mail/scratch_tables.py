"""Tables that one task leaves for another. Unlike those that a store keeps, they need no packing."""

from contextlib import suppress
from dataclasses import dataclass

import polars as pl
import xxhash

from tensormill.spec.errors import RunError
from tensormill.store.location import Location


@dataclass(frozen=True)
class ScratchTable:
    file: Location
    rows: int
    checksum: int

    @classmethod
    def write(cls, file: Location, table: pl.DataFrame) -> "ScratchTable":
        content = table.rechunk().write_ipc_stream(None).getvalue()
        file.write(content)
        return cls(file, len(table), xxhash.xxh3_64_intdigest(content))

    def read(self) -> pl.DataFrame:
        with suppress(FileNotFoundError):
            if xxhash.xxh3_64_intdigest(content := self.file.read()) == self.checksum:
                return pl.read_ipc_stream(content)
        raise RunError(f"the scratch file {self.file} was removed or altered while it was needed")
