"""A few rows do not set the bandwidth for all the others."""

import numpy as np
import pytest
from scipy import stats

from kernsmooth import BinnedKDE, BinnedLocalLinearRegressor


@pytest.mark.parametrize("wild", [[100, 101, 102], [0, 1], [497, 498, 499]])
def test_a_run_of_wild_responses_leaves_the_bandwidth(wild):
    X = np.linspace(0, 10, 500)[:, None]
    y = np.sin(X[:, 0]) + 0.2 * np.random.default_rng(0).normal(size=len(X))
    clean = BinnedLocalLinearRegressor().fit(X, y).bandwidth_
    y[wild] = 999
    assert BinnedLocalLinearRegressor().fit(X, y).bandwidth_ == pytest.approx(clean, rel=0.1)


@pytest.mark.parametrize("n_rows", [2000, 100_000])
@pytest.mark.parametrize(
    "law", [stats.gamma(0.2), stats.chi2(1), stats.beta(0.5, 0.5), stats.lognorm(3)]
)
def test_a_pole_leaves_the_other_rows_smooth(law, n_rows):
    X = law.rvs((n_rows, 1), random_state=0)
    points = law.ppf((np.arange(1000) + 0.5) / 1000)

    def absolute_error(bandwidth):
        found = np.exp(BinnedKDE(bandwidth=bandwidth).fit(X).score_samples(points[:, None]))
        return 2 * np.maximum(1 - found / law.pdf(points), 0).mean()

    assert absolute_error("auto") < 1.2 * min(map(absolute_error, np.geomspace(5e-5, 0.1, 12)))


@pytest.mark.parametrize("n_rows", [2000, 100_000])
def test_a_narrow_peak_is_no_pole(n_rows):
    rng = np.random.default_rng(0)
    x = rng.normal(size=n_rows) * np.where(rng.random(n_rows) < 0.3, 0.002, 1)
    assert BinnedKDE().fit(x[:, None]).bandwidth_ < 0.001
