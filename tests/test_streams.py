"""partial_fit and merge agree with one fit."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import (
    BANDWIDTHS,
    REGRESSION_TOLERANCE,
    SHAPES,
    assert_matches_plain_sum,
    assert_promise,
    curve,
    is_binned,
    queries_around,
)
from sklearn.base import clone

from kernsmooth import BinnedKDE
from kernsmooth import BinnedLocalLinearRegressor as Regressor
from kernsmooth._core.fitting import settings


def streamed(model, cuts, *arrays):
    for batch in zip(*(np.split(array, cuts) for array in arrays), strict=True):
        model.partial_fit(*batch)
    return model


def merged(model, cuts, *arrays):
    batches = zip(*(np.split(array, cuts) for array in arrays), strict=True)
    first, *others = (clone(model).fit(*batch) for batch in batches)
    for other in others:
        first.merge(other)
    return first


ways = pytest.mark.parametrize("combined", [streamed, merged])
CUTS = [1, 3, 40, 700, 900, 20_000, 20_001, 31_000]


@ways
@pytest.mark.parametrize("n_features", [1, 2, 3, 4])
@pytest.mark.parametrize("shape", ["cauchy", "sorted", "ties", "clusters"])
def test_density_of_any_split(combined, shape, n_features):
    rng = np.random.default_rng(0)
    X, bandwidth = SHAPES[shape](rng, (40_000, n_features)), BANDWIDTHS.get(n_features, 0.5)
    weights = rng.random(len(X))
    model = combined(BinnedKDE(bandwidth=bandwidth), CUTS, X, weights, weights)
    assert model.n_effective_ == pytest.approx(weights.sum() ** 2 / (weights**2).sum())
    assert_matches_plain_sum(model, X, queries_around(rng, X, bandwidth, 30), weights)


@ways
@pytest.mark.parametrize(
    "options",
    [
        {"bounds": (0, None)},
        {"bounds": "data"},
        {"bounds": (0, None), "boundary": "linear"},
        {"period": 2.0},
        {"bandwidth": [[0.04, 0.02], [0.02, 0.04]]},
        {"kernel": "biweight"},
        {"binning": "linear"},
    ],
)
def test_density_options(combined, options):
    X = np.random.default_rng(1).exponential(size=(40_000, np.ndim(options.get("bandwidth")) or 1))
    model = BinnedKDE(**{"bandwidth": 0.1} | options)
    expected = clone(model).fit(X).score_samples(X[:200])
    assert_promise(combined(model, CUTS, X).score_samples(X[:200]), expected, True, X.shape[1])


@ways
@pytest.mark.parametrize("n_features", [1, 2])
@pytest.mark.parametrize("noise", [0, 0.3])
@pytest.mark.parametrize("options", [{}, {"degree": 2}, {"degree": 0}, {"period": 5.0}])
def test_regression_on_a_drifting_stream(combined, n_features, noise, options):
    rng = np.random.default_rng(2)
    X = rng.normal(size=(40_000, n_features))
    X = X[X[:, 0].argsort()]
    y = 1e6 + np.exp(X[:, 0] / 3) + noise * rng.normal(size=len(X))
    weights, queries = rng.integers(1, 3, len(X)), X[200:-200:300] * 0.7
    model = Regressor(bandwidth=BANDWIDTHS[n_features], **options)
    fit, std = clone(model).fit(X, y, weights).predict(queries, return_std=True)
    got_fit, got_std = combined(model, CUTS, X, y, weights).predict(queries, return_std=True)
    assert_allclose(got_fit, fit, rtol=0, atol=REGRESSION_TOLERANCE[n_features] * y.std())
    assert_allclose(got_std, std, rtol=0.01, atol=1e-4)


@ways
def test_a_streamed_line_is_reproduced_in_its_gaps(combined):
    X = np.random.default_rng(3).random((40_000, 1))
    X[20_000:] += 9
    model = combined(Regressor(bandwidth=0.3), CUTS, X, 2 * X[:, 0] + 1)
    assert_allclose(model.predict([[5], [20]]), [11, 41], rtol=1e-8)


def test_batches_with_and_without_weights_and_in_any_units():
    rng = np.random.default_rng(4)
    X = rng.normal(size=(30_000, 1))
    y, weights = curve(X) + rng.normal(size=len(X)), np.r_[np.ones(15_000), rng.random(15_000)]
    model = Regressor(bandwidth=0.1).fit(X[:15_000], y[:15_000])
    model.partial_fit(X[15_000:], y[15_000:], weights[15_000:])
    expected = Regressor(bandwidth=0.1).fit(X, y, weights).predict(X[:50], True)
    assert_allclose(model.predict(X[:50], True), expected, atol=1e-5)
    weights[15_000:] *= 8
    density = streamed(BinnedKDE(bandwidth=0.1), [15_000], X, y, weights * 1e-200)
    assert_matches_plain_sum(density, X, X[:20], weights)


@pytest.mark.filterwarnings("ignore:No bandwidth can be selected")
@ways
@pytest.mark.parametrize("is_sorted", [False, True])
@pytest.mark.parametrize(
    ("n_features", "options"),
    [(1, {}), (1, {"bandwidth": "robust"}), (2, {"bandwidth": "scott", "whiten": True})],
)
def test_a_selector_chooses_again(combined, is_sorted, n_features, options):
    rng = np.random.default_rng(5)
    X = rng.normal(size=(400_000, n_features)).cumsum(axis=1)
    X = X[X[:, 0].argsort()] if is_sorted else X
    model = combined(BinnedKDE(**options), [2, 50, 50_000, 200_000, 390_000], X)
    assert is_binned(model)
    assert_allclose(model.bandwidth_, BinnedKDE(**options).fit(X).bandwidth_, rtol=0.02)
    assert_matches_plain_sum(model, X, queries_around(rng, X, model.bandwidth_, 20))


def test_a_summary_that_has_become_too_coarse_says_so_and_stays_right():
    rng = np.random.default_rng(6)
    X = np.vstack([rng.normal(size=(40_000, 1)), rng.normal(size=(400_000, 1)) / 1000])
    model = BinnedKDE(bandwidth="robust").fit(X[:40_000])
    with pytest.warns(UserWarning, match="too coarse"):
        model.partial_fit(X[40_000:])
    assert_matches_plain_sum(model, X, queries_around(rng, X, model.bandwidth_, 20))


@pytest.mark.parametrize("bandwidth", [0.05, "scott"])
def test_memory_does_not_grow_with_a_stationary_stream(bandwidth):
    rng, model, sizes = np.random.default_rng(7), BinnedKDE(bandwidth=bandwidth), []
    for batch in range(400):
        model.partial_fit(rng.random((2000, 1)))
        sizes.append(sum(r.n_bytes for r in (model._state.base.record, *model._state.pending)))
        assert model.n_effective_ == 2000 * (batch + 1)
    assert max(sizes) < 2**21 < 8 * model.n_effective_ / 3


@pytest.mark.parametrize(
    ("batch", "message"),
    [
        ({"X": np.r_[np.ones(30_000), np.nan][:, None]}, "NaN"),
        ({"X": [[0.5, 0.5]]}, "features"),
        ({"X": [[-1.0]]}, "outside bounds"),
        ({"X": [[0.5]], "sample_weight": [-1]}, "negative"),
    ],
)
def test_a_bad_batch_changes_nothing(batch, message):
    model = BinnedKDE(bandwidth=0.1, bounds=(0, None)).fit(np.linspace(0, 1, 5000)[:, None])
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match=message):
        model.partial_fit(**batch)
    assert pickle.dumps(model) == before


def test_batches_may_be_reused_by_the_caller():
    model, buffer = BinnedKDE(bandwidth=1.0).fit(np.zeros((1000, 1))), np.ones((10, 1))
    model.partial_fit(buffer)
    buffer[:] = 50
    assert model.pdf([[50]]) < 1e-100


def test_merge_refuses_unlike_models_and_leaves_its_argument_alone():
    X = np.random.default_rng(8).normal(size=(5000, 2))
    model, other = BinnedKDE(bandwidth=0.2).fit(X), BinnedKDE(bandwidth=0.2).fit(X + 1)
    before, others_before = model.pdf(X[:9]), pickle.dumps(other)
    for unlike, message in [
        (BinnedKDE(bandwidth=0.3).fit(X), "bandwidth"),
        (BinnedKDE(bandwidth=0.2, kernel="linear").fit(X), "kernel"),
        (BinnedKDE(bandwidth=0.2).fit(X[:, :1]), "number of features"),
        (BinnedKDE(bandwidth=0.2), "not fitted"),
        (Regressor(bandwidth=0.2).fit(X, X[:, 0]), "Only another BinnedKDE"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            model.merge(unlike)
    assert_array_equal(model.pdf(X[:9]), before)
    assert model.merge(other).n_effective_ == 10_000
    model.partial_fit(X).pdf(X[:9])
    assert pickle.dumps(other) == others_before


@pytest.mark.parametrize("combine", [streamed, merged])
def test_a_steep_and_nearly_straight_first_batch(combine):
    X = np.geomspace(1e-6, 10, 100_000)[:, None]
    y, queries = np.log(X[:, 0]), X[::999]
    fit, std = combine(Regressor(bandwidth=0.3), 100, X, y).predict(queries, True)
    exact = Regressor(bandwidth=0.3, binning="exact").fit(X, y).predict(queries, True)
    assert_allclose(fit, exact[0], atol=1e-4 * y.std())
    assert_allclose(std, exact[1], rtol=0.01)


def test_a_constant_first_batch_fixes_no_bins():
    rows = np.random.default_rng(10).normal(size=(200_000, 1)) / 1000
    with pytest.warns(UserWarning, match="constant"):
        model = BinnedKDE(bandwidth="scott").fit(np.zeros((40_000, 1)))
    expected = BinnedKDE(bandwidth="scott").fit(np.vstack([np.zeros((40_000, 1)), rows]))
    assert_allclose(model.partial_fit(rows).bandwidth_, expected.bandwidth_, rtol=0.02)


def test_merging_ties_with_one_stray_row():
    X, y = np.full((1000, 1), 0.123), np.zeros(1000)
    X[[0, 700], 0], y[[0, 700]] = (1.0, -0.5), (1.0, 1.0)
    model, queries = Regressor(bandwidth=1.3), np.linspace(-0.1, 0.35, 91)[:, None]
    expected = clone(model).fit(X, y).predict(queries)
    got = merged(model, [400], X, y).predict(queries)
    assert_allclose(got, expected, rtol=0, atol=REGRESSION_TOLERANCE[1] * y.std())


def test_merging_rows_that_are_all_too_far_out_to_bin():
    X = np.repeat([[1e30], [2e30]], 800, axis=0)
    model = BinnedKDE(bandwidth=1).fit(X).merge(BinnedKDE(bandwidth=1).fit(X))
    assert_allclose(model.pdf([[1e30]]), 0.5 / np.sqrt(2 * np.pi))


def test_regressions_on_lattices_that_do_not_nest_still_merge(monkeypatch):
    monkeypatch.setattr(settings, "_ROWS_BEFORE_BINNING", (2**15,) * 3)
    rng = np.random.default_rng(11)
    X = rng.random((130_000, 3))
    y = np.sin(4 * X).sum(axis=1) + rng.normal(size=len(X))
    model, other = Regressor().fit(X[:40_000], y[:40_000]), Regressor().fit(X[40_000:], y[40_000:])
    lattice, others = (each._fit.record.summary.grid.lattice for each in (model, other))
    assert not lattice.nests_with(others)
    model.merge(other)
    exact = Regressor(bandwidth=model.bandwidth_, binning="exact").fit(X, y).predict(X[:50])
    assert_allclose(model.predict(X[:50]), exact, atol=REGRESSION_TOLERANCE[3] * y.std())
    assert_allclose(model.bandwidth_, Regressor().fit(X, y).bandwidth_, rtol=0.15)
