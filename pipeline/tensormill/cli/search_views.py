"""Hits, relations and scores as text for people."""

from tensormill.cli.fields import Views

VIEWS: Views = {}
