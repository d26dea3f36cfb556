"""From the accuracy that a task asks for to bin widths, reaches and thresholds.

`python benchmarks/accuracy.py` measures what the figures here, and the tasks' own, achieve.
"""

import math
from dataclasses import dataclass

import numpy as np

from kernsmooth._core.engine.lattice import Lattice
from kernsmooth._core.engine.tiles import MOST_BINNED_FEATURES
from kernsmooth._core.filters import SPLINES
from kernsmooth._core.kernels import Kernel
from kernsmooth._loops.jit import Floats

FEW_ROWS = 1000  # are summed exactly, which is quicker unless queries far outnumber them
MOST_EXACT_ROWS = 10_000  # of many features; more are summed in blocks, to the promise for two
# Taps reach far enough to give a sum of this many rows' kernels; smaller ones are summed directly.
_FAINTEST_SUM = 0.05
_EXPONENTIAL_REACH = (32.0, 22.0, 14.0)  # its long taps are dear, and its promise is not on tails
_EXPONENTIAL_CUT = 0.03  # of a sum, that those taps may leave out with several features
# No spread of rows averages away the blur of a kink or a jump if they lie in narrow bands, so the
# bins are then this much finer, as far as a filter that does not separate can be afforded.
_MOST_REFINEMENT = 4
_LONGEST_RADIAL_FILTER = (2**16, 400, 52)  # bins from its centre
_PROBES, _LEAST_ROWS = 64, 12  # windows, and the rows in one that tell a narrow band from chance


@dataclass(frozen=True, eq=False)
class Accuracy:
    """What a task needs of its sums. Each triple is for one, two and three features."""

    # By kernel, or "other": Pham's h/b, and the rows that a tile needs to be binned. A kernel
    # with a kink or a jump is binned with an error that only many rows average away.
    resolutions: dict[str, tuple[tuple[float, int], ...]]
    # The share of a sum that may be left out, by cutting taps or skipping rows:
    gaussian_tolerances: tuple[float, ...] = (2e-6, 5e-4, 3e-3)
    other_tolerances: tuple[float, ...] = (2e-6, 5e-4, 3e-3)
    exact_tolerance: float = 1e-12
    blocked_tolerance: float = 1e-4  # leaving a row out can make it five times as much
    fringe: float = 1e-3  # of a compact kernel's nearby sums: below it lies the blur at its edge
    other_parts: tuple[int, ...] = (1, 1, 1)  # `Lattice.parts`, for any kernel but the Gaussian
    # Sharpened taps keep a compact kernel's shape best, but are negative just beyond its edge.
    allows_negative_weights: bool = True


OF_WEIGHTS = Accuracy(
    {
        "gaussian": ((16, 4), (4.5, 16), (2.75, 24)),
        "exponential": ((24, 16), (4, 64), (1.75, 48)),
        "tophat": ((128, 600), (8, 4000), (6, 6000)),
        "other": ((96, 16), (8, 200), (8, 300)),
    }
)


@dataclass(frozen=True)
class Scheme:
    """How to compute kernel sums: the estimators' settings, bar the bandwidth."""

    kernel: Kernel
    binning: str = "auto"
    bins_per_bandwidth: float | None = None
    correction: str | None = "moments"
    accuracy: Accuracy = OF_WEIGHTS

    @property
    def keeps_promise(self) -> bool:
        return (self.binning, self.bins_per_bandwidth, self.correction) == ("auto", None, "moments")

    def is_binned(self, n_features: int) -> bool:
        return self.binning != "exact" and n_features <= MOST_BINNED_FEATURES

    def is_blocked(self, n_features: int, n_rows: int) -> bool:
        """Whether rows that cannot be binned are summed with rough kernel weights."""
        is_large = n_features > MOST_BINNED_FEATURES and n_rows > MOST_EXACT_ROWS
        return is_large and self.binning == "auto"

    @property
    def follows_bands(self) -> bool:
        """Whether `lattice` has a use for a few of the rows."""
        return self.keeps_promise and not self.kernel.is_gaussian

    def lattice(self, bandwidth: Floats, few_points: Floats | None = None) -> Lattice | None:
        """The coarsest lattice that serves this bandwidth; None where rows are summed exactly."""
        n_features = len(bandwidth)
        if not self.is_binned(n_features):
            return None
        table = self.accuracy.resolutions
        bins, crowd = table.get(self.kernel.name, table["other"])[n_features - 1]
        if self.follows_bands and few_points is not None and len(few_points):
            room = _LONGEST_RADIAL_FILTER[n_features - 1] / (bins * self.reach(n_features, 1))
            most = min(2 ** max(math.floor(math.log2(room)), 0), _MOST_REFINEMENT)
            bandwidth = bandwidth / np.minimum(
                list(map(_narrowness, few_points.T, bandwidth)), most
            )
        scales = tuple((self.bins_per_bandwidth or bins) / width for width in bandwidth.tolist())
        spline = SPLINES.get(self.binning, SPLINES["cubic"])
        parts = self.accuracy.other_parts[n_features - 1] if self.follows_bands else 1
        return Lattice(scales, crowd if self.binning == "auto" else 0, spline, parts)

    def tolerance(self, n_features: int) -> float:
        """The share of a binned sum that may be left out."""
        accuracy, is_gaussian = self.accuracy, self.kernel.is_gaussian
        table = accuracy.gaussian_tolerances if is_gaussian else accuracy.other_tolerances
        return table[n_features - 1]

    def trusted_share(self, n_features: int, n_rows: int) -> float:
        """The least sum, as a share of all the weight, that cutting the taps leaves right."""
        if self.kernel.is_compact:
            return 0.0
        cut = float(self.kernel.shape(np.array(self.reach(n_features, n_rows))))
        is_loose = not self.kernel.is_gaussian and n_features > 1
        return cut / (_EXPONENTIAL_CUT if is_loose else self.tolerance(n_features))

    def reach(self, n_features: int, n_rows: int) -> float:
        """Where taps end, in bandwidths. Rounded, so that fits share their filters."""
        if self.kernel.name == "exponential":
            return _EXPONENTIAL_REACH[n_features - 1]
        level = self.tolerance(n_features) * _FAINTEST_SUM / n_rows
        return math.ceil(4 * self.kernel.reach(level)) / 4


def _narrowness(values: Floats, bandwidth: float) -> float:
    """How many times narrower than the kernel the rows in some window lie: a power of two."""
    values = np.sort(values)
    probes = values[:: max(len(values) // _PROBES, 1)]
    first, stop = np.searchsorted(values, (probes - 2 * bandwidth, probes + 2 * bandwidth), "right")
    spans = (values[stop - 1] - values[np.minimum(first, stop - 1)])[stop - first >= _LEAST_ROWS]
    width = max(spans.min(initial=math.inf) / bandwidth, 1 / _MOST_REFINEMENT)
    return 2.0 ** math.ceil(math.log2(max(1.8 / width, 1.0)))
