"""Local polynomial regression on a summary, with its standard errors."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from kernsmooth._core.description.noise import Noise
from kernsmooth._core.domain import Domain
from kernsmooth._core.engine.accuracy import Scheme
from kernsmooth._core.engine.images import Images
from kernsmooth._core.engine.lattice import Lattice
from kernsmooth._core.engine.layers import WEIGHT
from kernsmooth._core.engine.merging import merged
from kernsmooth._core.engine.moments import Moment, Moments, Sums, slope_moments
from kernsmooth._core.engine.shear import basis_of, mapped, shear_of
from kernsmooth._core.engine.summary import Summary
from kernsmooth._core.engine.sums import KernelSums, Rows
from kernsmooth._core.kernels import GAUSSIAN
from kernsmooth._core.regression.accuracy import GRAIN, PHAMS_NOISE, ROUNDING
from kernsmooth._core.regression.base import Regression
from kernsmooth._core.regression.global_line import global_line, less_line
from kernsmooth._core.regression.polynomial import LocalFit, terms_of
from kernsmooth._core.responses import RESIDUAL, SQUARED_RESIDUAL, SQUARED_WEIGHT
from kernsmooth._core.threads import spans
from kernsmooth._loops.jit import Floats

_POINTS_IN_CACHE = 2**15
_MOST_SUMS = 2**22  # held at once, where they cannot be used as they come


class LocalRegression(Regression):
    """One global line, plus a local polynomial fitted to the rest.

    The summary may be finer than the bandwidth needs, and binned for a higher degree. Its sums are
    taken on the `lattice`, which is by default the coarsest that serves. Standard errors ask for
    the rows' `noise`; without it, the rows are independent.
    """

    def __init__(
        self,
        summary: Summary,
        scheme: Scheme,
        bandwidth: Floats,
        domain: Domain,
        degree: int,
        lattice: Lattice | None = None,
        noise: Callable[[], Noise] | None = None,
    ) -> None:
        self.summary, self.domain, self._measure_noise = summary, domain, noise
        self._scheme, self._bandwidth = scheme, bandwidth
        self._terms = terms_of(summary.n_features, degree)
        self._can_slope = (domain.periods == 0) & (degree > 0)
        coarse = merged([summary], lattice or scheme.lattice(bandwidth))
        self._shear = _shear_for(coarse, scheme, bandwidth) if self._can_slope.all() else None
        coarse = coarse.ordered()
        if coarse.grid is not None:
            coarse = replace(coarse, grid=coarse.grid.with_shear(self._shear))
        self._line = global_line(coarse, self._can_slope, bandwidth, self._shear)
        self._sums = KernelSums(
            less_line(coarse, self._line, bandwidth), scheme, bandwidth, self._shear
        )

    def predict(self, points: Floats) -> Floats:
        return self._with_line(
            points, self._evaluate(points, (), 1, lambda fit: fit.values, False)
        )[0]

    def gradient(self, points: Floats) -> Floats:
        """The local polynomial's slopes; for a local constant, which has none, its derivative."""
        n_features = len(self._bandwidth)
        if len(self._terms) > 1:
            slopes = self._evaluate(
                points, (), n_features, lambda fit: fit.coefficients()[:n_features]
            )
            return mapped(
                basis_of(self._shear, 1 / self._bandwidth).T, slopes.T + self._line.slopes
            )

        def derivative(fit: LocalFit) -> Floats:
            of_weight, of_residual = fit.means(2 + np.arange(2 * n_features).reshape(2, -1))
            return of_residual - fit.values * of_weight

        kernel = self._scheme.kernel
        extra = slope_moments(kernel, n_features, WEIGHT) + slope_moments(
            kernel, n_features, RESIDUAL
        )
        return self._evaluate(points, extra, n_features, derivative).T / self._bandwidth

    def predict_with_errors(self, points: Floats) -> Floats:
        """Rows: the fit, its variance, the noise's variance, and that one's degrees of freedom."""
        rows = self._measure_noise() if self._measure_noise else Noise(self.summary.totals)
        rows = rows.as_repeats or rows
        totals, first = rows.totals, len(self._terms.moments)
        has_squares = not totals.are_counts and len(self.summary.values) > SQUARED_WEIGHT
        channel = SQUARED_WEIGHT if has_squares else WEIGHT
        extra = tuple(Moment(m.powers, channel, "squared") for m in self._terms.design_moments)
        extra += (Moment(extra[0].powers, SQUARED_RESIDUAL),)
        per_row = rows.design_effect / (totals.unit if totals.are_counts else 1.0)
        n_slopes = self._can_slope.sum()
        global_dof = max(rows.n_independent - 1 - n_slopes, 1.0)
        global_noise = self._line.residual_variance * rows.n_independent / global_dof

        def errors(fit: LocalFit) -> Floats:
            factor, absorbed, of_mean = (per_row * part for part in fit.variance_factors(first))
            local_rows = 1 / of_mean
            dof = np.maximum(1 - absorbed, 0.0) * local_rows
            # Where the window leaves less than one degree of freedom, the global noise fills in.
            borrowed = np.maximum(1 - dof, 0.0)
            squares = fit.residual_variance(first + len(extra) - 1) * local_rows * (dof > 1e-6)
            noise = (squares + borrowed * global_noise) / (dof + borrowed)
            variance = factor * noise + self._line_variance(fit) * global_noise / rows.n_independent
            dof = (dof + borrowed) ** 2 / (dof + borrowed**2 / global_dof)  # Satterthwaite's
            return np.array([fit.values, variance, noise, dof])

        return self._with_line(points, self._evaluate(points, extra, 4, errors))

    def fit_and_leverage(self, points: Floats) -> Floats:
        """Rows: the fit, and the weight in it of a row of unit weight at that point."""

        def both(fit: LocalFit) -> Floats:
            return np.array([fit.values, fit.leverage()])

        return self._with_line(points, self._evaluate(points, (), 2, both))

    @cached_property
    def effective_dof(self) -> float:
        """The trace of the smoother matrix."""
        rows = self.summary.unbinned()
        # A row's own images add to its weight once the kernel spans a period.
        kernel, metric = self._scheme.kernel, 1 / self._bandwidth
        origin = np.zeros((1, len(metric)))
        own = self._images.summed(origin, lambda _, at, known: Sums.of_kernel(kernel, at * metric))
        trace = np.einsum("i,i", rows.values[WEIGHT], self.fit_and_leverage(rows.points)[1])
        return float(trace * np.exp(own.log_weight()[0]))

    @property
    def bandwidth(self) -> Floats:
        return self._bandwidth

    def extent(self) -> Floats:
        return self.summary.extent()

    def _with_line(self, points: Floats, results: Floats) -> Floats:
        """Add the line to the first row, and then the level, which may dwarf the rest."""
        for span in spans(len(points), _POINTS_IN_CACHE):
            results[0, span] += self._line.at(points[span])
        results[0] += self.summary.level
        return results

    def _evaluate(
        self,
        points: Floats,
        extra: Moments,
        n_results: int,
        compute: Callable[[LocalFit], Floats],
        in_full: bool = True,
    ) -> Floats:
        """`compute(fit)` in chunks, with the `extra` moments after the fit's own."""
        moments, results = self._terms.moments + extra, np.empty((n_results, len(points)))
        points, doubt = self.domain.wrapped(points), self._doubt

        def use(rows: Rows, sums: Sums) -> None:
            if self._scheme.kernel.is_compact:
                self._fill_empty_windows(points[rows], sums)
            fit = LocalFit(sums, self._terms, doubt, self._grain(points[rows]), in_full)
            results[:, rows] = compute(fit)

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

    def _grain(self, points: Floats) -> Floats:
        """The squared rounding of the features that each sheared one is a difference of."""
        if self._shear is None:
            return np.empty((0, len(points)))
        basis = np.abs(basis_of(self._shear, 1 / self._bandwidth))
        basis[np.count_nonzero(basis, axis=1) == 1] = 0.0
        return (GRAIN * mapped(basis, np.abs(points) + self._bandwidth).T.clip(max=1e40)) ** 2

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
        """Over the mean's, from the global slopes as they take over from the local ones."""
        if len(self._terms) == 1:
            return 0.0
        linear = self._terms.gram[0, 1 : 1 + len(self._bandwidth)]
        offsets = fit.means(linear) * (1 - fit.slope_scale)
        variance = np.einsum("aq,ab,bq->q", offsets, self._line.precision, offsets)
        return np.maximum(variance, 0.0)

    @cached_property
    def _stand_in(self) -> KernelSums:
        scheme = replace(self._scheme, kernel=GAUSSIAN)
        return KernelSums(self._sums.summary, scheme, self._bandwidth, self._shear)

    @cached_property
    def _images(self) -> Images:
        log_bound = math.log(self.summary.totals.weight / self._sums.tolerance)
        return Images(self.domain, self._scheme.kernel, self._bandwidth, log_bound)

    @cached_property
    def _doubt(self) -> Floats:
        """Along each axis, the share of the sums' levers that is uncertain."""
        nodes = self._sums.nodes
        if nodes is not None and not nodes.moves_powers:
            return PHAMS_NOISE / nodes.bins**4
        return np.full(
            len(self._bandwidth) * (nodes is not None or self._shear is not None), ROUNDING
        )


def _shear_for(summary: Summary, scheme: Scheme, bandwidth: Floats) -> Floats | None:
    if summary.grid is not None:
        return summary.grid.shear if scheme.keeps_promise else None
    if summary.n_features == 1:
        return None
    return shear_of(summary.points[summary.values[WEIGHT] > 0], 1 / bandwidth)
