"""The eight kernels, each a radial profile k(r) with k(0) = 1, and what follows from it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Literal

import numpy as np
from scipy import special

from kernsmooth._loops import profiles
from kernsmooth._loops.jit import Floats

Curve = Callable[[Floats], Floats]
Form = Literal["plain", "squared", "decline"]

_LEGENDRE_NODES, _LEGENDRE_WEIGHTS = np.polynomial.legendre.leggauss(48)


@dataclass(frozen=True, eq=False)
class Kernel:
    """A radial kernel at unit bandwidth.

    Sums for standard errors and gradients use another `form` of it: k(r)**2 or -k'(r) / r.
    """

    name: str
    code: int  # its number in the compiled loops
    shape: Curve  # k(r), inside the support
    slope: Curve  # -k'(r), inside the support
    area: Curve  # the integral of k from 0 to r, inside the support
    form: Form = "plain"

    def __reduce__(self) -> tuple[Any, ...]:
        """By name, so that a worker process finds its own copy."""
        return _named, (self.name, self.form)

    @property
    def is_compact(self) -> bool:
        return self.code > profiles.EXPONENTIAL

    @property
    def is_gaussian(self) -> bool:
        return self.code == profiles.GAUSSIAN

    def profile(self, radius: Floats) -> Floats:
        """This form of k at non-negative radii."""
        inside = np.minimum(radius, self.reach(0.0))
        if self.form == "decline":
            value = self.slope(inside) / np.maximum(inside, 1e-150)
        else:
            value = self.shape(inside) ** (2 if self.form == "squared" else 1)
        return np.where(radius < 1, value, 0.0) if self.is_compact else value

    def reach(self, level: float) -> float:
        """The radius beyond which k is below `level`."""
        if self.is_compact:
            return 1.0
        depth = -math.log(max(level, 5e-324))
        return math.sqrt(2 * depth) if self.is_gaussian else depth

    def log_mass(self, n_features: int = 1) -> float:
        """The log of the profile's integral over all space: K = k / mass."""
        half = n_features / 2
        log_sphere = math.log(2) + half * math.log(math.pi) - math.lgamma(half)
        return log_sphere + _log_radial_moment(self, n_features - 1)

    def moment(self, *powers: int) -> float:
        """The integral of K(u) times the product of u_i ** powers[i]: one power per feature."""
        if any(power % 2 for power in powers):
            return 0.0
        n_features, degree = len(powers), sum(powers)
        on_sphere = sum(math.lgamma((power + 1) / 2) - math.lgamma(0.5) for power in powers)
        on_sphere += math.lgamma(n_features / 2) - math.lgamma((n_features + degree) / 2)
        radial = _log_radial_moment(self, n_features - 1 + degree)
        return math.exp(on_sphere + radial - _log_radial_moment(self, n_features - 1))

    def variance(self, n_features: int = 1) -> float:
        """The variance of K along one axis."""
        return self.moment(2, *[0] * (n_features - 1))

    def log_roughness(self, n_features: int = 1) -> float:
        """log R(K), the log of the integral of K squared."""
        return in_form(self, "squared").log_mass(n_features) - 2 * self.log_mass(n_features)

    def canonical_ratio(self, n_features: int = 1) -> float:
        """The bandwidth that smooths as much as a Gaussian one of 1."""
        log_ratio = self.log_roughness(n_features) - GAUSSIAN.log_roughness(n_features)
        return math.exp((log_ratio - 2 * math.log(self.variance(n_features))) / (n_features + 4))

    def cdf(self, u: Floats) -> Floats:
        """The distribution function of K with one feature."""
        if self.is_gaussian:
            return special.ndtr(u)
        area = self.area(np.minimum(np.abs(u), self.reach(0.0)))
        return np.clip(0.5 + np.sign(u) * area / math.exp(self.log_mass()), 0.0, 1.0)

    def draw(self, rng: np.random.Generator, n_samples: int, n_features: int) -> Floats:
        """Draws from K, of shape (n_samples, n_features)."""
        normal = rng.standard_normal((n_samples, n_features))
        if self.is_gaussian:
            return normal
        length = np.sqrt(np.einsum("ij,ij->i", normal, normal))
        return normal * (self._draw_radii(rng, n_samples, n_features) / length)[:, None]

    def _draw_radii(self, rng: np.random.Generator, n_samples: int, n_features: int) -> Floats:
        if self.code == profiles.EXPONENTIAL:
            return rng.gamma(n_features, size=n_samples)
        if self.code == profiles.LINEAR:
            return rng.beta(n_features, 2, n_samples)
        if self.code != profiles.COSINE:
            return np.sqrt(rng.beta(n_features / 2, self.code - profiles.TOPHAT + 1, n_samples))
        # Epanechnikov's profile lies just above the cosine, so few of its draws are rejected.
        radii = np.empty(0)
        while (missing := n_samples - len(radii)) > 0:
            tried = np.sqrt(rng.beta(n_features / 2, 2, missing))
            accepted = rng.random(missing) * (1 - tried**2) <= self.shape(tried)
            radii = np.append(radii, tried[accepted])
        return radii


@cache
def in_form(kernel: Kernel, form: Form) -> Kernel:
    """`kernel` in another form; the Gaussian is its own decline."""
    if form == kernel.form or (form == "decline" and kernel.is_gaussian):
        return kernel
    return replace(kernel, form=form)


def _named(name: str, form: Form) -> Kernel:
    return in_form(KERNELS[name], form)


@cache
def _log_radial_moment(kernel: Kernel, power: int) -> float:
    """The log of the integral of profile(r) * r**power over r > 0."""
    rate = 2 if kernel.form == "squared" else 1
    if kernel.is_gaussian:
        half = (power + 1) / 2
        return math.lgamma(half) + half * math.log(2 / rate) - math.log(2)
    if not kernel.is_compact:
        order = max(power + 1 - (kernel.form == "decline"), 1)  # a divergent mass cancels in use
        return math.lgamma(order) - order * math.log(rate)
    # Only the outer part of the ball counts at a high power.
    width = min(1.0, 40 / (power + 1))
    radius = 1 - width * (_LEGENDRE_NODES + 1) / 2
    return math.log(width / 2 * _LEGENDRE_WEIGHTS @ (kernel.profile(radius) * radius**power))


def _symmetric_beta(name: str, code: int, power: int) -> Kernel:
    """The kernel with profile (1 - r**2) ** power."""
    return Kernel(
        name,
        code,
        shape=lambda r: (1 - r * r) ** power,
        slope=lambda r: 2 * power * r * (1 - r * r) ** max(power - 1, 0),
        area=(np.polynomial.Polynomial([1, 0, -1]) ** power).integ(),
    )


GAUSSIAN = Kernel(
    "gaussian",
    profiles.GAUSSIAN,
    shape=lambda r: np.exp(-r * r / 2),
    slope=lambda r: r * np.exp(-r * r / 2),
    area=lambda r: math.sqrt(math.pi / 2) * special.erf(r / math.sqrt(2)),
)
KERNELS = {
    kernel.name: kernel
    for kernel in (
        GAUSSIAN,
        _symmetric_beta("epanechnikov", profiles.EPANECHNIKOV, 1),
        _symmetric_beta("biweight", profiles.BIWEIGHT, 2),
        _symmetric_beta("triweight", profiles.TRIWEIGHT, 3),
        _symmetric_beta("tophat", profiles.TOPHAT, 0),
        Kernel(
            "linear",
            profiles.LINEAR,
            shape=lambda r: 1 - r,
            slope=np.ones_like,
            area=lambda r: r - r * r / 2,
        ),
        Kernel(
            "cosine",
            profiles.COSINE,
            shape=lambda r: np.cos(np.pi / 2 * r),
            slope=lambda r: np.pi / 2 * np.sin(np.pi / 2 * r),
            area=lambda r: 2 / np.pi * np.sin(np.pi / 2 * r),
        ),
        Kernel(
            "exponential",
            profiles.EXPONENTIAL,
            shape=lambda r: np.exp(-r),
            slope=lambda r: np.exp(-r),
            area=lambda r: -np.expm1(-r),
        ),
    )
}
