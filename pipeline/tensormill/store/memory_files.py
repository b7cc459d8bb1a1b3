"""A filesystem in this process's memory, for the working files of a call that has no output."""

import io
from typing import Any

from fsspec import AbstractFileSystem

from tensormill.store.location import Location


class MemoryFiles(AbstractFileSystem):
    """Unlike fsspec's own, it is private to its maker, and threads may read one file at once."""

    protocol, cachable = "in-memory", False

    def __init__(self) -> None:
        super().__init__()
        self.contents: dict[str, bytes] = {}

    def _open(self, path: str, mode: str = "rb", **_: Any) -> io.BytesIO:
        return io.BytesIO(self.cat_file(path)) if mode == "rb" else _NewFile(self.contents, path)

    def cat_file(self, path: str, start: int | None = None, end: int | None = None, **_: Any) -> bytes:
        if path not in self.contents:
            raise FileNotFoundError(path)
        return self.contents[path][start:end]

    def find(self, path: str, **_: Any) -> list[str]:
        return [name for name in list(self.contents) if name == path or name.startswith(f"{path}/")]

    def ls(self, path: str, **_: Any) -> list[str]:
        return [f"{path}/{name[len(path) + 1 :].partition('/')[0]}" for name in self.find(path)]

    def info(self, path: str, **_: Any) -> dict[str, Any]:
        if path in self.contents:
            return {"name": path, "type": "file", "size": len(self.contents[path])}
        if not self.find(path):
            raise FileNotFoundError(path)
        return {"name": path, "type": "directory", "size": 0}

    def rm_file(self, path: str) -> None:
        self.contents.pop(path, None)


class _NewFile(io.BytesIO):
    def __init__(self, contents: dict[str, bytes], path: str) -> None:
        self._contents, self._path = contents, path

    def close(self) -> None:
        if not self.closed:
            self._contents[self._path] = self.getvalue()
        super().close()


def memory_folder() -> Location:
    """Return an empty folder that lasts as long as something refers to it."""
    return Location(MemoryFiles(), "work")
