"""Finding rows' tiles, their cells there, and their spline weights.

The lattice has a node at every whole `x * scale`, and is cut into cubic tiles of cells. A tile's
patch holds all the nodes that its cells touch, so neighbouring patches overlap by three nodes.
`scales` is a tuple so that each number of features compiles to its own unrolled code.

Rows go through in blocks, a stage at a time: one loop that does it all is several times slower,
since each row is then one long chain of dependent steps.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernsmooth._loops.jit import Floats, Integers, loop, step
from kernsmooth._loops.simd import (
    Vector,
    floor,
    full8,
    fused,
    load4,
    load_column8,
    maximum,
    minimum,
    store,
    store_whole,
)

Scales = tuple[float, ...]

OVERLAP = 3
WIDEST_PATCH = 128  # halved for each feature: 64, 32 x 32 and 16 x 16 x 16 nodes
FARTHEST_CELL = 2.0**48  # beyond it float64 cannot tell places in a cell apart
BLOCK = 256
NOWHERE = -(2**60)
# Where the parts of a block start in `Finder.whole`: each row's first node among all the patches,
# negative without a tile; the list of those strays; each row's entry in the directory.
FIRST, STRAY, _ENTRY, WHOLE_SIZE = range(0, 4 * BLOCK, BLOCK)
# In `Finder.real`, three parts each: rows' places in their cells; their keys; the caller's own.
FRACTION, KEY, SPARE, _CORNER = range(0, 12 * BLOCK, 3 * BLOCK)
REAL_SIZE = _CORNER + 3  # the cube's least key comes last
_GOLDEN = 0x9E3779B97F4A7C15


class Finder(NamedTuple):
    """How to find tiles by their keys, and room to do it for one block of rows."""

    keys: Integers  # (n_tiles, n_features)
    slots: NDArray[np.int32]  # a hash table of tile numbers plus one; 0 is a free slot
    # A dense table is quicker. It learns the first node of each tile's patch, in place of NOWHERE,
    # for the keys in a cube around the point `centre`. Its border stands for all outside.
    directory: Integers
    size: int  # of the cube
    centre: Floats
    # Rows of BLOCK values. Few arrays leave the inner loops' pointers in registers.
    whole: Integers
    real: Floats


@step
def search(finder: Finder, row: int, n_features: int, n_tiles: int) -> int:
    """The tile of a row of the block, or -1. A new tile is number `n_tiles`, if there is room."""
    keys, slots, real, mixed = finder.keys, finder.slots, finder.real, np.uint64(0)
    for axis in range(n_features):
        key = real[KEY + axis * BLOCK + row]
        if not abs(key) < FARTHEST_CELL / ((WIDEST_PATCH >> n_features) - OVERLAP):  # NaN too
            return -1
        mixed = (mixed + np.uint64(np.int64(key))) * np.uint64(_GOLDEN)
    slot = (mixed >> np.uint64(32)) * np.uint64(len(slots)) >> np.uint64(32)
    while slots[slot] > 0:
        tile, differences = slots[slot] - 1, 0
        for axis in range(n_features):
            differences |= keys[np.uint64(tile), axis] ^ np.int64(real[KEY + axis * BLOCK + row])
        if differences == 0:
            return tile
        slot = (slot + np.uint64(1)) & np.uint64(len(slots) - 1)
    if n_tiles >= len(keys):
        return -1
    slots[slot] = n_tiles + 1
    for axis in range(n_features):
        keys[n_tiles, axis] = real[KEY + axis * BLOCK + row]
    return n_tiles


@step
def locate_block(
    points: Floats, start: int, scales: Scales, finder: Finder, n_tiles: int, offsets: Vector
) -> tuple[int, int, int]:
    """Fill FIRST, STRAY and FRACTION for the rows from `start`; count rows, strays and tiles.

    Each eight rows' first nodes are moved by `offsets`.
    """
    n_features, whole, real, size = len(scales), finder.whole, finder.real, finder.size
    side = WIDEST_PATCH >> n_features
    count = len(points) - start if len(points) - start < BLOCK else BLOCK
    for axis in range(n_features):
        middle = finder.centre[axis] * scales[axis] * (1 / (side - OVERLAP))
        real[_CORNER + axis] = np.floor(middle - size / 2)
    for vector in range((count + 7) >> 3):
        row, node, entry = 8 * vector, full8(0.0), full8(0.0)
        for axis in range(n_features):
            values = load_column8(points, start + row, axis)
            cell = floor(values * scales[axis])
            # One rounding keeps the place in the cell exact, however large the offset.
            store(real, FRACTION + axis * BLOCK + row, fused(values, scales[axis], -cell))
            key = floor((cell + 0.5) * (1 / (side - OVERLAP)))
            store(real, KEY + axis * BLOCK + row, key)
            node = node * side + (cell - key * (side - OVERLAP))
            place = minimum(maximum(key - real[_CORNER + axis], 0.0), size - 1)
            entry = entry * size + place if axis else place
        store_whole(whole, FIRST + row, minimum(maximum(node, 0.0), side**n_features) + offsets)
        store_whole(whole, _ENTRY + row, entry)
    n_unlisted, directory = np.uint64(0), finder.directory
    for row in range(count):
        first = whole[FIRST + row] + directory[np.uint64(whole[_ENTRY + row])]
        whole[FIRST + row] = first
        if first < 0:
            whole[np.uint64(STRAY) + n_unlisted] = row
            n_unlisted += np.uint64(1)
    n_strays = 0
    for index in range(np.int64(n_unlisted)):
        row = whole[STRAY + index] & (BLOCK - 1)
        tile = search(finder, row, n_features, n_tiles)
        n_tiles += tile == n_tiles
        if tile >= 0:
            whole[FIRST + row] += tile * side**n_features - NOWHERE
            is_inside = True
            for axis in range(n_features):
                is_inside &= 0 < real[KEY + axis * BLOCK + row] - real[_CORNER + axis] < size - 1
            if is_inside:
                directory[whole[_ENTRY + row]] = tile * side**n_features
        else:
            whole[STRAY + n_strays] = row
            n_strays += 1
    return count, n_strays, n_tiles


@step
def list_strays(finder: Finder, start: int, n_strays: int, missed: Integers, n_missed: int) -> int:
    """Append the block's rows that have no tile to `missed`, and return its new length."""
    for stray in range(n_strays):
        missed[np.uint64(n_missed + stray)] = start + finder.whole[STRAY + stray]
    return n_missed + n_strays


@step
def spline_rows(spline: Floats) -> tuple[Vector, ...]:
    """A (4, 4) table of cubics, held in registers."""
    return load4(spline, 0), load4(spline, 4), load4(spline, 8), load4(spline, 12)


@step
def _cubics_at(rows: tuple[Vector, ...], t: float) -> Vector:
    return maximum(((rows[3] * t + rows[2]) * t + rows[1]) * t + rows[0], 0.0)


@step
def spline_weights(
    rows: tuple[Vector, ...], real: Floats, n_features: int, row: int
) -> tuple[Vector, ...]:
    """The weights of the four nodes around a row's cell, along the outer, middle and last axes.

    One feature has only a last axis, and two have no outer one.
    """
    outer, last = FRACTION + row, FRACTION + (n_features - 1) * BLOCK + row
    middle = FRACTION + n_features // 3 * BLOCK + row
    return (
        _cubics_at(rows, real[outer]),
        _cubics_at(rows, real[middle]),
        _cubics_at(rows, real[last]),
    )


@loop
def number_tiles(
    points: Floats, scales: Scales, finder: Finder, n_tiles: int, tiles: Integers
) -> int:
    """Write each row's tile or -1 to `tiles`, adding tiles while there is room; count them."""
    patch = (WIDEST_PATCH >> len(scales)) ** len(scales)
    for start in range(0, len(points), BLOCK):
        count, _, n_tiles = locate_block(points, start, scales, finder, n_tiles, full8(0.0))
        for row in range(count):
            first = finder.whole[FIRST + row]
            tiles[np.uint64(start + row)] = first // patch if first >= 0 else -1
    return n_tiles
