"""Blocks, panels and products as Dask graphs, and the one iteration loop."""
