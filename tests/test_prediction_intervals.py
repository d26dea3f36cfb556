"""The regressor's intervals for new responses."""

import pickle

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from references import DATA
from scipy import stats

from kernsmooth import BinnedLocalLinearRegressor as Regressor

GRID = np.linspace(0, 1, 60)[:, None]


def skewed(x):
    return stats.lognorm(0.8, np.sin(6 * x), 0.3 + x)


def draws(truth, n_rows, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.random(n_rows)
    return x[:, None], truth(x).rvs(n_rows, random_state=rng)


def at_once(X, y):
    return Regressor().fit(X, y)


def in_sorted_batches(X, y):
    model = Regressor()
    for rows in np.array_split(X[:, 0].argsort(), 5):
        model.partial_fit(X[rows], y[rows])
    return model


def with_dask(X, y):
    return Regressor().fit(da.from_array(X, (12_500, 1)), da.from_array(y, 12_500))


@pytest.mark.parametrize("fit", [at_once, in_sorted_batches, with_dask])
def test_each_tail_of_skewed_noise_holds_its_share(fit):
    model = fit(*draws(skewed, 50_000))
    for coverage, tolerance in ((0.95, 0.01), (0.5, 0.03)):
        shares = skewed(GRID).cdf(model.predict_interval(GRID, coverage, "prediction"))
        errors = shares - [0.5 - coverage / 2, 0.5 + coverage / 2]
        assert np.abs(errors.reshape(3, -1, 2).mean(axis=1)).max() < tolerance  # in each third


@pytest.mark.parametrize(("n_rows", "n_samples"), [(20, 100), (100, 25), (2000, 2)])
def test_normal_noise_is_covered_from_twenty_rows_up(n_rows, n_samples):
    def truth(x):
        return stats.norm(np.sin(3 * x), 0.3)

    models = (Regressor().fit(*draws(truth, n_rows, seed)) for seed in range(n_samples))
    shares = [truth(GRID).cdf(model.predict_interval(GRID, kind="prediction")) for model in models]
    assert 0.93 < np.diff(shares).mean() < 0.97


@pytest.mark.parametrize("n_rows", [20, 200, 20_000])
def test_thin_regions_borrow_their_noise(n_rows):
    rng = np.random.default_rng(0)
    X = rng.lognormal(size=(n_rows, 1))
    y = np.minimum(X[:, 0] ** 2, 9) * rng.lognormal(0, 0.3, n_rows)
    queries = np.linspace(X.min(), X.max(), 2000)[:, None]
    widths = np.diff(Regressor().fit(X, y).predict_interval(queries, kind="prediction"))
    assert 0 < widths.min() < widths.max() <= 2 * np.ptp(y) * (1 + 1e-12)


def test_flights_at_five():
    flights = np.loadtxt(DATA / "../../examples/flights.csv.gz", delimiter=",", skiprows=1)
    model = Regressor().fit(flights[:, :1], flights[:, 2])
    assert_allclose(model.predict_interval([[1020]], kind="prediction"), [[-40, 172]], rtol=0.1)


@pytest.mark.parametrize(
    "truth",
    [lambda x: stats.poisson(0.2 + 20 * x**2), lambda x: stats.nbinom(2, 1 / (1.5 + 5 * x))],
    ids=["Poisson", "overdispersed"],
)
def test_intervals_of_counts_are_their_quantiles(truth):
    model = Regressor(loss="poisson").fit(*draws(truth, 20_000))
    ends = model.predict_interval(GRID, 0.9, "prediction")
    assert_array_equal(ends, ends.round())
    assert (truth(GRID).ppf([0.03, 0.93]).clip(0) <= ends).all()
    assert (ends <= truth(GRID).ppf([0.07, 0.97])).all()


def test_yes_or_no_responses():
    X, y = draws(stats.bernoulli, 2000)
    ends = Regressor().fit(X, y).predict_interval(GRID, kind="prediction")
    assert (ends.min(), ends.max()) == (0, 1)
    assert (ends[10:50] == [0, 1]).all()
    with pytest.raises(ValueError, match="no prediction interval"):
        Regressor(loss="log_loss").fit(X, y).predict_interval(GRID, kind="prediction")


def test_intervals_follow_the_stream_and_survive_storage():
    X, y = draws(skewed, 1000)
    model = Regressor().fit(X, y)
    before, stored = model.predict_interval(GRID, kind="prediction"), pickle.dumps(model)
    assert_array_equal(pickle.loads(stored).predict_interval(GRID, kind="prediction"), before)
    after = model.partial_fit(X + 1e-4, y + 20).predict_interval(GRID, kind="prediction")
    assert (after[:, 1] > before[:, 1] + 10).all()


def test_a_model_stored_without_rows_keeps_students_intervals():
    model, queries, _ = pickle.loads((DATA / "stored/format1_regressor.pickle").read_bytes())
    ends = model.predict_interval(queries, kind="prediction")
    assert_allclose(ends.mean(axis=1), model.predict(queries), atol=1e-9)
