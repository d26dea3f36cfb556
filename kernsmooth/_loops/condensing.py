"""Cutting sorted rows into narrow cells, and replacing each cell by two weighted points."""

import math
from typing import Any

import numpy as np

from kernsmooth._loops.jit import Floats, Integers, loop, step
from kernsmooth._loops.ranks import Ranked, rank_of, weight_of
from kernsmooth._loops.simd import full8, load8, total

_COUNTING = np.arange(8.0)
_FINEST = 400 * 2.0**-52  # in a narrower cell, relative to its position, rounding would show
_ZERO: Any = np.int64(0)  # Numba would compile each step a second time for a literal
_RECOVERY = 0.25  # how fast cells widen past a narrow kernel: per unit of distance


@step
def _run_end(keys: Floats, flip: int, start: int, stop: int, width: float) -> int:
    """The end of the run from `start` whose monotone keys lie within `width` of the first.

    With a `flip` of -1, positions count from the last key. A reversed view would compile anew.
    """
    if not len(keys):  # they are the ranks 1, 2, 3, ...
        return int(min(start + 1 + width, stop))
    first, last, stride = keys[start ^ flip], start, 8
    while last + stride < stop and abs(keys[(last + stride) ^ flip] - first) <= width:
        last, stride = last + stride, 4 * stride
    while stride > 1:
        stride //= 2
        last += stride * (abs(keys[min(last + stride, stop - 1) ^ flip] - first) <= width)
    return min(last + 1, stop)


@step
def _cell_end(values: Floats, flip: int, start: int, width: float) -> int:
    if width < _FINEST * abs(values[start ^ flip]):
        return start + 1
    return _run_end(values, flip, start, len(values), width)


@step
def _rank_from(ranks: Floats, flip: int, row: int, zero_rank: float) -> float:
    return abs(ranks[row ^ flip] - zero_rank) if len(ranks) else row + 1.0


@loop
def cut_by_rank(
    values: Floats,
    ranks: Floats,
    zero_rank: float,
    scale_per_rank: float,
    cells_per_scale: float,
    rank_change: float,
    heavy: float,
    ends: Integers,
) -> int:
    """Write where cells end for Patil's kernels, and return how many there are.

    A kernel's scale grows with the distance of its rank from `zero_rank`, where cutting starts.
    That distance changes by at most the share `rank_change` within a cell: infinite where the
    queries' ranks set the scales. A cell errs by its weight times its width squared, so those
    with more weight than `heavy` are narrowed.
    """
    start, count, scale, previous = _ZERO, 0, math.inf, 0
    flip = _ZERO - (zero_rank > 0)
    while start < len(values):
        rank = _rank_from(ranks, flip, start - 1, zero_rank) if start else 0.5
        # The narrower kernel of a query some way back may still reach this cell.
        recovered = scale + _RECOVERY * abs(values[start ^ flip] - values[previous ^ flip])
        scale = min(scale_per_rank * rank, recovered if rank_change == math.inf else math.inf)
        narrowing = 1.0
        while True:
            end = _cell_end(values, flip, start, narrowing * scale / cells_per_scale)
            last_rank = _rank_from(ranks, flip, end - 1, zero_rank)
            excess = (last_rank - _rank_from(ranks, flip, start, zero_rank)) * narrowing**2 / heavy
            if not excess > 1:
                break
            narrowing *= 0.97 * excess ** (-1 / 3)
        previous, start = start, _run_end(ranks, flip, start, end, rank_change * rank)
        ends[count] = start
        count += 1
    return count


@loop
def cut_by_distance(
    values: Floats,
    low: float,
    high: float,
    bandwidth: float,
    cells_per_scale: float,
    ends: Integers,
) -> int:
    """The same for Chen's kernels, whose scale shrinks towards a bound."""
    start, count = _ZERO, 0
    while start < len(values):
        distance = min(values[start] - low, high - values[start])
        scale = min(
            distance, math.sqrt(distance * (1 - distance / (high - low))) * math.sqrt(bandwidth)
        )
        ends[count] = start = _cell_end(values, _ZERO, start, scale / cells_per_scale)
        count += 1
    return count


@step
def _moments(rows: Ranked, start: int, stop: int, centre: float) -> tuple[float, ...]:
    """Weighted sums of 1, t, t^2, t^3, r and t r.

    t runs from `centre` in widths of the cell, and r is the rank less that of the first row.
    """
    values, weights, ranks = rows
    per_width = 1.0 / max(values[stop - 1] - values[start], 1e-300)
    v0 = v1 = v2 = v3 = v4 = v5 = full8(0.0)
    rest = stop - (stop - start) % 8
    for at in range(start, rest, 8):
        w = load8(weights, at) if len(weights) else full8(1.0)
        r = load8(ranks, at) - ranks[start] if len(ranks) else load8(_COUNTING, 0) + (at - start)
        t = (load8(values, at) - centre) * per_width
        v0, v1, v2, v3 = v0 + w, v1 + w * t, v2 + w * t * t, v3 + w * t * t * t
        v4, v5 = v4 + w * r, v5 + w * t * r
    s0, s1, s2, s3, s4, s5 = total(v0), total(v1), total(v2), total(v3), total(v4), total(v5)
    for row in range(rest, stop):
        m, q = weight_of(weights, row), rank_of(ranks, row) - rank_of(ranks, start)
        u = (values[row] - centre) * per_width
        s0, s1, s2, s3 = s0 + m, s1 + m * u, s2 + m * u * u, s3 + m * u * u * u
        s4, s5 = s4 + m * q, s5 + m * u * q
    return s0, s1, s2, s3, s4, s5


@step
def _write_gauss_rule(rows: Ranked, start: int, stop: int, out: Floats, at: int) -> None:
    """Two points with the cell's moments up to the third, and ranks on its regression line."""
    values, weights, ranks = rows
    first, last = values[start], values[stop - 1]
    first_rank, last_rank = rank_of(ranks, start), rank_of(ranks, stop - 1)
    spread = last_rank - first_rank
    # Moments about the median keep their digits, also when one row outweighs the others.
    middle = min(_run_end(ranks, _ZERO, start, stop, spread / 2), stop - 1)
    centre = values[middle - (weight_of(weights, middle - 1) > weight_of(weights, middle))]
    weight, s1, s2, s3, s4, s5 = _moments(rows, start, stop, centre)
    mean, mean_rank = s1 / weight, s4 / weight
    variance = max(s2 / weight - mean * mean, 1e-100)
    half_skew = (s3 / weight - mean * (3 * variance + mean * mean)) / (2 * variance)
    far = half_skew + math.copysign(math.sqrt(half_skew * half_skew + variance), half_skew)
    roots = min(far, -variance / far), max(far, -variance / far)
    slope = (s5 / weight - mean * mean_rank) / variance
    for index in range(2):
        value = centre + (mean + roots[index]) * (last - first)
        rank = first_rank + mean_rank + slope * roots[index]
        out[0, at + index] = min(max(value, first), last)
        out[1, at + index] = weight * (abs(roots[1 - index]) / (roots[1] - roots[0]))
        out[2, at + index] = min(max(rank, first_rank - spread), last_rank + spread)


@loop
def condense_cells(rows: Ranked, below: Floats, edges: Integers, out: Floats) -> None:
    """Replace each cell of three or more rows by two points.

    `below` is the weight before each cell. The rows of `out` receive the points' values, weights
    and ranks, and the weight before each.
    """
    values, weights, ranks = rows
    at = _ZERO
    for cell in range(len(edges) - 1):
        start, stop = edges[cell], edges[cell + 1]
        if stop - start > 2:
            _write_gauss_rule(rows, start, stop, out, at)
        else:
            for row in range(start, stop):
                out[0, at + row - start] = values[row]
                out[1, at + row - start] = weight_of(weights, row)
                out[2, at + row - start] = rank_of(ranks, row)
        out[3, at] = below[cell]
        if stop - start > 1:
            out[3, at + 1] = below[cell] + out[1, at]
        at += min(stop - start, 2)
