"""Sums of two-piece kernels: one scale for the rows on each side of a query."""

from typing import NamedTuple

from kernsmooth._loops.jit import Floats, Integers, loop, step
from kernsmooth._loops.profiles import EXPONENTIAL, GAUSSIAN, compact_profile
from kernsmooth._loops.ranks import LANES
from kernsmooth._loops.simd import (
    Vector,
    exp,
    full16,
    load16,
    minimum,
    rough_exp,
    smallest,
    total,
)

_ROUGH_RADIUS = 5.5  # a Gaussian sum cut off sooner has no use for a precise exponential
FARTHEST_RADIUS = 1e150  # radii stop here, so that log densities stay finite


class Side(NamedTuple):
    """Sorted points as they act on the queries to one side of them, padded by a vector.

    A point's radius is its distance, times its own rate, times the query's.
    """

    points: Floats
    weights: Floats
    rates: Floats
    below: Floats  # the weight of the points before each
    margins: Floats  # no point from this one outwards is within `covered` of a query further away
    covered: float
    widest: float  # one over the least rate
    outwards: int  # -1 for the points that lie below their queries, else 1


Query = tuple[float, float, float, int]  # anchor, offset, rate and the nearest point of a side


@loop
def fill_margins(side: Side) -> None:
    """Expects each point's own margin, and extends it to cover the points beyond."""
    n_points = len(side.points) - 2 * LANES
    for index in range(1, n_points):
        at = LANES + (index if side.outwards < 0 else n_points - 1 - index)
        beyond = at + side.outwards
        inherited = side.margins[beyond] - abs(side.points[beyond] - side.points[at])
        side.margins[at] = max(side.margins[at], inherited)


@step
def _distance(side: Side, query: Query, at: int) -> float:
    return abs(side.points[at] - query[0] - query[1])


@step
def _radii(side: Side, query: Query, inner: int) -> tuple[Vector, int]:
    """Those of the vector of points from `inner` outwards, and where it starts."""
    start = inner if side.outwards > 0 else inner - (LANES - 1)
    distances = load16(side.points, start) - query[0] - query[1]
    rates = load16(side.rates, start) * (query[2] * side.outwards)
    return minimum(distances * rates, FARTHEST_RADIUS), start


@step
def _slack(side: Side, query: Query, radius: float) -> float:
    """How far past its margin a point can be, with it or one beyond still within `radius`."""
    return min((radius - side.covered) * side.widest / query[2], 1e308)


@step
def _least_radius(side: Side, query: Query, least: float) -> float:
    at = query[3]
    while _distance(side, query, at) - side.margins[at] < max(_slack(side, query, least), 0.0):
        least = min(least, smallest(_radii(side, query, at)[0]))
        at += LANES * side.outwards
        if not LANES <= at < len(side.points) - LANES:
            break
    return least


@step
def _side_sum(side: Side, query: Query, kernel: int, least: float, radius: float) -> Vector:
    """The weighted sum of k / k(`least`) over the points within `radius`."""
    sums, at, slack = full16(0.0), query[3], _slack(side, query, radius)
    is_rough = kernel == GAUSSIAN and radius < _ROUGH_RADIUS and least == 0
    while LANES <= at < len(side.points) - LANES:
        if at != query[3] and _distance(side, query, at) - side.margins[at] > slack:
            break
        u, start = _radii(side, query, at)
        if is_rough:
            terms = rough_exp(-0.5 * u * u)
        elif kernel > EXPONENTIAL:
            terms = compact_profile(kernel, u * u)
        else:
            drop = minimum(least - u, 0.0)
            terms = exp(drop * (0.5 * u + 0.5 * least) if kernel == GAUSSIAN else drop)
        sums += terms * load16(side.weights, start)
        at += LANES * side.outwards
    return sums


@step
def _nearest_radius(side: Side, query: Query) -> float:
    return min(
        _distance(side, query, query[3]) * (side.rates[query[3]] * query[2]), FARTHEST_RADIUS
    )


@loop
def two_piece_sums(
    lower: Side,
    upper: Side,
    kernel: int,
    reach: float,
    follows_tails: bool,
    queries: tuple[Floats, ...],
    counts: tuple[Integers, Integers],
    out: Floats,
    log_units: Floats,
) -> None:
    """The weighted sum of k over the points within `reach` of each query, in its own unit.

    `queries` are the anchors, the offsets, and the rates for the points below and above. With
    `follows_tails`, the reach counts from the nearest point, so that no sum is empty.
    """
    anchors, offsets, lower_rates, upper_rates = queries
    for row in range(len(out)):
        down = anchors[row], offsets[row], lower_rates[row], counts[0][row] - 1
        up = anchors[row], offsets[row], upper_rates[row], counts[1][row]
        # Each side condensed the rows in its own way. Weight that lies so near the query that
        # neither side counts it, or both do, has k = 1.
        uncounted = upper.below[counts[1][row]] - lower.below[counts[0][row]]
        least = 0.0
        if follows_tails and uncounted == 0:
            nearest = min(_nearest_radius(lower, down), _nearest_radius(upper, up))
            if nearest > 1:
                least = _least_radius(upper, up, _least_radius(lower, down, nearest))
        radius = reach + least * (1 + 1e-12)  # far out, the reach is lost in rounding
        sums = _side_sum(lower, down, kernel, least, radius)
        counted = total(sums + _side_sum(upper, up, kernel, least, radius))
        log_units[row] = -0.5 * least * least if kernel == GAUSSIAN else -least
        out[row] = max(counted + uncounted, 1e-3 * counted)
