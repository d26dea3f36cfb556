"""Sums of Chen's kernels, without their factor that depends on the query alone.

In bandwidths, let a query lie x from a bound and a row z. The gamma kernel is then proportional
to exp(-D), with the deviance D = x log(x / z) + z - x. The beta kernel has one D for each bound.
"""

from typing import NamedTuple

from kernsmooth._loops.jit import Floats, Integers, loop, step
from kernsmooth._loops.ranks import LANES
from kernsmooth._loops.simd import (
    Vector,
    exp,
    full16,
    lane,
    load16,
    maximum,
    minimum,
    smallest,
    total,
    where,
)

FARTHEST = 1e300  # distances stop here, so that log densities stay finite
CANCELLING = 1e4  # the distance from a bound beyond which the deviance's plain formula loses digits


class Points(NamedTuple):
    values: Floats
    log_distances: Floats  # in bandwidths, with a row for each bound
    rates: Floats  # one over the bandwidth, negative for an upper bound


# The anchors and offsets; then the distances and their logs, with a row for each bound.
Queries = tuple[Floats, Floats, Floats, Floats]


@step
def deviances(x: Vector, log_ratio: Vector, excess: Vector, may_cancel: bool) -> Vector:
    """D, from log(x / z) and z - x."""
    excess = maximum(minimum(excess, FARTHEST), -FARTHEST)
    plain = x * log_ratio + excess
    if not may_cancel:
        return plain
    v = excess / (excess + 2.0 * x)  # near x = z, log(z / x) = 2 artanh(v) has a short series
    w = v * v
    tail = w * (1 / 3 + w * (1 / 5 + w * (1 / 7 + w * (1 / 9))))
    return where(w < 1e-3, v * (excess - 2.0 * x * tail), plain)


@step
def _deviances(points: Points, start: int, queries: Queries, query: int) -> Vector:
    anchors, offsets, distances, log_distances = queries
    differences = load16(points.values, start) - anchors[query] - offsets[query]
    sums = full16(0.0)
    for bound in range(len(points.rates)):
        x = distances[bound, query]
        log_z = load16(points.log_distances, bound * len(points.values) + start)
        log_ratio, excess = log_distances[bound, query] - log_z, differences * points.rates[bound]
        sums += deviances(x, log_ratio, excess, x > CANCELLING)
    return sums


@loop
def deviance_sums(
    points: Points,
    weights: Floats,
    depth: float,
    queries: Queries,
    counts: Integers,
    out: Floats,
    log_units: Floats,
) -> None:
    """The weighted sum of exp(-D), in its own unit, over sorted points padded by a vector.

    D grows away from the query, so each direction stops once it is `depth` above the least.
    Expects `log_units` to hold the factors that were left out.
    """
    for query in range(len(out)):
        centre = min(max(counts[query] - LANES // 2, 0), len(weights) - LANES)
        found = _deviances(points, centre, queries, query)
        least = smallest(found)
        sums = exp(least - found) * load16(weights, centre)
        for stride in (-LANES, LANES):
            start, latest = centre + stride, least
            while 0 <= start <= len(weights) - LANES and latest <= least + depth:
                found = _deviances(points, start, queries, query)
                sums += exp(minimum(least - found, 0.0)) * load16(weights, start)
                start, latest = start + stride, lane(found, LANES - 1 if stride > 0 else 0)
        out[query], log_units[query] = total(sums), log_units[query] - least
