"""A few thousand rows as they came, to show what binning blurs. Subsamples add, as summaries do."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, reduce
from operator import add
from typing import NamedTuple

import numpy as np

from kernsmooth._core.sample import Sample
from kernsmooth._core.ties import Ties, joint_ties, merged_ties
from kernsmooth._loops.jit import Floats, Integers

_MOST_POINTS = 2**12  # give any share of the rows to within 1%
_MOST_RESPONSES = 2**14  # for the tails of a prediction interval


class Subsample(NamedTuple):
    rows: Sample  # drawn at random, in their order, with the totals of all
    ties: Ties | None = None  # which take a pass over the rows, so only selectors have them
    # (n_features, 2), or None. They coincide only for a constant feature.
    extremes: Floats | None = None

    @property
    def n_bytes(self) -> int:
        rows = self.rows
        arrays = (rows.points, rows.weights, rows.responses, *(self.ties or ()))
        return sum(array.nbytes for array in arrays if isinstance(array, np.ndarray))

    def only(self, features: slice | list[int]) -> "Subsample":
        """For some of the features. Ties stay those of whole rows."""
        rows, ties, extremes = self
        return Subsample(
            replace(rows, points=rows.points[:, features]),
            ties and ties._replace(points=ties.points[:, features]),
            None if extremes is None else extremes[features],
        )


def random_rows(n_rows: int, count: int) -> Integers:
    """At most `count` different rows, ascending: at random, but always the same."""
    if n_rows <= count:
        return np.arange(n_rows)
    return (_ascending_shares(count) * (n_rows - count + 1)).astype(np.int64) + np.arange(count)


@cache
def _ascending_shares(count: int) -> Floats:
    return np.sort(np.random.default_rng(0).random(count))


def subsample_of(sample: Sample, with_ties: bool = True) -> Subsample:
    """It shares no memory with the sample."""
    rows = sample.take(random_rows(len(sample.points), _most_rows(sample)))
    if not with_ties:
        return Subsample(rows)
    extremes = extremes_of(rows.points)
    is_constant = extremes[:, 0] == extremes[:, 1]
    if is_constant.any():  # so few rows can miss a rare value
        extremes[is_constant] = extremes_of(sample.points[:, is_constant])
    return Subsample(rows, merged_ties(sample, _MOST_POINTS, _least_distinct(rows)), extremes)


def _least_distinct(rows: Sample) -> float:
    """About how many distinct points the whole sample has at least, as in the birthday problem."""
    if len(rows.points) == rows.totals.n_rows:
        return 0.0
    _, counts = np.unique(rows.points[:_MOST_POINTS, 0], return_counts=True)
    return min(counts.sum() ** 2 / (counts @ (counts - 1) + 8), 0.8 * rows.totals.n_rows)


def _most_rows(sample: Sample) -> int:
    return _MOST_POINTS if sample.responses is None else _MOST_RESPONSES


def extremes_of(points: Floats) -> Floats:
    return np.array([(column.min(), column.max()) for column in points.T])


def joint_subsample(parts: Sequence[Subsample]) -> Subsample:
    """A subsample of the rows of all the parts."""
    if len(parts) == 1:
        return parts[0]
    rows = _joint_rows([part.rows for part in parts])
    ties = extremes = None
    tables = [p.ties.scaled(p.rows.totals.unit / rows.totals.unit) for p in parts if p.ties]
    if len(tables) == len(parts):
        ties = joint_ties(tables, _MOST_POINTS)
    if known := [part.extremes.T for part in parts if part.extremes is not None]:
        extremes = extremes_of(np.concatenate(known))
    return Subsample(rows, ties, extremes)


def _joint_rows(parts: Sequence[Sample]) -> Sample:
    """Each row's lot is what it would be had all its part's rows drawn one; the lowest are kept."""
    totals = reduce(add, (part.totals for part in parts))
    # Rows that an early release stored have no responses, and give way to those that do.
    parts = [part for part in parts if part.responses is not None] or parts
    points, weights, responses = np.concatenate([part.points for part in parts]), None, None
    if any(part.weights is not None for part in parts):
        own = (np.ones(len(p.points)) if p.weights is None else p.weights for p in parts)
        weights = np.concatenate(
            [w * (part.totals.unit / totals.unit) for w, part in zip(own, parts, strict=True)]
        )
    if parts[0].responses is not None:
        responses = np.concatenate([part.responses for part in parts])
    rows = Sample(points, weights, totals, responses)
    if len(points) <= (most := _most_rows(rows)):
        return rows
    sizes = [len(part.points) for part in parts]
    shares = [size / part.totals.n_rows for size, part in zip(sizes, parts, strict=True)]
    lots = np.random.default_rng(totals.n_rows).random(len(points)) * np.repeat(shares, sizes)
    return rows.take(np.sort(lots.argpartition(most)[:most]))
