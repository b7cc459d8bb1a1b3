"""Tensors, models and results as tables and graphs that other programs read."""
