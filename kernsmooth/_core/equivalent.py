"""The kernel that a binned estimator really uses, and Pham's measures of it (section 4)."""

import math
from dataclasses import dataclass, field
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike
from scipy import integrate

from kernsmooth._core.checks import check_choice, check_positive
from kernsmooth._core.filters import CORRECTIONS, SPLINES, Spline, design_filter
from kernsmooth._core.kernels import KERNELS, Kernel, in_form
from kernsmooth._loops.jit import Floats

_MAX_POWER = 6  # that of a local cubic fit
_MIN_BINS, _MAX_BINS = 0.1, 10_000  # per bandwidth


@dataclass(frozen=True, eq=False)
class EquivalentKernel:
    """K^b at unit bandwidth: call it on an array of any shape. See `equivalent_kernel`."""

    taps: Floats = field(repr=False)
    bins_per_bandwidth: float
    mass: float
    relative_bias: float
    relative_variance: float
    relative_distance: float
    _spline: Spline = field(repr=False)

    def __call__(self, u: ArrayLike) -> Floats:
        bins = self.bins_per_bandwidth
        return bins * self._spline.series(self.taps, bins * np.asarray(u, dtype=float))


def equivalent_kernel(
    kernel: str,
    bins_per_bandwidth: float,
    *,
    binning: str = "linear",
    correction: str | None = None,
    power: int = 0,
    tail_mass: float = 1e-4,
) -> EquivalentKernel:
    """Compute the kernel that binning and then convolving amounts to, with one feature.

    Binning with a spline k_b and convolving with taps a_j gives, at the grid's nodes, exactly the
    kernel estimate with K^b = sum_j a_j k_b(. - jb) [1]_. It stands in for the target
    T(u) = K(u) u**power. The bandwidth is 1, and the taps are designed as in the estimators.

    Parameters
    ----------
    kernel : str
        One of "gaussian", "epanechnikov", "biweight", "triweight", "tophat", "linear", "cosine"
        and "exponential".
    bins_per_bandwidth : float
        The bandwidth over the bin width (the paper's h/b), from 0.1 to 10,000.
    binning : {"simple", "linear", "cubic"}, default="linear"
    correction : {"moments", "one_step", "least_squares"} or None, default=None
        "moments" samples T at the bandwidth h' that gives K^b both moments of T named under
        Notes. "one_step" takes one step towards that h', as in the paper's Table 1.
        "least_squares" gives the K^b nearest to T that has those moments; its taps may be
        negative. None samples T as it is, without normalising.
    power : int, default=0
        The paper's l, from 0 to 6. Local polynomial fits use the positive ones.
    tail_mass : float, default=1e-4
        Gaussian and exponential taps end where at most this share of the uncorrected taps'
        magnitude is left out. With the Gaussian and power 0 the rule is the paper's: where those
        taps first sum to 1 - `tail_mass`.

    Returns
    -------
    callable
        K^b as a function of u, with these attributes.

        taps : ndarray of shape (2 J + 1,)
            The a_j for j from -J to J, at u = j / `bins_per_bandwidth`.
        mass : float
            The integral of K^b, which is the sum of the taps: zero for an odd power.
        relative_bias : float
            The next moment of K^b over its leading moment, relative to the same ratio for T.
        relative_variance : float
            The integral of K^b squared over its leading moment squared, relative to the same
            ratio for T. The paper's Table 1 prints this times `mass`.
        relative_distance : float
            The L2 norm of K^b - T over that of T.

    Raises
    ------
    ValueError
        If the bins are too coarse: binning alone smooths more than a correction can undo, or too
        few taps remain for `power`.

    Notes
    -----
    The leading and next moments are those of order 0 and 2 for an even power, and 1 and 3 for an
    odd one. With power 0, the relative bias and variance are thus the asymptotic ones of a binned
    density estimate of unit mass, over those of the exact estimate.

    References
    ----------
    .. [1] D. T. Pham, "A note on the use of binning in kernel smoothing", eq. 3.3 to 3.6.

    Examples
    --------
    >>> from kernsmooth import equivalent_kernel
    >>> plain = equivalent_kernel("biweight", 4)
    >>> round(plain.relative_bias, 4), round(plain.relative_distance, 4)
    (1.0681, 0.0308)
    >>> corrected = equivalent_kernel("biweight", 4, correction="moments")
    >>> round(corrected.mass, 10), round(corrected.relative_bias, 10)
    (1.0, 1.0)
    >>> plain([0.0, 0.5, 1.0]).round(4).tolist()
    [0.9375, 0.5273, 0.0]
    """
    target = _Target(KERNELS[check_choice("kernel", kernel, KERNELS)], _check_power(power))
    bins = _check_bins(bins_per_bandwidth)
    spline = SPLINES[check_choice("binning", binning, SPLINES)]
    taps = design_filter(
        target.kernel,
        (bins,),
        (target.power,),
        spline=spline,
        read_out=False,
        correction=check_choice("correction", correction, CORRECTIONS),
        reach=target.reach(bins, _check_tail_mass(tail_mass)),
    )
    return _measured(taps, bins, spline, target)


@dataclass(frozen=True)
class _Target:
    """T(u) = K(u) u**power."""

    kernel: Kernel
    power: int

    def __call__(self, u: Floats) -> Floats:
        return self.kernel.profile(np.abs(u)) * u**self.power / math.exp(self.kernel.log_mass())

    def moment(self, order: int) -> float:
        return self.kernel.moment(self.power + order)

    def roughness(self) -> float:
        squared = in_form(self.kernel, "squared")
        return math.exp(self.kernel.log_roughness()) * squared.moment(2 * self.power)

    def roughness_beyond(self, edge: float) -> float:
        """The integral of T squared over |u| > edge."""
        end = max(edge, self.kernel.reach(1e-100))
        return 2 * integrate.quad(lambda u: self(u) ** 2, edge, end, epsabs=1e-30)[0]

    def reach(self, bins: float, tail_mass: float) -> float:
        """Where to cut the taps, in bandwidths."""
        far = self.kernel.reach(tail_mass * np.finfo(float).eps)
        taps = self(np.arange(far * bins + 1) / bins) / bins
        left_out = 2 * np.cumsum(taps[:0:-1])  # beyond each node, from the outermost inwards
        total = taps[0] + left_out[-1]
        if self.kernel.is_gaussian and self.power == 0:
            allowed = tail_mass + max(total - 1, 0)
        else:
            allowed = tail_mass * total
        return np.count_nonzero(left_out > allowed) / bins


def _measured(taps: Floats, bins: float, spline: Spline, target: _Target) -> EquivalentKernel:
    # K^b squared, its error squared and both moments are even, so half the line will do.
    nodes, weights = spline.quadrature(len(taps), bins, n_nodes=12)
    u, du, values = nodes / bins, 2 * weights / bins, bins * spline.series(taps, nodes)
    odd = target.power % 2
    leading_ratio, next_ratio = (du @ (values * u**r) / target.moment(r) for r in (odd, odd + 2))
    squared_error = du @ (values - target(u)) ** 2 + target.roughness_beyond(du.sum() / 2)
    return EquivalentKernel(
        taps,
        bins,
        mass=math.fsum(taps),
        relative_bias=float(next_ratio / leading_ratio),
        relative_variance=float(du @ (values / leading_ratio) ** 2 / target.roughness()),
        relative_distance=math.sqrt(squared_error / target.roughness()),
        _spline=spline,
    )


def _check_power(power: int) -> int:
    if isinstance(power, bool) or not isinstance(power, Integral) or not 0 <= power <= _MAX_POWER:
        raise ValueError(f"power must be a whole number from 0 to {_MAX_POWER}; got {power!r}.")
    return int(power)


def _check_bins(bins_per_bandwidth: float) -> float:
    bins = check_positive("bins_per_bandwidth", bins_per_bandwidth)
    if not _MIN_BINS <= bins <= _MAX_BINS:
        raise ValueError(
            f"bins_per_bandwidth must be from {_MIN_BINS} to {_MAX_BINS:,}; got {bins!r}. "
            "It is the bandwidth over the bin width: try 2 to 16."
        )
    return bins


def _check_tail_mass(tail_mass: float) -> float:
    if (share := check_positive("tail_mass", tail_mass)) >= 1:
        raise ValueError(f"tail_mass is a share, so it must be below 1; got {tail_mass!r}.")
    return share
