"""Bounds, periods and matrices, and what is derived from a density."""

import itertools

import naive
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from references import for_entries, points_of
from samples import (
    assert_matches_plain_sum,
    assert_promise,
    is_binned,
    queries_around,
    total_mass,
)
from scipy import stats

from kernsmooth import BinnedKDE

DOMAINS = {
    "open": {},
    "half line": {"bounds": [(0, None)]},
    "interval": {"bounds": [(0, 1)]},
    "circle": {"period": [1.0]},
    "box": {"bounds": [(0, 1), (None, 1)]},
    "cylinder": {"bounds": [(None, None), (0, 1)], "period": [1.0, None]},
    "torus": {"period": [1.0, 1.0]},
}
sizes = pytest.mark.parametrize("n_rows", [60, 20_000], ids=["small", "binned"])


def data_in(domain, n_rows, seed=0):
    n_features = len(next(iter(domain.values()), [None]))
    return np.random.default_rng(seed).beta(1, 2, (n_rows, n_features))


@sizes
@pytest.mark.parametrize(
    ("name", "kernel", "bandwidth"),
    list(itertools.product(DOMAINS, ["gaussian", "biweight", "exponential"], [0.1, 1.3])),
)
def test_combinations_have_unit_mass_and_match_the_plain_sum(name, kernel, bandwidth, n_rows):
    domain, rng = DOMAINS[name], np.random.default_rng(1)
    n_rows = min(n_rows, 4000)
    X, weights = data_in(domain, n_rows), rng.random(n_rows)
    bandwidth /= 4 if kernel == "exponential" else 1
    model = BinnedKDE(bandwidth=bandwidth, kernel=kernel, **domain).fit(X, None, weights)
    assert total_mass(model, n_points=[1001, 61][X.shape[1] - 1]) == pytest.approx(1, abs=3e-3)
    queries, count = X[:2] * 0.99, 1 + int(7 * bandwidth * (1 + (kernel == "exponential")))
    exact = naive.log_density(X, queries, bandwidth, kernel, weights, count=count, **domain)
    if kernel == "gaussian":
        assert_promise(model.score_samples(queries), exact, True, X.shape[1])
    else:
        assert_allclose(model.score_samples(queries), exact, atol=[1e-3, 1e-2][X.shape[1] - 1])


@sizes
@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov"])
@pytest.mark.parametrize("name", ["half line", "interval", "box", "cylinder"])
@pytest.mark.parametrize("bandwidth", [0.1, 5.0])
def test_linear_boundary_has_unit_mass(name, kernel, bandwidth, n_rows):
    X = data_in(DOMAINS[name], n_rows)
    model = BinnedKDE(bandwidth=bandwidth, kernel=kernel, boundary="linear", **DOMAINS[name]).fit(X)
    assert total_mass(model, n_points=[4001, 121][X.shape[1] - 1]) == pytest.approx(1, abs=3e-3)


def test_linear_boundary_follows_a_slope():
    X = np.random.default_rng(2).exponential(size=(100_000, 1))
    model = BinnedKDE(bandwidth=0.1, bounds=(0, None), boundary="linear").fit(X)
    assert_allclose(model.pdf([[0], [0.1], [-1e-9]]), [1, np.exp(-0.1), 0], rtol=0.03)


@pytest.mark.parametrize("copies", [1, 100])
def test_worked_values(copies):
    even = np.repeat((np.arange(500) + 0.5) / 500, copies)[:, None]
    bounded = BinnedKDE(bandwidth=0.05, bounds=(0, 1)).fit(even)
    assert_allclose(bounded.pdf([[0], [1], [-0.01], [1.01]]), [1, 1, 0, 0], atol=1e-5)
    hours = np.repeat([23.5, 23.9, 0.2], 20 * copies)[:, None]
    periodic = BinnedKDE(bandwidth=0.5, period=24).fit(hours - 48)
    assert_allclose(periodic.pdf([[0], [24], [-2400]]), 0.6675, atol=5e-5)
    pair = BinnedKDE(bandwidth=1).fit(np.repeat([[-1], [1]], 20 * copies, axis=0))
    assert pair.ppf(0.975) == pytest.approx(2.6461, abs=1e-4)


@pytest.mark.parametrize("kernel", naive.KERNELS)
@pytest.mark.parametrize("domain", [{"bounds": (0, 1)}, {"period": 1}])
def test_a_huge_bandwidth_is_flat(kernel, domain):
    model = BinnedKDE(bandwidth=1e9, kernel=kernel, **domain).fit([[0.1], [0.2]])
    assert_allclose(model.pdf([[0], [0.15], [0.9]]), 1, rtol=4e-3)


def test_far_tails_include_their_reflections():
    X, queries = np.zeros((1000, 1)), np.array([[0.5], [3.0], [40.0]])
    model = BinnedKDE(bandwidth=0.1, bounds=(0, None), binning="exact").fit(X)
    assert_allclose(model.score_samples(queries), stats.halfnorm.logpdf(queries[:, 0], scale=0.1))


def test_bounds_from_the_data_lie_just_outside_it():
    X = np.linspace(2, 5, 3001)[:, None]
    model = BinnedKDE(bandwidth=0.2, bounds="data").fit(X)
    assert_allclose(model.pdf([[1.99], [2], [5], [5.01]]), [0, 1 / 3, 1 / 3, 0], atol=2e-3)


@pytest.mark.parametrize(("n_features", "n_rows"), [(2, 100), (2, 60_000), (3, 150_000), (5, 500)])
def test_full_matrix(n_features, n_rows):
    rng = np.random.default_rng(3)
    mixing = np.tril(np.ones((n_features, n_features)))
    X = rng.normal(size=(n_rows, n_features)) @ mixing.T + 1e6
    matrix = mixing @ mixing.T * (0.04 * n_features**2)
    model = BinnedKDE(bandwidth=matrix).fit(X)
    assert is_binned(model) == (n_rows > 1000)
    assert_allclose(model.bandwidth_matrix_, matrix)
    assert_allclose(model.bandwidth_, np.sqrt(matrix.diagonal()))
    assert_matches_plain_sum(model, X, queries_around(rng, X, model.bandwidth_, 40))


@sizes
@pytest.mark.parametrize("name", ["box", "cylinder"])
def test_full_matrix_in_a_domain(name, n_rows):
    X, matrix = data_in(DOMAINS[name], n_rows), [[0.02, 0.012], [0.012, 0.02]]
    model = BinnedKDE(bandwidth=matrix, **DOMAINS[name]).fit(X)
    assert total_mass(model, n_points=101) == pytest.approx(1, abs=2e-3)
    assert_matches_plain_sum(model, X, X[:6], count=2, **DOMAINS[name])


@sizes
@pytest.mark.parametrize("is_weighted", [False, True])
def test_whitened_scott_agrees_with_scipy(n_rows, is_weighted):
    rng = np.random.default_rng(4)
    X = rng.normal(size=(n_rows, 2)) @ [[1, 30], [0, 10]]
    weights = rng.random(n_rows) if is_weighted else None
    model = BinnedKDE(bandwidth="scott", whiten=True).fit(X, sample_weight=weights)
    peer = stats.gaussian_kde(X.T, weights=weights)
    assert_allclose(model.bandwidth_matrix_, peer.covariance)
    assert_promise(model.score_samples(X[:50]), peer.logpdf(X[:50].T), True, 2)


@sizes
def test_collinear_data_can_be_whitened(n_rows):
    X = np.random.default_rng(5).normal(size=(n_rows, 1)) * [1, 2]
    model = BinnedKDE(bandwidth="scott", whiten=True).fit(X)
    on_line, off_line = model.score_samples([[0.5, 1], [0.5, 1.1]])
    assert on_line > 0 > off_line > -np.inf


@for_entries("cdf_1d", "kdde_1d", "kdde_2d")
def test_distribution_and_gradient_from_r(entry, data):
    bandwidth = entry["params"].get("h") or entry["params"]["H"]
    method, value = "cdf" if "cdf" in entry["quantity"] else "gradient", np.array(entry["value"])
    binned = (np.repeat(data, 300, axis=0), "auto", 1e-4 if data.shape[1] == 1 else 2e-3)
    for X, binning, tolerance in [(data, "exact", entry["tolerance"]["value"]), binned]:
        model = BinnedKDE(bandwidth=bandwidth, binning=binning).fit(X)
        got = getattr(model, method)(points_of(entry)).reshape(value.shape)
        assert (np.abs(got - value) <= tolerance * np.abs(value).max(axis=0)).all()


@sizes
@pytest.mark.parametrize("kernel", naive.KERNELS)
@pytest.mark.parametrize(
    "options", [{}, {"bounds": (0, 1)}, {"period": 1}, {"bounds": (0, None), "boundary": "linear"}]
)
def test_cdf_ppf_and_sample_agree_with_the_density(kernel, options, n_rows):
    model = BinnedKDE(bandwidth=0.15, kernel=kernel, **options).fit(data_in({}, n_rows))
    shares = np.array([1e-6, 0.01, 0.3, 0.5, 0.9, 0.999])
    quantiles = model.ppf(shares)
    assert_allclose(model.cdf(quantiles[:, None]), shares, rtol=1e-6)
    assert total_mass(model, quantiles[[1, 4]], 100_001) == pytest.approx(0.89, abs=1e-4)
    draws = model.sample(20_000, random_state=0)
    assert (model.pdf(draws) > 0).all()
    assert stats.kstest(draws[:, 0], lambda x: model.cdf(x[:, None])).statistic < 0.015


def test_cdf_spans_gaps_and_wraps():
    X = np.append(np.random.default_rng(6).normal(size=5000), np.full(5000, 1e9))[:, None]
    model = BinnedKDE(bandwidth=0.1).fit(X)
    assert_allclose(model.cdf([[-1e3], [5e8], [1e9], [2e9]]), [0, 0.5, 0.75, 1], atol=1e-6)
    assert_array_equal(model.ppf([0, 1]), [-np.inf, np.inf])
    clock = BinnedKDE(bandwidth=1, period=24).fit([[6], [30]])
    assert_allclose(clock.cdf([[0], [6], [30], [-18], [24]]), [0, 0.5, 0.5, 0.5, 1], atol=1e-8)


@sizes
@pytest.mark.parametrize(
    "options",
    [
        {"kernel": "triweight"},
        {"kernel": "cosine"},
        {"kernel": "exponential", "bandwidth": 0.1},
        {"bandwidth": [[0.09, 0.05], [0.05, 0.04]]},
        DOMAINS["cylinder"],
        DOMAINS["box"] | {"boundary": "linear"},
    ],
)
def test_draws_and_gradients_follow_the_density_in_two_features(options, n_rows):
    X = data_in(DOMAINS["box"], n_rows)
    model = BinnedKDE(**{"bandwidth": 0.3} | options).fit(X)
    draws = model.sample(40_000, random_state=1)
    share = ((draws > [0.05, 0.1]) & (draws < [0.4, 0.7])).all(axis=1).mean()
    assert share == pytest.approx(total_mass(model, [(0.05, 0.4), (0.1, 0.7)], 60), abs=0.008)
    queries, steps = np.random.default_rng(7).uniform(0.01, 0.99, (20, 2)), 1e-5 * np.eye(2)
    slopes = np.array([model.pdf(queries + s) - model.pdf(queries - s) for s in steps]).T / 2e-5
    assert_allclose(model.gradient(queries), slopes, atol=0.02 * np.abs(slopes).max())


@pytest.mark.parametrize("kernel", [k for k in naive.KERNELS if k != "tophat"])
def test_gradient_of_one_feature(kernel):
    X, queries = data_in({}, 200_000), np.linspace(-0.2, 1.2, 40)[:, None]
    steps = [naive.log_density(X, queries + step, 0.2, kernel) for step in (1e-7, -1e-7)]
    exact = (np.exp(steps[0]) - np.exp(steps[1])) / 2e-7
    got = BinnedKDE(bandwidth=0.2, kernel=kernel).fit(X).gradient(queries)[:, 0]
    is_smooth = kernel in ("gaussian", "biweight", "triweight")
    assert np.abs(got - exact).max() <= (1e-4 if is_smooth else 1e-2) * np.abs(exact).max()


@pytest.mark.parametrize("n_features", [1, 2, 4])
def test_density_threshold_of_a_normal(n_features):
    model = BinnedKDE(bandwidth=2.0).fit(np.zeros((1, n_features)))
    levels = model.density_threshold([0.5, 0.95])
    squared_radii = 2 * np.log(model.pdf(np.zeros((1, n_features))) / levels)
    tolerance = 1e-4 if n_features == 1 else 1e-2
    assert_allclose(stats.chi2.cdf(squared_radii, n_features), [0.5, 0.95], atol=tolerance)
    assert model.density_threshold(0.5) == levels[0]


def test_leave_one_out_of_an_isolated_row():
    X = [[0], [1], [2], [100]]
    assert BinnedKDE(bandwidth=1).fit(X).loo_score_samples(X)[3] == pytest.approx(
        -4804.02, abs=0.01
    )


@sizes
@pytest.mark.parametrize("weighting", [None, "counts", "relative"])
@pytest.mark.parametrize(
    ("n_features", "options"),
    [
        (1, {}),
        (2, {}),
        (3, {}),
        (1, {"bounds": [(0, None)]}),
        (1, {"period": [50.0]}),
        (2, {"bandwidth": np.array([[0.02, 0.01], [0.01, 0.02]])}),
    ],
)
def test_leave_one_out_matches_dropping_the_row(n_features, options, weighting, n_rows):
    rng = np.random.default_rng(8)
    X = np.abs(rng.standard_t(2, (n_rows, n_features))) / 2
    X[:3], X[3] = 30.0, 30.45  # a tie, and a row that only the tie supports
    X[n_rows // 2 :], X[4] = 20.01, 20.35  # the same, in a binned tile
    weights = {"counts": rng.integers(1, 3, n_rows), "relative": rng.lognormal(size=n_rows)}
    given, weights = weights.get(weighting), weights.get(weighting, np.ones(n_rows)) * 1.0
    options = {"bandwidth": 0.1} | options
    model = BinnedKDE(weighting="counts" if weighting == "counts" else "auto", **options)
    got = model.fit(X, None, given).loo_score_samples(X, given)
    rows, exact = np.r_[:8, np.argsort(got)[:8], np.argsort(got)[8 : n_rows // 8 : 150]], []
    for row in rows:
        rest = weights.copy()
        rest[row] -= weights[row] if weighting == "relative" else 1
        exact.extend(naive.log_density(X, X[[row]], weights=rest, **options))
    assert_promise(got[rows], np.array(exact), True, n_features, peak=got.max())


def test_whitening_leaves_a_constant_feature_out():
    for seed in range(15):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(100, 4)) @ rng.normal(size=(4, 4))
        X[:, seed % 4] = 3.0
        with pytest.warns(UserWarning, match="constant"):
            model = BinnedKDE(bandwidth="scott", whiten=True).fit(X)
        scott = X.std(axis=0, ddof=1) * 100 ** (-1 / 8)
        assert_allclose(model.bandwidth_, np.where(scott > 0, scott, 1.0))


def test_whitened_candidates_are_in_the_units_of_the_data():
    X = 100 * np.random.default_rng(0).normal(size=(300, 2))
    model = BinnedKDE(bandwidth="least_squares_cv", whiten=True).fit(X)
    model.cv_results_["bandwidth"][:] = 0  # a copy
    results = model.cv_results_
    assert_allclose(results["bandwidth"][results["score"].argmax()], model.bandwidth_)


@pytest.mark.parametrize("rule", ["scott", "silverman", "robust"])
def test_rules_do_not_depend_on_where_a_circle_is_cut(rule):
    X = np.random.default_rng(0).normal(size=(300, 1))
    expected = BinnedKDE(bandwidth=rule).fit(X).bandwidth_
    assert_allclose(BinnedKDE(bandwidth=rule, period=24).fit(X).bandwidth_, expected)


@sizes
@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov"])
@pytest.mark.parametrize("far", [1e15, 1e17, 1e30])
def test_rows_too_large_to_resolve_keep_their_share(far, kernel, n_rows):
    X = np.append(np.linspace(0, 1, n_rows), np.full(n_rows // 4, far))[:, None]
    model = BinnedKDE(bandwidth=0.1, kernel=kernel).fit(X)
    assert model.cdf([[5]]) == pytest.approx(0.8, abs=1e-4)
    model.set_params(bounds=(0, None), boundary="linear").fit(X)
    assert model.pdf([[0.5]]) == pytest.approx(0.8, abs=0.02)


def test_leaving_out_a_heavy_binned_row():
    X = np.random.default_rng(0).random((20_000, 1))
    weights = np.append(1e5, np.full(len(X) - 1, 0.5))
    got = BinnedKDE(bandwidth=0.05).fit(X, None, weights).loo_score_samples(X[:1], weights[:1])
    assert got == pytest.approx(naive.log_density(X[1:], X[:1], 0.05), abs=1e-3)


def test_linear_boundary_far_from_binned_rows():
    X, queries = 1 + np.random.default_rng(0).random((5000, 1)), np.linspace(0, 1.5, 31)[:, None]
    fast, exact = (
        BinnedKDE(bandwidth=0.17, bounds=(0, None), boundary="linear", binning=binning).fit(X)
        for binning in ("auto", "exact")
    )
    assert_promise(fast.score_samples(queries), exact.score_samples(queries))


def test_full_matrix_far_along_a_cylinder():
    X, queries, matrix = np.zeros((1, 2)), np.array([[0.5, 60.0]]), [[1, 0.8], [0.8, 1]]
    got = BinnedKDE(bandwidth=matrix, period=[1, None]).fit(X).score_samples(queries)
    assert_allclose(got, naive.log_density(X, queries, matrix, period=[1, None], count=100))


def test_full_matrix_with_a_huge_first_row():
    X, matrix = np.random.default_rng(0).normal(size=(50, 2)), [[1, 0.5], [0.5, 1]]
    X[0] = 1e30
    got = BinnedKDE(bandwidth=matrix).fit(X).score_samples(X)
    assert_allclose(got, naive.log_density(X, X, matrix))
