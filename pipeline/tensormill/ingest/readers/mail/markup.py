"""Bodies in HTML as plain text, and plain bodies that are really HTML source."""

import html

import polars as pl

_NAMES = (
    "html|head|title|meta|link|style|script|body|table|tbody|tr|td|th|div|span|font|center|p|br|hr|h[1-6]"
    "|a|b|i|u|em|strong|img|map|area|ul|ol|li|form|input|option|iframe|blockquote"
)
_TAG = rf"</?(?i-u:{_NAMES})(?:\s[^<>]*|/)?>"
_OPENS_A_PAGE = r"\A\s*(?:<[!?][^<>]*>\s*)*<(?i:!doctype[^<>]*html|html|head|body)[\s>/]"
_QUOTED_TAG = rf"""(?m)(?:^[>+]|["'`]){_TAG}|^>[ >]*{_TAG}"""
"""A tag in a quotation, a patch or a program's string, where someone writes about markup."""
_FEWEST_IN_A_PAGE, _FEWEST_TAGS, _LEAST_SHARE = 4, 12, 0.25
"""Text that does not open as a page needs more tags, and they must be this share of its bytes."""


def without_markup(pages: pl.Series) -> pl.Series:
    """Return the text of each page, with `>` before the lines of its block quotes."""
    bare = (
        pages.str.replace_all(
            r"(?is)<!--.*?(?:-->|\z)|<style\b.*?(?:</style>|\z)|<script\b.*?(?:</script>|\z)", ""
        )
        .str.replace_all(r"\s+", " ")
        .str.replace_all(r"(?i)<(/?)blockquote\b[^<>]*>", "\n\t${1}quote\n")
        .str.replace_all(r"(?i)<(?:br|/?(?:p|div|tr|li|h\d))\b[^<>]*>", "\n")
        .str.replace_all(r"(?i)</t[dh]>", " ")
        .str.replace_all(r"<[A-Za-z/!?][^<>]*>", "")
    )
    return pl.Series([_with_quote_marks(text) for text in bare], dtype=pl.String)


def _with_quote_marks(text: str) -> str:
    lines, depth = [], 0
    for line in text.split("\n"):
        if line.startswith("\t"):  # Only the edges of quotations have a tab left.
            depth = max(0, depth + (1 if line == "\tquote" else -1))
        elif line.strip():
            lines.append(("> " if depth else "") + html.unescape(line.strip()))
    return "\n".join(lines)


def without_source(texts: pl.Series) -> pl.Series:
    """Return plain texts, of which those that are HTML source have lost their markup.

    What stands above the first tag and below the last keeps its lines, since it may be prose or a signature.
    """
    tags = texts.str.count_matches(_TAG)
    rows = (tags >= _FEWEST_IN_A_PAGE).arg_true()
    found, tags = texts.gather(rows), tags.gather(rows)
    share = 1 - found.str.replace_all(_TAG, "").str.len_bytes() / found.str.len_bytes()
    is_discussed = 4 * found.str.count_matches(_QUOTED_TAG) > tags
    is_dense = (tags >= _FEWEST_TAGS) & (share >= _LEAST_SHARE) & ~is_discussed
    rows = rows.filter(found.str.contains(_OPENS_A_PAGE) | is_dense)
    if rows.is_empty():
        return texts
    parts = texts.gather(rows).str.extract_groups(rf"(?s)\A(.*?)((?:<!|{_TAG}).*{_TAG})(.*)")
    above, source, below = parts.struct.unnest()
    return texts.scatter(rows, above + without_markup(source) + "\n" + below)
