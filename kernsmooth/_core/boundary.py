"""The local linear boundary correction, made non-negative as by Jones and Foster (1996).

With g the plain estimate over the kernel's mass inside the bounds, and l the local linear
estimate, the corrected one is g exp(l / g - 1).
"""

from functools import cache

import numpy as np
from scipy import integrate

from kernsmooth._core.kernels import Kernel
from kernsmooth._core.moments import Moment, Moments, Sums
from kernsmooth._loops.jit import Floats

_STEPS = 8192
_TAIL = 1e-12


class LinearBoundary:
    """With several features, the kernel's moments inside the bounds are taken axis by axis.

    That is exact for the Gaussian, and for the others wherever only one bound is within reach.
    """

    def __init__(self, kernel: Kernel, bandwidth: Floats, bounds: Floats) -> None:
        self._bandwidth, self._bounds = bandwidth, bounds
        self._reach = kernel.reach(_TAIL)
        self._table = _half_moments(kernel, len(bounds))
        self._axes = np.flatnonzero(np.isfinite(bounds).any(axis=1))
        powers = np.eye(len(bounds), dtype=int)[self._axes].tolist()
        self.moments: Moments = tuple(Moment(tuple(p)) for p in [[0] * len(bounds), *powers])

    def is_near(self, points: Floats) -> np.ndarray:
        near = np.zeros(len(points), bool)
        for axis in self._axes:
            low, high = self._bounds[axis] + self._reach * self._bandwidth[axis] * np.array([1, -1])
            near |= (points[:, axis] < low) | (points[:, axis] > high)
        return near

    def log_factor(self, points: Floats, sums: Sums) -> Floats:
        """The log of the corrected estimate over the plain one, inside the bounds."""
        factor = np.zeros(len(points))
        weight = np.where(sums.values[0] > 0, sums.values[0], np.inf)
        for axis, first_moment in zip(self._axes, sums.values[1:], strict=True):
            low, high = (self._bounds[axis, :, None] - points[:, axis]) / self._bandwidth[axis]
            below, above = self._up_to(-low), self._up_to(high)
            mass = above[0] + below[0]
            mean = (above[1] - below[1]) / mass
            variance = (above[2] + below[2]) / mass - mean**2
            offset = np.clip(first_moment / weight, np.maximum(low, -1e150), high)
            factor -= np.log(mass) + mean * (offset - mean) / variance
        return factor

    def _up_to(self, ends: Floats) -> Floats:
        """The integrals of u**k times the kernel's margin from 0 to each end, for k = 0, 1, 2."""
        ends = np.clip(ends, 0.0, self._reach)
        places = ends * (_STEPS / self._reach)
        steps = np.minimum(places.astype(np.int64), _STEPS - 1)
        left, right = self._table.take(steps, axis=1), self._table.take(steps + 1, axis=1)
        return (left + (right - left) * (places - steps)) * [ends, ends * ends, ends * ends * ends]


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
    integrals = integrate.cumulative_simpson(margin * u**powers, x=u)
    table = np.hstack([margin[0] / (powers + 1), integrals / u[1:] ** (powers + 1)])
    return table / (2 * integrals[0, -1])
