"""Regressions whose true quantiles are known, and the peers that estimate them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import stats
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.preprocessing import SplineTransformer

LEVELS = np.array([0.1, 0.5, 0.9])
QUERIES = (np.arange(200) + 0.5) / 200
_SHARES = (np.arange(2000) + 0.5) / 2000


class Design(NamedTuple):
    """x is uniform on (0, 1), and y = quantile(x, u) for a uniform u."""

    quantile: Callable

    def draw(self, n_rows, seed):
        x, shares = np.random.default_rng(seed).random((2, n_rows))
        return x[:, None], self.quantile(x, shares)

    def excess_loss(self, predicted):
        """The pinball loss at `QUERIES` and `LEVELS`, above that of the true quantiles."""
        responses = self.quantile(QUERIES[:, None], _SHARES)[:, None]

        def loss(quantiles):
            errors = responses - quantiles[..., None]
            return (errors * (LEVELS[:, None] - (errors < 0))).mean()

        return loss(predicted) - loss(self.quantile(QUERIES[:, None], LEVELS))


def _turning_skew(x, u):
    skew = 1.2 * (x - 0.5) + 1e-9
    return np.sin(3 * x) + 0.5 * np.expm1(skew * stats.norm.ppf(u)) / skew


def _fork(x, u):
    """An even mixture of two normals that part."""
    gap, low, high = 2 * np.maximum(x - 0.25, 0) + 0 * u, -4.0, 4.0
    for _ in range(30):
        middle = (low + high) / 2
        is_low = stats.norm.cdf([(middle - gap) / 0.25, (middle + gap) / 0.25]).mean(axis=0) < u
        low, high = np.where(is_low, middle, low), np.where(is_low, high, middle)
    return x + low


_QUANTILES = {
    "Wave, even noise": lambda x, u: np.sin(2 * np.pi * x) + 0.4 * stats.norm.ppf(u),
    "Wave, growing noise": lambda x, u: np.sin(2 * np.pi * x) + (0.1 + 0.6 * x) * stats.norm.ppf(u),
    "Line, swelling noise": lambda x, u: 2 * x + (0.5 + 0.3 * np.sin(7 * x)) * stats.norm.ppf(u),
    "Peak": lambda x, u: x + 2 * np.exp(-100 * (x - 0.5) ** 2) + 0.3 * stats.norm.ppf(u),
    "Growth, gamma noise": lambda x, u: 3 * np.sqrt(x) + (0.2 + 0.4 * x) * stats.gamma.ppf(u, 2),
    "Prices": lambda x, u: np.exp(2.3 * x + 0.5 * stats.norm.ppf(u)),
    "Heavy tails": lambda x, u: np.sin(5 * x) + (0.2 + 0.2 * x) * stats.t.ppf(u, 2),
    "Tails that thicken": lambda x, u: np.cos(4 * x) + 0.3 * stats.t.ppf(u, 1 / (0.05 + 0.5 * x)),
    "Skew that turns round": _turning_skew,
    "Fork": _fork,
}
DESIGNS = {name: Design(quantile) for name, quantile in _QUANTILES.items()}


def spline_quantiles(X, y, queries):
    from statsmodels.regression.quantile_regression import QuantReg

    splines = SplineTransformer(n_knots=round(1.5 * len(X) ** 0.2) + 1).fit(X)
    model = QuantReg(y, splines.transform(X))
    return splines.transform(queries) @ np.array([model.fit(level).params for level in LEVELS]).T


def boosted_quantiles(X, y, queries):
    models = (
        HistGradientBoostingRegressor(loss="quantile", quantile=level, random_state=0)
        for level in LEVELS
    )
    return np.column_stack([model.fit(X, y).predict(queries) for model in models])
