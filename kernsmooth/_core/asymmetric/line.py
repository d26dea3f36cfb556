"""The densities of one feature, which sum a window of sorted, condensed rows for each query."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from kernsmooth._core.asymmetric.chen import ChenKernels, log_reweighting, off_the_bounds
from kernsmooth._core.asymmetric.column import Column, counts_up_to, padded
from kernsmooth._core.asymmetric.patil import EXACT, PatilKernels
from kernsmooth._core.asymmetric.patil_masses import covering_panels, row_masses
from kernsmooth._core.checks import require_finite
from kernsmooth._core.distribution import Distribution, Panels, integrate
from kernsmooth._core.threads import in_threads, spans
from kernsmooth._loops.chen import log_deviance_sums
from kernsmooth._loops.condensing import cut_by_distance
from kernsmooth._loops.jit import Floats

_MASS_TOLERANCE = 3e-5
_CDF_TOLERANCE = 4e-6
_MOST_TERMS_PER_TASK = 2**29  # Ctrl-C waits for a task
_CHEN_CELLS_PER_SCALE = 2.5


class LineDensity(ABC):
    """A sum of kernels over its integral, within bounds."""

    _bounds: Floats
    _n_terms: int  # the most that one sum can have
    _log_mass: float

    @abstractmethod
    def _log_sum(self, anchors: Floats, offsets: Floats, follows_tails: bool) -> Floats:
        """At each `anchor + offset`. Unless it `follows_tails`, a negligible sum may be 0."""

    @abstractmethod
    def _panels(self) -> Panels:
        """Panels that hold the mass, each about as wide as a kernel."""

    @abstractmethod
    def _support(self) -> Floats: ...

    def log_density(self, points: Floats) -> Floats:
        values = points[:, 0]
        require_finite(values, "X")

        def in_order(span: slice) -> Floats:
            order = np.argsort(values[span])  # neighbours share their memory and their branches
            sums = np.empty(len(order))
            sums[order] = self._log_sum(values[span][order], np.zeros(len(order)), True)
            return sums

        out = self._in_tasks(in_order, len(values), 2**15)
        out -= self._log_mass
        out[(values < self._bounds[0]) | (values > self._bounds[1])] = -np.inf
        return out

    def cdf(self, values: Floats) -> Floats:
        return self._distribution.cdf(values)

    def ppf(self, shares: Floats) -> Floats:
        return self._distribution.ppf(shares)

    def draw(self, rng: np.random.Generator, n_samples: int) -> Floats:
        return self.ppf(np.maximum(rng.random(n_samples), 2.0**-54))[:, None]

    @cached_property
    def _distribution(self) -> Distribution:
        return Distribution(self._sums, self._panels(), tuple(self._support()), _CDF_TOLERANCE)

    def _sums(self, anchors: Floats, offsets: Floats) -> Floats:
        def log_sums(span: slice) -> Floats:
            return self._log_sum(anchors[span], offsets[span], False)

        return np.exp(self._in_tasks(log_sums, len(anchors), 2**12))

    def _in_tasks(self, work: Callable[[slice], Floats], n_queries: int, size: int) -> Floats:
        size = min(size, _MOST_TERMS_PER_TASK // self._n_terms)
        return np.concatenate(in_threads(work, spans(n_queries, size)))


class PatilLine(LineDensity):
    def __init__(self, kernels: PatilKernels, is_exact: bool) -> None:
        self._kernels, self._bounds = kernels, kernels.bounds
        self._two_piece = kernels.summed(EXACT if is_exact else kernels.fast_precision())
        self._n_terms = len(self._two_piece)
        column, kernel = kernels.column, kernels.kernel
        if kernels.rows_set_scales and np.isinf(self._bounds).all():
            self._log_mass = math.log(column.total_weight * kernels.bandwidth) + kernel.log_mass()
        elif is_exact:
            self._log_mass = math.log((column.weights * row_masses(kernels)).sum())
        else:
            self._log_mass = math.log(integrate(self._sums, self._panels(), _MASS_TOLERANCE))

    def limits(self) -> Floats:
        return self._kernels.limits()[None]

    def _log_sum(self, anchors: Floats, offsets: Floats, follows_tails: bool) -> Floats:
        ranks = None if self._kernels.rows_set_scales else self._kernels.ranks(anchors, offsets)
        return self._two_piece.log_at(anchors, offsets, ranks, follows_tails)

    def _panels(self) -> Panels:
        return covering_panels(self._kernels)

    def _support(self) -> Floats:
        return self._kernels.span(1.0) if self._kernels.kernel.is_compact else self._bounds


class ChenLine(LineDensity):
    def __init__(self, column: Column, bandwidth: float, bounds: Floats, is_exact: bool) -> None:
        values, weights = column.values, column.weights
        if not is_exact:
            cut = partial(cut_by_distance, values, *bounds, bandwidth, _CHEN_CELLS_PER_SCALE)
            values, weights, *_ = column.condensed(column.cell_edges(cut))
        moved = off_the_bounds(values, bandwidth, bounds)
        log_masses = np.log(ChenKernels(moved, bandwidth, bounds).masses())
        weights = weights * np.exp(log_reweighting(weights, log_masses, moved != values))
        self._log_mass = math.log((weights * np.exp(log_masses)).sum())
        order = np.argsort(moved, kind="stable")
        values = padded(moved[order], moved.min(), moved.max())
        self._kernels, self._bounds = ChenKernels(values, bandwidth, bounds), bounds
        self._weights, self._n_terms = padded(weights[order], 0.0, 0.0), len(values)
        self._depth = 60.0 if is_exact else 15.0

    def limits(self) -> Floats:
        return self._kernels.limits()[None]

    def _log_sum(self, anchors: Floats, offsets: Floats, follows_tails: bool) -> Floats:
        queries, log_peaks = self._kernels.queries(anchors, offsets)
        counts, out = counts_up_to(self._kernels.values, anchors, offsets), np.empty(len(anchors))
        log_deviance_sums(self._kernels.points, self._weights, self._depth, queries, counts, out)
        return out + log_peaks

    def _panels(self) -> Panels:
        """Of rows half a kernel apart, each covers its halves of the gaps beside it."""
        values = self._kernels.values
        steps = np.minimum(2 * np.diff(values) / self._kernels.widths(values[1:]), 1.0)
        is_kept = np.diff(np.floor(np.cumsum(steps)), prepend=0.0) > 0
        values = np.unique(np.append(values[1:][is_kept], values[[0, -1]]))
        widths, halves = self._kernels.widths(values), np.diff(values) / 2
        before = np.minimum(np.append(values[0] - self._bounds[0], halves), 12 * widths)
        after = np.minimum(np.append(halves, self._bounds[1] - values[-1]), 12 * widths)
        counts = np.ceil((before + after) / (2 * widths)).astype(np.int64)
        return Panels(values, -before, before + after).split(np.maximum(counts, 1))

    def _support(self) -> Floats:
        return self._bounds
