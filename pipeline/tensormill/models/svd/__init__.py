"""The truncated singular value decomposition."""
