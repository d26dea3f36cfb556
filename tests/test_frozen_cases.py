"""Regressions on which the property tests of release 0.1.0 found the promise broken.

Each is named by its seed in that release, and rebuilt here draw for draw, so that no change to the
generator of `test_properties.py` can lose it.
"""

import naive
import numpy as np
import pytest

from kernsmooth import BinnedLocalLinearRegressor as Regressor


def on_grid(values):
    return np.round(values * 2**30) / 2**30


def frozen_rows(seed, n_rows, is_sorted=False, has_counts=False):
    """Two normal features. Sorting each by itself puts the rows in a thin diagonal band."""
    rng = np.random.default_rng(seed)
    rng.integers([10, 10, 11, 5])  # the draws that chose the case
    X = on_grid(rng.normal(size=(n_rows, 2)))
    X = np.sort(X, axis=0) if is_sorted else X
    y = np.sin(3 * np.clip(X - np.median(X, axis=0), -5, 5)).sum(axis=1)
    y = y + [0, 0.3][rng.integers(2)] * rng.normal(size=n_rows) + [0, 1000][rng.integers(2)]
    return X, y, np.append(1.0, rng.integers(0, 4, n_rows - 1)) if has_counts else np.ones(n_rows)


def frozen_queries(seed, X, bandwidth):
    rng = np.random.default_rng(seed)
    rows = rng.integers(len(X), size=24)
    rows[::4] = rng.choice(np.append(X.argmin(axis=0), X.argmax(axis=0)), 6)
    distances = rng.permutation(np.geomspace(0.03, 100, 24))[:, None]
    points = X[rows] + rng.normal(size=(24, 2)) * bandwidth * distances
    return on_grid(np.vstack([X[rng.integers(len(X), size=8)], points]))


def assert_keeps_promise(model, seed, X, y, weights, tolerance, shift=0.0):
    X, y, weights = X[weights > 0], y[weights > 0], weights[weights > 0]
    queries = frozen_queries(seed, X, model.bandwidth_)
    exact, supported = naive.local_fit(X, y, queries, model.bandwidth_, 1, model.kernel, weights)
    errors = np.abs(model.predict(queries + shift) - exact)[supported]
    assert errors.max() <= tolerance * y.std()


def batches(seed, X, y):
    cuts = (len(X) * np.sort(np.random.default_rng(seed).random(3)) ** 3).astype(int)
    return [(X[rows], y[rows]) for rows in np.split(np.arange(len(X)), cuts) if len(rows)]


def test_seed_43_a_thin_band_that_arrives_in_order():
    X, y, weights = frozen_rows(43, 3000, is_sorted=True)
    model = Regressor(bandwidth=1.0353961195981478, degree=1)
    for batch in batches(43, X, y):
        model.partial_fit(*batch)
    assert_keeps_promise(model, 43, X, y, weights, 2e-3)


@pytest.mark.parametrize("way", ["fit", "partial_fit", "merge"])
def test_seed_106_a_thin_band_under_a_wide_compact_kernel(way):
    X, y, weights = frozen_rows(106, 40_000, is_sorted=True)
    options = {"bandwidth": [2.515072688595272, 1.3348373268102514], "kernel": "cosine"}
    first, *others = [(X, y)] if way == "fit" else batches(106, X, y)
    model = Regressor(degree=1, **options).fit(*first)
    for batch in others:
        if way == "merge":
            model.merge(Regressor(degree=1, **options).fit(*batch))
        else:
            model.partial_fit(*batch)
    assert_keeps_promise(model, 106, X, y, weights, 2e-2)


def test_seed_133_the_rim_of_a_shifted_cloud_under_a_compact_kernel():
    X, y, weights = frozen_rows(133, 40_000, has_counts=True)
    shift = 24.0 * 2**9
    model = Regressor(bandwidth=0.7799198218952841, kernel="epanechnikov", degree=1)
    assert_keeps_promise(model.fit(X + shift, y, weights), 133, X, y, weights, 2e-2, shift)
