"""The run that an output belongs to."""

import uuid
from datetime import UTC, datetime
from typing import Any

from tensormill.store.files import Staged
from tensormill.store.location import Location


def new_run_id() -> str:
    """Return an id that sorts by the time at which it was made."""
    return f"{datetime.now(UTC):%Y%m%dT%H%M%S%f}Z-{uuid.uuid4().hex[:6]}"


class Run:
    """A command on its own is a run with no past. A job's step knows what it wrote before."""

    def __init__(self, run_id: str | None = None) -> None:
        self.id = run_id or new_run_id()

    def wrote(self, file: Location) -> bool:
        """Whether `file` is an earlier result of the same work, and so may be replaced."""
        return False

    def will_publish(self, staged: Staged, result: dict[str, Any]) -> None:
        """Called when the files are complete, before any takes its name."""
