"""The tabulated distribution function, against distributions known in closed form."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from kernsmooth._core.distribution import Distribution, Panels

SHARES = np.linspace(0, 1, 20_001)[1:-1]
STEPS = np.arange(-12.0, 13.0)
LADDER = 1.5 ** np.arange(70.0)


def tabulate(log_density, edges, support=(-np.inf, np.inf), tolerance=1e-8):
    panels = Panels(np.zeros(len(edges) - 1), edges[:-1], np.diff(edges))
    return Distribution(lambda _, at: np.exp(log_density(at)), panels, support, tolerance)


@pytest.mark.parametrize(
    ("law", "edges", "error"),
    [
        (stats.norm(), STEPS, 1e-9),
        (stats.norm(0, 1e-12), 1e-12 * STEPS, 1e-9),
        (stats.norm(0, 1e12), 1e12 * STEPS, 1e-9),
        (stats.norm(1.7e9), 1.7e9 + STEPS, 1e-6),
        (stats.cauchy(), np.r_[-LADDER[::-1], 0, LADDER], 1e-9),
        (stats.laplace(0.3), np.arange(-40.0, 41.0), 1e-8),
        (stats.uniform(0.123, 2), STEPS, 1e-8),
    ],
)
def test_cdf_is_right_and_monotone_and_ppf_inverts_it(law, edges, error):
    table = tabulate(law.logpdf, edges, law.support())
    assert_allclose(table.cdf(law.ppf(SHARES)), SHARES, rtol=0, atol=error)
    values = table.ppf(SHARES)
    assert (np.diff(values) >= 0).all()
    assert_allclose(table.cdf(values), SHARES, rtol=0, atol=1e-7 if error > 1e-7 else 1e-13)
    assert (np.diff(table.cdf(np.linspace(edges[0], edges[-1], 100_001))) >= 0).all()
    assert_array_equal(table.cdf(np.array([-1e308, 1e308])), [0, 1])
    assert_array_equal(table.ppf(np.array([0.0, 1.0])), law.support())


def test_quantiles_are_right_down_to_one_in_a_trillion():
    shares = 10.0 ** -np.arange(1, 13)
    assert_allclose(tabulate(stats.norm.logpdf, STEPS).ppf(shares), stats.norm.ppf(shares), 1e-5)


def test_a_gap_is_one_panel_and_the_mass_need_not_be_one():
    def log_density(x):
        return np.logaddexp(stats.norm.logpdf(x), np.log(3) + stats.norm.logpdf(x - 1e9))

    table = tabulate(log_density, np.r_[STEPS, 1e9 + STEPS])
    assert_allclose(table.cdf(np.array([0, 5e8, 1e9])), [0.125, 0.25, 0.625], atol=1e-7)
    assert_allclose(table.ppf(np.array([0.125, 0.625])), [0, 1e9], rtol=0, atol=1e-6)


def test_a_result_does_not_depend_on_its_batch():
    table = tabulate(stats.norm.logpdf, STEPS)
    shares = np.random.default_rng(0).random(300_000)
    for method in (table.cdf, table.ppf):
        assert_array_equal(method(shares)[::1000], method(shares[::1000]))
