"""Loops over nonzeros and rows: arrays in, arrays out."""
