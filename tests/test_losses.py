"""The regressor's losses, against their plain twins and on awkward responses."""

import pickle

import dask.array as da
import naive_losses
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from references import load
from scipy.special import expit
from sklearn.utils.estimator_checks import parametrize_with_checks

from kernsmooth import BinnedLocalLinearRegressor as Regressor

GRID = np.linspace(0.001, 0.999, 200)[:, None]
MEANS = {"log_loss": expit, "poisson": np.exp, "bisquare": np.asarray, "squared_error": np.asarray}
likelihoods = pytest.mark.parametrize("loss", ["log_loss", "poisson"])
losses = pytest.mark.parametrize("loss", ["bisquare", "log_loss", "poisson"])
selectors = pytest.mark.parametrize("bandwidth", ["auto", "adaptive"])


def wave(X):
    return 1.5 * np.sin(6 * X[:, 0]) + X[:, 1:].sum(axis=1)


def drawn(loss, n_rows, n_features=1, seed=0, curve=wave):
    """With "bisquare", a tenth of the responses lie far above the curve."""
    rng = np.random.default_rng(seed)
    X = rng.random((n_rows, n_features))
    means = MEANS[loss](curve(X))
    if loss in ("log_loss", "poisson"):
        return X, (rng.poisson(means) if loss == "poisson" else rng.binomial(1, means)) * 1.0
    is_wild = (rng.random(n_rows) < 0.1) & (loss == "bisquare")
    return X, means + 0.4 * rng.normal(size=n_rows) + is_wild * rng.uniform(4, 40, n_rows)


def error(model, loss, queries=GRID, curve=wave):
    return np.mean((model.predict(queries) - MEANS[loss](curve(queries))) ** 2)


def epanechnikov(radius):
    return np.maximum(1 - radius**2, 0)


@likelihoods
@pytest.mark.parametrize(
    ("n_rows", "n_features", "parameters", "tolerance"),
    [
        (300, 1, {"bandwidth": 0.1}, 1e-6),
        (300, 1, {"bandwidth": 0.2, "degree": 3}, 1e-6),
        (1500, 4, {"bandwidth": 0.4}, 1e-6),
        (3000, 2, {"bandwidth": 0.2, "degree": 2, "binning": "exact"}, 1e-6),
        (50_000, 1, {"bandwidth": 0.03}, 2e-3),
        (50_000, 1, {"bandwidth": 0.03, "degree": 0}, 2e-3),
        (50_000, 1, {"bandwidth": 0.08, "degree": 2}, 2e-3),
        (50_000, 1, {"bandwidth": 1000.0}, 2e-3),
        (50_000, 1, {"bandwidth": 0.1, "kernel": "epanechnikov"}, 2e-3),
        (30_000, 2, {"bandwidth": 0.07}, 1e-2),
        (30_000, 3, {"bandwidth": 0.12}, 3e-2),
    ],
)
def test_a_likelihood_matches_its_twin(loss, n_rows, n_features, parameters, tolerance):
    """The tolerance is a share of the responses' standard deviation."""
    X, y = drawn(loss, n_rows, n_features)
    queries = np.random.default_rng(1).uniform(0.1, 0.9, (8, n_features))
    model = Regressor(loss=loss, **parameters).fit(X, y)
    kernel = epanechnikov if "kernel" in parameters else naive_losses.gaussian
    degree, bandwidth = parameters.get("degree", 1), parameters["bandwidth"]
    fits, slopes, errors = naive_losses.local_likelihood(
        X, y, queries, bandwidth, loss, degree, kernel
    )
    assert_allclose(model.predict(queries), fits, rtol=0, atol=tolerance * y.std())
    if degree:
        slope_tolerance = 3 * tolerance * y.std() / min(bandwidth, 1)
        assert_allclose(model.gradient(queries), slopes, atol=slope_tolerance)
    if bandwidth <= 0.1:  # a wider one's misfit rightly counts as noise
        assert np.median(model.predict(queries, True)[1] / errors) == pytest.approx(1, abs=0.2)


@likelihoods
def test_a_local_constant_has_its_derivative_as_gradient(loss):
    model = Regressor(loss=loss, bandwidth=0.1, degree=0).fit(*drawn(loss, 500))
    rises = model.predict(GRID + 1e-3) - model.predict(GRID - 1e-3)
    assert_allclose(model.gradient(GRID)[:, 0], rises / 2e-3, rtol=1e-3, atol=2e-3)


@pytest.mark.parametrize("n_rows", [600, 2000])
def test_bisquare_matches_its_twin(n_rows):
    X, y = drawn("bisquare", n_rows)
    model = Regressor(loss="bisquare", bandwidth=0.03).fit(X, y)
    fit, errors = model.predict(GRID, return_std=True)
    differences = (fit - naive_losses.bisquare(X, y, GRID, 0.03)) / errors
    assert np.sqrt(np.mean(differences**2)) < 0.3


@selectors
@pytest.mark.parametrize(("n_rows", "n_features"), [(2000, 1), (50_000, 1), (6000, 2)])
def test_wild_responses_cost_little(bandwidth, n_rows, n_features):
    X, y = drawn("bisquare", n_rows, n_features)
    clean = Regressor(bandwidth=bandwidth).fit(*drawn("squared_error", n_rows, n_features))
    y[:3] = 1e9, -1e15, 1e300
    model = Regressor(loss="bisquare", bandwidth=bandwidth).fit(X, y)
    assert error(model, "bisquare", X[:2000]) < 1.8 * error(clean, "bisquare", X[:2000])
    assert model.n_effective_ == n_rows


def test_bisquare_recovers_an_exact_line():
    y = 2 * GRID[:, 0] + 1
    model = Regressor(loss="bisquare").fit(GRID, np.where(np.arange(len(y)) % 17, y, 50))
    assert_allclose(model.predict(GRID), y, atol=1e-6)


def test_bisquare_keeps_a_tall_peak_and_a_noisy_stretch():
    def spike(X):
        return 40 * np.exp(-(((X[:, 0] - 0.3) / 0.01) ** 2))

    rng = np.random.default_rng(0)
    X = rng.random((20_000, 1))
    y = spike(X) + np.where(X[:, 0] > 0.8, 3, 0.3) * rng.normal(size=len(X))
    plain, robust = (Regressor(loss=loss).fit(X, y) for loss in ("squared_error", "bisquare"))
    assert error(robust, "bisquare", X, spike) < 1.3 * error(plain, "bisquare", X, spike)


def test_bisquare_rereads_partitions_and_refuses_batches():
    X, y = drawn("bisquare", 40_000)
    model = Regressor(loss="bisquare").fit(X, y)
    fit, errors = model.predict(GRID, return_std=True)
    lazy = Regressor(loss="bisquare").fit(da.from_array(X, (9000, 1)), da.from_array(y, 9000))
    assert np.abs((lazy.predict(GRID) - fit) / errors).max() < 0.7
    for refused in (
        lambda: Regressor(loss="bisquare").partial_fit(X, y),
        lambda: model.partial_fit(X, y),
        lambda: model.merge(lazy),
    ):
        with pytest.raises(ValueError, match="Call fit on all the rows"):
            refused()
    with pytest.raises(ValueError, match="differ in their loss"):
        Regressor().fit(X, y).merge(model)
    assert_array_equal(model.predict(GRID, return_std=True)[0], fit)


@losses
@pytest.mark.parametrize("bandwidth", [0.04, "adaptive"])
def test_bands_cover_the_expected_fit(loss, bandwidth):
    samples = (drawn(loss, 1500, seed=seed) for seed in range(30))
    models = [Regressor(loss=loss, bandwidth=bandwidth).fit(*sample) for sample in samples]
    expected = np.mean([model.predict(GRID) for model in models], axis=0)
    low, high = np.array([model.predict_interval(GRID).T for model in models]).swapaxes(0, 1)
    assert 0.92 < np.mean((low < expected) & (expected < high)) < 0.98


def test_overdispersed_counts_get_wider_bands():
    X, y = drawn("poisson", 5000)
    single, fivefold = (Regressor(loss="poisson", bandwidth=0.05).fit(X, k * y) for k in (1, 5))
    assert_allclose(fivefold.predict(GRID, True)[1], 5 * single.predict(GRID, True)[1], rtol=0.05)


@selectors
@pytest.mark.parametrize("n_rows", [60, 50_000])
@pytest.mark.parametrize(
    ("loss", "respond"),
    [
        ("log_loss", lambda x: x > 0.5),
        ("log_loss", np.zeros_like),
        ("log_loss", np.ones_like),
        ("poisson", np.zeros_like),
        ("poisson", lambda x: np.round(1000 * x) * (x > 0.7)),
        ("poisson", lambda x: 1.0 * (x == x.max())),
    ],
)
def test_bands_stay_open_and_in_range(bandwidth, n_rows, loss, respond):
    x = np.random.default_rng(0).random(n_rows)
    model = Regressor(loss=loss, bandwidth=bandwidth).fit(x[:, None], respond(x))
    queries = np.r_[GRID, [[-1e300], [-1e6], [-2], [1.1], [50], [1e12]]]
    fit, (low, high) = model.predict(queries), model.predict_interval(queries).T
    assert ((low >= 0) & (low <= fit) & (fit <= high) & (high - low > 1e-7)).all()
    assert high.max() <= (1 if loss == "log_loss" else 1e5)
    inside = np.array([0.2, 0.85])
    expected = respond(np.append(inside, 1.0))[:2]
    assert_allclose(
        model.predict(inside[:, None]), expected, rtol=0.1, atol=0.15 if n_rows < 100 else 0.02
    )


@selectors
def test_shares_with_counts_are_their_rows(bandwidth):
    X, y = drawn("log_loss", 20_000)
    X = X.round(2)
    values, groups, counts = np.unique(X[:, 0], return_inverse=True, return_counts=True)
    rows = Regressor(loss="log_loss", bandwidth=bandwidth).fit(X, y > 0)
    table = Regressor(loss="log_loss", bandwidth=bandwidth)
    table.fit(values[:, None], np.bincount(groups, y) / counts, counts)
    (fit, errors), (shares, their_errors) = (m.predict(GRID, True) for m in (rows, table))
    assert np.sqrt(np.mean(((shares - fit) / errors) ** 2)) < 0.5
    assert np.median(their_errors / errors) == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize("loss", ["bisquare", "poisson"])
@selectors
def test_prediction_intervals_hold_new_responses(loss, bandwidth):
    model = Regressor(loss=loss, bandwidth=bandwidth).fit(*drawn(loss, 3000))
    X, y = drawn(loss, 3000, seed=1)
    low, high = model.predict_interval(X, 0.9, "prediction").T
    assert np.mean((low <= y) & (y <= high)) > 0.88
    assert loss == "bisquare" or low.min() >= 0


@likelihoods
def test_selectors_score_the_loss_in_use(loss):
    def line(X):
        return 7 * X[:, 0] - 4

    samples = [drawn(loss, 5000, seed=seed, curve=line) for seed in range(5)]
    ours, plain = (
        [Regressor(loss=name).fit(*s) for s in samples] for name in (loss, "squared_error")
    )
    assert np.median([a.bandwidth_ / b.bandwidth_ for a, b in zip(ours, plain, strict=True)]) > 5
    errors = [sum(error(model, loss, curve=line) for model in models) for models in (ours, plain)]
    assert errors[0] < 0.5 * errors[1]
    searched = Regressor(loss=loss, bandwidth="aicc").fit(*samples[0])
    results = searched.cv_results_
    assert_allclose(searched.bandwidth_, results["bandwidth"][results["score"].argmax()])


@likelihoods
@selectors
def test_batches_give_the_same_likelihood_fit(loss, bandwidth):
    X, y = drawn(loss, 60_000)
    whole, stream = (Regressor(loss=loss, bandwidth=bandwidth) for _ in range(2))
    for rows in np.split(np.arange(len(y)), 4):
        stream.partial_fit(X[rows], y[rows])
    fit, errors = whole.fit(X, y).predict(GRID, return_std=True)
    assert np.mean(((stream.predict(GRID) - fit) / errors) ** 2) < 0.1


@losses
@selectors
def test_a_period_joins_its_ends(loss, bandwidth):
    def clock(X):
        return np.cos(2 * np.pi * X[:, 0])

    model = Regressor(loss=loss, bandwidth=bandwidth, period=1)
    model.fit(*drawn(loss, 4000, curve=clock))
    assert_allclose(model.predict([[1e-9], [7.25]]), model.predict([[1 - 1e-9], [0.25]]), rtol=1e-3)
    assert error(model, loss, curve=clock) < 5e-3


@losses
@selectors
def test_a_pickle_and_a_single_query_give_the_same_answer(loss, bandwidth):
    model = Regressor(loss=loss, bandwidth=bandwidth).fit(*drawn(loss, 3000))
    band, copy = model.predict_interval(GRID), pickle.loads(pickle.dumps(model))
    assert_allclose(copy.predict_interval(GRID[50:51]), band[50:51], rtol=1e-9)
    assert 4 < copy.effective_dof_ < 30


@pytest.mark.parametrize(
    ("loss", "bad", "message"),
    [
        ("log_loss", 2.0, "between 0 and 1"),
        ("log_loss", -1.0, "between 0 and 1"),
        ("poisson", -0.5, "0 or more"),
        ("poisson", np.nan, "NaN"),
        ("bisquare", np.inf, "NaN|infinity"),
    ],
)
def test_bad_responses_are_refused_and_lose_nothing(loss, bad, message):
    X, y = drawn(loss, 40_000)
    model = Regressor(loss=loss, bandwidth=0.05).fit(X, y)
    before = model.predict(GRID)
    y[-2] = bad
    for method in (model.fit, model.fit if loss == "bisquare" else model.partial_fit):
        with pytest.raises(ValueError, match=message):
            method(X, y)
    assert_array_equal(model.predict(GRID), before)


@pytest.mark.filterwarnings("ignore:No bandwidth can be selected")
@parametrize_with_checks([Regressor(loss="bisquare"), Regressor(loss="poisson")])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_an_adaptive_rate_stays_level_beyond_a_level_edge():
    rng = np.random.default_rng(3)
    X = rng.random((3000, 1))
    model = Regressor(loss="poisson", bandwidth="adaptive")
    model.fit(X, rng.poisson(np.where(X[:, 0] > 0.6, 31, 1)))
    outside = 1 + np.geomspace(0.01, 1e6, 60)[:, None]
    assert_allclose(model.predict(outside), 31, rtol=0.3)
    lows, highs = model.predict_interval(outside).T
    assert lows.max() < 31 < highs.min()
    assert_allclose(model.local_bandwidth(outside) / model.local_bandwidth([[1]]), 1, rtol=0.2)


def test_an_unknown_loss_is_told_the_choices():
    with pytest.raises(ValueError, match="bisquare"):
        Regressor(loss="huber").fit(GRID, GRID[:, 0])


@pytest.mark.parametrize("n_rows", [150, 50_000])
def test_least_squares_on_yes_or_no_is_clipped(n_rows):
    X, y = drawn("log_loss", n_rows, curve=lambda X: 30 * (X[:, 0] - 0.5))
    model = Regressor(bandwidth=0.2).fit(X, y > 0)
    shifted = Regressor(bandwidth=0.2).fit(X, y + 1)
    unclipped = shifted.predict(GRID) - 1
    assert unclipped.min() < -0.02
    assert_allclose(model.predict(GRID), unclipped.clip(0, 1), atol=1e-6)
    band = (shifted.predict_interval(GRID) - 1).clip(0, 1)
    assert_allclose(model.predict_interval(GRID), band, atol=1e-6)
    is_inside = np.abs(unclipped - 0.5)[:, None] < 0.5
    assert_allclose(model.gradient(GRID), shifted.gradient(GRID) * is_inside, atol=1e-6)
    assert model.evaluate_grid()[1].min() == 0
    assert pickle.loads(pickle.dumps(model)).partial_fit(X, y).predict(GRID).min() == 0
    assert model.partial_fit([[0.5]], [0.5]).predict(GRID).min() < -0.02


def test_nearly_separated_classes_get_a_smooth_curve():
    waiting, eruptions = load("faithful", "waiting", "eruptions").T
    model = Regressor(loss="log_loss").fit(waiting[:, None], eruptions > 3)
    assert (np.diff(model.predict(np.linspace(58, 76, 50)[:, None])) > 0).all()


@likelihoods
@selectors
def test_a_short_table_is_fitted_as_well_as_its_trials(loss, bandwidth):
    rng = np.random.default_rng(1)
    X, trials = np.linspace(0, 1, 20)[:, None], 1 + rng.poisson(rng.exponential(1000, (5, 20)))
    means = MEANS[loss](np.sin(7 * X[:, 0]) - 1)
    events = rng.binomial(trials, means) if loss == "log_loss" else rng.poisson(trials * means)
    model = Regressor(loss=loss, bandwidth=bandwidth)
    fits = [model.fit(X, k / n, n).predict(X) for k, n in zip(events, trials, strict=True)]
    assert np.mean((fits - means) ** 2) < np.mean((events / trials - means) ** 2)


@selectors
@pytest.mark.parametrize("unit", [1e3, 1e9])
def test_a_rate_may_be_per_any_unit_of_exposure(bandwidth, unit):
    rng = np.random.default_rng(2)
    X, exposures = rng.random((2000, 1)), rng.uniform(2, 9, 2000)
    rates = rng.poisson(exposures * np.exp(np.sin(9 * X[:, 0]))) / exposures
    model = Regressor(loss="poisson", bandwidth=bandwidth)
    fits, errors = model.fit(X, rates, exposures).predict(GRID, return_std=True)
    model.fit(X, rates / unit, exposures * unit)
    assert (np.abs(unit * model.predict(GRID) - fits) < errors / 2).all()
    assert_allclose(unit * model.predict(GRID, return_std=True)[1], errors, rtol=0.15)
    lows, highs = unit * model.predict_interval(X, kind="prediction").T
    assert 0.92 < np.mean((lows <= rates) & (rates <= highs)) < 0.98
