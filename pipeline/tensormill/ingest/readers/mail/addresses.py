"""Address fields. The usual forms are parsed as whole columns, and the others one mailbox at a time."""

import email.utils
import re
from collections.abc import Sequence

import polars as pl

from tensormill.ingest.readers.mail.charsets import Column, all_decoded, decoded

_ADDRESS = r"[A-Za-z0-9_.+'=&%#/!-]+@[A-Za-z0-9_-]+(?:\.[A-Za-z0-9_-]+)*"
_NAME = r'(?:"[^"\\]*"|[^"(),:;<>@\[\]\\])*'
_MAILBOX = rf"(?:{_NAME}<{_ADDRESS}>|{_ADDRESS}(?: *\([^()\\]*\))?)"
_USUAL_FIELD = rf"^{_MAILBOX}(?: *, *{_MAILBOX})*$"
_PIPERMAIL = r'(^|[,<] *)([^ @,<>"()]+) at ([A-Za-z0-9_-]+(?:\.[A-Za-z0-9_-]+)+)( *(?:$|[>(,]))'
_RESTORED = "${1}${2}@${3}${4}"
_LENIENT = {"strict": False} if getattr(email.utils, "supports_strict_parsing", False) else {}
_NOBODY = re.compile(r"(?:undisclosed|unlisted)[ ._-]*recipient|recipient list|[\W_]*$", re.IGNORECASE)
_ASIDE = r'\\.|"(?:[^"\\]|\\.)*+"|\((?:[^()\\]|\\.|\([^()]*\))*+\)'
"""An escape, a quotation or a comment, in which separators mean nothing."""
_PIECE = re.compile(rf"((?:{_ASIDE}|<[^<>]*>|[^,;:])*+)([,;:]|$)")
_BEFORE_BRACKET = re.compile(rf"((?:{_ASIDE}|[^<])*+)(.*)")
_SURNAME_FIRST = re.compile(r"(?:^|(?<=;)) *+([A-Z][\w'-]++, [A-Z][\w'-]++(?: [A-Z]\.?)?) *+(?=[;<]|$)")
_ASIDES = re.compile(_ASIDE)
_WORD = re.compile(rf"(?=\()(?:{_ASIDE}|.*)|(?:(?!\()(?:{_ASIDE}|[^ ]))++")
_ROUTE = re.compile(r"< ?@[^<>:]*+:|<(?:mailto|smtp):", re.IGNORECASE)
_LINKED = re.compile(r"\[(?:mailto|smtp): ?([^\[\]]++)\]", re.IGNORECASE)
_SPELT_AT = re.compile(r'(?<=[^ ]) ?[(\[]at[)\]] ?(?=[\w.-]++(?: ?[(,;>]|"? ?$))', re.IGNORECASE)
"""A spelt-out @. Only a host follows it, unlike Austria in `Max Huber (AT) <max@a.example>`."""
_SPACES = re.compile(r"(?:^|(?<=[,;<]))\s*+([a-z][\w.'-]*+(?:\xa0[\w.'-]++)++(?=@))|\s+")
"""Runs of spaces, but for the no-break ones that exports leave in an address made of a name."""
GARBLED_AT = r" @end[i|]ng [f|]rom "
"""What stands for the @ in archives that also replace some letters with @ and |."""
_CUT_SHORT = r"[^ @]*[^ .@]\.\.\.@"
_HIDDEN = re.compile(
    r"\[?(?:e-?mail|address)[ _](?:protected|hidden|removed)\]?|\[?hidden email\]?", re.IGNORECASE
)
_Box = tuple[str, str]
"""An address and a name."""
_SCHEMA = {"field": pl.get_index_type(), "address": pl.String, "name": pl.String}


def parse_addresses(fields: pl.DataFrame) -> pl.DataFrame:
    """Return a row, with `address` and `name`, for each mailbox in each `value` of `fields`, in order."""
    # Mailboxes refer to their field by number, since its text may be as long as they are many.
    distinct = fields.select(pl.col("value").unique()).with_row_index("field").with_columns(text="value")
    fields = fields.join(distinct.drop("text"), on="value", maintain_order="left").drop("value")
    if distinct["value"].str.contains(" at ", literal=True).any():
        distinct = distinct.with_columns(text=with_at_signs(pl.col("value")))
    is_usual = distinct["text"].str.contains(_USUAL_FIELD)
    odd = [(field, *box) for field, _, text in distinct.filter(~is_usual).iter_rows() for box in _odd(text)]
    parsed = pl.concat(
        [_usual(distinct.filter(is_usual)), _labelled(pl.DataFrame(odd, _SCHEMA, orient="row"))]
    )
    return fields.join(parsed, on="field", maintain_order="left_right").drop("field")


def _labelled(boxes: pl.DataFrame) -> pl.DataFrame:
    return boxes.with_columns(folded(_told_apart(boxes["address"], boxes["name"])))


def _told_apart(addresses: pl.Series, names: pl.Series) -> pl.Series:
    """Put the name before each address that Google Groups has cut to a...@a.example, which many share."""
    cut = addresses.str.contains(f"^{_CUT_SHORT}").arg_true()
    if cut.is_empty():
        return addresses
    return addresses.scatter(cut, all_decoded(names.gather(cut)) + " " + addresses.gather(cut))


def as_written(addresses: pl.Expr) -> pl.Expr:
    """Drop the name that stands before an address which is cut short."""
    return addresses.str.replace(f"^.* ({_CUT_SHORT})", "${1}")


def with_at_signs(fields: Column) -> Column:
    """Undo Pipermail's `user at host`. Neighbours share their comma, so a second pass is needed."""
    return fields.str.replace_all(_PIPERMAIL, _RESTORED).str.replace_all(_PIPERMAIL, _RESTORED)


def folded(addresses: Column) -> Column:
    """Put addresses in lower case and one Unicode form, without the quotes that Outlook puts round them."""
    return addresses.str.to_lowercase().str.strip_chars("' ").str.normalize("NFC")


def as_labels(addresses: Sequence[str]) -> list[str]:
    """Return addresses that a user has typed as those of the mail are written."""
    bare = pl.Series(addresses, dtype=pl.String).str.replace(r"^.*<(.+)>$", "${1}")
    return folded(with_at_signs(bare)).to_list()


def _usual(fields: pl.DataFrame) -> pl.DataFrame:
    boxes = fields.select("field", box=pl.col("text").str.extract_all(_MAILBOX)).explode("box")
    box = pl.col("box")
    is_bracketed = box.str.ends_with(">")
    commented = box.str.splitn("(", 2)
    address = box.str.split("<").list.last().str.strip_suffix(">")
    name = box.str.head(box.str.len_chars().cast(pl.Int64) - address.str.len_chars() - 2)
    parsed = boxes.select(box.unique()).with_columns(
        address=pl.when(is_bracketed).then(address).otherwise(commented.struct[0]),
        name=pl.when(is_bracketed)
        .then(name.str.replace_all('"', "", literal=True))
        .otherwise(commented.struct[1].str.strip_suffix(")"))
        .str.strip_chars()
        .fill_null(""),
    )
    return boxes.join(_labelled(parsed), on="box", maintain_order="left").drop("box")


def _odd(text: str) -> list[_Box]:
    """Parse an unusual field. Python alone takes a name with an @ for the address, and cuts bare names."""
    text = _SURNAME_FIRST.sub(r'"\1"', _tidied(text))
    pieces = _PIECE.findall(text)
    is_by_semicolons = ";" in (marks := {mark for _, mark in pieces}) and ":" not in marks
    boxes, words = list[_Box](), list[str]()
    for piece, mark in pieces:
        if mark == ":" or not piece.strip():  # The name of a group
            continue
        try:
            addressed = _addressed(piece)
        except RecursionError:
            return []
        if not addressed:
            words.append(piece)
        elif words and _ends_a_name(piece, name := addressed[0][1]):
            addressed[0] = addressed[0][0], ", ".join(filter(None, [*map(str.strip, words), name]))
            words = []
        if is_by_semicolons and len(words) == 2 and mark != "," and not addressed:
            words = [",".join(words)]
        if addressed or mark != ",":
            boxes += [*map(_unaddressed, words), *addressed]
            words = []
    return [box for box in [*boxes, *map(_unaddressed, words)] if not _NOBODY.match(box[0])]


def _ends_a_name(piece: str, name: str) -> bool:
    """Return whether the comma before `piece` is in a name: `Lee, Ann <...>`, `Ann Lee, Jr., <...>`."""
    opening = piece.lstrip()[0]
    return opening == "<" or (bool(name) and opening != '"')


def _tidied(text: str) -> str:
    """Remove runs of spaces, source routes and `mailto:`, and restore spelt-out @ signs."""
    text = _SPACES.sub(lambda match: match[1] or " ", text).strip()
    return _SPELT_AT.sub("@", _LINKED.sub(r"<\1>", _ROUTE.sub("<", text)))


def _unaddressed(piece: str) -> _Box:
    """Parse a local user, an exported name, or an address that an archive has garbled or hidden."""
    before, bracketed = _BEFORE_BRACKET.match(piece).groups()  # type: ignore[union-attr]
    outside, _, comment = before.replace('"', "").partition("(")
    name, inside = comment.strip().removesuffix(")"), bracketed[1:].partition(">")[0].replace('"', "")
    if inside and not _HIDDEN.search(inside):
        return decoded(inside), outside.strip() or name
    if _HIDDEN.search(outside):
        return decoded(name), name
    if re.fullmatch(r'"[^"]*"', piece.strip()) and "@" in outside and not _is_garbled(outside):
        # A name alone, such as Outlook's "Ann Lee@Sales". With its @, it would pass for an address.
        return decoded(outside).replace("@", " at "), piece.strip()[1:-1]
    return decoded(outside), name


def _is_garbled(text: str) -> bool:
    """Detect archives that put @ and | for several letters. No one word that is left tells people apart."""
    words = _ASIDES.sub("x", text).split()
    marked = [word for word in words if "@" in word and word != "@"]
    is_spoilt = any(word.startswith("@") or word.count("@") > 1 or "|" in word for word in marked)
    return len(marked) > 1 and is_spoilt


def _addressed(piece: str) -> list[_Box]:
    """Return the mailboxes in a piece of a field, if it has a sound address."""
    before, bracketed = _BEFORE_BRACKET.match(piece).groups()  # type: ignore[union-attr]
    name = email.utils.unquote(before.strip()).strip('"')
    if bracketed.startswith("</"):  # Exchange's /O=Firm/CN=Ann
        return [(bracketed[1:].partition(">")[0], name)]
    if "@" in bracketed:
        if _is_garbled(bracketed[1:].partition(">")[0]):
            return []
        boxes = email.utils.getaddresses([bracketed], **_LENIENT)
        return [(address, name or comment) for comment, address in boxes if "@" in address]
    words = _WORD.findall(before)
    comments = [word[1:-1].strip() for word in words if word.startswith("(")]
    plain = " ".join(word for word in words if not word.startswith("("))
    if "@" not in plain:  # Ann Lee (ann@a.example)
        return [(comment, plain.strip('"')) for comment in comments if re.fullmatch(_ADDRESS, comment)][:1]
    if _is_garbled(plain):
        return []
    words = _WORD.findall(re.sub(r" ?@ ?", "@", plain).replace(" . ", "."))
    addresses = [word for word in words if "@" in _ASIDES.sub("", word)]
    name = " ".join([word.strip('"') for word in words if "@" not in word] or comments)
    if not addresses:  # Quoted as a whole
        addresses = [word[1:-1] for word in words if re.fullmatch(f'"{_ADDRESS}"', word)]
    # A host may be a number in square brackets.
    return [(address if "@[" in address else address.strip("[]>"), name) for address in addresses]
