"""Kernel sums under a full bandwidth matrix: plain ones, in coordinates where it is round."""

import math
from typing import NamedTuple

import numpy as np

from kernsmooth._core.engine.accuracy import Scheme
from kernsmooth._core.engine.layers import WEIGHT
from kernsmooth._core.engine.moments import Moments, Sums
from kernsmooth._core.engine.summary import Summary, summarise
from kernsmooth._core.engine.sums import KernelSums
from kernsmooth._core.sample import Sample
from kernsmooth._loops.jit import Floats


class Frame(NamedTuple):
    """Coordinates in which a kernel is round, with unit bandwidth."""

    origin: Floats
    bandwidth: Floats
    whitener: Floats  # lower triangular, for offsets in bandwidths

    @classmethod
    def of(cls, origin: Floats, bandwidth: Floats, correlation: Floats) -> "Frame":
        return cls(origin, bandwidth, np.linalg.inv(np.linalg.cholesky(correlation)))

    @property
    def log_gain(self) -> float:
        """The log of the kernel's height over that of an upright one."""
        return float(np.log(self.whitener.diagonal()).sum())

    def __call__(self, points: Floats) -> Floats:
        """Column by column, so that a row's rounding does not depend on its batch."""
        offsets = [column - origin for column, origin in zip(points.T, self.origin, strict=True)]
        white = np.empty(points.shape)
        for axis, row in enumerate(self.whitener / self.bandwidth):
            white[:, axis] = sum(row[i] * offsets[i] for i in range(axis + 1))
        return white


class SkewedSums:
    """The kept rows and the nodes of an upright summary, each binned again in its own frame.

    The nodes' kernel is narrower, by the variance that binning has already given them.
    """

    def __init__(self, summary: Summary, scheme: Scheme, bandwidth: Floats, correlation: Floats):
        self.summary = summary
        points, values, n_nodes = summary.as_rows()
        # An outlier as the origin would round the other rows together.
        origin = np.quantile(points[:: len(points) // 512 + 1], 0.5, axis=0, method="lower")
        self.frame = Frame.of(origin, bandwidth, correlation)
        unit = np.ones(len(bandwidth))

        def part(rows: slice, frame: Frame) -> tuple[Frame, KernelSums]:
            sample = Sample(frame(points[rows]), values[WEIGHT, rows], summary.totals)
            return frame, KernelSums(summarise(sample, scheme.lattice(unit)), scheme, unit)

        self.kept = part(slice(n_nodes, None), self.frame) if len(points) > n_nodes else None
        self.nodes = None
        if n_nodes and summary.lattice is not None:
            blur = summary.lattice.spline.variance * (summary.lattice.bin_widths / bandwidth) ** 2
            narrower = correlation - np.diag(blur) / scheme.kernel.variance(len(unit))
            self.nodes = part(slice(n_nodes), Frame.of(self.frame.origin, bandwidth, narrower))
        self.tolerance = min(sums.tolerance for _, sums in filter(None, (self.kept, self.nodes)))

    def at(self, points: Floats, moments: Moments, log_known: Floats | None = None) -> Sums:
        """The sum of weights, and after it any `slope_moments`, along the features' own axes."""
        parts = [
            self.upright(frame, sums.at(frame(points), moments, log_known))
            for frame, sums in filter(None, (self.kept, self.nodes))
        ]
        return sum(parts[1:], parts[0])

    def offsets(self, points: Floats, others: Floats) -> Floats:
        """Between pairs of points, in the kernel's own units."""
        return self.frame(points) - self.frame(others)

    def upright(self, frame: Frame, sums: Sums) -> Sums:
        if len(sums.values) > 1:
            sums.values[1:] = np.einsum("ba,bq->aq", frame.whitener, sums.values[1:])
        return sums * math.exp(frame.log_gain - self.frame.log_gain)
