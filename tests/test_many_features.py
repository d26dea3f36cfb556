"""Blocked sums, for more than three features and 10,000 rows, against the plain formulas."""

import pickle

import naive
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import SHAPES, curve, queries_around

from kernsmooth import BinnedKDE, BinnedLocalLinearRegressor
from kernsmooth._core import threads

N_ROWS = 10_001


def assert_within_depth(got, exact, tolerance=1e-3):
    is_finite = np.isfinite(exact)
    assert_array_equal(np.isfinite(got), is_finite)
    got, exact = got[is_finite], exact[is_finite]
    assert (np.abs(got - exact) / np.maximum(1, exact.max() - exact)).max() <= tolerance


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("n_features", "bandwidth"), [(4, 0.2), (5, 0.004), (9, 0.5), (17, 3.0)])
def test_the_density_keeps_the_promise(shape, n_features, bandwidth):
    rng = np.random.default_rng(n_features)
    X, h = SHAPES[shape](rng, (N_ROWS, n_features)), bandwidth * rng.uniform(1, 2, n_features)
    weights = rng.lognormal(0, 2, N_ROWS) if n_features == 9 else None
    queries = np.vstack([X[:5], queries_around(rng, X, h, 40, farthest=1e6)])
    got = BinnedKDE(bandwidth=h).fit(X, sample_weight=weights).score_samples(queries)
    assert_within_depth(got, naive.log_density(X, queries, h, weights=weights))


@pytest.mark.parametrize("kernel", naive.KERNELS)
def test_every_kernel_and_its_gradient(kernel):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(N_ROWS, 4))
    queries = queries_around(rng, X, 0.7, 40)
    fast, exact = (
        BinnedKDE(bandwidth=0.7, kernel=kernel, binning=b).fit(X) for b in ("auto", "exact")
    )
    assert_within_depth(fast.score_samples(queries), naive.log_density(X, queries, 0.7, kernel))
    slopes = exact.gradient(queries)
    assert_allclose(fast.gradient(queries), slopes, rtol=0, atol=1e-3 * np.abs(slopes).max())


def test_weights_beyond_the_range_of_float32():
    rng = np.random.default_rng(1)
    X, weights = rng.normal(size=(N_ROWS, 5)), 10 ** rng.uniform(-60, 0, N_ROWS)
    got = BinnedKDE(bandwidth=0.03).fit(X, sample_weight=weights).score_samples(X[:60])
    assert_within_depth(got, naive.log_density(X, X[:60], 0.03, weights=weights))


def test_the_farthest_queries_have_finite_scores():
    X = np.random.default_rng(2).normal(size=(N_ROWS, 4))
    queries = np.geomspace(10, 1e308, 40)[:, None] * [1, -1, 0, 1]
    fast, exact = (
        BinnedKDE(bandwidth=0.1, binning=b).fit(X).score_samples(queries) for b in ("auto", "exact")
    )
    assert np.isfinite(fast).all()
    assert_allclose(fast, exact, rtol=1e-5)


@pytest.mark.parametrize(("n_rows", "binning"), [(N_ROWS - 1, "auto"), (N_ROWS, "exact")])
def test_fewer_rows_and_exact_fits_keep_their_digits(n_rows, binning):
    X = np.random.default_rng(3).normal(size=(n_rows, 6))
    got = BinnedKDE(bandwidth=0.4, binning=binning).fit(X).score_samples(X[:30] + 0.1)
    assert_allclose(got, naive.log_density(X, X[:30] + 0.1, 0.4), rtol=0, atol=1e-9)


@pytest.mark.parametrize("shape", ["normal", "cauchy", "ties", "timestamps"])
@pytest.mark.parametrize("bounds", [None, (-1e12, None)])
def test_leaving_a_row_out(shape, bounds):
    X = SHAPES[shape](np.random.default_rng(4), (N_ROWS, 6))
    X[1] = X[0] + 2e-7  # the same row in float32
    got = BinnedKDE(bandwidth=0.15, bounds=bounds).fit(X).loo_score_samples(X[:25])
    exact = [naive.log_density(np.delete(X, row, 0), X[[row]], 0.15)[0] for row in range(25)]
    assert_within_depth(got, np.array(exact))


def test_bounds_and_periods():
    X = np.random.default_rng(5).random((N_ROWS, 4))
    domain = {"bounds": [(0, None)] + [(None, None)] * 3, "period": [None, 1, None, None]}
    got = BinnedKDE(bandwidth=0.1, **domain).fit(X).score_samples(X[:12] ** 4)
    assert_within_depth(got, naive.log_density(X, X[:12] ** 4, 0.1, **domain))


def band(rng, shape):
    X = rng.normal(size=shape)
    X[:, 1] = X[:, 0] + 1e-5 * X[:, 1]
    return X


@pytest.mark.parametrize("draw", [*SHAPES.values(), band], ids=[*SHAPES, "band"])
@pytest.mark.parametrize(("n_features", "degree"), [(4, 2), (7, 1), (12, 0)])
def test_the_regression_keeps_the_promise(draw, n_features, degree):
    rng = np.random.default_rng(6)
    X, weights = draw(rng, (N_ROWS, n_features)), rng.lognormal(size=N_ROWS)
    y, queries = curve(X) + rng.normal(size=N_ROWS), X[:25]
    fast, exact = (
        BinnedLocalLinearRegressor(bandwidth=0.8, degree=degree, binning=binning)
        .fit(X, y, weights)
        .predict(queries, return_std=True)
        for binning in ("auto", "exact")
    )
    assert_allclose(fast, exact, rtol=1e-3, atol=2e-4 * y.std())
    fits, supported = naive.local_fit(X, y, queries[:4], 0.8, degree, weights=weights)
    assert_allclose(fast[0][:4][supported], fits[supported], rtol=0, atol=2e-3 * y.std())


@pytest.mark.parametrize("kind", [BinnedKDE, BinnedLocalLinearRegressor])
def test_results_depend_on_neither_batch_threads_nor_pickling(kind, monkeypatch):
    rng = np.random.default_rng(7)
    X = rng.standard_t(2, size=(70_000, 4))
    queries = queries_around(rng, X, 0.3, 700)

    def answer(model, points):
        return model.score_samples(points) if kind is BinnedKDE else model.predict(points)

    model = kind(bandwidth=0.3).fit(X, curve(X))
    together = answer(model, queries)
    assert_array_equal([answer(model, [query])[0] for query in queries[::20]], together[::20])
    assert_array_equal(answer(pickle.loads(pickle.dumps(model)), queries[::-1]), together[::-1])
    monkeypatch.setattr(threads, "thread_count", lambda: 1)
    assert_array_equal(answer(kind(bandwidth=0.3).fit(X, curve(X)), queries), together)
