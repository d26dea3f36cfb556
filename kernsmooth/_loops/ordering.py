"""The k-d order of points, and the boxes of a binary tree over them."""

import math

from kernsmooth._loops.jit import Floats, Integers, loop, step
from kernsmooth._loops.simd import full8, largest, load8, maximum, minimum, smallest, total, where


@step
def _widest_axis(points: Floats, scales: Floats, order: Integers, start: int, stop: int) -> int:
    """Judged from about sixteen of the rows."""
    widest, best = 0, -1.0
    for axis in range(len(scales)):
        low = high = points[order[start], axis]
        for position in range(start, stop, 1 + (stop - start) // 16):
            value = points[order[position], axis]
            low, high = min(low, value), max(high, value)
        if (high - low) * scales[axis] > best:
            widest, best = axis, (high - low) * scales[axis]
    return widest


@step
def _move_ahead(keys: Floats, order: Integers, start: int, stop: int, pivot: float) -> int:
    """Put the keys below `pivot` first, without a branch to mispredict; return their end."""
    end = start
    for position in range(start, stop):
        key, row = keys[position], order[position]
        keys[position], order[position] = keys[end], order[end]
        keys[end], order[end] = key, row
        end += key < pivot
    return end


@step
def _select(keys: Floats, order: Integers, start: int, stop: int, rank: int) -> None:
    """Quickselect: no key before `rank` exceeds one from `rank` on."""
    random = start
    while start < rank < stop:
        random = (random * 48271 + 11) % 2147483647
        pivot = keys[start + random % (stop - start)]
        end = _move_ahead(keys, order, start, stop, pivot)
        if end == start:  # the pivot is the least key: step over its ties
            start = _move_ahead(keys, order, start, stop, math.nextafter(pivot, math.inf))
        elif end < rank:
            start = end
        else:
            stop = end


@loop
def split_by_halves(
    points: Floats, scales: Floats, order: Integers, keys: Floats, size: int, least: int
) -> None:
    """Halve each run of `size` in `order` along its widest axis, down to runs of `least`."""
    while size > least:
        for start in range(0, len(order) - size // 2, size):
            stop = min(start + size, len(order))
            axis = _widest_axis(points, scales, order, start, stop)
            for position in range(start, stop):
                keys[position] = points[order[position], axis]
            _select(keys, order, start, stop, start + size // 2)
        size //= 2


@loop
def measure_boxes(
    coordinates: Floats, origins: Floats, values: Floats, starts: Integers, size: int, boxes: Floats
) -> None:
    """Write each node's low corner, high corner and weight to `boxes`; see `direct.py`."""
    n_features, period = coordinates.shape
    first_leaf = len(boxes) // 2
    for leaf in range(first_leaf):
        start = starts[leaf] if leaf < len(starts) else 0
        for axis in range(n_features):
            low, high, weight = full8(math.inf), full8(-math.inf), full8(0.0)
            for vector in range(size // 8 if leaf < len(starts) else 0):
                weights = load8(values, start + 8 * vector)
                x = load8(coordinates, axis * period + start % period + 8 * vector)
                low = minimum(low, where(weights > 0.0, x, math.inf))
                high = maximum(high, where(weights > 0.0, x, -math.inf))
                weight += weights
            origin = origins[start // period, axis]
            boxes[first_leaf + leaf, axis] = smallest(low) + origin
            boxes[first_leaf + leaf, n_features + axis] = largest(high) + origin
            boxes[first_leaf + leaf, 2 * n_features] = total(weight)
    node = first_leaf
    while node > 1:
        node -= 1
        for column in range(2 * n_features + 1):
            left, right = boxes[2 * node, column], boxes[2 * node + 1, column]
            if column == 2 * n_features:
                boxes[node, column] = left + right
            else:
                boxes[node, column] = left if (left < right) == (column < n_features) else right
