"""Chen's gamma (2000) and beta (1999) kernels for one feature.

In bandwidths, let a query lie x from a bound and a row z. The gamma kernel is z^x e^-z / x!,
which is split here into its value at z = x and a deviance, so that it keeps its digits when both
are large. Up to a constant, the beta kernel is the product of one gamma kernel for each bound.
"""

import math

import numpy as np
from scipy import special

from kernsmooth._core.asymmetric.quadrature import gauss_legendre
from kernsmooth._core.threads import spans
from kernsmooth._loops.chen import FARTHEST, Points, Queries
from kernsmooth._loops.jit import Floats, Integers

CHEN_METHODS = ("gamma", "beta")
QUARTILES = np.array([0.25, 0.5, 0.75])
_INTERIOR = 40  # a kernel this many bandwidths from the bounds has its full mass
_KNOT_SPACING = 1 / 64  # of rough masses, in the log of the distance from a bound
_MASS_EDGES = np.r_[0.0, 4.0 ** np.arange(-5, 0), np.arange(1, 12) ** 2]


class ChenKernels:
    """The kernels of rows strictly inside `bounds`: gamma if one is finite, beta if both are."""

    def __init__(self, values: Floats, bandwidth: float, bounds: Floats) -> None:
        self.values, self.bandwidth, self.bounds = values, bandwidth, bounds
        self._finite = bounds[np.isfinite(bounds)]
        self._signs = np.array([1.0, -1.0])[np.isfinite(bounds)]
        self._length = float(bounds[1] - bounds[0]) / bandwidth
        logs = np.log(np.abs(values - self._finite[:, None])) - math.log(bandwidth)
        self.points = Points(values, logs, self._signs / bandwidth)

    def queries(self, anchors: Floats, offsets: Floats) -> tuple[Queries, Floats]:
        """Queries as the loops take them, and the log of the kernels' factor that each sets."""
        inwards = (anchors - self._finite[:, None] + offsets) * self._signs[:, None]
        distances = np.clip(inwards, 0.0, FARTHEST * min(self.bandwidth, 1.0)) / self.bandwidth
        logs = np.log(np.maximum(distances, 1e-300))
        return (anchors, offsets, distances, logs), _log_peaks(distances, logs).sum(axis=0)

    def row_lines(self) -> list[Floats]:
        return [line for logs in self.points.log_distances for line in (self.values, logs)]

    def query_lines(self, queries: Floats) -> tuple[list[Floats], Floats]:
        (_, _, distances, logs), log_peaks = self.queries(queries, np.zeros(len(queries)))
        rates = np.broadcast_to(self.points.rates[:, None], logs.shape)
        per_bound = zip(distances, logs, rates, strict=True)
        return [line for lines in per_bound for line in (queries, *lines)], log_peaks

    @property
    def typical_width(self) -> float:
        return float(np.median(self.widths(self.values[:: len(self.values) // 256 + 1])))

    def heights(self, queries: Floats, rows: Integers) -> Floats:
        (_, _, x, log_x), log_peaks = self.queries(queries, np.zeros(len(rows)))
        (_, _, z, _), own_log_peaks = self.queries(self.values[rows], np.zeros(len(rows)))
        excess = z - x
        log_ratio = self.points.log_distances[:, rows] - log_x
        is_close = np.abs(excess) < x / 2
        log_ratio[is_close] = np.log1p(excess[is_close] / x[is_close])
        return np.exp(log_peaks - own_log_peaks - (excess - x * log_ratio).sum(axis=0))

    def masses(self, is_rough: bool = False) -> Floats:
        """The integral of each row's kernel. Rough ones are interpolated, to 1e-5."""
        full = 1.0
        if len(self._finite) == 2:
            length = np.array([min(self._length, FARTHEST)])
            full = math.exp(_log_peaks(length, np.log(length))[0])
        masses = np.full(len(self.values), full)
        distances = self.distances(self.values)
        near = np.flatnonzero(distances < _INTERIOR * self.bandwidth)
        logs = np.log(np.maximum(distances[near] / self.bandwidth, 5e-324))
        if is_rough and len(near):
            knots = np.unique(np.floor(logs / _KNOT_SPACING))
            knots = np.union1d(knots, knots + 1) * _KNOT_SPACING
            masses[near] = np.interp(logs, knots, _masses_near_bound(knots, self._length))
        else:
            masses[near] = _masses_near_bound(logs, self._length)
        return self.bandwidth * masses

    def distances(self, values: Floats) -> Floats:
        """From the nearest bound."""
        return np.abs(values - self._finite[:, None]).min(axis=0)

    def widths(self, values: Floats) -> Floats:
        """About the standard deviation of the kernels of rows at `values`."""
        return math.sqrt(self.bandwidth) * np.sqrt(self.distances(values) + self.bandwidth)

    def limits(self) -> Floats:
        ends = np.array([self.values.min(), self.values.max()])
        return np.clip(ends + np.array([-5, 5]) * self.widths(ends), *self.bounds)


def _masses_near_bound(logs: Floats, length: float) -> Floats:
    """In bandwidths, from the logs of the rows' distances and the length of the support."""
    x, weights = gauss_legendre(np.unique(np.minimum(_MASS_EDGES, length)))
    weights = weights * np.exp(-special.gammaln(x + 1))
    masses = np.empty(len(logs))
    for span in spans(len(logs), 2**8):
        z = np.exp(logs[span, None])
        terms = logs[span, None] * x - z
        if length < FARTHEST:  # the other bound's factor
            rest = length - x
            terms += _log_peaks(rest, np.log(rest)) + rest * np.log1p((x - z) / rest) - (x - z)
        masses[span] = np.einsum("ij,j->i", np.exp(terms), weights)
    return masses


def _log_peaks(x: Floats, log_x: Floats) -> Floats:
    """log(x^x e^-x / x!), by Stirling's series where the terms would cancel."""
    inverse = 1 / np.maximum(x, 1.0)
    series = inverse * (1 / 12 - inverse**2 * (1 / 360 - inverse**2 / 1260))
    values = -(math.log(2 * math.pi) + log_x) / 2 - series
    small = x[is_small := x < 40]
    values[is_small] = small * (log_x[is_small] - 1) - special.gammaln(small + 1)
    return values


def typical_distance(quartiles: Floats, bounds: Floats) -> float:
    """The quartiles' mean distance from the nearest bound."""
    return float(np.abs(quartiles - bounds[:, None]).min(axis=0).mean())


def bandwidth_for(width: float, distance: float, bounds: Floats) -> float:
    """The b at which a kernel that far from a bound has about that standard deviation.

    At a distance x its variance is b x, or b x (1 - x / length) between two bounds.
    """
    if width == 0:
        return 0.0
    distance = max(distance, width)
    return width / distance * width / max(1 - distance / (bounds[1] - bounds[0]), 0.5)


def off_the_bounds(values: Floats, bandwidth: float, bounds: Floats) -> Floats:
    """Move rows off the bounds, where their kernels would be empty.

    They go as far inside as leaves their kernels' peaks on the bound: 0.56 bandwidths for gamma.
    """
    low, high = bounds
    length = min(float(high - low) / bandwidth, 1e17)
    inset = bandwidth * length * special.expit(special.psi(1) - special.psi(length + 1))
    inner_low = max(low + inset, np.nextafter(low, high))
    inner_high = min(high - inset, np.nextafter(high, low))
    return np.where(values == low, inner_low, np.where(values == high, inner_high, values))


def log_reweighting(weights: Floats, log_masses: Floats, is_moved: np.ndarray) -> Floats:
    """What gives the moved rows the same share of the mass as they have of the weight."""
    mean = 0.0
    if is_moved.any() and not is_moved.all():
        others = weights[~is_moved]
        mean = special.logsumexp(log_masses[~is_moved], b=others / others.sum())
    return np.where(is_moved, mean - log_masses, 0.0)
