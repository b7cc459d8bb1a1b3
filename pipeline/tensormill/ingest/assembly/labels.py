"""Labels: cleaning them, numbering them within a piece, and ordering the whole set."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tensormill.ingest.formats.batches import as_arrow
from tensormill.recipes.columns import from_buffers, from_numpy, is_text, joined, matches, to_numpy, try_cast


def encode(column: pa.Array, *, compiled: bool = False) -> tuple[np.ndarray, pa.Array, np.ndarray]:
    """Return each row's code, the labels that the codes stand for, and which rows have none.

    Labels lose the blanks around them and take one Unicode form, so two codes may share a label.
    """
    if pa.types.is_dictionary(column.type):  # A frame's categories, of which unused ones are no labels.
        known = pa.concat_arrays([column.dictionary, pa.nulls(1, column.dictionary.type)])
        indices = column.indices.cast(pa.int32())
        codes, used = used_only(to_numpy(indices.fill_null(len(known) - 1)), known)
        places, labels, blank = encode(used)
        codes = codes if (places == np.arange(len(places))).all() else places.take(codes)
        is_blank = np.isin(codes, places[blank]) if blank.any() else np.zeros(len(codes), bool)
        return codes, labels, is_blank
    if (numbered := _encode_small_numbers(column)) is not None:
        return *numbered, np.zeros(len(column), bool)
    codes, distinct = first_codes(column, compiled=compiled)
    labels = (distinct if is_text(column) else _as_text(distinct)).cast(pa.large_string())
    if labels.null_count:
        labels = labels.fill_null("")
    if pc.any(pc.starts_with(labels, ' "')).as_py():  # After ", " a parser leaves the quotes in place.
        bare = pc.replace_substring_regex(labels, r'^ "(.*)"\s*$', r"\1")
        labels = pc.if_else(pc.equal(bare, labels), labels, pc.replace_substring(bare, '""', '"'))
    labels = pc.utf8_trim_whitespace(labels)
    if not pc.all(pc.string_is_ascii(labels), min_count=0).as_py():
        import polars as pl  # Arrow's own NFC leaves some marks uncomposed.

        # Joining files leaves each one's byte-order mark before its first label.
        labels = as_arrow(pl.Series(labels).str.strip_prefix("\ufeff").str.normalize("NFC"))
    blank = to_numpy(pc.binary_length(labels)) == 0
    return codes, labels, blank[codes] if blank.any() else np.zeros(len(codes), bool)


def first_codes(column: pa.Array, *, compiled: bool) -> tuple[np.ndarray, pa.Array]:
    """Return each row's code, and the distinct values in the order in which they first appear."""
    if compiled and is_text(column) and not column.null_count:
        from tensormill.kernels.text_fields import number_texts

        codes, distinct = number_texts([_texts(chunk) for chunk in _chunks(column) if len(chunk)])
        return codes, from_buffers(*distinct)
    chunks = _chunks(pc.dictionary_encode(column, null_encoding="encode"))
    return np.concatenate([to_numpy(chunk.indices) for chunk in chunks]), chunks[-1].dictionary


def _chunks(column: pa.Array) -> list[pa.Array]:
    return list(column.chunks) if isinstance(column, pa.ChunkedArray) else [column]


def _texts(chunk: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Return its offsets and bytes. A kernel would be compiled again for arrays that can be written."""
    _, offsets, utf8 = (memoryview(buffer or b"").toreadonly() for buffer in chunk.buffers())
    ends = np.frombuffer(
        offsets, "i4" if pa.types.is_string(chunk.type) else "i8", chunk.offset + len(chunk) + 1
    )
    return ends[chunk.offset :], np.frombuffer(utf8, np.uint8)


def cleaned(column: pa.Array) -> pa.Array:
    """Return each row's label, which is empty if it has none."""
    codes, labels, _ = encode(column)
    return labels.take(from_numpy(codes))


def _encode_small_numbers(column: pa.Array) -> tuple[np.ndarray, pa.Array] | None:
    """Encode plain integer ids without hashing. Any other spelling, such as 007, is longer, and fails."""
    is_spelt = is_text(column)
    numbers = (
        try_cast(column, pa.uint32()) if is_spelt else column if pa.types.is_int64(column.type) else None
    )
    if numbers is None or numbers.null_count or not len(numbers):
        return None
    if (ids := to_numpy(numbers)).view(f"u{ids.itemsize}").max() > 4 * len(ids):
        return None
    counts = np.bincount(ids)
    distinct = np.flatnonzero(counts)
    labels = from_numpy(distinct).cast(pa.large_string())
    if is_spelt:
        has_letters = np.frombuffer(joined(column).buffers()[2], np.uint8).max() > ord("9")  # As in 0xFF.
        digits = counts[distinct] @ to_numpy(pc.binary_length(labels))
        if has_letters or digits != pc.sum(pc.binary_length(column)).as_py():
            return None
    return (np.cumsum(counts > 0, dtype=np.int32) - 1).take(ids, mode="clip"), labels


def _as_text(values: pa.Array) -> pa.Array:
    """Spell values as labels. Ids that became decimals, or floats beside a gap, read as integers again."""
    if pa.types.is_decimal(values.type):
        return pc.replace_substring_regex(values.cast(pa.string()), r"^(-?\d+)(?:\.0+)$|^(0)E-\d+$", r"\1\2")
    if not pa.types.is_floating(values.type):
        return values.cast(pa.string())
    values = pc.if_else(pc.is_nan(values), None, values)
    whole = pc.and_(pc.equal(pc.floor(values), values), pc.less(pc.abs(values), 2.0**63))
    return pc.if_else(whole, values.cast(pa.int64(), safe=False).cast(pa.string()), values.cast(pa.string()))


def used_only(codes: np.ndarray, labels: pa.Array) -> tuple[np.ndarray, pa.Array]:
    used = np.bincount(codes, minlength=len(labels)) > 0
    return (np.cumsum(used, dtype=np.int32) - 1)[codes], labels.take(from_numpy(np.flatnonzero(used)))


def are_numbers(labels: pa.Array) -> bool:
    # The first few usually settle it.
    return all(matches(part, r"^-?\d+(\.\d+)?$").all() for part in (labels[:64], labels) if len(part))


def natural_order(labels: pa.Array, *, by_value: bool) -> np.ndarray:
    """Return the order of the labels: by value, so that 2 comes before 10, or else by code point."""
    keys = {"value": labels.cast(pa.float64()), "text": labels} if by_value else {"text": labels}
    table = pa.Table.from_arrays(list(keys.values()), list(keys))
    return to_numpy(pc.sort_indices(table, [(name, "ascending") for name in keys]))
