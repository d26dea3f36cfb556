import naive
import naive_regression_selectors as twin
import numpy as np
import pytest
import references
import samples
from numpy.testing import assert_allclose

from kernsmooth import BinnedLocalLinearRegressor
from kernsmooth._core.selectors.regression import wild as wild_responses

VALIDATED = ["least_squares_cv", "gcv", "aicc"]
SELECTORS = ["auto", "direct_plugin", *VALIDATED]
every_selector = pytest.mark.parametrize("name", SELECTORS)
allow_narrowest = pytest.mark.filterwarnings("ignore:Cross-validation chose the narrowest")


@pytest.fixture
def rng():
    return np.random.default_rng(7)


def wave(X):
    return np.sin(6 * X[:, 0])


def noisy_wave(rng, n_rows, n_features=1):
    X = rng.random((n_rows, n_features))
    return X, wave(X) + 0.3 * rng.normal(size=n_rows)


def selected(name, X, y, weights=None, **options):
    return BinnedLocalLinearRegressor(bandwidth=name, **options).fit(X, y, weights).bandwidth_


def excess_error(name, X, y, truth, **options):
    """The squared error at some rows, over the least at any multiple of the selected bandwidth."""
    bandwidth, rows = selected(name, X, y, **options), slice(None, None, len(X) // 500 + 1)
    models = (
        BinnedLocalLinearRegressor(bandwidth=bandwidth * factor, **options).fit(X, y)
        for factor in (1, 0.3, 0.6, 0.8, 1.25, 1.7, 3)
    )
    errors = [np.mean((model.predict(X[rows]) - truth[rows]) ** 2) for model in models]
    return errors[0] / min(errors)


@references.for_entries("dpill")
def test_plugin_is_near_dpill_on_real_data(entry, data):
    assert_allclose(selected("direct_plugin", data[:, :1], data[:, 1]), entry["value"], rtol=0.15)


@pytest.mark.parametrize("n_rows", [60, 250, 600])
def test_plugin_follows_the_paper(rng, n_rows):
    X, y = noisy_wave(rng, n_rows)
    assert_allclose(selected("direct_plugin", X, y), twin.direct_plugin(X[:, 0], y), rtol=0.02)


@pytest.mark.parametrize("name", VALIDATED)
@pytest.mark.parametrize(
    ("n_features", "degree", "kernel"),
    [(1, 0, "gaussian"), (1, 1, "gaussian"), (1, 3, "exponential"), (2, 1, "biweight")],
)
def test_scores_match_the_smoother_matrix(rng, name, n_features, degree, kernel):
    X, y = noisy_wave(rng, 150, n_features)
    model = BinnedLocalLinearRegressor(bandwidth=name, degree=degree, kernel=kernel).fit(X, y)
    candidates, scores = model.cv_results_["bandwidth"], model.cv_results_["score"]
    assert candidates.shape == (len(scores), n_features)
    assert (np.diff(candidates[:, 0]) >= 0).all()
    assert_allclose(candidates[scores.argmax()], model.bandwidth_)
    expected = [
        twin.score(name, X, y, h, degree, kernel) for h in (model.bandwidth_, candidates[-1])
    ]
    assert_allclose([scores.max(), scores[-1]], expected, rtol=1e-3)
    for factor in (0.8, 1.25):
        assert twin.score(name, X, y, model.bandwidth_ * factor, degree, kernel) < scores.max()


def test_leaving_out_an_isolated_row_matches_a_refit(rng):
    X, y = noisy_wave(rng, 40)
    X[0] = 1.25
    model = BinnedLocalLinearRegressor(bandwidth="least_squares_cv").fit(X, y)
    refit = BinnedLocalLinearRegressor(bandwidth=model.bandwidth_)
    left_out = [
        refit.fit(np.delete(X, i, 0), np.delete(y, i)).predict(X[[i]])[0] for i in range(40)
    ]
    assert_allclose(-model.cv_results_["score"].max(), np.mean((y - left_out) ** 2), rtol=0.05)


def test_only_cross_validation_has_results(rng):
    assert not hasattr(BinnedLocalLinearRegressor().fit(*noisy_wave(rng, 50)), "cv_results_")


def test_auto_is_near_the_best_bandwidth_with_skewed_design_and_uneven_noise(rng):
    ratios = []
    for frequency in np.linspace(5, 30, 12):
        X = rng.beta(2, 5, (2000, 1))
        truth = np.sin(frequency * X[:, 0])
        y = truth + (0.1 + 0.6 * X[:, 0]) * rng.normal(size=len(X))
        ratios.append(excess_error("auto", X, y, truth))
    assert np.mean(ratios) < 1.1  # of each sample's own best, which no fixed bandwidth reaches


@every_selector
@pytest.mark.parametrize("shape", ["cauchy", "lognormal", "sentinel", "huge sentinel", "clusters"])
def test_outliers_and_gaps(rng, name, shape):
    X = samples.SHAPES[shape](rng, (3000, 1))
    truth = np.sin(3 * (X[:, 0] - 1e9 * (X[:, 0] > 5e8)).clip(-5, 5))
    assert excess_error(name, X, truth + 0.3 * rng.normal(size=len(X)), truth) < 1.4


@pytest.mark.parametrize("name", ["auto", "gcv"])
@pytest.mark.parametrize(("n_rows", "frequency"), [(3000, 200), (60_000, 5000)])
def test_fine_detail_beside_a_trend_is_found(rng, name, n_rows, frequency):
    X, y = noisy_wave(rng, n_rows)
    detail = 0.5 * np.sin(frequency * X[:, 0])
    assert excess_error(name, X, y + detail, wave(X) + detail) < 1.15


@pytest.mark.parametrize("name", ["auto", "direct_plugin", "aicc"])
@pytest.mark.parametrize(("kernel", "degree"), [*zip(naive.KERNELS, [0, 1, 2, 3] * 2, strict=True)])
def test_every_kernel_and_degree(rng, name, kernel, degree):
    X = rng.random((2000, 1))
    truth = np.sin(20 * X[:, 0])
    y = truth + 0.3 * rng.normal(size=len(X))
    assert excess_error(name, X, y, truth, kernel=kernel, degree=degree) < 1.3


@every_selector
def test_a_period_has_no_edge(rng, name):
    X = 24 * rng.random((2000, 1))
    y = np.sin(X[:, 0] * np.pi / 6) + 0.3 * rng.normal(size=len(X))
    turned = selected(name, X + 7 - 48 * (X > 12), y, period=24)
    assert_allclose(turned, selected(name, X, y, period=24), rtol=0.1 if "plugin" in name else 0.02)


@pytest.mark.parametrize("name", ["auto", *VALIDATED])
@pytest.mark.parametrize(("n_rows", "n_features"), [(1000, 2), (3000, 3), (600, 8)])
def test_useless_features_are_smoothed_away(rng, name, n_rows, n_features):
    bandwidth = selected(name, *noisy_wave(rng, n_rows, n_features))
    assert bandwidth[0] < 0.1 and bandwidth[1:].min() > 0.25


@pytest.mark.parametrize(("n_rows", "n_features"), [(1500, 4), (5000, 8), (1000, 30)])
def test_auto_finds_an_interaction_among_many_features(rng, n_rows, n_features):
    X, queries = np.split(rng.random((n_rows + 300, n_features)), [n_rows])
    truth, expected = (np.sin(6 * Z[:, 0]) * np.cos(5 * Z[:, 1]) for Z in (X, queries))
    model = BinnedLocalLinearRegressor().fit(X, truth + 0.1 * rng.normal(size=n_rows))
    assert model.score(queries, expected) > 0.8


@every_selector
@pytest.mark.parametrize(("n_rows", "n_features"), [(80, 1), (20_000, 1), (700, 2), (300, 5)])
def test_units_offsets_and_order(rng, name, n_rows, n_features):
    X, y = noisy_wave(rng, n_rows, n_features)
    expected, order = selected(name, X, y), rng.permutation(n_rows)
    scales = np.resize([1e-12, 1e12], n_features)
    assert_allclose(selected(name, X[order] * scales, y[order] * 1e9) / scales, expected, rtol=1e-6)
    assert_allclose(selected(name, X + 1.7e9, y + 1e9), expected, rtol=5e-3)


@allow_narrowest
@every_selector
@pytest.mark.parametrize("decimals", [1, 15])
@pytest.mark.parametrize(("n_rows", "n_features"), [(15, 30), (50, 1), (3000, 1), (400, 2)])
def test_counts_are_repeated_rows(rng, name, decimals, n_rows, n_features):
    X, y = noisy_wave(rng, n_rows, n_features)
    X, counts = X.round(decimals), rng.integers(4, size=n_rows)
    repeated = selected(name, X.repeat(counts, axis=0), y.repeat(counts))
    assert_allclose(selected(name, X, y, counts), repeated, rtol=1e-7)


@every_selector
def test_relative_weights_have_no_scale(rng, name):
    X, y = noisy_wave(rng, 400)
    weights = rng.random(400)
    assert_allclose(selected(name, X, y, np.full(400, 1 / 400)), selected(name, X, y), rtol=1e-7)
    assert_allclose(selected(name, X, y, 1e-40 * weights), selected(name, X, y, weights), rtol=1e-7)


@pytest.mark.parametrize("n_features", [1, 2])
def test_copies_of_rows_do_not_make_auto_interpolate(rng, n_features):
    X, y = noisy_wave(rng, 1000, n_features)
    assert_allclose(selected("auto", X, y, np.full(1000, 20)), selected("auto", X, y), rtol=1e-6)


def test_cross_validation_warns_at_its_narrowest_bandwidth(rng):
    with pytest.warns(UserWarning, match="narrowest"):
        selected("least_squares_cv", *noisy_wave(rng, 200), np.full(200, 5), weighting="counts")


@every_selector
@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov"])
def test_rounded_data_keep_their_means_and_a_curve_between(rng, name, kernel):
    X = rng.integers(12, size=(20_000, 1)).astype(float)
    y = np.sin(X[:, 0] / 2) + 0.3 * rng.normal(size=len(X))
    model = BinnedLocalLinearRegressor(bandwidth=name, kernel=kernel).fit(X, y)
    queries = np.arange(0, 11, 0.25)
    assert_allclose(model.predict(queries[:, None]), np.sin(queries / 2), atol=0.06)


@allow_narrowest
@every_selector
@pytest.mark.parametrize("n_features", [1, 2, 4])
def test_responses_without_noise(rng, name, n_features):
    X, queries = np.split(rng.random((550, n_features)), [500])
    model = BinnedLocalLinearRegressor(bandwidth=name)
    for truth in (lambda Z: np.full(len(Z), 3.0), lambda Z: 2 * Z.sum(axis=1) + 1):
        assert_allclose(model.fit(X, truth(X)).predict(queries), truth(queries), rtol=1e-9)
        assert model.bandwidth_.min() > 0.1
    assert model.fit(X, wave(X)).score(queries, wave(queries)) > 0.99


@allow_narrowest
@pytest.mark.filterwarnings("ignore:No bandwidth can be selected")
@every_selector
@pytest.mark.parametrize("degree", range(4))
def test_tiny_and_tied_samples(rng, name, degree):
    columns = [[0], [0, 1], [0, 1, 1], [1, 2, 4, 7, 11], [3] * 9 + [4, 7], [0] * 80 + [*range(20)]]
    for column in columns:
        for n_features in (1, 3, 5):
            X = np.column_stack([rng.permutation(column) for _ in range(n_features)])
            bandwidth = selected(name, X, rng.normal(size=len(X)), degree=degree)
            assert ((bandwidth > 0.01) & (bandwidth < 1000)).all()


@every_selector
def test_a_constant_feature_is_named_and_changes_nothing(rng, name):
    X, y = noisy_wave(rng, 300)
    with pytest.warns(UserWarning, match="constant feature"):
        bandwidth = selected(name, np.column_stack([np.full(300, 5.0), X]), y)
    assert_allclose(bandwidth, [1.0, *selected(name, X, y)])


@pytest.mark.parametrize(
    ("name", "n_rows", "n_features", "is_weighted"),
    [
        *((name, 60_000, 1, is_weighted) for name in SELECTORS for is_weighted in (False, True)),
        ("auto", 200_000, 2, False),
    ],
)
def test_a_stream_agrees_with_one_fit(rng, name, n_rows, n_features, is_weighted):
    X, y = noisy_wave(rng, n_rows, n_features)
    weights = rng.random(n_rows) * X[:, 0] if is_weighted else np.ones(n_rows)
    model = BinnedLocalLinearRegressor(bandwidth=name)
    for rows in np.split(np.arange(n_rows), 4):
        model.partial_fit(X[rows], y[rows], weights[rows])
    assert_allclose(model.bandwidth_, selected(name, X, y, weights), rtol=0.02)


@pytest.mark.parametrize("wild", [10.0, 999.0, -1e9])
@pytest.mark.parametrize(
    ("n_rows", "n_features", "decimals"),
    [(500, 1, 15), (1000, 1, 1), (50_000, 1, 15), (50_000, 1, 2), (1000, 2, 15), (20_000, 2, 15)],
)
def test_a_few_wild_responses_leave_the_bandwidth(rng, wild, n_rows, n_features, decimals):
    X = rng.random((n_rows, n_features)).round(decimals)
    y = wave(X) * np.cos(4 * X[:, -1]) + 0.2 * rng.normal(size=n_rows)
    spoilt = y.copy()
    spoilt[[0, 1, 2, X[:, 0].argmin()]] = wild
    assert_allclose(selected("auto", X, spoilt), selected("auto", X, y), rtol=0.15)


@pytest.mark.parametrize("n_rows", [3000, 50_000])
def test_rare_events_and_noisy_peaks_are_not_wild(rng, monkeypatch, n_rows):
    X = rng.random((n_rows, 1))
    peak = np.exp(-(((X[:, 0] - 0.5) / 0.02) ** 2))
    responses = rng.poisson(5 + 2000 * peak), 1.0 * (rng.random(n_rows) < 0.3 * peak)
    found = [selected("auto", X, y) for y in responses]
    monkeypatch.setattr(
        wild_responses, "are_tame", lambda rows, are_nodes: np.ones(rows.size, bool)
    )
    assert_allclose(found, [selected("auto", X, y) for y in responses], rtol=0.05)


@pytest.mark.parametrize("n_groups", [2, 3, 6])
def test_flags_and_one_hot_columns_are_kept_apart(rng, n_groups):
    x, groups = rng.random(1500), rng.integers(n_groups, size=1500)
    y = np.sin(6 * x + 2 * groups) + groups + 0.3 * rng.normal(size=1500)
    X = np.column_stack([x, np.eye(n_groups)[groups][:, n_groups == 2 :]])
    bandwidth = selected("auto", X, y)
    assert bandwidth[1:].max() < 0.3
    assert_allclose(bandwidth[0], selected("auto", X[groups == 0, :1], y[groups == 0]), rtol=0.3)


def test_many_flags_that_only_shift_the_curve_are_pooled(rng):
    X = np.column_stack([rng.random(600), rng.integers(2, size=(600, 8))])
    truth = wave(X) + X[:, 1:].sum(axis=1)
    model = BinnedLocalLinearRegressor().fit(X, truth + 0.4 * rng.normal(size=600))
    assert np.mean((model.predict(X) - truth) ** 2) < 0.03


@allow_narrowest
@every_selector
@pytest.mark.parametrize(("n_rows", "rate"), [(5000, 0.9), (100_000, 0.99)])
def test_weights_that_decay_to_nothing(rng, name, n_rows, rate):
    X, y = noisy_wave(rng, n_rows)
    weights = rate ** np.arange(n_rows)
    heavy = weights > 1e-9
    expected = selected(name, X[heavy], y[heavy], weights[heavy])
    assert_allclose(selected(name, X, y, weights), expected, rtol=0.5)


def test_a_steep_line_is_not_noise(rng):
    X, y = noisy_wave(rng, 50_000)
    assert_allclose(selected("auto", X, y + 1e5 * X[:, 0]), selected("auto", X, y), rtol=0.02)


@pytest.mark.parametrize("n_rows", [3000, 140_000])
def test_a_thin_band_gets_a_wide_kernel(rng, n_rows):
    start, duration = 1.7e9 + rng.uniform(0, 3e7, n_rows), rng.gamma(3, 300, n_rows)
    X = np.column_stack([start, start + duration])
    model = BinnedLocalLinearRegressor().fit(X, duration / 100 + rng.normal(size=n_rows))
    assert model.bandwidth_.min() > 1e6
    assert_allclose(model.predict(X[:200]), duration[:200] / 100, atol=0.25)
