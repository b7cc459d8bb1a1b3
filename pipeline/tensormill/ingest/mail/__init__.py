"""`ingest mail`: mailboxes to a tensor, with an index of the messages behind it."""

from tensormill.ingest.mail.reader import read

__all__ = ["read"]
