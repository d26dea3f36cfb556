"""Default bandwidths for flags, counts, rounded values, atoms and copies, however the rows come."""

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose
from references import load
from scipy import stats

from kernsmooth import BinnedKDE
from kernsmooth._core.description.evidence import Evidence
from kernsmooth._core.description.features import describe
from kernsmooth._core.description.spacing import grid_step
from kernsmooth._core.domain import Domain
from kernsmooth._core.sample import weighted_sample

EDGES = np.array([0, 10, 20, 30, 40, 50, 60, 80, 100, 150, 250, 1000])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def in_one_go(X, **options):
    return BinnedKDE(**options).fit(X)


def in_batches(X, **options):
    model = BinnedKDE(**options)
    for batch in np.array_split(X, 20):
        model.partial_fit(batch)
    return model


def by_partition(X, **options):
    return BinnedKDE(**options).fit(da.from_array(X, chunks=(len(X) // 7, -1)))


ways = pytest.mark.parametrize(
    ("fit", "n"),
    [
        (in_one_go, 1000),
        (in_one_go, 5000),
        *((f, 200_000) for f in (in_one_go, in_batches, by_partition)),
    ],
)


def with_atom(rng, values, share, noise=0.0):
    return np.where(rng.random(values.shape) < share, noise * rng.normal(size=values.shape), values)


def in_brackets(values):
    return ((EDGES[1:] + EDGES[:-1]) / 2)[EDGES.searchsorted(values.clip(1, 999)) - 1]


KINDS = {  # how to draw it; its step, whether it has levels, and its number of atoms
    "normal": (lambda rng, n: rng.normal(size=n), 0, False, 0),
    "long tail": (lambda rng, n: rng.lognormal(0, 3, n), 0, False, 0),
    "outliers": (lambda rng, n: with_atom(rng, 1e5 * rng.random(n), 0.97, 1.0), 0, False, 0),
    "far clusters": (
        lambda rng, n: rng.normal(size=n) + 1e9 * rng.integers(3, size=n),
        0,
        False,
        0,
    ),
    "years": (lambda rng, n: rng.integers(18, 80, n), 1, False, 0),
    "tenths with rounding error": (
        lambda rng, n: rng.integers(20, size=n) / 10 + rng.integers(20, size=n) / 10,
        0.1,
        False,
        0,
    ),
    "brackets": (lambda rng, n: in_brackets(40 * rng.lognormal(0, 0.6, n)), 10, False, 0),
    "flag": (lambda rng, n: rng.random(n) < 0.02, 1, True, 0),
    "doses": (lambda rng, n: rng.choice([0, 5, 50, 100], n), 5, True, 0),
    "rare counts": (lambda rng, n: rng.poisson(0.7, n), 1, True, 0),
    "zeros": (lambda rng, n: with_atom(rng, rng.gamma(4, size=n), 0.8), 0, False, 1),
    "nearly zeros": (lambda rng, n: with_atom(rng, rng.gamma(4, size=n), 0.8, 1e-7), 0, False, 1),
    "clipped": (lambda rng, n: rng.normal(size=n).clip(-1, 0.5), 0, False, 2),
    "minutes with zeros": (lambda rng, n: with_atom(rng, rng.poisson(40, n), 0.9), 1, False, 1),
}


@pytest.mark.parametrize("n", [1000, 100_000])
@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_is_recognised(rng, kind, n):
    draw, step, has_levels, n_atoms = KINDS[kind]
    sample = weighted_sample(draw(rng, n).astype(float)[:, None])
    (feature,) = describe(Evidence.of_rows(sample, Domain.open(1)))
    assert feature.step == pytest.approx(step)
    assert (feature.has_levels, len(feature.atoms)) == (has_levels, n_atoms)


@pytest.mark.parametrize(
    ("values", "step"),
    [
        (np.arange(50) * 0.25 + 1.7e9, 0.25),
        ((np.arange(100) / 60).round(3), 1 / 60),
        ([-9999.5, 1, 2, 3, 5, 9], 1),
        (stats.norm.ppf((np.arange(200) + 0.5) / 200), 0),
        ([4], 0),
    ],
)
def test_grid_step(values, step):
    assert grid_step(np.array(values, float)) == pytest.approx(step, rel=1e-3)


@ways
@pytest.mark.parametrize(("n_groups", "shift"), [(2, 5), (2, 0), (4, 1)])
def test_groups_stay_apart_and_keep_their_own_bandwidth(rng, fit, n, n_groups, shift):
    groups = rng.integers(n_groups, size=n)
    flags = np.eye(n_groups)[groups][:, n_groups == 2 :]
    *across, along = fit(np.column_stack([flags, shift * groups + rng.normal(size=n)])).bandwidth_
    assert 2 * stats.norm.sf(0.5 / np.array(across)).sum() < 0.01
    assert along == pytest.approx(1.06 * (n / n_groups) ** -0.2, rel=0.2)


@pytest.mark.parametrize("selector", ["auto", "direct_plugin", "likelihood_cv"])
@pytest.mark.parametrize("n_smoothed", [2, 5])
def test_levels_are_no_dimension(rng, selector, n_smoothed):
    X = rng.normal(size=(600, n_smoothed))
    both = np.column_stack([np.tile(X, (2, 1)), np.repeat([0, 1], len(X))])
    both[len(X) :, :-1] = rng.normal(size=X.shape)
    *got, across = in_one_go(both, bandwidth=selector).bandwidth_
    assert across == pytest.approx(1 / 8)
    expected = in_one_go(X, bandwidth=selector).bandwidth_
    assert stats.gmean(got) == pytest.approx(stats.gmean(expected), rel=0.15)


@ways
@pytest.mark.parametrize("mean", [0.2, 1, 2, 4])
def test_counts_keep_their_variance(rng, fit, n, mean):
    X = rng.poisson(mean, (n, 1)).astype(float)
    assert fit(X).bandwidth_ ** 2 < 0.4 * X.var()


@ways
def test_whole_years_stay_smooth(rng, fit, n):
    assert 1 < fit(rng.normal(45, 12, (n, 1)).round()).bandwidth_ < 4


@ways
@pytest.mark.parametrize("noise", [0, 1e-6, 1e-12])
def test_a_near_atom_is_set_aside(rng, fit, n, noise):
    X = with_atom(rng, rng.normal(5, 1, (n, 1)), 0.8, noise)
    assert_allclose(fit(X).bandwidth_, in_one_go(X[X[:, 0] > 0.01]).bandwidth_, rtol=0.1)


def test_a_near_atom_among_few_rows(rng):
    X = np.append(1e-8 * rng.normal(size=160), rng.uniform(0, 5, 40))[:, None]
    assert in_one_go(X).pdf([[2.5]]) == pytest.approx(0.04, rel=0.4)


@ways
def test_a_narrow_peak_is_no_atom(rng, fit, n):
    X = with_atom(rng, rng.normal(size=(n, 1)), 0.1, 2e-3)
    assert_allclose(fit(X).bandwidth_, 1.06 * 2e-3 * (n / 100) ** -0.2, rtol=0.5)


def test_an_atom_that_the_subsample_misses(rng):
    X = rng.normal(size=(4_000_000, 1))
    expected = in_one_go(X).bandwidth_
    X[::2000] = 0.3
    assert_allclose(in_one_go(X).bandwidth_, expected, rtol=0.05)


@pytest.mark.parametrize("fit", [in_one_go, in_batches])
@pytest.mark.parametrize("n", [100_000, 1_000_000])
@pytest.mark.parametrize("boundary", ["reflect", "linear"])
def test_a_grid_that_ends_on_a_bound(rng, fit, n, boundary):
    grid = np.linspace(0, 1, 500)
    X = rng.choice(grid, (n, 1), p=grid**4 / (grid**4).sum())
    assert fit(X, bounds=(0, 1), boundary=boundary).pdf([[1]]) == pytest.approx(5, rel=0.1)


@pytest.mark.parametrize("copies", [2, 3, 5, 1000])
def test_copies_of_rounded_rows(copies):
    X = np.column_stack([load("faithful", name) for name in ("eruptions", "waiting")])
    assert_allclose(in_one_go(np.tile(X, (copies, 1))).bandwidth_, [0.137, 2.61], rtol=0.2)


def test_a_few_tied_rows():
    X = np.array([[3.0]] * 9 + [[4], [7]])
    assert 0.4 < in_one_go(X).bandwidth_ < X.std()


@ways
def test_brackets_are_smoothed_across_their_usual_step(rng, fit, n):
    assert 7 < fit(in_brackets(40 * rng.lognormal(0, 0.6, (n, 1)))).bandwidth_ < 11


@pytest.mark.parametrize("fit", [in_batches, by_partition])
@pytest.mark.parametrize("shape", [(400_000, 2), (400_000, 1)], ids=["apart", "together"])
def test_zeros_in_two_features_however_they_come(rng, fit, shape):
    X = rng.lognormal(size=(400_000, 2)) * (rng.random(shape) > 0.7)
    assert_allclose(fit(X).bandwidth_, in_one_go(X).bandwidth_, rtol=0.05)


def test_a_value_too_rare_for_the_subsample_is_no_constant(rng):
    X = np.column_stack([rng.normal(size=200_000), np.zeros(200_000)])
    X[77, 1] = 1e-3
    assert in_one_go(X).bandwidth_[1] < 1e-3 / 4


def test_heavy_weights_beside_an_atom_are_no_atoms(rng):
    sample = weighted_sample(
        with_atom(rng, rng.normal(size=(2000, 1)), 0.5), rng.lognormal(size=2000)
    )
    (feature,) = describe(Evidence.of_rows(sample, Domain.open(1)))
    assert feature.atoms.tolist() == [[0, 0]]


def test_copies_in_a_long_tail_are_left_out_together(rng):
    X, counts = rng.standard_cauchy((30_000, 1)), rng.integers(1, 4, 30_000)
    model = BinnedKDE(bandwidth="likelihood_cv")
    expected = model.fit(X, sample_weight=counts).bandwidth_
    assert_allclose(model.fit(X.repeat(counts, axis=0)).bandwidth_, expected, rtol=0.02)


def test_an_atom_among_rows_that_few_weights_rule(rng):
    for _ in range(5):
        X = with_atom(rng, rng.normal(size=(2000, 1)), 0.8)
        assert BinnedKDE().fit(X, sample_weight=0.9 ** np.arange(2000)).bandwidth_ > 0.1
