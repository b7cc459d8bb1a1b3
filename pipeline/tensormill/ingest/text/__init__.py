"""`ingest text`: files to documents, documents to counts of terms, and those to a tensor."""

from tensormill.ingest.text.reader import read

__all__ = ["read"]
