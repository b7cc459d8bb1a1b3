"""How varied the top 20 of `records` are, and how far the lists of a model's components overlap.

    python benchmarks/records.py --data DATA --work WORK

In brackets are the figures of an order by score alone. A thread is a subject without Re: and [tags].
The stores in WORK are used again.
"""

import re
from itertools import combinations

import numpy as np

import tensormill as tm
from inputs import arguments, print_header, print_row

MAIL = {
    "linux-fpga": "linux-fpga-2019-2020.mbox.gz",
    "r-devel": "r-devel",
    "enron": "enron-inboxes.tar.gz",
}
FITS = {
    "roles": ("graph", tm.dedicom, 4),
    "CP": ("graph", tm.cp, 8),
    "communities": ("graph", tm.communities, 4),
    "LDA": ("messages", tm.lda, 10),
}
TOP = 20
TAGS = re.compile(r"^(\s*((re|fwd?|aw):|\[[^\]]*\]))+")


def measures(lists):
    senders = np.mean([len({one["sender"] for one in found}) for found in lists])
    threads = np.mean(
        [len({TAGS.sub("", one["subject"].lower()).strip() for one in found}) for found in lists]
    )
    ids = [{one["id"] for one in found} for found in lists]
    return senders, threads, max(len(a & b) for a, b in combinations(ids, 2))


def main():
    parser = arguments(__doc__)
    parser.add_argument("--mail", nargs="+", choices=MAIL, default=list(MAIL))
    args = parser.parse_args()
    print_header("Mail", "Model", "Senders, mean", "Threads, mean", "Most that two lists share")
    for name in args.mail:
        for title, (tensor, fit, rank) in FITS.items():
            x, model = args.work / f"{name}-{tensor}.zarr", args.work / f"{name}-{title}.zarr"
            if not x.exists():
                limits = {"min_df": 5} if tensor == "messages" else {}
                tm.ingest_mail(args.data / "mail" / MAIL[name], x, tensor=tensor, **limits)
            if not model.exists():
                fit(x, rank=rank, output=model)
            ids = tm.open(model).component_ids.tolist()
            listed = [tm.records(model, component=number, top=TOP)["messages"] for number in ids]
            everything = (tm.records(model, component=number, top=10**9)["messages"] for number in ids)
            by_score = [
                sorted(found, key=lambda one: (-one["score"], one["start"]))[:TOP] for found in everything
            ]
            print_row(name, title, *map("{:.3g} ({:.3g})".format, measures(listed), measures(by_score)))


if __name__ == "__main__":
    main()
