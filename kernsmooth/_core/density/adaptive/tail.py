"""A slowly falling density over the whole domain, for the rows that have not been seen."""

import math

import numpy as np
from scipy import special

from kernsmooth._core.density.adaptive.outline import Outline
from kernsmooth._core.domain import Domain
from kernsmooth._loops.jit import Floats

_ROWS = 0.4  # the density study is flat from 0.3 to 1
_FREEDOM = 3  # the fewest whole degrees that leave draws a variance
_WIDTH = 2.0  # standard deviations, which the extreme rows of heavy tails set
_PEAK = 2 / (math.pi * math.sqrt(3))  # of Student's density


class Tail:
    """Student's density along each feature, cut at any bounds; flat around a period."""

    def __init__(self, outline: Outline, domain: Domain, share: float = 1.0) -> None:
        self.mass, self.centre = _ROWS * share, outline.centre
        self.scale = _WIDTH * np.maximum(outline.deviation, outline.pilot)
        self._periods, self._box = domain.periods, domain.box
        self._ends = special.stdtr(_FREEDOM, self._standard(domain.bounds.T))
        masses = (self._ends[1] - self._ends[0]) * self.scale / _PEAK
        widths = np.where(self._periods > 0, self._periods, masses)
        self._log_peak = math.log(self.mass) - np.log(widths).sum()

    def log_height(self, points: Floats) -> Floats:
        falls = np.zeros(len(points))
        for column in self._offsets(points).T:
            falls += np.log1p(column**2 / _FREEDOM)
        return -(_FREEDOM + 1) / 2 * falls + self._log_peak

    def slopes(self, points: Floats) -> Floats:
        offsets = self._offsets(points)
        falls = (_FREEDOM + 1) * offsets / (_FREEDOM + offsets**2) / self.scale
        return -falls * np.exp(self.log_height(points))[:, None]

    def draw(self, rng: np.random.Generator, n_samples: int) -> Floats:
        even = rng.random((n_samples, len(self.centre)))
        shares = self._ends[0] + even * (self._ends[1] - self._ends[0])
        draws = self.centre + self.scale * special.stdtrit(_FREEDOM, shares.clip(1e-16, 1 - 1e-16))
        return np.where(self._periods > 0, even * self._periods, draws.clip(*self._box.T))

    def landmarks(self) -> Floats:
        """With one feature: out to where under 1e-15 of the mass is left."""
        return self.centre + self.scale * np.outer([-1, 1], 2.0 ** np.arange(-2, 18)).ravel()

    def _standard(self, points: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return (points - self.centre) / self.scale

    def _offsets(self, points: Floats) -> Floats:
        return self._standard(points).clip(-1e150, 1e150) * (self._periods == 0)
