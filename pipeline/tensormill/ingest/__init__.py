"""Files to labelled records to a tensor store."""
