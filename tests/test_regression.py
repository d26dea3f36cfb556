"""BinnedLocalLinearRegressor against the textbook fit."""

import naive
import numpy as np
import pytest
from numpy.testing import assert_allclose
from references import for_entries, load, points_of
from samples import BANDWIDTHS, REGRESSION_TOLERANCE, SHAPES, curve, is_binned, queries_around
from sklearn.metrics import r2_score

from kernsmooth import BinnedLocalLinearRegressor as Regressor

sizes = pytest.mark.parametrize("n_rows", [300, 40_000], ids=["small", "binned"])


def assert_textbook(model, X, y, queries, tolerance, weights=None):
    options = (model.bandwidth_, model._fit.settings.degree, model.kernel, weights)
    exact, supported = naive.local_fit(X, y, queries, *options)
    got = model.predict(queries)
    assert supported.any()
    assert np.isfinite(got).all()
    assert np.abs(got - exact)[supported].max() <= tolerance * y.std()


def with_a_gap(n_rows, rng, n_features=1):
    X = rng.random((n_rows, n_features))
    X[::2, 0] += 9
    return X


@pytest.mark.parametrize("n_features", [1, 2, 3])
@pytest.mark.parametrize("shape", SHAPES)
def test_promise_on_awkward_designs(shape, n_features):
    rng = np.random.default_rng(n_features)
    X, bandwidth = SHAPES[shape](rng, (30_000, n_features)), BANDWIDTHS[n_features]
    y = curve(X) + rng.normal(size=len(X)) / 3 + 1e9
    queries = np.vstack([X[:3], queries_around(rng, X, bandwidth, 12, 2)])
    for degree in (0, 1, 2 + n_features % 2):
        model = Regressor(bandwidth=bandwidth, degree=degree).fit(X, y)
        assert_textbook(model, X, y, queries, REGRESSION_TOLERANCE[n_features])


@pytest.mark.parametrize("degree", [1, 2, 3])
@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov", "exponential"])
@pytest.mark.parametrize("bandwidth", [[30.0], [0.1, 5.0], [0.1, 150.0], [20, 20, 20]])
def test_promise_when_the_kernel_is_much_wider_than_the_data(degree, bandwidth, kernel):
    rng = np.random.default_rng(0)
    X = rng.random((30_000, len(bandwidth)))
    y = np.sin(4 * X.sum(axis=1))
    model = Regressor(bandwidth=bandwidth, degree=degree, kernel=kernel).fit(X, y)
    tolerances = REGRESSION_TOLERANCE if kernel == "gaussian" else {1: 1e-3, 2: 2e-2, 3: 2e-2}
    assert_textbook(model, X, y, X[:10], tolerances[len(bandwidth)])


@pytest.mark.parametrize("spacing", [1, 3, 4.5, 5.5, 7, 10])
def test_promise_next_to_ties(spacing):
    X = np.repeat(np.arange(5.0) * spacing + 0.123, 500)[:, None]
    y = np.repeat([0.0, 1, -1, 2, 0], 500)
    queries = (X[::500] + np.outer([-1, 1], np.geomspace(1e-6, 1, 13)).ravel()).reshape(-1, 1)
    assert_textbook(Regressor(bandwidth=1).fit(X, y), X, y, np.vstack([queries, X[::500]]), 1e-4)


@pytest.mark.parametrize("kernel", naive.KERNELS[1:])
@pytest.mark.parametrize(("n_features", "bandwidth"), [(1, 0.1), (2, 0.25), (3, 0.5)])
def test_other_kernels(kernel, n_features, bandwidth):
    rng = np.random.default_rng(1)
    X = rng.random((600_000 if kernel == "tophat" else 200_000, n_features))  # enough to bin
    y, weights = curve(X) + rng.normal(size=len(X)) / 2, rng.random(len(X))
    bandwidth /= 1 + 3 * (kernel == "exponential")
    model = Regressor(bandwidth=bandwidth, kernel=kernel).fit(X, y, weights)
    assert is_binned(model)
    queries = queries_around(rng, X, bandwidth, 10, 0.3)
    assert_textbook(model, X, y, queries, 1e-3 if n_features == 1 else 2e-2, weights)


@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov", "exponential"])
@pytest.mark.parametrize(("n_features", "degree"), [(1, 3), (2, 2), (5, 0), (5, 1), (4, 2)])
def test_exact_path_with_slopes_and_errors(kernel, n_features, degree):
    rng = np.random.default_rng(2)
    X, weights = rng.normal(size=(1500, n_features)), rng.random(1500)
    y, bandwidth = curve(X) + rng.normal(size=1500), np.linspace(0.4, 0.5, n_features) * n_features
    model = Regressor(bandwidth=bandwidth, kernel=kernel, degree=degree, binning="exact")
    queries = X[:10] / 3
    assert_textbook(model.fit(X, y, weights), X, y, queries, 1e-9, weights)
    matrices = [naive.smoother(X, q, bandwidth, degree, kernel, weights)[0] for q in queries]
    if degree:
        slopes = np.array([matrix[1 : 1 + n_features] @ y for matrix in matrices]) / bandwidth
        assert_allclose(model.gradient(queries), slopes, atol=1e-9)
    std = model.predict(queries, return_std=True)[1]
    noise = np.sqrt(model._model.predict_with_errors(queries)[2])
    assert_allclose(std / noise, [np.linalg.norm(matrix[0]) for matrix in matrices], rtol=1e-7)


@for_entries("lm_", "lm2_")
def test_values_from_r(entry, data):
    params, value = entry["params"], np.array(entry["value"])
    binned = (np.repeat(data, 400, axis=0), "auto", REGRESSION_TOLERANCE[data.shape[1] - 1])
    for rows, binning, tolerance in [(data, "exact", 1e-9), binned]:
        model = Regressor(bandwidth=params["h"], degree=params["degree"], binning=binning)
        model.fit(rows[:, :-1], rows[:, -1])
        method = model.gradient if params["drv"] else model.predict
        error = np.abs(method(points_of(entry)).reshape(value.shape) - value)
        assert (error <= tolerance * np.abs(value).max(axis=0)).all()


@pytest.mark.parametrize("correction", ["moments", "one_step", "least_squares", None])
@pytest.mark.parametrize("binning", ["simple", "linear", "cubic"])
@pytest.mark.parametrize(("kernel", "degree"), [("gaussian", 1), ("biweight", 2)])
def test_phams_schemes_come_close(correction, binning, kernel, degree):
    rng = np.random.default_rng(3)
    X = rng.random((5000, 1)) * 3
    y = curve(X) + rng.normal(size=5000) / 5
    options = {"binning": binning, "correction": correction, "bins_per_bandwidth": 32}
    model = Regressor(bandwidth=0.2, kernel=kernel, degree=degree, **options).fit(X, y)
    assert_textbook(model, X, y, X[:30], 3e-2 if binning == "simple" else 3e-3)


@sizes
@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov", "exponential"])
@pytest.mark.parametrize(("n_features", "degree"), [(1, 1), (1, 2), (1, 3), (2, 1), (2, 2)])
def test_a_line_is_reproduced_everywhere(n_rows, kernel, n_features, degree):
    X, slopes = with_a_gap(n_rows, np.random.default_rng(4), n_features), [2, -3][:n_features]
    model = Regressor(bandwidth=0.3, kernel=kernel, degree=degree).fit(X, X @ slopes + 1)
    queries = np.outer([0.5, 1.3, 2, 5, 8.7, 20, -1e3], np.ones(n_features))
    assert_allclose(model.predict(queries), queries @ slopes + 1, rtol=1e-8, atol=1e-8)
    assert_allclose(model.gradient(queries), np.tile(slopes, (7, 1)), rtol=1e-6)


@sizes
@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov", "tophat"])
@pytest.mark.parametrize("degree", [0, 1, 2, 3])
def test_gaps_have_no_excursions(n_rows, kernel, degree):
    rng = np.random.default_rng(5)
    X = with_a_gap(n_rows, rng)
    y = np.sin(3 * X[:, 0]) + rng.normal(size=n_rows) / 5
    model = Regressor(bandwidth=0.2, kernel=kernel, degree=degree).fit(X, y)
    coarse, fine = (model.evaluate_grid(n, (0.5, 9.5))[1] for n in (2_001, 40_001))
    assert np.abs(fine).max() < 2
    if kernel == "gaussian":  # continuous: steps shrink with the grid's
        assert np.abs(np.diff(fine)).max() < np.abs(np.diff(coarse)).max() / 5


@pytest.mark.parametrize("copies", [6, 6000])
@pytest.mark.parametrize("degree", [0, 1, 2, 3])
def test_isolated_ties_give_their_means(copies, degree):
    X = np.repeat([[0.0], [1], [2]], copies, axis=0)
    y = np.random.default_rng(6).normal(size=len(X)) + (X[:, 0] == 1)
    model = Regressor(bandwidth=0.1, degree=degree).fit(X, y)
    assert_allclose(model.predict([[0], [1], [2]]), y.reshape(3, -1).mean(axis=1), atol=1e-5)
    assert model.effective_dof_ == pytest.approx(3, abs=0.03)


@sizes
@pytest.mark.parametrize("degree", [1, 3])
def test_singular_designs_stay_near_the_responses(n_rows, degree):
    rng = np.random.default_rng(7)
    x = rng.standard_cauchy(n_rows).clip(-300, 300)
    X, y = np.column_stack([x, 2 * x, np.ones(n_rows)]), np.sin(x)
    model = Regressor(bandwidth=0.2, degree=degree).fit(X, y)
    assert np.abs(model.predict(queries_around(rng, X, 0.2))).max() < 3
    assert_allclose(model.predict([[0.5, 1, 1]]), np.sin(0.5), atol=0.01)


def test_one_row_is_a_constant():
    fit, std = Regressor(bandwidth=1).fit([[1, 2]], [5]).predict([[1, 2], [9, 9]], return_std=True)
    assert_allclose(fit, 5)
    assert np.isfinite(std).all()


@sizes
@pytest.mark.parametrize("kernel", ["gaussian", "biweight"])
def test_gradient_of_a_local_constant_is_its_derivative(n_rows, kernel):
    X = np.random.default_rng(8).random((n_rows, 1))
    model = Regressor(bandwidth=0.1, degree=0, kernel=kernel).fit(X, curve(X))
    slopes = (model.predict(X[:9] + 1e-6) - model.predict(X[:9] - 1e-6)) / 2e-6
    assert_allclose(model.gradient(X[:9])[:, 0], slopes, atol=2e-3)


@sizes
@pytest.mark.parametrize("bandwidth", [0.7, 20.0])
def test_period_acts_as_endless_copies(n_rows, bandwidth):
    rng = np.random.default_rng(9)
    X = rng.uniform(0, 24, (n_rows, 1))
    y = np.cos(X[:, 0] / 24 * 2 * np.pi) + X[:, 0] / 9 + rng.normal(size=n_rows) / 5
    model = Regressor(bandwidth=bandwidth, period=24).fit(X + 24 * rng.integers(-3, 3, X.shape), y)
    queries, turns = np.array([[0], [0.3], [12], [23.9]]), np.arange(-7, 8)
    copies = (X + 24 * turns).reshape(-1, 1)
    exact = naive.local_fit(copies, np.repeat(y, len(turns)), queries, bandwidth)[0]
    assert_allclose(model.predict(queries - 240), exact, atol=1e-4 * y.std())
    assert_allclose(model.evaluate_grid()[0][0][[0, -1]], [0, 24])


@pytest.mark.parametrize(("n_features", "degree"), [(1, 0), (1, 1), (1, 2), (2, 1)])
@pytest.mark.parametrize(("binning", "tolerance"), [("exact", 1e-9), ("auto", 2e-2)])
def test_effective_dof_is_the_trace(n_features, degree, binning, tolerance):
    rng = np.random.default_rng(10)
    X, weights = rng.random((1100, n_features)), rng.uniform(0.5, 1, 1100)
    model = Regressor(bandwidth=0.1, degree=degree, binning=binning).fit(X, curve(X), weights)
    own = [naive.smoother(X, x, 0.1, degree, weights=weights)[0][0, i] for i, x in enumerate(X)]
    assert model.effective_dof_ == pytest.approx(sum(own), rel=tolerance)
    with pytest.raises(AttributeError):
        model.effective_dof_ = 1


@pytest.mark.parametrize(
    ("n_rows", "kernel", "is_weighted"),
    [(300, "gaussian", False), (4000, "gaussian", True), (4000, "epanechnikov", False)],
)
def test_intervals_cover_with_noise_that_varies_fivefold(n_rows, kernel, is_weighted):
    rng = np.random.default_rng(11)
    X, queries = rng.random((n_rows, 1)), np.linspace(0, 1, 30)[:, None]
    weights = rng.lognormal(0, 0.7, n_rows) if is_weighted else None

    def responses(points):
        return np.sin(4 * points[:, 0]) + rng.normal(size=len(points)) * (0.1 + 0.4 * points[:, 0])

    model = Regressor(bandwidth=0.04, kernel=kernel)
    expected = model.fit(X, np.sin(4 * X[:, 0]), weights).predict(queries)
    of_curve, of_responses = [], []
    for trial in range(300):
        low, high = model.fit(X, responses(X), weights).predict_interval(queries).T
        of_curve.append((low <= expected) & (expected <= high))
        if trial % 15 == 0:  # these take longer, and are tried on more responses each
            low, high = model.predict_interval(queries, kind="prediction").T
            of_responses += [(low <= y) & (y <= high) for y in map(responses, [queries] * 15)]
    by_kind_and_third = np.reshape([of_curve, of_responses], (2, 300, 3, 10)).mean(axis=(1, 3))
    assert ((by_kind_and_third >= 0.93) & (by_kind_and_third <= 0.97)).all()


def test_errors_follow_the_motorcycle_noise():
    data = load("mcycle", "times", "accel")
    model = Regressor(bandwidth=1.5).fit(data[:, :1], data[:, 1])
    early, late = model.predict([[8], [30]], return_std=True)[1]
    assert early < 1 < 5 < late < 15


@sizes
def test_errors_treat_counts_as_repeats_and_grow_in_gaps(n_rows):
    rng = np.random.default_rng(12)
    X, counts = with_a_gap(n_rows, rng), rng.integers(0, 4, n_rows)
    y, queries = curve(X) + rng.normal(size=n_rows), [[0.5], [1], [3]]
    weighted = Regressor(bandwidth=0.1).fit(X, y, counts).predict(queries, True)[1]
    repeats = Regressor(bandwidth=0.1).fit(X.repeat(counts, 0), y.repeat(counts))
    assert_allclose(weighted[:2], repeats.predict(queries, True)[1][:2], rtol=1e-4)
    assert weighted[0] < weighted[1] < weighted[2] < np.inf


def test_a_small_tight_cluster_keeps_its_slope():
    rng = np.random.default_rng(13)
    X = np.append(rng.random(38_000), rng.normal(5, 1e-4, 2000))[:, None]
    y = np.append(rng.normal(size=38_000), (X[38_000:, 0] - 5) * 1e4)
    assert_textbook(Regressor(bandwidth=0.1).fit(X, y), X, y, X[-10:], 1e-4)


def test_predictions_are_finite_at_any_distance():
    X = np.random.default_rng(14).normal(size=(50, 1))
    assert np.isfinite(Regressor(bandwidth=1, degree=3).fit(X, curve(X)).predict([[1e160]]))


def test_score_is_scikit_learns():
    X = np.random.default_rng(15).normal(size=(50, 1))
    model, y = Regressor(bandwidth=1).fit(X, curve(X)), curve(X)
    assert model.score(X, y) == pytest.approx(r2_score(y, model.predict(X)))
    assert model.score(X, np.ones(50)) == 0


def test_a_wide_compact_kernel_in_the_tails():
    rng = np.random.default_rng(16)
    X = rng.normal(size=(40_000, 1))
    y, queries = curve(X) + rng.normal(size=len(X)) / 3, np.linspace(-5, 5, 41)[:, None]
    assert_textbook(Regressor(bandwidth=1.4, kernel="epanechnikov").fit(X, y), X, y, queries, 1e-3)


def test_ties_that_differ_by_rounding_are_still_binned():
    whole = np.random.default_rng(17).integers(10, size=(20_000, 2))
    X = np.where(np.arange(20_000)[:, None] % 2, whole * 0.1, whole / 10)
    model = Regressor(bandwidth=0.03).fit(X, curve(X))
    assert is_binned(model)
    assert_textbook(model, X, curve(X), X[:10], REGRESSION_TOLERANCE[2])
