"""A few rows do not set the bandwidth for all the others."""

import numpy as np
import pytest

from kernsmooth import BinnedLocalLinearRegressor


@pytest.mark.parametrize("wild", [[100, 101, 102], [0, 1], [497, 498, 499]])
def test_a_run_of_wild_responses_leaves_the_bandwidth(wild):
    X = np.linspace(0, 10, 500)[:, None]
    y = np.sin(X[:, 0]) + 0.2 * np.random.default_rng(0).normal(size=len(X))
    clean = BinnedLocalLinearRegressor().fit(X, y).bandwidth_
    y[wild] = 999
    assert BinnedLocalLinearRegressor().fit(X, y).bandwidth_ == pytest.approx(clean, rel=0.1)
