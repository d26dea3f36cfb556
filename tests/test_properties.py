"""Properties that hold for any options on any data, tried on seeded random cases.

KERNSMOOTH_SEEDS sets the number of cases. A failing test prints its case.
"""

import os
import pickle
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import naive
import naive_asymmetric
import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import (
    ESTIMATORS,
    FAR_TOLERANCE,
    NEAR_TOLERANCE,
    REGRESSION_TOLERANCE,
    SHAPES,
    answers,
    curve,
    queries_around,
)

from kernsmooth import AsymmetricKDE, BinnedKDE
from kernsmooth import BinnedLocalLinearRegressor as Regressor

pytestmark = pytest.mark.filterwarnings("ignore:No bandwidth can be selected")

N_SEEDS = int(os.environ.get("KERNSMOOTH_SEEDS", "24"))
EXACT = 1e-9
RULES = ["auto", "scott", "silverman", "robust"]
SEARCHES = ["direct_plugin", "least_squares_cv"]
SELECTORS = {
    BinnedKDE: [*RULES, *SEARCHES, "likelihood_cv"],
    Regressor: ["auto", *SEARCHES, "gcv", "aicc"],
    AsymmetricKDE: [*RULES, "quantile_spacing"],
}
WEIGHTS = {
    "no": lambda rng, n: np.ones(n),
    "count": lambda rng, n: np.append(1.0, rng.integers(0, 4, n - 1)),
    "even": lambda rng, n: rng.random(n) * 10.0 ** rng.integers(-30, 3),
    "uneven": lambda rng, n: rng.lognormal(sigma=3, size=n),
}
TIED = {"ties", "spike", "sentinel", "huge sentinel"}


def pick(rng, choices):
    return list(choices)[rng.integers(len(choices))]


@dataclass(frozen=True, repr=False)
class Case:
    seed: int
    kind: type
    options: dict
    shape: str
    weighting: str
    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray

    def __repr__(self):
        data = f"{self.X.shape} {self.shape} rows with {self.weighting} weights"
        return f"{self.seed}: {self.kind.__name__}(**{self.options}) on {data}"

    def arrays(self, rows=slice(None)):
        return self.X[rows], self.y[rows], None if self.weighting == "no" else self.weights[rows]

    def having(self, **options):
        return replace(self, options=self.options | options)

    def taking(self, rows):
        return replace(self, X=self.X[rows], y=self.y[rows], weights=self.weights[rows])

    def moved(self, shift=0.0, scale=1.0):
        """The same problem in other units."""

        def ends(pair):
            return tuple(end if end is None else end * scale + shift for end in pair)

        options = dict(self.options)
        if not isinstance(bandwidth := options["bandwidth"], str):
            options["bandwidth"] = np.multiply(bandwidth, scale ** max(np.ndim(bandwidth), 1))
        if "bounds" in options:
            options["bounds"] = [ends(pair) for pair in options["bounds"]]
        if "period" in options:
            options["period"] = [period and period * scale for period in options["period"]]
        return replace(self, options=options, X=self.X * scale + shift)

    @cached_property
    def model(self):
        return self.kind(**self.options).fit(*self.arrays())

    @cached_property
    def settled(self):
        """The case with the bandwidth that was selected."""
        if not isinstance(self.options["bandwidth"], str):
            return self
        if self.options.get("whiten"):
            return self.having(bandwidth=self.model.bandwidth_matrix_, whiten=False)
        return self.having(bandwidth=self.model.bandwidth_)

    @cached_property
    def queries(self):
        """At every distance from the rows, within the bounds."""
        rng, rows = np.random.default_rng(self.seed), self.X[self.weights > 0]
        if self.kind is not Regressor and not self.is_gaussian:
            return on_grid(self.model.sample(40, self.seed)).clip(*self.box)
        points = queries_around(rng, rows, self.model.bandwidth_, 24)
        return on_grid(np.vstack([rows[rng.integers(len(rows), size=8)], points])).clip(*self.box)

    @property
    def box(self):
        pairs = np.array(self.options.get("bounds", [(None, None)]), float)
        return np.where(np.isnan(pairs), [-np.inf, np.inf], pairs).T

    @property
    def is_gaussian(self):
        return self.options["kernel"] == "gaussian"


def on_grid(values):
    """Multiples of 2**-30, which most shifts move without rounding."""
    return np.round(np.multiply(values, 2**30)) / 2**30


def random_bounds(rng, X, sides):
    gap = pick(rng, [0, 2**-6, 1])
    ends = zip((X.min(axis=0) - gap).tolist(), (X.max(axis=0) + gap).tolist(), strict=True)
    return [
        (low if "low" in side else None, max(high, low + 1) if "high" in side else None)
        for (low, high), side in zip(ends, sides, strict=True)
    ]


def random_options(rng, kind, X):
    n_features = X.shape[1]
    kernel = pick(rng, naive.KERNELS) if rng.random() < 0.45 else "gaussian"
    widths = 10 ** rng.uniform(-2 + 0.3 * min(n_features, 4), 0.3) * rng.uniform(0.5, 2, n_features)
    is_line = kind is BinnedKDE and n_features == 1
    selector = pick(rng, SELECTORS[kind] + ["sheather_jones", "diffusion"] * is_line)
    options = {"kernel": kernel, "bandwidth": pick(rng, [widths[0], widths, selector])}
    sides = [pick(rng, ["", "low", "high", "low high", "period"]) for _ in range(n_features)]
    sides = sides[:2] + [""] * (n_features - 2) if rng.random() < 0.4 else [""] * n_features
    if kind is AsymmetricKDE:
        options["method"] = pick(rng, ["continuous", "stepwise", "sample_point", "gamma", "beta"])
        if side := {"gamma": "low", "beta": "low high"}.get(options["method"]):
            sides, options["kernel"] = [side] * n_features, "gaussian"
    elif "period" in sides:
        options["period"] = [pick(rng, [3.0, 24.0]) if s == "period" else None for s in sides]
    if kind is Regressor:
        return options | {"degree": pick(rng, [0, 1, 1, 2, 3][: 5 if n_features < 4 else 3])}
    if set(sides) - {"", "period"}:
        options["bounds"] = random_bounds(rng, X, sides)
    if kind is BinnedKDE and "bounds" in options and rng.random() < 0.3:
        options["boundary"] = "linear"
    elif kind is BinnedKDE and kernel == "gaussian" and n_features > 1 and rng.random() < 0.4:
        root = np.eye(n_features) + np.tril(rng.normal(size=(n_features, n_features)), -1) / 2
        matrix = {"bandwidth": root @ root.T * np.outer(widths, widths)}
        whitened = {"bandwidth": pick(rng, RULES), "whiten": True}
        options |= pick(rng, [matrix, matrix if "period" in options else whitened])
    return options


@lru_cache(maxsize=1)
def random_case(seed):
    rng, kind = np.random.default_rng(seed), ESTIMATORS[seed % 3]
    n_features = pick(rng, [1, 1, 1, 1, 2, 2, 2, 3, 3, 5])
    is_summed = n_features > (1 if kind is AsymmetricKDE else 3)
    n_rows = pick(
        rng, [1, 2, 7, 40, 300] + ([] if is_summed else [300, 3000, 3000, 12_000, 40_000])
    )
    shape, weighting = pick(rng, SHAPES), pick(rng, ["no", *WEIGHTS])
    X = on_grid(SHAPES[shape](rng, (n_rows, n_features)))
    y = curve(X) + pick(rng, [0, 0.3]) * rng.normal(size=n_rows) + pick(rng, [0, 1000])
    weights = WEIGHTS[weighting](rng, n_rows)
    return Case(seed, kind, random_options(rng, kind, X), shape, weighting, X, y, weights)


@pytest.fixture(scope="module", params=range(N_SEEDS))
def case(request):
    return random_case(request.param)


def kernel_reach(case):
    return case.model.bandwidth_.max() * (25 if case.options["kernel"] == "exponential" else 7)


def n_turns(case, reach):
    """How many periods or bounded intervals the plain sum must take on each side."""
    lengths = [*case.options.get("period", []), *(case.box[1] - case.box[0])]
    lengths = [length for length in lengths if length and length < np.inf]
    count = 1 + int(reach / min(lengths, default=np.inf))
    if (3 * count) ** len(lengths) * (len(case.X) + 2000) > 1e6:
        pytest.skip("the plain sum has too many images")
    return count


def wrapped(case, points):
    periods = case.options.get("period", [None] * points.shape[1])
    return np.column_stack([x % p if p else x for x, p in zip(points.T, periods, strict=True)])


def unrolled(case):
    """The rows, with their copies a few periods to each side."""
    origin, count = np.zeros(case.X.shape[1]), n_turns(case, kernel_reach(case))
    turns = naive.images(origin, period=case.options.get("period"), count=count)
    X = np.concatenate(wrapped(case, case.X) + turns[:, None])
    return X, np.tile(case.y, len(turns)), np.tile(case.weights, len(turns))


def plain_regression(case):
    """The textbook fits, and the errors that the promise allows."""
    X, y, weights = unrolled(case)
    kept, n_features = weights > 0, X.shape[1]
    smoother = case.model.bandwidth_, case.options["degree"], case.options["kernel"], weights[kept]
    fits, supported = naive.local_fit(X[kept], y[kept], wrapped(case, case.queries), *smoother)
    tolerances = REGRESSION_TOLERANCE if case.is_gaussian else {1: 1e-3, 2: 2e-2, 3: 2e-2}
    allowed = tolerances.get(n_features, EXACT) * y.std() + 1e-12 * (1 + np.abs(y).max())
    return fits, np.where(supported, allowed, np.inf)


def plain_log_density(case):
    """The plain sum where there is a formula to hand, and otherwise the package's exact sum."""
    options, bandwidth = case.options, case.model.bandwidth_
    if case.kind is AsymmetricKDE or "boundary" in options:
        return case.settled.having(binning="exact").model.score_samples(case.queries)
    domain = {name: options[name] for name in ("bounds", "period") if name in options}
    reach = kernel_reach(case)
    if options.get("whiten") or np.ndim(options["bandwidth"]) == 2:
        matrix = case.model.bandwidth_matrix_
        if np.linalg.cond(matrix / np.outer(bandwidth, bandwidth)) > 1e5:
            pytest.skip("rounding the matrix changes the plain sum")
        # Far along one axis, a skewed kernel is highest many images away along another.
        bandwidth, reach = matrix, 40 * reach
    count = n_turns(case, reach)
    return naive.log_density(
        case.X, case.queries, bandwidth, options["kernel"], case.weights, count=count, **domain
    )


@lru_cache(maxsize=1)
def reference(seed):
    case = random_case(seed)
    return plain_regression(case) if case.kind is Regressor else plain_log_density(case)


def assert_keeps_promise(case, got):
    """`got` answers `case.queries` as the plain sum does."""
    n_features, exact = case.X.shape[1], reference(case.seed)
    assert not np.isnan(got).any()
    if not case.is_gaussian and case.shape in TIED:
        return
    if case.kind is Regressor:
        errors = np.nan_to_num(np.abs(got - exact[0])) / exact[1]
    elif not case.is_gaussian:
        # The queries are draws, so the mean estimates the integrated error, give or take its own.
        with np.errstate(invalid="ignore"):
            errors = 2 * np.abs(np.tanh(np.where(got == exact, 0, got - exact) / 2))
        errors = errors.mean() - errors.std(ddof=1) / np.sqrt(len(errors))
        errors /= {1: 1e-3, 2: 1e-2, 3: 1e-2}.get(n_features, EXACT)
    elif case.kind is AsymmetricKDE:
        errors = np.abs(np.exp(got - exact.max()) - np.exp(exact - exact.max()))
        errors /= 1e-4 if n_features == 1 else EXACT
    else:
        whitening = np.linalg.inv(np.linalg.cholesky(case.model.bandwidth_matrix_)).T
        rows = case.X[case.weights > 0]
        is_near = [(((rows - q) @ whitening) ** 2).sum(axis=1).min() <= 16 for q in case.queries]
        near, far = NEAR_TOLERANCE.get(n_features, EXACT), FAR_TOLERANCE.get(n_features, EXACT)
        depth = np.maximum(1, exact.max() - exact)
        errors = np.abs(got - exact) / depth / np.where(is_near, near, far)
    assert errors.max() <= 1, case


def test_agreement_with_the_plain_sum(case):
    assert_keeps_promise(case, answers(case.model, case.queries))


def test_asymmetric_formulas(case):
    if case.kind is not AsymmetricKDE or len(case.X) > 40 or np.abs(case.X).max() > 1e3:
        return
    rows = case.taking(case.weights > 0)
    bounds, bandwidth = case.options.get("bounds", [(None, None)])[0], case.model.bandwidth_[0]
    if rows.X.shape[1] > 1 or np.isin(rows.X, case.box).any():
        return
    weights = rows.weights / rows.weights.sum() * case.model.n_effective_
    method, kernel = case.options["method"], case.options["kernel"]
    exact = naive_asymmetric.density(
        case.queries, rows.X, weights, method, bandwidth, kernel, bounds
    )
    assert_allclose(case.model.pdf(case.queries), exact, rtol=0, atol=1e-4 * exact.max())


def test_every_answer_is_finite(case):
    model, queries = case.model, case.queries
    results = [model.bandwidth_, np.log(model.bandwidth_), model.n_effective_]
    if case.kind is Regressor:
        results += [model.predict(queries), model.effective_dof_]
        assert not np.isnan(model.predict_interval(queries, kind="prediction")).any(), case
    else:
        results += [model.pdf(queries), model.score(queries), model.sample(20, 0)]
    if case.kind is not AsymmetricKDE:
        results.append(model.gradient(queries))
    if case.kind is BinnedKDE and np.count_nonzero(case.weights) > 1:
        assert not np.isnan(model.loo_score_samples(*case.arrays(slice(1))[::2])).any(), case
    assert [np.isfinite(result).all() for result in results] == [True] * len(results), case


def test_unit_mass(case):
    """The cdf runs from 0 to 1, and is the integral of the density."""
    if case.kind is Regressor or case.X.shape[1] > 1:
        return
    model = case.model
    ends = np.array([[-1e300], [1e300]])
    if "period" in case.options:
        ends = np.array([[0], [case.options["period"][0] * (1 - 1e-15)]])
    assert_allclose(model.cdf(ends), [0, 1], rtol=0, atol=1e-4)
    low = model.ppf(np.random.default_rng(case.seed).random())
    high = min(low + model.bandwidth_[0], case.box[1, 0], ends[1, 0])
    if abs(low) < 1e8 * model.bandwidth_[0]:
        edges = np.linspace(low, high, 20_001)[:, None]
        mass = model.pdf((edges[1:] + edges[:-1]) / 2).mean() * (high - low)
        assert mass == pytest.approx(np.ptp(model.cdf(edges[[0, -1]])), abs=1e-3), case


def test_shift(case):
    shift = 24.0 * 2**9
    moved = case.settled.moved(shift)
    if np.array_equal(moved.X - shift, case.X) and np.abs(case.queries).max() < shift:
        assert_keeps_promise(case, answers(moved.model, case.queries + shift))


def test_scaling(case):
    scale = 2.0 ** (40 if case.seed % 2 else -40)
    got = answers(case.settled.moved(scale=scale).model, case.queries * scale)
    volume = 0 if case.kind is Regressor else case.X.shape[1] * np.log(scale)
    assert_keeps_promise(case, got + volume)


def test_row_order(case):
    order = np.argsort(-case.X[:, -1])
    assert_keeps_promise(case, answers(case.settled.taking(order).model, case.queries))


def repeated(case):
    rows = np.repeat(np.arange(len(case.X)), case.weights.astype(int))
    return replace(case.taking(rows), weighting="no")


def test_weights_are_repeats(case):
    if case.weighting == "count":
        assert_keeps_promise(case, answers(repeated(case.settled).model, case.queries))


def test_a_selector_ignores_units_order_and_repeats(case):
    rows = wrapped(case, case.X[case.weights > 0])
    if case.settled is case or not np.ptp(rows, axis=0).all():
        return
    variants = [(case.moved(scale=1024.0), 1024), (case.taking(slice(None, None, -1)), 1)]
    if case.weighting == "count":
        variants.append((repeated(case), 1))
    ratios = [other.model.bandwidth_ / scale / case.model.bandwidth_ for other, scale in variants]
    assert_allclose(ratios, 1, rtol=0.1, err_msg=repr(case))


def test_neither_batch_nor_threads_change_a_result(case, monkeypatch):
    expected = answers(case.model, case.queries)
    singly = [answers(case.model, query[None])[0] for query in case.queries[::5]]
    assert_array_equal(singly, expected[::5])
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", numba.config.NUMBA_NUM_THREADS + 2)
    many = np.tile(case.queries, (10, 1))
    assert_array_equal(answers(replace(case).model, many), np.tile(expected, 10))


def test_pickling(case):
    copy = pickle.loads(pickle.dumps(case.model))
    assert_array_equal(answers(copy, case.queries), answers(case.model, case.queries))


@pytest.mark.parametrize("way", ["partial_fit", "merge"])
def test_batches_agree_with_one_fit(case, way):
    if case.kind is AsymmetricKDE:
        return
    rows, options = np.flatnonzero(case.weights), case.settled.options
    cuts = (len(rows) * np.sort(np.random.default_rng(case.seed).random(3)) ** 3).astype(int)
    first, *others = (case.arrays(batch) for batch in np.split(rows, cuts) if len(batch))
    model = case.kind(**options).fit(*first)
    for batch in others:
        if way == "merge":
            model.merge(case.kind(**options).fit(*batch))
        else:
            model.partial_fit(*batch)
    assert model.n_effective_ == pytest.approx(case.model.n_effective_)
    assert_keeps_promise(case, answers(model, case.queries))


@pytest.mark.filterwarnings("ignore:The stored summary is too coarse")
def test_a_selector_survives_batches(case):
    if case.kind is AsymmetricKDE or case.settled is case:
        return
    model, rows = case.kind(**case.options), np.flatnonzero(case.weights)
    for batch in filter(len, np.split(rows, [1, 5, len(rows) // 2 + 5])):
        model.partial_fit(*case.arrays(batch))
    assert not np.isnan(answers(model, case.queries)).any(), case
    if np.ptp(wrapped(case, case.X[rows]), axis=0).all():
        assert_allclose(model.bandwidth_, case.model.bandwidth_, rtol=0.1, err_msg=repr(case))
