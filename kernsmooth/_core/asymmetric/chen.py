"""Chen's gamma (2000) and beta (1999) kernels for one feature.

In bandwidths, let a query lie x from a bound and a row z. The gamma kernel is z^x e^-z / x!,
which is split here into its value at z = x and a deviance, so that it keeps its digits when both
are large. Up to a constant, the beta kernel is the product of one gamma kernel for each bound.
"""

import math

import numpy as np
from scipy import special

from kernsmooth._core.asymmetric.column import in_whole_vectors
from kernsmooth._core.asymmetric.quadrature import gauss_legendre
from kernsmooth._core.threads import spans
from kernsmooth._loops.chen import FARTHEST, Points, Queries, subtract_deviances
from kernsmooth._loops.jit import Floats, Integers

CHEN_METHODS = ("gamma", "beta")
_INTERIOR = 40  # a kernel this many bandwidths from the bounds has its full mass
_MASS_EDGES = np.r_[0.0, 4.0 ** np.arange(-5, 0), np.arange(1, 12) ** 2]


class ChenKernels:
    """The kernels of rows strictly inside `bounds`: gamma if one is finite, beta if both are."""

    is_compact = False

    def __init__(self, values: Floats, bandwidth: float, bounds: Floats) -> None:
        self.values, self.bandwidth, self.bounds = values, bandwidth, bounds
        self._finite = bounds[np.isfinite(bounds)]
        self._signs = np.array([1.0, -1.0])[np.isfinite(bounds)]
        self._length = float(bounds[1] - bounds[0]) / bandwidth
        filled = in_whole_vectors(values, values[-1])
        logs = np.log(np.abs(filled - self._finite[:, None])) - math.log(bandwidth)
        self.points = Points(filled, logs, self._signs / bandwidth)

    def queries(self, anchors: Floats, offsets: Floats) -> tuple[Queries, Floats]:
        """Queries as the loops take them, and the log of the kernels' factor that each sets."""
        inwards = (anchors - self._finite[:, None] + offsets) * self._signs[:, None]
        distances = np.clip(inwards, 0.0, FARTHEST * min(self.bandwidth, 1.0)) / self.bandwidth
        logs = np.log(np.maximum(distances, 1e-300))
        return (anchors, offsets, distances, logs), _log_peaks(distances, logs).sum(axis=0)

    def apply(self, queries: Floats, terms: Floats) -> Floats:
        prepared, log_peaks = self.queries(queries, np.zeros(len(queries)))
        subtract_deviances(self.points, prepared, terms)
        return log_peaks

    def heights(self, queries: Floats, rows: Integers) -> Floats:
        (_, _, x, log_x), log_peaks = self.queries(queries, np.zeros(len(rows)))
        (_, _, z, _), own_log_peaks = self.queries(self.values[rows], np.zeros(len(rows)))
        excess = z - x
        log_ratio = self.points.log_distances[:, rows] - log_x
        is_close = np.abs(excess) < x / 2
        log_ratio[is_close] = np.log1p(excess[is_close] / x[is_close])
        return np.exp(log_peaks - own_log_peaks - (excess - x * log_ratio).sum(axis=0))

    def masses(self) -> Floats:
        """The integral of each row's kernel."""
        full = 1.0
        if len(self._finite) == 2:
            length = np.array([min(self._length, FARTHEST)])
            full = math.exp(_log_peaks(length, np.log(length))[0])
        masses = np.full(len(self.values), full)
        distances = self.distances(self.values)
        near = np.flatnonzero(distances < _INTERIOR * self.bandwidth)
        nodes, weights = gauss_legendre(np.unique(np.minimum(_MASS_EDGES, self._length)))
        for span in spans(len(near), 2**10):
            rows = np.maximum(distances[near[span]] / self.bandwidth, 5e-324)
            from_bound = ChenKernels(rows, 1.0, np.array([0.0, self._length]))
            terms = np.zeros((len(nodes), len(from_bound.points.values)))
            factors = weights * np.exp(from_bound.apply(nodes, terms))
            masses[near[span]] = np.einsum("i,ij->j", factors, np.exp(terms))[: len(rows)]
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


def _log_peaks(x: Floats, log_x: Floats) -> Floats:
    """log(x^x e^-x / x!), by Stirling's series where the terms would cancel."""
    inverse = 1 / np.maximum(x, 1.0)
    series = inverse * (1 / 12 - inverse**2 * (1 / 360 - inverse**2 / 1260))
    values = -(math.log(2 * math.pi) + log_x) / 2 - series
    small = x[is_small := x < 40]
    values[is_small] = small * (log_x[is_small] - 1) - special.gammaln(small + 1)
    return values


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
