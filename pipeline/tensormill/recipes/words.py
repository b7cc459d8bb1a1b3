"""Splitting text into words, and folding their spellings.

Text is first cut at ASCII spaces and punctuation, which is quick. The rules of Unicode then see each
distinct piece once, and ASCII pieces not at all.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tensormill.recipes.columns import from_numpy, from_strings, matches, string_buffers, to_numpy

MAX_WORD_LENGTH = 64
_BLANKED = bytes(code if code > 127 or chr(code).isalnum() else ord(" ") for code in range(256))
_INVISIBLE = r"[[\p{Cf}\p{Variation_Selector}\u0640]--\u200b]"
"""Soft hyphens, joiners, direction marks and tatweel; but a zero-width space parts words."""
_ACCENTS = (
    r"[[\u0300-\u036f\u0483-\u0489\u0591-\u08ff\u1ab0-\u1aff\u1dc0-\u1dff\u20d0-\u20ff\ufe20-\ufe2f]"
    r"&&\p{M}--\p{Thaana}]"
)
"""With Hebrew and Arabic points. The marks of other scripts are vowels or voicing, and stay."""
_LETTERS = {
    "\u0438\u0306": "\u0439",  # Short i is a letter of its own, which the Russian stemmer needs.
    **dict(zip("ßæœøłđħıςٱکی", "ss ae oe o l d h i σ ا ك ي".split(), strict=True)),  # noqa: RUF001, SIM905
    **{chr(zero + digit): str(digit) for zero in (0x660, 0x6F0) for digit in range(10)},
}
_UNSPACED = r"[[\p{scx=Han}\p{scx=Hira}\p{scx=Kana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]&&[\p{L}\p{Nl}]]"
_SPACED = rf"[[\p{{L}}\p{{N}}]--{_UNSPACED}]"
_RUN = rf"(?:{_UNSPACED}\p{{M}}*)+|(?:{_SPACED}\p{{M}}*)+"


class Words(NamedTuple):
    """Every word of some texts, in order."""

    documents: np.ndarray
    codes: np.ndarray
    """Positions in the arrays below, which may hold a word more than once."""
    folded: pa.Array
    """The empty string stands for no word."""
    spelt: pa.Array
    """As written, where the word stood alone between ASCII separators."""


def split_words(texts: Sequence[str] | pa.Array) -> Words:
    column = texts if isinstance(texts, pa.Array | pa.ChunkedArray) else from_strings(texts)
    offsets, utf8 = string_buffers(column)
    blanked = pa.py_buffer(utf8.tobytes().translate(_BLANKED))
    lists = pc.ascii_split_whitespace(
        pa.LargeStringArray.from_buffers(len(column), pa.py_buffer(offsets), blanked)
    )
    encoded = pc.dictionary_encode(lists.values)
    documents = np.repeat(np.arange(len(column), dtype=np.int32), np.diff(to_numpy(lists.offsets)))
    pieces, codes = encoded.dictionary, to_numpy(encoded.indices)
    folded, spelt = pc.ascii_lower(pieces), pieces
    if len(foreign := np.flatnonzero(~to_numpy(pc.string_is_ascii(pieces)))):
        inner = _unicode_words(pieces.take(from_numpy(foreign)))
        firsts, lengths = np.arange(len(pieces), dtype=np.int32), np.ones(len(pieces), np.int32)
        lengths[foreign] = np.bincount(inner.documents, minlength=len(foreign))
        firsts[foreign] = len(pieces) + np.cumsum(lengths[foreign]) - lengths[foreign]
        documents, places = _expanded(documents, codes, firsts, lengths)
        codes = np.append(np.arange(len(pieces), dtype=np.int32), inner.codes + len(pieces)).take(places)
        folded, spelt = pa.concat_arrays([folded, inner.folded]), pa.concat_arrays([spelt, inner.spelt])
    if (pc.max(pc.binary_length(spelt)).as_py() or 0) > MAX_WORD_LENGTH:
        folded, spelt = (pc.utf8_slice_codeunits(own, 0, MAX_WORD_LENGTH) for own in (folded, spelt))
    return Words(documents, codes, folded, spelt)


def _expanded(
    documents: np.ndarray, codes: np.ndarray, firsts: np.ndarray, lengths: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each piece gives way to its words, which are numbered on from its first."""
    counts = lengths.take(codes)
    shifts = firsts.take(codes) - (np.cumsum(counts, dtype=np.int32) - counts)
    codes = np.repeat(shifts, counts)
    codes += np.arange(len(codes), dtype=np.int32)
    return np.repeat(documents, counts), codes


def _unicode_words(pieces: pa.Array) -> Words:
    import polars as pl

    word, spelt = pl.col("word"), pl.col("spelt")
    # A symbol such as the trade mark must not turn into letters of the word before it.
    plain = word.str.replace_all(_INVISIBLE, "").str.replace_all(r"\p{So}", " ").str.normalize("NFKC")
    runs = (
        pl.DataFrame({"word": pl.Series(pieces)})
        .with_row_index("piece")
        .with_columns(plain.str.replace_all("\u02bc", "'").str.extract_all(_RUN))
        .explode("word")
        .drop_nulls()
        .with_columns(spelt=word, unspaced=word.str.contains(f"^{_UNSPACED}"))
    )
    bare = word.str.to_lowercase().str.normalize("NFD").str.replace_many(_LETTERS)
    spaced = runs.filter(~pl.col("unspaced")).select(
        bare.str.replace_all(f"{_ACCENTS}|\u0640", "").str.normalize("NFC"), spelt
    )
    folded, spellings, unspaced = (
        own.rechunk().to_arrow(compat_level=pl.CompatLevel.oldest())
        for own in (*spaced, runs.filter("unspaced")["word"])
    )
    owners, codes = runs["piece"].to_numpy(), np.arange(len(folded), dtype=np.int32)
    if not len(unspaced):
        return Words(owners, codes, folded, spellings)
    pairs, is_unspaced = _pairs(unspaced), runs["unspaced"].to_numpy()
    in_runs = np.append(np.flatnonzero(~is_unspaced), np.flatnonzero(is_unspaced).take(pairs.documents))
    order = np.argsort(in_runs, kind="stable")
    return Words(
        owners.take(in_runs.take(order)),
        np.append(codes, pairs.codes + len(folded)).take(order),
        *(pa.concat_arrays([own, pairs.folded]) for own in (folded, spellings)),
    )


def _pairs(runs: pa.Array) -> Words:
    """Scripts without spaces give each pair of characters, and each ideograph or lone character too."""
    offsets, utf8 = string_buffers(runs)

    def cut_at(starts: np.ndarray) -> tuple[np.ndarray, pa.Array]:
        buffers = map(pa.py_buffer, (np.append(starts, len(utf8)), utf8))
        encoded = pc.dictionary_encode(pa.LargeStringArray.from_buffers(len(starts), *buffers))
        return to_numpy(encoded.indices), encoded.dictionary

    codes, characters = cut_at(starts := np.flatnonzero(utf8 & 0xC0 != 0x80))
    if (is_mark := matches(characters, r"\p{M}")).any():
        codes, characters = cut_at(starts := starts[~is_mark.take(codes)])
    lengths = np.diff(starts.searchsorted(offsets))
    owners = np.repeat(np.arange(len(runs), dtype=np.int32), lengths)
    paired = np.flatnonzero(owners[1:] == owners[:-1])
    encoded = pc.dictionary_encode(
        from_numpy(codes.take(paired).astype(np.int64) << 32 | codes.take(paired + 1))
    )
    halves = (characters.take(from_numpy(own)) for own in np.divmod(to_numpy(encoded.dictionary), 1 << 32))
    words = pa.concat_arrays([characters, pc.binary_join_element_wise(*halves, from_strings([""])[0])])
    both = np.full((len(codes), 2), -1, np.int32)
    both[:, 0] = np.where(
        matches(characters, r"\p{Han}").take(codes) | (lengths == 1).take(owners), codes, -1
    )
    both[paired, 1] = to_numpy(encoded.indices) + len(characters)
    return Words(np.repeat(owners, 2)[is_word := both.ravel() >= 0], both.ravel()[is_word], words, words)
