"""From addresses to people: aliases, display names, mailing lists, and who is wanted."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from tensormill.ingest.io.files import opened
from tensormill.ingest.readers.mail.addresses import as_written, folded, with_at_signs
from tensormill.ingest.readers.mail.authors import VIA
from tensormill.ingest.readers.mail.charsets import all_decoded
from tensormill.ingest.readers.mail.parsing import Parsed
from tensormill.spec.errors import InputError
from tensormill.spec.options.mail import MailOptions
from tensormill.store.location import Location
from tensormill.store.modes import Mode

_BETWEEN = r'\s,;|<>()":='
_ADDRESS = re.compile(rf"[^{_BETWEEN}@]+@[^{_BETWEEN}@]+")
_CELLS = re.compile(r"[,;|\t]")
_MAIN_COLUMN = re.compile(r"canonical|person|primary|main|preferred", re.IGNORECASE)


class Roster(NamedTuple):
    """What the user's files say. They are read first, so that a mistake in one costs no waiting."""

    labels: dict[str, str]
    """The main address for each alias."""
    names: dict[str, str]
    wanted: list[str]

    @classmethod
    def read(cls, options: MailOptions) -> "Roster":
        listed = _lines(options.people) if options.people else ()
        wanted = [address for addresses, _ in listed for address in addresses]
        labels, names = _aliases(options.aliases) if options.aliases else ({}, {})
        return cls(labels, names, wanted)


class People:
    def __init__(self, parts: Sequence[Parsed], roster: Roster) -> None:
        merged, self._wanted = roster.labels, roster.wanted
        seen = pl.concat(part.addresses for part in parts).unique()
        relays = {
            relay: merged.get(author, author) for part in parts for relay, author in part.relays.items()
        }
        owner_of = relays | merged
        known = pl.concat([seen, pl.Series([*owner_of], dtype=pl.String)]).unique().sort()
        owners = known.replace(owner_of)
        self.labels = labels = owners.unique().sort()
        is_relay = known.is_in(list(relays.keys() - merged.keys()))
        persons = labels.search_sorted(owners)
        self.addresses = pl.DataFrame({"address": known, "person": persons, "is_relay": is_relay})
        """Each `address`, sorted, with the number of its `person`, and whether it `is_relay` of theirs."""
        usual = (
            pl.concat(part.names for part in parts)
            .join(self.addresses, on="address")
            .filter(pl.col("name").str.strip_chars("'").str.to_lowercase() != pl.col("address"))
            .group_by("person", "name")
            .agg(pl.sum("sent"), pl.sum("seen"))
            .sort("sent", "seen", "name", descending=True)
            .unique("person", keep="first")
            .sort("person")  # Older versions of Polars scatter text only in order.
        )
        self.names = pl.repeat("", len(labels), eager=True).scatter(usual["person"], _shown(usual))
        if roster.names:
            self.names = labels.replace_strict(roster.names, default=self.names.str.strip_chars("' "))
        changed = int((seen.replace(merged) != seen).sum())
        self.remarks = [f"aliases merged {changed:,} address(es)"] if merged else []
        self.is_seen = labels.is_in(seen.replace(owner_of).implode()).to_numpy()
        """Whether each person is in the mail, and not only in the file of aliases."""

    def numbers(self, addresses: pl.Series) -> np.ndarray:
        return self.addresses["person"].gather(self.addresses["address"].search_sorted(addresses)).to_numpy()

    def rows_of(self, mode: Mode) -> np.ndarray:
        return self.labels.search_sorted(pl.Series(mode.texts(), dtype=pl.String)).to_numpy()

    def having(self, condition: pl.Expr) -> np.ndarray:
        """Return whether each person has an `address` that meets the condition."""
        found = self.addresses.filter(condition)["person"].to_numpy()
        return np.bincount(found, minlength=len(self.labels)) > 0

    def lists(self, named: set[str], sent: np.ndarray) -> np.ndarray:
        """Mark the lists that headers name, and their silent neighbours on a host that has only lists."""
        is_named = self.having(pl.col("address").is_in(list(named)))
        hosts = self.labels.str.extract(r"@([^@]*)$").fill_null("")
        # A host's robots may write, but one where people write is no mere list server.
        writers = hosts.filter((sent > 0) & ~is_named)
        servers = hosts.filter(is_named).filter(~hosts.filter(is_named).is_in(writers.to_list()))
        is_served = hosts.is_in(servers.to_list()) | hosts.str.contains(r"^(?:lists?\.|googlegroups\.com$)")
        return is_named | (is_served.to_numpy() & (sent == 0))

    def unwanted(self, options: MailOptions, is_list: np.ndarray) -> tuple[dict[str, np.ndarray], list[str]]:
        """Return who is left out, by reason, and warnings."""
        address, reasons, warnings = pl.col("address"), {}, []
        written = as_written(address)
        if options.exclude:
            patterns = [re.escape(glob).replace(r"\*", ".*") for glob in _folded(options.exclude)]
            patterns = [f"{pattern}$" if pattern.startswith("@") else f"^{pattern}$" for pattern in patterns]
            each = [
                self.having(address.str.contains(pattern) | written.str.contains(pattern))
                for pattern in patterns
            ]
            matched = np.any(each, axis=0)
            # Some fields give a name and no address, and that name is a label of its own.
            names = _in_any_order(self.names.filter(matched))
            is_namesake = _in_any_order(self.labels).is_in(names.to_list()) & ~self.labels.str.contains("@")
            reasons["excluded"] = matched | is_namesake.to_numpy()
            # The store keeps its warnings, and a mistyped address still says who was meant.
            warnings += [
                f"exclude: no address matches item {number} of {len(each)}"
                for number, people in enumerate(each, 1)
                if not people.any()
            ]
        if options.exclude_lists:
            reasons["is a list"] = is_list
        if options.domains:
            domains = "|".join(re.escape(domain.lstrip("*@.")) for domain in _folded(options.domains))
            is_inside = address.str.contains(f"[@.](?:{domains})$") & ~pl.col("is_relay")
            reasons["outside the domains"] = ~self.having(is_inside)
        if options.people:
            reasons["not among the people"] = ~self.having(written.is_in(self._wanted))
        return reasons, warnings


def _shown(usual: pl.DataFrame) -> pl.Series:
    """Decode the names, but blank "Ann Lee via Dev", which is only what replies call a list."""
    names = all_decoded(usual["name"])
    return names.set(names.str.contains(VIA) & (usual["sent"] == 0), "")


def _in_any_order(names: pl.Series) -> pl.Series:
    """Return each name's words, sorted, so that `Lee, Ann` is `Ann Lee`."""
    return names.str.to_lowercase().str.extract_all(r"[^\s,]+").list.sort().list.join(" ")


def _folded(addresses: Sequence[str]) -> list[str]:
    bare = pl.Series(addresses, dtype=pl.String).str.replace(r"^.*<(.+)>$", "${1}")
    return folded(with_at_signs(bare)).to_list()


def _lines(path: str) -> Iterator[tuple[list[str], str]]:
    """Yield the addresses on each line, the main one first, and the name beside them."""
    with opened(file := Location.of(path)) as stream:
        try:
            lines = stream.read().decode("utf-8-sig").splitlines()
        except UnicodeError:
            raise InputError(f"{file} is not UTF-8 text; save it as that") from None
    main, above, has_begun = 0, set(), False
    for number, line in enumerate(with_at_signs(pl.Series(lines, dtype=pl.String)), 1):
        if line.lstrip().startswith("#") or not re.search(r"\w", line) or line in above:
            continue
        cells = _CELLS.split(line)
        if addresses := _ADDRESS.findall("".join(cells[main : main + 1]) + "," + line if "@" in line else ""):
            words = [text.strip(" \t,;|<>()\"':=-") for text in _ADDRESS.split(line)]
            words = words[:1] if len(words) > 2 else words  # After several addresses, words are a remark.
            has_begun = True
            yield list(dict.fromkeys(_folded(addresses))), next(filter(None, words), "")
        elif has_begun:
            raise InputError(f"{file}, line {number}: no address in {line[:60]!r}")
        else:
            above.add(line)
            main = next((at for at, cell in enumerate(cells) if _MAIN_COLUMN.search(cell)), 0)
    if not has_begun:
        raise InputError(f"{file} holds no address")


def _aliases(path: str) -> tuple[dict[str, str], dict[str, str]]:
    """Return each address's label, and each label's name. Lines with one address or name are one person."""
    lines = list(_lines(path))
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


def first_linked(count: int, these: np.ndarray, those: np.ndarray) -> np.ndarray:
    """For each of `count` items, the first that a chain of the given pairs leads to."""
    from scipy.sparse import coo_array, csgraph

    links = coo_array((np.ones(len(these), bool), (these, those)), shape=(count, count))
    groups = csgraph.connected_components(links, directed=False)[1]
    return np.asarray(np.unique(groups, return_index=True)[1][groups])
