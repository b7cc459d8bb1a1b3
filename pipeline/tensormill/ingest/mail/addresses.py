"""Address fields. The usual forms are parsed as whole columns, and the others one mailbox at a time."""

import email.utils
import re

import polars as pl

from tensormill.ingest.mail.headers import decoded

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
_PIECE = re.compile(rf"((?:{_ASIDE}|<[^<>]*>|[^,;:])++)(:?)")
_BEFORE_BRACKET = re.compile(rf"((?:{_ASIDE}|[^<])*+)(.*)")
_SURNAME_FIRST = re.compile(r"(?:^|(?<=;)) *+([A-Z][\w'-]++, [A-Z][\w'-]++(?: [A-Z]\.?)?) *+(?=[;<]|$)")
_MISSING_COMMA = re.compile(rf"({_ASIDE})|(?<=\w) ++(?=\w[^ @]*+@)")
_SCHEMA = {"field": pl.get_index_type(), "address": pl.String, "name": pl.String}


def parse_addresses(fields: pl.DataFrame) -> pl.DataFrame:
    """A row, with `address` and `name`, for each mailbox in each `value` of `fields`, in their order."""
    # Mailboxes refer to their field by number, since its text may be as long as they are many.
    distinct = fields.select(pl.col("value").unique()).with_row_index("field").with_columns(text="value")
    fields = fields.join(distinct.drop("text"), on="value", maintain_order="left").drop("value")
    if distinct["value"].str.contains(" at ", literal=True).any():
        distinct = distinct.with_columns(text=with_at_signs(pl.col("value")))
    is_usual = distinct["text"].str.contains(_USUAL_FIELD)
    odd = [(field, *own) for field, _, text in distinct.filter(~is_usual).iter_rows() for own in _odd(text)]
    parsed = pl.concat([_usual(distinct.filter(is_usual)), pl.DataFrame(odd, _SCHEMA, orient="row")])
    parsed = parsed.with_columns(folded(pl.col("address")))
    return fields.join(parsed, on="field", maintain_order="left_right").drop("field")


def with_at_signs(fields: pl.Expr) -> pl.Expr:
    """Pipermail writes `user at host`. Neighbours share their comma, so a second pass is needed."""
    return fields.str.replace_all(_PIPERMAIL, _RESTORED).str.replace_all(_PIPERMAIL, _RESTORED)


def folded(addresses: pl.Expr) -> pl.Expr:
    """Outlook puts quotes round an address."""
    return addresses.str.to_lowercase().str.strip_chars("' ").str.normalize("NFC")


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
    return boxes.join(parsed, on="box", maintain_order="left").drop("box")


def _odd(text: str) -> list[tuple[str, str]]:
    """On its own, the standard library takes a name with an @ for the address, and cuts bare names short."""
    text = _SURNAME_FIRST.sub(r'"\1"', " ".join(text.split()))
    pieces = [piece for piece, opens_group in _PIECE.findall(text) if not opens_group]
    try:
        boxes = [box for piece in pieces for box in _addressed(piece)]
    except RecursionError:
        return []
    # Beside addresses, bare words are half of a name. Alone, they are a local user or an exported name.
    boxes = boxes or [(decoded(re.sub(r'^[^<]*<|[>(].*|"', "", piece)), "") for piece in pieces]
    return [box for box in boxes if not _NOBODY.match(box[0])]


def _addressed(piece: str) -> list[tuple[str, str]]:
    before, bracketed = _BEFORE_BRACKET.match(piece).groups()  # type: ignore[union-attr]
    name = email.utils.unquote(before.strip()).strip('"')
    if bracketed.startswith("</"):  # Exchange's /O=Firm/CN=Ann
        return [(bracketed[1:].partition(">")[0], name)]
    if "@" not in bracketed:
        bracketed, name = _MISSING_COMMA.sub(lambda match: match[1] or ",", before), ""
    boxes = email.utils.getaddresses([bracketed], **_LENIENT)
    return [(address, name or comment) for comment, address in boxes if "@" in address]
