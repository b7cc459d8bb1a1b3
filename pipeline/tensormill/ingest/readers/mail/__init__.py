"""`ingest mail`: mailboxes to a tensor, with an index of the messages behind it."""
