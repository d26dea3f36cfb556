"""Sums of terms that are held as logs."""

import math

from kernsmooth._loops.jit import Floats, loop
from kernsmooth._loops.simd import exp, full16, largest, load16, maximum, total

LANES = 16


@loop
def log_sum_exp(terms: Floats, out: Floats) -> None:
    """Along each row, which holds whole vectors."""
    length = terms.shape[1]
    for row in range(len(terms)):
        peaks, sums = full16(-math.inf), full16(0.0)
        for at in range(row * length, (row + 1) * length, LANES):
            peaks = maximum(peaks, load16(terms, at))
        peak = largest(peaks)
        for at in range(row * length, (row + 1) * length, LANES):
            sums += exp(load16(terms, at) - peak)
        out[row] = peak + math.log(total(sums))
