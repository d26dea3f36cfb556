"""Filter design, against Pham's equations written out plainly."""

import itertools
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate

from kernsmooth._core.filters import CORRECTIONS, SPLINES, design_filter
from kernsmooth._core.kernels import KERNELS, in_form

COMPACT = [name for name, kernel in KERNELS.items() if kernel.is_compact]
RADIAL = [name for name in KERNELS if name != "gaussian"]
SOLVED = ["moments", "least_squares"]


def design(name, bins, powers, correction="moments", binning="cubic", form="plain", **options):
    return design_filter(
        in_form(KERNELS[name], form),
        bins,
        powers,
        **{"spline": SPLINES[binning], "read_out": True, "reach": 14.0} | options,
        correction=correction,
    )


def node_axes(taps, bins):
    return np.ix_(*[(np.arange(n) - n // 2) / m for n, m in zip(taps.shape, bins, strict=True)])


def assert_moments_match(taps, kernel, bins, powers, variance):
    """The equivalent kernel is a sum of splines, whose own moments are known."""
    axes, odd = node_axes(taps, bins), np.array(powers) % 2
    leading = taps * math.prod(u**r for u, r in zip(axes, odd, strict=True))
    assert leading.sum() == pytest.approx(kernel.moment(*(powers + odd)), rel=1e-9)
    for u, m, r, step in zip(axes, bins, odd, np.eye(len(bins), dtype=int), strict=True):
        moment = (leading * (u**2 + (3 if r else 1) * variance / m**2)).sum()
        assert moment == pytest.approx(kernel.moment(*(powers + odd + 2 * step)), rel=1e-9)


@pytest.mark.parametrize(
    ("name", "at_0_half_1", "variance"),
    [
        ("simple", [1, 0, 0], 1 / 12),
        ("linear", [1, 1 / 2, 0], 1 / 6),
        ("cubic", [2 / 3, 23 / 48, 1 / 6], 1 / 3),
    ],
)
def test_splines_are_the_centred_b_splines(name, at_0_half_1, variance):
    spline = SPLINES[name]
    assert_allclose(spline([0, 0.5, 1]), at_0_half_1)
    assert_array_equal(spline([-np.inf, -2, 2, 1e300]), 0)
    moment = integrate.quad(lambda x: x * x * spline(x), -2, 2, points=[-1, -0.5, 0, 0.5, 1])[0]
    assert spline.variance == variance == pytest.approx(moment)


def test_simple_binning_sends_a_midway_point_to_the_left_node():
    assert_array_equal(SPLINES["simple"](np.array([0, 1]) - 0.5), [1, 0])


@pytest.mark.parametrize("name", KERNELS)
@pytest.mark.parametrize("power", range(4))
def test_uncorrected_and_one_step_taps_follow_the_formulas(name, power):
    kernel, m, v = KERNELS[name], 5.5, 2 / 3
    even, j = power + power % 2, np.arange(-77, 78)

    def sampled(scale, exponent):
        u = j / (m * scale)
        return kernel.profile(abs(u)) / math.exp(kernel.log_mass()) * u**exponent / (m * scale)

    right_side = kernel.moment(even + 2) - (3 if power % 2 else 1) * v / m**2 * kernel.moment(even)
    scale = math.sqrt(
        sampled(1, even).sum() / kernel.moment(even) * right_side / sampled(1, even + 2).sum()
    )
    norm = scale ** (power % 2) * sampled(scale, even).sum() / kernel.moment(even)
    for correction, taps in [(None, sampled(1, power)), ("one_step", sampled(scale, power) / norm)]:
        assert_allclose(design(name, (m,), (power,), correction), np.trim_zeros(taps), rtol=1e-11)


@pytest.mark.parametrize("name", KERNELS)
def test_moments_are_met_from_coarse_to_fine_bins(name):
    for m in [*np.arange(1.5, 5, 0.125), 7.999999, 8.0, 8.000001, 100.3, 1000.0]:
        taps = design(name, (m,), (0,), binning="linear", read_out=False)
        assert taps.min() >= 0
        assert_moments_match(taps, KERNELS[name], (m,), (0,), 1 / 6)


@pytest.mark.parametrize("correction", SOLVED)
@pytest.mark.parametrize("name", KERNELS)
def test_moments_are_met_at_every_power_with_a_read_out(name, correction):
    for form, power in itertools.product(["plain", "squared"], range(7)):
        taps = design(name, (6.3,), (power,), correction, form=form)
        assert_moments_match(taps, in_form(KERNELS[name], form), (6.3,), (power,), 2 / 3)
        assert_allclose(taps[::-1], (-1) ** power * taps, atol=1e-12)


@pytest.mark.parametrize("correction", SOLVED)
@pytest.mark.parametrize("name", RADIAL)
@pytest.mark.parametrize("powers", [(0, 0), (1, 0), (1, 1), (2, 3), (0, 0, 0), (0, 1, 2)])
def test_moments_are_met_along_each_axis(name, powers, correction):
    bins = ((2.0, 1.6, 2.4) if name == "exponential" else (5.2, 9.0, 6.5))[: len(powers)]
    taps = design(name, bins, powers, correction, reach=9.0)
    assert_moments_match(taps, KERNELS[name], bins, powers, 2 / 3)


def test_coarse_unequal_axes_still_meet_the_summed_moment():
    bins = (1.83, 2.58, 2.01)
    taps = design("tophat", bins, (0, 0, 0))
    squared_radius = sum(
        u**2 + 2 / 3 / m**2 for u, m in zip(node_axes(taps, bins), bins, strict=True)
    )
    assert (taps * squared_radius).sum() == pytest.approx(3 / 5, rel=1e-9)


@pytest.mark.parametrize("correction", SOLVED)
@pytest.mark.parametrize("name", [name for name in RADIAL if name != "tophat"])
def test_decline_taps_differentiate_a_line(name, correction):
    plain, decline = KERNELS[name], in_form(KERNELS[name], "decline")
    taps = design(name, (6.0, 8.5), (1, 0), correction, form="decline")
    slope = (taps * node_axes(taps, (6.0, 8.5))[0]).sum()
    assert slope * math.exp(decline.log_mass(2) - plain.log_mass(2)) == pytest.approx(1)
    assert_moments_match(taps, decline, (6.0, 8.5), (1, 0), 2 / 3)


@pytest.mark.parametrize("correction", CORRECTIONS)
@pytest.mark.parametrize("powers", [(0, 0), (1, 0), (1, 2)])
def test_fine_taps_approach_the_radial_kernel(powers, correction):
    bins = (40.0, 55.0)
    taps = design("triweight", bins, powers, correction)
    x, y = node_axes(taps, bins)
    target = 4 / np.pi * np.maximum(1 - x * x - y * y, 0) ** 3 * x ** powers[0] * y ** powers[1]
    assert_allclose(taps * math.prod(bins), target, atol=0.01 * target.max())


def test_a_well_sampled_gaussian_has_the_closed_form():
    taps = design("gaussian", (4.0,), (0,), reach=9.0)
    variance = 4.0**2 - 2 / 3
    expected = np.exp(-(np.arange(-36, 37) ** 2) / (2 * variance)) / math.sqrt(2 * np.pi * variance)
    assert_allclose(taps, expected, rtol=1e-12)


def test_the_tophat_is_flat_but_for_its_edge_taps():
    for m in np.arange(4, 6, 0.13):
        taps = design("tophat", (m,), (0,))
        assert np.ptp(taps[1:-1]) == 0
        assert 0 < taps[0] <= taps[1]


@pytest.mark.parametrize("correction", ["moments", "one_step", None])
@pytest.mark.parametrize("name", COMPACT)
def test_compact_taps_are_not_negative_and_end_at_the_radius(name, correction):
    for bins in [(4.0,), (7.9,), (12.5,), (4.0, 7.7), (4.5, 5.0, 8.0)]:
        taps = design(name, bins, (0,) * len(bins), correction)
        radii = np.sqrt(sum(u**2 for u in node_axes(taps, bins)))
        # The bin of a tophat's edge tap straddles the radius.
        overhang = 0.5 / min(bins) if name == "tophat" and correction else 0
        assert taps.min() >= 0
        assert not taps[radii > 1 + overhang].any()


def test_least_squares_with_a_read_out_uses_the_spline_twice():
    twice_linear = design("biweight", (6.5,), (0,), "least_squares", "linear")
    assert_allclose(twice_linear, design("biweight", (6.5,), (0,), "least_squares", read_out=False))


@pytest.mark.parametrize("correction", CORRECTIONS)
def test_taps_are_cached_read_only_and_cut_at_the_reach(correction):
    taps = design("exponential", (2.0, 3.0), (0, 1), correction)
    assert taps is design("exponential", (2.0, 3.0), (0, 1), correction)
    assert taps.shape == (57, 85)
    assert not taps.flags.writeable


@pytest.mark.parametrize("correction", ["moments", "one_step", "least_squares"])
def test_binning_that_smooths_more_than_the_bandwidth_is_refused(correction):
    with pytest.raises(ValueError, match=r"smooths more.*Raise bins_per_bandwidth above 2\.45"):
        design("triweight", (2.0,), (0,), correction)


@pytest.mark.parametrize("correction", CORRECTIONS)
def test_a_power_that_no_taps_can_represent_is_refused(correction):
    with pytest.raises(ValueError, match=r"too few taps.*Raise bins_per_bandwidth"):
        design("epanechnikov", (1.0,), (2,), correction, "simple", read_out=False)
