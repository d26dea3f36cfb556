"""The densities of one feature, which sum a window of sorted, condensed rows for each query."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from kernsmooth._core.asymmetric.chen import ChenKernels, log_reweighting, off_the_bounds
from kernsmooth._core.asymmetric.column import Column, counts_up_to, padded
from kernsmooth._core.asymmetric.panels import chen_panels, patil_panels
from kernsmooth._core.asymmetric.patil import EXACT, PatilKernels
from kernsmooth._core.asymmetric.patil_masses import row_masses
from kernsmooth._core.checks import require_finite
from kernsmooth._core.distribution import Distribution, Panels, integrate
from kernsmooth._core.threads import in_threads, spans
from kernsmooth._loops.chen import deviance_sums
from kernsmooth._loops.condensing import cut_by_distance
from kernsmooth._loops.jit import Floats

_MASS_TOLERANCE = 3e-5
_CDF_TOLERANCE = 4e-6
_QUERIES_PER_TASK = 2**16  # many, as scattered queries make each task read all the rows
_NODES_PER_TASK = 2**14
_MOST_TERMS_PER_TASK = 2**27  # Ctrl-C waits for a task
_CONDENSED_TERMS = 2**11
_CHEN_CELLS_PER_SCALE = 2.5


class UnivariateDensity(ABC):
    """A sum of kernels over its integral, within bounds."""

    _bounds: Floats
    _n_terms: int  # about the most in one sum
    _log_mass: float

    @abstractmethod
    def _scaled_sums(
        self, anchors: Floats, offsets: Floats, follows_tails: bool
    ) -> tuple[Floats, Floats]:
        """The sums at each `anchor + offset`, and the logs of the units that they are in.

        Unless it `follows_tails`, a negligible sum may be 0.
        """

    @abstractmethod
    def _panels(self) -> Panels:
        """Panels that hold the mass, each about as wide as a kernel."""

    @abstractmethod
    def _support(self) -> Floats: ...

    @abstractmethod
    def limits(self) -> Floats: ...

    def log_density(self, points: Floats) -> Floats:
        require_finite(points, "X")
        return self._in_tasks(
            lambda span: self._log_density(points[span, 0]), len(points), _QUERIES_PER_TASK
        )

    def _log_density(self, values: Floats) -> Floats:
        order = np.argsort(values)  # neighbours share their memory and their branches
        values = values.take(order)
        sums, log_units = self._scaled_sums(values, np.zeros(len(values)), True)
        sums[(values < self._bounds[0]) | (values > self._bounds[1])] = 0.0
        with np.errstate(divide="ignore"):
            values[order] = np.log(sums) + log_units - self._log_mass
        return values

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
        def plain_sums(span: slice) -> Floats:
            sums, log_units = self._scaled_sums(anchors[span], offsets[span], False)
            return sums * np.exp(log_units)

        return self._in_tasks(plain_sums, len(anchors), _NODES_PER_TASK)

    def _in_tasks(self, work: Callable[[slice], Floats], n_queries: int, size: int) -> Floats:
        size = min(size, _MOST_TERMS_PER_TASK // self._n_terms)
        return np.concatenate(in_threads(work, spans(n_queries, size)))


class PatilDensity(UnivariateDensity):
    def __init__(self, kernels: PatilKernels, is_exact: bool) -> None:
        self._kernels, self._bounds = kernels, kernels.bounds
        self._two_piece = kernels.summed(EXACT if is_exact else kernels.fast_precision())
        self._n_terms = len(self._two_piece) if is_exact else _CONDENSED_TERMS
        self._log_mass = math.log(self._mass(is_exact))

    def _mass(self, is_exact: bool) -> float:
        kernels = self._kernels
        whole_kernel = kernels.bandwidth * math.exp(kernels.kernel.log_mass())
        if kernels.rows_set_scales and np.isinf(self._bounds).all():
            return kernels.column.total_weight * whole_kernel
        if is_exact:
            return (kernels.column.weights * row_masses(kernels)).sum()
        # A kernel falls short of its whole mass by no more than the share of weight it spans.
        panels, lone_weight = patil_panels(kernels, least_share=_MASS_TOLERANCE / 3)
        return integrate(self._sums, panels, _MASS_TOLERANCE) + lone_weight * whole_kernel

    def limits(self) -> Floats:
        return self._kernels.limits()[None]

    def _scaled_sums(
        self, anchors: Floats, offsets: Floats, follows_tails: bool
    ) -> tuple[Floats, Floats]:
        ranks = None if self._kernels.rows_set_scales else self._kernels.ranks(anchors, offsets)
        return self._two_piece.at(anchors, offsets, ranks, follows_tails)

    def _panels(self) -> Panels:
        return patil_panels(self._kernels)[0]

    def _support(self) -> Floats:
        return self._kernels.span(1.0) if self._kernels.kernel.is_compact else self._bounds


class ChenDensity(UnivariateDensity):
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
        self._weights = padded(weights[order], 0.0, 0.0)
        self._n_terms = len(values) if is_exact else _CONDENSED_TERMS
        self._depth = 60.0 if is_exact else 15.0  # terms below exp(-depth) are left out

    def limits(self) -> Floats:
        return self._kernels.limits()[None]

    def _scaled_sums(
        self, anchors: Floats, offsets: Floats, follows_tails: bool
    ) -> tuple[Floats, Floats]:
        queries, log_units = self._kernels.queries(anchors, offsets)
        counts, out = counts_up_to(self._kernels.values, anchors, offsets), np.empty(len(anchors))
        deviance_sums(
            self._kernels.points, self._weights, self._depth, queries, counts, out, log_units
        )
        return out, log_units

    def _panels(self) -> Panels:
        return chen_panels(self._kernels)

    def _support(self) -> Floats:
        return self._bounds
