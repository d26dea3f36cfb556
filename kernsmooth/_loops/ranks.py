"""Where queries fall among sorted rows.

A query is `anchor + offset`, so that quadrature can resolve a kernel narrower than the spacing
of float64 around its row.
"""

import numpy as np

from kernsmooth._loops.jit import Floats, Integers, loop, step
from kernsmooth._loops.simd import prefetch

# Values, weights and ranks. The last two are empty where every weight is 1.
Ranked = tuple[Floats, Floats, Floats]
LANES = 16  # of the loops over sorted rows, which are padded by as many
_BATCH = 64


@step
def weight_of(weights: Floats, row: int) -> float:
    return weights[row] if len(weights) else 1.0


@step
def rank_of(ranks: Floats, row: int) -> float:
    return ranks[row] if len(ranks) else row + 1.0


@step
def _count_below(values: Floats, limit: float) -> int:
    count, remaining = 0, len(values) + 1
    while remaining > 1:
        half = remaining // 2
        count, remaining = count + half * (values[count + half - 1] < limit), remaining - half
    return count


@loop
def count_up_to(values: Floats, anchors: Floats, offsets: Floats, counts: Integers) -> None:
    """Count the values at or below each query.

    A batch's binary searches advance together, so that none waits for memory alone, and cover
    only its own range, which is short if the queries are sorted.
    """
    for start in range(0, len(counts), _BATCH):
        batch = range(np.uint64(start), np.uint64(min(start + _BATCH, len(counts))))
        low, high = np.inf, -np.inf
        for query in batch:
            rounding = 1e-15 * (abs(anchors[query]) + abs(offsets[query])) + 1e-300
            low = min(low, anchors[query] + offsets[query] - rounding)
            high = max(high, anchors[query] + offsets[query] + rounding)
        first = _count_below(values, low)
        remaining = _count_below(values, high) - first + 1
        if remaining < 64 * _BATCH:  # most of the range will be read, and in order is faster
            for row in range(first, first + remaining - 1, 8):
                prefetch(values, row)
        for query in batch:
            counts[query] = first
        while remaining > 1:
            half = remaining // 2
            for query in batch:
                value = values[np.uint64(counts[query] + half - 1)]
                counts[query] += half * (value - anchors[query] <= offsets[query])
            remaining -= half


@loop
def ranks_at(
    rows: Ranked,
    is_stepwise: bool,
    anchors: Floats,
    offsets: Floats,
    counts: Integers,
    out: Floats,
) -> None:
    """One more than the weight at or below each query, or else the ranks interpolated there."""
    values, weights, ranks = rows
    for query in range(len(counts)):
        left, right = max(counts[query] - 1, 0), min(counts[query], len(values) - 1)
        rank = rank_of(ranks, left)
        if is_stepwise:
            rank = rank + (weight_of(weights, left) + 1) / 2 if counts[query] else 1.0
        elif left < right:
            past = (anchors[query] - values[left]) + offsets[query]
            share = min(max(past / (values[right] - values[left]), 0.0), 1.0)
            rank += share * (rank_of(ranks, right) - rank)
        out[query] = rank
