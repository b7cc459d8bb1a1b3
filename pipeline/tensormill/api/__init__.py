"""The public objects and functions, joining the layers below."""
