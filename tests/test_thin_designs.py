"""The regression's promise where rows lie in narrow clusters and bands, however they arrive."""

from functools import lru_cache

import dask.array as da
import naive
import numpy as np
import pytest
from numpy.testing import assert_allclose
from samples import REGRESSION_TOLERANCE, is_binned
from thin_designs import DESIGNS

from kernsmooth import BinnedLocalLinearRegressor as Regressor

N_ROWS = 40_000
CUTS = [5, 1500, 3000, 20_000, 39_000]


@lru_cache(maxsize=1)
def design_of(name, n_rows=N_ROWS):
    return DESIGNS[name](np.random.default_rng(0), n_rows)


def streamed(model, X, y, order):
    for rows in np.split(order, CUTS):
        model.partial_fit(X[rows], y[rows])
    return model


WAYS = {
    "fit": lambda model, X, y: model.fit(X, y),
    "as it comes": lambda model, X, y: streamed(model, X, y, np.arange(len(X))),
    "ascending": lambda model, X, y: streamed(model, X, y, X[:, 0].argsort()),
    "descending": lambda model, X, y: streamed(model, X, y, X[:, 0].argsort()[::-1]),
    "dask": lambda model, X, y: model.fit(da.from_array(X, (17_000, -1)), da.from_array(y, 17_000)),
}


def assert_keeps_promise(name, way="fit", degree=1, kernel="gaussian", binning="auto"):
    X, y, bandwidth, queries = design_of(name, N_ROWS * (16 if kernel == "tophat" else 1))  # to bin
    model = Regressor(bandwidth=bandwidth, degree=degree, kernel=kernel, binning=binning)
    model = WAYS[way](model, X, y)
    exact, supported = naive.thin_local_fit(X, y, queries, bandwidth, degree, kernel)
    tolerances = REGRESSION_TOLERANCE if kernel == "gaussian" else {1: 1e-3, 2: 2e-2, 3: 2e-2}
    tolerance = tolerances[X.shape[1]] if binning == "auto" else 1e-9
    assert np.abs(model.predict(queries) - exact)[supported].max() <= tolerance * y.std()
    return model


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("name", DESIGNS)
def test_a_local_line_in_any_order(name, way):
    assert is_binned(assert_keeps_promise(name, way))


# No cubic is supported that near the axes, and on a parabola its terms are singular to rounding.
HIGHER = [(name, 2) for name in DESIGNS]
HIGHER += [(name, 3) for name in DESIGNS if name not in ("near the axes", "parabola")]


@pytest.mark.parametrize(("name", "degree"), sorted(HIGHER))
def test_higher_degrees(name, degree):
    assert is_binned(assert_keeps_promise(name, "ascending", degree))
    assert_keeps_promise(name, degree=degree, binning="exact")


@pytest.mark.parametrize("kernel", ["epanechnikov", "tophat", "exponential", "linear"])
@pytest.mark.parametrize("name", [name for name in DESIGNS if name != "narrow cluster in 3"])
def test_other_kernels(name, kernel):
    assert is_binned(assert_keeps_promise(name, kernel=kernel))


@pytest.mark.parametrize("degree", [2, 3])
@pytest.mark.parametrize("name", ["ring", "sorted pairs", "corner"])
def test_rows_just_outside_a_compact_window_do_not_unsettle_a_curve(name, degree):
    rng = np.random.default_rng(3)
    angles = rng.uniform(0, 2 * np.pi, 100_000)
    X, bandwidth = {
        "ring": (np.c_[np.cos(angles), np.sin(angles)] + rng.normal(0, 3e-3, (100_000, 2)), 0.18),
        "sorted pairs": (np.sort(rng.normal(size=(40_000, 2)), axis=0), 0.18),
        "corner": (rng.exponential(0.5, size=(60_000, 3)), 0.5),
    }[name]
    y, queries = np.sin(2 * X[:, 0]) + rng.normal(0, 0.3, len(X)), X[:: len(X) // 100]
    binned, exact = (
        Regressor(bandwidth=bandwidth, kernel="epanechnikov", degree=degree, binning=binning)
        for binning in ("auto", "exact")
    )
    assert is_binned(binned.fit(X, y))
    assert_allclose(binned.predict(queries), exact.fit(X, y).predict(queries), atol=0.02 * y.std())


@pytest.mark.parametrize(
    "name", ["time stamps", "bid and ask", "narrow cluster in 2", "wide kernel"]
)
def test_slopes_errors_and_degrees_of_freedom(name):
    X, y, bandwidth, queries = design_of(name)
    binned, exact = (
        Regressor(bandwidth=bandwidth, binning=binning).fit(X[-6000:], y[-6000:])
        for binning in ("auto", "exact")
    )
    assert is_binned(binned)
    queries = X[-12:]
    assert_allclose(binned.predict(queries, True)[1], exact.predict(queries, True)[1], rtol=0.01)
    slopes = exact.gradient(queries)
    assert_allclose(binned.gradient(queries), slopes, atol=2e-3 * np.abs(slopes).max())
    assert binned.effective_dof_ == pytest.approx(exact.effective_dof_, rel=0.01)


@pytest.mark.parametrize("binning", ["auto", "exact"])
@pytest.mark.parametrize("degree", [1, 2])
def test_a_feature_that_repeats_another_to_rounding_adds_nothing(binning, degree):
    rng = np.random.default_rng(1)
    x = rng.normal(size=(20_000, 1)) + 1000
    y, X = np.sin(2 * x[:, 0]) + rng.normal(size=len(x)), np.hstack([x, 0.3 * x + 0.1])
    both = Regressor(bandwidth=[0.2, 0.06], degree=degree, binning=binning).fit(X, y)
    one = Regressor(bandwidth=0.2 / np.sqrt(2), degree=degree, binning="exact").fit(x, y)
    assert_allclose(both.predict(X[:30]), one.predict(x[:30]), atol=2e-3)


@pytest.mark.parametrize("binning", ["auto", "exact"])
@pytest.mark.parametrize(("decay", "n_rows"), [(0.9, 5000), (0.99, 100_000)])
def test_weights_that_fade_to_nothing(binning, decay, n_rows):
    rng = np.random.default_rng(2)
    age = np.arange(float(n_rows))
    y, queries = np.sin(age / 500) + rng.normal(size=n_rows) / 5, age[:: n_rows // 50, None]
    model = Regressor(bandwidth=20.0, binning=binning).fit(age[:, None], y, decay**age)
    fit, std = model.predict(queries, return_std=True)
    assert np.isfinite([fit, std, model.gradient(queries)[:, 0]]).all()
    exact, _ = naive.local_fit(age[:, None], y, queries[:2], 20.0, weights=decay**age)
    assert_allclose(fit[:2], exact, atol=1e-4)
