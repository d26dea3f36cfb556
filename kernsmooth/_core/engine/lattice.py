"""The points that rows are binned to."""

import math
from dataclasses import dataclass

import numpy as np

from kernsmooth._core.filters import SPLINES, Spline
from kernsmooth._loops.jit import Floats
from kernsmooth._loops.tiles import Scales

# Row k holds the coefficients of t**k in the weights of the nodes -1, 0, 1 and 2, for a point at
# t in cell 0. Simple binning is linear binning of t rounded.
_LINEAR = np.array([[0, 1, 0, 0], [0, -1, 1, 0], [0, 0, 0, 0], [0, 0, 0, 0]], dtype=float)
_CUBIC = np.array([[1, 4, 1, 0], [-3, 0, 3, 0], [3, -6, 3, 0], [-1, 3, -3, 1]]) / 6


@dataclass(frozen=True)
class Lattice:
    """Nodes at the multiples of a bin width, and how rows are binned to them."""

    scales: Scales  # one over each bin width
    crowd: int  # the rows that a tile needs to be binned; 0 bins every row, however few
    spline: Spline = SPLINES["cubic"]
    # Above 1, each of this many parts along a tile's edge needs a crowd of its own. The sparse rim
    # of a cloud is then kept, although it shares tiles with the dense middle.
    parts: int = 1

    @property
    def bin_widths(self) -> Floats:
        return 1 / np.array(self.scales)

    @property
    def cubics(self) -> Floats:
        """The spline's weights, as the loops take them."""
        return _CUBIC if self.spline.name == "cubic" else _LINEAR

    def nests_with(self, other: "Lattice") -> bool:
        """Whether their bin widths differ by powers of two."""
        pairs = zip(self.scales, other.scales, strict=True)
        return all(abs(math.remainder(math.log2(a / b), 1)) < 1e-9 for a, b in pairs)

    def snapped(self, points: Floats) -> Floats:
        """The points as the loops take them: with simple binning, one midway goes to the left."""
        if self.spline.name != "simple":
            return points
        return np.ceil(points * self.scales - 0.5) / self.scales
