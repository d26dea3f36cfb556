"""A density's default grid holds its mass."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, stats

from kernsmooth import AsymmetricKDE, BinnedKDE
from kernsmooth._estimators.grids import holding_the_mass

densities = pytest.mark.parametrize("kind", [BinnedKDE, AsymmetricKDE])
SHAPES = {
    "outlier": lambda normal, rng: np.vstack([normal, np.full_like(normal[:1], 1e4)]),
    "Cauchy": lambda normal, rng: rng.standard_cauchy(normal.shape) ** 2 * np.sign(normal),
    "lognormal": lambda normal, rng: np.exp(2.5 * normal),
    "narrow peak": lambda normal, rng: normal * rng.choice([0.002, 1], (len(normal), 1)),
    "far clusters": lambda normal, rng: normal + rng.choice([0, 1e9], (len(normal), 1)),
}


def rows(shape, n_rows, n_features):
    rng = np.random.default_rng(0)
    return SHAPES[shape](rng.normal(size=(n_rows, n_features)), rng)


def mass(axes, values):
    for axis in reversed(axes):
        values = integrate.trapezoid(values, axis)
    return values


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    ("kind", "n_rows", "n_features"),
    [(kind, n, 1) for kind in (BinnedKDE, AsymmetricKDE) for n in (300, 50_000)]
    + [(BinnedKDE, 300, 2), (BinnedKDE, 50_000, 2), (AsymmetricKDE, 300, 2)],
)
def test_the_mass_is_held(kind, shape, n_rows, n_features):
    model = kind().fit(rows(shape, n_rows, n_features))
    axes, values = model.evaluate_grid()
    assert mass(axes, values) == pytest.approx(1, abs=0.01 * n_features)
    assert all((np.diff(axis) > 0).all() for axis in axes)
    assert_array_equal([axis[[0, -1]] for axis in axes], model.evaluate_grid(2)[0])
    picks = [np.random.default_rng(1).integers(len(axis), size=200) for axis in axes]
    points = np.column_stack([axis[pick] for axis, pick in zip(axes, picks, strict=True)])
    assert_allclose(values[*picks], model.pdf(points), atol=1e-3 * values.max())


@pytest.mark.parametrize(
    ("model", "n_features"),
    [
        (BinnedKDE(kernel="tophat"), 1),
        (BinnedKDE(bandwidth="adaptive"), 1),
        (BinnedKDE(bandwidth="adaptive"), 2),
        (BinnedKDE(bounds=(0, None), boundary="linear"), 1),
        (BinnedKDE(period=[1e5, None]), 2),
        (BinnedKDE(bandwidth=[[0.01, 0.009], [0.009, 0.01]]), 2),
        (AsymmetricKDE(method="gamma"), 1),
        (AsymmetricKDE(method="stepwise"), 1),
        (BinnedKDE(), 3),
    ],
    ids=str,
)
def test_with_other_options(model, n_features):
    model.fit(np.abs(rows("outlier", 500, n_features)))
    assert mass(*model.evaluate_grid()) == pytest.approx(1, abs=0.01 * n_features)


@densities
def test_the_points_go_where_the_mass_is(kind):
    model = kind().fit(rows("outlier", 500, 1))
    (axis,), values = model.evaluate_grid()
    assert len(axis) == 1024
    assert np.mean(np.abs(axis) < 4) > 0.8
    assert_allclose(integrate.cumulative_trapezoid(values, axis), model.cdf(axis[1:]), atol=2e-3)
    assert_array_equal(model.evaluate_grid()[0][0], axis)


@densities
@pytest.mark.parametrize(("n_features", "n_points"), [(1, 1024), (2, 256)])
def test_the_even_grid_stays_where_it_serves_or_is_asked_for(kind, n_features, n_points):
    X = rows("outlier", 300, n_features)
    plain, spoilt = kind().fit(X[:-1]), kind().fit(X)
    assert_array_equal(plain.evaluate_grid()[0], plain.evaluate_grid(n_points)[0])
    for axes, _ in (spoilt.evaluate_grid(n_points), spoilt.evaluate_grid(limits=(None, None))):
        assert_array_equal(axes[0], np.linspace(axes[0][0], axes[0][-1], n_points))


def test_any_model_is_served_that_has_heights_draws_and_limits():
    class Cauchy:
        def log_density(self, points):
            return stats.cauchy.logpdf(points[:, 0])

        def draw(self, rng, n_samples):
            return rng.standard_cauchy((n_samples, 1))

        def limits(self):
            return np.array([[-1e12, 1e9]])

    axis = np.linspace(-1e12, 1e9, 1024)
    grid = holding_the_mass(Cauchy(), (axis,), stats.cauchy.pdf(axis))
    assert mass(*grid) == pytest.approx(1, abs=0.01)


def test_detail_that_no_grid_can_follow_is_warned_of():
    with pytest.warns(UserWarning, match="Raise the bandwidth"):
        BinnedKDE(bandwidth=1e-30).fit([[1.0], [2.0], [3.0]]).evaluate_grid()
