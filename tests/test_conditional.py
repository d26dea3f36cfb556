"""The conditional distribution: that its answers agree with each other, and with the truth."""

import io
import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from references import DATA
from scipy import integrate, stats
from sklearn.base import is_regressor
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)
from test_storage import PlainUnpickler

from kernsmooth import ConditionalKDE
from kernsmooth._core.conditional.ranks import Ranks
from kernsmooth._core.conditional.shape import Series

LEVELS = np.array([0.1, 0.5, 0.9])
GRID = np.linspace(0.05, 0.95, 19)[:, None]


def draws(truth, n_rows, seed=0):
    """Rows with a uniform feature, from `truth(x)`, a SciPy distribution."""
    rng = np.random.default_rng(seed)
    x = rng.random(n_rows)
    return x[:, None], truth(x).rvs(n_rows, random_state=rng).astype(float)


def wave(x):
    return stats.norm(np.sin(6 * x), 0.1 + 0.5 * x)


def turning(x):
    return stats.skewnorm(12 * (x - 0.5), np.sin(3 * x))


def proportions(x):
    return stats.beta(0.7 + 4 * x, 4.7 - 4 * x)


def rain(n_rows):
    X, y = draws(lambda x: stats.gamma(2, scale=1 + x), n_rows)
    return X, y * (np.random.default_rng(1).random(n_rows) < X[:, 0])


def fork(n_rows):
    X, y = draws(lambda x: stats.norm(0, 0.25), n_rows)
    return X, y + 2 * X[:, 0] * np.random.default_rng(1).choice([-1, 1], n_rows)


KINDS = {
    "wave": (draws(wave, 3000), None),
    "fork": (fork(6000), None),
    "proportions": (draws(proportions, 3000), (0, 1)),
    "rain": (rain(3000), None),
    "bounded rain": (rain(3000), (0, None)),
    "counts": (draws(lambda x: stats.poisson(5 * x), 3000), (0, None)),
    "few rows": (draws(wave, 12), None),
}


@pytest.fixture(scope="module", params=KINDS)
def model(request):
    rows, bounds = KINDS[request.param]
    return ConditionalKDE(bounds=bounds).fit(*rows)


@parametrize_with_checks([ConditionalKDE()])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_among_scikit_learns_tools():
    check_dataframe_column_names_consistency("ConditionalKDE", ConditionalKDE())
    assert not is_regressor(ConditionalKDE())
    X, y = draws(wave, 600)
    pipeline = make_pipeline(StandardScaler(), ConditionalKDE())
    search = GridSearchCV(pipeline, {"conditionalkde__bandwidth_adjust": [0.05, 1, 20]}, cv=2)
    best = search.fit(X, y).best_estimator_
    assert best[-1].bandwidth_adjust == 1
    assert best.predict(X, quantiles=LEVELS).shape == (600, 3)
    assert best.predict(X, quantiles=[0.5]).shape == (600, 1)
    assert best.predict(X).shape == (600,)


def test_curves_never_cross_and_invert_the_distribution_function(model):
    queries, levels = np.linspace(-3, 4, 71)[:, None], np.linspace(0.001, 0.999, 41)
    curves = model.predict(queries, levels)
    assert (np.diff(curves) > 0).all()
    assert_allclose(
        model.cdf(queries.repeat(41, 0), curves.ravel()), np.tile(levels, 71), atol=1e-6
    )


@pytest.mark.parametrize("x", [0.02, 0.6, 2.0])
def test_the_density_is_the_slope_of_the_distribution_function(model, x):
    knots = model.predict([[x]], np.linspace(1e-4, 1 - 1e-4, 200))[0]
    y = np.interp(np.linspace(0, 199, 60_000), np.arange(200), knots)
    X = np.full((len(y), 1), x)
    masses = integrate.cumulative_trapezoid(model.pdf(X, y), y, initial=0)
    assert_allclose(masses + 1e-4, model.cdf(X, y), atol=1e-3)


def test_draws_follow_the_distribution_function(model):
    X = np.random.default_rng(2).random((5000, 1))
    y = model.sample(X, random_state=0)
    assert stats.kstest(model.cdf(X, y), "uniform").statistic < 0.02
    assert_array_equal(model.sample(X, random_state=0), y)
    assert model.score(X, y, np.full(5000, 2)) == pytest.approx(2 * model.logpdf(X, y).sum())


def test_a_stored_model_is_plain_and_gives_the_same_answers(model, tmp_path):
    stored, expected = pickle.dumps(model), model.predict(GRID, LEVELS)
    loaded = PlainUnpickler(io.BytesIO(stored)).load().set_params(bounds=(5, 6), period=0.1)
    assert_array_equal(loaded.predict(GRID, LEVELS), expected)
    joblib.dump(model, tmp_path / "model")
    assert_array_equal(joblib.load(tmp_path / "model", "r").predict(GRID, LEVELS), expected)


def test_a_model_stored_in_format_2_still_opens():
    model, queries, expected = pickle.loads(
        (DATA / "stored/conditional/format2.pickle").read_bytes()
    )
    assert_allclose(model.predict(queries, LEVELS), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("truth", "bounds"),
    [
        (wave, None),
        (turning, None),
        (proportions, (0, 1)),
        (lambda x: stats.cauchy(np.sin(6 * x), 0.2), None),
        (lambda x: stats.lognorm(0.5, scale=10**x), None),
        (lambda x: stats.expon(0, 1 + 3 * x), (0, None)),
    ],
    ids=["wave", "turning skew", "proportions", "Cauchy", "prices", "waits"],
)
def test_quantiles_hold_their_share_everywhere(truth, bounds):
    curves = ConditionalKDE(bounds=bounds).fit(*draws(truth, 40_000)).predict(GRID, LEVELS)
    errors = truth(GRID).cdf(curves) - LEVELS
    assert np.abs(errors).max() < 0.03
    assert errors.std() < 0.01


def test_a_fork_has_two_modes():
    model, y = ConditionalKDE().fit(*fork(30_000)), np.linspace(-4, 4, 801)
    for x in (0.1, 0.2, 0.5, 0.9):
        truth = stats.norm.pdf(y, [[-2 * x], [2 * x]], 0.25).mean(axis=0)
        assert np.abs(model.pdf(np.full((801, 1), x), y) - truth).sum() * 0.01 < 0.15


def test_real_flights_are_calibrated_and_the_thin_tail_is_followed():
    _, departure, arrival = pd.read_csv(DATA / "../../examples/flights.csv.gz").to_numpy().T
    model = ConditionalKDE().fit(departure[::4, None], arrival[::4])
    assert stats.kstest(model.cdf(departure[1::4, None], arrival[1::4]), "uniform").statistic < 0.02
    assert_allclose(model.predict([[200], [300], [400]]), [200, 300, 400], atol=25)


@pytest.mark.parametrize(
    "truth",
    [lambda x: stats.poisson(8 * x), lambda x: stats.binom(1, x), lambda x: stats.binom(4, x)],
    ids=["counts", "yes or no", "grades"],
)
def test_whole_numbers_are_within_half_a_step(truth):
    curves = ConditionalKDE().fit(*draws(truth, 30_000)).predict(GRID, LEVELS)
    # Where a true quantile is about to jump, the rows cannot tell on which side it is.
    assert (curves >= truth(GRID).ppf(LEVELS - 0.02) - 0.5).all()
    assert (curves <= truth(GRID).ppf(LEVELS + 0.02) + 0.5).all()


def test_an_atom_becomes_a_narrow_peak():
    model = ConditionalKDE().fit(*rain(20_000))
    assert_allclose(model.cdf(GRID, np.full(19, 0.05)), 1 - GRID[:, 0], atol=0.02)
    assert_array_equal(model.cdf(GRID, np.full(19, -0.05)), 0)


def test_nothing_lies_outside_the_bounds():
    X, y = draws(lambda x: stats.norm(x, 0.3), 3000)
    model, queries = ConditionalKDE(bounds=(0, 1)).fit(X, y.clip(0, 1)), 100 * (X - 0.5)
    for values in (model.predict(queries, [1e-12, 1 - 1e-12]), model.sample(queries, 0)):
        assert 0 <= values.min() < values.max() <= 1
    assert_array_equal(model.pdf(X[:2], [-1e-9, 1 + 1e-9]), 0)
    assert_allclose(model.cdf(X[:2], [-1e-9, 1 + 1e-9]), [0, 1], atol=1e-15)
    assert np.isfinite(model.logpdf(X[:2], [0, 1])).all()
    assert np.isfinite(model.score(X[:2], [-1, 2]))


def test_the_density_is_positive_however_far_out():
    X, y = draws(wave, 2000)
    y[0] = 1e12
    model = ConditionalKDE().fit(X, y)
    assert np.isfinite(model.logpdf(X[:4], [-1e300, 1e6, 1e12, 1e300])).all()
    assert np.abs(wave(GRID).cdf(model.predict(GRID, LEVELS)) - LEVELS).max() < 0.12


@pytest.mark.parametrize(("n_features", "n_rows"), [(2, 10_000), (3, 10_000), (5, 2000)])
def test_several_features(n_features, n_rows):
    rng = np.random.default_rng(0)
    X = rng.random((n_rows + 500, n_features))
    centre, spread = np.sin(3 * X[:, 0]) + X[:, -1], 0.1 + 0.4 * X[:, 1]
    model = ConditionalKDE().fit(X[500:], (centre + spread * rng.normal(size=len(X)))[500:])
    shares = stats.norm.cdf(model.predict(X[:500], LEVELS), centre[:500, None], spread[:500, None])
    assert np.abs(shares - LEVELS).mean() < 3 / np.sqrt(n_rows)


def test_a_period_joins_the_ends():
    def truth(x):
        return stats.norm(np.sin(2 * np.pi * x), 1 + 0.5 * np.cos(2 * np.pi * x))

    X, y = draws(truth, 10_000)
    model = ConditionalKDE(period=24).fit(24 * X - 48, y)
    assert_allclose(*model.predict([[1e-9], [24 - 1e-9]], LEVELS), atol=1e-5)
    assert_allclose(truth(GRID).cdf(model.predict(24 * GRID + 240, LEVELS)) - LEVELS, 0, atol=0.04)


def test_units_and_layout_change_nothing():
    X, y = draws(turning, 3000)
    expected = ConditionalKDE().fit(X, y).predict(GRID, LEVELS)
    moved = ConditionalKDE().fit((1e6 * X + 1.7e9).tolist(), pd.Series(1e-12 * (y + 1e3)))
    assert_allclose(1e12 * moved.predict(1e6 * GRID + 1.7e9, LEVELS) - 1e3, expected, atol=2e-3)


def test_counts_are_repeated_rows():
    X, y = draws(turning, 3000)
    counts = np.random.default_rng(3).integers(0, 4, 3000)
    weighted = ConditionalKDE().fit(X, y, counts).predict(GRID, LEVELS)
    repeated = ConditionalKDE().fit(X.repeat(counts, 0), y.repeat(counts)).predict(GRID, LEVELS)
    assert_allclose(weighted, repeated, atol=5e-3)


def test_relative_weights_tilt_the_distribution():
    X, y = draws(lambda x: stats.norm(x), 20_000)
    curves = ConditionalKDE().fit(X, y, 1e-40 * np.exp((y - X[:, 0]) / 2)).predict(GRID, LEVELS)
    assert_allclose(curves, stats.norm.ppf(LEVELS, GRID + 0.5), atol=0.1)


@pytest.mark.parametrize("weights", [[1, 1], [1, 1, 1], [30.5, 9, 1, 0.1, 0.1, 0.01, 0.01]])
def test_a_handful_of_rows_is_no_point_mass(weights):
    X, y = draws(stats.norm, len(weights))
    curves = ConditionalKDE().fit(X, y, weights).predict(X, LEVELS)
    assert np.ptp(curves, axis=1).min() > 0.2 * abs(y[1] - y[0])


def test_a_huge_bandwidth_leaves_a_proper_distribution():
    X, y = draws(stats.norm, 500)
    curves = ConditionalKDE(bandwidth_adjust=1e4).fit(X, y).predict(GRID, LEVELS)
    assert_allclose(curves, stats.norm.ppf(LEVELS, GRID), atol=1.5)


@pytest.mark.parametrize("has_ties", [False, True])
def test_rows_that_are_averaged_in_batches(has_ties):
    X, y = draws(lambda x: turning(x.round(1) if has_ties else x), 150_000)
    X, queries = (X.round(1), GRID[1::2]) if has_ties else (X, GRID)
    curves = ConditionalKDE().fit(X, y).predict(queries, LEVELS)
    assert np.abs(turning(queries).cdf(curves) - LEVELS).max() < 0.025


def test_a_curves_table_matches_its_regression():
    X = np.random.default_rng(0).lognormal(size=(100_000, 1))
    y = np.sin(3 * X[:, 0]) + np.random.default_rng(1).normal(0, 0.1, len(X))
    curve = ConditionalKDE().fit(X, y)._model.body.location
    queries = np.vstack([X[:3000], np.linspace(-1, 100, 3000)[:, None]])
    assert_allclose(curve.at(queries), curve.fit.model.predict(queries), atol=2e-4)


def test_ranks_match_numpy():
    knots, heights = table = np.array([[-3.0, 0.0, 0.5, 7.0], [0.0, 0.2, 0.9, 1.0]])
    x = np.r_[knots, -1e308, 1e308, np.random.default_rng(0).normal(0, 4, 100)]
    assert_allclose(Ranks([table]).at(x[:, None])[:, 0], np.interp(x, knots, heights), atol=1e-15)


@pytest.mark.parametrize("n_rows", [1, 12, 3000])
def test_responses_without_noise(n_rows):
    X = np.linspace(0, 1, n_rows)[:, None]
    assert_allclose(ConditionalKDE().fit(X, np.full(n_rows, 7)).predict(X, LEVELS), 7, atol=1e-6)
    assert_allclose(ConditionalKDE().fit(X, 3 * X[:, 0]).predict(X), 3 * X[:, 0], atol=0.01)


@pytest.mark.parametrize(
    ("options", "y", "message"),
    [
        ({"bounds": (0, None)}, [1, -1], "outside bounds"),
        ({"bounds": (1, 0)}, [0, 1], "low below high"),
        ({"bandwidth_adjust": 0}, [0, 1], "bandwidth_adjust"),
        ({"period": [1, 2]}, [0, 1], "period"),
        ({"weighting": "survey"}, [0, 1], "weighting"),
        ({}, [0, np.nan], "y contains NaN"),
        ({}, [0, 1, 2], "one value per row"),
    ],
)
def test_a_refused_fit_leaves_the_model_as_it_was(options, y, message):
    model = ConditionalKDE().fit(*draws(wave, 50))
    expected = model.predict(GRID)
    with pytest.raises(ValueError, match=message):
        model.set_params(**options).fit([[0], [1]], y)
    assert_array_equal(model.predict(GRID), expected)


@pytest.mark.parametrize("levels", [0, 1, 90, np.nan, [[0.5]]])
def test_bad_levels_are_refused(levels):
    with pytest.raises(ValueError, match="strictly between 0 and 1"):
        ConditionalKDE().fit(*draws(wave, 50)).predict(GRID, levels)


def test_the_series_loops_match_plain_numpy():
    rng, nodes, fine = np.random.default_rng(0), np.linspace(0, 1, 32), np.linspace(0, 1, 31_001)
    series = Series(np.cos(np.pi * np.outer([1, 2, 7], nodes)), rng.normal(size=(3, 20)), 0.05)
    shares = rng.random(20)
    found, inverses = series.cdf_and_density(shares), series.quantiles(LEVELS[None])
    for place, heights in enumerate((1 + series.coefficients.T @ series.cosines).clip(0.05)):
        density = np.interp(fine, nodes, heights)
        masses = integrate.cumulative_trapezoid(density, fine, initial=0)
        expected = [np.interp(shares[place], fine, part / masses[-1]) for part in (masses, density)]
        assert_allclose(found[:, place], expected, atol=1e-7)
        assert_allclose(inverses[place], np.interp(LEVELS, masses / masses[-1], fine), atol=1e-7)
