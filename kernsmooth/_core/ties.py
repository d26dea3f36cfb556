"""Merging rows that share a point: all of them, or a bounded sample of the distinct points."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kernsmooth._core.sample import Sample
from kernsmooth._loops.jit import Floats, frozen
from kernsmooth._loops.ties import merge_rows

_NOTHING = np.empty(0)


class Ties(NamedTuple):
    """Distinct points, each with sums over all of its rows.

    A hash of the point decides which are kept and in what order (Gibbons, 2001), so the table is
    the same however the rows were ordered or split, and shows copies that lie far apart.
    """

    points: Floats
    counts: Floats  # of rows
    weights: Floats
    squared_weights: Floats
    means: Floats | None  # of the responses
    scatter: Floats | None  # their weighted sum of squares about the mean
    share: float = 1.0  # the chance that a point was kept

    @property
    def is_complete(self) -> bool:
        return self.share == 1

    def scaled(self, factor: float) -> "Ties":
        """With every weight multiplied."""
        return self._replace(
            weights=self.weights * factor,
            squared_weights=self.squared_weights * factor**2,
            scatter=None if self.scatter is None else self.scatter * factor,
        )


def merged_ties(sample: Sample, most: int | None = None, n_distinct: float = 0) -> Ties:
    """Every distinct point; or, if there are more than `most`, from half as many to that many.

    A low guess at `n_distinct` saves time, and changes nothing.
    """
    fields = (None, sample.weights, None, sample.responses, None)
    if most and n_distinct > 2 * most:
        share = 0.5 ** math.floor(math.log2(n_distinct / most))
        if (ties := _merged(sample.points, fields, share, most)).share < share:
            return ties
    return _merged(sample.points, fields, 1.0, most)


def joint_ties(parts: Sequence[Ties], most: int | None = None) -> Ties:
    """What `merged_ties` would give for the rows of all the parts."""
    *fields, shares = zip(*parts, strict=True)
    points, *sums = (None if field[0] is None else np.concatenate(field) for field in fields)
    assert points is not None
    return _merged(points, sums, min(shares), most)


def _merged(
    points: Floats, fields: Sequence[Floats | None], share: float, most: int | None
) -> Ties:
    room = min(most or len(points), len(points)) + 1
    slots = np.full(2 << room.bit_length(), -1, np.int64)
    hashes, firsts, sums = np.empty(room, np.uint64), np.empty(room, np.int64), np.empty((room, 5))
    given = (frozen(_NOTHING if f is None else np.ascontiguousarray(f)) for f in fields)
    table = (np.empty(512, np.uint64), slots, hashes, firsts, sums)
    size, halvings = merge_rows(frozen(points), *given, round(-math.log2(share)), *table)
    order = hashes[:size].argsort()
    counts, weights, squared_weights, rises, squared_rises = sums.take(order, axis=0).T.copy()
    firsts, means, scatter = firsts[order], fields[3], None
    if means is not None:
        means = means[firsts] + rises / weights
        scatter = np.maximum(squared_rises - rises * (rises / weights), 0.0)
    return Ties(points[firsts], counts, weights, squared_weights, means, scatter, 0.5**halvings)
