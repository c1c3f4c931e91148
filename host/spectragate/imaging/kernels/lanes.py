"""Sixteen single-precision numbers that a kernel treats as one, in vector registers.

LLVM splits them among the registers that the processor has. Unlike a loop that the compiler is left
to vectorise, a loop over lanes may also branch and prefetch. Lanes take `+`, `-`, `*` and `/`, and
a plain number stands for the same value in every lane. Nothing here checks bounds.
"""

import operator
from collections.abc import Callable
from itertools import product
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.extending import lower_builtin, models, register_model, type_callable

from spectragate.imaging.kernels.compiled import instruction

LANES = 16
Lanes = Any

_FLOATS, _INTEGERS = (ir.VectorType(one, LANES) for one in (ir.FloatType(), ir.IntType(32)))
_CODES = ir.VectorType(ir.IntType(16), LANES)


class _LanesType(types.Type):
    pass


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        models.PrimitiveModel.__init__(self, manager, kind, _FLOATS)


_LANES = _LanesType("lanes")


def _on_lanes(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Numba's form of `emit(builder, *arguments)`, which gets every argument as lanes."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def spread(value: Any, kind: Any) -> Any:
            single = context.cast(builder, value, kind, types.float32)
            first = builder.insert_element(_FLOATS(ir.Undefined), single, ir.IntType(32)(0))
            return builder.shuffle_vector(first, first, _INTEGERS(None))

        pairs = zip(arguments, signature.args, strict=True)
        return emit(builder, *(v if kind == _LANES else spread(v, kind) for v, kind in pairs))

    return lower


def _define(operation: Callable[..., Any], name: str) -> None:
    @type_callable(operation)
    def typed(_context: Any) -> Any:
        return lambda left, right: _LANES if _LANES in (left, right) else None

    emit = _on_lanes(lambda builder, left, right: getattr(builder, name)(left, right))
    for kinds in product((_LanesType, types.Number), repeat=2):
        if _LanesType in kinds:
            lower_builtin(operation, *kinds)(emit)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")


def _root(builder: Any, x: Any) -> Any:
    kind = ir.FunctionType(_FLOATS, [_FLOATS])
    function = get_or_insert_function(builder.module, kind, f"llvm.sqrt.v{LANES}f32")
    return builder.call(function, [x])


@instruction
def sqrt(_context: Any, x: Any) -> Any:
    return _LANES(x), _on_lanes(_root)


@instruction
def inverse_sqrt(_context: Any, x: Any) -> Any:
    """For `x` above 0. It is refined from an estimate, which leaves the divider free."""

    def emit(builder: Any, x: Any) -> Any:
        return builder.fdiv(_FLOATS([1.0] * LANES), _root(builder, x))

    return _LANES(x), _on_lanes(emit)


@instruction
def where_above(_context: Any, x: Any, limit: Any, then: Any, otherwise: Any) -> Any:
    """`then` in the lanes where `x` is above the limit. NaN is not above it."""

    def emit(builder: Any, x: Any, limit: Any, then: Any, otherwise: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", x, limit), then, otherwise)

    return _LANES(x, limit, then, otherwise), _on_lanes(emit)


@instruction
def any_above(_context: Any, x: Any, limit: Any) -> Any:
    def emit(builder: Any, x: Any, limit: Any) -> Any:
        found = builder.bitcast(builder.fcmp_ordered(">", x, limit), ir.IntType(LANES))
        return builder.icmp_unsigned("!=", found, found.type(0))

    return types.boolean(x, limit), _on_lanes(emit)


@instruction
def bits_of(_context: Any, x: Any) -> Any:
    """The integer that has each float's bits. It rises about as the float's logarithm does."""
    return _LANES(x), _on_lanes(lambda b, x: b.sitofp(b.bitcast(x, _INTEGERS), _FLOATS))


@instruction
def from_bits(_context: Any, x: Any) -> Any:
    """The reverse of `bits_of`."""
    return _LANES(x), _on_lanes(lambda b, x: b.bitcast(b.fptosi(x, _INTEGERS), _FLOATS))


def _place(context: Any, builder: Any, signature: Any, arguments: Any, kind: Any) -> Any:
    """A pointer to lanes of this kind, from the first two arguments: a row and an index."""
    row = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.bitcast(builder.gep(row.data, [arguments[1]]), kind.as_pointer())


@instruction
def load(_context: Any, row: Any, _at: Any) -> Any:
    """Lanes from a row of floats or of 16-bit codes."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if row.dtype == types.float32:
            return builder.load(_place(context, builder, signature, arguments, _FLOATS), align=4)
        codes = builder.load(_place(context, builder, signature, arguments, _CODES), align=2)
        return builder.sitofp(builder.zext(codes, _INTEGERS), _FLOATS)

    return _LANES(row, types.int64), emit


@instruction
def load_pairs(_context: Any, row: Any, _at: Any) -> Any:
    """Twice as many 16-bit codes, as the lanes of the even ones and of the odd ones."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs = builder.load(_place(context, builder, signature, arguments, _INTEGERS), align=2)
        even = builder.and_(pairs, _INTEGERS([0xFFFF] * LANES))
        odd = builder.lshr(pairs, _INTEGERS([16] * LANES))
        both = [builder.sitofp(codes, _FLOATS) for codes in (even, odd)]
        return context.make_tuple(builder, signature.return_type, both)

    return types.UniTuple(_LANES, 2)(row, types.int64), emit


@instruction
def store(_context: Any, row: Any, _at: Any, _values: Any) -> Any:
    """Put lanes into a row of floats."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        place = _place(context, builder, signature, arguments, _FLOATS)
        builder.store(arguments[2], place, align=4)

    return types.void(row, types.int64, _LANES), emit
