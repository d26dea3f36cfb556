"""AsymmetricKDE as an estimator: invariants, selectors, storage and refusals."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import check_estimator

from kernsmooth import AsymmetricKDE

METHODS = ["continuous", "stepwise", "sample_point", "gamma", "beta"]
SELECTORS = ["auto", "quantile_spacing", "scott", "silverman", "robust"]


@pytest.fixture(params=[1, 3], ids=["one feature", "three features"])
def X(request):
    return np.random.default_rng(0).beta(2, 4, (1500 // request.param, request.param))


@pytest.mark.filterwarnings("ignore:No bandwidth can be selected")
@pytest.mark.parametrize("method", METHODS)
def test_scikit_learn_checks(method):
    check_estimator(AsymmetricKDE(method=method, bounds=(-999, 999) if method == "beta" else None))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("selector", SELECTORS)
def test_counts_are_repeats(X, method, selector):
    counts = np.random.default_rng(1).integers(0, 4, len(X))
    model = AsymmetricKDE(method=method, bandwidth=selector)
    weighted = model.fit(X, sample_weight=counts).score_samples(X)
    assert_allclose(weighted, model.fit(X.repeat(counts, axis=0)[::-1]).score_samples(X), atol=1e-9)


@pytest.mark.parametrize("method", METHODS)
def test_the_effective_size_shows_how_weights_are_read(X, method):
    def size(rows, weights, weighting):
        model = AsymmetricKDE(method=method, weighting=weighting)
        return model.fit(rows, sample_weight=weights).n_effective_

    weights = np.random.default_rng(1).integers(0, 4, len(X))
    kish = weights.sum() ** 2 / (weights @ weights)
    assert size(X, weights, "counts") == pytest.approx(weights.sum())
    assert size(X, weights, "relative") == pytest.approx(kish)
    assert size(X, weights, "auto") == pytest.approx(kish)  # continuous rows never tie by chance
    table = np.unique(X[:, :1].round(2), axis=0, return_counts=True)
    assert size(*table, "auto") == pytest.approx(len(X))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("weight", [1e-300, 1 / 1500, 1e300])
def test_equal_relative_weights_change_nothing(X, method, weight):
    model = AsymmetricKDE(method=method, weighting="relative")
    expected = model.fit(X).pdf(X)
    assert_allclose(model.fit(X, sample_weight=np.full(len(X), weight)).pdf(X), expected, 1e-3)


@pytest.mark.parametrize("method", METHODS)
def test_a_row_does_not_depend_on_its_batch(X, method):
    model = AsymmetricKDE(method=method).fit(X)
    queries = np.random.default_rng(2).uniform(-0.1, 1.1, (40_000, X.shape[1]))
    with ThreadPoolExecutor(8) as pool:
        alone = list(pool.map(model.score_samples, queries[::400, None]))
    assert_array_equal(np.concatenate(alone), model.score_samples(queries)[::400])


@pytest.mark.parametrize("method", METHODS)
def test_the_callers_arrays_are_neither_altered_nor_kept(X, method):
    weights = np.arange(1.0, len(X) + 1)
    given, given_weights = X.copy(order="F"), weights.copy()
    model = AsymmetricKDE(method=method).fit(given, sample_weight=given_weights)
    expected = model.pdf(given)
    assert_array_equal(given, X)
    assert_array_equal(given_weights, weights)
    given[:] = given_weights[:] = model.bandwidth_[:] = 0
    assert_array_equal(pickle.loads(pickle.dumps(model)).pdf(X), expected)


@pytest.mark.parametrize("method", METHODS)
def test_stored_models_are_plain_and_give_the_same_results(X, method, tmp_path):
    model = AsymmetricKDE(method=method).fit(X).set_params(method="other", bandwidth=9)
    stored = pickle.dumps(model)
    assert stored.count(b"kernsmooth") == 1  # the class itself
    assert len(stored) < X.nbytes + 2000
    joblib.dump(model, tmp_path / "model")
    for loaded in (pickle.loads(stored), joblib.load(tmp_path / "model", mmap_mode="r")):
        assert_array_equal(loaded.score_samples(X), model.score_samples(X))
        assert_array_equal(loaded.sample(5, random_state=0), model.sample(5, random_state=0))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("selector", SELECTORS)
def test_selectors_cope_with_few_and_tied_rows(method, selector):
    bounds = (0, 12) if method == "beta" else None
    for rows in ([1, 2, 4, 7, 11], [3] * 9 + [4, 7], [0] * 80 + [*np.linspace(1, 9, 20)]):
        model = AsymmetricKDE(method=method, bandwidth=selector, bounds=bounds)
        assert 0.05 < model.fit(np.c_[rows]).bandwidth_[0] < 5
    with pytest.warns(UserWarning, match="constant feature.*x1"):
        assert model.fit([[1, 2], [3, 2]]).bandwidth_[1] == 1


def test_auto_does_not_draw_a_comb_on_whole_numbers():
    X = np.random.default_rng(3).normal(0, 15, (300_000, 1)).round()
    density = AsymmetricKDE().fit(X).pdf(np.linspace(-5, 5, 201)[:, None])
    assert density.min() > 0.85 * density.max()


def test_other_kernels_smooth_as_much_as_the_gaussian(X):
    plain = AsymmetricKDE().fit(X).bandwidth_
    model = AsymmetricKDE(kernel="epanechnikov", bandwidth_adjust=2).fit(X)
    assert_allclose(model.bandwidth_, 2 * 2.213804 * plain, rtol=1e-6)


@pytest.mark.parametrize("method", METHODS[:3])
def test_a_compact_kernel_ends_where_ppf_says(method):
    model = AsymmetricKDE(method=method, kernel="tophat", bandwidth=1).fit([[0], [0.1], [5]])
    ends = model.ppf([0, 1])[:, None]
    inwards = np.array([[1e-9], [-1e-9]])
    assert (model.pdf(ends + inwards) > 0).all()
    assert_array_equal(model.pdf([*(ends - inwards), [2.5]]), 0)


@pytest.mark.parametrize("method", METHODS)
def test_the_default_grid_holds_the_mass(method):
    X = np.random.default_rng(4).beta(2, 4, (2000, 1))
    (axis,), density = AsymmetricKDE(method=method).fit(X).evaluate_grid()
    assert density.sum() * (axis[1] - axis[0]) == pytest.approx(1, abs=5e-3)


def test_a_search_ranks_bandwidths(X):
    search = GridSearchCV(AsymmetricKDE(), {"bandwidth": [1e-4, 0.01, 0.1, 10]}, cv=3).fit(X)
    assert len(set(search.cv_results_["rank_test_score"])) == 4


@pytest.mark.parametrize(
    ("options", "rows", "message"),
    [
        ({"method": "gamma"}, [-1, 2], "below the lower bound 0"),
        ({"method": "beta"}, [0.5, 2], "above the upper bound 1"),
        ({"bounds": (1, 5)}, [0.5, 2], "below the lower bound 1"),
        ({"method": "gamma", "bounds": (0, 9)}, [1, 2], "exactly 1 finite bound"),
        ({"method": "beta", "bounds": (0, None)}, [1, 2], "exactly 2 finite bound"),
        ({"method": "gamma", "kernel": "tophat"}, [1, 2], "has its own kernel"),
        ({"method": "f2"}, [1, 2], "'continuous', 'stepwise'"),
        ({"binning": "linear"}, [1, 2], "'auto', 'exact'"),
        ({"bandwidth": "best"}, [1, 2], "'quantile_spacing'"),
        ({"bandwidth": 1e-300}, [1, 2], "between 1e-280 and 1e280"),
        ({"bandwidth_adjust": 0}, [1, 2], "bandwidth_adjust"),
        ({"bounds": "data"}, [1, 2], "bounds must be"),
        ({}, [1, np.nan, 2], "NaN"),
        ({}, [1, -np.inf, 2], "infinity"),
    ],
)
def test_a_refusal_names_its_cause_and_keeps_the_model(options, rows, message):
    model = AsymmetricKDE().fit([[0, 1], [2, 5]])
    before = model.pdf([[1, 2]])
    with pytest.raises(ValueError, match=message):
        model.set_params(**options).fit(np.c_[rows])
    assert_array_equal(model.pdf([[1, 2]]), before)


def test_too_many_peaks_to_integrate_are_refused():
    model = AsymmetricKDE(method="sample_point", bandwidth=1e-3).fit(np.c_[np.arange(1e6)])
    with pytest.raises(ValueError, match="larger bandwidth"):
        model.ppf(0.5)
