"""The one place that turns the accuracy promise into bin widths, reaches and thresholds."""

import math
from dataclasses import dataclass

import numpy as np

from kernsmooth._core.filters import SPLINES, Spline
from kernsmooth._core.kernels import Kernel
from kernsmooth._core.tiles import MOST_BINNED_FEATURES
from kernsmooth._loops.jit import Floats
from kernsmooth._loops.tiles import Scales

EXACT_TOLERANCE = 1e-12  # the share of a sum that the exact path may leave out

# For one, two and three features: h/b, and the rows that a tile needs to be binned. A kernel with
# a kink or a jump is binned with an error that only many rows average away.
_DENSITY = {
    "gaussian": ((16, 4), (4.5, 16), (2.75, 24)),
    "exponential": ((48, 8), (4, 32), (1.5, 48)),
    "tophat": ((256.5, 256), (8, 3000), (4, 24000)),
    "epanechnikov": ((64, 16), (8, 200), (4, 1000)),
    "cosine": ((64, 16), (8, 200), (4, 1000)),
    "linear": ((64, 16), (8, 200), (4, 1000)),
    "biweight": ((48, 8), (8, 50), (4, 500)),
    "triweight": ((48, 8), (8, 50), (4, 500)),
}
_REGRESSION = {
    "gaussian": ((16, 8), (5, 32), (3, 48)),
    "exponential": ((64, 32), (6, 64), (2.5, 96)),
    "tophat": ((256.5, 4000), (12, 12000), (5, 50000)),
    "epanechnikov": ((128, 64), (12, 400), (5, 2000)),
    "cosine": ((128, 64), (12, 400), (5, 2000)),
    "linear": ((128, 64), (12, 400), (5, 2000)),
    "biweight": ((64, 16), (12, 100), (5, 1000)),
    "triweight": ((64, 16), (12, 100), (5, 1000)),
}
# The share of a binned sum that may be left out, by cutting taps or skipping rows.
_DENSITY_TOLERANCE = (2e-6, 5e-4, 3e-3)
_REGRESSION_TOLERANCE = (1e-9, 1e-6, 1e-5)
# Taps reach far enough to give a sum of this many rows' kernels; smaller ones are summed directly.
_FAINTEST_SUM = 0.05
_EXPONENTIAL_REACH = (32.0, 20.0, 15.0)


@dataclass(frozen=True)
class Lattice:
    """Nodes at the multiples of a bin width, and how rows are binned to them."""

    scales: Scales  # one over each bin width
    crowd: int  # the rows that a tile needs to be binned; 0 bins every row, however few
    spline: Spline = SPLINES["cubic"]

    @property
    def bin_widths(self) -> Floats:
        return 1 / np.array(self.scales)


@dataclass(frozen=True)
class Scheme:
    """How to compute kernel sums: the estimators' settings, bar the bandwidth."""

    kernel: Kernel
    binning: str = "auto"
    bins_per_bandwidth: float | None = None
    correction: str | None = "moments"
    degree: int | None = None  # of the local polynomial; None for a density

    @property
    def keeps_promise(self) -> bool:
        return (self.binning, self.bins_per_bandwidth, self.correction) == ("auto", None, "moments")

    def is_binned(self, n_features: int) -> bool:
        return self.binning != "exact" and n_features <= MOST_BINNED_FEATURES

    def resolution(self, n_features: int) -> tuple[float, int]:
        """Pham's h/b, and the rows that a tile needs to be binned."""
        table = _DENSITY if self.degree is None else _REGRESSION
        bins, crowd = table[self.kernel.name][n_features - 1]
        return self.bins_per_bandwidth or bins, crowd if self.binning == "auto" else 0

    def lattice(self, bandwidth: Floats) -> Lattice | None:
        """The coarsest lattice that serves this bandwidth; None where rows are summed exactly."""
        if not self.is_binned(len(bandwidth)):
            return None
        bins, crowd = self.resolution(len(bandwidth))
        spline = SPLINES.get(self.binning, SPLINES["cubic"])
        return Lattice(tuple(bins / width for width in bandwidth.tolist()), crowd, spline)

    def tolerance(self, n_features: int) -> float:
        """The share of a binned sum that may be left out."""
        if self.kernel.name == "exponential" and n_features > 1:
            return 0.1  # its promise is not on the tails, and its taps are dear
        table = _DENSITY_TOLERANCE if self.degree is None else _REGRESSION_TOLERANCE
        return table[n_features - 1]

    def reach(self, n_features: int, n_rows: int) -> float:
        """Where taps end, in bandwidths. Rounded, so that fits share their filters."""
        if self.kernel.name == "exponential":
            return _EXPONENTIAL_REACH[n_features - 1]
        level = self.tolerance(n_features) * _FAINTEST_SUM / n_rows
        return math.ceil(4 * self.kernel.reach(level)) / 4
