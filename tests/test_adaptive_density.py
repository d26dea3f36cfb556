"""`BinnedKDE(bandwidth="adaptive")`: against its plain twin, as a whole density, and its error."""

import pickle
import tracemalloc
from dataclasses import replace
from functools import cache

import naive_adaptive
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from references import load
from scipy import stats
from scipy.integrate import trapezoid
from sklearn.utils.estimator_checks import parametrize_with_checks

from kernsmooth import BinnedKDE, least_squares_score
from kernsmooth._core.density.adaptive.separable import node_moments
from kernsmooth._core.engine.accuracy import Scheme
from kernsmooth._core.engine.nodes import NodeSums
from kernsmooth._core.engine.summary import summarise
from kernsmooth._core.kernels import KERNELS
from kernsmooth._core.sample import weighted_sample


def adaptive(**options):
    return BinnedKDE(bandwidth="adaptive", **options)


def seeded(seed=0):
    return np.random.default_rng(seed)


def student(n_features, correlation=0.6):
    shape = correlation + (1 - correlation) * np.eye(n_features)
    return stats.multivariate_t(np.zeros(n_features), shape, df=4, seed=1)


def peaked(rng, n, d):
    return rng.normal(size=(n, d)) * np.where(rng.random((n, 1)) < 0.4, 0.3, 1.0)


def hours(rng, n):
    return (23 + rng.standard_t(3, (n, 1))) % 24


def n_modes(values):
    return np.count_nonzero(np.diff(np.sign(np.diff(values))) < 0)


CASES = {
    "few rows": (lambda rng: rng.gamma(2, size=(60, 1)), {}),
    "skewed": (lambda rng: rng.lognormal(0, 0.7, (4000, 1)), {}),
    "stored as nodes": (lambda rng: rng.beta(5, 9, (33_000, 1)), {}),
    "lower bound": (lambda rng: rng.exponential(size=(3000, 1)), {"bounds": [(0, None)]}),
    "upper bound": (lambda rng: 2 - rng.gamma(2, size=(3000, 1)), {"bounds": [(None, 2)]}),
    "two bounds": (lambda rng: 1 + rng.beta(1, 3, (2000, 1)), {"bounds": [(1, 2)]}),
    "period": (lambda rng: hours(rng, 2000), {"period": [24]}),
    "plane": (lambda rng: peaked(rng, 3000, 2) @ [[1, 30], [0, 50]], {}),
    "cylinder": (
        lambda rng: np.hstack([hours(rng, 1500), rng.exponential(size=(1500, 1))]),
        {"period": [24, None], "bounds": [(None, None), (0, None)]},
    ),
    "space": (lambda rng: rng.logistic(size=(1100, 3)) @ np.triu(np.ones((3, 3))), {}),
}
LINES = list(CASES)[:7]


@cache
def fitted(name):
    draw, options = CASES[name]
    X = draw(seeded())
    return X, adaptive(**options).fit(X)


@cache
def twin(name):
    X, options = fitted(name)[0], CASES[name][1]
    return naive_adaptive.AdaptiveDensity(X, BinnedKDE(**options).fit(X).bandwidth_, **options)


def integral(axes, values):
    for axis in axes[::-1]:
        values = trapezoid(values, axis)
    return values


@pytest.mark.parametrize("name", CASES)
def test_matches_the_plain_twin(name):
    X, model = fitted(name)
    queries = np.vstack([X[:30], X.min(axis=0), X.max(axis=0)])
    expected, exact = twin(name).pdf(queries), adaptive(binning="exact", **CASES[name][1]).fit(X)
    assert_allclose(exact.pdf(queries), expected, rtol=5e-4)
    blur = (0, 1e-3, 1e-2)[X.shape[1] - 1] * expected.max()
    assert_allclose(model.pdf(queries), expected, rtol=5e-3, atol=blur)


@pytest.mark.parametrize("name", ["few rows", "lower bound", "two bounds", "period", "cylinder"])
def test_leaving_out_fits_each_window_without_the_row(name):
    X, model = fitted(name)
    rows = [0, X[:, -1].argmin(), X[:, -1].argmax()]
    expected = [twin(name).pdf(X[[row]], without=row)[0] for row in rows]
    assert_allclose(np.exp(model.loo_score_samples(X[rows])), expected, rtol=0.03)


@pytest.mark.parametrize("n_features", [1, 2, 6])
def test_left_out_rows_score_as_new_rows_do(n_features):
    X, new = (
        student(n_features).rvs(12_000).reshape(12_000, -1)[rows] for rows in np.s_[:2000, 2000:]
    )
    model = adaptive().fit(X)
    threshold = np.quantile(model.loo_score_samples(X), 0.05)
    assert np.mean(model.score_samples(new) < threshold) == pytest.approx(0.05, abs=0.015)


@pytest.mark.parametrize("name", CASES)
def test_has_unit_mass(name):
    X, model = fitted(name)
    if X.shape[1] == 1:
        axes = (np.linspace(*model.ppf([1e-7, 1 - 1e-7]), 100_001),)
        assert integral(axes, model.pdf(axes[0][:, None])) == pytest.approx(1, abs=1e-5)
    else:
        assert integral(*model.evaluate_grid(160 if X.shape[1] == 2 else 48)) == pytest.approx(
            1, abs=5e-3
        )


@pytest.mark.parametrize("name", LINES)
def test_distribution_function_and_draws(name):
    model, shares = fitted(name)[1], np.array([1e-6, 0.01, 0.3, 0.9, 1 - 1e-6])
    assert_allclose(model.cdf(model.ppf(shares)[:, None]), shares, rtol=1e-6)
    grid = np.linspace(*model.ppf([0.01, 0.9]), 20_001)
    assert trapezoid(model.pdf(grid[:, None]), grid) == pytest.approx(0.89, abs=1e-6)
    assert stats.kstest(model.cdf(model.sample(50_000, 0)), "uniform").statistic < 0.008


@pytest.mark.parametrize("name", ["plane", "cylinder"])
def test_draws_and_thresholds_in_the_plane(name):
    model = fitted(name)[1]
    axes, values = model.evaluate_grid(300)
    draws, level = model.sample(50_000, 0), model.density_threshold(0.8)
    assert integral(axes, values * (values > level)) == pytest.approx(0.8, abs=0.01)
    roughness = integral(axes, values**2)
    assert model.pdf(draws).mean() == pytest.approx(roughness, rel=0.015)
    score = 2 * model.pdf(draws[:9]).mean() - roughness
    assert least_squares_score(model, draws[:9]) == pytest.approx(score, abs=0.01 * roughness)


@pytest.mark.parametrize("name", [*CASES, "five features"])
def test_gradient(name):
    X, model = fitted(name) if name in CASES else (X := student(5).rvs(300), adaptive().fit(X))
    queries, steps = X[:20], np.diag(1e-6 * model.bandwidth_)
    slopes = [(model.pdf(queries + s) - model.pdf(queries - s)) / (2 * s.sum()) for s in steps]
    assert_allclose(model.gradient(queries).T, slopes, atol=1e-5 * np.abs(slopes).max())


@pytest.mark.parametrize("n_features", [1, 2, 5])
def test_far_rows_have_finite_and_moderate_scores(n_features):
    model = adaptive().fit(seeded().normal(size=(500, n_features)))
    far = np.outer([10, 1e3, 1e30, 1e308], np.eye(n_features)[0])
    scores = model.score_samples(far) - model.score_samples(far[:1] * 0)
    assert np.isfinite(scores).all() and (np.diff(scores) < 0).all()
    assert scores[1] > -40
    assert np.isfinite(model.gradient(far)).all() and np.isfinite(model.local_bandwidth(far)).all()


def test_bounds_and_periods():
    model = fitted("two bounds")[1]
    assert_array_equal(model.pdf([[0.99], [2.01]]), 0)
    edge = adaptive(bounds=(0, None)).fit(seeded().exponential(size=(30_000, 1)))
    assert edge.pdf([[0]]) == pytest.approx(1, rel=0.07)
    assert_array_equal(model.ppf([0, 1]), [1, 2])
    flat = adaptive(bounds="data").fit(seeded().random((5000, 1)))
    assert_allclose(flat.evaluate_grid()[1], 1, atol=0.05)
    clock = fitted("period")[1]
    assert_allclose(clock.pdf([[0], [24 - 1e-9], [-48]]), clock.pdf([[0]])[0], rtol=1e-6)


@pytest.mark.parametrize("n_features", [1, 2, 5])
@pytest.mark.parametrize(("scale", "shift"), [(1e-60, 0), (1e12, 0), (7, 1.7e9)])
def test_follows_the_units(n_features, scale, shift):
    X, scales = (
        seeded().lognormal(size=(900, n_features)),
        scale * 3.0 ** np.arange(n_features),
    )
    model, moved = adaptive().fit(X), adaptive().fit(X * scales + shift)
    found = moved.score_samples(X * scales + shift) + np.log(scales).sum()
    assert_allclose(found, model.score_samples(X), atol=5e-3)
    assert_allclose(moved.bandwidth_, model.bandwidth_ * scales, rtol=5e-3)


def test_widths_follow_the_data():
    X, model = fitted("skewed")
    narrow, wide = model.local_bandwidth([[0.3], [6]])[:, 0]
    assert wide > 5 * narrow
    assert_allclose(model.bandwidth_, np.median(model.local_bandwidth(X)), rtol=1e-2)
    assert_allclose(model.bandwidth_matrix_, [model.bandwidth_**2])
    assert_array_equal(
        BinnedKDE(bandwidth=[1, 2]).fit([[0, 0]]).local_bandwidth([[3, 4]] * 3), [[1, 2]] * 3
    )


@pytest.mark.parametrize("name", ["skewed", "cylinder"])
def test_adjustment_scales_the_widths(name):
    (X, model), likelihoods = fitted(name), []
    for adjust in (0.3, 0.7, 1.0, 1.5, 4.0):
        adjusted = adaptive(bandwidth_adjust=adjust, **CASES[name][1]).fit(X)
        assert_allclose(adjusted.bandwidth_, adjust * model.bandwidth_, rtol=1e-6)
        assert integral(*adjusted.evaluate_grid()) == pytest.approx(1, abs=5e-3)
        likelihoods.append(adjusted.score(X))
    assert (np.diff(likelihoods) < 0).all()


@pytest.mark.parametrize("n_features", [1, 2, 5])
def test_weights(n_features):
    rng = seeded()
    X, counts = rng.lognormal(size=(400, n_features)), rng.integers(0, 4, 400)
    repeated = adaptive().fit(X.repeat(counts, axis=0)).score_samples(X)
    assert_allclose(adaptive().fit(X, sample_weight=counts).score_samples(X), repeated, atol=1e-6)
    plain = adaptive().fit(X).score_samples(X)
    even = adaptive().fit(X, sample_weight=np.full(400, 1e-9))
    assert_allclose(even.score_samples(X), plain, atol=1e-6)
    assert np.abs(adaptive().fit(np.tile(X, (5, 1))).score_samples(X) - plain).mean() < 0.05


@pytest.mark.parametrize("n_features", [1, 2, 3])
def test_copies_and_fine_rounding_change_nothing(n_features):
    X = seeded(8).lognormal(0, 1.2, (700, n_features))
    plain = adaptive().fit(X).score_samples(X)
    for same in (X.repeat(3, axis=0), X.round(4)):
        assert_allclose(adaptive().fit(same).score_samples(X), plain, atol=0.05)


def test_rounding_leaves_no_comb():
    model = adaptive().fit(load("flights", "arr_delay"))
    heights = model.pdf(np.arange(-40, 40, 0.1)[:, None])
    assert n_modes(heights) == 1
    ages = adaptive().fit(seeded().gamma(9, 4, (50_000, 1)).round())
    assert n_modes(ages.pdf(np.arange(15, 70, 0.1)[:, None])) == 1
    eruptions = adaptive().fit(load("faithful", "eruptions"))
    assert n_modes(eruptions.pdf(np.arange(1.5, 5.2, 0.002)[:, None])) == 2


def test_atoms_and_levels():
    rng = seeded()
    zeros = adaptive().fit(np.r_[np.zeros(4000), rng.uniform(0, 5, 1000)][:, None])
    assert zeros.pdf([[2.5]]) == pytest.approx(0.04, rel=0.2)
    assert np.diff(zeros.cdf([[-1], [1]])) == pytest.approx(0.84, abs=0.02)
    groups = rng.integers(2, size=5000)
    draws = adaptive().fit(np.c_[groups, 5 * groups + rng.normal(size=5000)]).sample(20_000, 0)
    assert np.mean(np.abs(draws[:, 0] - draws[:, 0].round().clip(0, 1)) > 0.45) < 0.01
    assert draws[draws[:, 0] < 0.5, 1].std() == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("far", [-9999, 1e9, 1e30])
@pytest.mark.parametrize("n", [2000, 50_000])
def test_a_far_sentinel_spoils_nothing(far, n):
    X = seeded().normal(size=(n, 1))
    X[: n // 20] = far
    model = adaptive().fit(X)
    assert model.pdf([[0]]) == pytest.approx(0.95 * stats.norm.pdf(0), rel=0.05)
    assert np.diff(model.cdf([[-10], [10]])) == pytest.approx(0.95, abs=8 / n)


@pytest.mark.parametrize("X", [[[3.0]], [[3.0]] * 50, [[3.0, 0], [3, 1], [3, 5]], [[1.0] * 5] * 2])
def test_constant_features(X):
    with pytest.warns(UserWarning, match="No bandwidth can be selected"):
        model = adaptive().fit(X)
    assert model.bandwidth_[0] == pytest.approx(1)
    assert np.subtract(*np.quantile(model.sample(4000, 0)[:, 0], [0.75, 0.25])) == pytest.approx(
        1.6, abs=0.4
    )


def test_streams_dask_and_pickles():
    array = pytest.importorskip("dask.array")
    X = seeded().lognormal(size=(100_000, 1))
    model, stream, queries = adaptive().fit(X), adaptive(), np.geomspace(0.1, 10, 50)[:, None]
    for batch in np.split(X, 10):
        stream.partial_fit(batch)
    halves = adaptive().fit(X[:50_000]).merge(adaptive().fit(X[50_000:]))
    for other in (stream, halves, adaptive().fit(array.from_array(X, chunks=30_000))):
        assert_allclose(other.pdf(queries), model.pdf(queries), rtol=0.02)
    assert_array_equal(pickle.loads(pickle.dumps(model)).pdf(queries), model.pdf(queries))
    assert_array_equal(model.pdf(queries[::7]), model.pdf(queries)[::7])


@pytest.mark.parametrize(
    "options",
    [
        {"kernel": "epanechnikov"},
        {"binning": "linear"},
        {"bins_per_bandwidth": 4},
        {"correction": None},
        {"whiten": True},
        {"boundary": "linear", "bounds": (0, 9)},
    ],
)
def test_options_for_a_fixed_bandwidth_are_refused(options):
    with pytest.raises(ValueError, match=f"{next(iter(options))}=.*only to a fixed bandwidth"):
        adaptive(**options).fit([[1], [2], [4]])


@pytest.mark.filterwarnings("ignore:No bandwidth can be selected")
@parametrize_with_checks([adaptive()])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("sigma", [1, 2, 3])
def test_wide_ranges(sigma):
    truth = stats.lognorm(sigma)
    places = truth.ppf(np.linspace(0.1, 0.99, 90))
    models = (adaptive().fit(truth.rvs((3000, 1), random_state=seed)) for seed in range(5))
    factors = [
        np.exp(np.abs(m.score_samples(places[:, None]) - truth.logpdf(places)).max())
        for m in models
    ]
    assert np.median(factors) < 1.6


def test_claims_score_nearly_as_the_truth_does():
    truth = stats.pareto(1.3)
    X, new = np.split(truth.rvs((22_000, 1), random_state=0), [2000])
    assert truth.logpdf(new).mean() - adaptive().fit(X).score_samples(new).mean() < 0.03


@pytest.mark.parametrize(("n_features", "most"), [(2, 0.01), (3, 0.02)])
def test_divergence_from_heavy_tails(n_features, most):
    truth = student(n_features)
    X, new = truth.rvs(10_000), truth.rvs(10_000)
    assert np.mean(truth.logpdf(new) - adaptive().fit(X).score_samples(new)) < most


@pytest.mark.parametrize("n_features", [4, 10])
def test_many_features_beat_a_fixed_bandwidth(n_features):
    X, new = np.split(student(n_features).rvs(4000), 2)
    model = adaptive().fit(X)
    assert model.score(new) > BinnedKDE().fit(X).score(new) + 0.3 * len(new)
    draws = model.sample(4000, 0)  # the mean of any density over this one, at draws, is its mass
    narrow = stats.multivariate_normal(cov=0.7 * student(n_features).shape)
    assert np.exp(narrow.logpdf(draws) - model.score_samples(draws)).mean() == pytest.approx(
        1, abs=0.2
    )


def test_sentinels_in_many_features_need_only_one_tail():
    X = seeded().normal(size=(500, 12))
    X[seeded(1).random(X.shape) < 0.2] = -9999
    model = adaptive().fit(X)
    assert np.isfinite(model.score_samples(X)).all()
    assert len(model._model._tails) == 1  # one for each pattern of sentinels would slow every query


def test_many_features_keep_levels_apart():
    rng = seeded()
    groups = rng.integers(3, size=3000)
    X, new = np.split(np.c_[np.eye(3)[groups], rng.standard_t(3, (3000, 3)) + np.c_[groups]], 2)
    model = adaptive().fit(X)
    assert model.local_bandwidth(new)[:, :3].max() < 0.2
    assert model.score(new) > BinnedKDE().fit(X).score(new)


def test_many_rungs_take_little_memory():
    X = seeded().normal(size=(3000, 3))
    X[:150, 0] = -99
    X[150:300] = 1e30
    model = adaptive().fit(X)
    adaptive().fit(X[300:]).pdf(X[:1])  # compiling takes memory too
    tracemalloc.start()
    model.pdf(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 96 * 2**20


def test_values_near_the_end_of_float64_are_refused():
    model = adaptive().fit([[0], [1], [3], [4]])
    before = model.pdf([[2]])
    for fit in (model.fit, model.partial_fit):
        with pytest.raises(ValueError, match="adaptive windows cannot span"):
            fit([[0], [1], [-1e299]])
    assert model.pdf([[2]]) == before


@pytest.mark.parametrize(("n_features", "far"), [(1, 1e30), (2, 1e9), (3, -9999), (3, 1e30)])
def test_far_groups_keep_their_mass_and_leave_the_rest_alone(n_features, far):
    bulk = seeded().normal(size=(2850, n_features))
    model = adaptive().fit(np.vstack([bulk, np.full((150, n_features), far)]))
    draws, queries = model.sample(100_000, 0), np.outer([0, 1, 7], np.ones(n_features))
    assert np.mean(np.abs(draws).max(axis=1) < 10) == pytest.approx(0.95, abs=2e-3)
    is_far = np.isclose(draws, far, rtol=1e-10, atol=10).all(axis=1)
    assert is_far.mean() == pytest.approx(0.05, abs=2e-3)
    ratios = model.pdf(queries) / adaptive().fit(bulk).pdf(queries)
    assert_allclose(ratios[:2], 0.95, rtol=0.05)
    assert 0.5 < ratios[2] < 2  # beyond the bulk's rows, it keeps its own tail


def test_every_method_serves_each_far_group():
    X = seeded().normal(size=(2000, 1))
    X[::2] = 1e7 + 3 * X[::2]
    model, queries = adaptive().fit(X), np.array([[1e7 + 3], [-1], [1e7 - 3], [1]])
    heights = stats.norm.pdf(1) / np.array([6, 2, 6, 2])
    assert_allclose(model.pdf(queries), heights, rtol=0.1)
    assert_allclose(model.gradient(queries)[:, 0], heights / [-3, 1, 3, -1], rtol=0.25)
    assert_allclose(model.cdf(queries), [0.921, 0.079, 0.579, 0.421], atol=0.02)
    assert_allclose(model.ppf(model.cdf(queries)), queries[:, 0], atol=1e-4)
    assert 0 < model.score(X) - model.loo_score_samples(X).sum() < 20
    assert model.local_bandwidth(queries).max() < 50


@pytest.mark.parametrize("bounds", [(-1e12, 1e12), (-1e30, None)])
def test_remote_bounds_change_nothing(bounds):
    X = fitted("skewed")[0]
    assert_allclose(adaptive(bounds=bounds).fit(X).pdf(X), fitted("skewed")[1].pdf(X), rtol=1e-3)


def test_binned_windows_in_a_box_match_exact_ones():
    X = seeded().beta(2, 4, (6000, 3)) * [1, 24, 1]
    options = {"bounds": [(0, 1), (None, None), (0, None)], "period": [None, 24, None]}
    expected = adaptive(binning="exact", **options).fit(X).pdf(X[:300])
    assert_allclose(adaptive(**options).fit(X).pdf(X[:300]), expected, atol=0.01 * expected.max())


@pytest.mark.parametrize("n_features", [4, 7])
def test_many_features_match_their_plain_twin(n_features):
    X, queries = np.split(student(n_features).rvs(280) * 3.0 ** np.arange(n_features), [250])
    model = adaptive().fit(X)
    plain = naive_adaptive.NeighbourDensity(X, BinnedKDE().fit(X).bandwidth_)
    assert_allclose(model.local_bandwidth(X), plain.widths, rtol=1e-9)
    assert_allclose(model.pdf(queries), plain.pdf(queries), rtol=1e-7)
    expected = [plain.pdf(X[[row]], without=row)[0] for row in range(10)]
    assert_allclose(np.exp(model.loo_score_samples(X[:10])), expected, rtol=1e-6)


def test_separable_sums_of_nodes_match_those_of_the_rows():
    X, bandwidth = seeded().normal(size=(20_000, 3)), np.array([0.7, 1.0, 1.3])
    scheme = Scheme(KERNELS["gaussian"])
    lattice = replace(scheme.lattice(bandwidth), crowd=0)
    nodes = NodeSums(summarise(weighted_sample(X), lattice).grid, scheme, bandwidth)
    centres = seeded(1).integers(-3, 4, (40, 3)) * 0.9
    u = np.dstack([np.ones((40, len(X))), (X - centres[:, None]) / bandwidth])
    kernels = np.exp((1 - (u**2).sum(axis=2)) / 2)
    expected = (u.transpose(0, 2, 1) * kernels[:, None] @ u)[:, *np.triu_indices(4)].T
    found = node_moments(nodes, centres, 1e-6)
    assert_allclose(found / expected[0], expected / expected[0], atol=2e-3)
