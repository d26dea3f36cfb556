"""Passes over one feature, for its variance and quantiles. Empty weights are ones."""

import numpy as np

from kernsmooth._loops.jit import Floats, loop
from kernsmooth._loops.simd import full16, load16, total


@loop
def power_sums(values: Floats, weights: Floats, centre: float, unit: float) -> tuple[float, float]:
    """The weighted sums of (value - centre) / unit, and of its square."""
    sums, squares = full16(0.0), full16(0.0)
    rest = len(values) - len(values) % 16
    for at in range(0, rest, 16):
        offsets = (load16(values, at) - centre) / unit
        terms = offsets * load16(weights, at) if len(weights) else offsets
        sums, squares = sums + terms, squares + terms * offsets
    plain, squared = total(sums), total(squares)
    for row in range(rest, len(values)):
        offset = (values[row] - centre) / unit
        term = offset * weights[row] if len(weights) else offset
        plain, squared = plain + term, squared + term * offset
    return plain, squared


@loop
def rows_between(
    values: Floats, weights: Floats, low: float, high: float, rows: np.ndarray
) -> tuple[int, float]:
    """List the rows from `low` to `high`; return their number, and the weight below `low`."""
    count, n_below, below = np.uint64(0), 0, 0.0
    for row in range(len(values)):
        rows[count] = row  # a branch here would be mispredicted
        count += np.uint64((values[row] >= low) & (values[row] <= high))
        n_below += values[row] < low
        if len(weights):
            below += weights[row] * (values[row] < low)
    return int(count), below if len(weights) else float(n_below)
