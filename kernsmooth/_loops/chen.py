"""Sums of Chen's kernels, without their factor that depends on the query alone.

In bandwidths, let a query lie x from a bound and a row z. The gamma kernel is then proportional
to exp(-D), with the deviance D = x log(x / z) + z - x. The beta kernel has one D for each bound.
"""

from typing import NamedTuple

from kernsmooth._loops.jit import Floats, Integers, loop, step
from kernsmooth._loops.log_sums import LANES
from kernsmooth._loops.simd import (
    Vector,
    exp,
    full16,
    lane,
    load16,
    maximum,
    minimum,
    smallest,
    store,
    total,
    where,
)

FARTHEST = 1e300  # distances stop here, so that log densities stay finite


class Points(NamedTuple):
    values: Floats
    log_distances: Floats  # in bandwidths, with a row for each bound
    rates: Floats  # one over the bandwidth, negative for an upper bound


# The anchors and offsets; then the distances and their logs, with a row for each bound.
Queries = tuple[Floats, Floats, Floats, Floats]


@step
def _deviances(points: Points, start: int, queries: Queries, query: int) -> Vector:
    anchors, offsets, distances, log_distances = queries
    differences = load16(points.values, start) - anchors[query] - offsets[query]
    sums = full16(0.0)
    for bound in range(len(points.rates)):
        x = distances[bound, query]
        excess = maximum(minimum(differences * points.rates[bound], FARTHEST), -FARTHEST)
        log_z = load16(points.log_distances, bound * len(points.values) + start)
        deviances = x * (log_distances[bound, query] - log_z) + excess
        if x > 1e4:  # that cancels near x = z, where log(z / x) = 2 artanh(v) has a short series
            v = excess / (excess + 2.0 * x)
            w = v * v
            tail = w * (1 / 3 + w * (1 / 5 + w * (1 / 7 + w * (1 / 9))))
            deviances = where(w < 1e-3, v * (excess - 2.0 * x * tail), deviances)
        sums += deviances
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
        deviances = _deviances(points, centre, queries, query)
        least = smallest(deviances)
        sums = exp(least - deviances) * load16(weights, centre)
        for stride in (-LANES, LANES):
            start, latest = centre + stride, least
            while 0 <= start <= len(weights) - LANES and latest <= least + depth:
                deviances = _deviances(points, start, queries, query)
                sums += exp(minimum(least - deviances, 0.0)) * load16(weights, start)
                start, latest = start + stride, lane(deviances, LANES - 1 if stride > 0 else 0)
        out[query], log_units[query] = total(sums), log_units[query] - least


@loop
def subtract_deviances(points: Points, queries: Queries, terms: Floats) -> None:
    """Subtract D from `terms[query, row]`."""
    for query in range(len(terms)):
        for start in range(0, len(points.values), LANES):
            at = query * len(points.values) + start
            store(terms, at, load16(terms, at) - _deviances(points, start, queries, query))
