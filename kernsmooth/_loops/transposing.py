"""Working out a few terms for eight rows at a time, then adding each row's terms as one vector."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from kernsmooth._loops.simd import address_of, intrinsic

_INT32, _INT64 = ir.IntType(32), ir.IntType(64)


def counted(count: int) -> tuple[int, ...]:
    """A number as a tuple of that length, so that a loop compiles for each."""
    return (0,) * count


@intrinsic
def products(typing: Any, w: Any, r: Any, s: Any, lanes: Any) -> Any:
    """w**a r**b s**k for each `counted` (a, b, n) in `lanes`, and each k below n.

    The last is repeated up to a multiple of eight.
    """
    count = sum(len(n) for _, _, n in lanes)
    result = types.UniTuple(w, count + -count % 8)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        terms = []
        for a, b, n in lanes:
            term = values[0]
            for factor in [values[0]] * (len(a) - 1) + [values[1]] * len(b):
                term = builder.fmul(term, factor)
            for _ in range(len(n)):
                terms.append(term)
                term = builder.fmul(term, values[2])
        return cgutils.pack_array(builder, terms + terms[-1:] * (-count % 8))

    return result(w, r, s, lanes), emit


def _transposed(builder: Any, vectors: list[Any]) -> list[Any]:
    """Four or eight vectors of eight as eight vectors, by swapping ever larger blocks."""

    def shuffled(first: Any, second: Any, picks: Any) -> Any:
        return builder.shuffle_vector(first, second, ir.VectorType(_INT32, len(picks))(list(picks)))

    size, count = 1, len(vectors)
    while size < count:
        lower = [i + (8 - size) * bool(i & size) for i in range(8)]
        vectors = [
            shuffled(vectors[i & ~size], vectors[i | size], [pick + (i & size) for pick in lower])
            for i in range(count)
        ]
        size *= 2
    return [
        shuffled(vector, vector, range(start, start + count))
        for start in range(0, 8, count)
        for vector in vectors
    ]


@intrinsic
def add_across(typing: Any, table: Any, places: Any, at: Any, terms: Any) -> Any:
    """Add lane i of each of the `terms` to the row `places[at + i]` of `table`, for each i."""
    width = min(len(terms), 8)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        vectors = cgutils.unpack_tuple(builder, values[3])
        groups = [_transposed(builder, vectors[i : i + 8]) for i in range(0, len(vectors), 8)]
        first = address_of(context, builder, types.none(places, at), values[1:], _INT64(8))
        for row, parts in enumerate(zip(*groups, strict=True)):
            start = builder.mul(builder.load(builder.gep(first, [_INT64(row)])), _INT64(len(terms)))
            for index, part in enumerate(parts):
                given = values[0], builder.add(start, _INT64(8 * index))
                address = address_of(context, builder, types.none(table, at), given, _INT64(width))
                address = builder.bitcast(address, part.type.as_pointer())
                builder.store(builder.fadd(builder.load(address, align=8), part), address, align=8)

    return types.none(table, places, at, terms), emit
