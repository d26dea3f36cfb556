"""Direct kernel sums over the leaves of a tree, in log space.

Node 1 is the root, node i has children 2i and 2i + 1, and the leaves come last. A leaf is `size`
columns of `values` from its start. Their positions are `coordinates`, repeated as often as
needed, each repeat from its own origin: rows have one repeat, and a lattice one for each tile.
"""

import math

from kernsmooth._loops.jit import Floats, Integers, loop, step
from kernsmooth._loops.profiles import EXPONENTIAL, GAUSSIAN, compact_decline, compact_profile
from kernsmooth._loops.simd import (
    Vector,
    exp,
    full16,
    load16,
    maximum,
    minimum,
    smallest,
    sqrt,
    store,
    total,
    where,
)

Leaves = tuple[Floats, Floats, Floats, Integers, int]  # coordinates, origins, values, starts, size
# What the moments take powers of. With no anchors: the offsets u, sheared by the basis if there
# is one. With an anchor for each repeat: the basis times the offset from the query to that.
Frame = tuple[Floats, Floats]  # basis, anchors

LANES = 16
LONGEST_LEAF = _MOMENTS = 256
PLAIN, SQUARED, DECLINE = range(3)  # the forms of a kernel
# The rows of `metric`, which has a column for each feature:
SCALE = 0  # one over the bandwidth
SLACK = 1  # taken off each distance, in bandwidths
EXCESS = 2  # how much narrower the Gaussian of a binned node is: see `measure`
FADE = 3
FARTHEST_OFFSET = 1e40  # in a moment, whose sixth power must be finite
FARTHEST = 1e300  # squared distances stop here, so that log densities stay finite


@step
def _log_profile(kernel: int, squared_radius: float) -> float:
    if kernel == GAUSSIAN:
        return -0.5 * squared_radius
    if kernel == EXPONENTIAL:
        return -math.sqrt(squared_radius)
    return 0.0 if squared_radius < 1.0 else -math.inf


@step
def _gap(boxes: Floats, node: int, queries: Floats, query: int, metric: Floats) -> float:
    """The squared distance from a query to a node's box."""
    n_features, squared = queries.shape[1], 0.0
    for axis in range(n_features):
        below = boxes[node, axis] - queries[query, axis]
        above = queries[query, axis] - boxes[node, n_features + axis]
        gap = (below if below > above else above) * metric[SCALE, axis] - metric[SLACK, axis]
        squared += gap * gap if gap > 0.0 else 0.0
    return squared if squared < FARTHEST else FARTHEST


@step
def measure(u: Vector, metric: Floats, axis: int) -> Vector:
    """The squared distance along one axis, with slack, and from a binned node.

    Binning has already spread a node, so its kernel is narrower. Far away the spline's moment
    generating function grows slower than a Gaussian's, and the excess fades.
    """
    distance = minimum(maximum(maximum(u, -u) - metric[SLACK, axis], 0.0), 1e150)
    squared = distance * distance
    return squared + squared * metric[EXCESS, axis] / (1.0 + squared * metric[FADE, axis])


@step
def _profile(kernel: int, squared_radius: Vector, shift: float) -> Vector:
    """k(r) / exp(shift)."""
    if kernel > EXPONENTIAL:
        return compact_profile(kernel, squared_radius)
    log_value = -0.5 * squared_radius if kernel == GAUSSIAN else -sqrt(squared_radius)
    return exp(minimum(log_value - shift, 0.0))


@step
def _next_leaf(
    boxes: Floats,
    queries: Floats,
    query: int,
    metric: Floats,
    kernel: int,
    negligible: float,
    stack: Integers,
) -> int:
    """Descend to the nearest leaf not yet seen that could add more than exp(`negligible`), or 0.

    `stack[0]` counts the nodes that wait after it.
    """
    log_weight = boxes.shape[1] - 1
    while stack[0] > 0:
        node = stack[stack[0]]
        stack[0] -= 1
        gap = _gap(boxes, node, queries, query, metric)
        while boxes[node, log_weight] + _log_profile(kernel, gap) > negligible:
            if 2 * node >= len(boxes):
                return node
            left = _gap(boxes, 2 * node, queries, query, metric)
            right = _gap(boxes, 2 * node + 1, queries, query, metric)
            node = 2 * node + (right < left)
            gap, farther = (right, left) if right < left else (left, right)
            stack[stack[0] + 1] = node ^ 1
            stack[0] += boxes[node ^ 1, log_weight] + _log_profile(kernel, farther) > negligible
    return 0


@step
def _add_moments(
    recipe: Integers,
    kernel: int,
    plain: Vector,
    values: Floats,
    start: int,
    row: int,
    scratch: Floats,
) -> None:
    """Add the terms of a vector of rows, from `row` of the leaf at `start`, to the running sums."""
    store(scratch, _MOMENTS, plain * load16(values, start + row))
    for moment in range(1, len(recipe)):
        form, parent, at = recipe[moment, 0], recipe[moment, 2], _MOMENTS + 2 * LANES * moment
        if parent >= 0:
            u = load16(scratch, len(scratch) - (1 + recipe[moment, 3]) * LONGEST_LEAF + row)
            term = load16(scratch, _MOMENTS + 2 * LANES * parent) * u
            if recipe[moment, 4] >= 0:
                term += load16(scratch, _MOMENTS + 2 * LANES * recipe[moment, 4])
            term = where(plain > 0.0, term, 0.0)
        else:
            term, squared = plain * plain if form == SQUARED else plain, load16(scratch, row)
            if form == DECLINE and kernel == EXPONENTIAL:
                term = where(squared > 0.0, plain / sqrt(squared), 0.0)
            elif form == DECLINE:
                term = compact_decline(kernel, squared)
            term *= load16(values, recipe[moment, 1] * values.shape[1] + start + row)
        store(scratch, at, term)
        store(scratch, at + LANES, load16(scratch, at + LANES) + term)


@step
def _place_leaf(
    frame: Frame, repeat: int, queries: Floats, query: int, size: int, scratch: Floats
) -> None:
    """Put the positions that the moments take powers of in place of a leaf's offsets u."""
    (basis, anchors), n_features, end = frame, queries.shape[1], len(scratch)
    for axis in range(n_features):
        at = end - (1 + axis) * LONGEST_LEAF
        if len(anchors):
            position = 0.0
            for other in range(n_features):
                position += basis[axis, other] * (anchors[repeat, other] - queries[query, other])
            position = min(max(position, -FARTHEST_OFFSET), FARTHEST_OFFSET)
            for row in range(0, size, LANES):
                store(scratch, at + row, full16(position))
        for other in range(0 if len(anchors) else n_features):
            if other != axis and basis[axis, other] != 0:  # then `other` is not itself sheared
                for row in range(0, size, LANES):
                    u = load16(scratch, end - (1 + other) * LONGEST_LEAF + row)
                    store(scratch, at + row, load16(scratch, at + row) + u * basis[axis, other])


@step
def _rescale_moments(recipe: Integers, factor: float, scratch: Floats) -> None:
    for moment in range(1, len(recipe)):
        at = _MOMENTS + (2 * moment + 1) * LANES
        scale = factor * factor if recipe[moment, 0] == SQUARED else factor
        store(scratch, at, load16(scratch, at) * scale)


def scratch_size(n_features: int, n_moments: int) -> int:
    """A leaf's squared distances; each moment's terms and running sums; u along each axis."""
    return (1 + n_features) * LONGEST_LEAF + 2 * LANES * n_moments


@loop
def sum_leaves(
    leaves: Leaves,
    boxes: Floats,
    queries: Floats,
    metric: Floats,
    is_warped: bool,
    kernel: int,
    recipe: Integers | None,
    frame: Frame,
    log_tolerance: float,
    excluded: Floats | None,
    tally: Floats,
    shifts: Floats,
    sums: Floats,
    scratch: Floats,
    stack: Integers,
) -> None:
    """Write each query's moments to `sums[:, query]`, divided by exp(`shifts[query]`).

    The first is the plain sum of weights. A row of `recipe` is a moment's (form, layer, parent,
    axis, addend): the parent's terms times the position along that axis, plus any addend's terms;
    or, without a parent, that layer of `values` times that form of the kernel. Nodes are skipped
    that add less than the tolerance times the first sum, or times exp(`shifts[query]`) as passed
    in. Rows that equal a query's `excluded` point are left out, and `tally` gets their weight.
    Boxes hold log weights here, and `scratch` starts as zeros.
    """
    coordinates, origins, values, starts, size = leaves
    n_features, period = coordinates.shape
    for query in range(len(queries)):
        negligible, shift, weight_sum = shifts[query] + log_tolerance, -math.inf, full16(0.0)
        stack[0] = stack[1] = 1
        while True:
            leaf = _next_leaf(boxes, queries, query, metric, kernel, negligible, stack)
            if leaf == 0:
                break
            start = starts[leaf - len(boxes) // 2]
            repeat = 0 if start < period else start // period
            nearest = full16(math.inf)
            for vector in range(size // LANES):
                row, squared = LANES * vector, full16(0.0)
                column = start - repeat * period + row
                for axis in range(n_features):
                    u = load16(coordinates, axis * period + column)
                    u = (u - (queries[query, axis] - origins[repeat, axis])) * metric[SCALE, axis]
                    squared = squared + measure(u, metric, axis) if is_warped else squared + u * u
                    if recipe is not None:
                        u = minimum(maximum(u, -FARTHEST_OFFSET), FARTHEST_OFFSET)
                        store(scratch, len(scratch) - (1 + axis) * LONGEST_LEAF + row, u)
                weights = load16(values, start + row)
                squared = where(weights > 0.0, minimum(squared, FARTHEST), math.inf)
                if excluded is not None:
                    apart = full16(0.0)
                    for axis in range(n_features):
                        u = load16(coordinates, axis * period + column) - excluded[query, axis]
                        apart += maximum(u, -u)
                    tally[query] += total(where(apart > 0.0, 0.0, weights))
                    squared = where(apart > 0.0, squared, math.inf)
                store(scratch, row, squared)
                nearest = minimum(nearest, squared)
            peak = _log_profile(kernel, smallest(nearest))
            if not boxes[leaf, 2 * n_features] + peak > negligible:
                continue
            if recipe is not None and len(frame[0]):
                _place_leaf(frame, repeat, queries, query, size, scratch)
            is_nearest_yet = peak > shift
            if is_nearest_yet:
                factor, shift = math.exp(shift - peak), peak
                weight_sum *= factor
                if recipe is not None:
                    _rescale_moments(recipe, factor, scratch)
            for vector in range(size // LANES):
                row = LANES * vector
                plain = _profile(kernel, load16(scratch, row), shift)
                weight_sum += plain * load16(values, start + row)
                if recipe is not None:
                    _add_moments(recipe, kernel, plain, values, start, row, scratch)
            if is_nearest_yet and kernel <= EXPONENTIAL:
                found = shift + math.log(total(weight_sum)) + log_tolerance
                negligible = found if found > negligible else negligible
        shifts[query], sums[0, query] = shift, total(weight_sum)
        if recipe is not None:
            for moment in range(1, len(recipe)):
                running = _MOMENTS + (2 * moment + 1) * LANES
                sums[moment, query] = total(load16(scratch, running))
                store(scratch, running, full16(0.0))
