"""From files to rows of a tensor, with one reader for each `ingest` command."""
