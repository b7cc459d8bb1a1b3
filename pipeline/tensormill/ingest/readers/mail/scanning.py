"""The first pass over mailboxes. Unchanged files are only hashed, and known messages are not parsed."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import polars as pl

from tensormill.engine.execution.executor import Executor
from tensormill.ingest.readers.mail.ledger import TABLES, Ledger
from tensormill.ingest.readers.mail.mailboxes import NO_CHECKSUM, Opened, Stretch, checksum_of, in_parts
from tensormill.ingest.readers.mail.parsing import Found, parse_keys, parse_part
from tensormill.store.location import Location


def changed_files(files: Sequence[Location], earlier: Ledger, executor: Executor) -> list[Location]:
    """Return the files that are not known to be as the ledger has them."""
    checksums = dict(earlier.files.filter(pl.col("checksum") != NO_CHECKSUM).drop("members").iter_rows())
    known = [file for file in files if str(file) in checksums]
    found = executor.map_brief(checksum_of, [(file,) for file in known], "checking") if known else []
    same = {name for name, now in zip(map(str, known), found, strict=True) if now == checksums[name]}
    return [file for file in files if str(file) not in same]


def scan(
    names: Sequence[str],
    opened: Opened,
    earlier: Ledger,
    recipients: Sequence[str],
    scratch: Location,
    executor: Executor,
) -> Ledger:
    """Return the ledger of the `opened` files. Its headers are the earlier ones, and then the new."""
    faults = list(opened.faults)
    parts = in_parts(opened.wholes, faults, earlier.names)
    keys, records = earlier.records()
    known = executor.share(keys) if len(keys) and parts else keys
    calls = [(part, recipients, known, scratch / str(at)) for at, part in enumerate(parts)]
    found = executor.map(parse_part, calls, "reading")
    faults += [fault for one in found for fault in one.faults]
    checksums = {name: number for one in found for name, number in one.checksums.items()} | opened.checksums
    members = Counter(whole.file for whole in opened.wholes)
    files = [(name, checksums.get(name, NO_CHECKSUM), members[name]) for name in names]
    messages = TABLES["messages"].to_frame()
    if found:
        messages = pl.concat(map(_placed, parts, found))
        is_new, numbers = messages["is_new"].to_numpy(), np.empty(len(messages), np.int64)
        own = parse_keys(messages["digest"].to_numpy(), messages["is_alone"].to_numpy())
        numbers[is_new] = earlier.firsts[-1] + np.arange(np.count_nonzero(is_new))
        numbers[~is_new] = records[keys.searchsorted(own[~is_new])]
        messages = messages.with_columns(record=numbers).select(*TABLES["messages"])
    return Ledger(
        pl.DataFrame(files, TABLES["files"], orient="row"),
        pl.DataFrame(faults, TABLES["faults"], orient="row"),
        messages,
        [*earlier.headers, *(one.headers for one in found if one.headers)],
    )


def _placed(part: Sequence[Stretch], found: Found) -> pl.DataFrame:
    rows = [(stretch.file, stretch.member.name, stretch.ordinal) for stretch in part]
    wholes = pl.DataFrame(rows, ["file", "member", "ordinal"], orient="row")
    return found.places.hstack(wholes[found.places["stretch"]])
