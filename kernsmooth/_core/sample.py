"""Training rows with their weights, and what the weights mean."""

import math
from dataclasses import dataclass, replace

import numpy as np

from kernsmooth._loops.jit import Floats, frozen
from kernsmooth._loops.weights import weight_totals

_FAINTEST = 1e-220  # of the greatest weight: less would underflow once spread over the nodes


@dataclass(frozen=True)
class Totals:
    """Sums over the weights. They add, so they stand in for rows that are gone."""

    n_rows: int
    weight: float
    squared_weight: float
    are_counts: bool
    unit: float = 1.0  # the caller's weights were divided by this, to keep their squares finite

    @property
    def n_effective(self) -> float:
        """The sum of counts, or Kish's sample size for relative weights."""
        return self.weight * (self.unit if self.are_counts else self.weight / self.squared_weight)

    @property
    def own_weight(self) -> float:
        """What leaving a row out takes away, on average over the weight."""
        return self.weight / self.n_effective

    def __add__(self, other: "Totals") -> "Totals":
        unit = max(self.unit, other.unit)
        mine, theirs = self.unit / unit, other.unit / unit
        return Totals(
            self.n_rows + other.n_rows,
            self.weight * mine + other.weight * theirs,
            self.squared_weight * mine**2 + other.squared_weight * theirs**2,
            self.are_counts and other.are_counts,
            unit,
        )


@dataclass(frozen=True)
class Sample:
    """Rows of float64 in any layout. The arrays may be the caller's: never alter or keep them."""

    points: Floats  # (n_rows, n_features)
    weights: Floats | None  # positive; None for ones
    totals: Totals
    responses: Floats | None = None

    @property
    def n_features(self) -> int:
        return self.points.shape[1]

    def take(self, rows: slice | np.ndarray) -> "Sample":
        """Some of the rows, still with the totals of all."""
        weights, responses = (a if a is None else a[rows] for a in (self.weights, self.responses))
        # `take` is quicker than indexing, but first copies an array of another layout.
        if isinstance(rows, slice) or rows.dtype == bool or not self.points.flags.c_contiguous:
            return Sample(self.points[rows], weights, self.totals, responses)
        return Sample(self.points.take(rows, axis=0), weights, self.totals, responses)


def weighted_sample(
    points: Floats,
    weights: Floats | None = None,
    responses: Floats | None = None,
    weighting: str = "auto",
) -> Sample:
    """Read the weights as `weighting` says, and drop the rows that have none."""
    n_rows = len(points)
    if weights is None:
        totals = Totals(n_rows, float(n_rows), float(n_rows), weighting != "relative")
        return Sample(points, None, totals, responses)
    weights = np.ascontiguousarray(weights)
    least, greatest, weight, squared_weight, are_whole = weight_totals(frozen(weights))
    if math.isnan(weight) or math.isinf(greatest):
        raise ValueError("sample_weight contains NaN or infinity. Drop those rows, or give them 0.")
    if least < 0:
        raise ValueError("sample_weight has negative values. Every weight must be 0 or more.")
    if greatest == 0:
        raise ValueError("All sample weights are zero. Give at least one row a positive weight.")
    are_counts = are_whole if weighting == "auto" else weighting == "counts"
    if not 1e-30 < greatest < 1e30:
        unit = 2.0 ** (math.frexp(greatest)[1] - 1)
        sample = weighted_sample(points, weights / unit, responses)
        return replace(sample, totals=replace(sample.totals, are_counts=are_counts, unit=unit))
    if least < (faintest := _FAINTEST * greatest):
        weights = np.where(weights > 0, np.maximum(weights, faintest), 0.0)
    totals = Totals(n_rows, weight, squared_weight, are_counts)
    if least > 0:
        return Sample(points, weights, totals, responses)
    rows = np.flatnonzero(weights)
    return Sample(points, weights, replace(totals, n_rows=len(rows)), responses).take(rows)
