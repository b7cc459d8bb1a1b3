"""Drops, bursts, shifts and changes of partners over time."""
