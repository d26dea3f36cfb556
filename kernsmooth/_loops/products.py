"""The Gaussian kernel on a regular grid, where it is a product of one factor for each axis."""

from kernsmooth._loops.direct import SCALE, measure
from kernsmooth._loops.jit import Floats, Integers, loop
from kernsmooth._loops.simd import exp, full16, load16, store

WIDTH = 64  # axes are padded to a multiple of this


@loop
def gaussian_factors(places: Floats, axis: Floats, metric: Floats, factors: Floats) -> None:
    """The kernel from each place at each point of the axis; `metric` has one column.

    `factors[item, strip, level, j]` is from `places[item, level]` at `axis[WIDTH * strip + j]`,
    so that each strip lies together in the cache.
    """
    n_items, n_strips, depth, _ = factors.shape
    for item in range(n_items):
        for level in range(depth):
            for vector in range(len(axis) // 16):
                u = (load16(axis, 16 * vector) - places[item, level]) * metric[SCALE, 0]
                at = ((item * n_strips + vector // 4) * depth + level) * WIDTH + 16 * (vector % 4)
                store(factors, at, exp(measure(u, metric, 0) * -0.5))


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
    width = WIDTH * factors.shape[1]
    for item in range(len(values)):
        for strip in range(width // WIDTH):
            first = (which[item] * width + WIDTH * strip) * depth
            for row in range(start, stop):
                at = (targets[item] * n_rows + row) * width + WIDTH * strip
                a = b = c = d = full16(0.0)
                for level in range(depth):
                    value, factor = values[item, level, row], first + level * WIDTH
                    a += load16(factors, factor) * value
                    b += load16(factors, factor + 16) * value
                    c += load16(factors, factor + 32) * value
                    d += load16(factors, factor + 48) * value
                store(out, at, load16(out, at) + a)
                store(out, at + 16, load16(out, at + 16) + b)
                store(out, at + 32, load16(out, at + 32) + c)
                store(out, at + 48, load16(out, at + 48) + d)
