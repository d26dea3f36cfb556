"""Binning: D_b(k_b * mu_n) in Pham's equation 2.4."""

import numpy as np

from kernsmooth._loops.jit import Floats, Integers, loop, step
from kernsmooth._loops.simd import Vector, full8, lane, load4, load8, load_column8, store
from kernsmooth._loops.tiles import (
    BLOCK,
    FIRST,
    SPARE,
    WIDEST_PATCH,
    Finder,
    Scales,
    list_strays,
    locate_block,
    spline_rows,
    spline_weights,
)

# Where the parts of `bin_layers`' scratch start, in rows of BLOCK values.
_WEIGHTS, _POSITIONS, LAYERS = 0, 12, 15


@step
def _spread(
    nodes: Floats, first: int, n_features: int, along: tuple[Vector, ...], by: float
) -> None:
    """Add `by` times the outer product of the weights along each axis, from a flat position."""
    side = WIDEST_PATCH >> n_features
    for i in range(4 if n_features > 2 else 1):
        plane = along[2] * (by * lane(along[0], i) if n_features > 2 else by)
        for j in range(4 if n_features > 1 else 1):
            line = plane * lane(along[1], j) if n_features > 1 else plane
            position = first + (i * side + j) * side
            store(nodes, position, load4(nodes, position) + line)


@loop
def bin_weights(
    points: Floats,
    scales: Scales,
    finder: Finder,
    spline: Floats,
    weights: Floats,
    nodes: Floats,
    start: int,
    missed: Integers,
) -> tuple[int, int]:
    """Add rows to the patches `nodes[tile]`, and list those that have no tile.

    `weights` is a column, or empty for ones. Stops when `missed` is full; returns the row to
    start again from, and the count missed.
    """
    n_features, n_missed, cubics = len(scales), 0, spline_rows(spline)
    whole, real = finder.whole, finder.real
    while start < len(points) and n_missed + BLOCK <= len(missed):
        count, n_strays, _ = locate_block(
            points, start, scales, finder, len(finder.keys), full8(0.0)
        )
        n_missed = list_strays(finder, start, n_strays, missed, n_missed)
        for vector in range((count + 7) >> 3):
            row = 8 * vector
            weight = load_column8(weights, start + row, 0) if len(weights) else full8(1.0)
            store(real, SPARE + row, weight)
        for row in range(count):
            first = whole[FIRST + row]
            if first >= 0:
                along = spline_weights(cubics, real, n_features, row)
                _spread(nodes, first, n_features, along, real[SPARE + row])
        start += BLOCK
    return start, n_missed


@loop
def bin_layers(
    points: Floats,
    scales: Scales,
    finder: Finder,
    spline: Floats,
    values: Floats,
    anchors: Floats,
    basis: Floats,
    factors: Integers,
    nodes: Floats,
    scratch: Floats,
) -> None:
    """Add rows, each of which has a tile, to `nodes[layer, tile]`.

    The first layers get `values[:, row]`. Each later one gets an earlier layer's value times a
    coordinate of `basis @ (row - anchor)`, as `factors` lists them. A block goes through a layer
    at a time, so one patch stays in cache if the rows come tile by tile.
    """
    n_features, cubics, whole = len(scales), spline_rows(spline), finder.whole
    patch = (WIDEST_PATCH >> n_features) ** n_features
    for start in range(0, len(points), BLOCK):
        count, _, _ = locate_block(points, start, scales, finder, len(finder.keys), full8(0.0))
        for row in range(count):
            along = spline_weights(cubics, finder.real, n_features, row)
            for axis in range(3 - n_features, 3):
                store(scratch, _WEIGHTS + 12 * row + 4 * axis, along[axis])
            tile, place = np.uint64(whole[FIRST + row] // patch), np.uint64(start + row)
            for axis in range(n_features):
                position = 0.0
                for other in range(n_features):
                    position += basis[axis, other] * (points[place, other] - anchors[tile, other])
                scratch[_POSITIONS + axis, row] = position
        for layer in range(len(nodes)):
            own, offset = (LAYERS + layer) * BLOCK, layer * nodes.shape[1] * patch
            for row in range(0, count, 8):
                if layer < values.shape[1]:
                    value = load_column8(values, start + row, layer)
                else:
                    lower = (LAYERS + factors[layer - values.shape[1], 0]) * BLOCK
                    position = (_POSITIONS + factors[layer - values.shape[1], 1]) * BLOCK
                    value = load8(scratch, lower + row) * load8(scratch, position + row)
                store(scratch, own + row, value)
            for row in range(count):
                at = _WEIGHTS + 12 * row
                along = load4(scratch, at), load4(scratch, at + 4), load4(scratch, at + 8)
                by = scratch[np.uint64(LAYERS + layer), row]
                _spread(nodes, whole[FIRST + row] + offset, n_features, along, by)


@loop
def group_rows(tiles: Integers, ends: Integers, order: Integers) -> None:
    """A counting sort by tile, with -1 first. `ends` holds where each group starts, then ends."""
    for row in range(len(tiles)):
        group = np.uint64(tiles[row] + 1)
        order[np.uint64(ends[group])] = row
        ends[group] += 1
