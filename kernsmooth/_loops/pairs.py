"""Tallying the distances between pairs of rows, and summing a Gaussian's derivatives over them."""

import math

import numpy as np

from kernsmooth._loops.jit import Floats, Integers, loop
from kernsmooth._loops.simd import exp, full16, load16, minimum, store, total

N_LAGS = 128
BUCKETS_PER_OCTAVE, LEAST_OCTAVE, N_OCTAVES = 32, -24, 48  # of squared distances


@loop
def spread_sorted(
    values: Floats, weights: Floats, scale: float, places: Integers, nodes: Floats
) -> int:
    """Bin ascending values with the cubic B-spline; list the nodes with weight, and count them.

    The lattice starts afresh after a gap that no lag spans, so no value is too far out for it.
    """
    origin, start, cell, count = values[0], 0, 0, 0
    first = second = third = fourth = 0.0  # the open nodes, from `cell` on
    for row in range(len(values) + 1):
        place = (values[row] - origin) * scale if row < len(values) else math.inf
        if place > cell - start + N_LAGS + 8:
            origin, start, place = values[min(row, len(values) - 1)], cell + N_LAGS + 8, 0.0
        whole = int(place)
        for closed in range(min(start + whole - cell, 4)):
            places[count], nodes[count] = cell + closed, first / 6
            first, second, third, fourth = second, third, fourth, 0.0
            count += 1
        cell = start + whole
        if row < len(values):
            t, s, weight = place - whole, 1 - (place - whole), weights[row]
            first += weight * s * s * s
            second += weight * (4 + t * t * (3 * t - 6))
            third += weight * (4 + s * s * (3 * s - 6))
            fourth += weight * t * t * t
    return count


@loop
def correlate_nodes(places: Integers, nodes: Floats, window: Floats, lags: Floats) -> None:
    """Add to `lags[k]` the products of the nodes that lie k apart. `window` must hold zeros."""
    first = 0
    while first < len(places):
        base, stop, end = places[first], first, first
        while end < len(places) and places[end] - base < len(window):
            window[places[end] - base] = nodes[end]
            stop += places[end] - base + N_LAGS <= len(window)
            end += 1
        for lag in range(0, N_LAGS, 64):
            a, b = load16(lags, lag), load16(lags, lag + 16)
            c, d = load16(lags, lag + 32), load16(lags, lag + 48)
            for node in range(first, stop):
                at, weight = places[node] - base + lag, full16(nodes[np.uint64(node)])
                a, b = a + weight * load16(window, at), b + weight * load16(window, at + 16)
                c, d = c + weight * load16(window, at + 32), d + weight * load16(window, at + 48)
            store(lags, lag, a)
            store(lags, lag + 16, b)
            store(lags, lag + 32, c)
            store(lags, lag + 48, d)
        for node in range(first, end):
            window[places[node] - base] = 0.0
        first = stop


@loop
def tally_distances(
    columns: Floats,
    weights: Floats,
    first: int,
    stop: int,
    squares: Floats,
    bits: Integers,
    tally: Floats,
) -> None:
    """Pair each of some rows with all later ones; `bits` is `squares`, viewed as integers.

    A bucket of `tally` gets the pairs' weight, and that times their squared distance.
    """
    least, greatest = 2.0**LEAST_OCTAVE, 0.999 * 2.0 ** (LEAST_OCTAVE + N_OCTAVES)
    for row in range(first, stop):
        others = weights[row + 1 :]
        squares[: len(others)] = least
        for axis in range(len(columns)):
            here, column = columns[axis, row], columns[axis, row + 1 :]
            for other in range(len(others)):
                square = squares[other] + (column[other] - here) ** 2
                squares[other] = square if square < greatest else greatest
        for other in range(len(others)):
            # A float's exponent and first five digits are a logarithm of sorts.
            bucket = np.uint64((bits[other] >> 47) - BUCKETS_PER_OCTAVE * (1023 + LEAST_OCTAVE))
            weight = weights[row] * others[other]
            tally[bucket, 0] += weight
            tally[bucket, 1] += weight * squares[other]


@loop
def laplacian_sum(
    squares: Floats, masses: Floats, variance: float, order: int, n_features: int, extra: float
) -> float:
    """Sum a power of the Laplacian of a Gaussian, plus `extra` times the power that is two higher.

    Each is scaled to 1 at 0, and is a Laguerre polynomial times the Gaussian. The pairs come in
    whole vectors.
    """
    half, sums = n_features / 2, full16(0.0)
    for at in range(0, len(squares), 16):
        x = minimum(load16(squares, at) * (0.5 / variance), 1e3)
        lowest, lower, highest = full16(0.0), full16(0.0), full16(1.0)
        for k in range(order + 2):
            following = ((2 * k + half - x) * highest - k * lower) * (1 / (k + half))
            lowest, lower, highest = lower, highest, following
        sums += load16(masses, at) * (lowest + extra * highest) * exp(-x)
    return total(sums)
