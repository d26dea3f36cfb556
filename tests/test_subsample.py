"""The subsample and its table of ties, against plain NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from kernsmooth._core.sample import weighted_sample
from kernsmooth._core.subsample import joint_subsample, subsample_of
from kernsmooth._core.ties import merged_ties

CUTS = [3, 50, 20_000, 21_000, 90_000]


def rows_with(n_distinct, n_features, n_rows=120_000):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(n_distinct, n_features))[rng.integers(n_distinct, size=n_rows)]
    return points, rng.uniform(0.5, 2, n_rows), 1e6 + rng.normal(size=n_rows)


def in_parts(*arrays):
    parts = zip(*(np.split(array, CUTS) for array in arrays), strict=True)
    return joint_subsample([subsample_of(weighted_sample(*part)) for part in parts])


@pytest.mark.parametrize("n_features", [1, 3])
@pytest.mark.parametrize("n_distinct", [1, 300, 50_000])
def test_ties_hold_exact_sums_over_all_their_rows(n_distinct, n_features):
    points, weights, responses = rows_with(n_distinct, n_features)
    ties = subsample_of(weighted_sample(points, weights, responses)).ties
    values, groups = np.unique(points[:, 0], return_inverse=True)
    kept = values.searchsorted(ties.points[:, 0])
    means = np.bincount(groups, weights * responses) / np.bincount(groups, weights)
    terms = (None, weights, weights**2, weights * (responses - means[groups]) ** 2)
    sums = (ties.counts, ties.weights, ties.squared_weights, ties.scatter)
    assert_allclose(sums, [np.bincount(groups, term)[kept] for term in terms], atol=1e-7)
    assert_allclose(ties.means, means[kept], rtol=1e-12)
    assert len(set(kept)) == pytest.approx(ties.share * len(values), rel=0.06)
    assert ties.is_complete == (n_distinct < 4096)


@pytest.mark.parametrize("n_distinct", [300, 6000, 1_000_000])
def test_ties_are_the_same_in_any_order_and_split(n_distinct):
    arrays = rows_with(n_distinct, 2)
    expected = subsample_of(weighted_sample(*arrays)).ties
    got = in_parts(*(array[::-1] for array in arrays)).ties
    for field, expected_field in zip(got, expected, strict=True):
        assert_allclose(field, expected_field, rtol=1e-9, atol=1e-7)


def test_a_wrong_guess_at_the_distinct_points_changes_nothing():
    sample = weighted_sample(rows_with(6000, 1)[0])
    assert_array_equal(merged_ties(sample, 1000, 1e9).points, merged_ties(sample, 1000).points)


def test_copies_have_no_scatter_and_zero_has_no_sign():
    ties = merged_ties(weighted_sample(np.array([[0.0], [-0.0]]), np.r_[0.3, 0.7], np.full(2, 0.1)))
    assert (ties.counts, ties.means, ties.scatter) == (2, 0.1, 0)


def test_rows_are_drawn_evenly_from_uneven_parts_and_stay_whole():
    numbers = np.arange(120_000.0)
    rows = in_parts(numbers[:, None], (1 + numbers) * 1e-200, -numbers).rows
    drawn = rows.points[:, 0]
    assert (np.diff(drawn) > 0).all()
    assert stats.kstest(drawn / len(numbers), "uniform").pvalue > 0.01
    assert_array_equal(rows.responses, -drawn)
    assert_allclose(rows.weights * rows.totals.unit, (1 + drawn) * 1e-200)
