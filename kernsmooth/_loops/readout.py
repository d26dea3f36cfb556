"""Read-out: the spline through the filtered nodes, at any point."""

import numpy as np

from kernsmooth._loops.jit import Floats, Integers, loop
from kernsmooth._loops.simd import full4, full8, lane, load4, total
from kernsmooth._loops.tiles import (
    BLOCK,
    FIRST,
    WIDEST_PATCH,
    Finder,
    Scales,
    locate_block,
    spline_rows,
    spline_weights,
)


@loop
def read_patches(
    points: Floats,
    scales: Scales,
    finder: Finder,
    spline: Floats,
    patches: Floats,
    floors: Floats,
    sums: Floats,
    unsettled: Integers,
) -> int:
    """Write `sums[moment, row]` from `patches[moment, tile]`, or zero where there is no tile.

    Lists those rows, and the ones whose first sum is below their tile's floor; counts them.
    """
    n_features, n_unsettled = len(scales), 0
    side, cubics, real = WIDEST_PATCH >> n_features, spline_rows(spline), finder.real
    for start in range(0, len(points), BLOCK):
        count, _, _ = locate_block(points, start, scales, finder, len(finder.keys), full8(0.0))
        for moment in range(len(sums)):
            for row in range(count):
                node, value = finder.whole[FIRST + row], 0.0
                if node >= 0:
                    first = moment * patches.shape[1] * side**n_features + node
                    outer = spline_weights(cubics, real, 0, row)
                    middle = spline_weights(cubics, real, n_features // 3, row)
                    block = full4(0.0)
                    for i in range(4 if n_features > 2 else 1):
                        plane = load4(patches, first + i * side * side)
                        if n_features > 1:
                            plane *= lane(middle, 0)
                            for j in range(1, 4):
                                line = load4(patches, first + (i * side + j) * side)
                                plane += line * lane(middle, j)
                        block = block + plane * lane(outer, i) if n_features > 2 else plane
                    value = total(block * spline_weights(cubics, real, n_features - 1, row))
                sums[moment, np.uint64(start + row)] = value
                if moment == 0 and (node < 0 or value < floors[node // side**n_features]):
                    unsettled[n_unsettled] = start + row
                    n_unsettled += 1
    return n_unsettled
