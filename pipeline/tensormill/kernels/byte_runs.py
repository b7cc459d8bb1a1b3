"""Reading and writing several bytes of a text at once, at any offset. Nothing here checks bounds."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

RUN_BYTES = 32
_BYTE, _INT32, _WORD = ir.IntType(8), ir.IntType(32), ir.IntType(64)
_RUN = ir.VectorType(_BYTE, RUN_BYTES)


def _pointer(context: Any, builder: Any, kind: Any, place: Any, target: Any) -> Any:
    array, at = place
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [at]), target.as_pointer())


@intrinsic
def word_at(_: Any, text: Any, at: Any) -> Any:
    """Return the eight bytes from `at` as one number. Numba's processors all put the first lowest."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_pointer(context, builder, text, args, _WORD), align=1)

    return types.uint64(text, types.intp), emit


@intrinsic
def prefetch_item(_: Any, array: Any, at: Any) -> Any:
    """Start bringing an item of a vector into the cache. Never faults."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        emit_prefetch(builder, _pointer(context, builder, array, args, _BYTE))

    return types.void(array, types.intp), emit


def emit_prefetch(builder: Any, pointer: Any) -> None:
    declaration = ir.FunctionType(ir.VoidType(), [_BYTE.as_pointer(), _INT32, _INT32, _INT32])
    function = cgutils.get_or_insert_function(builder.module, declaration, "llvm.prefetch.p0")
    builder.call(function, [builder.bitcast(pointer, _BYTE.as_pointer()), _INT32(0), _INT32(3), _INT32(1)])


@intrinsic
def copy_run(_: Any, text: Any, at: Any, target: Any, to: Any) -> Any:
    """Copy `RUN_BYTES` bytes."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        run = builder.load(_pointer(context, builder, text, args[:2], _RUN), align=1)
        builder.store(run, _pointer(context, builder, target, args[2:], _RUN), align=1)

    return types.void(text, types.intp, target, types.intp), emit


@intrinsic
def bytes_before(_: Any, text: Any, at: Any, stops: Any) -> Any:
    """Return how many of the `RUN_BYTES` bytes from `at` come before any of the tuple of `stops`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        run = builder.load(_pointer(context, builder, text, args[:2], _RUN), align=1)
        everywhere = ir.Constant(ir.VectorType(_INT32, RUN_BYTES), None)
        found = ir.Constant(ir.IntType(RUN_BYTES), 0)
        for number in range(len(stops)):
            stop = builder.trunc(builder.extract_value(args[2], number), _BYTE)
            first = builder.insert_element(ir.Constant(_RUN, None), stop, _INT32(0))
            equal = builder.icmp_unsigned("==", run, builder.shuffle_vector(first, first, everywhere))
            found = builder.or_(found, builder.bitcast(equal, found.type))
        return builder.zext(builder.cttz(found, ir.IntType(1)(0)), _WORD)

    return types.intp(text, types.intp, stops), emit
