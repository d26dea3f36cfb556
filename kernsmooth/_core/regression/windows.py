"""The cells within a kernel's reach of some queries, and direct sums over them."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from kernsmooth._core.engine.moments import Moments
from kernsmooth._core.kernels import Kernel
from kernsmooth._core.threads import in_threads, spans
from kernsmooth._loops.jit import Floats, Integers, aligned_zeros
from kernsmooth._loops.windows import (
    BLOCK,
    IDENTITY,
    LANES,
    N_LINKED_CHANNELS,
    Reach,
    Recipe,
    find_windows,
    sum_windows,
)

_MOST_QUERIES, _LEAST_QUERIES = 2**13, 2**6  # in a task, for Ctrl-C: windows grow with the features
_NO_PERIODS = np.zeros(0)


def reach_of(
    points: Floats,
    channels: Floats,
    kernel: Kernel,
    bandwidth: Floats,
    periods: Floats = _NO_PERIODS,
    level: float = 1e-12,
) -> Reach:
    """Cells laid out for windows that end where the kernel has fallen to `level`."""
    members = np.arange(len(points))
    for axis in np.flatnonzero(periods):
        period = periods[axis]
        margin = math.hypot(kernel.reach(level) * bandwidth[axis], period / 2)
        turns = np.arange(-math.ceil(margin / period), math.ceil(margin / period) + 1)
        places = points[:, axis] + period * turns[:, None]
        is_near = np.abs(places - period / 2) < period / 2 + margin
        copied = np.nonzero(is_near)[1]
        points, members = points[copied], members[copied]
        points[:, axis] = places[is_near]
    order = _in_columns(points, 1 / bandwidth)
    points, channels = points[order], np.ascontiguousarray(channels.T[members[order]])
    firsts = np.arange(0, len(points), BLOCK)
    lows, highs = np.minimum.reduceat(points, firsts), np.maximum.reduceat(points, firsts)
    fronts = [np.minimum.accumulate(lows[::-1, 0])[::-1], np.maximum.accumulate(highs[:, 0])]
    layout = np.stack([lows, highs], axis=1), np.array(fronts)
    return Reach(points, channels, *layout, 1 / bandwidth, kernel.code, -math.log(level))


def _in_columns(points: Floats, scales: Floats) -> Integers:
    """An order that runs along the last feature, through columns two bandwidths wide."""
    columns = np.floor(points[:, :-1] * scales[:-1] / 2).T
    return np.lexsort((*points.T, *columns[::-1]))


class Windows:
    """Quickest if queries that follow each other lie close together."""

    def __init__(self, reach: Reach, queries: Floats) -> None:
        self.reach, self.queries = reach, queries
        self._columns = _in_vectors(queries.T)
        starts = reach.fronts[1].searchsorted(self._columns[0, ::LANES])
        self._nearest = np.empty(self._columns.shape[1])
        self._spans = np.empty((len(starts), 2), np.int64)
        find_windows(reach, self._columns, starts, self._nearest, self._spans)

    def sums(
        self, moments: Moments, link: int = IDENTITY, coefficients: Floats | None = None
    ) -> Floats:
        """Of shape (n_moments, n_queries). See `_loops/windows.py` for a link's channels."""
        recipe, sums = _recipe(moments), np.empty((len(moments), len(self._nearest)))
        n_channels = max(self.reach.channels.shape[1], N_LINKED_CHANNELS)
        sizes = len(recipe.monomials), n_channels, len(moments)
        scratch = tuple(aligned_zeros((size, LANES)) for size in sizes)
        coefficients = sums[:0] if coefficients is None else _in_vectors(coefficients)
        windows = self.reach, self._columns, self._nearest, self._spans
        sum_windows(*windows, recipe, link, coefficients, scratch, sums)
        return sums[:, : len(self.queries)]

    @property
    def distances(self) -> Floats:
        """To the nearest cell, in bandwidths."""
        return np.sqrt(self._nearest[: len(self.queries)])

    def take(self, queries: Integers) -> "Windows":
        return Windows(self.reach, self.queries[queries])


def in_windows(reach: Reach, points: Floats, compute: Callable[[Windows], Floats]) -> Floats:
    """The rows that `compute` gives, from each distinct point once, in order and on threads."""
    order = _in_columns(points, reach.scales)
    points = points[order]
    is_first = np.append(True, (points[1:] != points[:-1]).any(axis=1))
    distinct, places = points[is_first], np.empty_like(order)
    places[order] = is_first.cumsum() - 1
    tasks = spans(len(distinct), max(_MOST_QUERIES >> 2 * (points.shape[1] - 1), _LEAST_QUERIES))
    parts = in_threads(lambda span: compute(Windows(reach, distinct[span])), tasks)
    return np.hstack(parts)[:, places]


def _in_vectors(columns: Floats) -> Floats:
    """With the last column repeated to fill a whole vector."""
    count = columns.shape[1]
    padded = np.empty((len(columns), count + -count % LANES))
    padded[:, :count], padded[:, count:] = columns, columns[:, -1:]
    return padded


@cache
def _recipe(moments: Moments) -> Recipe:
    """Monomials are numbered as they first appear, and each must follow those that divide it."""
    numbers = {powers: i for i, powers in enumerate(dict.fromkeys(m.powers for m in moments))}
    monomials = np.zeros((len(numbers), 2), np.int64)
    for powers, number in numbers.items():
        if any(powers):
            axis = int(np.argmax(powers))
            lower = tuple(power - (i == axis) for i, power in enumerate(powers))
            monomials[number] = numbers[lower], axis
    return Recipe(monomials, np.array([(m.channel, numbers[m.powers]) for m in moments]))
