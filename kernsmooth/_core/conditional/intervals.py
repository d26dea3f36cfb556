"""A regression's prediction intervals, from the conditional distribution of its residuals."""

from dataclasses import replace
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from scipy import special

from kernsmooth._core.conditional.continuous import FEWEST_ROWS, Continuous, continuous
from kernsmooth._core.conditional.curves import Smoother, own_shares, rows_of
from kernsmooth._core.conditional.response import ResponseTally
from kernsmooth._core.regression.base import Regression
from kernsmooth._core.sample import Sample
from kernsmooth._loops.jit import Floats

_MOST_LEVERAGE = 0.8  # beyond which a row says more of the fit than of the noise


class _Residuals(NamedTuple):
    distribution: Continuous
    unit: float
    response_range: float


# Each regression's, from its first prediction interval until it is gone.
_KNOWN: WeakKeyDictionary[Regression, _Residuals | None] = WeakKeyDictionary()


def prediction_interval(
    model: Regression, rows: Sample, points: Floats, coverage: float, are_counts: bool = False
) -> Floats | None:
    """The two ends at each point, given some of the training `rows`; None if those are too few."""
    if model not in _KNOWN:
        _KNOWN[model] = _residuals_of(model, rows, are_counts)
    if (residuals := _KNOWN[model]) is None:
        return None
    fits, variances, noises, _ = model.predict_with_errors(points)
    levels = np.array([[1 - coverage, 1 + coverage]]) / 2
    # The fit's own error widens the interval.
    ratios = np.divide(variances, noises, out=np.zeros(len(fits)), where=noises > 0)
    units = residuals.unit * _noise_units(fits, are_counts) * np.sqrt(1 + ratios)
    offsets = units[:, None] * residuals.distribution.at(points).quantiles(levels)
    reach = residuals.response_range * _reach(model, points, levels[0, 1])[:, None]
    ends = fits[:, None] + offsets.clip(-reach, reach)
    return ends.clip(0.0).round() if are_counts else ends


def _reach(model: Regression, points: Floats, level: float) -> Floats:
    """How far an end may lie from the fit, in ranges of y: 1, which no residual has exceeded.

    More is allowed to rarer responses than 1 in 20, and outside the data.
    """
    points, (lows, highs) = model.domain.wrapped(points), model.limits().T
    outside = (np.abs(points - points.clip(lows, highs)) / (highs - lows)).max(axis=1)
    return (1 + outside) ** 2 * max(special.ndtri(level) / special.ndtri(0.975), 1.0)


def _residuals_of(model: Regression, rows: Sample, are_counts: bool) -> _Residuals | None:
    if rows.responses is None or not len(rows.points):
        return None
    fits, leverages = model.fit_and_leverage(rows.points)
    own = own_shares(rows, leverages)
    usable = np.flatnonzero(own < _MOST_LEVERAGE)
    if not len(usable) or (some := rows_of(rows, usable)).totals.n_effective < FEWEST_ROWS:
        return None
    ends = ResponseTally.of(rows).ends(rows.responses, (-np.inf, np.inf))
    ends = ((ends - fits) / (_noise_units(fits, are_counts) * np.sqrt(1 - own)))[:, usable]
    _, unit = ResponseTally.of(replace(some, responses=ends[-1])).centre_and_spread()
    distribution = continuous(some, ends / unit, Smoother(model.domain), is_centred=True)
    return _Residuals(distribution, unit, float(np.ptp(rows.responses)))


def _noise_units(fits: Floats, are_counts: bool) -> Floats:
    """A count's noise grows as the root of its mean, once it is spread over its step."""
    return np.sqrt(fits + 1 / 12) if are_counts else np.ones(len(fits))
