"""Errors in input files for which a caller may have a remedy of its own.

Each can be made from its message alone, as unpickling a worker's error and naming a job's step both do.
Unpickling then restores the fields. Naming the step does not, so they must be read within the step.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from tensormill.spec.errors import InputError


class LayoutError(InputError):
    """A table is not laid out as expected. The `hint` ends the message, and names a flag of ingest."""

    def __init__(self, problem: str, hint: str = "") -> None:
        super().__init__(problem + hint)
        self.problem = problem


class TooFewFieldsError(LayoutError):
    """No separator gives the rows as many fields as are needed."""


class MissingColumnsError(InputError):
    """A table lacks the `columns` that were asked for."""

    def __init__(self, message: str, columns: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.columns = columns


@contextmanager
def without_hints() -> Iterator[None]:
    """Drop the hints from errors, while reading a file that ingest's flags do not apply to."""
    try:
        yield
    except LayoutError as error:
        raise InputError(error.problem) from None
