"""Where queries fall among sorted rows.

A query is `anchor + offset`, so that quadrature can resolve a kernel narrower than the spacing
of float64 around its row.
"""

import numpy as np

from kernsmooth._loops.jit import Floats, Integers, loop


@loop
def count_up_to(values: Floats, anchors: Floats, offsets: Floats, counts: Integers) -> None:
    """Count the values at or below each query, into zeros.

    The binary searches advance together, so that none waits for memory alone.
    """
    remaining = len(values) + 1
    while remaining > 1:
        half = remaining // 2
        for query in range(len(counts)):
            value = values[np.uint64(counts[query] + half - 1)]
            counts[query] += half * (value - anchors[query] <= offsets[query])
        remaining -= half


@loop
def ranks_at(
    rows: tuple[Floats, ...],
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
        if is_stepwise:
            out[query] = ranks[left] + (weights[left] + 1) / 2 if counts[query] else 1.0
        elif left == right:
            out[query] = ranks[left]
        else:
            past = (anchors[query] - values[left]) + offsets[query]
            share = min(max(past / (values[right] - values[left]), 0.0), 1.0)
            out[query] = ranks[left] + share * (ranks[right] - ranks[left])
