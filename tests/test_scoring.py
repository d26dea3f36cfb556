import naive_selectors
import numpy as np
import pytest
import sklearn
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, KFold, cross_validate
from sklearn.neighbors import KernelDensity
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from kernsmooth import AsymmetricKDE, BinnedKDE, least_squares_score


def rows(n_rows, n_features, seed=0):
    return np.random.default_rng(seed).beta(2, 3, (n_rows, n_features))


def assert_matches_grid(model, X, tolerance):
    n_features = X.shape[1]
    axes, _ = model.fit(X).evaluate_grid(2)
    n_cells = {1: 20000, 2: 250, 3: 50}[n_features]
    square = naive_selectors.integral_of_square(model.pdf, np.array(axes), n_cells)
    held_out = rows(20, n_features, seed=1)
    expected = 2 * model.pdf(held_out).mean() - square
    assert least_squares_score(model, held_out) == pytest.approx(expected, abs=tolerance * square)


@pytest.mark.parametrize("n_rows", [60, 20000])
@pytest.mark.parametrize(
    ("n_features", "options", "tolerance"),
    [
        (1, {}, 1e-6),
        (1, {"bounds": (0, 1)}, 1e-6),
        (1, {"period": 1, "bandwidth": 0.3}, 1e-6),
        (1, {"bounds": (0, 1), "boundary": "linear"}, 1e-5),
        (1, {"kernel": "epanechnikov"}, 1e-5),
        (1, {"bandwidth": 0.05, "binning": "linear", "bins_per_bandwidth": 2}, 1e-5),
        (2, {"bandwidth": 0.05}, 1e-5),
        (2, {"whiten": True}, 1e-5),
        (2, {"bounds": [(0, 1), None], "period": [None, 1]}, 1e-5),
        (2, {"bandwidth": [[0.01, 0.005], [0.005, 0.01]], "bounds": (0, 1)}, 2e-3),
        (2, {"kernel": "biweight"}, 2e-3),
        (3, {"bandwidth": 0.06}, 1e-4),
    ],
)
def test_binned_density(n_rows, n_features, options, tolerance):
    assert_matches_grid(BinnedKDE(**options), rows(n_rows, n_features), tolerance)


@pytest.mark.parametrize("method", ["continuous", "sample_point", "beta"])
@pytest.mark.parametrize(("n_features", "tolerance"), [(1, 1e-4), (2, 3e-3)])
def test_asymmetric_density(method, n_features, tolerance):
    assert_matches_grid(AsymmetricKDE(method=method), rows(60, n_features), tolerance)


@pytest.mark.parametrize(
    ("kernel", "n_features", "square"),
    [
        ("gaussian", 8, (4 * np.pi) ** -4),
        ("epanechnikov", 1, 3 / 5),
        ("epanechnikov", 2, 4 / 3 / np.pi),
        ("tophat", 8, 24 / np.pi**4),
    ],
)
def test_rows_far_apart(kernel, n_features, square):
    X = 1e7 * rows(50, n_features)
    model = BinnedKDE(bandwidth=1, kernel=kernel).fit(X)
    assert least_squares_score(model, X[:1] + 100) == pytest.approx(-square / 50, rel=5e-3)


def test_weights_count_rows():
    X, counts = rows(50, 1), np.arange(50) % 3
    repeated = X.repeat(counts, axis=0)
    weighted = BinnedKDE(bandwidth=0.1).fit(X, sample_weight=counts)
    expected = least_squares_score(BinnedKDE(bandwidth=0.1).fit(repeated), repeated)
    assert least_squares_score(weighted, X, sample_weight=counts) == pytest.approx(expected)


def test_one_outlier_does_not_rule_a_search_of_a_pipeline():
    X = np.vstack([np.random.default_rng(0).normal(size=(500, 1)), [[1000]]])
    pipeline = make_pipeline(StandardScaler(with_std=False), make_pipeline(BinnedKDE()))
    grid = {"pipeline__binnedkde__bandwidth": [0.01, 0.3, 3, 30]}
    search = GridSearchCV(pipeline, grid, scoring=least_squares_score).fit(X)
    assert search.best_index_ == 1


def weighted_scores(X, weights, bandwidth):
    for train, test in KFold(3).split(X):
        model = BinnedKDE(bandwidth=bandwidth).fit(X[train], sample_weight=weights[train])
        yield least_squares_score(model, X[test], sample_weight=weights[test])


@pytest.mark.parametrize("is_routed", [False, True])
@pytest.mark.parametrize("scoring", [least_squares_score, {"score": least_squares_score}])
def test_a_search_passes_its_weights(is_routed, scoring):
    if not is_routed and sklearn.__version__.startswith("1.6"):
        pytest.skip("before 1.7, only routing passes weights to a scorer")
    X = rows(90, 1)
    weights = X[:, 0] ** 4
    with sklearn.config_context(enable_metadata_routing=is_routed):
        model = BinnedKDE().set_fit_request(sample_weight=True) if is_routed else BinnedKDE()
        search = GridSearchCV(model, {"bandwidth": [0.1]}, scoring=scoring, refit="score", cv=3)
        search.fit(X, sample_weight=weights)
    assert search.best_score_ == pytest.approx(np.mean([*weighted_scores(X, weights, 0.1)]))


def test_a_search_inside_another_is_scored_with_weights():
    X = rows(90, 1)
    weights = X[:, 0] ** 4
    options = {"scoring": least_squares_score, "cv": 3, "error_score": "raise"}
    with sklearn.config_context(enable_metadata_routing=True):
        model = BinnedKDE().set_fit_request(sample_weight=True)
        inner = GridSearchCV(model, {"bandwidth": [0.1, 50]}, **options)
        scores = cross_validate(inner, X, params={"sample_weight": weights}, **options)
    assert scores["test_score"] == pytest.approx([*weighted_scores(X, weights, 0.1)])


def test_is_deterministic():
    X = rows(100, 2)
    model = BinnedKDE(kernel="cosine").fit(X)
    assert least_squares_score(model, X) == least_squares_score(model, X)


def test_refusals():
    X = rows(10, 1)
    with pytest.raises(TypeError, match="BinnedKDE"):
        least_squares_score(KernelDensity().fit(X), X)
    with pytest.raises(NotFittedError):
        least_squares_score(BinnedKDE(), X)
    with pytest.raises(ValueError, match="NaN"):
        least_squares_score(BinnedKDE().fit(X), [[np.nan]])
