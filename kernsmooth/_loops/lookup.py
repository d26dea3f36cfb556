"""Cubic interpolation in a table of up to three features, which is filled as it is needed."""

import math

import numpy as np

from kernsmooth._loops.jit import Floats, Integers, loop, step


@step
def _lagrange(t: float) -> tuple[float, float, float, float]:
    """The weights of the nodes at -1, 0, 1 and 2."""
    inner, outer = (t + 1) * (t - 2) * 0.5, t * (t - 1) * (1 / 6)
    return -outer * (t - 2), inner * (t - 1), -inner * t, outer * (t + 1)


@step
def _along_last(table: Floats, node: int, weights: tuple[float, float, float, float]) -> float:
    first = weights[0] * table[np.uint64(node)] + weights[1] * table[np.uint64(node + 1)]
    return first + weights[2] * table[np.uint64(node + 2)] + weights[3] * table[np.uint64(node + 3)]


@loop
def look_up(
    points: Floats,
    origin: tuple[float, ...],
    scales: tuple[float, ...],
    shape: tuple[int, ...],
    table: Floats,
    values: Floats,
    corners: Integers,
) -> int:
    """Interpolate the flat `table`, and count the values that came out as NaN.

    Each of those leaves in `corners` the first node that it read, or -1 if it lies off the table.
    """
    last, n_missing = len(shape) - 1, 0
    for row in range(len(points)):
        corner, is_inside = 0, True
        inner = middle = outer = (1.0, 0.0, 0.0, 0.0)
        for axis in range(len(shape)):
            place = (points[row, axis] - origin[axis]) * scales[axis]
            if not 1 <= place < shape[axis] - 2:
                is_inside = False
                break
            corner = corner * shape[axis] + int(place) - 1
            outer, middle, inner = middle, inner, _lagrange(place - int(place))
        value = 0.0 if is_inside else math.nan
        if is_inside:
            for i in range(4 if last > 1 else 1):
                for j in range(4 if last > 0 else 1):
                    node = corner + (i * shape[max(last - 1, 0)] + j) * shape[last]
                    value += outer[i] * middle[j] * _along_last(table, node, inner)
        values[row] = value
        if math.isnan(value):
            corners[n_missing] = corner if is_inside else -1
            n_missing += 1
    return n_missing
