"""From addresses to people: aliases, display names, mailing lists, and who is wanted."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from tensormill.ingest.readers.mail.addresses import as_labels, as_written
from tensormill.ingest.readers.mail.authors import VIA
from tensormill.ingest.readers.mail.charsets import all_decoded
from tensormill.ingest.readers.mail.gathering import Parsed
from tensormill.ingest.readers.mail.merging import same_people
from tensormill.ingest.readers.mail.robots import kinds_of
from tensormill.ingest.readers.mail.roster import LISTED, Roster
from tensormill.spec.options.mail import MailOptions

_UNNAMED_LIST = "the list"
"""The label of the list whose archive is read, if no header gives its address."""
NOT_ASKED_FOR = _OUTSIDE, _UNLISTED = "outside the domains", "not among the people"
_NO_MERGES = pl.DataFrame(schema=dict.fromkeys(("address", "person", "reason"), pl.String))


@dataclass(eq=False)
class Directory:
    """The people, numbered in the order of their labels."""

    labels: pl.Series
    names: pl.Series
    merges: pl.DataFrame
    """Each `address` in the mail that is merged or among the aliases, its `person` and the `reason`."""
    is_seen: np.ndarray
    """Whether each person is in the mail, and not only in the file of aliases."""
    remarks: list[str]

    def kinds(self, rows: np.ndarray, is_list: np.ndarray) -> np.ndarray:
        """Return whether each of these is a "list", a "robot" or a "person"."""
        return kinds_of(self.labels.gather(rows), self.names.gather(rows), is_list[rows])

    def rows_of(self, labels: np.ndarray | pl.Series) -> np.ndarray:
        return self.labels.search_sorted(pl.Series(labels, dtype=pl.String)).to_numpy()


class People(Directory):
    """The people behind the addresses of parsed mail."""

    def __init__(self, parts: Sequence[Parsed], roster: Roster, options: MailOptions) -> None:
        self._wanted = roster.wanted
        seen = pl.concat(part.addresses for part in parts).unique()
        names = pl.concat(part.names for part in parts)
        self._lists = lists = set().union(*(part.lists for part in parts))
        archived = set().union(*(part.archived_lists for part in parts))
        self.archive = next(iter(archived)) if len(archived) == 1 else _UNNAMED_LIST
        """The address that stands for the list, should this be a list's archive."""
        apart = lists.union(roster.labels, *(part.relays for part in parts))
        found = (
            self._labelled(same_people(parts, names, apart), options) if options.merge_people else _NO_MERGES
        )
        listed = pl.DataFrame(
            [(*pair, LISTED) for pair in roster.labels.items()], _NO_MERGES.schema, orient="row"
        )
        listed = listed.filter(pl.col("address").is_in(seen.implode()))
        self.merges = pl.concat([found, listed]).sort("person", "address")
        merged = dict(found.select("address", "person").iter_rows()) | roster.labels
        self._merged_names = names.join(found, on="address", how="semi")
        relays = {
            relay: merged.get(author, author) for part in parts for relay, author in part.relays.items()
        }
        owner_of = relays | merged
        known = pl.concat([seen, pl.Series([*owner_of, self.archive], dtype=pl.String)]).unique().sort()
        owners = known.replace(owner_of)
        self.labels = labels = owners.unique().sort()
        is_relay = known.is_in(list(relays.keys() - merged.keys()))
        persons = labels.search_sorted(owners)
        self.addresses = pl.DataFrame({"address": known, "person": persons, "is_relay": is_relay})
        """Each `address`, sorted, with the number of its `person`, and whether it `is_relay` of theirs."""
        usual = (
            names.join(self.addresses, on="address")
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
        changed = int((seen.replace(roster.labels) != seen).sum())
        self.remarks = [f"aliases merged {changed:,} address(es)"] if roster.labels else []
        self.is_seen = labels.is_in(seen.replace(owner_of).implode()).to_numpy(writable=True)

    def _labelled(self, groups: pl.DataFrame, options: MailOptions) -> pl.DataFrame:
        """Return each merged `address`, its `person` and the `reason`.

        The label is an address that the filters ask for, and of those the one that sent most.
        """
        address = pl.col("address")
        is_asked = address.is_in(self._wanted) | (_is_inside(options) if options.domains else False)
        found = groups.sort(is_asked, "sent", "seen", "address", descending=[True, True, True, False])
        return found.select("address", person=address.first().over("group"), reason="reason")

    def numbers(self, addresses: pl.Series) -> np.ndarray:
        return self.addresses["person"].gather(self.addresses["address"].search_sorted(addresses)).to_numpy()

    def having(self, condition: pl.Expr) -> np.ndarray:
        """Return whether each person has an `address` that meets the condition."""
        found = self.addresses.filter(condition)["person"].to_numpy()
        return np.bincount(found, minlength=len(self.labels)) > 0

    def lists(self, sent: np.ndarray) -> np.ndarray:
        """Mark the lists that headers name, and their silent neighbours on a host that has only lists."""
        is_named = self.having(pl.col("address").is_in([*self._lists, self.archive]))
        hosts = self.labels.str.extract(r"@([^@]*)$").fill_null("")
        # A host's robots may write, but one where people write is no mere list server.
        writers = hosts.filter((sent > 0) & ~is_named)
        servers = hosts.filter(is_named).filter(~hosts.filter(is_named).is_in([*writers, ""]))
        is_served = hosts.is_in(servers.to_list()) | hosts.str.contains(r"^(?:lists?\.|googlegroups\.com$)")
        return is_named | (is_served.to_numpy() & (sent == 0))

    def unwanted(self, options: MailOptions, is_list: np.ndarray) -> tuple[dict[str, np.ndarray], list[str]]:
        """Return who is left out, by reason, and warnings."""
        address, reasons, warnings = pl.col("address"), {}, []
        written = as_written(address)
        if options.exclude:
            patterns = [re.escape(glob).replace(r"\*", ".*") for glob in as_labels(options.exclude)]
            patterns = [f"{pattern}$" if pattern.startswith("@") else f"^{pattern}$" for pattern in patterns]
            each = [
                self.having(address.str.contains(pattern) | written.str.contains(pattern))
                for pattern in patterns
            ]
            matched = np.any(each, axis=0)
            # Some fields give a name and no address, and that name is a label of its own.
            theirs = self._merged_names.filter(matched[self.numbers(self._merged_names["address"])])
            names = _in_any_order(pl.concat([self.names.filter(matched), all_decoded(theirs["name"])]))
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
            reasons[_OUTSIDE] = ~self.having(_is_inside(options) & ~pl.col("is_relay"))
        if options.people:
            reasons[_UNLISTED] = ~self.having(written.is_in(self._wanted))
        return reasons, warnings


def _is_inside(options: MailOptions) -> pl.Expr:
    domains = "|".join(re.escape(domain.lstrip("*@.")) for domain in as_labels(options.domains))
    return pl.col("address").str.contains(f"[@.](?:{domains})$")


def _shown(usual: pl.DataFrame) -> pl.Series:
    """Decode the names, but blank "Ann Lee via Dev", which is only what replies call a list."""
    names = all_decoded(usual["name"])
    return names.set(names.str.contains(VIA) & (usual["sent"] == 0), "")


def _in_any_order(names: pl.Series) -> pl.Series:
    """Return each name's words, sorted, so that `Lee, Ann` is `Ann Lee`."""
    return names.str.to_lowercase().str.extract_all(r"[^\s,]+").list.sort().list.join(" ")
