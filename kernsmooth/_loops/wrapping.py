"""Wrapping a periodic feature."""

import numpy as np

from kernsmooth._loops.jit import Floats, loop
from kernsmooth._loops.simd import fused


@loop
def wrap_values(values: Floats, period: float) -> None:
    """Move finite `values` into [0, period), as `np.mod` does at a tenth of this speed."""
    for row in range(len(values)):
        turns = np.floor(values[row] * (1 / period))
        if turns != 0:
            is_exact = abs(turns) < 2.0**50
            value = fused(-turns, period, values[row]) if is_exact else values[row] % period
            value = value + period if value < 0 else value
            values[row] = value - period if value >= period else value
