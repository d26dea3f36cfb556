"""Second moments of cubic patches of nodes, under a kernel that is a product of three factors.

A point is known by its code: its ranks among each feature's distinct values, as digits.
"""

from kernsmooth._loops.jit import Floats, Integers, loop, step
from kernsmooth._loops.simd import Vector, full16, load16, store, total

SIDE = 16  # nodes along a patch's edge, which fill one vector


@step
def _first_from(codes: Integers, code: int, start: int) -> int:
    stop = len(codes)
    while start < stop:
        middle = (start + stop) // 2
        if codes[middle] < code:
            start = middle + 1
        else:
            stop = middle
    return start


@step
def _contracted(factors: Floats, at: int, values: Floats, first: int, stride: int) -> Vector:
    sums = full16(0.0)
    for node in range(SIDE):
        sums += load16(values, first + node * stride) * factors[at + node]
    return sums


@loop
def add_patches(
    nodes: Floats,
    reaches: Integers,
    factors: Floats,
    codes: Integers,
    counts: Integers,
    plane: Floats,
    out: Floats,
) -> None:
    """Add to `out[point]` the sums of 1, x, y, z, xx, xy, xz, yy, yz and zz; codes ascend.

    `reaches[tile, feature]` holds the first rank that the tile reaches, the one after the last,
    and what to add to a rank for its entry in `factors`: three powers times `SIDE` nodes.
    """
    area, size = SIDE * SIDE, 3 * SIDE
    for tile in range(len(reaches)):
        reach, point = reaches[tile], 0
        for a in range(reach[0, 0], reach[0, 1]):
            has_plane = False
            for b in range(reach[1, 0], reach[1, 1]):
                line = (a * counts[1] + b) * counts[2]
                point = _first_from(codes, line + reach[2, 0], point)
                if point == len(codes) or codes[point] >= line + reach[2, 1]:
                    continue
                for row in range(0 if has_plane else size):
                    at = (reach[0, 2] + a) * size + row // SIDE * SIDE
                    first = (tile * area + row % SIDE) * SIDE
                    store(plane, row * SIDE, _contracted(factors, at, nodes, first, area))
                has_plane, at = True, (reach[1, 2] + b) * size
                one = _contracted(factors, at, plane, 0, SIDE)
                x = _contracted(factors, at, plane, area, SIDE)
                xx = _contracted(factors, at, plane, 2 * area, SIDE)
                y = _contracted(factors, at + SIDE, plane, 0, SIDE)
                xy = _contracted(factors, at + SIDE, plane, area, SIDE)
                yy = _contracted(factors, at + 2 * SIDE, plane, 0, SIDE)
                while point < len(codes) and codes[point] < line + reach[2, 1]:
                    at, sums = (reach[2, 2] + codes[point] - line) * size, out[point]
                    plain, z = load16(factors, at), load16(factors, at + SIDE)
                    sums[0] += total(one * plain)
                    sums[1] += total(x * plain)
                    sums[2] += total(y * plain)
                    sums[3] += total(one * z)
                    sums[4] += total(xx * plain)
                    sums[5] += total(xy * plain)
                    sums[6] += total(x * z)
                    sums[7] += total(yy * plain)
                    sums[8] += total(y * z)
                    sums[9] += total(one * load16(factors, at + 2 * SIDE))
                    point += 1
