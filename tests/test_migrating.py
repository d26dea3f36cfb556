"""Every row of docs/migrating.md, against its peer. The `benchmark` extra installs them all."""

import matplotlib.figure
import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import importorskip
from references import for_entries, load
from scipy import integrate
from scipy.stats import gaussian_kde
from sklearn.neighbors import KernelDensity

from kernsmooth import AsymmetricKDE, BinnedKDE, BinnedLocalLinearRegressor, ConditionalKDE

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")

RNG = np.random.default_rng(0)
PAIRS = RNG.gamma(4, size=(400, 2)) @ [[1, 2], [0, 3]]
WEIGHTS = RNG.integers(1, 9, len(PAIRS))
X, x = PAIRS[:, :1], PAIRS[:, 0]
y = np.sin(x) + RNG.normal(size=len(x)) / 4
features = pytest.mark.parametrize("rows", [X, PAIRS], ids=["one", "two"])


def assert_same_curve(ours, theirs, tolerance=1e-7):
    assert_allclose(ours, theirs, rtol=0, atol=tolerance * np.abs(theirs).max())


@features
@pytest.mark.parametrize(
    "kernel", ["gaussian", "tophat", "epanechnikov", "exponential", "linear", "cosine"]
)
def test_scikit_learn_kernels(rows, kernel):
    ours, theirs = (
        kind(bandwidth=2, kernel=kernel).fit(rows) for kind in (BinnedKDE, KernelDensity)
    )
    their_mass = 1 - 2 / np.pi if kernel == "cosine" and rows is PAIRS else 1
    assert_same_curve(ours.pdf(rows) * their_mass, np.exp(theirs.score_samples(rows)))


@features
@pytest.mark.parametrize("rule", ["scott", "silverman"])
def test_scikit_learn_rules(rows, rule):
    factor = KernelDensity(bandwidth=rule).fit(rows).bandwidth_
    assert_allclose(BinnedKDE(bandwidth=rule).fit(rows).bandwidth_, factor * rows.std(0, ddof=1))


@features
@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["unweighted", "weighted"])
@pytest.mark.parametrize("method", ["scott", "silverman", 0.3])
def test_scipy(rows, weights, method):
    options = {"bandwidth": method, "whiten": True}
    if not isinstance(method, str):
        options = {"bandwidth": method**2 * np.atleast_2d(np.cov(rows.T, aweights=weights))}
    ours = BinnedKDE(weighting="relative", **options).fit(rows, sample_weight=weights)
    assert_same_curve(ours.pdf(rows), gaussian_kde(rows.T, method, weights)(rows.T))


@pytest.mark.parametrize(
    ("theirs", "ours", "factor"),
    [
        ("gaussian", "gaussian", 1),
        ("epa", "epanechnikov", 5**0.5),
        ("biweight", "biweight", 7**0.5),
        ("triweight", "triweight", 3),
        ("box", "tophat", 3**0.5),
    ],
)
def test_kdepy_kernels(theirs, ours, factor):
    grid, values = importorskip("KDEpy").FFTKDE(theirs, bw=0.7).fit(x).evaluate(2**16)
    model = BinnedKDE(bandwidth=0.7 * factor, kernel=ours).fit(X)
    (axis,), found = model.evaluate_grid(2**16, grid[[0, -1]])
    assert_allclose(axis, grid, atol=1e-12)
    assert integrate.trapezoid(np.abs(found - values), grid) < 3e-4


def test_kdepys_isj_depends_on_the_units_and_diffusion_does_not():
    peer = importorskip("KDEpy").FFTKDE
    theirs = [peer(bw="ISJ").fit(x * unit).bw / unit for unit in (0.1, 1000)]
    ours = [
        BinnedKDE(bandwidth="diffusion").fit(X * unit).bandwidth_ / unit for unit in (0.1, 1000)
    ]
    assert max(theirs) > 2 * min(theirs)
    assert_allclose(*ours, rtol=1e-3)


def test_kde_diffusion():
    _, _, theirs = importorskip("kde_diffusion").kde1d(x, 2**14)
    assert_allclose(BinnedKDE(bandwidth="diffusion").fit(X).bandwidth_, theirs, rtol=0.02)


def test_statsmodels_densities():
    peers = importorskip("statsmodels.nonparametric.api")
    one = peers.KDEUnivariate(x).fit(bw=0.5, fft=False)
    assert_same_curve(BinnedKDE(bandwidth=0.5).fit(X).pdf(one.support), one.density)
    two = peers.KDEMultivariate(PAIRS, "cc", bw=[0.5, 2])
    assert_same_curve(BinnedKDE(bandwidth=[0.5, 2]).fit(PAIRS).pdf(PAIRS), two.pdf())


@features
@pytest.mark.parametrize(("kind", "degree"), [("ll", 1), ("lc", 0)])
def test_statsmodels_regression(rows, kind, degree):
    bandwidth, queries = [1, 4][: rows.shape[1]], rows[:50]
    peer = importorskip("statsmodels.nonparametric.api").KernelReg
    theirs, _ = peer(y, rows, "c" * rows.shape[1], kind, bandwidth).fit(queries)
    ours = BinnedLocalLinearRegressor(bandwidth=bandwidth, degree=degree).fit(rows, y)
    assert_same_curve(ours.predict(queries), theirs)


def test_statsmodels_gamma_kernel():
    peer = importorskip("statsmodels.nonparametric.kernels_asymmetric").pdf_kernel_asym
    grid = np.linspace(0, 40, 2001)
    theirs = peer(grid, x / 4, 0.2, "gamma")
    ours = AsymmetricKDE(method="gamma", bandwidth=0.2).fit(X / 4).pdf(grid)
    assert_same_curve(ours, theirs / integrate.simpson(theirs, x=grid), 1e-5)


def test_bkde():
    peers = importorskip("r2py_kernsmooth")
    one = peers.bkde(x, bandwidth=0.5, gridsize=4001)
    _, ours = BinnedKDE(bandwidth=0.5).fit(X).evaluate_grid(4001, one["x"][[0, -1]])
    assert_same_curve(ours, one["y"], 1e-3)
    two = peers.bkde2D(PAIRS, bandwidth=np.array([0.5, 2]), gridsize=np.array([401, 401]))
    limits = [two[axis][[0, -1]] for axis in ("x1", "x2")]
    _, ours = BinnedKDE(bandwidth=[0.5, 2]).fit(PAIRS).evaluate_grid(401, limits)
    assert_same_curve(ours, two["fhat"], 5e-3)


def test_rs_density():
    # From R 4.6.1: density(faithful$eruptions, bw=0.3, n=8193, from=1, to=6), every 1024th value.
    theirs = [0.0065014, 0.230181, 0.286252, 0.0599252, 0.152112, 0.447753, 0.376165, 0.0399099]
    model = BinnedKDE(bandwidth=0.3).fit(load("faithful", "eruptions"))
    assert_same_curve(model.evaluate_grid(9, (1, 6))[1][:-1], theirs, 1e-5)


@pytest.mark.parametrize(("degree", "derivative"), [(0, 0), (1, 0), (2, 0), (1, 1), (2, 1)])
def test_locpoly(degree, derivative):
    peer = importorskip("r2py_kernsmooth").locpoly
    theirs = peer(x, y, drv=derivative, degree=degree, bandwidth=0.7, gridsize=4001)
    is_central = theirs["x"] < 8  # beyond, it matters that locpoly cuts its kernel short
    model = BinnedLocalLinearRegressor(degree=degree, bandwidth=0.7).fit(X, y)
    ours = (model.gradient if derivative else model.predict)(theirs["x"][is_central, None])
    assert_same_curve(ours.ravel(), theirs["y"][is_central], 1e-2)


# The selectors' own tests hold `bw.nrd0`, `bw.SJ`, `dpik` and `dpill` to R's values.
@for_entries("bw_ucv")
def test_rs_cross_validation(entry, data):
    (ratio,) = BinnedKDE(bandwidth="least_squares_cv").fit(data).bandwidth_ / entry["value"]
    is_heaped = entry["id"].startswith("geyser/duration")  # where R's follows the ties
    assert ratio > 1 if is_heaped else ratio == pytest.approx(1, abs=0.02)


def seaborn_curve(**options):
    axes = matplotlib.figure.Figure().subplots()
    return importorskip("seaborn").kdeplot(x=x, ax=axes, **options).lines[0].get_data()


def test_seaborn_curves():
    model = BinnedKDE(bandwidth="scott", bandwidth_adjust=0.6, weighting="relative", whiten=True)
    grid, theirs = seaborn_curve(bw_adjust=0.6, weights=WEIGHTS)
    assert_same_curve(model.fit(X, sample_weight=WEIGHTS).pdf(grid), theirs)
    grid, theirs = seaborn_curve(bw_adjust=0.6, cumulative=True)
    assert_same_curve(model.fit(X).cdf(grid), theirs, 1e-4)


def test_seaborn_clips_where_bounds_keep_the_mass():
    grid, theirs = seaborn_curve(bw_adjust=3, clip=(0, None), cut=6, gridsize=2000)
    ours = BinnedKDE(bandwidth="scott", bandwidth_adjust=3, bounds=(0, None)).fit(X).pdf(grid)
    assert integrate.trapezoid(theirs, grid) < 0.96
    assert integrate.trapezoid(ours, grid) == pytest.approx(1, abs=1e-4)


def test_seaborn_contours():
    axes, levels = matplotlib.figure.Figure().subplots(), np.array([0.1, 0.5, 0.8])
    importorskip("seaborn").kdeplot(x=x, y=PAIRS[:, 1], levels=levels, ax=axes)
    ours = BinnedKDE(bandwidth="scott", whiten=True).fit(PAIRS).density_threshold(1 - levels)
    assert_allclose(ours, axes.collections[0].levels, rtol=0.02)


def test_quantile_regression():
    rng, levels = np.random.default_rng(1), [0.1, 0.5, 0.9]
    x, queries = rng.uniform(0, 10, 20_000), np.linspace(1, 9, 9)
    y = 2 * x + (1 + x / 5) * rng.gamma(4, size=len(x)) / 2
    peer = importorskip("statsmodels.api").QuantReg(y, np.vander(x, 2))
    theirs = np.column_stack([np.polyval(peer.fit(q).params, queries) for q in levels])
    ours = ConditionalKDE().fit(x[:, None], y).predict(queries[:, None], quantiles=levels)
    assert_same_curve(ours, theirs, 0.01)


EVEN = np.linspace(0, 10, 401)
WAVE = np.sin(2 * EVEN) + np.cos(37 * EVEN**2) / 4
SPIKED = np.where(np.arange(len(EVEN)) % 20, WAVE, 9)
INNER = np.arange(2.0, 9)


def like_lowess(y, share, **options):
    bandwidth = share * np.ptp(EVEN) / 2
    model = BinnedLocalLinearRegressor(kernel="biweight", bandwidth=bandwidth, **options)
    return model.fit(EVEN[:, None], y).predict(INNER[:, None])


@pytest.mark.parametrize(
    ("y", "steps", "loss"), [(WAVE, 0, "squared_error"), (SPIKED, 3, "bisquare")]
)
def test_lowess(y, steps, loss):
    theirs = importorskip("statsmodels.nonparametric.api").lowess(y, EVEN, 0.1, steps, xvals=INNER)
    assert_same_curve(like_lowess(y, 0.1, loss=loss), theirs, 0.03)


def test_rs_lowess_and_loess():
    # From R 4.6.1 at INNER: lowess(f=0.1, delta=0), and loess(span=0.3, surface="direct").
    lowess = [-0.6828, -0.2724, 0.9011, -0.5048, -0.5067, 0.8441, -0.2715]
    gaussian = [-0.6973, -0.2382, 0.9228, -0.5018, -0.5008, 0.852, -0.2585]
    symmetric = [-0.6831, -0.2429, 0.9093, -0.503, -0.5109, 0.8417, -0.2494]
    assert_same_curve(like_lowess(SPIKED, 0.1, loss="bisquare"), lowess, 0.03)
    assert_same_curve(like_lowess(WAVE, 0.3, degree=2), gaussian, 0.03)
    assert_same_curve(like_lowess(SPIKED, 0.3, degree=2, loss="bisquare"), symmetric, 0.03)
