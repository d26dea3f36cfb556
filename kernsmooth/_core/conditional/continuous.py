"""A continuous response as location(x) + scale(x) * a residual, whose shape may vary with x."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from kernsmooth._core.conditional.curves import Curve, Smoother, pilot_of
from kernsmooth._core.conditional.pooled import Pooled
from kernsmooth._core.conditional.ranks import Ranks
from kernsmooth._core.conditional.rows import Rows
from kernsmooth._core.conditional.shape import Series, Shape, shape_of
from kernsmooth._core.conditional.standardising import first_frame, next_frame
from kernsmooth._core.sample import Sample
from kernsmooth._loops.jit import Floats

FEWEST_ROWS = 8  # a curve can pass through fewer, which leaves no residuals to learn from
_NEAR_ONE = 1 - 2.0**-53


class Local(NamedTuple):
    """The distribution at each of some places."""

    locations: Floats
    scales: Floats
    pooled: Pooled
    series: Series

    def cdf(self, values: Floats) -> Floats:
        return self.series.cdf_and_density(self.pooled.cdf(self._residuals(values)))[0]

    def log_density(self, values: Floats) -> Floats:
        residuals = self._residuals(values)
        relative = self.series.cdf_and_density(self.pooled.cdf(residuals))[1]
        return self.pooled.log_density(residuals) + np.log(relative / self.scales)

    def quantiles(self, levels: Floats) -> Floats:
        """At `levels[place, k]`, or at `levels[0, k]` everywhere."""
        shares = self.series.quantiles(levels).clip(1e-300, _NEAR_ONE)
        return self.locations[:, None] + self.scales[:, None] * self.pooled.quantiles(shares)

    def take(self, places: np.ndarray) -> "Local":
        series = self.series._replace(coefficients=self.series.coefficients[:, places])
        return Local(self.locations[places], self.scales[places], self.pooled, series)

    def _residuals(self, values: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return ((values - self.locations) / self.scales).clip(-1e300, 1e300)


class Continuous(NamedTuple):
    ranks: Ranks
    location: Curve
    log_scale: Curve
    pooled: Pooled
    shape: Shape

    def at(self, points: Floats) -> Local:
        ranks = self.ranks.at(points)
        scales = np.exp(self.log_scale.at(ranks))
        return Local(self.location.at(points), scales, self.pooled, self.shape.at(ranks))

    def packed(self) -> dict[str, Any]:
        return {
            "ranks": self.ranks.knots,
            "location": self.location.packed(),
            "log_scale": self.log_scale.packed(),
            "pooled": self.pooled._asdict(),
            "terms": {order: term.packed() for order, term in self.shape.terms.items()},
            "floor": self.shape.floor,
        }

    @classmethod
    def unpacked(cls, packed: dict[str, Any]) -> "Continuous":
        terms = {order: Curve.unpacked(term) for order, term in packed["terms"].items()}
        return cls(
            Ranks(packed["ranks"]),
            Curve.unpacked(packed["location"]),
            Curve.unpacked(packed["log_scale"]),
            Pooled(**packed["pooled"]),
            Shape(terms, packed["floor"]),
        )


def continuous(
    sample: Sample, ends: Floats, smoother: Smoother, is_centred: bool = False
) -> Continuous:
    """Fit to `ends`, as `Rows` holds them, whose spread is about 1; residuals are centred."""
    is_centred = is_centred or sample.totals.n_effective < FEWEST_ROWS
    few = pilot_of(replace(sample, responses=ends.T))
    assert few.responses is not None
    ranks, unadjusted = Ranks.of(few, smoother.domain), smoother._replace(adjust=1.0)
    rows = Rows.of(few, few.responses.T, ranks)
    frame = first_frame(rows, unadjusted, is_centred)
    frame = next_frame(frame, rows, unadjusted, is_centred)
    if len(few.points) < len(sample.points):
        rows = Rows.of(sample, ends, ranks)
        frame = frame.at(rows)
    # With very many rows or several features, adapting costs more time than it saves error.
    adapts = rows.owners is None and sample.n_features == 1
    frame = next_frame(frame, rows, smoother, is_centred, adapts)
    residuals = frame.residuals(rows, smoother.adjust)
    shape = shape_of(residuals, rows, smoother, frame.design_effect)
    return Continuous(ranks, frame.location, frame.log_scale, residuals.pooled, shape)
