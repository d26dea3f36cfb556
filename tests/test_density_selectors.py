import naive_selectors
import numpy as np
import pytest
from references import for_entries, load
from samples import SHAPES, Z
from scipy import signal

from kernsmooth import BinnedKDE
from kernsmooth._core import rules
from kernsmooth._core.sample import weighted_sample
from kernsmooth._core.selectors.search import fixed_point, maximise

CROSS_VALIDATED = ["least_squares_cv", "likelihood_cv"]
PER_FEATURE = ["auto", "direct_plugin", *CROSS_VALIDATED]
ADAPTIVE = ["auto", "diffusion", *CROSS_VALIDATED]
ALL = [*ADAPTIVE, "sheather_jones", "direct_plugin"]
SMALL, BINNED = 400, 40000

pytestmark = pytest.mark.filterwarnings("ignore:Cross-validation favours")


@pytest.fixture
def rng():
    return np.random.default_rng(3)


def select(X, selector="auto", weights=None, **options):
    X = np.reshape(X, (len(X), -1))
    return BinnedKDE(bandwidth=selector, **options).fit(X, sample_weight=weights).bandwidth_


def normal_bandwidth(n, n_features=1):
    return (4 / (n_features + 2) / n) ** (1 / (n_features + 4))


def assert_within(factor, got, expected):
    assert np.all(np.abs(np.log(got / expected)) < np.log(factor)), (got, expected)


@for_entries("bw_nrd0", "bw_sj_ste", "dpik")
def test_agrees_with_r(entry, data):
    selector = {"bw_nrd0": "robust", "bw_sj_ste": "sheather_jones", "dpik": "direct_plugin"}
    # R rounds the constants of Sheather and Jones's pilots to three digits.
    tolerance = 1e-3 if entry["quantity"] == "bw_sj_ste" else entry["tolerance"]["value"]
    got = select(data, selector[entry["quantity"]])
    assert got == pytest.approx(entry["value"], rel=tolerance)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("n_rows", [7, BINNED])
def test_rules_are_exact(rng, shape, n_rows):
    X, counts = SHAPES[shape](rng, (n_rows, 2)), rng.integers(1, 4, n_rows)
    shares = np.array([0, 0.25, 0.75, 1])
    for rows, weights in ((X, None), (X.repeat(counts, axis=0), counts.astype(float))):
        sample, deviations = weighted_sample(X, weights), (rows - X[0]).std(axis=0, ddof=1)
        assert rules.standard_deviations(sample) == pytest.approx(deviations, rel=1e-11)
        expected = np.quantile(rows, shares, axis=0)
        assert rules.quantiles(sample, shares) == pytest.approx(expected, rel=1e-12)


def test_diffusion_solves_its_equation(rng):
    x = np.append(rng.normal(size=100), rng.normal(3, 0.3, 100))
    (got,) = select(x, "diffusion")
    assert got == pytest.approx(naive_selectors.diffusion(x, got / 2, got * 2), rel=1e-5)


@pytest.mark.parametrize("selector", CROSS_VALIDATED)
@pytest.mark.parametrize(
    ("n_features", "domain"),
    [(1, {}), (1, {"bounds": [(0, 1)]}), (1, {"period": [1]}), (2, {}), (4, {})],
)
def test_cross_validation_maximises_the_plain_score(rng, selector, n_features, domain):
    X = rng.beta(2, 4, (60, n_features))
    model = BinnedKDE(bandwidth=selector, **domain).fit(X)
    candidates, scores = model.cv_results_["bandwidth"], model.cv_results_["score"]
    assert candidates.shape == (len(scores), n_features)
    assert (np.diff(candidates[:, 0]) >= 0).all()
    assert (candidates[scores.argmax()] == model.bandwidth_).all()
    score = getattr(naive_selectors, selector)
    best = score(X, model.bandwidth_, **domain)
    assert scores.max() == pytest.approx(best, rel=1e-4)
    for factor in (0.9, 1.1):
        assert score(X, model.bandwidth_ * factor ** np.eye(n_features)[0], **domain) < best


@pytest.mark.parametrize("selector", ALL)
@pytest.mark.parametrize("n_rows", [SMALL, BINNED])
def test_follows_units_and_ignores_order(rng, selector, n_rows):
    x = rng.gamma(4, size=n_rows)
    expected = select(x, selector)
    for scale in (1e-12, 1e12):
        assert select(x * scale, selector) / scale == pytest.approx(expected, rel=1e-5)
    assert select(x + 1.7e9, selector) == pytest.approx(expected, rel=1e-4)
    tolerance = 5e-3 if selector in CROSS_VALIDATED else 1e-5  # a search stops near its best
    assert select(np.sort(x), selector) == pytest.approx(expected, rel=tolerance)
    weights = np.full(n_rows, 1 / n_rows)
    assert select(x, selector, weights) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("digits", [1, 15])
@pytest.mark.parametrize(
    ("selector", "shape"),
    [(selector, (100, 1)) for selector in ALL]
    + [(selector, (60, 2)) for selector in PER_FEATURE]
    + [("auto", shape) for shape in [(2 * BINNED, 1), (20000, 1), (6000, 3), (9, 30)]],
)
def test_counts_are_repeated_rows(rng, selector, shape, digits):
    X, counts = rng.normal(size=shape).round(digits), rng.integers(5, size=shape[0])
    expected = select(rng.permutation(X.repeat(counts, axis=0)), selector)
    assert select(X, selector, counts) == pytest.approx(expected, rel=1e-7)


def test_counts_are_repeated_rows_that_alone_are_binned(rng):
    x, counts = rng.normal(size=30000), rng.integers(1, 5, 30000)
    assert select(x, "auto", counts) == pytest.approx(select(x.repeat(counts)), rel=1e-5)


@pytest.mark.parametrize("selector", ALL)
def test_weights_reach_the_selector(rng, selector):
    x = rng.normal(0, 4, 20000)
    weights = np.exp(-(x**2) * 15 / 32)  # which make the rows standard normal
    expected = normal_bandwidth(weights.sum() ** 2 / (weights**2).sum())
    assert_within(1.7, select(x, selector, weights), expected)


@pytest.mark.parametrize("selector", ALL)
def test_converts_to_the_kernel(selector):
    ratio = select(Z, selector, kernel="epanechnikov") / select(Z, selector)
    assert ratio == pytest.approx(2.213804)


@pytest.mark.parametrize("selector", ALL)
@pytest.mark.parametrize("n_rows", [2000, BINNED])
@pytest.mark.parametrize("shape", ["clusters", "sentinel", "huge sentinel", "cauchy"])
def test_stands_far_rows(rng, selector, n_rows, shape):
    got = select(SHAPES[shape](rng, (n_rows, 1)), selector)
    if shape == "clusters" and selector not in ADAPTIVE:
        assert got > 1000  # as in R
    elif (shape, selector) == ("cauchy", "likelihood_cv"):
        assert got < 1
    else:
        assert_within(2.2, got, normal_bandwidth(n_rows) * (0.6 if shape == "clusters" else 1))


@pytest.mark.parametrize("selector", ALL)
def test_one_outlier_changes_little(selector):
    assert_within(1.05, select(np.append(Z, 1e4), selector), select(Z, selector))


@pytest.mark.parametrize("selector", ALL)
@pytest.mark.parametrize("x", [[0, 1], [1, 2, 4, 7, 11], [3] * 9 + [4, 7]])
def test_few_rows(selector, x):
    assert np.ptp(x) / 10 < select(x, selector) < 2 * np.ptp(x)


@pytest.mark.parametrize("selector", ALL)
@pytest.mark.parametrize("digits", [3, 15])
def test_an_atom_is_set_aside(rng, selector, digits):
    x = rng.gamma(4, size=10000).round(digits)
    assert_within(1.5, select(np.append(x, np.zeros(40000)), selector), select(x, selector))


@pytest.mark.parametrize("selector", ADAPTIVE)
def test_copies_add_no_detail(rng, selector):
    x = rng.normal(size=SMALL)
    assert_within(1.05, select(x.repeat(20), selector), select(x, selector))


@pytest.mark.parametrize("selector", ALL)
def test_rounded_data_are_no_comb(selector):
    X = load("flights", "arr_delay")
    model = BinnedKDE(bandwidth=selector).fit(X)
    heights = model.pdf(np.linspace(-40, 40, 2000)[:, None])
    assert model.bandwidth_ > 1
    assert len(signal.find_peaks(heights)[0]) == 1


def test_cross_validation_says_when_rounding_stops_it(rng):
    with pytest.warns(UserWarning, match="rounded"):
        select(rng.poisson(5, 5000), "least_squares_cv")


@pytest.mark.parametrize("selector", ALL)
def test_a_bound_is_no_sharp_feature(rng, selector):
    x = np.abs(rng.normal(size=BINNED))
    bounded = select(x, selector, bounds=(0, None))
    assert_within(2, bounded, normal_bandwidth(2 * BINNED))
    assert bounded > 2 * select(x, selector)


def test_a_flat_density_is_smoothed_flat(rng):
    assert select(rng.random(2000), bounds=(0, 1)) > 0.2
    X = rng.random((2000, 2))
    assert (select(X, bounds=(0, 1)) > select(X)).all()


@pytest.mark.parametrize(
    ("selector", "n_features"), [(selector, 1) for selector in ALL] + [("direct_plugin", 2)]
)
def test_a_period_has_no_seam(rng, selector, n_features):
    X = rng.normal(0, 2, (SMALL, n_features))
    assert_within(1.03, select(X, selector, period=24), select(X + 12, selector, period=24))


@pytest.mark.parametrize("selector", ALL)
@pytest.mark.parametrize("kind", ["plain", "zeros", "rounded", "counts"])
def test_a_stream_agrees_with_one_fit(rng, selector, kind):
    X = rng.lognormal(size=(3 * BINNED, 1)).round(2 if kind == "rounded" else 15)
    X[rng.random(len(X)) < 0.8 * (kind == "zeros")] = 0
    weights = rng.integers(1, 5, len(X)) if kind == "counts" else np.ones(len(X))
    assert_stream_agrees(X, selector, weights)


@pytest.mark.parametrize("selector", ["auto", "direct_plugin"])
def test_a_stream_of_two_features_agrees_with_one_fit(rng, selector):
    X = rng.normal(size=(6 * BINNED, 2)) @ [[1, 0.9], [0, 0.4]]
    assert_stream_agrees(X, selector, np.ones(len(X)))


def assert_stream_agrees(X, selector, weights):
    model = BinnedKDE(bandwidth=selector)
    for batch, batch_weights in zip(np.split(X, 3), np.split(weights, 3), strict=True):
        model.partial_fit(batch, sample_weight=batch_weights)
    assert_within(1.02, model.bandwidth_, select(X, selector, weights))


@pytest.mark.parametrize("selector", ["auto", "direct_plugin"])
@pytest.mark.parametrize("shape", [(500, 2), (BINNED, 2), (BINNED, 3), (500, 8), (500, 30)])
def test_normal_rows_in_several_features(rng, selector, shape):
    scales = 10.0 ** rng.uniform(-12, 12, shape[1])
    got = select(rng.normal(size=shape) * scales, selector)
    assert_within(1.45 if shape[1] > 3 else 1.2, got, scales * normal_bandwidth(*shape))


@pytest.mark.parametrize("selector", PER_FEATURE)
def test_each_feature_gets_its_own_bandwidth(rng, selector):
    X = rng.normal(size=(1000, 2))
    X[:, 0] = np.sign(X[:, 0]) + rng.normal(0, 0.1, 1000)
    narrow, wide = select(X, selector)
    assert 4 < wide / narrow < 25


def test_dependence_narrows_the_kernel(rng):
    angles = rng.uniform(0, 2 * np.pi, 2000)
    ring = np.column_stack([np.cos(angles), np.sin(angles)]) + rng.normal(0, 0.03, (2000, 2))
    assert_within(1.5, select(ring), 0.018)


@pytest.mark.parametrize("selector", PER_FEATURE)
def test_constant_counted_and_rounded_features(rng, selector):
    X = np.column_stack([rng.normal(size=500), np.full(500, 7), rng.poisson(2, 500) / 4])
    with pytest.warns(UserWarning, match="'x1'"):
        continuous, constant, counts = select(X, selector)
    assert_within(2.2, continuous, normal_bandwidth(500, 2))
    assert constant == 1
    assert counts == pytest.approx(0.25 / 8)
    assert 0.25 < select(np.column_stack([X[:, 0], rng.poisson(4, 500) / 4]), selector)[1] < 0.5


@pytest.mark.parametrize("selector", ["sheather_jones", "diffusion"])
def test_some_selectors_take_one_feature(selector):
    with pytest.raises(ValueError, match="one feature"):
        select(np.hstack([Z, Z]), selector)


def test_searches_leave_their_first_range():
    best, wide = np.array([1e-6, 1e-5]), np.array([1e-30, 1e-30])
    found, _ = maximise(lambda h: -np.square(np.log(h / best)).sum(), np.ones(2), wide, 1 / wide)
    assert found == pytest.approx(best, rel=5e-3)
    assert fixed_point(lambda h: 1e3 * h**0.5, 1, 1e-9, 1e9) == pytest.approx(1e6)
    assert fixed_point(lambda h: h / 2, 1, 1e-3, 1e3) == 1e-3
