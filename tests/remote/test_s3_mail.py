"""Mailboxes and their tensors on an S3 server."""

import gzip

import tensormill as tm
from mail_support import mbox, message
from support import cells


def test_mail_in_a_bucket_is_ingested_and_read_again(s3, bucket, where):
    files = {
        "box": mbox(message(body="plain")).encode(),
        "old.gz": gzip.compress(mbox(message(body="packed")).encode()),
        "own/cur/1:2,S": message(body="single").encode(),
    }
    s3.pipe({f"{bucket}/in/{name}": content for name, content in files.items()})
    x = tm.ingest_mail(f"{bucket}/in", f"{bucket}/x.zarr", weight="none", **where)
    assert cells(x) == {("ann@a.example", "bob@b.example", "2001-05"): 3}
    found = tm.records(x, text=True, mail=f"{bucket}/in")["messages"]
    assert [mail["text"] for mail in found] == ["plain", "packed", "single"]
    s3.pipe(f"{bucket}/in/z.eml", message(body="late\n").encode())
    x = tm.ingest_mail(f"{bucket}/in", f"{bucket}/x.zarr", weight="none", append=True, **where)
    assert (x.summary["rows_used"], x.summary["messages_parsed"]) == (4, 1)
    assert not [path for path in s3.find(bucket) if "scratch" in path]
