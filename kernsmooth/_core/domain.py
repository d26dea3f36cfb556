"""Where data live: between bounds, or around a period."""

import math
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from kernsmooth._core.checks import require_finite
from kernsmooth._core.kernels import Kernel
from kernsmooth._loops.jit import Floats, frozen
from kernsmooth._loops.wrapping import wrap_column


@dataclass(frozen=True)
class Domain:
    bounds: Floats  # (n_features, 2), with open ends infinite
    periods: Floats  # (n_features,), 0 where a feature is not periodic

    @staticmethod
    @cache
    def open(n_features: int) -> "Domain":
        bounds = np.array([(-math.inf, math.inf)] * n_features)
        return Domain(frozen(bounds), frozen(np.zeros(n_features)))

    @cached_property
    def is_bounded(self) -> bool:
        return any(map(math.isfinite, self.bounds.flat))

    @cached_property
    def is_periodic(self) -> bool:
        return any(self.periods.tolist())

    @property
    def is_open(self) -> bool:
        return not (self.is_bounded or self.is_periodic)

    @cached_property
    def box(self) -> Floats:
        """The bounds, with (0, period) for a periodic feature."""
        return np.where(self.periods[:, None] > 0, np.outer(self.periods, [0, 1]), self.bounds)

    def wrapped(self, points: Floats) -> Floats:
        """The points with periodic features in [0, period): a copy, if there are any."""
        if not self.is_periodic:
            return points
        n_rows, n_features = points.shape
        columns = np.empty((n_features, n_rows + -n_rows % 8))
        for feature, period in enumerate(self.periods.tolist()):
            if not period:
                columns[feature, :n_rows] = points[:, feature]
            elif wrap_column(frozen(points), feature, period, columns[feature]) > 2.0**50:
                require_finite(points, "X")
                columns[feature, :n_rows] = points[:, feature] % period % period
        return np.asfortranarray(columns[:, :n_rows].T)

    def within_one_period(self, values: Floats) -> Floats:
        """One feature's values, wrapped; but a whole period, which holds all the mass, stays."""
        if not self.is_periodic:
            return values
        return np.where(values == self.periods[0], values, self.wrapped(values[:, None])[:, 0])

    def admitted(self, points: Floats) -> Floats:
        """Training rows, wrapped; those outside the bounds are refused."""
        for feature, (low, high) in enumerate(self.bounds.tolist()):
            column = points[:, feature]
            if (low > -math.inf and column.min(initial=low) < low) or (
                high < math.inf and column.max(initial=high) > high
            ):
                require_finite(column, "X")
                raise ValueError(
                    f"X has rows outside bounds=({low}, {high}) in feature {feature}. "
                    "Widen the bounds, or drop those rows."
                )
        return self.wrapped(points)

    def contains(self, points: Floats) -> np.ndarray:
        inside = np.ones(len(points), bool)
        for feature in np.flatnonzero(np.isfinite(self.bounds).any(axis=1)):
            low, high = self.bounds[feature]
            inside &= (points[:, feature] >= low) & (points[:, feature] <= high)
        return inside

    def folded(self, points: Floats) -> Floats:
        """Each point's image inside the domain."""
        points = self.wrapped(points).copy()
        for column, (low, high) in zip(points.T, self.bounds, strict=True):
            if math.isfinite(width := high - low):
                far = np.abs(column - low) > 2 * width
                column[far] = low + (column[far] - low) % (2 * width)
            for _ in range(2):
                np.copyto(column, low + (low - column), where=column < low)
                np.copyto(column, high - (column - high), where=column > high)
            column.clip(low, high, out=column)
        return points

    def capped(self, bandwidth: Floats, kernel: Kernel) -> Floats:
        """The bandwidth, or a narrower one that is just as flat over a bounded interval."""
        intervals = 3 if kernel.is_gaussian else 256 if kernel.is_compact else 32
        return np.minimum(bandwidth, intervals * (self.box[:, 1] - self.box[:, 0]))
