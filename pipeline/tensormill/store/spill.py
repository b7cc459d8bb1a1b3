"""Values set aside in scratch files while a run lasts.

A file holds only the bytes of arrays. How they fit together stays in the handle, which never leaves
the run, so nothing that is read from disk is unpickled.
"""

import mmap
import pickle
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tensormill.spec.errors import RunError
from tensormill.store.failures import AccessError
from tensormill.store.location import Location

_ALIGNMENT = 64


@dataclass(frozen=True, eq=False)
class Spilled:
    file: Location
    structure: bytes
    spans: tuple[range, ...]

    def load(self) -> Any:
        """Return the value. A local file is mapped, not copied, and takes memory only while that lives."""
        first, end = self.spans[0].start, self.spans[-1].stop
        try:
            if self.file.is_local and end > first:
                first -= first % mmap.ALLOCATIONGRANULARITY
                with open(self.file.path, "rb") as stream:
                    mapped = mmap.mmap(stream.fileno(), end - first, access=mmap.ACCESS_READ, offset=first)
                view = memoryview(mapped)
            else:
                view = memoryview(self.file.read(first, end) if end > first else b"")
            if len(view) != end - first:
                raise ValueError
        except AccessError:
            raise
        except (FileNotFoundError, ValueError):
            raise RunError(f"the scratch file {self.file} was removed or cut while it was needed") from None
        buffers = [view[span.start - first : span.stop - first] for span in self.spans]
        return pickle.loads(self.structure, buffers=buffers)


def resident(value: Any) -> Any:
    return value.load() if type(value) is Spilled else value


def spill(values: Sequence[Any], folder: Location, least: int = 0, name: str = "") -> list[Any]:
    """Write `values` to one new file, and return handles. Any whose arrays take under `least` bytes stays."""
    file, results = folder / (name or uuid.uuid4().hex), []
    contents: list[memoryview] = []
    end = 0
    for value in values:
        buffers: list[pickle.PickleBuffer] = []
        structure = pickle.dumps(value, 5, buffer_callback=buffers.append)
        views = [buffer.raw() for buffer in buffers]
        if not views or sum(map(len, views)) < least:
            results.append(value)
            continue
        spans = []
        for view in views:
            contents += [memoryview(bytes(-end % _ALIGNMENT)), view]
            end += -end % _ALIGNMENT + len(view)
            spans.append(range(end - len(view), end))
        results.append(Spilled(file, structure, tuple(spans)))
    if contents:
        with file.create() as stream:
            for view in contents:
                stream.write(view)
    return results
