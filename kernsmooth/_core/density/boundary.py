"""The local linear boundary correction, made non-negative as by Jones and Foster (1996).

With g the plain estimate over the kernel's mass inside the bounds, and l the local linear
estimate, the corrected one is g exp(l / g - 1).
"""

import math
from dataclasses import replace
from functools import cache, cached_property, reduce

import numpy as np
from scipy import special
from scipy.integrate import cumulative_simpson

from kernsmooth._core.density.drawing import accepted
from kernsmooth._core.density.model import BinnedDensity
from kernsmooth._core.domain import Domain
from kernsmooth._core.engine.moments import Moment, Moments, Sums
from kernsmooth._core.grids import density_on_grid
from kernsmooth._core.kernels import Kernel
from kernsmooth._loops.jit import Floats

_STEPS = 8192
_TAIL = 1e-12
_FEWEST_NODES, _MOST_NODES = 2**14, 2**18  # of a quadrature over several features
_PANEL_NODES = 6  # to two standard deviations of the kernel


class LinearBoundaryDensity(BinnedDensity):
    """With several features, the kernel's moments inside the bounds are taken axis by axis.

    That is exact for the Gaussian, and for the others wherever only one bound is within reach.
    """

    def gradient(self, points: Floats) -> Floats:
        """From a parabola through three close points, all inside the bounds."""
        gradient = np.empty(points.shape)
        for feature, (low, high) in enumerate(self.domain.bounds):
            step = 2e-3 * min(self.bandwidth[feature], high - low)
            moved = np.array([points] * 3)
            places = moved[:, :, feature]
            places[:] = points[:, feature].clip(low + step, high - step) + step * np.c_[[-1, 0, 1]]
            places.clip(low, high, out=places)
            heights = np.exp(self.log_density(moved.reshape(-1, points.shape[1]))).reshape(3, -1)
            gaps = np.maximum(np.diff(places, axis=0), step / 2)  # rounding moves the points
            left, right = np.diff(heights, axis=0) / gaps
            lever = 2 * points[:, feature].clip(low, high) - places[0] - places[1]
            gradient[:, feature] = left + (right - left) / gaps.sum(axis=0) * lever
        return gradient * self.domain.contains(points)[:, None]

    def draw(self, rng: np.random.Generator, n_samples: int) -> Floats:
        if len(self.bandwidth) == 1:
            return self.ppf(rng.random(n_samples))[:, None]

        def propose(count: int) -> Floats:
            points = self._reflected.draw(rng, min(4 * count + 16, 2**20))
            return points[rng.random(len(points)) * self._ceiling < self._ratios(points)]

        return accepted(propose, n_samples, len(self.bandwidth))

    @cached_property
    def _log_mass(self) -> float:  # type: ignore[override]
        """By quadrature, or from draws where the kernel is too narrow for that to be quick."""
        n_features = len(self.bandwidth)
        if n_features == 1:
            return math.log(self._line.total())
        limits = self.limits(1e-7)
        deviations = self.bandwidth * math.sqrt(self.scheme.kernel.variance(n_features))
        counts = np.ceil(np.ptp(limits, axis=1) / (2 * deviations))
        n_nodes = math.prod((_PANEL_NODES * counts).tolist())
        if n_nodes > _MOST_NODES:
            draws = self._reflected.draw(
                np.random.default_rng(0), 2 ** (17 if n_features < 4 else 14)
            )
            return math.log(self._ratios(draws).mean())
        counts = np.ceil(counts * max(_FEWEST_NODES / n_nodes, 1) ** (1 / n_features))
        axes, weights = zip(*map(_gauss_legendre, limits, counts), strict=True)
        heights = density_on_grid(lambda at: self._log_sums(at, -self._log_scale), axes)
        return math.log((heights * reduce(np.multiply.outer, weights)).sum())

    @cached_property
    def _moments(self) -> Moments:  # type: ignore[override]
        powers = np.eye(len(self.bandwidth), dtype=int)[self._bounded_axes].tolist()
        return super()._moments + tuple(Moment(tuple(row)) for row in powers)

    def _log_height(self, points: Floats, sums: Sums, log_factor: float) -> Floats:
        logs = sums.log_weight(log_factor)
        for axis, first_moment in zip(self._bounded_axes, sums.values[1:], strict=True):
            low, high = (self.domain.bounds[axis, :, None] - points[:, axis]) / self.bandwidth[axis]
            near = np.flatnonzero((np.minimum(-low, high) < self._reach) & (sums.values[0] > 0))
            low, high = low[near], high[near]
            below, above = self._up_to(-low), self._up_to(high)
            mass = above[0] + below[0]
            mean = (above[1] - below[1]) / mass
            variance = (above[2] + below[2]) / mass - mean**2
            offset = np.clip(first_moment[near] / sums.values[0, near], low, high)
            logs[near] -= np.log(mass) + mean * (offset - mean) / variance
        return logs

    @property
    def _mirrors(self) -> Domain:
        return replace(Domain.open(len(self.bandwidth)), periods=self.domain.periods)

    def _up_to(self, ends: Floats) -> Floats:
        """The integrals of u**k times the kernel's margin from 0 to each end, for k = 0, 1, 2."""
        table = _half_moments(self.scheme.kernel, len(self.bandwidth))
        ends = np.clip(ends, 0.0, self._reach)
        places = ends * (_STEPS / self._reach)
        steps = np.minimum(places.astype(np.int64), _STEPS - 1)
        left, right = table.take(steps, axis=1), table.take(steps + 1, axis=1)
        return (left + (right - left) * (places - steps)) * [ends, ends * ends, ends * ends * ends]

    def _ratios(self, points: Floats) -> Floats:
        """The estimate, before it is normalised, over the reflected one."""
        logs = self._log_sums(points, -self._log_scale)
        return np.exp(logs - self._reflected.log_density(points))

    @cached_property
    def _ceiling(self) -> float:
        """Above the ratios, for drawing by rejection."""
        return 1.5 * self._ratios(self._reflected.draw(np.random.default_rng(0), 2**12)).max()

    @cached_property
    def _reflected(self) -> BinnedDensity:
        return BinnedDensity(self.summary, self.scheme, self.bandwidth, None, self.domain)

    @property
    def _bounded_axes(self) -> np.ndarray:
        return np.flatnonzero(np.isfinite(self.domain.bounds).any(axis=1))

    @property
    def _reach(self) -> float:
        return self.scheme.kernel.reach(_TAIL)


def _gauss_legendre(limits: Floats, n_panels: float) -> tuple[Floats, Floats]:
    nodes, weights = special.roots_sh_legendre(_PANEL_NODES)
    width, panels = (limits[1] - limits[0]) / n_panels, np.arange(n_panels)[:, None]
    return limits[0] + width * (panels + nodes).ravel(), np.tile(width * weights, len(panels))


@cache
def _half_moments(kernel: Kernel, n_features: int) -> Floats:
    """Those integrals over end**(k + 1), which stays accurate for a narrow interval."""
    reach = kernel.reach(_TAIL)
    u = np.linspace(0, reach * (1 - 1e-15), _STEPS + 1)
    margin = kernel.profile(u)
    if n_features > 1 and not kernel.is_gaussian:
        shares, weights = np.polynomial.legendre.leggauss(64)
        chord = np.sqrt(1 - (u / reach) ** 2)
        across = chord[:, None] * (shares + 1) / 2
        shells = kernel.profile(np.hypot(u[:, None], reach * across)) * across ** (n_features - 2)
        margin = chord * (shells * weights).sum(axis=1)
    powers = np.arange(3)[:, None]
    integrals = cumulative_simpson(margin * u**powers, x=u)
    table = np.hstack([margin[0] / (powers + 1), integrals / u[1:] ** (powers + 1)])
    return table / (2 * integrals[0, -1])
