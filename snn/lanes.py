"""Vectors of numbers for Numba, which LLVM maps onto whatever vector registers the processor has.

Numba's own vectoriser cannot keep cells in registers across time steps, or turn their spikes into bits.
Memory is reached through plain pointers, which carry no reference counts and no bounds checks.
"""

import operator
import os
import zlib
from collections.abc import Callable
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 64  # so that one uint64 holds a vector's spikes
RUN = 8  # floats in a short vector
SUMS = 32  # floats in a vector of weighted sums


class Lanes(types.Type):
    def __init__(self, element: ir.Type, count: int = LANES) -> None:
        self.vector = ir.VectorType(element, count)
        super().__init__(f"Lanes({self.vector})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, lanes.vector)


FLOATS = Lanes(ir.FloatType())
SHORTS, BYTES, FLAGS = (Lanes(ir.IntType(bits)) for bits in (16, 8, 1))
DOUBLES = Lanes(ir.DoubleType(), 4)  # a short vector, for the rate model
_SUMS = Lanes(ir.FloatType(), SUMS)
_OF = {types.float32: FLOATS, types.int8: BYTES, types.float64: DOUBLES}
_WORD, _WORDS = ir.IntType(64), ir.VectorType(ir.IntType(32), LANES)


def _instruction(signature: Callable[..., Any]) -> Callable[[Callable[..., Any]], Any]:
    """Make `emit(builder, *values)` callable from Numba; `signature` maps a tuple of argument types."""

    def define(emit: Callable[..., Any]) -> Any:
        def typer(_: Any, *arguments: Any) -> Any:
            def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
                given = cgutils.unpack_tuple(builder, values[0])
                cast = (
                    context.cast(builder, *each) for each in zip(given, arguments, wanted.args, strict=True)
                )
                result = emit(builder, *cast)
                return context.get_dummy_value() if wanted.return_type == types.none else result

            wanted = signature(*arguments)
            return wanted.return_type(types.StarArgTuple.from_types(arguments)), generate

        typer.__name__ = emit.__name__
        return intrinsic(typer)

    return define


def _call(builder: Any, name: str, result: ir.Type, *values: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)


def _spread(builder: Any, value: Any, lanes: int = LANES) -> Any:
    vector = ir.VectorType(value.type, lanes)
    first = builder.insert_element(vector(None), value, _WORD(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), lanes)(None))


def _operator(symbol: Any, emit: dict[Lanes, Callable[..., Any]], result: Lanes | None = None) -> None:
    type_callable(symbol)(lambda _: lambda a, b: (result or a) if a in emit and a == b else None)
    lower_builtin(symbol, Lanes, Lanes)(lambda _, builder, sig, values: emit[sig.args[0]](builder, *values))


_Builder = ir.IRBuilder
_operator(
    operator.add,
    {
        FLOATS: lambda b, x, y: b.fadd(x, y, flags=["contract"]),
        DOUBLES: _Builder.fadd,
        _SUMS: _Builder.fadd,
        SHORTS: _Builder.add,
        BYTES: _Builder.add,
    },
)
_operator(
    operator.sub, {FLOATS: _Builder.fsub, DOUBLES: _Builder.fsub, SHORTS: _Builder.sub, BYTES: _Builder.sub}
)
_operator(
    operator.mul,
    {FLOATS: lambda b, x, y: b.fmul(x, y, flags=["contract"]), DOUBLES: _Builder.fmul, BYTES: _Builder.mul},
)
_operator(
    operator.gt,
    {FLOATS: lambda b, x, y: b.fcmp_ordered(">", x, y)}
    | dict.fromkeys((SHORTS, BYTES), lambda b, x, y: b.icmp_signed(">", x, y)),
    FLAGS,
)
_operator(operator.and_, {BYTES: _Builder.and_})
_operator(operator.xor, {BYTES: _Builder.xor})


@_instruction(lambda memory, _: _OF[memory.dtype](memory, types.int64))
def load(builder: Any, memory: Any, index: Any) -> Any:
    vector = next(kind.vector for kind in _OF.values() if kind.vector.element == memory.type.pointee)
    return builder.load(builder.bitcast(builder.gep(memory, [index]), vector.as_pointer()), align=1)


def _storable(memory: Any, _: Any, lanes: Any) -> Any:
    sums = lanes == _SUMS and memory.dtype == types.float32
    return types.none(memory, types.int64, lanes if sums else _OF[memory.dtype])


@_instruction(_storable)
def store(builder: Any, memory: Any, index: Any, lanes: Any) -> None:
    builder.store(lanes, builder.bitcast(builder.gep(memory, [index]), lanes.type.as_pointer()), align=1)


@_instruction(lambda target, _, source, __: types.none(target, types.int64, source, types.int64))
def add_run(builder: Any, target: Any, index: Any, source: Any, source_index: Any) -> None:
    """Add RUN floats to as many others, in memory."""
    vector = ir.VectorType(ir.FloatType(), RUN).as_pointer()
    sums, terms = (
        builder.bitcast(builder.gep(*at), vector) for at in ((target, [index]), (source, [source_index]))
    )
    builder.store(builder.fadd(builder.load(sums, align=1), builder.load(terms, align=1)), sums, align=1)


@_instruction(lambda: _SUMS())
def no_sums(_: Any) -> Any:
    return _SUMS.vector(None)


@_instruction(lambda _, __, memory, ___: _SUMS(_SUMS, types.float32, memory, types.int64))
def add_weighted(builder: Any, sums: Any, value: Any, memory: Any, index: Any) -> Any:
    """The sums, plus a value times as many weights in memory."""
    weights = builder.load(builder.bitcast(builder.gep(memory, [index]), sums.type.as_pointer()), align=1)
    terms = builder.fmul(_spread(builder, value, SUMS), weights, flags=["contract"])
    return builder.fadd(sums, terms, flags=["contract"])


@_instruction(lambda memory, _: types.none(memory, types.int64))
def prefetch(builder: Any, memory: Any, index: Any) -> None:
    read, keep, data = (ir.IntType(32)(n) for n in (0, 3, 1))
    _call(builder, "llvm.prefetch.p0", ir.VoidType(), builder.gep(memory, [index]), read, keep, data)


@_instruction(lambda _: FLOATS(types.float32))
def spread(builder: Any, value: Any) -> Any:
    return _spread(builder, value)


@_instruction(lambda _, a, __: a(FLAGS, a, a))
def where(builder: Any, flags: Any, yes: Any, no: Any) -> Any:
    return builder.select(flags, yes, no)


@_instruction(lambda x: x(x))
def magnitude(builder: Any, x: Any) -> Any:
    return _call(builder, f"llvm.fabs.v{x.type.count}{x.type.element.intrinsic_name}", x.type, x)


@_instruction(lambda _: FLOATS(FLOATS))
def truncated(builder: Any, x: Any) -> Any:
    return _call(builder, f"llvm.trunc.v{LANES}f32", x.type, x)


@_instruction(lambda *_: FLOATS(FLOATS, types.float32))
def at_least(builder: Any, x: Any, floor: Any) -> Any:
    """max(x, floor) for a floor below +0. Integer units can do this, and leave the others to multiply."""
    bits, floors = builder.bitcast(x, _WORDS), builder.bitcast(_spread(builder, floor), _WORDS)
    floors = builder.or_(floors, _WORDS([-(2**31)] * LANES))
    return builder.bitcast(builder.select(builder.icmp_unsigned("<", bits, floors), bits, floors), x.type)


@_instruction(lambda *_: types.boolean(FLOATS, types.float32))
def exceeds(builder: Any, x: Any, limit: Any) -> Any:
    """Whether any is above a limit of at least +0. Folding the vector first saves most of the comparisons."""
    x, limit, folded = builder.bitcast(x, _WORDS), builder.bitcast(limit, _WORDS.element), 8
    while (half := x.type.count // 2) >= folded:
        picks = (ir.VectorType(_WORDS.element, half)(list(range(n, n + half))) for n in (0, half))
        low, high = (builder.shuffle_vector(x, x, pick) for pick in picks)
        x = builder.select(builder.icmp_signed(">", low, high), low, high)
    above = builder.icmp_signed(">", x, _spread(builder, limit, folded))
    return builder.icmp_unsigned("!=", builder.bitcast(above, ir.IntType(folded)), ir.IntType(folded)(0))


def _to_integers(lanes: Lanes, scalar: Any) -> Any:
    """From floats, or from one number for all, rounding toward zero."""

    def convert(builder: Any, x: Any) -> Any:
        return builder.fptosi(x, lanes.vector) if x.type == FLOATS.vector else _spread(builder, x)

    return _instruction(lambda x: lanes(x if x == FLOATS else scalar))(convert)


to_shorts, to_bytes = _to_integers(SHORTS, types.int16), _to_integers(BYTES, types.int8)


@_instruction(lambda *_: BYTES(BYTES, types.int16))
def times(builder: Any, x: Any, factor: Any) -> Any:
    """For products from 0 to 127 only. Then nothing carries, and two bytes can be multiplied as one short."""
    factors = _spread(builder, factor, LANES // 2)
    return builder.bitcast(builder.mul(builder.bitcast(x, factors.type), factors), x.type)


@_instruction(lambda x: FLOATS(x))
def to_floats(builder: Any, x: Any) -> Any:
    return builder.sitofp(x, FLOATS.vector)


@_instruction(lambda x: BYTES(x if x == FLAGS else types.uint64))
def to_mask(builder: Any, x: Any) -> Any:
    """−1 for each flag or bit that is set, else 0: the form in which processors compare."""
    return builder.sext(builder.bitcast(x, FLAGS.vector), BYTES.vector)


@_instruction(lambda x: types.uint64(x))
def to_bits(builder: Any, x: Any) -> Any:
    return builder.bitcast(x if x.type == FLAGS.vector else builder.icmp_signed("<", x, x.type(None)), _WORD)


@_instruction(lambda _: DOUBLES(types.float64))
def doubles(builder: Any, value: Any) -> Any:
    return _spread(builder, value, DOUBLES.vector.count)


@_instruction(lambda *_: DOUBLES(DOUBLES, DOUBLES))
def gated(builder: Any, x: Any, least: Any) -> Any:
    """x where it is at least `least`, else 0."""
    return builder.select(builder.fcmp_ordered(">=", x, least), x, x.type(None))


@_instruction(lambda *_: types.boolean(DOUBLES, DOUBLES))
def reaches(builder: Any, x: Any, least: Any) -> Any:
    flags = ir.IntType(x.type.count)
    return builder.icmp_unsigned("!=", builder.bitcast(builder.fcmp_ordered(">=", x, least), flags), flags(0))


@_instruction(lambda _: types.float64(DOUBLES))
def total(builder: Any, x: Any) -> Any:
    return reduce(builder.fadd, (builder.extract_element(x, _WORD(n)) for n in range(x.type.count)))


@_instruction(lambda _: types.int64(types.uint64))
def count_bits(builder: Any, word: Any) -> Any:
    return builder.ctpop(word)


@_instruction(lambda _: types.int64(types.uint64))
def lowest_bit(builder: Any, word: Any) -> Any:
    """64 if there is none."""
    return builder.cttz(word, ir.IntType(1)(0))


@_instruction(lambda memory, *_: types.int64(memory, types.int64, types.int64))
def add(builder: Any, memory: Any, index: Any, amount: Any) -> Any:
    """Add to a counter that threads share, and return what it was."""
    return builder.atomic_rmw("add", builder.gep(memory, [index]), amount, "acq_rel")


@_instruction(lambda memory: types.int64(memory))
def peek(builder: Any, memory: Any) -> Any:
    return builder.load_atomic(memory, "acquire", 8)


@_instruction(lambda: types.none())
def give_way(builder: Any) -> None:
    """Let another thread have this core."""
    _call(builder, "SwitchToThread" if os.name == "nt" else "sched_yield", ir.IntType(32))


def _pointer(_: Any, address: Any, element: Any) -> Any:
    result = types.CPointer(element.dtype)

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.inttoptr(values[0], context.get_value_type(result))

    return result(types.uint64, element), generate


pointer: Any = intrinsic(_pointer)  # pointer(address, element type)

# Nothing in the kernel allocates, so reference counting can go; it would cost more than a quiet block does.
OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "_nrt": False}
_INTERNAL: dict[str, Any] = OPTIONS | {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
inlined: Any = njit(forceinline=True, **_INTERNAL)
apart: Any = njit(**_INTERNAL)  # for large loops, which would take registers from their caller's
NONE, ONE = np.uint64(0), np.uint64(1)


def cached(*called: Path, **options: Any) -> Any:
    """Numba's cache watches a function's own file, but not this one or the others that it calls into."""
    checksum = zlib.crc32(b"".join(path.read_bytes() for path in (Path(__file__), *called)))

    def compiled(function: Any) -> Any:
        function.__qualname__ += f"_{checksum:08x}"  # which names its files in the cache
        return njit(cache=True, **options)(function)

    return compiled


@inlined
def at(array: np.ndarray, element: Any) -> Any:
    return pointer(array.ctypes.data, element)


def aligned(length: int, dtype: type) -> np.ndarray:
    """Zeros that start on a cache line and share none with other arrays."""
    memory = np.zeros(length * np.dtype(dtype).itemsize + 128, np.uint8)
    return memory[-memory.ctypes.data % 64 :][: len(memory) - 128].view(dtype)
