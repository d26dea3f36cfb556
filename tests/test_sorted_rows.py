"""Sums over windows of sorted rows, against every term added in NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from kernsmooth._core.engine.moments import Moment
from kernsmooth._core.engine.sorted_rows import SortedRows
from kernsmooth._core.engine.summary import summarise
from kernsmooth._core.responses import response_channels
from kernsmooth._core.sample import weighted_sample

MOMENTS = (
    *(Moment((power,), channel) for channel in (0, 1) for power in range(4)),
    *(Moment((power,), 3, "squared") for power in range(3)),
)


@pytest.mark.parametrize("n_rows", [1, 16, 33, 1000])
@pytest.mark.parametrize("bandwidth", [1e-3, 0.3, 1e3])
@pytest.mark.parametrize("decades", [1, 100], ids=["even weights", "wild weights"])
def test_moments_near_and_far(n_rows, bandwidth, decades):
    rng = np.random.default_rng(0)
    x, y = 1e6 + rng.standard_cauchy(n_rows).round(2), rng.normal(size=n_rows)
    weights = 10 ** -rng.uniform(0, decades, n_rows)
    sample = weighted_sample(x[:, None], weights, y)
    summary = summarise(sample, None, response_channels(1)).ordered()
    queries = np.append(x[:20], 1e6 + 3 * rng.standard_cauchy(60))
    rows = SortedRows.of(summary)
    sums = rows.sums(queries[:, None], 1 / bandwidth, MOMENTS, 1e-24)

    has_weight = summary.values[0] > 0
    u = (summary.points[has_weight, 0] - queries[:, None]) * (1 / bandwidth)
    assert_allclose(sums.shifts, -(u * u).min(axis=1) / 2, rtol=1e-15)
    kernel = np.exp(-u * u / 2 - sums.shifts[:, None])
    for moment, found in zip(MOMENTS, sums.values, strict=True):
        terms = kernel ** (1 + (moment.form == "squared")) * u ** moment.powers[0]
        terms *= summary.values[moment.channel, has_weight]
        rounding = 1e-13 * (1 - sums.shifts) * np.abs(terms).sum(axis=1)
        assert (np.abs(found - terms.sum(axis=1)) <= rounding + 1e-18 * sums.values[0]).all()
    alone = rows.sums(queries[-1:, None], 1 / bandwidth, MOMENTS, 1e-24)
    assert_array_equal(alone.values, sums.values[:, -1:])


def test_distances_that_overflow_leave_the_sums_finite():
    summary = summarise(weighted_sample(np.array([[-1e308], [0.0], [1e308]])), None).ordered()
    queries = np.array([[-1.7e308], [1.0], [1e308]])
    sums = SortedRows.of(summary).sums(queries, 1e200, MOMENTS[:3], 1e-12)
    assert np.isfinite(sums.values).all() and (sums.values[0] >= 1).all()
    assert_array_equal(sums.shifts, [-5e299, -5e299, 0])
