"""Seconds and memory of `explore` as a process, and how well its topics agree with known labels."""

import email.utils
import gzip
import json
import re
import shutil
import statistics
import tarfile
from collections import Counter

import polars as pl

from inputs import THREADS, arguments, machine, print_header, print_row
from processes import TENSORMILL, watched

ADDED_MONTH = (2002, 1)
OTHERS = {
    "Reuters": "text/news",
    "The documents": "documents",
    "chicago-l": "logs/chicago-l",
    "CollegeMsg": "graphs/temporal/CollegeMsg.txt.gz",
}


def inboxes(data):
    with tarfile.open(data / "mail/enron-inboxes.tar.gz") as archive:
        return {member.name: archive.extractfile(member).read() for member in archive if member.isfile()}


def month_of(message):
    return email.utils.parsedate(re.search(rb"(?m)^Date: (.*)", message)[1].decode())[:2]


def copy_of(message, number):
    """The message as another firm's, with another id, two years later for each `number`."""
    message = message.replace(b"enron.com", b"firm%d.com" % number).replace(b"@thyme>", b"@%d>" % number)
    return re.sub(
        rb"(?m)^(Date: .*? )(\d{4})",
        lambda old: b"%s%d" % (old[1], int(old[2]) + 2 * number),
        message,
        count=1,
    )


def write(folder, messages):
    for name, message in messages.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(message)


def explored(path, folder, *, afresh=True):
    """Seconds, peak MB and the first sentence."""
    if afresh:
        shutil.rmtree(folder, ignore_errors=True)
    seconds, text, peak, _ = watched(
        [*TENSORMILL, "explore", path, "-o", folder, "--threads", THREADS, "--json", "-q"]
    )
    return seconds, peak / 1e6, json.loads(text)["summary"]


def purity(topics, labels):
    """The share of the labelled documents in a topic that have its commonest label."""
    frame = (
        pl.DataFrame({"topic": topics, "labels": labels}).drop_nulls().filter(pl.col("labels").list.len() > 0)
    )
    lists = frame.group_by("topic").agg("labels")["labels"].to_list()
    return sum(Counter(label for own in some for label in own).most_common(1)[0][1] for some in lists) / len(
        frame
    )


def quality(args):
    """Topics against the collections' own labels, beside scikit-learn's NMF of tf-idf at the same rank."""
    from sklearn.decomposition import NMF
    from sklearn.feature_extraction.text import TfidfVectorizer

    print_header("collection", "topics", "documents in one", "purity", "NMF", "NMF, as many documents")
    for name, path, key in (("20 Newsgroups", "news20", "label"), ("Reuters", "news", "topics")):
        explored(file := args.data / "text" / path / "docs.jsonl.gz", output := args.work / "explored")
        rows = list(map(json.loads, gzip.decompress(file.read_bytes()).splitlines()))
        labels = [[row[key]] if isinstance(row[key], str) else row[key] for row in rows]
        ours = pl.read_csv(output / "report-documents.csv", infer_schema=False)["topic"].replace("", None)
        weights = TfidfVectorizer(stop_words="english", min_df=2).fit_transform(row["text"] for row in rows)
        shares = NMF(ours.drop_nulls().n_unique(), init="nndsvda", random_state=0).fit_transform(weights)
        theirs, sureness = (
            pl.Series(shares.argmax(axis=1)),
            pl.Series(shares.max(axis=1) / shares.sum(axis=1).clip(1e-12)),
        )
        surest = theirs.set(sureness.rank("ordinal") <= ours.null_count(), None)
        purities = (f"{purity(topics, labels):.2f}" for topics in (ours, theirs, surest))
        print_row(name, ours.drop_nulls().n_unique(), f"{ours.is_not_null().mean():.0%}", *purities)


def main():
    parser = arguments(__doc__)
    parser.add_argument("--only", choices=["speed", "quality"])
    args = parser.parse_args()
    for part in (speed, quality):
        if args.only in (None, part.__name__):
            part(args)


def speed(args):
    print(machine(), "\n")
    mail, tenfold, output = (args.work / name for name in ("inboxes", "inboxes-10", "explored"))
    messages = inboxes(args.data)
    month = {name: message for name, message in messages.items() if month_of(message) == ADDED_MONTH}
    for number in range(0 if tenfold.exists() else 10):
        write(tenfold / str(number), {name: copy_of(message, number) for name, message in messages.items()})
    write(mail, messages)

    def with_month():
        for name in month:
            (mail / name).unlink()
        explored(mail, output)
        write(mail, month)
        return explored(mail, output, afresh=False)

    cases = {
        "The Enron inboxes": lambda: explored(mail, output),
        "The same, with nothing new": lambda: explored(mail, output, afresh=False),
        f"The same, with a month of {len(month):,} files added": with_month,
        "Ten times the inboxes": lambda: explored(tenfold, output),
    }
    cases |= {name: lambda path=path: explored(args.data / path, output) for name, path in OTHERS.items()}
    print_header("input", "records", "seconds", "peak MB")
    for name, case in cases.items():
        case()  # Fills the page cache and Numba's.
        seconds, peaks, summaries = zip(*(case() for _ in range(args.rounds)), strict=True)
        print_row(
            name,
            re.search(r"[\d,]+ \w+", summaries[0])[0],
            f"{statistics.median(seconds):.1f}",
            f"{max(peaks):,.0f}",
        )


if __name__ == "__main__":
    main()
