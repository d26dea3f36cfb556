"""The noise of more rows than a subsample holds, on nodes that a given bandwidth has spaced."""

import numpy as np
import pytest
from scipy.special import expit

from kernsmooth import BinnedLocalLinearRegressor


@pytest.mark.parametrize("bandwidth", [1.5, 3.0, 10.0])
@pytest.mark.parametrize("decimals", [0, 9])
def test_survey_weights_on_many_yes_or_no_answers(decimals, bandwidth):
    rng = np.random.default_rng(3)
    ages = rng.uniform(18, 80, (100_000, 1)).round(decimals)
    answers = rng.random(len(ages)) < expit((ages[:, 0] - 50) / 10)
    weights = rng.integers(100, 3000, len(ages))
    model = BinnedLocalLinearRegressor(bandwidth=bandwidth).fit(ages, answers, weights)
    kish = weights.sum() ** 2 / (weights @ weights)
    assert model.n_effective_ == pytest.approx(kish)
    deviation = np.sqrt(0.25 * 62 / (2 * np.sqrt(np.pi) * bandwidth * kish))
    assert model.predict([[50.0]], return_std=True)[1] == pytest.approx(deviation, rel=0.15)


@pytest.mark.parametrize("bandwidth", [3.0, 30.0])
def test_a_long_table_stays_counts(bandwidth):
    ages = np.linspace(18, 80, 20_000)
    yes = expit((ages - 50) / 10)
    counts = np.random.default_rng(0).poisson(100 * np.append(yes, 1 - yes))
    model = BinnedLocalLinearRegressor(bandwidth=bandwidth)
    model.fit(np.tile(ages, 2)[:, None], np.repeat([1, 0], len(ages)), counts)
    assert model.n_effective_ == counts.sum()


@pytest.mark.parametrize("seed", range(3))
def test_a_curve_beside_a_flag_is_not_noise(seed):
    rng = np.random.default_rng(seed)
    X = np.c_[rng.random(20_000), rng.integers(2, size=20_000)]
    y = np.sin(6 * X).sum(axis=1) + 0.5 * rng.normal(size=len(X))
    model = BinnedLocalLinearRegressor(bandwidth=0.05).fit(X, y)
    deviation = np.sqrt(0.25 / (2 * np.sqrt(np.pi) * 0.05 * 10_000))
    assert model.predict([[0.26, 1]], return_std=True)[1] == pytest.approx(deviation, rel=0.15)


def test_a_fast_wave_in_few_rows_is_not_noise():
    rng = np.random.default_rng(0)
    for x in rng.random((40, 200)):
        y = np.sin(60 * x) + 0.5 * rng.normal(size=len(x))
        assert BinnedLocalLinearRegressor().fit(x[:, None], y).bandwidth_ < 0.03
