"""What kind of values a response takes: its spread, rounding step, atoms and bounds."""

import math
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from kernsmooth._core.sample import Sample
from kernsmooth._loops.jit import Floats

# An atom holds this share of the rows, and this many times those of a usual or nearby value.
_LEAST_ATOM, _ATOM_CONTRAST, _MOST_ATOMS = 0.02, 8.0, 8
_NEIGHBOURS = 7  # distinct values, with the atom in the middle
_FINEST_STEP = 1e-3  # spreads: finer rounding shows in no estimate
_SOFTNESS = 0.25  # spreads from a bound, within which the axis turns logarithmic


class ResponseTally(NamedTuple):
    """A response's distinct values, in order, and the rows at each."""

    values: Floats
    counts: Floats

    @classmethod
    def of(cls, rows: Sample) -> "ResponseTally":
        assert rows.responses is not None
        values, ties = np.unique(rows.responses, return_inverse=True)
        counts = np.bincount(ties, rows.weights if rows.totals.are_counts else None)
        return cls(values, counts.astype(float))

    def centre_and_spread(self) -> tuple[float, float]:
        """The median, and the median distance from it of the other values."""
        centre = _median(self.values, self.counts)
        others = self.values != centre
        if not others.any():
            return centre, 1e-3 * (abs(centre) or 1.0)
        return centre, _median(np.abs(self.values[others] - centre), self.counts[others])

    def step(self) -> float:
        """The least gap between values, if nearly all gaps are multiples of it; else 0."""
        gaps = np.diff(self.values)
        gaps = gaps[gaps > 8 * np.spacing(np.abs(self.values[1:]))]
        if not len(gaps):
            return 0.0
        multiples = np.minimum(gaps, 1e15 * gaps.min()) / gaps.min()
        return gaps.min() if (np.abs(multiples - multiples.round()) < 0.01).mean() > 0.9 else 0.0

    def atoms(self) -> Floats:
        """The values, in order, that hold far more rows than rounding explains."""
        others = np.arange(_NEIGHBOURS) != _NEIGHBOURS // 2
        nearby = ndimage.maximum_filter(self.counts, footprint=others, mode="constant")
        usual = np.maximum(nearby, np.median(self.counts))
        least = np.maximum(_ATOM_CONTRAST * usual, _LEAST_ATOM * self.counts.sum())
        found = np.flatnonzero(self.counts >= least)
        return self.values[np.sort(found[np.argsort(-self.counts[found])[:_MOST_ATOMS]])]

    def ends(self, responses: Floats, bounds: tuple[float, float]) -> Floats:
        """Two rows with the ends of each response's step, or one row if there is no rounding.

        All are strictly inside the bounds: a value on one moves a little towards the nearest other.
        """
        step, spread = self.step(), self.centre_and_spread()[1]
        offsets = np.array([[-0.5], [0.5]] if step > _FINEST_STEP * spread else [[0.0]]) * step
        gaps = np.abs((self.values + offsets).ravel().clip(*bounds) - np.array(bounds)[:, None])
        reach = min(spread, bounds[1] - bounds[0])
        low, high = gaps.min(axis=1, where=gaps > 0, initial=reach) / 4
        return (responses + offsets).clip(bounds[0] + low, bounds[1] - high)


class Axis(NamedTuple):
    """The response in spreads from its centre, with any bounds moved out to infinity."""

    centre: float
    spread: float
    low: float
    high: float

    def opened(self, responses: Floats) -> Floats:
        """The inverse of `closed`; infinite at the bounds and beyond."""
        with np.errstate(over="ignore"):
            values = (responses.clip(self.low, self.high) - self.centre) / self.spread
        for side, nearness in self._nearness(responses):
            values -= side * _SOFTNESS * nearness
        return values

    def log_slope(self, responses: Floats) -> Floats:
        """Of `opened`, strictly inside the bounds."""
        logs = np.full(len(responses), self._log_reach() - math.log(self.spread))
        return logs + sum(nearness for _, nearness in self._nearness(responses))

    def closed(self, values: Floats) -> Floats:
        """A soft clip. Each half is measured from its own bound, to keep small distances exact."""
        soft, width = _SOFTNESS * self.spread, (self.high - self.low) / (_SOFTNESS * self.spread)
        responses, nearest = self.centre + self.spread * values, np.array(np.inf)
        for side, bound in self._bounds():
            depth = side * ((self.centre - bound) / soft + values / _SOFTNESS)
            distance = np.logaddexp(0, depth) - np.logaddexp(0, depth - width)
            # Far from a bound the clip does nothing, and measuring from there would lose digits.
            is_near = depth < np.minimum(nearest, 40)
            responses, nearest = np.where(is_near, bound + side * soft * distance, responses), depth
        return responses

    def _bounds(self) -> list[tuple[int, float]]:
        return [(side, end) for side, end in ((1, self.low), (-1, self.high)) if math.isfinite(end)]

    def _nearness(self, responses: Floats) -> list[tuple[int, Floats]]:
        """For each bound, -log(1 - exp(-distance)): infinite there, and 0 far from it."""
        soft = _SOFTNESS * self.spread
        with np.errstate(divide="ignore", over="ignore"):
            return [
                (side, -np.log(-np.expm1(-np.maximum(side * (responses - bound), 0.0) / soft)))
                for side, bound in self._bounds()
            ]

    def _log_reach(self) -> float:
        return math.log(-math.expm1((self.low - self.high) / (_SOFTNESS * self.spread)))


def _median(values: Floats, counts: Floats) -> float:
    order = np.argsort(values)
    below = np.cumsum(counts[order])
    return float(values[order[np.searchsorted(below, below[-1] / 2)]])
