"""The user's files of aliases and of people: an export of a store's aliases, or lines of addresses."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from tensormill.ingest.io.files import opened
from tensormill.ingest.readers.mail.addresses import GARBLED_AT, as_labels, with_at_signs
from tensormill.ingest.readers.mail.linking import first_linked
from tensormill.ingest.readers.mail.merging import RARE_NAME, SAME_MAILBOX
from tensormill.spec.errors import InputError
from tensormill.spec.options.mail import MailOptions
from tensormill.store.location import Location

LISTED = "listed in the file of aliases"
_BETWEEN = r'\s,;|<>()":'
_GARBLED = rf'[^\s,;<>"]+{GARBLED_AT}[^\s,;<>"]+'
_ADDRESS = re.compile(rf"{_GARBLED}|[^{_BETWEEN}@=][^{_BETWEEN}@]*@[^{_BETWEEN}@=]+")
_ONLY_AN_ADDRESS = re.compile(rf"{_GARBLED}|[^ <>@]+@[^ <>@,;]+")
_MAIN_COLUMN = re.compile(r"canonical|person|primary|main|preferred", re.IGNORECASE)
_NAME_COLUMN = re.compile(
    r"(?:(?:canonical|full|display|real|first|last|given|family|sur)[ _-]?)?name|canonical|person",
    re.IGNORECASE,
)
_EXPORTED, _REMARKS = {"person", "address"}, {"reason", "run_id"}
_DELIMITERS = ",;\t|"
_Line = tuple[list[str], str]
"""Addresses of one person, the main one first, and the name beside them."""
_Row = tuple[int, list[str]]
"""The number of a line, and its cells."""


class Roster(NamedTuple):
    """What the user's files say. They are read first, so that a mistake in one costs no waiting."""

    labels: dict[str, str]
    """The main address for each alias."""
    names: dict[str, str]
    wanted: list[str]

    @classmethod
    def read(cls, options: MailOptions) -> "Roster":
        listed = _lines(options.people, may_be_empty=False) if options.people else []
        wanted = [address for addresses, _ in listed for address in addresses]
        labels, names = _aliases(_lines(options.aliases, may_be_empty=True) if options.aliases else [])
        return cls(labels, names, wanted)


def _lines(path: str, *, may_be_empty: bool) -> list[_Line]:
    """Return the file's lines. Only an export `may_be_empty`, as it is when nobody was merged."""
    with opened(file := Location.of(path)) as stream:
        text = _text(file, stream.read())
    table = _table(file, text)
    lines = list(_table_lines(file, *table) if table else _free_lines(file, text))
    if not (lines or (table and may_be_empty)):
        raise InputError(f"{file} holds no address")
    labels = iter(as_labels([address for addresses, _ in lines for address in addresses]))
    return [(list(dict.fromkeys(next(labels) for _ in addresses)), name) for addresses, name in lines]


def _text(file: Location, data: bytes) -> str:
    """Return the text of a file, or a Parquet file's table as CSV."""
    if data.startswith(b"PAR1"):
        try:
            return pl.read_parquet(io.BytesIO(data)).write_csv()
        except pl.exceptions.PolarsError as error:
            raise InputError(f"cannot read {file} as a table of addresses: {error}") from None
    try:
        return data.decode("utf-8-sig")
    except UnicodeError:
        raise InputError(f"{file} is not UTF-8 text; save it as that") from None


def _table(file: Location, text: str) -> tuple[list[str], list[_Row]] | None:
    """Return the header and the rows, if the columns are those of an export."""
    lines = with_at_signs(pl.Series(text.splitlines(), dtype=pl.String)).to_list()
    for at, line in enumerate(lines):
        if "@" in line and not line.lstrip().startswith("#"):
            break
        for delimiter in _DELIMITERS:
            header = [title.strip(' "').lower() for title in line.split(delimiter)]
            titles = set(header) - {""}
            if titles >= _EXPORTED and (titles == _EXPORTED or titles & _REMARKS):
                rows = enumerate(lines[at + 1 :], at + 2)
                return header, [(number, _cells(file, row, delimiter)) for number, row in rows if row != line]
    return None


def _cells(file: Location, line: str, delimiter: str) -> list[str]:
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]
    except csv.Error as error:
        raise InputError(f"cannot read {file}: {error}") from None


def _table_lines(file: Location, header: Sequence[str], rows: Sequence[_Row]) -> Iterator[_Line]:
    """Yield each row's person and address. An address without a person stands alone."""
    is_export, everything = bool(_REMARKS & set(header)), {cell for _, cells in rows for cell in cells}
    for number, cells in rows:
        first = "".join(cells[:1])
        # An address may begin with #, but then it is not in the file without that too.
        if first.startswith("#") and (not _ONLY_AN_ADDRESS.fullmatch(first) or first[1:] in everything):
            continue
        row = dict(zip(header, cells, strict=False))
        person, address, beyond = row.get("person", ""), row.get("address", ""), cells[len(header) :]
        if is_export and any(map(_ONLY_AN_ADDRESS.fullmatch, [*beyond, row.get("reason", "")])):
            raise InputError(f"{file}, line {number}: give each address a row of its own, beside its person")
        # In an export, a note such as "wrong" beside two addresses must not make them one person.
        for column, cell in (("person", person if is_export else ""), ("address", address)):
            if cell and not _addresses_in(cell):
                raise InputError(f"{file}, line {number}: no address in the column {column}: {cell[:60]!r}")
        others = [] if is_export else beyond
        if addresses := [one for cell in (person, address, *others) for one in _addresses_in(cell)]:
            yield addresses, "" if _ONLY_AN_ADDRESS.fullmatch(person) else _name_in(person)
        elif person:
            raise InputError(f"{file}, line {number}: no address beside {person[:60]!r}")


def _addresses_in(cell: str) -> list[str]:
    return [cell] if _ONLY_AN_ADDRESS.fullmatch(cell) else _ADDRESS.findall(cell)


def _name_in(text: str) -> str:
    words = [part.strip(" \t,;|<>()\"':=-?") for part in _ADDRESS.split(text)]
    words = words[:1] if len(words) > 2 else words  # After several addresses, words are a remark.
    return next(filter(None, words), "")


def _free_lines(file: Location, text: str) -> Iterator[_Line]:
    """Yield the addresses on each line. Under a header, only a column of names gives a name."""
    header, above, has_begun, main = list[str](), set[str](), False, 0
    for number, line in enumerate(with_at_signs(pl.Series(text.splitlines(), dtype=pl.String)), 1):
        if line.lstrip().startswith("#") or not re.search(r"\w", line) or line in above:
            continue
        if any(reason in line for reason in (SAME_MAILBOX, RARE_NAME, LISTED)):
            raise InputError(
                f"{file}, line {number}: an export of aliases needs its header, with person and address"
            )
        separators = ",;\t" if re.search(GARBLED_AT, line) else _DELIMITERS
        cells = re.findall(rf'(?:^|[{separators}])((?:"[^"]*"|[^{separators}])*)', line)
        if addresses := _ADDRESS.findall("".join(cells[main : main + 1]) + "," + line if "@" in line else ""):
            has_begun = True
            if len(header) > 1:
                titled = zip(header, cells, strict=False)
                names = (cell for title, cell in titled if "@" in cell or _NAME_COLUMN.fullmatch(title))
                yield addresses, " ".join(dict.fromkeys(filter(None, map(_name_in, names))))
            else:
                yield addresses, _name_in(line)
        elif has_begun:
            raise InputError(f"{file}, line {number}: no address in {line[:60]!r}")
        else:
            above.add(line)
            header = [title.strip(' "') for title in cells]
            main = next((at for at, title in enumerate(header) if _MAIN_COLUMN.search(title)), 0)


def _aliases(lines: Sequence[_Line]) -> tuple[dict[str, str], dict[str, str]]:
    """Return each address's label, and each label's name. Lines with one address or name are one person."""
    if not lines:
        return {}, {}
    numbers: dict[str, int] = {}
    # Namesakes with a line each stay apart, unless a line has no other address to be merged with.
    people = [line if len(line) > 1 or not name else [*line, f" {name.casefold()}"] for line, name in lines]
    links = [(keys[0], other) for keys in people for other in keys]
    pairs = [[numbers.setdefault(key, len(numbers)) for key in link] for link in links]
    groups = first_linked(len(numbers), *np.array(pairs).T)
    uses = Counter(address for addresses, _ in lines for address in addresses)
    labels: dict[int, str] = {}
    for address, _ in uses.most_common():
        labels.setdefault(groups[numbers[address]], address)
    merged = {address: labels[groups[numbers[address]]] for address in uses}
    return merged, {merged[addresses[0]]: name for addresses, name in reversed(lines) if name}
