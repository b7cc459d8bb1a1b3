"""Roles and their flows as text for people."""

from tensormill.cli.fields import Views

VIEWS: Views = {}
