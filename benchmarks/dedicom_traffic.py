"""How well DEDICOM's traffic, and its R, agree with a count in the raw files that uses no tensormill."""

import email
import email.utils
import gzip
import re
import tarfile
import warnings
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

import tensormill as tm
from inputs import arguments, by_address, print_header, print_row

SAMPLE = Path(__file__).parents[1] / "jobs/sample/synthetic-mail.csv"
LOGS = {
    "sample": (SAMPLE, "sender,recipient,time:month", "none"),
    "sample, log weights": (SAMPLE, "sender,recipient,time:month", "log"),
    "football": ("logs/football/results.csv.gz", "home_team,away_team,date:year", "none"),
    "CollegeMsg": ("graphs/temporal/CollegeMsg.txt.gz", "1,2,3:week", "log"),
    "email-Eu-core": ("graphs/temporal/email-Eu-core-temporal.txt.gz", "1,2,3:month", "log"),
}
MAIL = {
    "Enron inboxes": "mail/enron-inboxes.tar.gz",
    "linux-fpga, 2019 and 2020": "mail/linux-fpga-2019-2020.mbox.gz",
    "linux-fpga, 2025": "mail/linux-fpga-2025-maildir.tar.gz",
    "r-devel, 2005": "mail/r-devel",
}
HELD_OUT = ["CollegeMsg", "email-Eu-core", "linux-fpga, 2025"]
"""Never used to choose the penalty or the way that traffic is summed."""


def raw_messages(path):
    if path.name.endswith(".tar.gz"):
        with tarfile.open(path) as archive:
            yield from (archive.extractfile(member).read() for member in archive if member.isfile())
        return
    for file in sorted(path.iterdir()) if path.is_dir() else [path]:
        yield from re.split(rb"(?m)^From .*\d{4}\n", gzip.decompress(file.read_bytes()))[1:]


def addresses(message, *fields):
    values = [str(value).replace(" at ", "@", 1) for field in fields for value in message.get_all(field, ())]
    return {address.lower() for _, address in email.utils.getaddresses(values) if address}


def mail_rows(path):
    """A row for each message and recipient. One without recipients goes to the author that it answers."""
    messages = {str(m["Message-ID"]): m for m in map(email.message_from_bytes, raw_messages(path))}
    rows = []
    for message in messages.values():
        recipients, senders = addresses(message, "To", "Cc", "Bcc"), addresses(message, "From")
        if not recipients and (parent := messages.get(str(message["In-Reply-To"]))):
            recipients = addresses(parent, "From")
        rows += [(sender, recipient) for sender in senders for recipient in recipients - senders]
    return pd.DataFrame(rows, columns=["sender", "recipient"])


def ingested(name, args):
    """The tensor, and the raw rows."""
    store = args.work / "traffic.zarr"
    if name in MAIL:
        path = args.data / MAIL[name]
        return tm.ingest_mail(path, store, by="month", overwrite=True, **by_address(path)), mail_rows(path)
    file, modes, weight = LOGS[name]
    pair = modes.split(",")[:2]
    x = tm.ingest_table(args.data / file, store, modes=modes, same=pair, weight=weight, overwrite=True)
    layout = {"sep": " ", "names": ["1", "2", "3"]} if pair[0] == "1" else {}
    rows = pd.read_csv(args.data / file, dtype=str, **layout)
    return x, rows[pair].set_axis(["sender", "recipient"], axis=1)


def baseline(model, rows):
    loadings = pd.DataFrame(model.factors[0], model.labels[0]).abs()
    role = loadings.idxmax(axis=1)[loadings.max(axis=1) > 1e-9]
    counts = pd.crosstab(rows.sender.map(role), rows.recipient.map(role))
    return counts.reindex(index=range(model.rank), columns=range(model.rank), fill_value=0).to_numpy()


def scores(model, rows):
    """The baseline's correlation with R, traffic and counted; the size of R between roles; the error."""
    counts, flow = baseline(model, rows).ravel(), np.abs(model.parts["flow"])
    parts = (model.parts[name].ravel() for name in ("flow", "traffic", "counted"))
    ratio = (flow - np.diag(flow.diagonal())).max() / flow.diagonal().max()
    return *(np.corrcoef(part, counts)[0, 1] for part in parts), ratio, model.relative_error


def main():
    parser = arguments(__doc__)
    parser.add_argument("--ranks", type=int, nargs="+", default=[4, 3, 5, 6, 8], help="each has its own seed")
    parser.add_argument("--only", nargs="+", choices=[*LOGS, *MAIL], default=[*LOGS, *MAIL])
    args = parser.parse_args()
    warnings.simplefilter("ignore", tm.TensormillWarning)
    args.work.mkdir(parents=True, exist_ok=True)
    print("Without the penalty, then with it. Correlations are the least of all fits, or else a median.\n")
    print_header(
        "data", "R", "traffic", "median", "counted", "largest R between roles / within", "mean rise in error"
    )
    for name in args.only:
        x, rows = ingested(name, args)
        fits = [{"rank": rank, "seed": seed, "threads": 1} for seed, rank in enumerate(args.ranks)]
        with patch("tensormill.models.dedicom.penalty.STRENGTH", 0):
            plain = np.array([scores(tm.dedicom(x, **fit), rows) for fit in fits]).T
        flow, traffic, counted, ratio, error = np.array(
            [scores(tm.dedicom(x, **fit), rows) for fit in fits]
        ).T
        print_row(
            f"{name} (held out)" if name in HELD_OUT else name,
            f"{plain[0].min():.2f}, {flow.min():.2f}",
            f"{plain[1].min():.2f}, {traffic.min():.2f}",
            f"{np.median(traffic):.2f}",
            f"{counted.min():.3f}",
            f"{plain[3].max():,.1f}, {ratio.max():,.1f}",
            f"{(error - plain[4]).mean():z.4f}",
        )


if __name__ == "__main__":
    main()
