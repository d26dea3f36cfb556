"""Kernel sums over pooled cells, for eight neighbouring queries at a time.

The Newton weights of a local likelihood depend on the query, so no convolution can give its sums.
"""

import math
from typing import NamedTuple

from kernsmooth._loops.jit import Floats, Integers, loop, step
from kernsmooth._loops.profiles import EXPONENTIAL, compact_profile
from kernsmooth._loops.simd import (
    Vector,
    exp,
    full8,
    load8,
    maximum,
    minimum,
    smallest,
    sqrt,
    store,
    where,
)

LANES = 8
BLOCK = 16  # cells that share a bounding box
IDENTITY, LOGIT, LOG = range(3)
# With a link, the channels that are summed. m is the model's mean, v its variance, b its cumulant.
CURVATURE, MEAN, CUMULANT, SQUARED_CURVATURE, SQUARED_ERROR = range(5)
N_LINKED_CHANNELS = 5  # k w v, k w m, k w b, k**2 w**2 v, k**2 w**2 (y - m)**2
_LARGEST_PREDICTOR = 300.0  # twice this still has an exponential


class Reach(NamedTuple):
    """The cells, in slabs along their first feature, and the kernel."""

    points: Floats  # (n_cells, n_features)
    channels: Floats  # (n_cells, n_channels); with a link: w, w y, w y**2, w**2
    boxes: Floats  # (n_blocks, 2, n_features)
    fronts: Floats  # (2, n_blocks): the least first feature from each on, the greatest up to it
    scales: Floats  # one over the bandwidth
    kernel: int
    depth: float  # a cell counts unless it weighs exp(-depth) of the nearest one


class Recipe(NamedTuple):
    """Each sum is of a channel times a monomial, and each monomial an earlier one times an axis."""

    monomials: Integers  # (n_monomials, 2); the polynomial's own terms come first
    sums: Integers  # (n_sums, 2)


@step
def _get(table: Floats, row: int, column: int = 0) -> Vector:
    return load8(table, row * table.shape[1] + column)


@step
def _set(table: Floats, row: int, value: Vector) -> None:
    store(table, row * LANES, value)


@step
def _offset(reach: Reach, cell: int, queries: Floats, query: int, axis: int) -> Vector:
    return (reach.points[cell, axis] - _get(queries, axis, query)) * reach.scales[axis]


@step
def _squared_distance(reach: Reach, cell: int, queries: Floats, query: int) -> Vector:
    squared = full8(0.0)
    for axis in range(len(queries)):
        offset = _offset(reach, cell, queries, query, axis)
        squared += offset * offset
    return minimum(squared, 1e300)


@step
def _squared_gap(reach: Reach, block: int, queries: Floats, query: int) -> Vector:
    squared = full8(0.0)
    for axis in range(len(queries)):
        place = _get(queries, axis, query)
        gap = maximum(reach.boxes[block, 0, axis] - place, place - reach.boxes[block, 1, axis])
        gap = maximum(gap, 0.0) * reach.scales[axis]
        squared += gap * gap
    return minimum(squared, 1e300)


@step
def _cells_of(reach: Reach, block: int) -> range:
    return range(BLOCK * block, min(BLOCK * (block + 1), len(reach.points)))


@step
def _limit(reach: Reach, nearest: Vector) -> Vector:
    """The squared distance at which a window ends. An empty compact one becomes Gaussian."""
    nearest = nearest * (1 + 1e-14)
    if reach.kernel == EXPONENTIAL:
        return nearest + reach.depth * (2.0 * sqrt(nearest) + reach.depth)
    is_reached = nearest < (1.0 if reach.kernel > EXPONENTIAL else 0.0)
    return where(is_reached, 1.0, nearest + 2 * reach.depth)


@step
def _weight(reach: Reach, squared: Vector, nearest: Vector) -> Vector:
    """A kernel that never vanishes is scaled to 1 at the nearest cell, and so cannot underflow."""
    if reach.kernel == EXPONENTIAL:
        excess = sqrt(squared) * (1 - 1e-15) - sqrt(nearest)
    else:
        excess = 0.5 * (squared * (1 - 1e-15) - nearest)
    weight = exp(-maximum(excess, 0.0))
    if reach.kernel > EXPONENTIAL:
        return where(nearest < 1.0, compact_profile(reach.kernel, squared), weight)
    return weight


@step
def _link(reach: Reach, cell: int, link: int, eta: Vector, weight: Vector, out: Floats) -> None:
    eta = maximum(minimum(eta, _LARGEST_PREDICTOR), -_LARGEST_PREDICTOR)
    if link == LOG:
        mean = variance = cumulant = exp(eta)
    else:
        odds = exp(minimum(eta, -eta))
        larger = 1.0 / (1.0 + odds)
        mean, variance = where(eta < 0.0, odds, 1.0) * larger, odds * larger * larger
        ratio, series = odds / (2.0 + odds), full8(0.0)
        for odd in range(17, 0, -2):  # log(1 + odds), to 1e-10
            series = series * ratio * ratio + 2.0 / odd
        cumulant = maximum(eta, 0.0) + ratio * series
    rows, total = reach.channels[cell, 0], reach.channels[cell, 1]
    _set(out, CURVATURE, weight * rows * variance)
    _set(out, MEAN, weight * rows * mean)
    _set(out, CUMULANT, weight * rows * cumulant)
    squared = weight * weight * reach.channels[cell, 3]
    _set(out, SQUARED_CURVATURE, squared * variance)
    error = reach.channels[cell, 2] / rows + mean * (mean - 2 * total / rows)
    _set(out, SQUARED_ERROR, squared * error)


@step
def _add(
    reach: Reach,
    cell: int,
    queries: Floats,
    query: int,
    weight: Vector,
    recipe: Recipe,
    link: int,
    coefficients: Floats,
    scratch: tuple[Floats, Floats, Floats],
) -> None:
    monomials, weighted, running = scratch
    for row in range(1, len(recipe.monomials)):
        offset = _offset(reach, cell, queries, query, recipe.monomials[row, 1])
        offset = maximum(minimum(offset, 1e20), -1e20)
        _set(monomials, row, _get(monomials, recipe.monomials[row, 0]) * offset)
    if link == IDENTITY:
        for channel in range(reach.channels.shape[1]):
            _set(weighted, channel, weight * reach.channels[cell, channel])
    else:
        eta = full8(0.0)
        for term in range(len(coefficients)):
            eta += _get(coefficients, term, query) * _get(monomials, term)
        _link(reach, cell, link, eta, weight, weighted)
    for row in range(len(running)):
        added = _get(weighted, recipe.sums[row, 0]) * _get(monomials, recipe.sums[row, 1])
        _set(running, row, _get(running, row) + added)


@loop
def find_windows(
    reach: Reach, queries: Floats, starts: Integers, nearest: Floats, spans: Integers
) -> None:
    """Each query's squared distance to the nearest cell, and the blocks that a vector may reach.

    `queries` has a row for each feature. The search goes outwards from the vector's start.
    """
    for vector in range(len(starts)):
        query, best = LANES * vector, full8(math.inf)
        for side in range(2):
            block, direction = starts[vector] - side, 1 - 2 * side
            while 0 <= block < len(reach.boxes):
                gap = (reach.fronts[side, block] - _get(queries, 0, query)) * reach.scales[0]
                gap = maximum(gap * float(direction), 0.0)
                if smallest(minimum(gap * gap, 1e300) - _limit(reach, best)) > 0:
                    break
                if smallest(_squared_gap(reach, block, queries, query) - best) < 0:
                    for cell in _cells_of(reach, block):
                        best = minimum(best, _squared_distance(reach, cell, queries, query))
                block += direction
            spans[vector, 1 - side] = block + side
        store(nearest, query, best)


@loop
def sum_windows(
    reach: Reach,
    queries: Floats,
    nearest: Floats,
    spans: Integers,
    recipe: Recipe,
    link: int,
    coefficients: Floats,
    scratch: tuple[Floats, Floats, Floats],
    sums: Floats,
) -> None:
    """Fill `sums[:, query]`. With a link, the predictor is the polynomial of `coefficients`."""
    monomials, _, running = scratch
    _set(monomials, 0, full8(1.0))
    for vector in range(len(spans)):
        query = LANES * vector
        closest = load8(nearest, query)
        limit = _limit(reach, closest)
        for row in range(len(sums)):
            _set(running, row, full8(0.0))
        for block in range(spans[vector, 0], spans[vector, 1]):
            if smallest(_squared_gap(reach, block, queries, query) - limit) > 0:
                continue
            for cell in _cells_of(reach, block):
                squared = _squared_distance(reach, cell, queries, query)
                if smallest(squared - limit) < 0:
                    weight = where(squared < limit, _weight(reach, squared, closest), 0.0)
                    _add(reach, cell, queries, query, weight, recipe, link, coefficients, scratch)
        for row in range(len(sums)):
            store(sums, row * sums.shape[1] + query, _get(running, row))
