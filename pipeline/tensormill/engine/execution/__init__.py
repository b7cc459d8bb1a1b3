"""Lazy graphs, and what runs them: threads or a cluster."""
