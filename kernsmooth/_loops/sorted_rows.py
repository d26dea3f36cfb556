"""Gaussian sums over the sorted rows of one feature: those that matter lie in one window."""

import math

from kernsmooth._loops.direct import FARTHEST, FARTHEST_OFFSET, LANES, SQUARED
from kernsmooth._loops.jit import Floats, Integers, loop, step
from kernsmooth._loops.simd import exp, full16, load16, maximum, minimum, store, total


@step
def _count_below(rows: Floats, n_rows: int, query: float, scale: float, offset: float) -> int:
    """The rows that lie less than `offset` bandwidths above the query."""
    low, high = 0, n_rows
    while low < high:
        middle = (low + high) // 2
        is_below = (rows[middle] - query) * scale < offset
        low, high = (middle + 1, high) if is_below else (low, middle)
    return low


@loop
def sum_windows(
    rows: Floats,
    values: Floats,
    n_rows: int,
    queries: Floats,
    scale: float,
    recipe: Integers,
    log_bound: float,
    shifts: Floats,
    sums: Floats,
    scratch: Floats,
) -> None:
    """As `sum_leaves`, for a recipe with no addends. The first `n_rows` have weight, and ascend.

    `log_bound` is the log of the whole weight over the tolerance. `scratch` has a row for each
    moment's terms, one for the offsets, and one for the kernel.
    """
    width = len(rows)
    offsets, kernels = len(recipe) * width, (len(recipe) + 1) * width
    for index in range(len(queries)):
        query = queries[index]
        nearest = min(_count_below(rows, n_rows, query, scale, 0.0), n_rows - 1)
        if nearest > 0 and query - rows[nearest - 1] < rows[nearest] - query:
            nearest -= 1
        gap = (rows[nearest] - query) * scale
        least = min(gap * gap, FARTHEST)
        reach = math.sqrt(gap * gap + 2 * (log_bound - math.log(values[0, nearest]))) * (1 + 1e-15)
        start = _count_below(rows, nearest, query, scale, -reach) // LANES * LANES
        stop = max(_count_below(rows, n_rows, query, scale, reach), nearest + 1)
        running = full16(0.0)
        for row in range(start, stop, LANES):
            u = (load16(rows, row) - query) * scale
            plain = exp(minimum(0.5 * (least - minimum(u * u, FARTHEST)), 0.0))
            term = plain * load16(values, row)
            running += term
            if len(recipe) > 1:
                store(scratch, row, term)
                store(scratch, kernels + row, plain)
                store(
                    scratch, offsets + row, minimum(maximum(u, -FARTHEST_OFFSET), FARTHEST_OFFSET)
                )
        shifts[index], sums[0, index] = -0.5 * least, total(running)
        for moment in range(1, len(recipe)):
            form, channel, parent = recipe[moment, 0], recipe[moment, 1], recipe[moment, 2]
            running = full16(0.0)
            for row in range(start, stop, LANES):
                if parent >= 0:
                    term = load16(scratch, parent * width + row) * load16(scratch, offsets + row)
                else:
                    plain = load16(scratch, kernels + row)
                    term = load16(values, channel * width + row) * plain
                    term = term * plain if form == SQUARED else term
                store(scratch, moment * width + row, term)
                running += term
            sums[moment, index] = total(running)
