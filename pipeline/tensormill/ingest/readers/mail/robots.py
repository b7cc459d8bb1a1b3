"""Telling robots, and mailboxes that belong to an office, from people."""

import polars as pl

_ROBOTS = (
    r"no[._-]?reply|do[._-]?not[._-]?reply|daemon|postmaster|bounces?|notifications?|notify|alerts?"
    r"|announce(?:ments?)?|newsletters?|(?:ro|syz|build|dependa)?bot|bugzilla|jira|automated"
)
_OFFICES = (
    r"admin|administrator|billing|careers|center|centre|contact|customer|department|desk|dev|devel|events"
    r"|feedback|group|help|helpdesk|inc|info|jobs|lists?|ltd|management|manager|marketing|news|office|online"
    r"|orders|root|sales|security|services?|staff|support|system|team|updates?|users?|webmaster"
)


def _says(words: str, address: pl.Expr, name: pl.Expr) -> pl.Expr:
    pattern = rf"(?i)(?:^|[\W_])(?:{words})(?:$|[\W_\d])"
    return address.str.replace(r"(?:\+[^@]*)?@[^@]*$", "").str.contains(pattern) | name.str.contains(pattern)


def is_robot(address: pl.Expr, name: pl.Expr) -> pl.Expr:
    """Return whether the mailbox or its name says that a program writes from it."""
    return _says(_ROBOTS, address, name)


def is_impersonal(address: pl.Expr, name: pl.Expr) -> pl.Expr:
    """Return whether the mailbox or its name is that of a robot or an office."""
    return _says(f"{_ROBOTS}|{_OFFICES}", address, name)
