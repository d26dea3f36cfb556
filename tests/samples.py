"""Awkward data for the tests, and the accuracy promise as assertions."""

import naive
import numpy as np
from scipy import integrate, stats
from sklearn.base import clone, is_regressor

from kernsmooth import AsymmetricKDE, BinnedKDE, BinnedLocalLinearRegressor

Z = stats.norm.ppf((np.arange(200) + 0.5) / 200)[:, None]
BANDWIDTHS = {1: 0.04, 2: 0.1, 3: 0.2}
NEAR_TOLERANCE = {1: 1e-5, 2: 1e-3, 3: 5e-3}
FAR_TOLERANCE = {1: 2e-3, 2: 1e-2, 3: 2e-2}
REGRESSION_TOLERANCE = {1: 1e-4, 2: 2e-3, 3: 1e-2}


def _some(rng, shape, share):
    return rng.random((shape[0], 1)) < share


SHAPES = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "uniform": lambda rng, shape: 2 * rng.random(shape),
    "cauchy": lambda rng, shape: rng.standard_cauchy(shape),
    "lognormal": lambda rng, shape: rng.lognormal(size=shape),
    "sorted": lambda rng, shape: np.sort(rng.normal(size=shape), axis=0),
    "ties": lambda rng, shape: rng.normal(size=shape).round() * rng.uniform(0.1, 0.9),
    "spike": lambda rng, shape: np.where(_some(rng, shape, 0.999), 0.123, rng.normal(size=shape)),
    "clusters": lambda rng, shape: rng.normal(size=shape) / 2 + 1e9 * _some(rng, shape, 0.5),
    "sentinel": lambda rng, shape: np.where(_some(rng, shape, 0.05), -9999, rng.normal(size=shape)),
    "huge sentinel": lambda rng, shape: np.where(
        _some(rng, shape, 0.05), 1e30, rng.normal(size=shape)
    ),
    "timestamps": lambda rng, shape: 1.7e9 + rng.normal(size=shape),
}


def queries_around(rng, X, bandwidth, count=80, farthest=100.0):
    """Points at every distance from the rows, the outermost ones included."""
    rows = rng.integers(len(X), size=count)
    rows[::4] = rng.choice(np.append(X.argmin(axis=0), X.argmax(axis=0)), len(rows[::4]))
    distances = rng.permutation(np.geomspace(0.03, farthest, count))[:, None]
    return X[rows] + rng.normal(size=(count, X.shape[1])) * bandwidth * distances


def assert_promise(got, exact, is_near=True, n_features=1, peak=None):
    """The Gaussian density's promise: error over depth."""
    depth = np.maximum(1, (exact.max() if peak is None else peak) - exact)
    tolerance = np.where(
        is_near, NEAR_TOLERANCE.get(n_features, 1e-9), FAR_TOLERANCE.get(n_features, 1e-9)
    )
    assert np.isfinite(got).all()
    assert (np.abs(got - exact) / depth / tolerance).max() <= 1


def assert_matches_plain_sum(model, X, queries, weights=None, **domain):
    bandwidth = model.bandwidth_matrix_ if _is_skewed(model) else model.bandwidth_
    exact = naive.log_density(X, queries, bandwidth, weights=weights, **domain)
    narrowest = np.diag(np.linalg.inv(model.bandwidth_matrix_)) ** -0.5
    is_near = naive.distance_to_rows(X, queries, narrowest) <= 4 / (1 + _is_skewed(model))
    is_blocked = X.shape[1] > 3 and len(X) > 10_000 and model.binning == "auto"
    assert_promise(model.score_samples(queries), exact, is_near, 2 if is_blocked else X.shape[1])


def _is_skewed(model):
    return np.count_nonzero(model.bandwidth_matrix_) > model.n_features_in_


def curve(X):
    return np.sin(3 * np.clip(X - np.median(X, axis=0), -5, 5)).sum(axis=1)


def integrated_error(model, X, n_draws=300):
    """The integral of |estimate - exact sum|, from draws of an even mixture of the two."""
    exact = clone(model).set_params(binning="exact").fit(X)
    draws = np.vstack([each.sample(n_draws // 2, random_state=0) for each in (model, exact)])
    ours, theirs = model.pdf(draws), exact.pdf(draws)
    return (2 * np.abs(ours - theirs) / (ours + theirs)).mean()


def is_binned(model):
    """Whether queries read nodes. A regression may bin rows that its stored summary keeps."""
    return model._model._sums.summary.grid is not None


def total_mass(model, limits=None, n_points=2001):
    axes, values = model.evaluate_grid(n_points, limits)
    for axis in reversed(axes):
        values = integrate.trapezoid(values, axis)
    return values


ESTIMATORS = [BinnedKDE, BinnedLocalLinearRegressor, AsymmetricKDE]


def fit_any(model, X):
    """Densities ignore the responses."""
    return model.fit(X, curve(X / X.std()))


def answers(model, X):
    return model.predict(X) if is_regressor(model) else model.score_samples(X)
