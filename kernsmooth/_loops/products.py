"""The Gaussian kernel on a regular grid, where it is a product of one factor for each axis."""

from kernsmooth._loops.direct import SCALE, measure
from kernsmooth._loops.jit import Floats, Integers, loop
from kernsmooth._loops.simd import exp, full16, load16, store

WIDTH = 64  # axes are padded to a multiple of this


@loop
def gaussian_factors(places: Floats, axis: Floats, metric: Floats, factors: Floats) -> None:
    """`factors[i, j]` is the kernel from `places[i]` at `axis[j]`; `metric` has one column."""
    for row in range(len(places)):
        for vector in range(len(axis) // 16):
            u = (load16(axis, 16 * vector) - places[row]) * metric[SCALE, 0]
            store(factors, row * len(axis) + 16 * vector, exp(measure(u, metric, 0) * -0.5))


@loop
def add_products(
    values: Floats,
    factors: Floats,
    which: Integers,
    targets: Integers,
    start: int,
    stop: int,
    out: Floats,
) -> None:
    """`out[targets[t], start:stop] += values[t].T[start:stop] @ factors[which[t]]`, for each t."""
    _, depth, n_rows = values.shape
    width = factors.shape[2]
    for item in range(len(values)):
        for strip in range(width // WIDTH):
            first = which[item] * depth * width + WIDTH * strip
            for row in range(start, stop):
                at = (targets[item] * n_rows + row) * width + WIDTH * strip
                a = b = c = d = full16(0.0)
                for level in range(depth):
                    value, factor = values[item, level, row], first + level * width
                    a += load16(factors, factor) * value
                    b += load16(factors, factor + 16) * value
                    c += load16(factors, factor + 32) * value
                    d += load16(factors, factor + 48) * value
                store(out, at, load16(out, at) + a)
                store(out, at + 16, load16(out, at + 16) + b)
                store(out, at + 32, load16(out, at + 32) + c)
                store(out, at + 48, load16(out, at + 48) + d)
