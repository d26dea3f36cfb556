"""The kernel density estimate on a summary (Pham, eq. 1.1), in any domain."""

import math
from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import cached_property

import numpy as np

from kernsmooth._core.boundary import LinearBoundary
from kernsmooth._core.checks import require_finite
from kernsmooth._core.distribution import Distribution, Panels, integrate
from kernsmooth._core.domain import Domain
from kernsmooth._core.drawing import Mixture, accepted
from kernsmooth._core.grids import density_on_grid
from kernsmooth._core.images import Images
from kernsmooth._core.lattice import Scheme
from kernsmooth._core.leave_out import sums_without
from kernsmooth._core.moments import Moments, Sums, slope_moments, weight_only
from kernsmooth._core.products import gaussian_grid, suits_products
from kernsmooth._core.skewed import SkewedSums
from kernsmooth._core.summary import Summary
from kernsmooth._core.sums import KernelSums, Rows
from kernsmooth._core.support import covering_panels
from kernsmooth._core.threads import spans
from kernsmooth._loops.jit import Floats

_BLOCK = 2**20  # queries whose sums are held at once
_GRID_TAIL = 3e-4  # of the kernel's height, where the default grid ends: four Gaussian bandwidths
_LONELY = 0.2  # of a sum: if less is left without a row's own kernel, subtraction is too rough

Alter = Callable[[Rows, Floats, Sums], Sums]  # changes the sums at images of some query rows


class BinnedDensity:
    """The density, and all that is derived from it."""

    def __init__(
        self,
        summary: Summary,
        scheme: Scheme,
        bandwidth: Floats,
        correlation: Floats | None,
        domain: Domain,
        boundary: str = "reflect",
    ) -> None:
        self.scheme, self.bandwidth, self.domain = scheme, bandwidth, domain
        self._correlation, self._is_linear = correlation, boundary == "linear" and domain.is_bounded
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
        logs = self._log_sums(points, lambda rows, images, sums: sums, -self._log_scale)
        return logs - self._log_mass if self._is_linear else logs

    def on_grid(self, axes: tuple[Floats, ...]) -> Floats:
        sums = self._sums
        if self.domain.is_open and isinstance(sums, KernelSums) and suits_products(sums, axes):
            return gaussian_grid(sums, axes) * np.exp(-self._log_scale)
        return density_on_grid(self.log_density, axes)

    def loo_log_density(self, points: Floats, own: Floats) -> Floats:
        """At training rows, each without the weight `own` that it brought."""
        weight = self.summary.totals.weight
        if own.max() >= weight * (1 - 1e-15):
            raise ValueError(
                "No other row would be left. Fit to two or more rows, and pass the same weights."
            )
        points, weights = self.domain.wrapped(points), np.broadcast_to(own, len(points))

        def without_own(rows: Rows, images: Floats, sums: Sums) -> Sums:
            places, taken = points[rows], weights[rows]
            offsets = self._sums.offsets(images, places)
            rest = sums.less(Sums.of_kernel(self.scheme.kernel, offsets) * taken)
            lonely = np.flatnonzero(rest.values[0] < _LONELY * sums.values[0])
            if len(lonely):
                given = (images[lonely], sums.moments, places[lonely], taken[lonely])
                is_skewed = isinstance(self._sums, SkewedSums)
                rest.put(
                    lonely, (SkewedSums.without if is_skewed else sums_without)(self._sums, *given)
                )  # type: ignore[operator]
            return rest

        logs = self._log_sums(points, without_own, -self._log_volume - self._log_mass)
        logs -= np.log(weight - own)
        return logs

    def gradient(self, points: Floats) -> Floats:
        if self._is_linear:
            return self._differenced(points)
        n_features, gradient = len(self.bandwidth), np.zeros(points.shape)
        moments = weight_only(n_features) + slope_moments(self.scheme.kernel, n_features)

        def use(rows: Rows, _: Floats, sums: Sums) -> None:
            scale = np.exp(sums.shifts - self._log_scale)
            for feature, slopes in enumerate(sums.values[1:]):
                gradient[rows, feature] = slopes * scale / self.bandwidth[feature]

        self._visit(points, moments, lambda rows, images, sums: sums, use)
        return gradient

    def draw(self, rng: np.random.Generator, n_samples: int) -> Floats:
        if not self._is_linear:
            return self._draw_reflected(rng, n_samples)
        if len(self.bandwidth) == 1:
            return self.ppf(rng.random(n_samples))[:, None]
        log_ceiling = math.log(1.5) + self._log_ratios.max()

        def propose(count: int) -> Floats:
            points = self._draw_reflected(rng, min(4 * count + 16, _BLOCK))
            return points[rng.random(len(points)) < np.exp(self._log_ratio(points) - log_ceiling)]

        return accepted(propose, n_samples, len(self.bandwidth))

    def limits(self) -> Floats:
        margin = self.scheme.kernel.reach(_GRID_TAIL) * self.bandwidth
        limits = self.summary.extent() + np.outer(margin, [-1, 1])
        box = self.domain.box
        return np.where(np.isfinite(box), box, limits)

    def cdf(self, values: Floats) -> Floats:
        if self.domain.is_periodic:  # a whole period holds all the mass
            wrapped = self.domain.wrapped(values[:, None])[:, 0]
            values = np.where(values == self.domain.periods[0], values, wrapped)
        return self._distribution.cdf(values)

    def ppf(self, shares: Floats) -> Floats:
        return self._distribution.ppf(shares)

    def _log_sums(self, points: Floats, alter: Alter, log_factor: float) -> Floats:
        """The log of the kernel sum, corrected at the bounds, plus `log_factor`."""
        logs = np.full(len(points), -np.inf) if self.domain.is_bounded else np.empty(len(points))

        def use(rows: Rows, inside: Floats, sums: Sums) -> None:
            chunk = sums.log_weight(log_factor)
            if self._is_linear:
                near = np.flatnonzero(self._boundary.is_near(inside))
                chunk[near] += self._boundary.log_factor(inside[near], sums.take(near))
            logs[rows] = chunk

        moments = self._boundary.moments if self._is_linear else weight_only(len(self.bandwidth))
        self._visit(points, moments, alter, use)
        return logs

    def _visit(
        self,
        points: Floats,
        moments: Moments,
        alter: Alter,
        use: Callable[[Rows, Floats, Sums], None],
    ) -> None:
        """Call `use(rows, their points, sums)` for the points inside the bounds, in chunks."""
        if self.domain.is_open and isinstance(self._sums, KernelSums):

            def use_chunk(rows: Rows, sums: Sums) -> None:
                use(rows, points[rows], alter(rows, points[rows], sums))

            self._sums.visit(points, moments, use_chunk)
            return
        require_finite(points, "X")
        for span in spans(len(points), _BLOCK):
            rows, inside = np.arange(span.start, span.stop), self.domain.wrapped(points[span])
            if not (is_inside := self.domain.contains(inside)).all():
                rows, inside = rows[is_inside], inside[is_inside]

            def evaluate(among: Rows, images: Floats, rows: Rows = rows) -> Sums:
                return alter(rows[among], images, self._sums.at(images, moments))  # type: ignore[index]

            if len(rows):
                use(
                    span if is_inside.all() else rows, inside, self._images.summed(inside, evaluate)
                )

    def _differenced(self, points: Floats) -> Floats:
        """The gradient from a parabola through three close points, all inside the bounds."""
        gradient = np.empty(points.shape)
        for feature, (low, high) in enumerate(self.domain.bounds):
            step = 2e-3 * min(self.bandwidth[feature], high - low)
            moved = np.array([points] * 3)
            places = moved[:, :, feature]
            places[:] = points[:, feature].clip(low + step, high - step) + step * np.c_[[-1, 0, 1]]
            places.clip(low, high, out=places)
            heights = np.exp(self.log_density(moved.reshape(-1, points.shape[1]))).reshape(3, -1)
            gaps = np.maximum(np.diff(places, axis=0), step / 2)  # rounding moves the points
            left, right = np.diff(heights, axis=0) / gaps
            lever = 2 * points[:, feature].clip(low, high) - places[0] - places[1]
            gradient[:, feature] = left + (right - left) / gaps.sum(axis=0) * lever
        return gradient * self.domain.contains(points)[:, None]

    def _draw_reflected(self, rng: np.random.Generator, n_samples: int) -> Floats:
        def propose(count: int) -> Floats:
            points = self._mixture.draw(rng, count)
            points = points if self.domain.is_open else self.domain.folded(points)
            if self.scheme.kernel.is_compact and len(self.summary.keys):
                return points[self._reflected.log_density(points) > -np.inf]  # nodes overreach
            return points

        return accepted(propose, n_samples, len(self.bandwidth))

    def _log_ratio(self, points: Floats) -> Floats:
        """The log of the linear correction, before it is normalised, over the reflected density."""
        corrected = self._log_sums(points, lambda rows, images, sums: sums, -self._log_scale)
        return corrected - self._reflected.log_density(points)

    @cached_property
    def _log_ratios(self) -> Floats:
        n_draws = 2**18 if len(self.bandwidth) <= 3 else 2**15
        return self._log_ratio(self._draw_reflected(np.random.default_rng(0), n_draws))

    @cached_property
    def _log_mass(self) -> float:
        """Of the estimate before it is normalised, which only the linear correction needs."""
        if not self._is_linear:
            return 0.0
        if len(self.bandwidth) > 1:
            return math.log(np.exp(self._log_ratios).mean())
        return math.log(integrate(self._height, *self._panels))

    def _height(self, anchors: Floats, offsets: Floats) -> Floats:
        points = (anchors + offsets).clip(*self.domain.box[0])[:, None]
        return np.exp(self._log_sums(points, lambda rows, images, sums: sums, -self._log_scale))

    @cached_property
    def _distribution(self) -> Distribution:
        panels, tolerance = self._panels
        low, high = self.domain.box[0]
        if self.scheme.kernel.is_compact:
            ends = panels.anchors + panels.starts
            low, high = max(low, ends[0]), min(high, ends[-1] + panels.widths[-1])
        return Distribution(self._height, panels, (low, high), tolerance)

    @property
    def _panels(self) -> tuple[Panels, float]:
        """Where the mass lies, and the tolerance to integrate it to."""
        kernel, points = self.scheme.kernel, self._mixture.points[:, 0]
        panels = covering_panels(points, kernel, float(self.bandwidth[0]), self.domain)
        is_exact = not len(self.summary.keys) and len(panels.widths) < 2**12
        return panels, (1e-11 if is_exact else 1e-7) if kernel.is_gaussian else 1e-6

    @cached_property
    def _mixture(self) -> Mixture:
        return Mixture(self.summary, self.scheme.kernel, self.bandwidth, self._correlation)

    @cached_property
    def _reflected(self) -> "BinnedDensity":
        reflected = copy(self)
        vars(reflected).pop("_images", None)
        reflected._is_linear = False
        return reflected

    @cached_property
    def _boundary(self) -> LinearBoundary:
        return LinearBoundary(self.scheme.kernel, self.bandwidth, self.domain.bounds)

    @cached_property
    def _images(self) -> Images:
        domain, bandwidth = self.domain, self.bandwidth
        if self._is_linear:
            domain = replace(Domain.open(len(bandwidth)), periods=domain.periods)
        if self._correlation is not None:
            bandwidth = bandwidth * math.sqrt(np.linalg.eigvalsh(self._correlation)[-1])
        log_bound = math.log(self.summary.totals.weight / self._sums.tolerance)
        return Images(domain, self.scheme.kernel, bandwidth, log_bound)
