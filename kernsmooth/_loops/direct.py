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

LANES = 16
PLAIN, SQUARED, DECLINE = range(3)  # the forms of a kernel
# The rows of `metric`, which has a column for each feature:
SCALE = 0  # one over the bandwidth
SLACK = 1  # taken off each distance, in bandwidths
EXCESS = 2  # how much narrower the Gaussian of a binned node is: see `measure`
FADE = 3
_FARTHEST = 1e300  # squared distances stop here, so that log densities stay finite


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
    return squared if squared < _FARTHEST else _FARTHEST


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


@loop
def sum_leaves(
    coordinates: Floats,
    origins: Floats,
    values: Floats,
    starts: Integers,
    size: int,
    boxes: Floats,
    queries: Floats,
    metric: Floats,
    is_warped: bool,
    kernel: int,
    recipe: Integers,
    log_tolerance: float,
    excluded: Floats,
    tally: Floats,
    shifts: Floats,
    sums: Floats,
    scratch: Floats,
    stack: Integers,
) -> None:
    """Write each query's moments to `sums[:, query]`, divided by exp(`shifts[query]`).

    A row of `recipe` is a moment's (form, channel, parent, axis): the parent's terms times u along
    that axis or, without a parent, the channel times that form of the kernel. The first is the
    plain sum of weights. Nodes are skipped that add less than the tolerance times that sum, or
    times exp(`shifts[query]`) as passed in. Unless `excluded` is empty, rows that equal the
    query's point in it are left out, and `tally` gets their weight. Boxes hold log weights here.
    """
    n_features, period = coordinates.shape
    first_leaf, n_moments = len(boxes) // 2, len(recipe)
    # The parts of `scratch`, after one leaf's squared distances.
    offsets = size
    terms = offsets + n_features * size
    running = terms + n_moments * LANES
    for query in range(len(queries)):
        negligible, shift = shifts[query] + log_tolerance, -math.inf
        weight_sum = full16(0.0)
        for moment in range(1, n_moments):
            store(scratch, running + LANES * moment, weight_sum)
        stack[0], depth = 1, 1
        while depth > 0:
            depth -= 1
            node = stack[depth]
            gap = _gap(boxes, node, queries, query, metric)
            while boxes[node, 2 * n_features] + _log_profile(kernel, gap) > negligible:
                if node >= first_leaf:
                    break
                gap = _gap(boxes, 2 * node, queries, query, metric)
                other = _gap(boxes, 2 * node + 1, queries, query, metric)
                node = 2 * node + (other < gap)
                farther = other if other > gap else gap
                gap = other if other < gap else gap
                stack[depth] = node ^ 1
                most = boxes[node ^ 1, 2 * n_features] + _log_profile(kernel, farther)
                depth += most > negligible
            else:
                continue

            start = starts[node - first_leaf]
            repeat = 0 if start < period else start // period
            nearest = full16(math.inf)
            for vector in range(size // LANES):
                column, squared = start - repeat * period + LANES * vector, full16(0.0)
                for axis in range(n_features):
                    u = load16(coordinates, axis * period + column)
                    u = (u - (queries[query, axis] - origins[repeat, axis])) * metric[SCALE, axis]
                    squared = squared + measure(u, metric, axis) if is_warped else squared + u * u
                    if n_moments > 1:
                        store(scratch, offsets + axis * size + LANES * vector, u)
                weights = load16(values, start + LANES * vector)
                squared = where(weights > 0.0, minimum(squared, _FARTHEST), math.inf)
                if len(excluded):
                    apart = full16(0.0)
                    for axis in range(n_features):
                        u = load16(coordinates, axis * period + column) - excluded[query, axis]
                        apart += maximum(u, -u)
                    tally[query] += total(where(apart > 0.0, 0.0, weights))
                    squared = where(apart > 0.0, squared, math.inf)
                store(scratch, LANES * vector, squared)
                nearest = minimum(nearest, squared)
            peak = _log_profile(kernel, smallest(nearest))
            if not boxes[node, 2 * n_features] + peak > negligible:
                continue

            is_nearest_yet = peak > shift
            if is_nearest_yet:
                factor, shift = math.exp(shift - peak), peak
                weight_sum *= factor
                for moment in range(1, n_moments):
                    at = running + LANES * moment
                    scale = factor * factor if recipe[moment, 0] == SQUARED else factor
                    store(scratch, at, load16(scratch, at) * scale)
            for vector in range(size // LANES):
                squared = load16(scratch, LANES * vector)
                plain = _profile(kernel, squared, shift)
                term = plain * load16(values, start + LANES * vector)
                weight_sum += term
                store(scratch, terms, term)
                for moment in range(1, n_moments):
                    form, parent = recipe[moment, 0], recipe[moment, 2]
                    if parent >= 0:
                        u = load16(scratch, offsets + recipe[moment, 3] * size + LANES * vector)
                        term = load16(scratch, terms + LANES * parent)
                        term = where(plain > 0.0, term * u, 0.0)
                    else:
                        term = plain * plain if form == SQUARED else plain
                        if form == DECLINE and kernel == EXPONENTIAL:
                            term = where(squared > 0.0, plain / sqrt(squared), 0.0)
                        elif form == DECLINE:
                            term = compact_decline(kernel, squared)
                        channel = recipe[moment, 1] * values.shape[1]
                        term *= load16(values, channel + start + LANES * vector)
                    at = running + LANES * moment
                    store(scratch, terms + LANES * moment, term)
                    store(scratch, at, load16(scratch, at) + term)
            if is_nearest_yet and kernel <= EXPONENTIAL:
                found = shift + math.log(total(weight_sum)) + log_tolerance
                negligible = found if found > negligible else negligible

        shifts[query], sums[0, query] = shift, total(weight_sum)
        for moment in range(1, n_moments):
            sums[moment, query] = total(load16(scratch, running + LANES * moment))
