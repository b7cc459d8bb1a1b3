"""What a command returns, unless that is a tensor or a model."""

from collections.abc import Callable, Iterable, Mapping
from inspect import get_annotations
from operator import methodcaller
from typing import TYPE_CHECKING, Any, Self, TypedDict, dataclass_transform

from tensormill.spec.errors import InputError

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl

    from tensormill.api.arrays.to_frames import Times

Pieces = Callable[[], Iterable[Mapping[str, Any]]]
"""Yields a table a few rows at a time, as columns by name. Object arrays are text."""
Item = dict[str, Any]


class WrittenTable(TypedDict):
    file: str
    rows: int
    run_id: str


@dataclass_transform(kw_only_default=True, eq_default=False)
class _Declared(dict[str, Any]):
    """A dict whose keys are declared as annotations. Each is an attribute too, which is None if absent."""

    _kind = ""

    def __init_subclass__(cls, kind: str = "") -> None:
        cls._kind = kind
        for name in get_annotations(cls):
            setattr(cls, name, property(methodcaller("get", name)))

    def __init__(self, pairs: Iterable[tuple[str, Any]] = (), /, **facts: Any) -> None:
        # Prefect and `dataclasses.asdict` rebuild any dict by calling its type with pairs.
        super().__init__({"kind": self._kind, **dict(pairs), **facts})


class Result(_Declared):
    """The dict that `--json` prints. Each command has a subclass that declares its keys."""

    kind: str = ""
    table: WrittenTable | None = None
    """Where its table was written, if the command had an output."""

    _pieces = None  # type: Pieces | None
    _times = None  # type: Times | None

    def with_table(self, pieces: Pieces, times: "Times | None" = None) -> Self:
        self._pieces, self._times = pieces, times
        return self

    def pieces(self) -> Iterable[Mapping[str, Any]]:
        return self._pieces() if self._pieces else ()

    def tables(self) -> dict[str, "pl.DataFrame"]:
        """Return the table that an `output` gets, under the result's kind; or none, if it is no table."""
        import polars as pl

        from tensormill.analysis.tables.csv_and_parquet import frame_of

        frames = [frame_of(piece) for piece in self.pieces()]
        return {self.kind: pl.concat(frames)} if frames else {}

    def to_pandas(self) -> "pd.DataFrame":
        """Return its table, with times as times."""
        from tensormill.api.arrays.to_frames import table_frame

        if not (tables := self.tables()):
            raise InputError(f"this result is no table; it is a dict with the keys {', '.join(self)}")
        return table_frame(tables[self.kind], self._times or {})

    def _repr_html_(self) -> str | None:
        from tensormill.analysis.tables.csv_and_parquet import frame_of
        from tensormill.api.html import of_table

        pieces = iter(self.pieces())
        if (first := next(pieces, None)) is None:
            return None
        return of_table(
            self.kind, frame_of(first), next(pieces, None) is not None, self.get("warnings") or ()
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle or a deep copy is the plain dict, without the model that its table may hold on to."""
        return dict, (dict(self),)
