"""The regressor with `bandwidth="adaptive"`."""

import pickle

import numpy as np
import pytest
from naive_losses import local_polynomial
from numpy.testing import assert_allclose, assert_array_equal

from kernsmooth import BinnedLocalLinearRegressor

GRID = np.linspace(0.001, 0.999, 300)[:, None]


def adaptive(**parameters):
    return BinnedLocalLinearRegressor(bandwidth="adaptive", **parameters)


def peak(X):
    return np.sin(3 * X[:, 0]) + 3 / (1 + ((X - 0.3) ** 2).sum(axis=1) / (0.02 * X.shape[1]) ** 2)


def noisy(curve, n_rows, n_features=1, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.random((n_rows, n_features))
    return X, curve(X) + 0.4 * rng.normal(size=n_rows)


def error(model, curve, queries=GRID):
    return np.mean((model.predict(queries) - curve(queries)) ** 2)


@pytest.mark.parametrize(
    ("n_rows", "n_features", "degree"), [(400, 1, 2), (60_000, 1, 2), (8000, 2, 2), (8000, 3, 1)]
)
def test_the_fit_is_the_local_polynomial_at_the_local_bandwidth(n_rows, n_features, degree):
    X, y = noisy(peak, n_rows, n_features)
    queries = np.random.default_rng(1).uniform(0.1, 0.9, (60, n_features))
    model = adaptive().fit(X, y)
    fit, errors = model.predict(queries, return_std=True)
    twin = local_polynomial(X, y, queries, model.local_bandwidth(queries), degree)
    assert np.max(np.abs(fit - twin) / errors) < 0.5
    assert_allclose(model.predict(queries), fit, rtol=1e-9)


@pytest.mark.parametrize(("n_rows", "n_features", "most"), [(5000, 1, 0.5), (20_000, 2, 0.7)])
def test_it_beats_a_fixed_bandwidth_on_a_peak_in_a_plain(n_rows, n_features, most):
    X, y = noisy(peak, n_rows, n_features)
    model, fixed = adaptive().fit(X, y), BinnedLocalLinearRegressor().fit(X, y)
    assert error(model, peak, X[:3000]) < most * error(fixed, peak, X[:3000])
    at_peak, in_plain = model.local_bandwidth(np.repeat([[0.3], [0.85]], n_features, axis=1))
    assert (in_plain > 3 * at_peak).all()
    assert_allclose(model.bandwidth_, np.median(model.local_bandwidth(X), axis=0), rtol=0.05)


@pytest.mark.parametrize("slope", [0, 2])
def test_a_line_costs_little(slope):
    def line(X):
        return slope * X[:, 0]

    samples = [noisy(line, 1000, seed=seed) for seed in range(12)]
    ours = sum(error(adaptive().fit(*sample), line) for sample in samples)
    assert ours < 1.3 * sum(error(BinnedLocalLinearRegressor().fit(*s), line) for s in samples)


def test_widths_follow_a_thin_design_and_uneven_noise():
    rng = np.random.default_rng(0)
    even = rng.random(20_000)
    thin = even[(even < 0.5) | (rng.random(len(even)) < 0.02)]
    for x, noise in ((thin, 0.3), (even, np.where(even < 0.5, 0.1, 1.5))):
        model = adaptive().fit(x[:, None], np.sin(40 * x) + noise * rng.normal(size=len(x)))
        widths = model.local_bandwidth(GRID)
        assert np.median(widths[170:]) > 1.25 * np.median(widths[:130])


def test_a_wild_response_does_harm_only_nearby():
    x = np.linspace(0, 10, 500)
    y = np.sin(x) + 0.2 * np.random.default_rng(0).normal(size=len(x))
    y[100] = 999
    assert (
        np.abs(adaptive().fit(x[:, None], y).predict(x[250:, None]) - np.sin(x[250:])).max() < 0.15
    )


def test_bands_cover_the_expected_fit():
    models = [adaptive().fit(*noisy(peak, 1000, seed=seed)) for seed in range(40)]
    expected = np.mean([model.predict(GRID) for model in models], axis=0)
    low, high = np.array([model.predict_interval(GRID).T for model in models]).swapaxes(0, 1)
    assert 0.92 < np.mean((low < expected) & (expected < high)) < 0.97


def test_adjusting_scales_every_width():
    X, y = noisy(peak, 2000)
    plain, doubled = (adaptive(bandwidth_adjust=factor).fit(X, y) for factor in (1, 2))
    assert_allclose(doubled.local_bandwidth(GRID), 2 * plain.local_bandwidth(GRID), rtol=1e-6)
    assert doubled.effective_dof_ < 0.7 * plain.effective_dof_


def test_a_fixed_bandwidth_is_the_same_everywhere():
    X, y = noisy(peak, 300, 2)
    model = BinnedLocalLinearRegressor(bandwidth=[0.1, 0.3]).fit(X, y)
    assert_array_equal(model.local_bandwidth(X[:3]), [[0.1, 0.3]] * 3)
    assert_array_equal(
        model.predict(X), model.__sklearn_clone__().set_params(degree=1).fit(X, y).predict(X)
    )


def test_a_degree_is_honoured():
    X, y = noisy(peak, 2000)
    model = adaptive(degree=0).fit(X, y)
    twin = local_polynomial(X, y, GRID, model.local_bandwidth(GRID), degree=0)
    assert_allclose(model.predict(GRID), twin, atol=0.03)


def test_counts_are_repeated_rows():
    X, y = noisy(peak, 1500)
    counts = np.random.default_rng(1).integers(0, 4, len(y))
    weighted = adaptive().fit(X, y, counts)
    repeated = adaptive().fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_allclose(weighted.predict(GRID), repeated.predict(GRID), atol=5e-3)


def test_a_peak_can_straddle_the_end_of_a_period():
    def clock(X):
        return 3 / (1 + (np.sin(np.pi * X[:, 0]) / 0.05) ** 2)

    model = adaptive(period=1).fit(*noisy(clock, 5000))
    assert_allclose(model.predict([[1e-9], [7.25]]), model.predict([[1 - 1e-9], [0.25]]), atol=1e-4)
    assert model.local_bandwidth([[0.5]]) > 3 * model.local_bandwidth([[0.0]])
    assert error(model, clock) < 2e-3


def test_batches_and_a_pickle_give_the_same_fit():
    X, y = noisy(peak, 100_000)
    whole, stream = adaptive().fit(X, y), adaptive()
    for rows in np.split(np.arange(len(y)), 10):
        stream.partial_fit(X[rows], y[rows])
    fit, errors = whole.predict(GRID, return_std=True)
    assert np.mean(((stream.predict(GRID) - fit) / errors) ** 2) < 0.1
    copy = pickle.loads(pickle.dumps(whole))
    assert_allclose(copy.predict(GRID[7:8]), whole.predict(GRID)[7:8], rtol=1e-12)


def test_units_and_offsets_do_not_matter():
    X, y = noisy(peak, 3000)
    plain, moved = adaptive().fit(X, y), adaptive().fit(1.7e9 + 60 * X, 1e9 + 100 * y)
    assert_allclose((moved.predict(1.7e9 + 60 * GRID) - 1e9) / 100, plain.predict(GRID), atol=1e-3)


def test_a_gap_gets_a_kernel_that_reaches_the_rows():
    x = np.r_[np.linspace(0, 1, 500), np.linspace(9, 10, 500)]
    y = np.sin(20 * x) + 0.05 * np.random.default_rng(0).normal(size=len(x))
    model = adaptive().fit(x[:, None], y)
    assert model.local_bandwidth([[5.0]]) > 3
    assert np.abs(model.predict(np.linspace(-5, 15, 400)[:, None])).max() < 3


def test_what_it_cannot_do_is_refused():
    X, y = noisy(peak, 50, 4)
    with pytest.raises(ValueError, match="at most 3 features"):
        adaptive().fit(X, y)
    with pytest.raises(ValueError, match="needs kernel='gaussian'"):
        adaptive(kernel="tophat").fit(X[:, :1], y)
