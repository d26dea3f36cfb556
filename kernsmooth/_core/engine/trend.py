"""Straight lines through the responses, from which the local fits take their residuals."""

from dataclasses import dataclass, replace

import numpy as np

from kernsmooth._core.checks import require_finite
from kernsmooth._loops.jit import Floats

_PILOT_ROWS = 512
_WORST_RESIDUAL = 0.25  # of the rise, for a line to keep its slopes
_COLLINEAR = 1e-11  # directions with less of the standardised variance get no slope


@dataclass(frozen=True)
class Line:
    """level + slopes . (x - centre)"""

    level: float
    slopes: Floats
    centre: Floats
    can_slope: np.ndarray  # False along periodic features, and for a local constant

    @property
    def coefficients(self) -> Floats:
        sloping = (self.slopes, self.centre) if self.slopes.any() else ()
        return np.concatenate([[self.level], *sloping])

    def rise(self, points: Floats) -> Floats | float:
        """The line less its level, which is kept apart since it may dwarf the rest."""
        return sum(
            self.slopes[feature] * (points[:, feature] - self.centre[feature])
            for feature in np.flatnonzero(self.slopes)
        )

    def at(self, points: Floats) -> Floats:
        return np.full(len(points), self.level) + self.rise(points)

    def residuals(self, points: Floats, responses: Floats) -> Floats:
        return (responses - self.level) - self.rise(points)

    def suited_to(self, points: Floats, responses: Floats) -> "Line":
        """This line, or a flat one if its slopes, which other rows gave it, miss these by far."""
        if not self.slopes.any():
            return self
        stride = max(len(points) // _PILOT_ROWS, 1)
        points, responses = points[::stride], responses[::stride]
        require_finite(points, "X")
        require_finite(responses, "y")
        misses = np.abs(self.residuals(points, responses))
        if misses.max() <= _WORST_RESIDUAL * np.abs(self.rise(points)).max():
            return self
        return replace(self, level=float(np.median(responses)), slopes=np.zeros_like(self.slopes))

    def __sub__(self, other: "Line") -> "Line":
        level = self.level - other.level - other.slopes @ (self.centre - other.centre)
        return Line(float(level), self.slopes - other.slopes, self.centre, self.can_slope)


def inverse_covariance(covariance: Floats, can_slope: np.ndarray) -> Floats:
    """The pseudo-inverse in standard units, over the features that vary and can slope."""
    variances = covariance.diagonal()
    is_used = can_slope & (variances > 0)
    units = np.where(is_used, variances, np.inf) ** -0.5
    scaling = np.outer(units, units)
    if len(units) == 1:
        return scaling
    return np.linalg.pinv(covariance * scaling, _COLLINEAR, hermitian=True) * scaling


def reference_line(points: Floats, responses: Floats, can_slope: np.ndarray) -> Line:
    """A line to subtract before binning, from a few of the rows.

    It takes out an offset. It has slopes only where a line explains nearly everything: binning
    then blurs nothing of a straight line, while ordinary data are spared its extrapolation.
    """
    stride = max(len(points) // (_PILOT_ROWS + 4 * points.shape[1]), 1)
    points, responses = points[::stride], responses[::stride]
    require_finite(points, "X")
    require_finite(responses, "y")
    middle = np.argpartition(responses, len(responses) // 2)[len(responses) // 2]
    flat = Line(
        float(responses[middle]), np.zeros(len(can_slope)), points[middle].copy(), can_slope
    )
    # A line fits a few rows by chance, however many others are tied.
    if not can_slope.any() or np.count_nonzero(responses != flat.level) < len(can_slope) + 3:
        return flat
    table = np.vstack([(points - flat.centre).T, responses - flat.level])
    units = np.abs(table).max(axis=1) + 1e-300
    table /= units[:, None]
    means = table.mean(axis=1)
    table -= means[:, None]
    products = np.einsum("in,jn->ij", table, table)
    slopes = inverse_covariance(products[:-1, :-1], can_slope) @ products[-1, :-1]
    if slopes @ products[-1, :-1] <= 0.999 * products[-1, -1]:
        return flat
    level = flat.level + (means[-1] - slopes @ means[:-1]) * units[-1]
    return Line(level, slopes * units[-1] / units[:-1], flat.centre, can_slope)
