"""Splitting text into words, and folding their spellings.

Text is first cut at ASCII spaces and punctuation, which is quick. The rules of Unicode then see each
distinct piece once, and ASCII pieces not at all. A piece keeps its apostrophes until then, so that the
halves of a contraction can be told from words that stand alone.
"""

import unicodedata
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tensormill.recipes import columns
from tensormill.recipes.ascii_cuts import cut_at_ascii
from tensormill.recipes.columns import from_numpy, from_strings, matches, to_numpy

MAX_WORD_LENGTH = 64
_APOSTROPHES = r"[\u02bc\u2018\u2019\u2032]"
_NON_JOINER = "\u200c"
_INVISIBLE = r"[[\p{Cf}\p{Variation_Selector}\u0640]--[\u200b\u200c]]"
"""Soft hyphens, joiners, direction marks and tatweel. A zero-width space parts words, and a non-joiner is
part of a Persian word's spelling, which goes in folding."""
_ACCENTS = (
    r"[[\u0300-\u036f\u0483-\u0489\u0591-\u08ff\u1ab0-\u1aff\u1dc0-\u1dff\u20d0-\u20ff\ufe20-\ufe2f]"
    r"&&\p{M}--\p{Thaana}]"
)
"""Accents, with Hebrew and Arabic points. The marks of other scripts are vowels or voicing, and stay."""
_LETTERS = {
    "\u0438\u0306": "\u0439",  # Short i is a letter of its own, which the Russian stemmer needs.
    **dict(zip("ßæœøłđħıςٱکی", "ss ae oe o l d h i σ ا ك ي".split(), strict=True)),  # noqa: RUF001, SIM905
    **{chr(zero + digit): str(digit) for zero in (0x660, 0x6F0) for digit in range(10)},
}
UNSPACED = r"[[\p{scx=Han}\p{scx=Hira}\p{scx=Kana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]&&[\p{L}\p{Nl}]]"
UNSPACED_RANGES = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3000-\u30ff\u3400-\u9fff"
"""Roughly the same scripts, for a class of `re`, which does not know them by name."""
_SPACED = rf"[[\p{{L}}\p{{N}}]--{UNSPACED}]"
_MARKS = r"[\p{M}\u200c]*"
_RUN = rf"(?:{UNSPACED}{_MARKS})+|(?:{_SPACED}{_MARKS})+'?"


class Words(NamedTuple):
    """Every word of some texts, in order."""

    documents: np.ndarray
    codes: np.ndarray
    """Positions in the arrays below, which may hold a word more than once."""
    folded: pa.Array
    """The empty string stands for no word."""
    spelt: pa.Array
    """The words as they were written."""
    joins: np.ndarray = np.zeros(0, np.int32)
    """The codes of the words that an apostrophe joins to the next word, which has the next code."""


def split_words(texts: Sequence[str] | pa.Array) -> Words:
    column = texts if isinstance(texts, pa.Array | pa.ChunkedArray) else from_strings(texts)
    documents, codes, pieces = cut_at_ascii(column)
    is_foreign = ~to_numpy(pc.string_is_ascii(pieces))
    is_compound = is_foreign | to_numpy(pc.match_substring(pieces, "'"))
    if is_compound.any():
        split = _unicode_words if is_foreign.any() else _ascii_words
        inner = split(pieces.take(from_numpy(np.flatnonzero(is_compound))))
        words = _expanded(documents, codes, pieces, is_compound, inner)
    else:
        words = Words(documents, codes, pc.ascii_lower(pieces), pieces)
    if (pc.max(pc.binary_length(words.spelt)).as_py() or 0) <= MAX_WORD_LENGTH:
        return words
    cut = partial(pc.utf8_slice_codeunits, start=0, stop=MAX_WORD_LENGTH)
    return words._replace(folded=cut(words.folded), spelt=cut(words.spelt))


def _expanded(
    documents: np.ndarray, codes: np.ndarray, pieces: pa.Array, is_compound: np.ndarray, inner: Words
) -> Words:
    """Return the words of the texts, where each compound piece gives way to its `inner` words."""
    simple = pieces.take(from_numpy(np.flatnonzero(~is_compound)))
    lengths = np.ones(len(pieces), np.int32)
    lengths[is_compound] = np.bincount(inner.documents, minlength=len(pieces) - len(simple))
    # A piece with no word gets the code of an empty one, which comes after the others.
    inner_codes = np.append(inner.codes, len(inner.folded)).astype(np.int32) + len(simple)
    starts = np.zeros(len(pieces), np.int32)
    starts[is_compound] = np.cumsum(lengths[is_compound]) - lengths[is_compound]
    starts[lengths == 0] = len(inner.codes)
    firsts = np.where(is_compound, inner_codes.take(starts), np.cumsum(~is_compound, dtype=np.int32) - 1)

    # Most pieces are one word, so it is quickest to put in only the words that follow a first.
    places = np.flatnonzero((lengths > 1).take(codes))
    counts = lengths.take(longer := codes.take(places)) - 1
    following = np.repeat(starts.take(longer) + 1 - (np.cumsum(counts) - counts), counts)
    following += np.arange(len(following))
    places, nothing = np.repeat(places, counts), from_strings([""])
    return Words(
        _inserted(documents, places, documents.take(places)),
        _inserted(firsts.take(codes), places, inner_codes.take(following)),
        pa.concat_arrays([pc.ascii_lower(simple), inner.folded, nothing]),
        pa.concat_arrays([simple, inner.spelt, nothing]),
        inner.joins + len(simple),
    )


def _inserted(array: np.ndarray, after: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.insert(array, after + 1, values) if len(after) else array


def _ascii_words(pieces: pa.Array) -> Words:
    parts = pc.split_pattern(pieces, "'")
    owners = np.repeat(np.arange(len(pieces), dtype=np.int32), np.diff(to_numpy(parts.offsets)))
    kept = np.flatnonzero(to_numpy(pc.binary_length(parts.values)))
    owners, spelt = owners.take(kept), parts.values.take(from_numpy(kept))
    joins = np.flatnonzero((np.diff(owners) == 0) & (np.diff(kept) == 1))
    return Words(owners, np.arange(len(kept), dtype=np.int32), pc.ascii_lower(spelt), spelt, joins)


def fold(words: pa.Array, keeping: str = "") -> pa.Array:
    """Remove case, accents and points, apart from the letters or the non-joiner in `keeping`."""
    import polars as pl

    letters = _LETTERS | {unicodedata.normalize("NFD", letter): letter for letter in keeping}
    dropped = f"{_ACCENTS}|\u0640" if _NON_JOINER in keeping else f"{_ACCENTS}|[\u0640{_NON_JOINER}]"
    bare = pl.Series(words).str.to_lowercase().str.normalize("NFD").str.replace_many(letters)
    return as_large_strings(bare.str.replace_all(dropped, "").str.normalize("NFC"))


def as_large_strings(column: Any) -> pa.Array:
    import polars as pl

    return column.rechunk().to_arrow(compat_level=pl.CompatLevel.oldest())


def _unicode_words(pieces: pa.Array) -> Words:
    import polars as pl

    word, piece, is_unspaced = pl.col("word"), pl.col("piece"), pl.col("unspaced")
    # A symbol such as the trade mark must not turn into letters of the word before it.
    plain = word.str.replace_all(_INVISIBLE, "").str.replace_all(r"\p{So}", " ")
    # NFKC would make an acute accent a space, and it gives some letters an apostrophe.
    plain = plain.str.replace_all("\u00b4", "'").str.normalize("NFKC").str.replace_all(_APOSTROPHES, "'")
    has_next = ((piece == piece.shift(-1)) & ~is_unspaced.shift(-1)).fill_null(False)
    runs = (
        pl.DataFrame({"word": pl.Series(pieces)})
        .with_row_index("piece")
        .with_columns(plain.str.extract_all(_RUN))
        .explode("word")
        .drop_nulls()
        .with_columns(unspaced=word.str.contains(f"^{UNSPACED}"))
        .with_columns(word.str.strip_suffix("'"), joins=word.str.ends_with("'") & has_next)
    )
    spaced = runs.filter(~is_unspaced)
    spellings = as_large_strings(spaced["word"])
    unspaced = as_large_strings(runs.filter(is_unspaced)["word"].str.replace_all(_NON_JOINER, ""))
    folded, joins = fold(spellings), np.flatnonzero(spaced["joins"].to_numpy())
    owners, codes = runs["piece"].to_numpy(), np.arange(len(folded), dtype=np.int32)
    if not len(unspaced):
        return Words(owners, codes, folded, spellings, joins)
    pairs, is_paired = _pairs(unspaced), runs["unspaced"].to_numpy()
    in_runs = np.append(np.flatnonzero(~is_paired), np.flatnonzero(is_paired).take(pairs.documents))
    order = np.argsort(in_runs, kind="stable")
    return Words(
        owners.take(in_runs.take(order)),
        np.append(codes, pairs.codes + len(folded)).take(order),
        pa.concat_arrays([folded, pairs.folded]),
        pa.concat_arrays([spellings, pairs.folded]),
        joins,
    )


def _pairs(runs: pa.Array) -> Words:
    """Split scripts without spaces into each pair of characters, and each ideograph or lone character."""
    offsets, utf8 = columns.string_buffers(runs)

    def cut_at(starts: np.ndarray) -> tuple[np.ndarray, pa.Array]:
        encoded = pc.dictionary_encode(columns.from_buffers(np.append(starts, len(utf8)), utf8))
        return to_numpy(encoded.indices), encoded.dictionary

    codes, characters = cut_at(starts := np.flatnonzero(utf8 & 0xC0 != 0x80))
    if (is_mark := matches(characters, r"\p{M}")).any():
        codes, characters = cut_at(starts := starts[~is_mark.take(codes)])
    lengths = np.diff(starts.searchsorted(offsets))
    owners = np.repeat(np.arange(len(runs), dtype=np.int32), lengths)
    paired = np.flatnonzero(owners[1:] == owners[:-1])
    keys = codes.take(paired).astype(np.int64) << 32 | codes.take(paired + 1)
    encoded = pc.dictionary_encode(from_numpy(keys))
    halves = (characters.take(from_numpy(half)) for half in np.divmod(to_numpy(encoded.dictionary), 1 << 32))
    words = pa.concat_arrays([characters, pc.binary_join_element_wise(*halves, from_strings([""])[0])])
    both = np.full((len(codes), 2), -1, np.int32)
    stands_alone = matches(characters, r"\p{Han}").take(codes) | (lengths == 1).take(owners)
    both[:, 0] = np.where(stands_alone, codes, -1)
    both[paired, 1] = to_numpy(encoded.indices) + len(characters)
    return Words(np.repeat(owners, 2)[is_word := both.ravel() >= 0], both.ravel()[is_word], words, words)
