"""`ingest text`: files to documents, documents to counts of terms, and those to a tensor."""
