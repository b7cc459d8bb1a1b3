"""Tall matrices as lazy row panels, with the dense algebra that models do on them."""

from bisect import bisect_left
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from tensormill.engine.arrays.touched_rows import SomeRows, picked
from tensormill.engine.execution.executor import Executor
from tensormill.engine.execution.graph import Lane, Node, after, small
from tensormill.kernels import dense_products
from tensormill.kernels.buffers import allocate
from tensormill.store.arrays import AnyArray, RowSelection, StoredArray
from tensormill.store.spill import resident

_SMALL_ELEMENTS = 1 << 12
"""Aligning a sum smaller than this costs more than a kernel's copy of it."""
FETCHED_ELEMENTS = 1 << 20
Touched = Mapping[Lane, Mapping[int, Node]]
"""For a lane and a panel: the numbers of the rows that its worker's blocks touch, if those are few."""


@dataclass(frozen=True)
class Axis:
    """How the rows of one mode are cut into panels, and where each panel is worked on."""

    cuts: tuple[int, ...]
    lanes: tuple[Lane, ...]
    dtype: str
    shares_memory: bool

    @property
    def length(self) -> int:
        return self.cuts[-1]

    @property
    def ranges(self) -> list[range]:
        return [range(first, end) for first, end in pairwise(self.cuts)]

    def panels_in(self, rows: range) -> range:
        """Return the numbers of the panels that make up `rows`."""
        return range(bisect_left(self.cuts, rows.start), bisect_left(self.cuts, rows.stop))

    def calls(self, *args: Any) -> list[list[Any]]:
        """Return each panel's arguments: its padded part of `Panels`, its item of a list, all else whole."""
        args = tuple(arg.parts if isinstance(arg, Panels) else arg for arg in args)
        return [[arg[at] if isinstance(arg, list) else arg for arg in args] for at in range(len(self.lanes))]

    def each(self, function: Callable[..., Any], *args: Any) -> list[Node]:
        """Return `function` of each panel's `calls`."""
        calls = zip(self.calls(*args), self.lanes, strict=True)
        return [Node(function, *call, lane=lane) for call, lane in calls]

    def fill(
        self,
        width: int,
        write: Callable[..., None],
        args: Sequence[Sequence[Any]],
        *,
        streams: bool = False,
        into: np.ndarray | None = None,
    ) -> "Panels":
        """Return panels that `write(out, *args[panel])` fills, padding included.

        Threads fill their own rows of one array, so a product can read the whole factor without a copy.
        """
        whole, parts = into, []
        if whole is None and self.shares_memory:
            whole = allocate(self.length, width, self.dtype, zeroed=False)
        for rows, lane, call in zip(self.ranges, self.lanes, args, strict=True):
            target = (len(rows), width, self.dtype) if whole is None else whole[rows.start : rows.stop]
            parts.append(Node(_fill, target, write, *call, lane=lane, streams=streams))
        return Panels(self, width, parts, whole)

    def sum_of(
        self, width: int, parts: Iterable[tuple[range, Node]], touched: Touched | None = None
    ) -> "Panels":
        """Add up padded arrays, each of which covers the given rows: one or more whole panels."""
        terms: list[list[Node]] = [[] for _ in self.lanes]
        for rows, part in parts:
            within = self.panels_in(rows)
            few = touched.get(part.lane, {}) if touched else {}
            for at in within:
                window = slice(self.cuts[at] - rows.start, self.cuts[at + 1] - rows.start)
                term = part if len(within) == 1 else part[window]
                terms[at].append(Node(picked, term, few[at], lane=part.lane) if at in few else term)
        panels = []
        for addends, rows, lane in zip(terms, self.ranges, self.lanes, strict=True):
            if not addends:
                panels.append(Node(allocate, len(rows), width, "float64", lane=lane))
            elif any(addend.function is picked for addend in addends):
                panels.append(Node(_add_rows, *addends, lane=lane, streams=True))
            else:
                panels.append(summed(addends, lane))
        return Panels(self, width, panels)

    def from_array(self, array: AnyArray | RowSelection) -> "Panels":
        """Return `array` as panels. If it is stored, each panel's task reads just its rows."""
        if isinstance(array, StoredArray):
            array = RowSelection(array, range(self.length))
        return self.fill(array.shape[1], _copy, [(array[rows.start : rows.stop],) for rows in self.ranges])

    def random(self, width: int, seed: Sequence[int], *, signed: bool = False) -> "Panels":
        """Draw from [0, 1), less a half if `signed`. A row depends on `seed` and its number, not on cuts."""
        return self.fill(width, _draw, [(width, tuple(seed), rows.start, signed) for rows in self.ranges])


class Panels:
    """A lazy `axis.length` x `width` matrix. Each part is padded with zero columns, as kernels need."""

    def __init__(self, axis: Axis, width: int, parts: list[Node], whole: np.ndarray | None = None) -> None:
        self.axis, self.width, self.parts, self._whole = axis, width, parts, whole
        self.derived: dict[Hashable, Any] = {}
        """Lazy values that depend on this matrix alone, and live as long as it does."""

    def __matmul__(self, matrix: Node | np.ndarray) -> "Panels":
        return self.times(matrix, self.width)

    def times(self, matrix: Node | np.ndarray, width: int) -> "Panels":
        """Return the product with a small matrix of `width` columns."""
        return self.axis.fill(width, _multiply, [(part, matrix) for part in self.parts])

    def times_plus(self, matrix: Node, base: "Panels", share: Node | float) -> "Panels":
        """Return `self @ matrix + share * base`, in one pass."""
        calls = self.axis.calls(self, matrix, base.recut(self.axis), share)
        return self.axis.fill(base.width, _multiply, calls)

    def scaled(self, scales: np.ndarray, order: np.ndarray | None = None, *, spent: bool = False) -> "Panels":
        """Return each column times its scale, and then those in `order`.

        If this matrix is `spent`, nothing reads it again, and on threads the result takes its memory. It
        must then be computed only once.
        """
        order = np.arange(self.width) if order is None else order
        calls = [(part, scales[order], order) for part in self.parts]
        into = self._whole if spent and len(order) == self.width else None
        return self.axis.fill(len(order), _scale, calls, into=into)

    def map(self, function: Callable[..., np.ndarray], *args: Any, width: int | None = None) -> "Panels":
        """Return `function(panel, *args)`, which must treat rows separately and change no argument.

        Of any `Panels` in `args` it gets the matching rows.
        """
        return self.axis.fill(width or self.width, _apply, self.axis.calls(function, *self._unpadded(args)))

    def total(self, function: Callable[..., Any], *args: Any) -> Node:
        """Return the sum of `function(panel, *args)` over the panels, in their order."""
        return summed(self.each(function, *args), None)

    def each(self, function: Callable[..., Any], *args: Any) -> list[Node]:
        """Return `function(panel, *args)` for each panel."""
        return self.axis.each(function, *self._unpadded(args))

    def inner(self, other: "Panels") -> Node:
        """Return `self.T @ other`."""
        return summed(self.axis.each(_inner, self, other.recut(self.axis), self.width, other.width), None)

    def gram(self) -> Node:
        return self.inner(self)

    def column_dots(self, other: "Panels") -> Node:
        """Return the diagonal of `self.T @ other`."""
        return summed(self.axis.each(_column_dots, self, other.recut(self.axis), self.width), None)

    def column_sums(self) -> Node:
        """Return each column's sum of magnitudes."""
        return summed(self.axis.each(_column_sums, self, self.width), None)

    def qr(self) -> tuple["Panels", Node]:
        """Return the thin QR factors, R's diagonal non-negative: a QR per panel, then one of their Rs."""
        pairs = [Node(_panel_qr, part, self.width, lane=part.lane) for part in self.parts]
        joint = small(_joint_qr, *(pair[1] for pair in pairs))
        calls = [(np.matmul, pair[0], joint[0][number]) for number, pair in enumerate(pairs)]
        return self.axis.fill(self.width, _apply, calls), joint[1]

    def polar(self) -> "Panels":
        """Return the nearest matrix with orthonormal columns."""
        basis, triangle = self.qr()
        return basis @ small(_polar, triangle)

    def rows(self, rows: range, lane: Lane) -> Node:
        """Return the given rows as one padded array, made from just the panels that hold them."""
        touched = [
            (part, held)
            for part, held in zip(self.parts, self.axis.ranges, strict=True)
            if held.start < rows.stop and rows.start < held.stop
        ]
        if len(touched) == 1 and touched[0][1] == rows:
            return touched[0][0]
        parts = [part for part, _ in touched]
        if self._whole is not None:
            return Node(after, self._whole[rows.start : rows.stop], *parts, lane=lane)
        return Node(_join, rows.start - touched[0][1].start, len(rows), *parts, lane=lane)

    def touched_rows(self, rows: range, lane: Lane, few: Mapping[int, Node], *, keep: bool) -> Node:
        """Like `rows`, for whole panels, and made once for all who read it in a graph.

        Of the panels in `few` only the numbered rows come, which with `keep` stay for later graphs.
        """
        if (key := (rows, lane, *few.values())) not in self.derived:
            parts = []
            for at in self.axis.panels_in(rows):
                parts.append(self.parts[at])
                if at in few:
                    parts[-1] = Node(picked, self.parts[at], few[at], lane=self.axis.lanes[at])
                    parts[-1].keep = keep
            is_whole = len(parts) == 1 and parts[0].function is not picked
            self.derived[key] = parts[0] if is_whole else Node(_join, 0, len(rows), *parts, lane=lane)
        return self.derived[key]

    def recut(self, axis: Axis) -> "Panels":
        """Return the same matrix in the panels of another mode, or of another tensor."""
        if (height := self.axis.length) != axis.length:
            raise ValueError(f"a matrix of {height} rows cannot serve a mode of length {axis.length}")
        if axis.cuts == self.axis.cuts:
            return self
        parts = [self.rows(rows, lane) for rows, lane in zip(axis.ranges, axis.lanes, strict=True)]
        return Panels(axis, self.width, parts, self._whole)

    def fetched(self, executor: Executor) -> np.ndarray:
        """Return the matrix. From workers a large one comes a few rows at a time, and is never held twice."""
        step = -(-FETCHED_ELEMENTS // (len(self.parts) * self.width))
        tallest = max(map(len, self.axis.ranges))
        if executor.resources.shares_memory or tallest <= 2 * step:
            parts = executor.fetch(*self.parts, name="result")
            return (np.concatenate(parts) if self._whole is None else self._whole)[:, : self.width]
        matrix = None
        for first in range(0, tallest, step):
            windows = [part[first : first + step] for part in self.parts]
            arrived = executor.fetch(*windows, keep=self.parts, name="result")
            if matrix is None:
                matrix = np.empty((self.axis.length, self.width), np.result_type(*arrived))
            for top, window in zip(self.axis.cuts, arrived, strict=False):
                matrix[top + first : top + first + len(window)] = window[:, : self.width]
        assert matrix is not None
        return matrix

    def _unpadded(self, args: Sequence[Any]) -> list[list[Any]]:
        """Return a list with an item per panel for this matrix and for each of `args`."""
        axis, count = self.axis, len(self.parts)
        return [
            axis.each(_unpad, arg.recut(axis), arg.width) if isinstance(arg, Panels) else [arg] * count
            for arg in (self, *args)
        ]


def summed(parts: Sequence[Node], lane: Lane) -> Node:
    """Add `parts` in the order given, so that the result never depends on which task finished first."""
    if len(parts) == 1 and parts[0].lane == lane:
        return parts[0]
    return Node(_add, *parts, lane=lane, streams=True)


def _add(first: Any, *others: Any) -> Any:
    first = resident(first)
    if np.ndim(first) != 2 or not others or np.size(first) <= _SMALL_ELEMENTS:
        return sum(map(resident, others), first)
    total = allocate(len(first), first.shape[1], np.float64, zeroed=False)[:, : first.shape[1]]
    np.add(first, resident(others[0]), out=total)
    for other in others[1:]:
        total += resident(other)
    return total


def _add_rows(*terms: Any) -> np.ndarray:
    total = None
    for term in map(resident, terms):
        if total is None:
            height, width = term.shape
            total = allocate(height, width, np.float64)[:, :width]
        if isinstance(term, SomeRows):
            total[term.numbers] += term.rows
        else:
            total += term
    assert total is not None
    return total


def _fill(target: np.ndarray | tuple[int, int, str], write: Callable[..., None], *args: Any) -> np.ndarray:
    out = allocate(*target, zeroed=False) if isinstance(target, tuple) else target
    write(out, *args)
    return out


def _copy(out: np.ndarray, array: np.ndarray | RowSelection) -> None:
    out[:, : array.shape[1]] = array
    out[:, array.shape[1] :] = 0


def _apply(out: np.ndarray, function: Callable[..., np.ndarray], *args: Any) -> None:
    _copy(out, function(*args))


def _draw(out: np.ndarray, width: int, seed: tuple[int, ...], first_row: int, signed: bool) -> None:
    bits = np.random.PCG64(seed)
    bits.advance(first_row * width)
    generator, step = np.random.Generator(bits), max(1, 2**16 // width)
    for first in range(0, len(out), step):
        chunk = out[first : first + step]
        drawn = generator.random((len(chunk), width))
        _copy(chunk, np.subtract(drawn, 0.5, out=drawn) if signed else drawn)


def _multiply(out: np.ndarray, panel: np.ndarray, matrix: np.ndarray, *base: Any) -> None:
    dense_products.multiply(panel, matrix, out, *base)


def _scale(out: np.ndarray, panel: np.ndarray, scales: np.ndarray, order: np.ndarray) -> None:
    dense_products.scale_columns(panel, order, scales, out)


def _inner(left: np.ndarray, right: np.ndarray, height: int, width: int) -> np.ndarray:
    return dense_products.inner(left, right)[:height, :width]


def _column_dots(left: np.ndarray, right: np.ndarray, width: int) -> np.ndarray:
    return dense_products.column_dots(left, right)[:width]


def _column_sums(panel: np.ndarray, width: int) -> np.ndarray:
    return dense_products.column_sums(panel)[:width]


def _unpad(panel: np.ndarray, width: int) -> np.ndarray:
    view = panel[:, :width]
    view.flags.writeable = False
    return view


def _join(skip: int, count: int, *panels: Any) -> np.ndarray:
    out = allocate(count, panels[0].shape[1], panels[0].dtype, zeroed=False)
    filled = 0
    for panel in (panels[0][skip:] if skip else panels[0], *panels[1:]):
        window = out[filled : filled + panel.shape[0]]
        if isinstance(panel, SomeRows):
            window.fill(0)
            window[panel.numbers] = panel.rows
        else:
            window[:] = panel[: len(window)]
        filled += len(window)
    return out


def _panel_qr(panel: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    return tuple(np.linalg.qr(panel[:, :width].astype(np.float64)))  # type: ignore[return-value]


def _joint_qr(*triangles: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
    basis, triangle = np.linalg.qr(np.concatenate(triangles))
    signs = np.where(np.diag(triangle) < 0, -1.0, 1.0)
    ends = np.cumsum([len(part) for part in triangles])
    return np.split(basis * signs, ends[:-1]), triangle * signs[:, None]


def _polar(matrix: np.ndarray) -> np.ndarray:
    left, _, right = np.linalg.svd(matrix)
    return np.asarray(left @ right)
