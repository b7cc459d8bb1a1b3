"""Tensors as blocks and factors as panels, with their products."""
