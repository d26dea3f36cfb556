"""Straight lines through the responses, from which the local fits take their residuals."""

from dataclasses import dataclass

import numpy as np

from kernsmooth._loops.jit import Floats


@dataclass(frozen=True)
class Line:
    """level + slopes . (x - centre)"""

    level: float
    slopes: Floats
    centre: Floats

    @property
    def coefficients(self) -> Floats:
        return np.concatenate([[self.level], self.slopes, self.centre])

    def rise(self, points: Floats) -> Floats:
        """The line less its level, which is kept apart since it may dwarf the rest."""
        rise = np.zeros(len(points))
        for feature in np.flatnonzero(self.slopes):
            rise += self.slopes[feature] * (points[:, feature] - self.centre[feature])
        return rise

    def residuals(self, points: Floats, responses: Floats) -> Floats:
        return (responses - self.level) - self.rise(points)
