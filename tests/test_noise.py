"""How noisy the rows are: what weights mean, and the bandwidths and errors that follow."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from references import load
from scipy.signal import lfilter
from scipy.special import expit

from kernsmooth import AsymmetricKDE, BinnedKDE, BinnedLocalLinearRegressor
from kernsmooth._core.description.groups import Groups
from kernsmooth._loops import groups as loops

Regressor = BinnedLocalLinearRegressor
QUERIES = np.linspace(0.1, 0.9, 60)[:, None]
every_estimator = pytest.mark.parametrize("kind", [BinnedKDE, AsymmetricKDE, Regressor])


@pytest.fixture
def rng():
    return np.random.default_rng(13)


def wave(x):
    return np.sin(2 * np.pi * x)


def kish(weights):
    return weights.sum() ** 2 / np.square(weights, dtype=float).sum()


def n_independent(model):
    return model._fit.noise.n_independent


def fitted(kind, x, y, weights=None, **options):
    return kind(**options).fit(x.reshape(len(x), -1), y, weights)


def survey(rng, n_rows, n_values=None, is_yes_or_no=False):
    x = rng.random(n_rows) if n_values is None else rng.integers(n_values, size=n_rows) / n_values
    y = wave(x) + 0.7 * rng.normal(size=n_rows)
    return x, 1.0 * (y > 0) if is_yes_or_no else y, rng.integers(100, 3000, n_rows)


def series(rng, n_rows, rho):
    x = np.linspace(0, 1, n_rows)
    noise = lfilter([np.sqrt(1 - rho**2)], [1, -rho], rng.normal(size=n_rows + 300))[300:]
    return x, wave(x) + 0.5 * noise, None


def clusters(rng, n_groups, size):
    x, shared = rng.random(n_groups).repeat(size), rng.normal(size=n_groups).repeat(size)
    return x, wave(x) + 0.3 * shared + 0.4 * rng.normal(size=len(x)), None


def copies(rng, n_rows, n_values=None):
    x, y, _ = survey(rng, n_rows, n_values)
    rows = rng.integers(n_rows, size=4 * n_rows)
    return x[rows], y[rows], None


def answers_by_age(rng, n_rows):
    x = rng.integers(100, size=n_rows).astype(float)
    return x, 1.0 * (rng.random(n_rows) < expit((x - 50) / 3))


def as_table(*columns):
    rows, counts = np.unique(np.column_stack(columns), axis=0, return_counts=True)
    return *rows.T, counts


def test_blocks_match_least_squares(rng):
    x, means = np.sort(rng.random(19)), rng.normal(size=19)
    weights, squares, scatter = rng.uniform(1, 3, (3, 19))
    table, sums = np.column_stack([means, weights, squares, scatter, x]), np.empty((2, 5))
    factors = np.array([[0, 0], [0, 1], [1, 1], [2, 1]])
    loops.fit_blocks_and_halve(table, factors, np.empty((5, 16)), sums)
    for found, rows in zip(sums, (slice(8), slice(8, None)), strict=True):
        precision = weights[rows] / np.sqrt(squares[rows])
        misfit = np.polyfit(x[rows], means[rows], 3, w=precision, full=True)[1][0]
        within = scatter[rows].sum(), weights[rows].sum(), (squares / weights)[rows].sum()
        assert_allclose(found, [misfit, len(precision) - 4, *within])
    pairs = np.add.reduceat([weights * means, weights, weights * x], np.arange(0, 19, 2), axis=1)
    assert_allclose(table[:9, [loops.MEAN, loops.POINT]].T, (pairs[::2] / pairs[1])[:, :9])


@pytest.mark.parametrize("spread", [1.0, 1e4])
def test_cells_keep_their_centroids_and_scatter(rng, spread):
    points, y = rng.integers(5, size=(300, 2)) * spread + rng.random((300, 2)) / 4, rng.random(300)
    cells = Groups(points, y, *np.ones((2, 300)), np.zeros(300)).in_cells(np.ones(2))
    assert cells.size == 25
    for point, mean, weight, _, scatter in zip(*cells, strict=True):
        rows = (np.abs(points - point) < 0.5).all(axis=1)
        assert_allclose(point, points[rows].mean(axis=0))
        assert_allclose(
            [mean, weight, scatter], [y[rows].mean(), rows.sum(), y[rows].var() * weight]
        )


@every_estimator
@pytest.mark.parametrize("n_values", [None, 62])
@pytest.mark.parametrize("n_rows", [300, 50_000])
def test_whole_survey_weights_are_relative(rng, kind, n_rows, n_values):
    x, y, weights = survey(rng, n_rows, n_values)
    model, relative = (fitted(kind, x, y, weights, weighting=w) for w in ("auto", "relative"))
    assert_allclose([model.n_effective_, relative.n_effective_], kish(weights))
    # AsymmetricKDE also looks for a rounding step among whole weights, as among repeated rows.
    assert_allclose(model.bandwidth_, relative.bandwidth_, 0.15 if kind is AsymmetricKDE else 1e-6)
    assert fitted(kind, x, y, weights, weighting="counts").n_effective_ == weights.sum()
    assert_allclose(fitted(kind, x, y, weights, bandwidth=0.05).n_effective_, kish(weights))


@pytest.mark.parametrize("n_values", [5, 62])
def test_survey_weights_on_yes_or_no_answers(rng, n_values):
    x, y, weights = survey(rng, 2000, n_values, is_yes_or_no=True)
    for kind in (BinnedKDE, Regressor):
        assert_allclose(fitted(kind, x, y, weights).n_effective_, kish(weights))


@every_estimator
@pytest.mark.parametrize("n_rows", [300, 200_000])
def test_a_frequency_table_is_its_rows(rng, kind, n_rows):
    x, y = answers_by_age(rng, n_rows)
    *columns, counts = as_table(x, y) if kind is Regressor else as_table(x)
    model = fitted(kind, columns[0], columns[-1], counts)
    assert model.n_effective_ == n_rows
    assert_allclose(model.bandwidth_, fitted(kind, x, y).bandwidth_, rtol=1e-3)
    relative = fitted(kind, columns[0], columns[-1], counts, weighting="relative")
    assert_allclose(relative.n_effective_, kish(counts))


def test_tables_that_come_in_batches_are_counts(rng):
    model = Regressor()
    for _ in range(6):
        x, y, counts = as_table(*answers_by_age(rng, 20_000))
        model.partial_fit(x[:, None], y, counts)
    assert model.n_effective_ == 120_000


@pytest.mark.parametrize("weighting", ["auto", "counts", "relative"])
def test_dependence_between_rows_is_measured_under_every_weighting(rng, weighting):
    x, y, _ = series(rng, 8000, 0.7)
    model = fitted(Regressor, x, y, np.full(8000, 20), weighting=weighting)
    assert_allclose(model._fit.noise.design_effect, 1.7 / 0.3, rtol=0.3)
    model = fitted(BinnedKDE, x[:500].repeat(4) ** 2 + y[:500].repeat(4), None, weighting=weighting)
    assert model.n_effective_ == 2000 and n_independent(model) == pytest.approx(500)


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, n: rng.normal(45, 12, n).round(),
        lambda rng, n: rng.normal(size=n).round(3),
        lambda rng, n: rng.poisson(1, n).astype(float),
        lambda rng, n: np.log1p(rng.poisson(rng.gamma(2, 8, n))),
        lambda rng, n: rng.lognormal(size=n) * (rng.random(n) < 0.3),
        lambda rng, n: (rng.normal(size=(n, 2)) * 25).round(),
    ],
)
@pytest.mark.parametrize("n_rows", [2000, 150_000])
def test_ties_by_chance_are_independent(rng, draw, n_rows):
    assert n_independent(fitted(BinnedKDE, draw(rng, n_rows), None)) == n_rows


def test_heaps_are_not_copies(rng):
    ages = rng.normal(40, 13, 5000).round()
    ages[::2] = 5 * (ages[::2] / 5).round()
    assert n_independent(fitted(BinnedKDE, ages, None)) == 5000


@pytest.mark.parametrize("shape", [(500, 1), (100_000, 1), (2000, 2)])
def test_a_bootstrap_sample_is_worth_half_its_rows(rng, shape):
    X = rng.normal(size=shape)
    model = fitted(BinnedKDE, X[rng.integers(len(X), size=len(X))], None)
    assert_allclose(n_independent(model), len(X) / 2, rtol=0.12)


@pytest.mark.parametrize(
    "curve",
    [
        lambda x: wave(x) + 0.5 * np.sin(300 * x),
        lambda x: 3 / (1 + ((x - 0.3) / 0.01) ** 2),
        lambda x: 3 * np.sqrt(x * (1 - x)) * np.sin(2.1 * np.pi / (x + 0.05)),
        lambda x: np.floor(7 * x),
        lambda x: 1e4 * x,
    ],
)
@pytest.mark.parametrize(("n_rows", "deviation"), [(5000, 0.4), (5000, 0.0), (50_000, 0.02)])
def test_a_curve_is_not_taken_for_noise(rng, curve, n_rows, deviation):
    x = rng.random(n_rows)
    model = fitted(Regressor, x, curve(x) + deviation * rng.normal(size=n_rows))
    assert n_independent(model) == n_rows


@pytest.mark.parametrize(("n_rows", "best"), [(2000, 2.4), (20_000, 1.4), (200_000, 0.8)])
def test_yes_or_no_by_age(rng, n_rows, best):
    assert_allclose(fitted(Regressor, *answers_by_age(rng, n_rows)).bandwidth_, best, rtol=0.2)


def test_flights():
    minutes, departure, arrival = load("flights", "sched_minute", "dep_delay", "arr_delay").T
    late = fitted(Regressor, departure, arrival > 15).predict([[45], [-10]])
    assert_allclose(late, [0.93, 0.035], atol=0.01)
    assert fitted(Regressor, minutes, arrival).effective_dof_ < 25


@pytest.mark.parametrize(
    ("make", "arguments", "best"),
    [
        (survey, (2000,), 0.042),
        (survey, (2000, 62), 0.042),
        (copies, (1000,), 0.048),
        (copies, (10_000, 62), 0.029),
        (series, (2000, 0.7), 0.05),
        (series, (40_000, 0.9), 0.034),
        (clusters, (300, 20), 0.043),
        (clusters, (100, 400), 0.053),
    ],
)
def test_bandwidths_and_standard_errors_follow_the_noise(rng, make, arguments, best):
    samples = [make(rng, *arguments) for _ in range(16)]
    numeric = [fitted(Regressor, *sample, bandwidth=best) for sample in samples]
    fits, errors = np.transpose([m.predict(QUERIES, return_std=True) for m in numeric], (1, 0, 2))
    deviation = np.sqrt(fits.var(axis=0, ddof=1).mean())
    assert_allclose(np.sqrt(np.mean(errors**2)), deviation, rtol=0.25)
    model = fitted(Regressor, *samples[0])
    assert_allclose(model.bandwidth_, best, rtol=0.3)
    assert_allclose(model.predict(QUERIES, return_std=True)[1].mean(), deviation, rtol=0.35)


@pytest.mark.parametrize("n_features", [1, 2, 3])
def test_a_wide_bandwidth_does_not_take_the_curve_for_noise(rng, n_features):
    X = rng.random((200_000, n_features))
    y = wave(X[:, 0]) * np.cos(3 * X[:, -1]) + 0.5 * rng.normal(size=len(X))
    assert n_independent(fitted(Regressor, X, y, bandwidth=0.3)) == len(X)


@pytest.mark.parametrize("n_features", [2, 3])
@pytest.mark.parametrize("n_groups", [300, 3000])
def test_clusters_among_several_features(rng, n_features, n_groups):
    X = rng.random((n_groups, n_features)).repeat(20, axis=0)
    y = X[:, 0] ** 2 + 0.6 * rng.normal(size=n_groups).repeat(20) + 0.8 * rng.normal(size=len(X))
    model = fitted(Regressor, X, y, bandwidth=0.1)
    assert_allclose(model._fit.noise.design_effect, 1 + 19 * 0.36, rtol=0.3)


@pytest.mark.parametrize("binning", ["auto", "exact", "simple", "linear"])
def test_a_small_grid_and_other_splines_show_no_dependence(rng, binning):
    X = 3 * rng.random((30_000, 3))
    for points, bandwidth in ((X.round(), 0.3), (X[:, :1], 0.05), (X[:, :2], 0.2)):
        y = np.sin(points).sum(axis=1) + 0.3 * rng.normal(size=len(X))
        model = fitted(Regressor, points, y, bandwidth=bandwidth, binning=binning)
        assert n_independent(model) == len(X)


def test_weights_that_underflow_on_tied_rows(rng):
    x, weights = rng.normal(size=40_000).round(1), 0.9 ** np.arange(40_000)
    assert n_independent(fitted(BinnedKDE, x, None, weights)) == pytest.approx(19, rel=0.5)


@pytest.mark.parametrize("n_rows", [3000, 20_000, 100_000])
@pytest.mark.parametrize("as_counts", [False, True])
def test_an_atom_of_rows_is_not_one_row_copied(rng, n_rows, as_counts):
    x, y, _ = survey(rng, n_rows)
    is_zero = rng.random(n_rows) < 0.7
    x[is_zero] = y[is_zero] = 0.0
    model = fitted(Regressor, *(as_table(x, y) if as_counts else (x, y)))
    assert model.n_effective_ == n_rows and n_independent(model) > n_rows / 1.3
    alone = fitted(Regressor, x[~is_zero], y[~is_zero])
    assert_allclose(model.bandwidth_, alone.bandwidth_, rtol=0.3)


def test_streams_and_stored_models_know_their_noise(rng):
    x, y, _ = series(rng, 60_000, 0.8)
    for bandwidth in ("auto", 0.03):
        stream = Regressor(bandwidth=bandwidth)
        for rows in np.split(np.arange(len(x)), 6):
            stream.partial_fit(x[rows, None], y[rows])
        stream = pickle.loads(pickle.dumps(stream))
        assert_allclose(stream._fit.noise.design_effect, 9, rtol=0.3)
        expected = fitted(Regressor, x, y, bandwidth=bandwidth).predict(QUERIES, return_std=True)
        assert_allclose(stream.predict(QUERIES, return_std=True)[1], expected[1], rtol=0.1)
