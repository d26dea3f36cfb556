"""Read-out: the spline through the filtered nodes, at any point."""

import numpy as np

from kernsmooth._loops.jit import Floats, Integers, loop, step
from kernsmooth._loops.powers import Expansion, raised
from kernsmooth._loops.simd import Vector, full4, full8, lane, load4, load8, store, total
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


@step
def _gather(patches: Floats, first: int, n_features: int, along: tuple[Vector, ...]) -> float:
    """The nodes from a flat position, times the outer product of the weights along each axis."""
    side, block = WIDEST_PATCH >> n_features, full4(0.0)
    for i in range(4 if n_features > 2 else 1):
        plane = load4(patches, first + i * side * side)
        if n_features > 1:
            plane *= lane(along[1], 0)
            for j in range(1, 4):
                plane += load4(patches, first + (i * side + j) * side) * lane(along[1], j)
        block = block + plane * lane(along[0], i) if n_features > 2 else plane
    return total(block * along[2])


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
    anchors: Floats | None,
    basis: Floats,
    positions: Floats,
) -> int:
    """Write `sums[moment, row]` from `patches[moment, tile]`, or zero where there is no tile.

    Lists those rows, and the ones whose first sum is below their tile's floor; counts them. With
    `anchors`, also writes `positions[:, row]`: `basis` times the offset to the tile's anchor.
    """
    n_features, n_unsettled, cubics = len(scales), 0, spline_rows(spline)
    patch = (WIDEST_PATCH >> n_features) ** n_features
    for start in range(0, len(points), BLOCK):
        count, _, _ = locate_block(points, start, scales, finder, len(finder.keys), full8(0.0))
        for row in range(count):
            first, query = finder.whole[FIRST + row], np.uint64(start + row)
            if first >= 0:
                along = spline_weights(cubics, finder.real, n_features, row)
                sums[0, query] = weight = _gather(patches, first, n_features, along)
                moment = 1
                while moment < len(sums):
                    at = first + moment * patches.shape[1] * patch
                    sums[np.uint64(moment), query] = _gather(patches, at, n_features, along)
                    moment += 1
                if anchors is not None:
                    tile = np.uint64(first // patch)
                    for axis in range(n_features):
                        position = 0.0
                        for other in range(n_features):
                            offset = anchors[tile, other] - points[query, other]
                            position += basis[axis, other] * offset
                        positions[axis, query] = position
                if weight >= floors[first // patch]:
                    continue
            else:
                for moment in range(len(sums)):
                    sums[moment, query] = 0.0
                for axis in range(len(positions)):
                    positions[axis, query] = 0.0
            unsettled[n_unsettled] = query
            n_unsettled += 1
    return n_unsettled


@loop
def centre_sums(
    sums: Floats, positions: Floats, expansion: Expansion, units: Floats, bins: Floats
) -> None:
    """Move `sums[moment, query]` from the anchors to the queries, and scale them by `units`.

    The anchors' `positions`, in bins, become levers. The queries come in whole vectors.
    """
    (spans, terms), length = expansion, sums.shape[1]
    for query in range(0, length, 8):
        for span in range(len(spans)):
            moved = full8(0.0)
            for term in range(spans[span, 1], spans[span, 2]):
                part = load8(sums, terms[term, 0] * length + query) * terms[term, 1]
                for axis in range(len(positions)):
                    position = load8(positions, axis * length + query)
                    part = raised(part, position, terms[term, 2 + axis])
                moved += part
            store(sums, spans[span, 0] * length + query, moved * units[spans[span, 0]])
        for axis in range(len(positions)):
            lever = load8(positions, axis * length + query) / bins[axis]
            store(positions, axis * length + query, lever * lever * load8(sums, query))
