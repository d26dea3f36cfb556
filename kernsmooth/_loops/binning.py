"""Binning: D_b(k_b * mu_n) in Pham's equation 2.4."""

import numpy as np

from kernsmooth._loops.jit import Floats, Integers, loop, step
from kernsmooth._loops.simd import Vector, full8, lane, load4, load8, load_column8, store
from kernsmooth._loops.tiles import (
    BLOCK,
    FIRST,
    SPARE,
    STRAY,
    WIDEST_PATCH,
    Finder,
    Scales,
    locate_block,
    spline_rows,
    spline_weights,
)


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
def bin_rows(
    points: Floats,
    scales: Scales,
    finder: Finder,
    spline: Floats,
    weights: Floats | None,
    responses: Floats | None,
    line: Floats,
    nodes: Floats,
    start: int,
    missed: Integers,
) -> tuple[int, int]:
    """Add rows to the patches `nodes[copy, channel, tile]`, and list those that have no tile.

    Rows take the 2**k copies in turn: in sorted or tied data, each add would otherwise wait for
    the last. `weights` and `responses` are columns; empty weights are ones. The channels are w,
    and with responses w r, w r**2 and, given weights, w**2. r is the residual from `line`: its
    level, then any slopes and their centre. Stops when `missed` is full; returns the row to start
    again from, and the count missed.
    """
    n_features, n_missed, cubics = len(scales), 0, spline_rows(spline)
    whole, real, channel = finder.whole, finder.real, nodes.shape[2] * nodes.shape[3]
    for lane_index in range(8):
        real[lane_index] = (lane_index & (len(nodes) - 1)) * nodes.shape[1] * channel
    copies = load8(real, 0)
    while start < len(points) and n_missed + BLOCK <= len(missed):
        count, n_strays, _ = locate_block(points, start, scales, finder, len(finder.keys), copies)
        for stray in range(n_strays):
            missed[np.uint64(n_missed + stray)] = start + whole[STRAY + stray]
        n_missed += n_strays
        for vector in range((count + 7) >> 3):
            row, weight = 8 * vector, full8(1.0)
            if weights is not None:
                weight = load_column8(weights, start + row, 0) if len(weights) else weight
                store(real, SPARE + row, weight)
            if responses is not None:
                residual = load_column8(responses, start + row, 0) - line[0]
                for axis in range(n_features if len(line) > 1 else 0):
                    offset = load_column8(points, start + row, axis) - line[1 + n_features + axis]
                    residual -= offset * line[1 + axis]
                store(real, SPARE + BLOCK + row, weight * residual)
                store(real, SPARE + 2 * BLOCK + row, weight * residual * residual)
        for row in range(count):
            first = whole[FIRST + row]
            if first < 0:
                continue
            along = spline_weights(cubics, real, n_features, row)
            _spread(nodes, first, n_features, along, 1.0 if weights is None else real[SPARE + row])
            if responses is not None:
                _spread(nodes, first + channel, n_features, along, real[SPARE + BLOCK + row])
                _spread(
                    nodes, first + 2 * channel, n_features, along, real[SPARE + 2 * BLOCK + row]
                )
                if weights is not None:
                    _spread(nodes, first + 3 * channel, n_features, along, real[SPARE + row] ** 2)
        start += BLOCK
    return start, n_missed
