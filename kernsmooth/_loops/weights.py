"""One pass over the weights."""

import numpy as np

from kernsmooth._loops.jit import Floats, loop
from kernsmooth._loops.simd import full8, largest, load8, maximum, minimum, smallest, total


@loop
def weight_totals(weights: Floats) -> tuple[float, float, float, float, bool]:
    """The least and greatest weight, the sum, the sum of squares, and whether all are whole."""
    low, high = full8(weights[0]), full8(weights[0])
    sums, squares = full8(0.0), full8(0.0)
    n_vectors = len(weights) // 8
    for vector in range(n_vectors):
        values = load8(weights, 8 * vector)
        low, high = minimum(low, values), maximum(high, values)
        sums, squares = sums + values, squares + values * values
    least, greatest, plain, squared = smallest(low), largest(high), total(sums), total(squares)
    for row in range(8 * n_vectors, len(weights)):
        value = weights[row]
        least, greatest = min(least, value), max(greatest, value)
        plain, squared = plain + value, squared + value * value
    for row in range(len(weights)):
        if np.floor(weights[row]) != weights[row]:
            return least, greatest, plain, squared, False
    return least, greatest, plain, squared, True
