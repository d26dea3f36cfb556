"""BinnedKDE against the plain sum."""

import naive
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from references import for_entries, load, points_of
from samples import (
    BANDWIDTHS,
    SHAPES,
    Z,
    assert_matches_plain_sum,
    assert_promise,
    integrated_error,
    is_binned,
    queries_around,
    total_mass,
)
from scipy import stats

from kernsmooth import BinnedKDE, equivalent_kernel

both_sizes = pytest.mark.parametrize("copies", [1, 2000], ids=["small", "binned"])


def repeated(rows, copies):
    return np.repeat(np.array(rows, float).reshape(len(rows), -1), copies, axis=0)


@pytest.mark.parametrize("n_features", [1, 2, 3])
@pytest.mark.parametrize("shape", SHAPES)
def test_promise_on_awkward_data(shape, n_features):
    rng = np.random.default_rng(n_features)
    X, bandwidth = SHAPES[shape](rng, (30_000, n_features)), BANDWIDTHS[n_features]
    model = BinnedKDE(bandwidth=bandwidth).fit(X)
    assert is_binned(model)
    assert_matches_plain_sum(model, X, queries_around(rng, X, bandwidth))


@pytest.mark.parametrize("n_features", [1, 2, 3])
def test_promise_around_one_heavy_tie_wherever_it_lies_in_its_cell(n_features):
    rng = np.random.default_rng(0)
    for place in [np.zeros(n_features), *rng.random((5, n_features))]:
        X = np.tile(place, (1500, 1))
        model = BinnedKDE(bandwidth=1.0).fit(X)
        assert_matches_plain_sum(model, X, queries_around(rng, X, 1.0, 300, 1e4))


@pytest.mark.parametrize("n_features", [1, 2, 3])
def test_promise_with_weights_that_span_many_decades(n_features):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(20_000, n_features))
    weights, bandwidth = np.exp(10 * X[:, 0]), BANDWIDTHS[n_features] * np.arange(1, n_features + 1)
    model = BinnedKDE(bandwidth=bandwidth).fit(X, sample_weight=weights)
    assert_matches_plain_sum(model, X, queries_around(rng, X, bandwidth), weights)


@pytest.mark.parametrize("kernel", naive.KERNELS)
@pytest.mark.parametrize(("n_features", "binning"), [(1, "exact"), (3, "exact"), (8, "auto")])
def test_exact_path(kernel, n_features, binning):
    rng = np.random.default_rng(2)
    X, weights = rng.normal(size=(3000, n_features)), rng.random(3000)
    bandwidth = rng.uniform(0.2, 0.4, n_features) * n_features
    model = BinnedKDE(bandwidth=bandwidth, kernel=kernel, binning=binning).fit(X, None, weights)
    queries = queries_around(rng, X, bandwidth / n_features)
    exact = naive.log_density(X, queries, bandwidth, kernel, weights)
    assert_allclose(model.score_samples(queries), exact, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("kernel", naive.KERNELS[1:])
@pytest.mark.parametrize(("n_features", "bandwidth"), [(1, 0.1), (2, 0.25), (3, 0.45)])
@pytest.mark.parametrize("shape", ["uniform", "lognormal"])
def test_integrated_error_of_other_kernels(kernel, n_features, bandwidth, shape):
    X = SHAPES[shape](np.random.default_rng(3), (150_000, n_features)) / 2
    model = BinnedKDE(bandwidth=bandwidth / (1 + 3 * (kernel == "exponential")), kernel=kernel)
    assert is_binned(model.fit(X))
    assert integrated_error(model, X) <= (1e-3 if n_features == 1 else 1e-2)


@pytest.mark.parametrize("kernel", naive.COMPACT)
@pytest.mark.parametrize(("n_features", "margin"), [(1, 1.03), (2, 1.2), (3, 1.45)])
def test_compact_kernels_are_zero_away_from_their_reach(kernel, n_features, margin):
    rng = np.random.default_rng(4)
    places = rng.uniform(0, 6, (3, n_features))
    model = BinnedKDE(bandwidth=1.0, kernel=kernel).fit(repeated(places, 30_000))
    queries = places[rng.integers(3, size=2000)] + rng.uniform(-2, 2, (2000, n_features))
    distance, density = naive.distance_to_rows(places, queries, 1.0), model.pdf(queries)
    assert is_binned(model)
    assert (density[distance > margin] == 0).all()
    assert (density[distance < 0.7] > 0).all()
    assert (density >= 0).all()


@for_entries("kde_1d", "kde_2d")
def test_values_from_r(entry, data):
    bandwidth = entry["params"].get("h") or entry["params"]["H"]
    model = BinnedKDE(bandwidth=bandwidth, binning="exact").fit(data)
    assert_allclose(model.pdf(points_of(entry)), entry["value"], rtol=1e-10)
    model = BinnedKDE(bandwidth=bandwidth).fit(repeated(data, 500))
    assert_promise(
        model.score_samples(points_of(entry)), np.log(entry["value"]), True, data.shape[1]
    )


def test_flight_delays():
    X, rng = load("flights", "arr_delay"), np.random.default_rng(5)
    for bandwidth in (0.5, 30.0):
        model = BinnedKDE(bandwidth=bandwidth).fit(X)
        assert_matches_plain_sum(model, X, queries_around(rng, X, bandwidth, 40))


@both_sizes
def test_one_outlier_does_not_coarsen_the_grid(copies):
    model = BinnedKDE(bandwidth=0.3).fit(repeated(np.append(Z, 1e4), copies))
    assert model.pdf([[0]])[0] == pytest.approx(0.3802, abs=5e-5)
    assert total_mass(model, (-6, 6)) + total_mass(model, (9995, 10005)) == pytest.approx(1, 1e-6)


@both_sizes
def test_extreme_bandwidths_keep_unit_mass(copies):
    wide = BinnedKDE(bandwidth=5000).fit(repeated([0], copies))
    narrow = BinnedKDE(bandwidth=0.001).fit(repeated(Z, copies))
    assert total_mass(wide, (-4e4, 4e4)) == pytest.approx(1, 1e-6)
    assert total_mass(narrow, (-3, 3), 20_000) == pytest.approx(1, 1e-6)


@pytest.mark.parametrize(
    ("rows", "options", "query", "log_density"),
    [
        (np.outer(np.linspace(0, 1, 101), [1, 1]), {"bandwidth": 0.02}, [1, 0], -622.3634),
        ([0, 10, 10, 10, 10], {"bandwidth": 1}, [-3], stats.norm.logpdf(3) - np.log(5)),
        (np.outer(np.arange(1, 6), [1, 2]), {"bandwidth": 1}, [3, 6], np.log(0.03706)),
        ([0, 1, 2], {"bandwidth": 1, "kernel": "epanechnikov"}, [0.5], np.log(0.375)),
        ([0, 1, 2], {"bandwidth": 1, "kernel": "epanechnikov"}, [1.5], np.log(0.375)),
        ([0, 1, 2], {"bandwidth": 1, "kernel": "epanechnikov"}, [9], -np.inf),
        ([0, 1, 2, 100], {"bandwidth": 1}, [100], -2.3052),
        ([7], {"bandwidth": 2}, [8], stats.norm.logpdf(8, 7, 2)),
    ],
)
def test_worked_values(rows, options, query, log_density):
    small, binned = (BinnedKDE(**options).fit(repeated(rows, n)) for n in (1, 2000))
    assert small.score_samples([query])[0] == pytest.approx(log_density, abs=1e-4)
    tolerance = 1e-2 if log_density < -100 else 1e-4
    assert binned.score_samples([query])[0] == pytest.approx(log_density, rel=tolerance)


@pytest.mark.parametrize("n_rows", [200, 20_000])
@pytest.mark.parametrize(("shift", "scale"), [(1.7e9, 1), (0, 1e-12), (0, 1e12), (0, 1e-200)])
def test_shifts_and_scales_change_nothing(n_rows, shift, scale):
    X = np.random.default_rng(6).normal(size=(n_rows, 1)) + shift - shift
    queries = np.arange(-40, 40)[:, None] / 8
    plain = BinnedKDE(bandwidth=0.1).fit(X).score_samples(queries)
    moved = BinnedKDE(bandwidth=0.1 * scale).fit(X * scale + shift)
    assert_promise(moved.score_samples(queries * scale + shift) + np.log(scale), plain)


@both_sizes
def test_log_density_is_finite_at_any_distance(copies):
    model = BinnedKDE(bandwidth=1e-3).fit(repeated([[0, 0], [1, 1]], copies))
    logs = model.score_samples([[1e3, 0], [1e20, 0], [1e200, -1e200], [-1.7e308, 1.7e308]])
    assert np.isfinite(logs).all()
    assert (np.diff(logs) <= 0).all()


def test_a_row_exactly_one_bandwidth_away_is_outside_the_tophat():
    assert BinnedKDE(bandwidth=49, kernel="tophat").fit([[0]]).pdf([[49]]) == 0


@pytest.mark.parametrize("n_features", [1, 2, 3])
@pytest.mark.parametrize("n_rows", [100, 30_000])
def test_grid_agrees_with_points_and_holds_the_mass(n_features, n_rows):
    X = np.random.default_rng(7).normal(size=(n_rows, n_features)) * [1, 0.5, 0.7][:n_features]
    model = BinnedKDE(bandwidth=0.25).fit(X)
    axes, values = model.evaluate_grid(45)
    points = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, n_features)[::97]
    is_near = naive.distance_to_rows(X, points, 0.25) <= 4
    assert_promise(
        np.log(values.ravel()[::97]), naive.log_density(X, points, 0.25), is_near, n_features
    )
    assert values.sum() * np.prod([a[1] - a[0] for a in axes]) == pytest.approx(1, abs=1e-3)


def test_grid_limits_and_sizes():
    model = BinnedKDE(bandwidth=1.0).fit([[0, 0], [1, 5]])
    (first, second), values = model.evaluate_grid((3, 5), [(0, 2), (None, 4)])
    assert_array_equal(first, [0, 1, 2])
    assert second[0] < -3
    assert second[-1] == 4
    assert values[1, 4] == pytest.approx(model.pdf([[1, 4]])[0])


@pytest.mark.parametrize("binning", ["simple", "linear"])
@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov"])
def test_uncorrected_binning_is_phams_estimator_at_the_nodes(binning, kernel):
    X, nodes = np.random.default_rng(8).normal(size=(50, 1)), np.arange(-8, 8)[:, None] / 4
    options = {"binning": binning, "correction": None}
    model = BinnedKDE(bandwidth=1, kernel=kernel, bins_per_bandwidth=4, **options).fit(X)
    equivalent = equivalent_kernel(kernel, 4, tail_mass=1e-12, **options)
    assert_allclose(model.pdf(nodes), equivalent(nodes - X.T).mean(axis=1) / equivalent.mass, 1e-7)


def test_simple_binning_sends_a_midway_point_left():
    options = {"binning": "simple", "bins_per_bandwidth": 2, "correction": None}
    model = BinnedKDE(bandwidth=2, **options).fit([[0.5]])
    assert model.pdf([[-1]]) == pytest.approx(model.pdf([[1]]))


@pytest.mark.parametrize("correction", ["moments", "one_step", "least_squares"])
@pytest.mark.parametrize("binning", ["simple", "linear", "cubic"])
@pytest.mark.parametrize("kernel", ["gaussian", "biweight"])
def test_corrections_restore_the_kernels_variance(correction, binning, kernel):
    X = stats.norm.ppf((np.arange(20_000) + 0.5) / 20_000, scale=0.4)[:, None]
    options = {"binning": binning, "correction": correction, "bins_per_bandwidth": 6}
    (x,), density = (
        BinnedKDE(bandwidth=1, kernel=kernel, **options).fit(X).evaluate_grid(2**16, (-7, 9))
    )
    added = np.cov(x, aweights=density, bias=True) - X.var()
    assert density.sum() * (x[1] - x[0]) == pytest.approx(1, abs=1e-3)
    assert added == pytest.approx(1 if kernel == "gaussian" else 1 / 7, abs=2e-3)
