"""Look-ups in a distribution function that is a monotone cubic on each cell.

A column of `cells` holds a cell's left end and width, the shares at its two ends, and the first
two coefficients of a cubic that rises from 0 to 1 across it.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernsmooth._loops.jit import Floats, loop, step
from kernsmooth._loops.simd import (
    Vector,
    full8,
    gather8,
    load8,
    maximum,
    minimum,
    store,
    total,
    where,
)

Indices = NDArray[np.uint32]  # unsigned, so that no look-up tests for a negative index
_ONE = np.uint64(1)


class Guide(NamedTuple):
    """Sorted keys, with even buckets that narrow a search to a key or two."""

    keys: Floats
    origin: float
    buckets_per_unit: float
    cells: Indices  # the cell in which each bucket starts, then the last cell


@step
def _bucket(guide: Guide, value: float) -> np.int32:
    position = (value - guide.origin) * guide.buckets_per_unit
    return np.int32(min(max(position, 0.0), len(guide.cells) - 2.0))


@loop
def fill_guide(guide: Guide) -> None:
    """Expects `guide.cells` to be zeros."""
    for cell in range(len(guide.keys)):
        guide.cells[_bucket(guide, guide.keys[cell]) + 1] = cell
    for bucket in range(1, len(guide.cells)):
        guide.cells[bucket] = max(guide.cells[bucket], guide.cells[bucket - 1])


@loop
def find_cells(guide: Guide, values: Floats, found: Indices) -> None:
    """The last cell whose key is at most each value, or else the first."""
    for row in range(len(values)):
        found[row] = _bucket(guide, values[row])
    for row in range(len(values)):
        value, bucket = values[row], np.uint64(found[row])
        low, high = np.uint64(guide.cells[bucket]), np.uint64(guide.cells[bucket + _ONE])
        while high - low > _ONE:
            middle = (low + high) >> _ONE
            is_past = guide.keys[middle] <= value
            low, high = (middle if is_past else low), (high if is_past else middle)
        found[row] = low + (high - low) * np.uint64(guide.keys[high] <= value)


@step
def _gather(cells: Floats, found: Indices, at: int) -> tuple[Vector, ...]:
    return (
        gather8(cells[0], found, at),
        gather8(cells[1], found, at),
        gather8(cells[2], found, at),
        gather8(cells[3], found, at),
        gather8(cells[4], found, at),
        gather8(cells[5], found, at),
    )


@step
def _cubic(a: Vector, b: Vector, t: Vector) -> Vector:
    return t * (a + t * (b + t * (1.0 - a - b)))


@loop
def values_to_shares(cells: Floats, found: Indices, values: Floats) -> None:
    """In place, on a multiple of eight values."""
    for at in range(0, len(values), 8):
        left, width, low, high, a, b = _gather(cells, found, at)
        t = maximum((load8(values, at) - left) / width, 0.0)
        store(values, at, where(t < 1.0, minimum(low + (high - low) * _cubic(a, b, t), high), high))


@loop
def shares_to_values(cells: Floats, found: Indices, shares: Floats) -> None:
    """In place, on a multiple of eight shares: Newton's method, or bisection where that fails."""
    for at in range(0, len(shares), 8):
        left, width, low, high, a, b = _gather(cells, found, at)
        rise = (load8(shares, at) - low) / (high - low)
        t = 2.0 * rise - _cubic(a, b, rise)  # the cubic is nearly always close to a line
        for _ in range(2):
            correction = (_cubic(a, b, t) - rise) / (a + t * (2.0 * b + 3.0 * t * (1.0 - a - b)))
            t = minimum(maximum(t - correction, 0.0), 1.0)
        failed = where(correction * correction < 1e-14, 0.0, 1.0)
        if total(failed) > 0:
            below, stride = full8(0.0), 0.5
            for _ in range(52):
                below += where(_cubic(a, b, below + stride) < rise, stride, 0.0)
                stride /= 2
            t = where(failed > 0.0, below, t)
        store(shares, at, left + t * width)
