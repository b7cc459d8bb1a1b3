"""Bursts, shifts and other unusual times."""
