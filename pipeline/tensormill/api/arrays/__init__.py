"""Tensors to and from the arrays of other libraries."""
