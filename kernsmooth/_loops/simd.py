"""Vectors of floats for the loops, which LLVM maps to the machine's own instructions.

Vectors take `+ - * /`, mixed with scalars, and comparisons, which give masks for `where`.
They hold float64, but for those from `load_singles`, whose arithmetic is in float32.
Loads and stores address a C-contiguous array by flat position, and honour bounds checking.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

intrinsic: Callable[..., Any] = extending.intrinsic  # whose results take other arguments
Vector = Any  # how compiled code annotates a vector

_DOUBLE, _SINGLE = ir.DoubleType(), ir.FloatType()
_INT32, _INT64 = ir.IntType(32), ir.IntType(64)
_AHEAD = 512  # rows: the loops read in bursts, which the processor's own prefetching misses
_FUSE = ("contract",)  # a * b + c may round once; NaN and the order of sums are respected
# 2**x between -1/2 and 1/2, highest power first: the interpolant at Chebyshev's points.
_EXP2_SERIES = (0.0096663685, 0.055921976, 0.24022349, 0.69312105, 1.0)


class _VectorType(types.Type):
    def __init__(self, lanes: int, element: ir.Type = _DOUBLE) -> None:
        self.lanes, self.element = lanes, element
        self.scalar = types.float32 if element == _SINGLE else types.float64
        self.llvm = ir.VectorType(element, lanes)
        super().__init__(name=f"Vector({lanes} x {element})")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _VectorType) -> None:
        super().__init__(manager, vector, vector.llvm)


def _splat(builder: Any, scalar: Any, lanes: int) -> Any:
    empty = ir.VectorType(scalar.type, lanes)(ir.Undefined)
    first = builder.insert_element(empty, scalar, _INT32(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(_INT32, lanes)(None))


def _call(builder: Any, name: str, *operands: Any) -> Any:
    kind = operands[0].type
    suffix = f"v{kind.count}{kind.element.intrinsic_name}"
    prototype = ir.FunctionType(kind, [operand.type for operand in operands])
    function = cgutils.get_or_insert_function(builder.module, prototype, f"llvm.{name}.{suffix}")
    return builder.call(function, operands)


def _lanewise(key: Any, arity: int, emit: Callable[..., Any], element: Any = None) -> Any:
    """Teach Numba `key` on vectors: `emit(builder, *operands)` gets scalars broadcast."""

    def result(*kinds: Any) -> Any:
        vectors = [kind for kind in kinds if isinstance(kind, _VectorType)]
        if not vectors:
            return None
        is_single = any(vector.element == _SINGLE for vector in vectors)
        return _VectorType(vectors[0].lanes, element or (_SINGLE if is_single else _DOUBLE))

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes, scalar = signature.return_type.lanes, signature.return_type.scalar
        operands = [
            value
            if isinstance(kind, _VectorType)
            else _splat(builder, context.cast(builder, value, kind, scalar), lanes)
            for value, kind in zip(values, signature.args, strict=True)
        ]
        return emit(builder, *operands)

    typers = [lambda a: result(a), lambda a, b: result(a, b), lambda a, b, c: result(a, b, c)]
    type_callable(key)(lambda context: typers[arity - 1])
    for first_vector in range(arity):
        kinds = [types.Number] * first_vector + [_VectorType]
        lower_builtin(key, *kinds, *[types.Any] * (arity - len(kinds)))(lower)
    return key


def _function(arity: int, emit: Callable[..., Any]) -> Any:
    return _lanewise(lambda *operands: None, arity, emit)


def _arithmetic(instruction: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, instruction)(a, b, flags=_FUSE)


def _comparison(symbol: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.fcmp_ordered(symbol, a, b)


def _choice(symbol: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(symbol, a, b), a, b)


def _exp(builder: Any, x: Any, degree: int = 11) -> Any:
    """exp(x) for x up to 709, to a relative 1e-14; zero where it would be subnormal."""
    kind, integers = x.type, ir.VectorType(_INT64, x.type.count)

    def constant(value: float) -> Any:
        return kind([value] * kind.count)

    # Adding 1.5 * 2**52 rounds to a whole number, and leaves its biased value in the low bits.
    rounder = constant(1.5 * 2**52 + 1023)
    biased = _call(builder, "fmuladd", x, constant(1 / math.log(2)), rounder)
    exponent, rest = builder.fsub(biased, rounder), x
    for part_of_log2 in (0.6931471803691238, 1.9082149292705877e-10):
        rest = _call(builder, "fmuladd", exponent, constant(-part_of_log2), rest)
    series = constant(1 / math.factorial(degree))
    for power in reversed(range(degree)):
        series = _call(builder, "fmuladd", series, rest, constant(1 / math.factorial(power)))
    bits = builder.shl(builder.bitcast(biased, integers), integers([52] * kind.count))
    value = builder.fmul(series, builder.bitcast(bits, kind))
    return builder.select(builder.fcmp_ordered(">", x, constant(-708.0)), value, constant(0.0))


def _single_exp2(builder: Any, x: Any) -> Any:
    """2**x in float32, for x below 127, to a relative 4e-6. It levels off at 2**-100."""
    kind, integers = x.type, ir.VectorType(_INT32, x.type.count)

    def constant(value: float) -> Any:
        return kind([value] * kind.count)

    x, rounder = _choice(">")(builder, x, constant(-100.0)), constant(1.5 * 2**23 + 127)
    biased = builder.fadd(x, rounder)
    rest, series = builder.fsub(x, builder.fsub(biased, rounder)), constant(_EXP2_SERIES[0])
    for term in _EXP2_SERIES[1:]:
        series = _call(builder, "fmuladd", series, rest, constant(term))
    bits = builder.shl(builder.bitcast(biased, integers), integers([23] * kind.count))
    return builder.fmul(series, builder.bitcast(bits, kind))


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _lanewise(getattr(operator, _name), 2, _arithmetic(_instruction))
    _lanewise(getattr(operator, f"i{_name}"), 2, _arithmetic(_instruction))
for _name, _symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">="}.items():
    _lanewise(getattr(operator, _name), 2, _comparison(_symbol), ir.IntType(1))
_lanewise(operator.neg, 1, lambda builder, a: builder.fneg(a))

exp = _function(1, _exp)
rough_exp = _function(1, lambda builder, a: _exp(builder, a, 5))  # to a relative 4e-6
single_exp2 = _function(1, _single_exp2)
sqrt = _function(1, lambda builder, a: _call(builder, "sqrt", a))
floor = _function(1, lambda builder, a: _call(builder, "floor", a))
# a * b + c, rounded once on every machine
fused = _function(3, lambda builder, *operands: _call(builder, "fma", *operands))
minimum = _function(2, _choice("<"))
maximum = _function(2, _choice(">"))
where = _function(3, lambda builder, mask, a, b: builder.select(mask, a, b))


def _folded(builder: Any, vector: Any, combine: Callable[..., Any], lanes: int) -> Any:
    while (half := vector.type.count // 2) >= lanes:
        picks = (ir.VectorType(_INT32, half)(list(range(s, s + half))) for s in (0, half))
        vector = combine(builder, *(builder.shuffle_vector(vector, vector, p) for p in picks))
    return vector


def _reduction(combine: Callable[..., Any]) -> Any:
    """Fold a vector to a scalar by halves."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.extract_element(_folded(builder, values[0], combine, 1), _INT32(0))

    return intrinsic(lambda typing, vector: (vector.scalar(vector), emit))


@intrinsic
def totals8(typing: Any, vector: Any) -> Any:
    """A longer vector, added up by halves to eight lanes."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _folded(builder, values[0], _arithmetic("fadd"), 8)

    return _VectorType(8)(vector), emit


total = _reduction(_arithmetic("fadd"))
smallest = _reduction(_choice("<"))
largest = _reduction(_choice(">"))


def address_of(context: Any, builder: Any, signature: Any, values: Any, count: Any) -> Any:
    """The pointer to `count` values of the first argument, from the position in the second."""
    array = context.make_array(signature.args[0])(context, builder, values[0])
    position = context.cast(builder, values[1], signature.args[1], types.int64)
    if context.enable_boundscheck:
        for end in (position, builder.add(position, builder.sub(count, _INT64(1)))):
            cgutils.do_boundscheck(context, builder, end, array.nitems)
    return builder.gep(array.data, [position])


def _prefetch(builder: Any, address: Any) -> None:
    """For reading, to be kept, as data."""
    operands = builder.bitcast(address, cgutils.voidptr_t), _INT32(0), _INT32(3), _INT32(1)
    prototype = ir.FunctionType(ir.VoidType(), [operand.type for operand in operands])
    builder.call(
        cgutils.get_or_insert_function(builder.module, prototype, "llvm.prefetch.p0"), operands
    )


def _is_flat(array: Any, vector: _VectorType) -> bool:
    return array.layout == "C" and array.dtype == vector.scalar


def _loader(lanes: int, element: ir.Type = _DOUBLE) -> Any:
    vector = _VectorType(lanes, element)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = address_of(context, builder, signature, values, _INT64(lanes))
        return builder.load(builder.bitcast(address, vector.llvm.as_pointer()), align=4)

    return intrinsic(
        lambda typing, array, at: (vector(array, at), emit) if _is_flat(array, vector) else None
    )


def _filler(lanes: int) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _splat(builder, values[0], lanes)

    return intrinsic(lambda typing, value: (_VectorType(lanes)(types.float64), emit))


load4, load8, load16 = _loader(4), _loader(8), _loader(16)
full4, full8, full16 = _filler(4), _filler(8), _filler(16)
load64, full64, load_singles = _loader(64), _filler(64), _loader(128, _SINGLE)


@intrinsic
def store(typing: Any, array: Any, at: Any, vector: Any) -> Any:
    """Write `vector` to `array` from the flat position `at`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = address_of(context, builder, signature, values, _INT64(vector.lanes))
        builder.store(values[2], builder.bitcast(address, vector.llvm.as_pointer()), align=8)

    is_fit = _is_flat(array, vector) and array.mutable
    return (types.none(array, at, vector), emit) if is_fit else None


@intrinsic
def store_whole(typing: Any, array: Any, at: Any, vector: Any) -> Any:
    """Like `store`, for whole numbers and an array of int64."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = address_of(context, builder, signature, values, _INT64(vector.lanes))
        whole = builder.fptosi(values[2], ir.VectorType(_INT64, vector.lanes))
        builder.store(whole, builder.bitcast(address, whole.type.as_pointer()), align=8)

    return types.none(array, at, vector), emit


@intrinsic
def load_column8(typing: Any, table: Any, row: Any, column: Any) -> Any:
    """`table[row : row + 8, column]` in any layout; past the end, the last row repeats."""
    vector = _VectorType(8)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        array = context.make_array(table)(context, builder, values[0])
        n_rows, stride = (builder.extract_value(part, 0) for part in (array.shape, array.strides))
        first = cgutils.get_item_pointer(
            context, builder, table, array, values[1:], boundscheck=context.enable_boundscheck
        )
        result = cgutils.alloca_once(builder, vector.llvm)
        _prefetch(builder, cgutils.pointer_add(builder, first, builder.mul(stride, _INT64(_AHEAD))))

        def load_each(offset_of: Callable[[Any], Any]) -> None:
            loaded = vector.llvm(ir.Undefined)
            for index in range(8):
                offset = builder.mul(offset_of(_INT64(index)), stride)
                value = builder.load(cgutils.pointer_add(builder, first, offset))
                loaded = builder.insert_element(loaded, value, _INT32(index))
            builder.store(loaded, result)

        last = builder.sub(builder.sub(n_rows, values[1]), _INT64(1))
        with builder.if_else(builder.icmp_signed("<", last, _INT64(7)), False) as (short, whole):
            with short:
                load_each(lambda i: builder.select(builder.icmp_signed("<", i, last), i, last))
            with whole, builder.if_else(builder.icmp_signed("==", stride, _INT64(8))) as layouts:
                with layouts[0]:
                    address = builder.bitcast(first, vector.llvm.as_pointer())
                    builder.store(builder.load(address, align=8), result)
                with layouts[1]:
                    load_each(lambda i: i)
        return builder.load(result)

    return vector(table, types.int64, types.int64), emit


@intrinsic
def lane(typing: Any, vector: Any, index: Any) -> Any:
    """One element of a vector."""
    signature = types.float64(vector, types.int64)
    return signature, lambda context, builder, _, values: builder.extract_element(*values)


@intrinsic
def bits(typing: Any, mask: Any) -> Any:
    """A mask as a whole number, whose lowest bit is the first lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.zext(builder.bitcast(values[0], ir.IntType(mask.lanes)), _INT64)

    return types.int64(mask), emit


@intrinsic
def gather8(typing: Any, array: Any, positions: Any, at: Any) -> Any:
    """`array[positions[at : at + 8]]`, for 1-D arrays."""
    vector = _VectorType(8)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        read = types.float64(array, positions, types.uint64)
        result = vector.llvm(ir.Undefined)
        for index in range(8):
            operands = *values[:2], builder.add(values[2], _INT64(index))
            value = context.compile_internal(builder, lambda a, p, i: a[p[i]], read, operands)
            result = builder.insert_element(result, value, _INT32(index))
        return result

    return vector(array, positions, types.int64), emit


@intrinsic
def prefetch(typing: Any, array: Any, at: Any) -> Any:
    """Ask for the cache line at the flat position `at`, which may lie past the end."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        data = context.make_array(array)(context, builder, values[0]).data
        _prefetch(builder, builder.gep(data, [context.cast(builder, values[1], at, types.int64)]))

    return types.none(array, at), emit
