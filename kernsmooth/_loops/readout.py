"""Read-out: the spline through the filtered nodes, at any point."""

from kernsmooth._loops.jit import Floats, Integers, loop
from kernsmooth._loops.simd import full4, lane, load4, total
from kernsmooth._loops.tiles import WIDEST_PATCH, Scales, Slots, locate, spline_weights


@loop
def read_patches(
    points: Floats,
    scales: Scales,
    slots: Slots,
    keys: Integers,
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
    side = WIDEST_PATCH >> n_features
    for row in range(len(points)):
        tile, _, _, node, fractions = locate(points, row, scales, slots, keys)
        last = spline_weights(spline, fractions[0])
        middle = spline_weights(spline, fractions[1])
        outer = spline_weights(spline, fractions[2])
        value, moment = 0.0, len(sums)
        while moment > 0:
            moment -= 1
            if tile >= 0:
                first = (moment * patches.shape[1] + tile) * side**n_features + node
                block = full4(0.0)
                for i in range(4 if n_features > 2 else 1):
                    plane = load4(patches, first + i * side * side)
                    if n_features > 1:
                        plane *= lane(middle, 0)
                        for j in range(1, 4):
                            plane += load4(patches, first + (i * side + j) * side) * lane(middle, j)
                    block = block + plane * lane(outer, i) if n_features > 2 else plane
                value = total(block * last)
            sums[moment, row] = value
        if tile < 0 or value < floors[tile]:
            unsettled[n_unsettled] = row
            n_unsettled += 1
    return n_unsettled
