"""Data frames among a command's paths."""

from typing import Any, Self

_FRAME_TYPES = {"DataFrame", "LazyFrame", "Table", "RecordBatch"}


def is_frame(value: Any) -> bool:
    """Return whether it is a table of pandas, Polars, Arrow or Dask, without importing any of them."""
    return any(kind.__name__ in _FRAME_TYPES for kind in type(value).__mro__)


class GivenFrame(str):
    """A frame where a path is expected. Its text is the name that messages and stores give it."""

    native: Any

    def __new__(cls, native: Any, name: str = "the frame") -> Self:
        given = super().__new__(cls, name)
        given.native = native
        return given

    def __reduce__(self) -> tuple[Any, ...]:
        """Options travel with every task, and must not take the rows along."""
        return str, (str(self),)
