"""The filter that turns binned nodes into each moment."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import ndimage

from kernsmooth._core.engine.accuracy import Scheme
from kernsmooth._core.engine.moments import Moment
from kernsmooth._core.filters import Spline, design_filter
from kernsmooth._core.kernels import GAUSSIAN, Kernel, in_form
from kernsmooth._loops.jit import Floats

_MOST_TAPS = 2**21
_MOST_SAMPLES = 2**17  # of a kernel, to make one filter


@dataclass(frozen=True)
class FilterBank:
    """A scheme's filters at one ratio of bandwidth to bin width. They do not depend on data."""

    scheme: Scheme
    spline: Spline
    bins: tuple[float, ...]  # h/b along each axis
    reach: float

    @property
    def passes(self) -> list[tuple[int, ...]]:
        """The axes of each convolution: only the Gaussian is a product of one for each axis."""
        axes = tuple(range(len(self.bins)))
        return [(axis,) for axis in axes] if self.scheme.kernel.is_gaussian else [axes]

    @lru_cache(maxsize=1024)  # noqa: B019 (banks are small, and equal ones share their taps)
    def taps(self, moment: Moment, axes: tuple[int, ...]) -> Floats:
        """Centred taps along `axes`, scaled for k(0) = 1."""
        kernel = in_form(self.scheme.kernel, moment.form)
        bins = tuple(self.bins[axis] for axis in axes)
        require_room(math.prod(2 * self.reach * count for count in bins) < _MOST_TAPS)
        powers = tuple(moment.powers[axis] for axis in axes)
        is_tuned = self.scheme.keeps_promise
        if is_tuned and kernel.is_gaussian:
            variance = 0.5 if kernel.form == "squared" else 1.0
            return _gaussian_taps(bins[0], powers[0], variance, self.reach)
        if is_tuned and (self.scheme.accuracy.allows_negative_weights or not kernel.is_compact):
            return _sharpened_taps(kernel, bins, powers, self.reach)
        if kernel.name == "tophat" and kernel.form == "decline":
            return np.zeros((1,) * len(axes))
        taps = design_filter(
            kernel,
            bins,
            powers,
            spline=self.spline,
            read_out=True,
            correction=self.scheme.correction,
            reach=self.reach,
        )
        if self.scheme.correction is None and kernel.form == "plain" and not any(powers):
            taps = taps / taps.sum()  # a density has unit mass, corrected or not
        return taps * (math.exp(kernel.log_mass(len(axes))) * math.prod(bins))


def _gaussian_taps(bins: float, power: int, variance: float, reach: float) -> Floats:
    """Pham's corrected taps for two cubic splines, in closed form and with further moments met.

    They sample u**l exp(-u**2 / (2 variance)) with the splines' variance taken out exactly, which
    leaves a narrower Gaussian times a Hermite polynomial.
    """
    last = math.ceil(reach * bins * math.sqrt(variance))
    u = np.arange(-last - 2, last + 3) / bins
    blur = 2 / 3 / bins**2
    narrowing = variance / (variance - blur)
    previous, polynomial = np.zeros_like(u), np.ones_like(u)
    for degree in range(power):
        previous, polynomial = polynomial, narrowing * (u * polynomial - degree * blur * previous)
    taps = polynomial * math.sqrt(narrowing) * GAUSSIAN.shape(u * math.sqrt(narrowing / variance))
    # Each spline's fourth cumulant is -1/30 of a bin; a fourth difference cancels both.
    return taps[2:-2] + np.diff(taps, 4) * (2 / 30 / 24)


def _sharpened_taps(
    kernel: Kernel, bins: tuple[float, ...], powers: tuple[int, ...], reach: float
) -> Floats:
    """Taps that meet Pham's moment conditions by a second difference rather than a narrower h'.

    That keeps the kernel's shape, which narrowing loses at a kink or a jump.
    """
    shape = [2 * math.ceil(reach * per_bandwidth + 0.5) - 1 for per_bandwidth in bins]
    # Means over each bin, since a jump can fall anywhere in one.
    parts = int(np.clip((_MOST_SAMPLES / math.prod(shape)) ** (1 / len(bins)), 2, 16))
    axes = np.ix_(
        *(
            (np.arange(size * parts) - (size * parts - 1) / 2) / (parts * per_bandwidth)
            for size, per_bandwidth in zip(shape, bins, strict=True)
        )
    )
    radii = np.sqrt(sum(u * u for u in axes))
    samples = kernel.profile(radii) * (radii < reach)
    samples *= math.prod(u**power for u, power in zip(axes, powers, strict=True))
    taps = samples.reshape([n for size in shape for n in (size, parts)])
    taps = np.pad(taps.mean(axis=tuple(range(1, taps.ndim, 2))), 1)
    blur = 2 / 3 + (1 - parts**-2) / 12  # of two cubic splines and the mean, in bins squared
    for axis in range(taps.ndim):
        taps = ndimage.correlate1d(taps, [-blur / 2, 1 + blur, -blur / 2], axis, mode="constant")
    if kernel.form == "plain" and not any(powers):
        taps *= math.exp(kernel.log_mass(len(bins))) * math.prod(bins) / taps.sum()
    return taps


def require_room(fits: bool) -> None:
    if not fits:
        raise ValueError("The filter is too long to fit in memory. Lower bins_per_bandwidth.")


def check_filters(scheme: Scheme, n_features: int, highest_power: int) -> None:
    """Refuse, before any row is binned, settings that have no filter for some power."""
    if not scheme.keeps_promise and (lattice := scheme.lattice(np.ones(n_features))):
        bank = FilterBank(scheme, lattice.spline, lattice.scales, scheme.reach(n_features, 1))
        for power in range(highest_power + 1):
            bank.taps(Moment((power,) + (0,) * (n_features - 1)), bank.passes[0])
