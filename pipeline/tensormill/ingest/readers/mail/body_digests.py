"""Hashes of bodies, which are equal for the copies of a message in different mailboxes."""

import operator
from collections.abc import Iterator
from functools import partial, reduce
from itertools import chain

import numpy as np
import polars as pl
import pyarrow as pa

from tensormill.ingest.formats.batches import as_arrow
from tensormill.ingest.readers.mail.mailboxes import digests_of, slices
from tensormill.recipes.columns import from_numpy

_UNSTABLE = b" \t\r\n>"
"""The bytes that mailboxes add to a body, and take away."""
_BATCH_BYTES = 1 << 22


def body_digests(data: bytes, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Hash each body without its unstable bytes, in batches that stay in the cache."""
    cuts = np.flatnonzero(np.diff(starts // _BATCH_BYTES)) + 1
    batches = map(partial(_stable, data), np.split(starts, cuts), np.split(ends, cuts))
    return digests_of(chain.from_iterable(batches))


def _stable(data: bytes, starts: np.ndarray, ends: np.ndarray) -> Iterator[memoryview]:
    """Return the ranges without their unstable bytes. `bytes.translate` is slower, and holds the GIL."""
    codes = pl.Series(np.frombuffer(b"".join(slices(data, starts, ends)), np.uint8))
    is_stable = reduce(operator.and_, (codes != code for code in _UNSTABLE))
    offsets = from_numpy(np.append(0, np.cumsum(ends - starts)))
    sizes = pl.Series(pa.LargeListArray.from_arrays(offsets, as_arrow(is_stable))).list.sum().to_numpy()
    cuts = np.append(0, np.cumsum(sizes, dtype=np.int64))
    return slices(codes.filter(is_stable).to_numpy().data, cuts[:-1], cuts[1:])
