"""Finding a row's tile, its cell there, and its spline weights.

The lattice has a node at every whole `x * scale`, and is cut into cubic tiles of cells. A tile's
patch holds all the nodes that its cells touch, so neighbouring patches overlap by three nodes.
`scales` is a tuple so that each number of features compiles to its own unrolled code.
"""

import numpy as np
from numpy.typing import NDArray

from kernsmooth._loops.jit import Floats, Integers, loop, step
from kernsmooth._loops.simd import Vector, fused, load4, maximum

Scales = tuple[float, ...]
Slots = NDArray[np.int32]  # a hash table of tile numbers plus one; 0 is a free slot

OVERLAP = 3
WIDEST_PATCH = 128  # halved for each feature: 64, 32 x 32 and 16 x 16 x 16 nodes
FARTHEST_CELL = 2.0**48  # beyond it float64 cannot tell places in a cell apart
_KEY_BIAS = 2**46  # makes cells positive, since unsigned division is faster
_GOLDEN = 0x9E3779B97F4A7C15


@step
def locate(
    points: Floats, row: int, scales: Scales, slots: Slots, keys: Integers
) -> tuple[int, int, tuple[int, int, int], int, tuple[float, float, float]]:
    """The row's tile or -1, its slot or -1, its key, its first node, and its place in the cell.

    A row that is too far out, or not finite, has no slot. The two triples run from the last
    feature to the first.
    """
    side = WIDEST_PATCH >> len(scales)
    n_cells = np.uint64(side - OVERLAP)
    key, fractions, node, mixed = (0, 0, 0), (0.0, 0.0, 0.0), 0, np.uint64(0)
    for axis in range(len(scales)):
        value = points[np.uint64(row), axis]
        cell = np.floor(value * scales[axis])
        if not abs(cell) < FARTHEST_CELL:
            return -1, -1, key, node, fractions
        biased = np.uint64(np.int64(cell) + _KEY_BIAS * (side - OVERLAP))
        index = biased // n_cells
        key = (np.int64(index) - _KEY_BIAS, key[0], key[1])
        # One rounding keeps the place in the cell exact, however large the offset.
        fractions = (fused(value, scales[axis], -cell), fractions[0], fractions[1])
        node = node * side + np.int64(biased - index * n_cells)
        mixed = (mixed + index) * np.uint64(_GOLDEN)
    last_slot = np.uint64(len(slots) - 1)
    slot = (mixed >> np.uint64(36)) & last_slot
    while True:
        tile = slots[slot] - 1
        found = True
        if tile >= 0:
            for axis in range(len(scales)):
                found &= keys[np.uint64(tile), axis] == key[len(scales) - 1 - axis]
        if found:
            return tile, np.int64(slot), key, node, fractions
        slot = (slot + np.uint64(1)) & last_slot


@step
def spline_weights(spline: Floats, fraction: float) -> Vector:
    """The weights of the four nodes around a cell, from a (4, 4) table of cubics."""
    weights = load4(spline, 12) * fraction + load4(spline, 8)
    return maximum((weights * fraction + load4(spline, 4)) * fraction + load4(spline, 0), 0.0)


@loop
def number_tiles(
    points: Floats, scales: Scales, slots: Slots, keys: Integers, n_tiles: int, tiles: Integers
) -> int:
    """Write each row's tile to `tiles`, adding new tiles while `keys` has room; count them."""
    for row in range(len(points)):
        tile, slot, key, _, _ = locate(points, row, scales, slots, keys)
        if tile < 0 and slot >= 0 and n_tiles < len(keys):
            tile = n_tiles
            n_tiles += 1
            slots[slot] = n_tiles
            for axis in range(len(scales)):
                keys[tile, axis] = key[len(scales) - 1 - axis]
        tiles[row] = tile
    return n_tiles
