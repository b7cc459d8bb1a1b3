"""Time bins, number spellings and weights, shared by ingest and by new data for a model."""
