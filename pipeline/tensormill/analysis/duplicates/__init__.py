"""Families of near-duplicate documents, from their counts alone."""
