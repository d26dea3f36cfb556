"""The peers, wrapped as a user would wrap them, and the errors of both sides."""

import numpy as np
import r2py_kernsmooth as kernsmooth_r
from sklearn.base import BaseEstimator, DensityMixin, RegressorMixin
from sklearn.model_selection import GridSearchCV

from kernsmooth import BinnedKDE, BinnedLocalLinearRegressor

BANDWIDTHS = {1: 0.04, 2: 0.1, 3: 0.14, 8: 0.5}
SEARCH = {"bandwidth": np.geomspace(0.03, 1, 20)}
_CHECKED_POINTS = 64


def normal(n_rows, n_features=1, seed=0):
    return np.random.default_rng(seed).normal(size=(n_rows, n_features))


def noisy_curve(X):
    return np.sin(2 * X).sum(axis=1) + normal(len(X), seed=1)[:, 0] / 2


def search(estimator, *data):
    return GridSearchCV(estimator, SEARCH).fit(*data)


def bkde(x, bandwidth):
    result = kernsmooth_r.bkde(x, bandwidth=bandwidth, gridsize=1024)
    return (result["x"],), result["y"]


def locpoly(x, y, bandwidth):
    result = kernsmooth_r.locpoly(x, y, degree=1, bandwidth=bandwidth, gridsize=1024)
    return (result["x"],), result["y"]


class WrappedBkde(DensityMixin, BaseEstimator):
    def __init__(self, bandwidth=1.0):
        self.bandwidth = bandwidth

    def fit(self, X, y=None):
        (self.grid_,), self.values_ = bkde(X[:, 0], self.bandwidth)
        return self

    def score_samples(self, X):
        return np.log(np.maximum(np.interp(X[:, 0], self.grid_, self.values_), 1e-300))

    def score(self, X, y=None):
        return self.score_samples(X).sum()


class WrappedLocpoly(RegressorMixin, BaseEstimator):
    def __init__(self, bandwidth=1.0):
        self.bandwidth = bandwidth

    def fit(self, X, y):
        (self.grid_,), values = locpoly(X[:, 0], y, self.bandwidth)
        self.values_ = np.nan_to_num(values, posinf=0, neginf=0)
        return self

    def predict(self, X):
        return np.interp(X[:, 0], self.grid_, self.values_)


class Idle(RegressorMixin, BaseEstimator):
    """Does nothing, so a search with it shows what scikit-learn itself costs."""

    def __init__(self, bandwidth=1.0):
        self.bandwidth = bandwidth

    def fit(self, X, y=None):
        return self

    def predict(self, X):
        return np.zeros(len(X))

    def score(self, X, y=None):
        return 0.0 if y is None else super().score(X, y)


def error_at(points, values, bandwidth, X, y=None):
    """The largest error at some of the points within 3 of the origin, against the exact sum.

    It is a share of the largest density there, or of the standard deviation of y.
    """
    central = np.flatnonzero(np.linalg.norm(points, axis=1) < 3 * (1 + (X.shape[1] > 3)))
    rows = np.random.default_rng(0).choice(central, _CHECKED_POINTS)
    if y is None:
        exact = BinnedKDE(bandwidth=bandwidth, binning="exact").fit(X).pdf(points[rows])
        return np.abs(values[rows] - exact).max() / exact.max()
    model = BinnedLocalLinearRegressor(bandwidth=bandwidth, binning="exact").fit(X, y)
    return np.abs(values[rows] - model.predict(points[rows])).max() / y.std()


def grid_errors(bandwidth, *data):
    def error(axes, values):
        points = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))
        return error_at(points, values.ravel(), bandwidth, *data)

    return lambda *results: tuple(error(*result) for result in results)


def search_errors(X, y=None):
    """Of each search's winner."""
    points = normal(1000, seed=2)

    def error(model):
        values = np.exp(model.score_samples(points)) if y is None else model.predict(points)
        return error_at(points, values, model.bandwidth, X, y)

    return lambda *searches: tuple(error(search.best_estimator_) for search in searches)
