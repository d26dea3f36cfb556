"""AsymmetricKDE's numbers: worked values, the plain formulas, and the accuracy promise."""

import naive_asymmetric as naive
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import SHAPES, Z, queries_around
from scipy import stats

from kernsmooth import AsymmetricKDE

PATIL = ["continuous", "stepwise", "sample_point"]
METHODS = [*PATIL, "gamma", "beta"]
VARIANTS = [(method, kernel) for method in PATIL for kernel in naive.PROFILES]
VARIANTS += [("gamma", "gaussian"), ("beta", "gaussian")]
PAPER_ROWS = np.array([[0.1], [0.5], [1.4], [4.6]])


def tight_bounds(method, X):
    return {"gamma": (X.min(), None), "beta": (X.min(), X.max())}.get(method)


def running_mass(model, edges):
    """The integral of the density from the first edge to each later one."""
    nodes, weights = naive.quadrature(edges, order=4)
    return np.cumsum(weights * model.pdf(nodes[:, None]))[3::4]


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        ("sample_point", [0.23080647, 0.27886571, 0.10467331]),
        ("stepwise", [0.19160039, 0.37011551, 0.08135681]),
        ("continuous", [0.20582733, 0.35432853, 0.07908959]),
    ],
)
def test_worked_values(method, expected):
    model = AsymmetricKDE(method=method, bandwidth=1).fit(PAPER_ROWS)
    assert_allclose(model.pdf([[0], [1], [3]]), expected, rtol=0, atol=5e-9)


def test_the_four_jumps_in_the_paper():
    bandwidth = 0.6778
    model = AsymmetricKDE(method="stepwise", bandwidth=bandwidth).fit(PAPER_ROWS)
    masses = naive.row_masses(PAPER_ROWS[:, 0], np.ones(4), "stepwise", bandwidth)
    constant = masses.mean() / (bandwidth * np.sqrt(2 * np.pi))
    jumps = constant * (model.pdf(PAPER_ROWS + 0.01) - model.pdf(PAPER_ROWS - 0.01))
    assert_allclose(jumps, [0.0757, 0.0313, -0.0644, -0.0001], rtol=0, atol=1e-4)


@pytest.mark.parametrize("n_features", [1, 2])
@pytest.mark.parametrize(("method", "kernel"), VARIANTS)
def test_exact_sums_follow_the_formulas(method, kernel, n_features):
    rng = np.random.default_rng(0)
    X = rng.beta(1, 3, (15, n_features)).round(2) + 0.001
    weights = np.append(300.0, rng.integers(1, 9, 14))
    queries = rng.random((200, n_features))
    closer = (-0.5, None) if method == "gamma" else (-0.1, 1.0)
    for bandwidth, bounds in [(0.03, None), (0.2, None), (3.0, closer)]:
        options = {"method": method, "bandwidth": bandwidth, "kernel": kernel, "bounds": bounds}
        expected = naive.density(queries, X, weights, **options)
        got = AsymmetricKDE(**options).fit(X, sample_weight=weights).pdf(queries)
        assert_allclose(got, expected, rtol=1e-9, atol=1e-13 * expected.max())


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", SHAPES)
def test_condensed_rows_keep_the_promise(shape, method):
    rng = np.random.default_rng(1)
    X = SHAPES[shape](rng, (3000, 1))
    for bandwidth, weights in [("auto", None), (0.02, rng.lognormal(size=3000)), (1.0, None)]:
        fast, exact = (
            AsymmetricKDE(
                method=method, bandwidth=bandwidth, bounds=tight_bounds(method, X), binning=binning
            ).fit(X, sample_weight=weights)
            for binning in ("auto", "exact")
        )
        queries = np.vstack([X[:500], queries_around(rng, X, fast.bandwidth_, 300)])
        expected = exact.pdf(queries)
        assert_allclose(fast.pdf(queries), expected, rtol=0, atol=1e-4 * expected.max())


@pytest.mark.parametrize("method", METHODS)
def test_many_rows_follow_the_formulas_and_have_unit_mass(method):
    rng = np.random.default_rng(2)
    rows, x = rng.beta(1, 4, 100_000), np.append(rng.beta(1, 4, 30), [1e-4, 1e-3])
    model = AsymmetricKDE(method=method).fit(rows[:, None])
    sums = naive.kernel_matrix(x, rows, np.ones(len(rows)), method, model.bandwidth_[0]).sum(axis=1)
    got = model.pdf(x[:, None])
    assert_allclose(got, sums * np.median(got / sums), rtol=0, atol=1e-4 * got.max())
    assert running_mass(model, np.linspace(0, 1, 20_001))[-1] == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize(("method", "kernel"), VARIANTS)
def test_every_kernel_is_accurate_and_its_cdf_is_its_integral(method, kernel):
    X = np.random.default_rng(3).beta(2, 3, (2000, 1))
    options = {"method": method, "kernel": kernel, "bandwidth": 0.05}
    options["bounds"] = (0, None) if method == "gamma" else (0, 1)
    fast, exact = (AsymmetricKDE(**options, binning=b).fit(X) for b in ("auto", "exact"))
    edges = np.linspace(0, 3 if method == "gamma" else 1, 10_001)[:, None]
    assert np.abs(fast.pdf(edges) - exact.pdf(edges)).mean() * edges[-1] < 1e-3
    integral = running_mass(exact, edges[:, 0])
    assert integral[-1] == pytest.approx(1, abs=1e-5)
    assert_allclose(fast.cdf(edges[1:]), integral, rtol=0, atol=1e-4)
    shares = np.linspace(0, 1, 1001)
    assert_allclose(fast.cdf(fast.ppf(shares[1:-1])[:, None]), shares[1:-1], rtol=0, atol=1e-12)


@pytest.mark.parametrize("method", PATIL)
@pytest.mark.parametrize("far", [1e4, 1e9, 1e30])
def test_a_far_cluster_keeps_its_mass(method, far):
    X = np.vstack([np.random.default_rng(4).normal(size=(2000, 1)), np.full((100, 1), far)])
    fast, exact = (
        AsymmetricKDE(method=method, bandwidth=0.1, binning=b).fit(X) for b in ("auto", "exact")
    )
    near = running_mass(exact, np.linspace(-8, 8, 10_001))[-1]
    assert near == pytest.approx(2000 / 2100, abs=0.01)
    assert fast.cdf([[far / 2]]) == pytest.approx(near, abs=1e-4)


def test_lone_rows_among_very_many_keep_their_mass():
    X = np.random.default_rng(5).standard_cauchy((200_000, 1))
    model = AsymmetricKDE(bandwidth=0.002).fit(X)
    integral = running_mass(model, np.linspace(-1, 1, 10_001))[-1]
    assert np.diff(model.cdf([[-1], [1]])) == pytest.approx(integral, abs=2e-5)


def test_the_mass_of_a_product_is_exact_for_many_rows():
    """Beside a constant feature, whose kernel is the plain one, the other keeps its density."""
    X = np.random.default_rng(6).exponential(size=(20_000, 1))
    model = AsymmetricKDE(bandwidth=[0.01, 1], binning="exact").fit(np.c_[X, 0 * X])
    line = AsymmetricKDE(bandwidth=0.01, binning="exact").fit(X)
    constant = AsymmetricKDE(bandwidth=1).fit(0 * X).pdf([[0]])
    assert_allclose(model.pdf(np.c_[X, 0 * X][:20]), line.pdf(X[:20]) * constant, rtol=1e-9)
    rows = np.sort(X[:, 0])
    ladder = np.geomspace(1e-7, 0.2, 40)  # the outermost rows' kernels have one narrow side
    ladders = np.append(np.subtract.outer(rows[:50], ladder), np.add.outer(rows[-1000:], ladder))
    edges = np.unique(np.r_[rows, ladders, np.linspace(0, 20, 10_000)])
    assert running_mass(line, edges)[-1] == pytest.approx(1, abs=1e-9)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("n_features", [1, 2])
@pytest.mark.parametrize(("shift", "scale"), [(1.7e9, 64.0), (0, 1e-12), (0, 1e12), (-5.0, 1.0)])
def test_units_do_not_matter(method, n_features, shift, scale):
    X = np.round(np.random.default_rng(7).beta(2, 3, (1500, n_features)) * 2**20) / 2**20

    def scores(shift, scale):
        bounds = {"gamma": (shift, None), "beta": (shift, shift + scale)}.get(method)
        model = AsymmetricKDE(method=method, bounds=bounds).fit(shift + scale * X)
        return model.score_samples(shift + scale * X[:100]) + n_features * np.log(scale)

    assert_allclose(scores(shift, scale), scores(0.0, 1.0), rtol=0, atol=1e-4)


@pytest.mark.parametrize("method", [*PATIL, "gamma"])
@pytest.mark.parametrize("n_features", [1, 2])
def test_log_densities_are_finite_and_right_far_out(method, n_features):
    X = np.random.default_rng(8).exponential(size=(3000, n_features))
    queries = np.geomspace(12, 1e300, 50)[:, None] * np.ones(n_features)
    fast, exact = (
        AsymmetricKDE(method=method, bandwidth=0.1, binning=binning).fit(X).score_samples(queries)
        for binning in ("auto", "exact")
    )
    assert np.isfinite(fast).all()
    assert_allclose(fast, exact, rtol=1e-2)


@pytest.mark.parametrize("method", PATIL)
def test_tails_follow_the_formula(method):
    x = np.array([-50.0, -4.0, 0.0, 3.0, 5.0, 1e3])
    got = AsymmetricKDE(method=method, bandwidth=0.1).fit(Z).score_samples(x[:, None])
    radii = naive.patil_radii(x, Z[:, 0], np.ones(len(Z)), method, 0.1)
    expected = np.logaddexp.reduce(-(radii**2) / 2, axis=1)
    assert_allclose(got - got[2], expected - expected[2], rtol=1e-9)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("n_rows", [1, 200, 3000])
@pytest.mark.parametrize("bandwidth", [1e-200, 1e-12, 1e12, 1e200])
def test_extreme_bandwidths_give_a_distribution(method, n_rows, bandwidth):
    X = np.random.default_rng(9).random((n_rows, 1))
    model = AsymmetricKDE(method=method, bandwidth=bandwidth).fit(X)
    assert np.isfinite(model.score_samples(np.vstack([X, [[0], [0.5], [1]]]))).all()
    if bandwidth < 1 < n_rows:
        assert model.cdf([[0.5]]) == pytest.approx((X < 0.5).mean(), abs=1e-4)
    assert np.isfinite(model.sample(10, random_state=0)).all()


@pytest.mark.parametrize(
    ("method", "bounds", "side"),
    [("gamma", (2, None), 1), ("gamma", (None, 2), -1), ("beta", (-1, 2), -1)],
)
@pytest.mark.parametrize("n_rows", [100, 5000])
def test_rows_on_a_bound_keep_their_share(method, bounds, side, n_rows):
    distances = np.random.default_rng(10).uniform(1, 3, n_rows)
    distances[: n_rows * 3 // 10] = 0
    model = AsymmetricKDE(method=method, bandwidth=0.01, bounds=bounds)
    model.fit(2 + side * distances[:, None])
    near_bound = np.sort(2 + side * np.linspace(0, 0.3, 1001))
    assert running_mass(model, near_bound)[-1] == pytest.approx(0.3, abs=1e-5)
    assert model.pdf([[2]]) >= model.pdf(near_bound[:, None]).max() * (1 - 1e-9)
    assert_array_equal(model.pdf([[2 - side * 1e-9]]), 0)


@pytest.mark.parametrize(
    ("method", "kernel"), [(method, "gaussian") for method in METHODS] + [("continuous", "linear")]
)
def test_draws_follow_the_density(method, kernel):
    X = np.random.default_rng(11).beta(1, 3, (30, 2)).round(1)
    bounds = (0, None) if method == "gamma" else (0, 1)
    model = AsymmetricKDE(method=method, kernel=kernel, bandwidth=0.1, bounds=bounds)
    draws = model.fit(X[:, :1]).sample(20_000, random_state=0)
    assert stats.kstest(model.cdf(draws), "uniform").pvalue > 1e-3
    draws = model.fit(X).sample(20_000, random_state=0)
    edges = np.linspace(0, 2.5 if method == "gamma" else 1, 401)
    centres = (edges[1] / 2, edges[-1] - edges[1] / 2)
    masses = model.evaluate_grid(400, centres)[1] * edges[1] ** 2
    assert masses.sum() == pytest.approx(1, abs=1e-3)
    excess = np.histogram2d(*draws.T, edges)[0] / len(draws) - masses
    assert np.abs(excess.cumsum(axis=0).cumsum(axis=1)).max() < 0.015


@pytest.mark.parametrize("law", [stats.expon(), stats.uniform(), stats.norm()])
@pytest.mark.parametrize("method", PATIL)
def test_auto_beats_silverman(method, law):
    x = np.linspace(-5, 10, 3001)
    samples = law.rvs((10, 1000, 1), random_state=12)

    def error(bandwidth):
        model = AsymmetricKDE(method=method, bandwidth=bandwidth)
        return np.mean([np.abs(model.fit(X).pdf(x[:, None]) - law.pdf(x)) for X in samples])

    assert error("auto") < 0.85 * error("silverman")


def test_quantile_spacing_follows_its_formula():
    rows = np.sort(np.random.default_rng(13).lognormal(size=300))
    low, high = np.clip(np.arange(300) + np.array([[-17], [17]]), 0, 299)
    scores = stats.norm.ppf((np.arange(300) + 0.5) / 300)
    slope = np.quantile((rows[high] - rows[low]) / (scores[high] - scores[low]), 0.3)
    model = AsymmetricKDE(bandwidth="quantile_spacing").fit(rows[:, None])
    assert_allclose(model.bandwidth_, 1.06 * min(rows.std(ddof=1), slope) * 300**-0.2)


@pytest.mark.parametrize(
    ("method", "kernel"), [(method, "gaussian") for method in METHODS] + [("stepwise", "biweight")]
)
@pytest.mark.parametrize("shape", ["lognormal", "ties", "huge sentinel", "timestamps"])
def test_a_large_product_keeps_the_promise(shape, method, kernel):
    rng = np.random.default_rng(14)
    X, weights = SHAPES[shape](rng, (10_001, 2)), rng.lognormal(size=10_001)
    fast, exact = (
        AsymmetricKDE(
            method=method, kernel=kernel, bandwidth=0.1, bounds=tight_bounds(method, X), binning=b
        ).fit(X, sample_weight=weights)
        for b in ("auto", "exact")
    )
    queries = np.vstack([X[:50], queries_around(rng, X, fast.bandwidth_)])
    got, expected = fast.score_samples(queries), exact.score_samples(queries)
    assert_allclose(got, expected, rtol=1e-4, atol=2e-4)
    assert_array_equal(got[::9], [fast.score_samples([query])[0] for query in queries[::9]])


@pytest.mark.parametrize(("method", "kernel"), VARIANTS[::3] + VARIANTS[-1:])
def test_skipping_far_leaves_changes_no_product(method, kernel):
    rng = np.random.default_rng(15)
    X, queries = rng.beta(1, 3, (3000, 3)), rng.beta(1, 3, (60, 3))
    terms = 1.0
    for x, rows in zip(queries.T, X.T, strict=True):
        terms = terms * naive.kernel_matrix(x, rows, np.ones(3000), method, 0.03, kernel)
    got = AsymmetricKDE(method=method, kernel=kernel, bandwidth=0.03).fit(X).pdf(queries)
    sums = terms.sum(axis=1)
    assert_allclose(got, sums * got.max() / sums.max(), rtol=1e-9, atol=1e-13 * got.max())
