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
    IDENTITY,
    LANES,
    N_LINKED_CHANNELS,
    Reach,
    Recipe,
    find_windows,
    sum_windows,
)

_MOST_QUERIES, _PAIRS_PER_TASK = 2**12, 2**23  # few enough for the cache, and for Ctrl-C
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
    order = np.argsort(points[:, 0], kind="stable")
    channels = np.ascontiguousarray(channels.T[members[order]])
    return Reach(points[order], channels, 1 / bandwidth, kernel.code, -math.log(level))


class Windows:
    """Quickest if queries that follow each other lie close together."""

    def __init__(self, reach: Reach, queries: Floats) -> None:
        self.reach, self.queries = reach, queries
        self._columns = _in_vectors(queries.T)
        starts = reach.points[:, 0].searchsorted(self._columns[0, ::LANES])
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
    strips = np.floor(points[:, :-1] * reach.scales[:-1]).T
    order = np.lexsort((*points.T, *strips[::-1]))
    points = points[order]
    is_first = np.append(True, (points[1:] != points[:-1]).any(axis=1))
    distinct, places = points[is_first], np.empty_like(order)
    places[order] = is_first.cumsum() - 1
    size = _PAIRS_PER_TASK // len(reach.points) if points.shape[1] > 1 else _MOST_QUERIES
    tasks = spans(len(distinct), min(max(size, 4 * LANES), _MOST_QUERIES))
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
