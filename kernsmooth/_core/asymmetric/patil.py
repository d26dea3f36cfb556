"""Patil's two-piece kernels for one feature.

The row z adds k((x - z) / (h s)) / h at x, where s = 2 (1 - p) if x >= z and 2 p otherwise, and
p is a rank over the rank that lies just beyond the last row. The methods differ in whose rank:

- "sample_point" (eq. 2) takes the row's own;
- "stepwise" (eq. 7) one more than the weight at or below x;
- "continuous" (eq. 8) the rows' ranks, interpolated at x.
"""

import math

import numpy as np

from kernsmooth._core.asymmetric.column import Column, counts_up_to
from kernsmooth._core.asymmetric.sides import Precision, TwoPieceSum
from kernsmooth._core.kernels import Kernel
from kernsmooth._loops.jit import Floats
from kernsmooth._loops.ranks import ranks_at

PATIL_METHODS = ("continuous", "stepwise", "sample_point")
BESIDE = np.array([-5e-324, 0.0])  # the offsets of the limits from the left and from the right
EXACT = Precision(math.inf, 0.0, 0.0, 1e-18)
# A kernel with a kink or a jump needs finer cells for the same error.
_CELLS_PER_SCALE = {"gaussian": 2.5, "exponential": 12.0, "triweight": 24.0, "tophat": 256.0}


class PatilKernels:
    def __init__(
        self, column: Column, method: str, kernel: Kernel, bandwidth: float, bounds: Floats
    ) -> None:
        self.column, self.kernel, self.bandwidth, self.bounds = column, kernel, bandwidth, bounds
        self._method, self.rows_set_scales = method, method == "sample_point"
        self._is_stepwise = method == "stepwise"
        self.top_rank = column.total_weight + (2 if self._is_stepwise else 1)
        self.scale_per_rank = 2 * bandwidth / self.top_rank

    def of_column(self, column: Column) -> "PatilKernels":
        return PatilKernels(column, self._method, self.kernel, self.bandwidth, self.bounds)

    def ranks(self, anchors: Floats, offsets: Floats | None = None) -> Floats:
        """The rank at each `anchor + offset`."""
        anchors = np.require(anchors, requirements=["C", "W"])
        offsets = np.zeros(len(anchors)) if offsets is None else offsets
        counts, out = counts_up_to(self.column.values, anchors, offsets), np.empty(len(anchors))
        ranks_at(tuple(self.column), self._is_stepwise, anchors, offsets, counts, out)
        return out

    def scales(self, ranks: Floats) -> tuple[Floats, Floats]:
        """h s for a row below its query, and for one above."""
        return self.scale_per_rank * (self.top_rank - ranks), self.scale_per_rank * ranks

    def fast_precision(self) -> Precision:
        """What keeps the error of a sum well below 1e-4 of the largest sum."""
        column = self.column
        tried = column.index_of_share(np.linspace(0.01, 0.99, 33))
        lower, upper = self.scales(column.ranks(tried))
        first = np.searchsorted(column.values, column.values[tried] - lower)
        last = np.searchsorted(column.values, column.values[tried] + upper, side="right") - 1
        crowd = column.weight_from(first, last).max()  # about the largest sum
        return Precision(_CELLS_PER_SCALE.get(self.kernel.name, 64.0), 0.005, crowd / 20, 1e-6)

    def summed(self, precision: Precision) -> TwoPieceSum:
        layout = self.scale_per_rank, (self.top_rank, 0.0), self.rows_set_scales
        return TwoPieceSum(self.column, self.kernel, *layout, precision)

    def span(self, radius: float) -> Floats:
        """The interval within `radius` scales of a row, inside the bounds."""
        values = self.column.values
        if self.rows_set_scales:
            rightwards, leftwards = self.scales(self.column.ranks())
        else:
            values = values[[0, -1]]
            rightwards, leftwards = self.scales(self.ranks(values, BESIDE))
        ends = (values - radius * leftwards).min(), (values + radius * rightwards).max()
        return np.clip(ends, *self.bounds)

    def limits(self) -> Floats:
        return self.span(self.kernel.reach(1e-4))
