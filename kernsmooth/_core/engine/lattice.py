"""The one place that turns the accuracy promise into bin widths, reaches and thresholds."""

import math
from dataclasses import dataclass

import numpy as np

from kernsmooth._core.engine.tiles import MOST_BINNED_FEATURES
from kernsmooth._core.filters import SPLINES, Spline
from kernsmooth._core.kernels import Kernel
from kernsmooth._loops.jit import Floats
from kernsmooth._loops.tiles import Scales

EXACT_TOLERANCE = 1e-12  # the share of a sum that the exact path may leave out

# For one, two and three features: h/b, and the rows that a tile needs to be binned. A kernel with
# a kink or a jump is binned with an error that only many rows average away.
_DENSITY = {
    "gaussian": ((16, 4), (4.5, 16), (2.75, 24)),
    "exponential": ((24, 16), (4, 64), (1.75, 48)),
    "tophat": ((128, 600), (8, 4000), (6, 6000)),
    "other": ((96, 16), (8, 200), (6, 300)),
}
_REGRESSION = {
    "gaussian": ((16, 8), (5, 32), (3, 48)),
    "exponential": ((64, 32), (4, 700), (3, 1500)),
    "tophat": ((1024, 200), (8, 16000), (6, 100_000)),
    "other": ((256, 256), (8, 700), (6, 4000)),
}
# Limits on refining the bins for narrow bands of rows: see `detail.py`.
_MOST_DETAIL, _MOST_JOINT_DETAIL = (2**12, 2**10, 2**7), (2**12, 2**13, 2**9)
_MOST_DENSITY_DETAIL = 4  # a density has no slope to resolve
_LONGEST_RADIAL_FILTER = (2**16, 400, 52)  # bins from its centre
# The share of a binned sum that may be left out, by cutting taps or skipping rows.
_TOLERANCE = (2e-6, 5e-4, 3e-3)
_GAUSSIAN_REGRESSION_TOLERANCE = (1e-9, 1e-6, 1e-5)
# Taps reach far enough to give a sum of this many rows' kernels; smaller ones are summed directly.
_FAINTEST_SUM = 0.05
_EXPONENTIAL_REACH = (32.0, 22.0, 14.0)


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
        bins, crowd = table.get(self.kernel.name, table["other"])[n_features - 1]
        bins *= 1.5 if (self.degree or 0) > 1 and self.kernel.is_gaussian else 1  # higher moments
        return self.bins_per_bandwidth or bins, crowd if self.binning == "auto" else 0

    @property
    def follows_detail(self) -> bool:
        """Whether bins must be finer where the rows lie in bands that the kernel spans."""
        return self.keeps_promise and (bool(self.degree) or not self.kernel.is_gaussian)

    def afforded(self, detail: Floats) -> Floats | None:
        """As much of the wanted refinement as filters can afford; None if that is too little."""
        n_features = len(detail)
        if self.degree is None:
            detail = detail.clip(max=_MOST_DENSITY_DETAIL)
        if self.kernel.is_gaussian:
            afforded = detail.clip(max=_MOST_DETAIL[n_features - 1])
            while afforded.prod() > _MOST_JOINT_DETAIL[n_features - 1]:
                afforded[afforded.argmax()] /= 2
            # With one feature, a local line in so flat a kernel is the global one.
            bearable = (2**16 if n_features == 1 else 8, 2, 1)[(self.degree or 1) - 1]
        else:
            length = self.resolution(n_features)[0] * self.reach(n_features, 1)
            halvings = math.floor(math.log2(_LONGEST_RADIAL_FILTER[n_features - 1] / length))
            afforded = detail.clip(max=2 ** max(halvings, 0))
            bearable = 2 if self.kernel.is_compact and self.degree == 1 else 1
        return None if self.degree and (detail / afforded).max() > bearable else afforded

    def lattice(self, bandwidth: Floats) -> Lattice | None:
        """The coarsest lattice that serves this bandwidth; None where rows are summed exactly."""
        if not self.is_binned(len(bandwidth)):
            return None
        bins, crowd = self.resolution(len(bandwidth))
        spline = SPLINES.get(self.binning, SPLINES["cubic"])
        return Lattice(tuple(bins / width for width in bandwidth.tolist()), crowd, spline)

    def tolerance(self, n_features: int) -> float:
        """The share of a binned sum that may be left out."""
        is_fine = self.degree is not None and self.kernel.is_gaussian
        table = _GAUSSIAN_REGRESSION_TOLERANCE if is_fine else _TOLERANCE
        return table[n_features - 1]

    def trusted_share(self, n_features: int, n_rows: int) -> float:
        """The least sum, as a share of all the weight, that cutting the taps leaves right."""
        if self.kernel.is_compact:
            return 0.0
        cut = float(self.kernel.shape(np.array(self.reach(n_features, n_rows))))
        # The exponential's promise is not on its tails, and its long taps are dear.
        is_loose = not self.kernel.is_gaussian and n_features > 1
        return cut / (0.03 if is_loose else self.tolerance(n_features))

    def reach(self, n_features: int, n_rows: int) -> float:
        """Where taps end, in bandwidths. Rounded, so that fits share their filters."""
        if self.kernel.name == "exponential":
            return _EXPONENTIAL_REACH[n_features - 1]
        level = self.tolerance(n_features) * _FAINTEST_SUM / n_rows
        return math.ceil(4 * self.kernel.reach(level)) / 4
