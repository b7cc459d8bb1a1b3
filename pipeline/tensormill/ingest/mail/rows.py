"""A tensor's rows, stored with the message that each came from."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from tensormill.ingest.labels import to_dictionary, used_only
from tensormill.ingest.scanning import Scan
from tensormill.kernels.coordinates import Tally
from tensormill.store.location import Location
from tensormill.store.messages import write_piece
from tensormill.store.sources import Dictionary, Rows

Coded = tuple[np.ndarray, Dictionary | None]


def dictionary_of(numbers: np.ndarray, labels: pl.Series) -> Coded:
    codes, used = used_only(numbers, labels.rechunk().to_arrow(compat_level=pl.CompatLevel.oldest()))
    return codes, to_dictionary(used)


def keep_rows(
    scan: Scan,
    folder: Location,
    name: str,
    modes: Sequence[Coded],
    values: np.ndarray | None,
    messages: np.ndarray,
) -> None:
    codes = [own.astype(np.int32, copy=False) for own, _ in modes]
    dictionaries = {at: own for at, (_, own) in enumerate(modes) if own}
    scan.pieces.append(write_piece(folder, name, Rows(codes, dictionaries, values, {}), messages))
    for at in set(range(len(modes))) - set(dictionaries):
        scan.extents[at].append(Tally.of(codes[at]))
