"""From the bytes of a PDF, an office file or markup to its text and metadata.

The parsers run in child processes, which must start quickly: nothing here imports NumPy or Arrow.
"""
