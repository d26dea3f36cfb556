"""What keeps a selection on many rows quick must leave its answer alone."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from kernsmooth import BinnedKDE, BinnedLocalLinearRegressor
from kernsmooth._core.fitting import fit
from kernsmooth._core.regression.global_line import global_line, less_line, scatter_about
from kernsmooth._core.selectors.density import joint


@pytest.mark.parametrize("n_useful", [1, 3])
def test_three_features_are_binned_once(monkeypatch, n_useful):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2**20, 3))
    y = np.sin(2 * X[:, :n_useful]).sum(axis=1) + rng.normal(size=len(X)) / 2
    passes, summary_for = [], fit.summary_for
    monkeypatch.setattr(fit, "summary_for", lambda *args: passes.append(1) or summary_for(*args))
    BinnedLocalLinearRegressor().fit(X, y)
    assert len(passes) == 1


@pytest.mark.parametrize("n_features", [1, 2, 3])
def test_scatter_about_a_line_is_that_of_its_residuals(n_features):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60_000, n_features))
    y = 50 * X.sum(axis=1) + rng.normal(size=len(X))
    summary = BinnedLocalLinearRegressor(bandwidth=0.3).fit(X, y)._fit.record.summary
    widths = summary.grid.lattice.bin_widths
    line = global_line(summary, np.ones(n_features, bool), widths, summary.grid.shear)
    _, values, n_nodes = less_line(summary, line, widths).as_rows()
    weights, sums, squares = values[:, :n_nodes]
    found = scatter_about(line, summary.grid)
    assert_allclose(found / weights, squares / weights - (sums / weights) ** 2, atol=1e-8)


def test_some_of_a_long_tail_give_the_bandwidth_of_all(monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.standard_cauchy((600_000, 2))
    model = BinnedKDE().fit(X)
    assert len(model._fit.record.summary.points) > 2**17
    monkeypatch.setattr(joint, "with_few_kept_rows", lambda problem, *_: problem)
    assert_allclose(model.bandwidth_, BinnedKDE().fit(X).bandwidth_, rtol=0.03)
