"""Properties that hold for any options on any data, tried on seeded random cases.

Each property takes one case for each seed, from among those that it applies to. Seeds go through
the strata in turn; KERNSMOOTH_SEEDS sets their number. A failing test prints its case.
"""

import os
import pickle
from dataclasses import replace

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from plain_answers import assert_keeps_promise, has_promise
from random_cases import STRATA, first_case, shared_case, stratum_of
from samples import ESTIMATORS, answers, is_binned

from kernsmooth import AsymmetricKDE, BinnedKDE
from kernsmooth import BinnedLocalLinearRegressor as Regressor

pytestmark = pytest.mark.filterwarnings(
    "ignore:No bandwidth can be selected", "ignore:Cross-validation chose the"
)

N_SEEDS = max(int(os.environ.get("KERNSMOOTH_SEEDS", "0")), len(STRATA))
STREAMING = [BinnedKDE, Regressor]
DENSITIES = [BinnedKDE, AsymmetricKDE]
SHIFT = 24.0 * 2**9  # a whole number of each period
PROPERTIES = {}


def holds_for(*conditions, kinds=ESTIMATORS, most_features=5):
    """Run a test on each seed's first case that meets the conditions."""

    def parametrize(test):
        strata = [s for s in STRATA if s.kind in kinds and s.n_features <= most_features]
        cases = [first_case(s, conditions) for s in range(N_SEEDS) if stratum_of(s) in strata]
        PROPERTIES[test.__name__] = cases, kinds, most_features
        return pytest.mark.parametrize("case", [as_param(case) for case in cases])(test)

    return parametrize


def as_param(case):
    name = "{}.{}-{}-{}-{}".format(*case.seed, case.kind.__name__, *case.stratum[1:])
    return pytest.param(case, id=name)


def has_counts(case):
    return case.weighting == "count" and case.weights.max() > 1


def has_several_rows(case):
    return len(case.rows) > 1


def selects_from_spread(case):
    return case.selects and np.ptp(case.wrapped(case.rows), axis=0).all()


def is_near_the_origin(case):
    """So that a shift rounds neither rows nor queries."""
    return np.abs(case.X).max() < SHIFT


@holds_for(has_promise)
def test_agreement_with_the_plain_sum(case):
    assert_keeps_promise(case, answers(case.model, case.queries))


@holds_for(has_promise, is_near_the_origin)
def test_shift(case):
    assert_keeps_promise(case, answers(case.fixed.moved(SHIFT).model, case.queries + SHIFT))


@holds_for(has_promise)
def test_scaling(case):
    scale = 2.0 ** (40 if sum(case.seed) % 2 else -40)
    got = answers(case.fixed.moved(scale=scale).model, case.queries * scale)
    volume = 0 if case.kind is Regressor else case.n_features * np.log(scale)
    assert_keeps_promise(case, got + volume)


@holds_for(has_promise, has_several_rows)
def test_row_order(case):
    order = np.argsort(-case.X[:, -1])
    assert_keeps_promise(case, answers(case.fixed.taking(order).model, case.queries))


@holds_for(has_counts, has_promise)
def test_weights_are_repeats(case):
    counted = case.fixed.having(weighting="counts")  # "auto" may take them for survey weights
    assert_keeps_promise(counted, answers(counted.repeated().model, counted.queries))


def uneven_batches(case):
    rows = np.flatnonzero(case.weights)
    cuts = 1 + (len(rows) - 1) * np.sort(np.random.default_rng(case.seed).random(3)) ** 3
    return [case.arrays(batch) for batch in np.split(rows, cuts.astype(int)) if len(batch)]


@holds_for(has_promise, has_several_rows, kinds=STREAMING)
def test_batches_agree_with_one_fit(case):
    model = case.kind(**case.fixed.options)
    for batch in uneven_batches(case):
        model.partial_fit(*batch)
    assert model.n_effective_ == pytest.approx(case.fixed.model.n_effective_)
    assert_keeps_promise(case, answers(model, case.queries))


@holds_for(has_promise, has_several_rows, kinds=STREAMING)
def test_merged_models_agree_with_one_fit(case):
    model, *others = (case.kind(**case.fixed.options).fit(*rows) for rows in uneven_batches(case))
    for other in others:
        model.merge(other)
    assert model.n_effective_ == pytest.approx(case.fixed.model.n_effective_)
    assert_keeps_promise(case, answers(model, case.queries))


@holds_for(kinds=DENSITIES)
def test_a_densitys_methods_agree(case):
    model, queries = case.model, case.queries
    logs, draws = model.score_samples(queries), model.sample(20, 0)
    assert_allclose(model.pdf(queries), np.exp(logs), rtol=1e-12, equal_nan=False)
    floored = np.where(logs == -np.inf, np.log(np.finfo(float).tiny), logs)
    assert model.score(queries) == pytest.approx(floored.sum()), case
    assert_array_equal(draws.clip(*case.box), draws)
    results = [np.log(model.bandwidth_), model.n_effective_, floored, draws]
    if case.kind is BinnedKDE:
        results.append(model.gradient(queries))
    assert [np.isfinite(result).all() for result in results] == [True] * len(results), case


@holds_for(has_several_rows, lambda case: "boundary" not in case.options, kinds=[BinnedKDE])
def test_leaving_a_row_out_lowers_the_density_there(case):
    X, _, weights = case.arrays(np.flatnonzero(case.weights)[:5])
    left_out, kept = case.model.loo_score_samples(X, weights), case.model.score_samples(X)
    assert (left_out <= kept + (1e-9 if case.is_exact else 2e-2)).all(), case


@holds_for(kinds=[Regressor])
def test_a_regressions_methods_agree(case):
    model, queries = case.model, case.queries
    fits, errors = model.predict(queries, return_std=True)
    assert_allclose(fits, model.predict(queries), rtol=1e-6, atol=1e-4 * case.y.std())
    low, high = model.predict_interval(queries).T
    lower, higher = model.predict_interval(queries, kind="prediction").T
    assert (errors >= 0).all(), case
    assert ((low <= fits) & (fits <= high)).all(), case
    inner = model.predict_interval(queries, 0.5, "prediction").T
    assert ((lower <= inner[0]) & (inner[0] <= inner[1]) & (inner[1] <= higher)).all(), case
    results = [np.log([*model.bandwidth_, model.effective_dof_]), fits, model.gradient(queries)]
    assert [np.isfinite(result).all() for result in results] == [True] * len(results), case


@holds_for(is_near_the_origin, kinds=DENSITIES, most_features=1)
def test_unit_mass(case):
    """The cdf runs from 0 to 1, and is the integral of the density."""
    model, ends = case.model, np.array([[-1e300], [1e300]])
    if "period" in case.options:
        ends = np.array([[0], [case.options["period"][0] * (1 - 1e-15)]])
    assert_allclose(model.cdf(ends), [0, 1], rtol=0, atol=1e-4)
    low = model.ppf(np.random.default_rng(case.seed).random())
    high = min(low + model.bandwidth_[0], case.box[1, 0], ends[1, 0])
    edges = np.linspace(low, high, 20_001)[:, None]
    mass = model.pdf((edges[1:] + edges[:-1]) / 2).mean() * (high - low)
    assert mass == pytest.approx(np.ptp(model.cdf(edges[[0, -1]])), abs=1e-3), case


@holds_for(selects_from_spread)
def test_a_selector_ignores_units_and_order(case):
    scaled, reversed_ = case.moved(scale=1024.0), case.taking(slice(None, None, -1))
    others = [scaled.model.bandwidth_ / 1024, reversed_.model.bandwidth_]
    assert_allclose(others / case.model.bandwidth_, 1, rtol=0.1, err_msg=repr(case))


@holds_for(has_counts, selects_from_spread)
def test_a_selector_takes_weights_for_repeats(case):
    repeated = case.repeated().model
    assert_allclose(repeated.bandwidth_, case.model.bandwidth_, rtol=0.1, err_msg=repr(case))


@pytest.mark.filterwarnings("ignore:The stored summary is too coarse")
@holds_for(selects_from_spread, kinds=STREAMING)
def test_a_selector_survives_batches(case):
    model, rows = case.kind(**case.options), np.flatnonzero(case.weights)
    for batch in filter(len, np.split(rows, [1, 5, len(rows) // 2 + 5])):
        model.partial_fit(*case.arrays(batch))
    assert not np.isnan(answers(model, case.queries)).any(), case
    assert_allclose(model.bandwidth_, case.model.bandwidth_, rtol=0.1, err_msg=repr(case))


@holds_for()
def test_neither_batch_nor_threads_change_a_result(case, monkeypatch):
    expected = answers(case.model, case.queries)
    singly = [answers(case.model, query[None])[0] for query in case.queries[:32:5]]
    assert_array_equal(singly, expected[:32:5])
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", numba.config.NUMBA_NUM_THREADS + 2)
    many = np.tile(case.queries, (10, 1))
    assert_array_equal(answers(replace(case).model, many), np.tile(expected, 10))


@holds_for()
def test_pickling(case):
    copy = pickle.loads(pickle.dumps(case.model))
    assert_array_equal(answers(copy, case.queries), answers(case.model, case.queries))


shared_case.cache_clear()  # frees the cases that no property took


def takes_the_fast_path(case):
    if case.kind is AsymmetricKDE:
        return not case.is_exact and len(np.unique(case.rows)) > 512
    return is_binned(case.model)


@pytest.mark.parametrize("name", PROPERTIES)
def test_each_estimator_and_number_of_features_is_tried_on_both_paths(name):
    cases, kinds, most_features = PROPERTIES[name]
    expected = {
        (kind, n_features, is_fast)
        for kind in kinds
        for n_features in ([1, 2, 3] if kind is AsymmetricKDE else [1, 2, 3, 5])
        for is_fast in (False, n_features <= (1 if kind is AsymmetricKDE else 3))
        if n_features <= most_features
    }
    tried = {(case.kind, case.n_features, takes_the_fast_path(case)) for case in cases}
    assert {each[:2] for each in tried} == {each[:2] for each in expected}
    assert {each[::2] for each in tried} == {each[::2] for each in expected}
    # Whether three features are binned at a selected bandwidth is up to the selector.
    left_open = {(kind, 3, True) for kind in kinds if "selector" in name}
    assert tried - left_open == expected - left_open
