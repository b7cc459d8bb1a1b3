"""The communities of a graph with one or more views."""
