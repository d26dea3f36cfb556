"""Local polynomial regression on a summary, with its standard errors."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from kernsmooth._core.domain import Domain
from kernsmooth._core.engine.images import Images
from kernsmooth._core.engine.lattice import Scheme
from kernsmooth._core.engine.moments import Moment, Moments, Sums, slope_moments
from kernsmooth._core.engine.summary import (
    RESIDUAL,
    SQUARED_RESIDUAL,
    SQUARED_WEIGHT,
    WEIGHT,
    Summary,
)
from kernsmooth._core.engine.sums import KernelSums, Rows
from kernsmooth._core.kernels import GAUSSIAN
from kernsmooth._core.regression.global_fit import GlobalFit, global_fit
from kernsmooth._core.regression.polynomial import LocalFit, terms_of
from kernsmooth._core.threads import spans
from kernsmooth._loops.jit import Floats

_MOST_SUMS = 2**22  # held at once, where they cannot be used as they come


class LocalRegression:
    """The summary's own line, plus a global line and a local polynomial fitted to the rest."""

    def __init__(self, summary: Summary, scheme: Scheme, bandwidth: Floats, domain: Domain) -> None:
        assert summary.line is not None and scheme.degree is not None
        self.domain, self._line = domain, summary.line
        self._sums = KernelSums(summary, scheme, bandwidth)
        self.summary, self._scheme, self._bandwidth = self._sums.summary, scheme, bandwidth
        self._terms = terms_of(summary.n_features, scheme.degree)

    def predict(self, points: Floats) -> Floats:
        return self._evaluate(points, (), 1, self._prediction, in_full=False)[0]

    def gradient(self, points: Floats) -> Floats:
        """The local polynomial's slopes; for a local constant, which has none, its derivative."""
        n_features = len(self._bandwidth)
        if len(self._terms) > 1:
            slopes = self._evaluate(
                points, (), n_features, lambda _, fit: fit.coefficients()[:n_features]
            )
            return slopes.T / self._bandwidth + self._line.slopes

        def derivative(_: Floats, fit: LocalFit) -> Floats:
            of_weight, of_residual = fit.means(2 + np.arange(2 * n_features).reshape(2, -1))
            return of_residual - fit.values * of_weight

        kernel = self._scheme.kernel
        extra = slope_moments(kernel, n_features, WEIGHT) + slope_moments(
            kernel, n_features, RESIDUAL
        )
        return self._evaluate(points, extra, n_features, derivative).T / self._bandwidth

    def predict_with_errors(self, points: Floats) -> Floats:
        """Rows: the fit, its variance, the noise's variance, and that one's degrees of freedom."""
        totals, first = self.summary.totals, len(self._terms.moments)
        has_squares = not totals.are_counts and len(self.summary.values) > SQUARED_WEIGHT
        channel = SQUARED_WEIGHT if has_squares else WEIGHT
        extra = tuple(Moment(m.powers, channel, "squared") for m in self._terms.design_moments)
        extra += (Moment(extra[0].powers, SQUARED_RESIDUAL),)
        per_row = 1 / totals.unit if totals.are_counts else 1.0
        n_slopes = self._line.can_slope.sum()
        global_dof = max(totals.n_effective - 1 - n_slopes, 1.0)
        global_noise = self._global.residual_variance * totals.n_effective / global_dof

        def errors(points: Floats, fit: LocalFit) -> Floats:
            factor, absorbed = (per_row * part for part in fit.variance_factors(first))
            local_rows = fit.sums.values[0] / (per_row * fit.means(first))
            dof = np.maximum(1 - absorbed, 0.0) * local_rows
            # Where the window leaves less than one degree of freedom, the global noise fills in.
            borrowed = np.maximum(1 - dof, 0.0)
            squares = fit.residual_variance(first + len(extra) - 1) * local_rows * (dof > 1e-6)
            noise = (squares + borrowed * global_noise) / (dof + borrowed)
            variance = factor * noise + self._line_variance(fit) * global_noise
            dof = (dof + borrowed) ** 2 / (dof + borrowed**2 / global_dof)  # Satterthwaite's
            return np.array([self._prediction(points, fit), variance, noise, dof])

        return self._evaluate(points, extra, 4, errors)

    def fit_and_leverage(self, points: Floats) -> Floats:
        """Rows: the fit, and the weight in it of a row of unit weight at that point."""

        def both(points: Floats, fit: LocalFit) -> Floats:
            return np.array([self._prediction(points, fit), fit.leverage()])

        return self._evaluate(points, (), 2, both)

    @cached_property
    def effective_dof(self) -> float:
        """The trace of the smoother matrix."""
        points, values = self.design()
        # A row's own images add to its weight once the kernel spans a period.
        kernel, metric = self._scheme.kernel, 1 / self._bandwidth
        origin = np.zeros((1, len(metric)))
        own = self._images.summed(origin, lambda _, at, known: Sums.of_kernel(kernel, at * metric))
        trace = np.einsum("i,i", values[WEIGHT], self.fit_and_leverage(points)[1])
        return float(trace * np.exp(own.log_weight()[0]))

    def design(self) -> tuple[Floats, Floats]:
        """Points and channels that stand for the rows: the summary's, with binning undone.

        Each node moves towards the local mean until the spline's variance is gone, so the nodes
        around a tie gather on it.
        """
        points, values, n_nodes = self.summary.as_rows()
        if n_nodes and len(self._terms) > 1 and self.summary.lattice is not None:
            blur = self.summary.lattice.spline.variance / self._sums.bins[:, None] ** 2
            linear = 1 + np.arange(len(blur))

            def moves(_: Floats, fit: LocalFit) -> Floats:
                means = fit.means(self._terms.gram[0, linear])
                spread = np.maximum(fit.means(self._terms.gram[linear, linear]) - means**2, 0.0)
                return means * (1 - np.sqrt(spread / (spread + blur)))

            nodes = points[:n_nodes]
            nodes += self._evaluate(nodes, (), len(blur), moves, in_full=False).T * self._bandwidth
        return points, values

    def limits(self) -> Floats:
        """The range of the data, or the period; a constant feature gets a bandwidth each way."""
        limits = self.summary.extent()
        limits += np.outer(self._bandwidth * (limits[:, 0] == limits[:, 1]), [-1, 1])
        return np.where(np.isfinite(self.domain.box), self.domain.box, limits)

    def _prediction(self, points: Floats, fit: LocalFit) -> Floats:
        values = fit.values + self._line.rise(points) if self._line.slopes.any() else fit.values
        return values + self._line.level

    def _evaluate(
        self,
        points: Floats,
        extra: Moments,
        n_results: int,
        compute: Callable[[Floats, LocalFit], Floats],
        in_full: bool = True,
    ) -> Floats:
        """`compute(points, fit)` in chunks, with the `extra` moments after the fit's own."""
        moments, results = self._terms.moments + extra, np.empty((n_results, len(points)))
        points, noise, trend = self.domain.wrapped(points), self._noise, self._trend

        def use(rows: Rows, sums: Sums) -> None:
            if self._scheme.kernel.is_compact:
                self._fill_empty_windows(points[rows], sums)
            fit = LocalFit(sums, self._terms, noise, trend, in_full)
            results[:, rows] = compute(points[rows], fit)

        if self.domain.is_open:
            self._sums.visit(points, moments, use)
        else:
            for span in spans(len(points), _MOST_SUMS // (len(moments) + len(self._terms) ** 2)):
                use(
                    span,
                    self._images.summed(
                        points[span], lambda _, at, known: self._sums.at(at, moments, known)
                    ),
                )
        return results

    def _fill_empty_windows(self, points: Floats, sums: Sums) -> None:
        """A compact window with no rows gives way to a Gaussian one, which finds the nearest."""
        empty = np.flatnonzero(sums.values[0] <= 0)
        if len(empty):
            moments = tuple(
                m._replace(form="plain") if m.form == "decline" else m for m in sums.moments
            )
            images = replace(self._images, kernel=GAUSSIAN)
            filled = images.summed(
                points[empty], lambda _, at, known: self._stand_in.directly(at, moments)
            )
            sums.put(empty, filled)

    def _line_variance(self, fit: LocalFit) -> Floats | float:
        """Over the noise's, from the global slopes as they take over from the local ones."""
        if len(self._terms) == 1:
            return 0.0
        linear = self._terms.gram[0, 1 : 1 + len(self._bandwidth)]
        offsets = fit.means(linear) * self._bandwidth[:, None] * (1 - fit.slope_scale)
        variance = np.einsum("aq,ab,bq->q", offsets, self._global.precision, offsets)
        return np.maximum(variance, 0.0) / self.summary.totals.n_effective

    @cached_property
    def _stand_in(self) -> KernelSums:
        return KernelSums(self.summary, replace(self._scheme, kernel=GAUSSIAN), self._bandwidth)

    @cached_property
    def _images(self) -> Images:
        log_bound = math.log(self.summary.totals.weight / self._sums.tolerance)
        return Images(self.domain, self._scheme.kernel, self._bandwidth, log_bound)

    @cached_property
    def _global(self) -> GlobalFit:
        return global_fit(self.summary, self._line.can_slope)

    @cached_property
    def _trend(self) -> Floats:
        trend = np.zeros(len(self._terms))
        if len(trend) > 1:
            trend[1 : 1 + len(self._bandwidth)] = self._global.slopes * self._bandwidth
        return trend

    @cached_property
    def _noise(self) -> Floats:
        if not len(self.summary.keys):
            return np.zeros((len(self._terms), 0))
        return self._terms.binning_noise(self._sums.bins)
