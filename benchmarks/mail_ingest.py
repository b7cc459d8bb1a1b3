"""Seconds and memory from an mbox to a finished store, as whole processes, against the standard library."""

import gzip
import json
import re
import statistics
import sys

from inputs import THREADS, arguments, machine, print_header, print_row
from processes import TENSORMILL, watched

STANDARD_LIBRARY = """
import collections, datetime, email.utils, mailbox, sys
cells, seen = collections.Counter(), set()
for message in mailbox.mbox(sys.argv[1], create=False):
    if message["message-id"] in seen:
        continue
    seen.add(message["message-id"])
    sender = email.utils.parseaddr(str(message["from"]))[1].lower()
    fields = [str(field) for name in ("to", "cc", "bcc") for field in message.get_all(name, [])]
    recipients = {address.lower() for _, address in email.utils.getaddresses(fields)} - {sender, ""}
    month = email.utils.parsedate_to_datetime(message["date"]).astimezone(datetime.UTC).strftime("%Y-%m")
    for recipient in recipients:
        cells[sender, recipient, month] += 1 / len(recipients)
print(len(cells))
"""


def mbox(megabytes, args):
    """Repeats of the linux-fpga list, each with ids and addresses of its own, so that none is a copy."""
    file = args.work / f"mail-{megabytes}.mbox"
    if not file.exists():
        args.work.mkdir(parents=True, exist_ok=True)
        original = gzip.decompress((args.data / "mail/linux-fpga-2019-2020.mbox.gz").read_bytes())
        between = re.split(rb"@(?=\w)", original)
        with open(partial := file.with_suffix(".partial"), "wb") as stream:
            for number in range(-(-megabytes * 10**6 // len(original))):
                stream.write((b"@r%d." % number).join(between))
        partial.rename(file)
    return file


def main():
    parser = arguments(__doc__)
    parser.add_argument("--megabytes", type=int, default=500)
    args = parser.parse_args()
    print(machine(), "\n")
    print_header("MB", "messages", "nonzeros", "tensormill", "peak MB", "mailbox", "its nonzeros", "speed-up")
    for scale in (1 / 4, 1, 4):
        file = mbox(int(args.megabytes * scale), args)
        command = [*TENSORMILL, "ingest", "mail", file, "--threads", THREADS, "--json", "--quiet"]
        command += ["--overwrite", "-o", args.work / "mail.zarr"]
        watched(command)  # Fills the page cache and Numba's.
        ours, theirs = [], []
        for _ in range(args.rounds):
            ours.append(watched(command))
            if scale == 1:
                theirs.append(watched([sys.executable, "-c", STANDARD_LIBRARY, file]))
        seconds, tensor = statistics.median(run[0] for run in ours), json.loads(ours[0][1])
        peer = ["", "", ""]
        if theirs:
            slower = statistics.median(run[0] for run in theirs)
            peer = [f"{slower:.1f}", f"{int(theirs[0][1]):,}", f"{slower / seconds:.1f}"]
        sizes = (file.stat().st_size // 10**6, tensor["summary"]["rows_read"], tensor["nnz"])
        print_row(
            *(f"{size:,}" for size in sizes), f"{seconds:.1f}", max(run[2] for run in ours) // 10**6, *peer
        )


if __name__ == "__main__":
    main()
