"""Part of a matrix row, held in SIMD registers, as a Numba value.

Numba's own loops over the rank keep their sums in memory and are 4 to 12 times slower. A `Row` is an
array of short LLVM vectors rather than one long one, which LLVM spills at widths such as 104.
Its width is given by a tuple, `packs`, with one item for each `PACK` columns, because a tuple's length is
part of its type.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from tensormill.kernels.buffers import PACK, vector_length
from tensormill.kernels.byte_runs import emit_prefetch

_INT32 = ir.IntType(32)
_MANTISSA_BITS = 52
_ROOT_OF_HALF = int(np.float64(0.5**0.5).view(np.int64))
_LIFT = 54
"""Times 2 to this power, no number is subnormal."""


def packs_for(width: int) -> tuple[int, ...]:
    """Return the argument that tells a kernel to work on `width` columns at a time."""
    return (0,) * (width // PACK)


class Row(types.Type):
    """`count` vectors of `length` numbers each."""

    def __init__(self, dtype: Any, width: int) -> None:
        self.dtype, self.length = dtype, vector_length(width)
        self.count = width // self.length
        super().__init__(f"Row({dtype}, {width})")


@register_model(Row)
class _RowModel(models.PrimitiveModel):
    def __init__(self, manager: Any, row: Row) -> None:
        vector = ir.VectorType(manager.lookup(row.dtype).get_value_type(), row.length)
        super().__init__(manager, row, ir.ArrayType(vector, row.count))


def _pointers(context: Any, builder: Any, signature: Any, args: Any, like: Row) -> list[Any]:
    """Return the addresses of a row's vectors, where `args` begins (matrix, row, column)."""
    matrix_type = signature.args[0]
    matrix = context.make_array(matrix_type)(context, builder, args[0])
    row, column = (context.cast(builder, args[at], signature.args[at], types.intp) for at in (1, 2))
    offset = builder.mul(row, builder.extract_value(matrix.shape, 1))
    first = builder.gep(builder.gep(matrix.data, [column]), [offset])
    vector = ir.VectorType(context.get_value_type(matrix_type.dtype), like.length)
    first = builder.bitcast(first, vector.as_pointer())
    return [builder.gep(first, [_INT32(at)]) for at in range(like.count)]


def _convert(context: Any, builder: Any, vector: Any, source: Any, target: Any) -> Any:
    if source == target:
        return vector
    change = builder.fpext if target.bitwidth > source.bitwidth else builder.fptrunc
    return change(vector, ir.VectorType(context.get_value_type(target), vector.type.count))


@intrinsic
def load(_: Any, matrix: Any, row: Any, column: Any, packs: Any) -> Any:
    result = Row(matrix.dtype, packs.count * PACK)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointers = _pointers(context, builder, signature, args, result)
        return cgutils.pack_array(builder, [builder.load(pointer, align=4) for pointer in pointers])

    return result(matrix, row, column, packs), emit


@intrinsic
def store(_: Any, matrix: Any, row: Any, column: Any, value: Any) -> Any:
    """Write `value`, converted to the matrix's type."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointers = _pointers(context, builder, signature, args, value)
        for pointer, vector in zip(pointers, cgutils.unpack_tuple(builder, args[3]), strict=True):
            builder.store(_convert(context, builder, vector, value.dtype, matrix.dtype), pointer, align=4)

    return types.void(matrix, row, column, value), emit


@intrinsic
def prefetch(_: Any, matrix: Any, row: Any, column: Any, packs: Any) -> Any:
    """Start bringing into the cache what the same `load` will read. Never faults."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        like = Row(matrix.dtype, packs.count * PACK)
        vectors_per_line = 512 // (like.length * matrix.dtype.bitwidth)
        for pointer in _pointers(context, builder, signature, args, like)[::vectors_per_line]:
            emit_prefetch(builder, pointer)

    return types.void(matrix, row, column, packs), emit


@intrinsic
def broadcast(_: Any, value: Any, like: Any, packs: Any) -> Any:
    """Return a row of `value`, in the type of the array `like`."""
    result = Row(like.dtype, packs.count * PACK)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        scalar = context.cast(builder, args[0], value, like.dtype)
        empty = ir.Constant(ir.VectorType(scalar.type, result.length), ir.Undefined)
        zeros = ir.Constant(ir.VectorType(_INT32, result.length), None)
        vector = builder.shuffle_vector(builder.insert_element(empty, scalar, _INT32(0)), empty, zeros)
        return cgutils.pack_array(builder, [vector] * result.count)

    return result(value, like, packs), emit


@intrinsic
def row_sum(_: Any, row: Any) -> Any:
    """Return the sum of a row's numbers, added in pairs. `row_sum(times(a, b))` is a dot product."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = reduce(partial(builder.fadd, flags=["contract"]), cgutils.unpack_tuple(builder, args[0]))
        while vector.type.count > 1:
            vector = builder.fadd(*_halves(builder, vector))
        return builder.extract_element(vector, _INT32(0))

    return row.dtype(row), emit


@intrinsic
def transposed(_: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """Return the columns of four rows of four numbers."""
    result = types.UniTuple(a, PACK)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        p, q, r, s = (builder.extract_value(arg, 0) for arg in args)
        orders = (0, 4, 2, 6), (1, 5, 3, 7)
        pairs = [(_shuffled(builder, p, q, order), _shuffled(builder, r, s, order)) for order in orders]
        columns = [_shuffled(builder, *pair, (at, at + 1, at + 4, at + 5)) for at in (0, 2) for pair in pairs]
        return context.make_tuple(builder, result, [cgutils.pack_array(builder, [one]) for one in columns])

    return result(a, b, c, d), emit


def _joined(builder: Any, row: Any) -> Any:
    """Return a row of two vectors as one."""
    low, high = cgutils.unpack_tuple(builder, row)
    return _shuffled(builder, low, high, range(2 * low.type.count))


def _halves(builder: Any, vector: Any) -> list[Any]:
    half = vector.type.count // 2
    return [_shuffled(builder, vector, vector, range(first, first + half)) for first in (0, half)]


def _shuffled(builder: Any, first: Any, second: Any, places: Sequence[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_INT32, len(places)), [*places]))


@intrinsic
def running_sums(_: Any, row: Any) -> Any:
    """Return, for a row of two vectors, each number plus all that come before it."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        sums, width = _joined(builder, args[0]), 2 * row.length
        for power in range(width.bit_length() - 1):
            earlier = range(width - 2**power, 2 * width - 2**power)
            sums = builder.fadd(sums, _shuffled(builder, ir.Constant(sums.type, None), sums, earlier))
        return cgutils.pack_array(builder, _halves(builder, sums))

    return row(row), emit


@intrinsic
def count_at_most(_: Any, row: Any, limits: Any) -> Any:
    """Count the numbers in a row of two vectors that do not pass their limits."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        mask = builder.fcmp_ordered("<=", *(_joined(builder, arg) for arg in args))
        return builder.zext(builder.ctpop(builder.bitcast(mask, ir.IntType(2 * row.length))), ir.IntType(64))

    return types.int64(row, limits), emit


@intrinsic
def log(_: Any, row: Any) -> Any:
    """Return the logarithms, to rounding, of a row of positive float64 below 1e290. That of 0 is finite."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vectors = cgutils.unpack_tuple(builder, args[0])
        return cgutils.pack_array(builder, [_log(builder, vector) for vector in vectors])

    return row(row), emit


def _log(builder: Any, vector: Any) -> Any:
    """With the exponent split off, m is near 1, and 2 artanh((m - 1) / (m + 1)) is a short series."""
    floats, count = vector.type, vector.type.count
    integers = ir.VectorType(ir.IntType(64), count)

    def same(kind: Any, value: float) -> Any:
        return ir.Constant(kind, [value] * count)

    def times_plus(first: Any, second: Any, third: Any) -> Any:
        return _contracted("fadd")(builder, _contracted("fmul")(builder, first, second), third)

    bits = builder.bitcast(builder.fmul(vector, same(floats, 2.0**_LIFT)), integers)
    exponent = builder.ashr(builder.sub(bits, same(integers, _ROOT_OF_HALF)), same(integers, _MANTISSA_BITS))
    mantissa = builder.bitcast(
        builder.sub(bits, builder.shl(exponent, same(integers, _MANTISSA_BITS))), floats
    )
    ratio = builder.fdiv(builder.fsub(mantissa, same(floats, 1.0)), builder.fadd(mantissa, same(floats, 1.0)))
    square, series = builder.fmul(ratio, ratio), same(floats, 2 / 19)
    for power in range(17, 0, -2):
        series = times_plus(series, square, same(floats, 2 / power))
    narrow = builder.trunc(builder.sub(exponent, same(integers, _LIFT)), ir.VectorType(_INT32, count))
    return times_plus(builder.sitofp(narrow, floats), same(floats, math.log(2)), builder.fmul(ratio, series))


def _contracted(instruction: str) -> Callable[..., Any]:
    return lambda builder, first, second: getattr(builder, instruction)(first, second, flags=["contract"])


def _chosen(test: str) -> Callable[..., Any]:
    """Make a choice between two numbers. Where the first is not a number, it takes the second."""
    return lambda builder, first, second: builder.select(
        builder.fcmp_ordered(test, first, second), first, second
    )


def _elementwise(operation: Callable[..., Any]) -> Callable[..., Any]:
    """Make an operation on two rows, which is done in the type of the first."""

    def typer(_: Any, left: Any, right: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            results = [
                operation(builder, first, _convert(context, builder, second, right.dtype, left.dtype))
                for first, second in zip(*(cgutils.unpack_tuple(builder, arg) for arg in args), strict=True)
            ]
            return cgutils.pack_array(builder, results)

        return left(left, right), emit

    return intrinsic(typer)


add = _elementwise(_contracted("fadd"))
minus = _elementwise(_contracted("fsub"))
times = _elementwise(_contracted("fmul"))
over = _elementwise(_contracted("fdiv"))
larger = _elementwise(_chosen(">"))
smaller = _elementwise(_chosen("<"))
