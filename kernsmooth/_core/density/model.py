"""The kernel density estimate on a summary (Pham, eq. 1.1), in any domain."""

import math
from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from kernsmooth._core.checks import require_finite
from kernsmooth._core.density.drawing import Mixture, accepted
from kernsmooth._core.density.leave_out import leave_out, log_sums_without, require_other_rows
from kernsmooth._core.density.line_mass import LineMass
from kernsmooth._core.density.products import gaussian_grid, suits_products
from kernsmooth._core.density.skewed import SkewedSums
from kernsmooth._core.distribution import Distribution
from kernsmooth._core.domain import Domain
from kernsmooth._core.engine.accuracy import Scheme
from kernsmooth._core.engine.images import Images
from kernsmooth._core.engine.moments import Moments, Sums, slope_moments, weight_only
from kernsmooth._core.engine.summary import Summary
from kernsmooth._core.engine.sums import KernelSums, Rows
from kernsmooth._core.grids import density_on_grid
from kernsmooth._core.threads import spans
from kernsmooth._loops.jit import Floats, Integers

_BLOCK = 2**20  # queries whose sums are held at once
_GRID_TAIL = 3e-4  # of the kernel's height, where the default grid ends: four Gaussian bandwidths

Use = Callable[[Rows, Floats, Sums], None]
Alter = Callable[[Rows, Floats, Sums], Sums]  # changes the sums at images of some query rows


class BinnedDensity:
    """The density, reflected at any bounds, and all that is derived from it."""

    def __init__(
        self,
        summary: Summary,
        scheme: Scheme,
        bandwidth: Floats,
        correlation: Floats | None,
        domain: Domain,
    ) -> None:
        self.scheme, self.bandwidth, self.domain = scheme, bandwidth, domain
        self._correlation = correlation
        self._log_volume = scheme.kernel.log_mass(len(bandwidth)) + sum(map(math.log, bandwidth))
        self._sums: KernelSums | SkewedSums
        if correlation is None:
            self._sums = KernelSums(summary, scheme, bandwidth)
        else:
            self._sums = SkewedSums(summary, scheme, bandwidth, correlation)
            self._log_volume -= self._sums.frame.log_gain
        self.summary = self._sums.summary
        self._log_scale = self._log_volume + math.log(summary.totals.weight)

    def log_density(self, points: Floats) -> Floats:
        return self._log_sums(points, -self._log_scale - self._log_mass)

    def on_grid(self, axes: tuple[Floats, ...]) -> Floats:
        sums = self._sums
        if self.domain.is_open and isinstance(sums, KernelSums) and suits_products(sums, axes):
            return gaussian_grid(sums, axes) * np.exp(-self._log_scale)
        return density_on_grid(self.log_density, axes)

    def loo_log_density(self, points: Floats, own: Floats) -> Floats:
        """At training rows, each without the weight `own` that it brought."""
        weight = self.summary.totals.weight
        require_other_rows(own, weight)
        points, weights = self.domain.wrapped(points), np.broadcast_to(own, len(points))

        def without_own(rows: Rows, images: Floats, sums: Sums) -> Sums:
            return leave_out(
                self._sums, self.scheme.kernel, sums, images, points[rows], weights[rows]
            )

        sums, log_factor = self._sums, -self._log_volume - self._log_mass
        if self.domain.is_open and isinstance(sums, KernelSums) and sums.nodes is None:
            logs = log_sums_without(sums, points, weights) + log_factor
        else:
            logs = self._log_sums(points, log_factor, without_own)
        logs -= np.log(weight - own)
        return logs

    def gradient(self, points: Floats) -> Floats:
        n_features, gradient = len(self.bandwidth), np.zeros(points.shape)
        moments = weight_only(n_features) + slope_moments(self.scheme.kernel, n_features)

        def use(rows: Rows, _: Floats, sums: Sums) -> None:
            scale = np.exp(sums.shifts - self._log_scale)
            for feature, slopes in enumerate(sums.values[1:]):
                gradient[rows, feature] = slopes * scale / self.bandwidth[feature]

        self._visit(points, moments, use)
        return gradient

    def draw(self, rng: np.random.Generator, n_samples: int) -> Floats:
        def propose(count: int) -> Floats:
            points = self._mixture.draw(rng, count)
            points = points if self.domain.is_open else self.domain.folded(points)
            if self.scheme.kernel.is_compact and self.summary.grid:
                return points[self.log_density(points) > -np.inf]  # nodes reach a little too far
            return points

        return accepted(propose, n_samples, len(self.bandwidth))

    def limits(self, tail: float = _GRID_TAIL) -> Floats:
        """The bounds, or else where the outermost rows' kernels have fallen to `tail`."""
        margin = self.scheme.kernel.reach(tail) * self.bandwidth
        limits = self.summary.extent() + np.outer(margin, [-1, 1])
        return np.where(np.isfinite(self.domain.box), self.domain.box, limits)

    def cdf(self, values: Floats) -> Floats:
        return self._distribution.cdf(self.domain.within_one_period(values))

    def ppf(self, shares: Floats) -> Floats:
        return self._distribution.ppf(shares)

    # What another correction at the bounds replaces.

    @property
    def _log_mass(self) -> float:
        """Of the estimate before it is normalised."""
        return 0.0

    @property
    def _moments(self) -> Moments:
        return weight_only(len(self.bandwidth))

    def _log_height(self, points: Floats, sums: Sums, log_factor: float) -> Floats:
        return sums.log_weight(log_factor)

    @property
    def _mirrors(self) -> Domain:
        return self.domain

    def _log_sums(self, points: Floats, log_factor: float, alter: Alter | None = None) -> Floats:
        """The log of the kernel sum, corrected at the bounds, plus `log_factor`."""
        logs = np.full(len(points), -np.inf) if self.domain.is_bounded else np.empty(len(points))

        def use(rows: Rows, inside: Floats, sums: Sums) -> None:
            logs[rows] = self._log_height(inside, sums, log_factor)

        self._visit(points, self._moments, use, alter)
        return logs

    def _visit(
        self, points: Floats, moments: Moments, use: Use, alter: Alter | None = None
    ) -> None:
        """Call `use(rows, their points, sums)` for the points inside the bounds, in chunks."""
        change = alter or (lambda rows, images, sums: sums)
        if self.domain.is_open and isinstance(self._sums, KernelSums):

            def use_chunk(rows: Rows, sums: Sums) -> None:
                use(rows, points[rows], change(rows, points[rows], sums))

            self._sums.visit(points, moments, use_chunk)
            return

        def evaluate(rows: Integers, among: Rows, images: Floats, known: Floats | None) -> Sums:
            return change(rows[among], images, self._sums.at(images, moments, known))

        require_finite(points, "X")
        for span in spans(len(points), _BLOCK):
            rows, inside = np.arange(span.start, span.stop), self.domain.wrapped(points[span])
            if not (is_inside := self.domain.contains(inside)).all():
                rows, inside = rows[is_inside], inside[is_inside]
            if len(rows):
                sums = self._images.summed(inside, partial(evaluate, rows))
                use(span if is_inside.all() else rows, inside, sums)

    @property
    def _line(self) -> LineMass:
        """For one feature, before the density is normalised."""
        height = partial(self._log_sums, log_factor=-self._log_scale)
        return LineMass(height, self.summary, self.scheme.kernel, self.bandwidth[0], self.domain)

    @cached_property
    def _distribution(self) -> Distribution:
        return self._line.distribution()

    @cached_property
    def _mixture(self) -> Mixture:
        return Mixture(self.summary, self.scheme.kernel, self.bandwidth, self._correlation)

    @cached_property
    def _images(self) -> Images:
        bandwidth = self.bandwidth
        if self._correlation is not None:
            bandwidth = bandwidth * math.sqrt(np.linalg.eigvalsh(self._correlation)[-1])
        log_bound = math.log(self.summary.totals.weight / self._sums.tolerance)
        is_skewed = self._correlation is not None
        return Images(self._mirrors, self.scheme.kernel, bandwidth, log_bound, is_skewed)
