"""Sums of products of Patil's or Chen's kernels over several features; see `sweep.py`."""

import math
from typing import NamedTuple

from kernsmooth._loops.chen import CANCELLING, deviances
from kernsmooth._loops.jit import Floats, loop, step
from kernsmooth._loops.patil import FARTHEST_RADIUS
from kernsmooth._loops.profiles import EXPONENTIAL, GAUSSIAN, compact_profile
from kernsmooth._loops.simd import (
    Vector,
    exp,
    full8,
    full16,
    load8,
    load16,
    maximum,
    minimum,
    rough_exp,
    smallest,
    store,
    total,
    where,
)
from kernsmooth._loops.sweep import CUTOFF, LEAF, SHIFT, TOTAL, raise_shift, sweeping

_LANES = 16


class Products(NamedTuple):
    """Each factor has a few consecutive lines of `rows` and of `queries`, the values first.

    Patil's have the rates for a row below its query and above; rows whose rates are 1 omit them.
    Chen's have a factor for each bound: rows add the log of the distance from it, and queries
    that distance, its log, and the rate of `chen.Points`.
    """

    rows: Floats
    weights: Floats
    queries: Floats
    kernel: int
    is_rough: bool
    depths: Floats  # room for minus the log of the kernel at each row of a leaf


@step
def _rows(terms: Products, line: int, start: int) -> Vector:
    return load16(terms.rows, line * terms.rows.shape[1] + start)


@step
def _queries(terms: Products, line: int, group: int) -> Vector:
    return load8(terms.queries, line * terms.queries.shape[1] + group)


@step
def _add_depths(terms: Products, leaf: int, query: int, state: Floats) -> None:
    least = full16(math.inf)
    for row in range(0, LEAF, _LANES):
        least = minimum(least, load16(terms.depths, row))
    peak, sums = -smallest(least), full16(0.0)
    if peak < state[CUTOFF, query]:
        return
    if peak > state[SHIFT, query]:
        raise_shift(state, query, peak)
    for row in range(0, LEAF, _LANES):
        logs = -state[SHIFT, query] - load16(terms.depths, row)
        heights = rough_exp(logs) if terms.is_rough else exp(logs)
        sums += heights * load16(terms.weights, leaf * LEAF + row)
    state[TOTAL, query] += total(sums)


@step
def _patil_ceilings(terms: Products, boxes: Floats, node: int, group: int) -> Vector:
    depths, n_factors = full8(0.0), len(terms.queries) // 3
    for factor in range(n_factors):
        line = factor if len(terms.rows) == n_factors else 3 * factor
        x = _queries(terms, 3 * factor, group)
        below = (x - boxes[node, len(terms.rows) + line]) * _queries(terms, 3 * factor + 1, group)
        above = (boxes[node, line] - x) * _queries(terms, 3 * factor + 2, group)
        if len(terms.rows) > n_factors:
            below, above = below * boxes[node, line + 1], above * boxes[node, line + 2]
        u = minimum(maximum(maximum(below, above), 0.0), FARTHEST_RADIUS)
        if terms.kernel > EXPONENTIAL:
            depths = where(u < 1.0, depths, math.inf)
        else:
            depths += 0.5 * u * u if terms.kernel == GAUSSIAN else u
    return -depths


@step
def _patil_radii(terms: Products, factor: int, start: int, query: int) -> Vector:
    has_rates = len(terms.rows) == len(terms.queries)
    line = 3 * factor if has_rates else factor
    distances = terms.queries[3 * factor, query] - _rows(terms, line, start)
    if has_rates:
        below = distances * _rows(terms, line + 1, start)
        above = distances * _rows(terms, line + 2, start)
    else:
        below = distances * terms.queries[3 * factor + 1, query]
        above = distances * terms.queries[3 * factor + 2, query]
    return minimum(maximum(below, -above), FARTHEST_RADIUS)


@step
def _add_patil(terms: Products, leaf: int, query: int, state: Floats) -> None:
    for row in range(0, LEAF, _LANES):
        depths = full16(0.0)
        for factor in range(len(terms.queries) // 3):
            u = _patil_radii(terms, factor, leaf * LEAF + row, query)
            depths += 0.5 * u * u if terms.kernel == GAUSSIAN else u
        store(terms.depths, row, depths)
    _add_depths(terms, leaf, query, state)


@step
def _add_compact(terms: Products, leaf: int, query: int, state: Floats) -> None:
    sums = full16(0.0)
    for start in range(leaf * LEAF, (leaf + 1) * LEAF, _LANES):
        products = load16(terms.weights, start)
        for factor in range(len(terms.queries) // 3):
            u = _patil_radii(terms, factor, start, query)
            products *= compact_profile(terms.kernel, u * u)
        sums += products
    state[SHIFT, query] = 0.0
    state[TOTAL, query] += total(sums)


@step
def _chen_ceilings(terms: Products, boxes: Floats, node: int, group: int) -> Vector:
    """A deviance is least at the point of the box that is nearest the query."""
    depths, n_lines = full8(0.0), len(terms.rows)
    for line in range(0, n_lines, 2):
        value, log_x = _queries(terms, 2 * line, group), _queries(terms, 2 * line + 2, group)
        nearest = minimum(maximum(value, boxes[node, line]), boxes[node, n_lines + line])
        log_z = minimum(maximum(log_x, boxes[node, line + 1]), boxes[node, n_lines + line + 1])
        excess = (nearest - value) * terms.queries[2 * line + 3, group]
        depths += deviances(_queries(terms, 2 * line + 1, group), log_x - log_z, excess, True)
    return -depths


@step
def _add_chen(terms: Products, leaf: int, query: int, state: Floats) -> None:
    queries = terms.queries
    for row in range(0, LEAF, _LANES):
        depths, start = full16(0.0), leaf * LEAF + row
        for line in range(0, len(terms.rows), 2):
            x, rate = queries[2 * line + 1, query], queries[2 * line + 3, query]
            excess = (_rows(terms, line, start) - queries[2 * line, query]) * rate
            log_ratio = queries[2 * line + 2, query] - _rows(terms, line + 1, start)
            depths += deviances(x, log_ratio, excess, x > CANCELLING)
        store(terms.depths, row, depths)
    _add_depths(terms, leaf, query, state)


_sweep_patil = sweeping(_patil_ceilings, _add_patil)
_sweep_compact = sweeping(_patil_ceilings, _add_compact)
_sweep_chen = sweeping(_chen_ceilings, _add_chen)


@loop
def sum_patil(terms: Products, boxes: Floats, log_share: float, state: Floats) -> None:
    _sweep_patil(terms, boxes, log_share, state)


@loop
def sum_compact(terms: Products, boxes: Floats, log_share: float, state: Floats) -> None:
    _sweep_compact(terms, boxes, log_share, state)


@loop
def sum_chen(terms: Products, boxes: Floats, log_share: float, state: Floats) -> None:
    _sweep_chen(terms, boxes, log_share, state)
