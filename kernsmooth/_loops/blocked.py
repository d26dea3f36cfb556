"""Sums of a radial kernel and its moments over many features, a block of queries at a time.

Only the kernel's weight is rough. The moments are exact under those weights, so a local fit stays
stable however thin the rows lie.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernsmooth._loops.direct import DECLINE, FARTHEST, FARTHEST_OFFSET, SQUARED
from kernsmooth._loops.jit import Floats, Integers, loop, step
from kernsmooth._loops.profiles import EXPONENTIAL, GAUSSIAN, compact_decline, compact_profile
from kernsmooth._loops.simd import (
    Vector,
    full8,
    full64,
    load8,
    load64,
    load_singles,
    maximum,
    minimum,
    rough_exp,
    single_exp2,
    smallest,
    sqrt,
    store,
    total,
    totals8,
    where,
)
from kernsmooth._loops.sweep import CEILING, CUTOFF, LEAF, SHIFT, TOTAL, raise_shift, sweeping

LANES = 64
_HEADROOM = 20.0  # by which the log of a term in float32 may exceed the shift
# Squared radii of a leaf, up to which float32 gives the log of a kernel to about 1e-4: from
# products with the query, and from differences, which take longer.
_WIDEST_PRODUCTS, _WIDEST_DIFFERENCES = 400.0, 1e5
_LOWEST_SHIFT = -5e5  # beyond it, float32 could miss a shift by more than the headroom allows
_LOG2_E = 1 / math.log(2)


class Singles(NamedTuple):
    """The leaves in float32, each about its own centre, which keeps their digits at any offset."""

    rows: NDArray[np.float32]  # (leaf, line, row): offsets in bandwidths, their norm, the weight
    centres: Floats  # (leaf, feature)
    radii: Floats  # (leaf,): the greatest squared norm; infinite where float32 must not be used
    unit: float  # of the weights


class Block(NamedTuple):
    coordinates: Floats  # (feature, row)
    values: Floats  # (channel, row), the weights first
    scales: Floats  # one over the bandwidths
    kernel: int
    queries: Floats  # (feature, query)
    excluded: Floats  # like the queries, or empty: rows at these points are left out
    tally: Floats  # the weight that was left out
    boxes: Floats  # of the leaves alone


class Workspace(NamedTuple):
    recipe: Integers  # as in `direct.py`, with a last column that says if a moment is a parent
    shears: Integers  # pairs of axes: the first's offsets gain a multiple of the second's
    multiples: Floats
    offsets: Floats  # (feature, lane)
    terms: Floats  # (moment, lane)
    sums: Floats  # (query, moment, 8)


@step
def _ceilings(terms: tuple[Block, object], boxes: Floats, node: int, group: int) -> Vector:
    block, squared = terms[0], full8(0.0)
    n_features, width = block.queries.shape
    for axis in range(n_features):
        x = load8(block.queries, axis * width + group)
        gap = maximum(maximum(boxes[node, axis] - x, x - boxes[node, n_features + axis]), 0.0)
        gap *= block.scales[axis]
        squared += gap * gap
    squared = minimum(squared, FARTHEST)
    if block.kernel > EXPONENTIAL:
        return where(squared < 1.0, 0.0, -math.inf)
    return -0.5 * squared if block.kernel == GAUSSIAN else -sqrt(squared)


@step
def _may_exclude(block: Block, leaf: int, query: int) -> bool:
    n_features = len(block.excluded)
    for axis in range(n_features):
        x = block.excluded[axis, query]
        if x < block.boxes[leaf, axis] or x > block.boxes[leaf, n_features + axis]:
            return False
    return n_features > 0


@step
def _offsets(block: Block, axis: int, start: int, query: int) -> Vector:
    rows = load64(block.coordinates, axis * block.coordinates.shape[1] + start)
    return (rows - block.queries[axis, query]) * block.scales[axis]


@step
def _weigh(block: Block, start: int, query: int, state: Floats) -> tuple[Vector, Vector, float]:
    """Add a vector of rows to the total.

    Returns their squared distances, k / exp(shift), and the factor by which the unit of the
    earlier terms has shrunk: negative if the rows are negligible.
    """
    squared, weights = full64(0.0), load64(block.values, start)
    for axis in range(len(block.scales)):
        u = _offsets(block, axis, start, query)
        squared += u * u
    squared = where(weights > 0.0, minimum(squared, FARTHEST), math.inf)
    if _may_exclude(block, start // LEAF, query):
        apart = full64(0.0)
        for axis in range(len(block.scales)):
            rows = load64(block.coordinates, axis * block.coordinates.shape[1] + start)
            difference = rows - block.excluded[axis, query]
            apart += maximum(difference, -difference)
        block.tally[query] += total(where(apart > 0.0, 0.0, weights))
        squared = where(apart > 0.0, squared, math.inf)
    if block.kernel > EXPONENTIAL:
        depths = where(squared < 1.0, 0.0, math.inf)
    else:
        depths = 0.5 * squared if block.kernel == GAUSSIAN else sqrt(squared)
    peak = -smallest(depths)
    if peak < state[CUTOFF, query]:
        return squared, squared, -1.0
    factor = raise_shift(state, query, peak) if peak > state[SHIFT, query] else 1.0
    if block.kernel > EXPONENTIAL:
        plain = compact_profile(block.kernel, squared)
    else:
        plain = rough_exp(-state[SHIFT, query] - depths)
    state[TOTAL, query] += total(plain * weights)
    return squared, plain, factor


@step
def _single_distances(
    block: Block, singles: Singles, leaf: int, query: int
) -> tuple[Vector, float]:
    """Squared, from a query to a leaf's rows: a part for each row, and a part that they share."""
    n_features, shared = len(block.scales), 0.0
    start = leaf * (n_features + 2) * LEAF
    squared = load_singles(singles.rows, start + n_features * LEAF)
    if singles.radii[leaf] < _WIDEST_PRODUCTS:
        for axis in range(n_features):
            x = (singles.centres[leaf, axis] - block.queries[axis, query]) * block.scales[axis]
            squared += load_singles(singles.rows, start + axis * LEAF) * (x + x)
            shared += x * x
    else:
        squared *= 0.0
        for axis in range(n_features):
            x = (singles.centres[leaf, axis] - block.queries[axis, query]) * block.scales[axis]
            u = load_singles(singles.rows, start + axis * LEAF) + x
            squared += u * u
    return squared, shared


@step
def _add_weights(terms: tuple[Block, Singles], leaf: int, query: int, state: Floats) -> None:
    block, singles = terms
    is_near = state[CEILING, query] > _LOWEST_SHIFT
    if (
        is_near
        and singles.radii[leaf] < _WIDEST_DIFFERENCES
        and not _may_exclude(block, leaf, query)
    ):
        squared, shared = _single_distances(block, singles, leaf, query)
        if state[CEILING, query] > state[SHIFT, query] + _HEADROOM:
            peak = -0.5 * (smallest(squared) + shared)
            if peak > state[SHIFT, query]:
                raise_shift(state, query, peak)
        rest = (state[SHIFT, query] + 0.5 * shared) * _LOG2_E
        weights = load_singles(singles.rows, ((leaf + 1) * (len(block.scales) + 2) - 1) * LEAF)
        heights = single_exp2(squared * (-0.5 * _LOG2_E) - rest)
        state[TOTAL, query] += total(heights * weights) * singles.unit
        return
    for start in range(leaf * LEAF, (leaf + 1) * LEAF, LANES):
        _weigh(block, start, query, state)


@step
def _first_terms(block: Block, form: int, squared: Vector, plain: Vector) -> Vector:
    if form != DECLINE:
        return plain * plain if form == SQUARED else plain
    if block.kernel == EXPONENTIAL:
        return where(squared > 0.0, plain / sqrt(squared), 0.0)
    return compact_decline(block.kernel, squared)


@step
def _add_moments(terms: tuple[Block, Workspace], leaf: int, query: int, state: Floats) -> None:
    block, (recipe, shears, multiples, offsets, kept, sums) = terms
    first_sum = query * len(recipe) * 8
    for start in range(leaf * LEAF, (leaf + 1) * LEAF, LANES):
        squared, plain, factor = _weigh(block, start, query, state)
        if factor < 0:
            continue
        for moment in range(len(recipe) if factor < 1 else 0):
            scale = factor * factor if recipe[moment, 0] == SQUARED else factor
            store(sums, first_sum + 8 * moment, load8(sums, first_sum + 8 * moment) * scale)
        for axis in range(len(block.scales)):
            u = _offsets(block, axis, start, query)
            store(offsets, axis * LANES, minimum(maximum(u, -FARTHEST_OFFSET), FARTHEST_OFFSET))
        for pair in range(len(multiples)):
            sheared, other = shears[pair, 0] * LANES, shears[pair, 1] * LANES
            u = load64(offsets, sheared) + load64(offsets, other) * multiples[pair]
            store(offsets, sheared, u)
        for moment in range(len(recipe)):
            parent, at = recipe[moment, 2], first_sum + 8 * moment
            if parent < 0:
                term = load64(block.values, recipe[moment, 1] * block.values.shape[1] + start)
                term *= _first_terms(block, recipe[moment, 0], squared, plain)
            else:
                term = load64(kept, parent * LANES) * load64(offsets, recipe[moment, 3] * LANES)
            if recipe[moment, -1]:
                store(kept, moment * LANES, term)
            store(sums, at, load8(sums, at) + totals8(term))


_sweep_weights = sweeping(_ceilings, _add_weights)
_sweep_moments = sweeping(_ceilings, _add_moments)


@loop
def sum_weights(
    block: Block, singles: Singles, boxes: Floats, log_share: float, state: Floats
) -> None:
    """Write each query's plain sum to `state`; see `sweep.py`."""
    _sweep_weights((block, singles), boxes, log_share, state)


@loop
def sum_moments(
    block: Block, workspace: Workspace, boxes: Floats, log_share: float, state: Floats
) -> None:
    """Also add its moments to `workspace.sums`, in the same unit."""
    _sweep_moments((block, workspace), boxes, log_share, state)
