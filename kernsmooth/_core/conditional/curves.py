"""The smooths that a conditional distribution is made of: all its contact with the core."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, cast

import numpy as np

from kernsmooth._core.density.model import BinnedDensity
from kernsmooth._core.description.evidence import Evidence
from kernsmooth._core.description.noise import noise_of, reads_weights
from kernsmooth._core.domain import Domain
from kernsmooth._core.engine.accuracy import Scheme
from kernsmooth._core.engine.tiles import MOST_BINNED_FEATURES
from kernsmooth._core.fitting.fit import Fit, fitted
from kernsmooth._core.fitting.packing import pack_fit, unpack_fit
from kernsmooth._core.fitting.partitions import InMemory
from kernsmooth._core.fitting.settings import Settings
from kernsmooth._core.kernels import GAUSSIAN
from kernsmooth._core.regression.base import Regression
from kernsmooth._core.regression.tabulated import Tabulated
from kernsmooth._core.sample import Sample, weighted_sample
from kernsmooth._core.subsample import Subsample, random_rows
from kernsmooth._loops.jit import Floats

# A curve must explain this many times the noise for each degree of freedom, and this many more in
# all; benchmarks/quantiles.py is the study.
_PRICE, _ENTRY = 2.0, 5.0
_LEAST_DOF = 5  # that a curve must leave, for the noise to be known
_PILOT_ROWS = (2**13, 2**11)
_NODES_PER_BANDWIDTH = 16  # of a curve's table
_ROUGH = 1e-3  # a fourth difference there; a cubic misses by a fortieth of it
_STEPS = 2048  # over which a density is summed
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
        if self._table is None:
            return self.tamed(_regression(self.fit).predict(points))
        return self.tamed(
            self._table.at(self.fit.domain.wrapped(points), partial(_solved, self.fit))[0]
        )

    @cached_property
    def _table(self) -> Tabulated | None:
        """With one feature, a look-up is several times quicker than a local fit."""
        fit = self.fit
        if fit is None or len(fit.choice.bandwidth) > 1 or fit.settings.is_adaptive:
            return None
        ((low, high),) = _regression(fit).limits()
        return Tabulated(1, np.array([[low, low / 2 + high / 2, high]]), _spacing(fit))

    def tamed(self, values: Floats) -> Floats:
        values *= self.trust
        values += (1 - self.trust) * self.level
        return values.clip(*self.limits, out=values)

    def packed(self) -> dict[str, Any]:
        fit = None if self.fit is None else pack_fit(self.fit)
        return {"fit": fit, "level": self.level, "trust": self.trust, "limits": self.limits}

    @classmethod
    def unpacked(cls, packed: dict[str, Any]) -> "Curve":
        fit = packed["fit"] and unpack_fit(packed["fit"])
        return cls(fit, packed["level"], packed["trust"], packed["limits"])


class Smooth(NamedTuple):
    """A curve, with what only its training rows can tell."""

    curve: Curve
    rows: Sample
    design_effect: float
    credits: Floats | float = 1.0  # by which the rows' weights were multiplied
    explained: float = 0.0  # the mean square of the regression's departure from the level

    def left_out(self) -> Floats:
        """The curve at its rows, each without its own response unless they are very many."""
        curve, rows = self.curve, self.rows
        if curve.fit is None or are_many(rows):
            return curve.at(rows.points)
        values, leverages = _regression(curve.fit).fit_and_leverage(rows.points)
        own = own_shares(rows, leverages * self.credits * self.design_effect)
        return curve.tamed(values - own / (1 - own) * (rows.responses - values))


class Smoother(NamedTuple):
    """Fits curves, each with the regressor's own choice of bandwidth."""

    domain: Domain
    weighting: str = "auto"
    adjust: float = 1.0

    def robust(
        self,
        steps: Sample,
        degree: int,
        rows: Sample,
        credits: Floats,
        design_effect: float | None = None,
    ) -> Smooth:
        """A local polynomial, to `rows` with `credits`. The tame `steps` choose its bandwidth."""
        chosen = self._selected(steps, degree)
        curve = Curve(_compact_fit(_credited(rows, credits), chosen))
        return Smooth(curve, rows, design_effect or chosen.noise.design_effect, credits)

    def adaptive(self, rows: Sample, credits: Floats, design_effect: float) -> Smooth:
        """A local quadratic whose bandwidth widens where rows are thin or the curve is plain."""
        fit = self._selected(_credited(rows, credits), 2, "adaptive")
        return Smooth(Curve(fit), rows, design_effect, credits)

    def evident(
        self, rows: Sample, level: float | None = None, design_effect: float | None = None
    ) -> Smooth:
        """A local line if it stands out from the noise; else the `level`, by default the mean."""
        assert rows.responses is not None
        level = float(np.average(rows.responses, weights=rows.weights)) if level is None else level
        chosen = self._selected(rows, 1)
        design_effect = design_effect or chosen.noise.design_effect
        fit, seen = _compact_fit(rows, chosen), pilot_of(rows)
        values, leverages = _regression(fit).fit_and_leverage(seen.points)
        own = own_shares(replace(seen, totals=rows.totals), leverages * design_effect)
        squares = [own, (seen.responses - values) ** 2, (values - level) ** 2]
        dof_share, error, explained = np.average(squares, axis=1, weights=seen.weights)
        noise = error / (1 - dof_share) + 1e-12
        n_independent, curve = rows.totals.n_effective / design_effect, Curve(None, level)
        price = noise * (_PRICE * dof_share + _ENTRY / n_independent)
        if explained > price and n_independent * (1 - dof_share) >= _LEAST_DOF:
            trust = 1 - noise * dof_share / explained
            curve = Curve(fit, level, trust, (values.min(), values.max()))
        return Smooth(curve, rows, design_effect, explained=explained)

    def as_read(self, rows: Sample) -> Sample:
        """With whole weights read as the regressor would read them."""
        if not reads_weights(rows.totals, self.weighting):
            return rows
        noise = noise_of(Evidence.of_rows(rows, self.domain), self.weighting)
        return replace(rows, totals=noise.totals)

    def _selected(self, rows: Sample, degree: int, selector: str = "auto") -> Fit:
        options = selector, self.adjust, self.weighting, self.domain
        return fitted(InMemory(rows), Settings(Scheme(GAUSSIAN), *options, degree=degree))


def smoothed_shares(values: Sample, bandwidth: float, places: Floats) -> Floats:
    """The distribution function of the values' kernel density estimate."""
    low, high = values.points.min() - 6 * bandwidth, values.points.max() + 6 * bandwidth
    edges, step = np.linspace(low, high, _STEPS + 1, retstep=True)
    widths = np.array([max(bandwidth, float(step))])
    fit = fitted(
        InMemory(values), Settings(Scheme(GAUSSIAN), widths, 1.0, "relative", Domain.open(1))
    )
    masses = np.cumsum(
        np.exp(cast(BinnedDensity, fit.model).log_density(edges[1:, None] - step / 2))
    )
    return np.interp(places, edges, np.append(0.0, masses / masses[-1]))


def are_many(rows: Sample) -> bool:
    """Whether a quarter of the rows is plenty for a first look. Direct sums grow dear sooner."""
    return len(rows.points) > 4 * _PILOT_ROWS[rows.n_features > MOST_BINNED_FEATURES]


def pilot_of(rows: Sample) -> Sample:
    """The rows, or a random few of many, with totals of their own."""
    size = _PILOT_ROWS[rows.n_features > MOST_BINNED_FEATURES]
    return rows_of(rows, random_rows(len(rows.points), size)) if are_many(rows) else rows


def rows_of(rows: Sample, picks: np.ndarray | slice) -> Sample:
    """Some of the rows, with totals of their own."""
    some = rows.take(picks)
    return _with_weights(some, some.weights)


def _with_weights(rows: Sample, weights: Floats | None) -> Sample:
    totals = weighted_sample(rows.points, weights).totals
    totals = replace(totals, are_counts=rows.totals.are_counts, unit=rows.totals.unit)
    return replace(rows, weights=weights, totals=totals)


def own_shares(rows: Sample, leverages: Floats) -> Floats:
    """Each row's weight in its own fit, from that of a row of unit weight."""
    own = rows.totals.own_weight if rows.totals.are_counts or rows.weights is None else rows.weights
    return np.minimum(leverages * own, _MOST_LEVERAGE)


def _credited(rows: Sample, credits: Floats) -> Sample:
    return _with_weights(rows, credits if rows.weights is None else credits * rows.weights)


def _compact_fit(rows: Sample, chosen: Fit) -> Fit:
    """With the chosen bandwidth in numbers, for which a fit keeps far less."""
    settings = replace(chosen.settings, bandwidth=chosen.choice.bandwidth, adjust=1.0)
    fit = fitted(InMemory(rows), settings)
    return replace(fit, record=fit.record._replace(subsample=Subsample(rows.take(np.arange(0)))))


def _spacing(fit: Fit) -> Floats:
    return (
        np.minimum(fit.choice.bandwidth, np.ptp(_regression(fit).limits())) / _NODES_PER_BANDWIDTH
    )


def _solved(fit: Fit, points: Floats) -> tuple[Floats, np.ndarray]:
    """The fit, and whether it is smooth enough around each point to be interpolated."""
    around = points + _spacing(fit) * np.arange(-2, 3)
    values = _regression(fit).predict(around.reshape(-1, 1)).reshape(-1, 5).T
    return values[2:3], np.abs(np.diff(values, 4, axis=0)[0]) < _ROUGH


def _regression(fit: Fit) -> Regression:
    return cast(Regression, fit.model)
