"""A PST file: a tree of folders with items."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from tensormill.ingest.formats.outlook.items import Properties, Property


class Folder(NamedTuple):
    name: str
    route: list[int]
    """Its position, and that of each folder above it, among their siblings."""
    items: int | None
    """None if the folder is damaged."""


def folders_in(parent: Any, name: str = "", route: tuple[int, ...] = ()) -> Iterator[Folder]:
    """Yield a folder and all those below it."""
    try:
        yield Folder(name, list(route), parent.number_of_sub_messages)
    except OSError:
        yield Folder(name, list(route), None)
    for at in range(parent.number_of_sub_folders):
        try:
            folder = parent.get_sub_folder(at)
            yield from folders_in(folder, f"{name}/{folder.name or ''}".lstrip("/"), (*route, at))
        except OSError:
            yield Folder(name, [*route, at], None)


def _properties(record: Any, codec: str | None = None) -> Properties:
    entries = {entry.entry_type: Property(entry.value_type, entry.get_data) for entry in record.entries}
    return Properties(entries, codec)


class PstItem:
    def __init__(self, message: Any) -> None:
        self._message = message
        self.properties = _properties(message.get_record_set(0))

    def recipients(self) -> list[Properties]:
        # The library has no such attribute on an item whose class it does not know.
        table = getattr(self._message, "recipients", None)
        return [] if table is None else [_properties(row, self.properties.codec) for row in table.record_sets]

    def attachments(self) -> Iterator[tuple[Properties, None]]:
        """Yield each attachment. The library gives no way into an item that is attached."""
        for at in range(getattr(self._message, "number_of_attachments", 0)):
            yield _properties(self._message.get_attachment(at).get_record_set(0), self.properties.codec), None
