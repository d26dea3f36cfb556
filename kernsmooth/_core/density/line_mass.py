"""Integrating a kernel density of one feature, over the stretches where it has mass."""

from collections.abc import Callable

import numpy as np

from kernsmooth._core.distribution import Distribution, Panels, integrate, masses_by_anchor
from kernsmooth._core.domain import Domain
from kernsmooth._core.engine.layers import WEIGHT
from kernsmooth._core.engine.summary import Summary
from kernsmooth._core.kernels import Kernel
from kernsmooth._loops.jit import Floats

_MOST_PANELS = 2**21
_COARSE = 1e-3  # in bandwidths, a gap between floats that upsets a kernel's integral
_FEW_ROWS = 2**12  # each can be given its kinks, and its far tails


class LineMass:
    """`log_height` is the log density at points, apart from a constant."""

    def __init__(
        self,
        log_height: Callable[[Floats], Floats],
        summary: Summary,
        kernel: Kernel,
        bandwidth: float,
        domain: Domain,
    ) -> None:
        self._log_height, self._kernel, self._box = log_height, kernel, domain.box[0]
        points, values, n_nodes = summary.as_rows()
        self._panels = panels = _covering_panels(points[:, 0], kernel, bandwidth, domain)
        roundings = np.spacing(np.abs(panels.anchors)) / bandwidth
        self._tolerance = 1e-7 if kernel.is_gaussian else 1e-6
        if kernel.is_gaussian and not n_nodes and len(roundings) < _FEW_ROWS:
            self._tolerance = float(np.clip(roundings.max(), 1e-13, 1e-7))
        # Where float64 cannot resolve a kernel, each stretch is scaled to its rows' share.
        self._anchors = np.unique(panels.anchors)
        self._gains = np.ones(len(self._anchors))
        if not domain.is_periodic and roundings.max() > _COARSE:
            coarse = panels.take(roundings > _COARSE)
            anchors, masses = masses_by_anchor(self._height, coarse, self._tolerance)
            owners = (np.searchsorted(self._anchors, points[:, 0], "right") - 1).clip(0)
            shares = np.bincount(owners, values[WEIGHT], len(self._anchors)) / summary.totals.weight
            stretches = np.searchsorted(self._anchors, anchors)
            self._gains[stretches] = shares[stretches] / masses

    def total(self) -> float:
        return integrate(self._height, self._panels, self._tolerance)

    def distribution(self) -> Distribution:
        panels, (low, high) = self._panels, self._box
        if self._kernel.is_compact:
            ends = panels.anchors + panels.starts
            low, high = max(low, ends[0]), min(high, ends[-1] + panels.widths[-1])
        return Distribution(self._height, panels, (low, high), self._tolerance)

    def _height(self, anchors: Floats, offsets: Floats) -> Floats:
        heights = np.exp(self._log_height((anchors + offsets).clip(*self._box)[:, None]))
        return heights * self._gains[np.searchsorted(self._anchors, anchors)]


def _covering_panels(points: Floats, kernel: Kernel, bandwidth: float, domain: Domain) -> Panels:
    """Panels in ascending order over every stretch that a kernel on one of the points reaches."""
    low, high = domain.box[0]
    points = np.sort(np.append(points, [low, high]) if domain.is_periodic else points)
    n_apart = np.count_nonzero(np.diff(points) > bandwidth)
    reach = bandwidth * kernel.reach(1e-20 if n_apart < _FEW_ROWS else 1e-7)
    breaks = np.flatnonzero(np.diff(points) > 2 * reach)
    firsts, lasts = points[np.append(0, breaks + 1)], points[np.append(breaks, -1)]
    starts = np.maximum(-reach, low - firsts)
    widths = np.minimum(lasts - firsts + reach, high - firsts) - starts
    counts = np.ceil(widths / (bandwidth if n_apart < _FEW_ROWS else 2 * bandwidth))
    if counts.sum() > _MOST_PANELS:
        raise ValueError(
            "At this bandwidth the density is too many separate spikes to integrate. "
            "Raise the bandwidth, or take quantiles of the rows themselves."
        )
    return Panels(firsts, starts, widths).split(counts.astype(np.int64))
