"""The smooths that a conditional distribution is made of: all its contact with the core."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, cast

import numpy as np

from kernsmooth._core.density.model import BinnedDensity
from kernsmooth._core.domain import Domain
from kernsmooth._core.engine.lattice import Scheme
from kernsmooth._core.fitting.fit import Fit, fitted
from kernsmooth._core.fitting.packing import pack_fit, unpack_fit
from kernsmooth._core.fitting.partitions import InMemory
from kernsmooth._core.fitting.settings import Settings
from kernsmooth._core.kernels import GAUSSIAN
from kernsmooth._core.regression.model import LocalRegression
from kernsmooth._core.sample import Sample, weighted_sample
from kernsmooth._core.subsample import Subsample, random_rows
from kernsmooth._loops.jit import Floats

# A curve must explain this many times what noise would; benchmarks/quantiles.py is the study.
_PRICE, _ENTRY = 2.0, 5.0
_MOST_LEVERAGE = 0.9  # a row that is alone in its window still leaves a finite residual


@dataclass(frozen=True)
class Curve:
    """A local regression that is shrunk towards a level, and kept within limits."""

    fit: Fit | None
    level: float = 0.0
    trust: float = 1.0  # the share of the regression's departure from the level that is kept
    limits: tuple[float, float] = (-math.inf, math.inf)

    def at(self, points: Floats) -> Floats:
        if self.fit is None:
            return np.full(len(points), self.level)
        return self._tamed(_regression(self.fit).predict(points))

    def left_out(self, rows: Sample, credits: Floats | float = 1.0) -> Floats:
        """At the rows that it was fitted to, each without its own response."""
        assert rows.responses is not None
        if self.fit is None or len(rows.points) > pilot_size(rows.n_features):
            return self.at(rows.points)
        values, leverages = _regression(self.fit).fit_and_leverage(rows.points)
        own = own_shares(rows, leverages * credits)
        return self._tamed(values - own / (1 - own) * (rows.responses - values))

    def _tamed(self, values: Floats) -> Floats:
        values *= self.trust
        values += (1 - self.trust) * self.level
        return values.clip(*self.limits, out=values)

    def packed(self) -> dict[str, Any]:
        fit = None if self.fit is None else pack_fit(self.fit)
        return vars(self) | {"fit": fit}

    @classmethod
    def unpacked(cls, packed: dict[str, Any]) -> "Curve":
        fit = packed["fit"] and unpack_fit(packed["fit"])
        return cls(fit, packed["level"], packed["trust"], packed["limits"])


class Smoother(NamedTuple):
    """Fits curves, each with the regressor's own choice of bandwidth."""

    domain: Domain
    adjust: float = 1.0

    def curve(
        self, rows: Sample, degree: int, pulls: tuple[Floats, Floats] | None = None
    ) -> tuple[Curve, Floats]:
        """A local polynomial, and its left-out values.

        With `pulls`, the rows only choose the bandwidth: the fit is to those responses, with the
        weights multiplied by those credits.
        """
        settings, credits = self._chosen(rows, degree), np.ones(1)
        pulled = rows
        if pulls is not None:
            rows, credits = replace(rows, responses=pulls[0]), pulls[1]
            pulled = _with_weights(
                rows, credits if rows.weights is None else credits * rows.weights
            )
        curve = Curve(_compact_fit(pulled, settings))
        return curve, curve.left_out(rows, credits)

    def evident_curve(self, rows: Sample, level: float | None = None) -> Curve:
        """A local line if it stands out from the noise; else the `level`, by default the mean."""
        assert rows.responses is not None
        level = mean_of(rows.responses, rows) if level is None else level
        fit, seen = _compact_fit(rows, self._chosen(rows, 1)), pilot_of(rows)
        assert seen.responses is not None
        values, leverages = _regression(fit).fit_and_leverage(seen.points)
        dof_share = mean_of(own_shares(replace(seen, totals=rows.totals), leverages), seen)
        noise = mean_of((seen.responses - values) ** 2, seen) / (1 - dof_share)
        by_chance, explained = noise * dof_share, mean_of((values - level) ** 2, seen)
        if explained <= _PRICE * by_chance + _ENTRY * noise / rows.totals.n_effective + 1e-12:
            return Curve(None, level)
        return Curve(fit, level, 1 - by_chance / explained, (values.min(), values.max()))

    def _chosen(self, rows: Sample, degree: int) -> Settings:
        """With the bandwidth in numbers, for which a fit keeps a far smaller summary."""
        settings = _settings("auto", degree, self.domain)
        bandwidth = fitted(InMemory(rows), settings).choice.bandwidth
        return replace(settings, bandwidth=bandwidth * self.adjust)


def smoothed_shares(values: Sample, bandwidth: float, places: Floats) -> Floats:
    """The distribution function of the values' kernel density estimate."""
    fit = fitted(InMemory(values), _settings(np.array([bandwidth]), None, Domain.open(1)))
    return cast(BinnedDensity, fit.model).cdf(places)


def pilot_size(n_features: int) -> int:
    """Rows that are enough for a first look; fewer where each is summed directly."""
    return 2**15 if n_features <= 3 else 2**12


def pilot_of(rows: Sample) -> Sample:
    """The rows, or a random few of many, with totals of their own."""
    n_rows, size = len(rows.points), pilot_size(rows.n_features)
    return rows if n_rows <= size else rows_of(rows, random_rows(n_rows, size))


def rows_of(rows: Sample, picks: np.ndarray | slice) -> Sample:
    """Some of the rows, with totals of their own."""
    some = rows.take(picks)
    return _with_weights(some, some.weights)


def _with_weights(rows: Sample, weights: Floats | None) -> Sample:
    totals = weighted_sample(rows.points, weights).totals
    totals = replace(totals, are_counts=rows.totals.are_counts, unit=rows.totals.unit)
    return replace(rows, weights=weights, totals=totals)


def mean_of(values: Floats, rows: Sample) -> float:
    return float(np.average(values, weights=rows.weights))


def own_shares(rows: Sample, leverages: Floats) -> Floats:
    """Each row's weight in its own fit, from that of a row of unit weight."""
    own = rows.totals.own_weight if rows.totals.are_counts or rows.weights is None else rows.weights
    return np.minimum(leverages * own, _MOST_LEVERAGE)


def _compact_fit(rows: Sample, settings: Settings) -> Fit:
    fit = fitted(InMemory(rows), settings)
    return replace(fit, record=fit.record._replace(subsample=Subsample(rows.take(np.arange(0)))))


def _settings(bandwidth: Floats | str, degree: int | None, domain: Domain) -> Settings:
    return Settings(Scheme(GAUSSIAN, degree=degree), bandwidth, 1.0, "auto", domain)


def _regression(fit: Fit) -> LocalRegression:
    return cast(LocalRegression, fit.model)
