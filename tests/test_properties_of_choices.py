"""Properties of the models that choose their own smoothing, and so have no plain formula.

Seeds go through the models, then through the numbers of features. KERNSMOOTH_SEEDS sets how many
there are. A failing test prints its case.
"""

import os
import pickle
from dataclasses import dataclass, field, replace
from functools import cache, cached_property

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from random_cases import WEIGHTS, on_grid, pick
from samples import SHAPES, curve, queries_around
from sklearn.base import clone

from kernsmooth import BinnedKDE, ConditionalKDE, DensityOutlierDetector
from kernsmooth import BinnedLocalLinearRegressor as Regressor

pytestmark = pytest.mark.filterwarnings("ignore:No bandwidth can be selected")

MODELS = {
    "conditional": ConditionalKDE(),
    "detector": DensityOutlierDetector(),
    "adaptive density": BinnedKDE(bandwidth="adaptive"),
    "adaptive regression": Regressor(bandwidth="adaptive"),
    "bisquare": Regressor(loss="bisquare"),
    "log_loss": Regressor(loss="log_loss"),
    "poisson": Regressor(loss="poisson"),
}
RESPONSES = {
    "log_loss": lambda rng, level: 1.0 * (rng.logistic(size=len(level)) < level),
    "poisson": lambda rng, level: 1.0 * rng.poisson(np.exp(level / 2)),
}
FEATURES = [1, 2, 3, 1]
N_SEEDS = max(int(os.environ.get("KERNSMOOTH_SEEDS", "0")), len(MODELS) * len(FEATURES))


@dataclass(frozen=True)
class Case:
    seed: int
    name: str
    size: tuple[int, int]
    shape: str
    weighting: str
    X: np.ndarray = field(repr=False)
    y: np.ndarray = field(repr=False)
    weights: np.ndarray = field(repr=False)

    def fitted(self, rows=slice(None), scale=1.0):
        weights = None if self.weighting == "no" else self.weights[rows]
        return clone(MODELS[self.name]).fit(self.X[rows] * scale, self.y[rows], weights)

    @cached_property
    def model(self):
        return self.fitted()

    @cached_property
    def rows(self):
        """Some of the training rows, by their weight."""
        shares = self.weights / self.weights.sum()
        return np.random.default_rng(self.seed).choice(self.X, 100, p=shares)

    @cached_property
    def queries(self):
        return np.vstack([self.rows[:8], queries_around(np.random.default_rng(0), self.X, 0.3, 24)])

    def answers(self, model, X):
        return model.score_samples(X) if hasattr(model, "score_samples") else model.predict(X)


def with_normal_noise(rng, level):
    return level + 0.3 * rng.normal(size=len(level))


def name_of(seed):
    return list(MODELS)[seed % len(MODELS)]


def random_case(seed):
    rng, name = np.random.default_rng(seed), name_of(seed)
    size = pick(rng, [7, 40, 300, 1500, 4000]), FEATURES[seed // len(MODELS) % len(FEATURES)]
    shape, weighting = pick(rng, SHAPES), pick(rng, ["no", *WEIGHTS])
    X = on_grid(SHAPES[shape](rng, size))
    y = RESPONSES.get(name, with_normal_noise)(rng, curve(X))
    return Case(seed, name, size, shape, weighting, X, y, WEIGHTS[weighting](rng, len(X)))


def for_cases(*names):
    """Run a test on the cases of these models, or of all."""
    seeds = [seed for seed in range(N_SEEDS) if name_of(seed) in (names or MODELS)]
    assert seeds
    ids = [f"{seed}-{name_of(seed)}" for seed in seeds]
    return pytest.mark.parametrize("case", list(map(shared_case, seeds)), ids=ids)


shared_case = cache(random_case)


@for_cases()
def test_answers_are_finite_and_depend_on_neither_batch_nor_storage(case):
    expected = case.answers(case.model, case.queries)
    assert np.isfinite(expected).all(), case
    singly = [case.answers(case.model, query[None])[0] for query in case.queries[::5]]
    assert_allclose(singly, expected[::5], rtol=1e-9, err_msg=repr(case))
    copy = pickle.loads(pickle.dumps(case.model))
    assert_array_equal(case.answers(copy, case.queries), expected, repr(case))


@for_cases()
def test_units_change_nothing(case):
    scale = 2.0 ** (30 if case.seed % 3 else -30)
    expected = case.answers(case.model, case.rows)
    got, depth = case.answers(case.fitted(scale=scale), case.rows * scale), 1.0
    if hasattr(case.model, "score_samples"):  # a constant feature's bandwidth is 1 in any unit
        got += np.count_nonzero(np.ptp(case.X[case.weights > 0], axis=0)) * np.log(scale)
        depth = np.maximum(1, expected.max() - expected)
    assert (np.abs(got - expected) / depth).max() < 1e-2, case


@for_cases()
def test_row_order_changes_little(case):
    """Bandwidths may be chosen from a subsample, so they can move a little."""
    got = case.answers(case.fitted(slice(None, None, -1)), case.rows)
    assert np.abs(got - case.answers(case.model, case.rows)).mean() < 0.05, case


@for_cases("conditional")
def test_quantiles_rise_and_invert_the_distribution_function(case):
    levels = np.array([0.02, 0.3, 0.5, 0.9])
    quantiles = case.model.predict(case.queries, levels)
    assert (np.diff(quantiles) > 0).all(), case
    shares = [case.model.cdf(case.queries, column) for column in quantiles.T]
    assert_allclose(np.transpose(shares) - levels, 0, atol=1e-3, err_msg=repr(case))


@for_cases("detector")
def test_the_weight_below_the_threshold_is_the_share_asked_for(case):
    """To within one row's worth, and but for rows that tie with the threshold."""
    margins = case.model.decision_function(case.X)
    below, up_to = (np.average(side, weights=case.weights) for side in (margins < 0, margins <= 0))
    one_row = 1 / case.model.n_effective_
    assert below - one_row <= 0.05 <= up_to + one_row, case


@for_cases("adaptive density")
def test_an_adaptive_density_integrates_to_the_share_of_its_draws(case):
    model = case.model
    centre, widths = case.rows[0], model.local_bandwidth(case.rows[:1])[0]
    box = centre + 2 * widths * np.random.default_rng(0).uniform(-1, 1, (2000, len(centre)))
    heights = model.pdf(box) * np.prod(4 * widths)
    drawn = (np.abs(model.sample(4000, 0) - centre) <= 2 * widths).all(axis=1)
    error = np.sqrt(heights.var() / len(box) + heights.mean() / len(drawn))
    assert drawn.mean() == pytest.approx(heights.mean(), abs=4 * error + 1 / len(drawn)), case


@for_cases("adaptive regression", "bisquare", "log_loss", "poisson")
def test_fits_lie_in_their_intervals_and_in_the_range_of_the_loss(case):
    fits, (low, high) = (
        case.model.predict(case.queries),
        case.model.predict_interval(case.queries).T,
    )
    least, most = {"log_loss": (0, 1), "poisson": (0, np.inf)}.get(case.name, (-np.inf, np.inf))
    assert ((least <= low) & (low <= fits) & (fits <= high)).all(), case
    assert (high <= most).all() and np.isfinite(case.model.gradient(case.queries)).all(), case


@for_cases("adaptive regression", "bisquare")
def test_a_straight_line_is_reproduced(case):
    line = replace(case, y=3 + (case.X - case.X[0]).sum(axis=1))
    expected = 3 + (case.rows - case.X[0]).sum(axis=1)
    errors = np.abs(line.model.predict(case.rows) - expected)
    assert errors.max() <= 1e-2 * line.y.std() + 1e-12, case
