"""`equivalent_kernel`, against Pham's Table 1 and against integration of what it returns."""

import csv
import itertools
import pickle
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from kernsmooth import equivalent_kernel

TABLE = list(csv.DictReader((Path(__file__).parent / "data/pham_table1.csv").read_text().split()))
BINNINGS = ["simple", "linear", "cubic"]
CORRECTIONS = ["moments", "one_step", "least_squares", None]
KERNELS = {
    "gaussian": lambda u: np.exp(-u * u / 2) / np.sqrt(2 * np.pi),
    "exponential": lambda u: np.exp(-abs(u)) / 2,
    "tophat": lambda u: (abs(u) < 1) / 2,
    "linear": lambda u: (abs(u) < 1) * (1 - abs(u)),
    "cosine": lambda u: (abs(u) < 1) * np.pi / 4 * np.cos(np.pi * u / 2),
    "epanechnikov": lambda u: (abs(u) < 1) * 3 / 4 * (1 - u * u),
    "biweight": lambda u: (abs(u) < 1) * 15 / 16 * (1 - u * u) ** 2,
    "triweight": lambda u: (abs(u) < 1) * 35 / 32 * (1 - u * u) ** 3,
}

# A rule on (-50, 50) whose panels end at every knot and at -1 and 1, when h/b is 4.5.
BINS = 4.5
_nodes, _weights = np.polynomial.legendre.leggauss(6)
U = (np.arange(-450, 450)[:, None] + (_nodes + 1) / 2).ravel() / 9
DU = np.tile(_weights / 18, 900)


def test_every_cell_of_table_1():
    assert len(TABLE) == 192
    for cell in TABLE:
        correction = "one_step" if cell["corrected"] == "True" else None
        bins = float(Fraction(cell["h_over_b"]))
        result = equivalent_kernel(cell["kernel"], bins, correction=correction)
        value = getattr(result, cell["measure"])
        if cell["measure"] == "relative_variance":
            value *= result.mass
        tolerance = 2.5e-4 if cell["kernel"] == "gaussian" else 5e-5
        assert value == pytest.approx(float(cell["printed"]), abs=tolerance), cell


@pytest.mark.parametrize(
    ("kernel", "distance"), [("epanechnikov", 0.0018), ("biweight", 0.0046), ("triweight", 0.0040)]
)
def test_least_squares_distances(kernel, distance):
    result = equivalent_kernel(kernel, 8, correction="least_squares")
    assert len(result.taps) == 15
    assert round(result.relative_distance, 4) == distance


@pytest.mark.parametrize("binning", BINNINGS)
@pytest.mark.parametrize("kernel", KERNELS)
def test_measures_and_moment_conditions_by_integration(kernel, binning):
    for correction, power in itertools.product(CORRECTIONS, [0, 1, 2, 5]):
        result = equivalent_kernel(
            kernel, BINS, binning=binning, correction=correction, power=power
        )
        values, target = result(U), KERNELS[kernel](U) * U**power
        leading, following = (
            DU @ (values * U**r) / (DU @ (target * U**r)) for r in (power % 2, power % 2 + 2)
        )
        roughness = DU @ target**2
        assert result.mass == pytest.approx(DU @ values, abs=1e-12)
        assert result.relative_bias == pytest.approx(following / leading)
        assert result.relative_variance == pytest.approx(DU @ values**2 / leading**2 / roughness)
        assert result.relative_distance**2 == pytest.approx(DU @ (values - target) ** 2 / roughness)
        if correction is not None:
            assert leading == pytest.approx(1, rel=1e-9)
        if correction in ("moments", "least_squares"):
            assert following == pytest.approx(1, rel=1e-9)


@pytest.mark.parametrize("power", [0, 1, 2])
@pytest.mark.parametrize("kernel", ["gaussian", "cosine", "tophat"])
def test_least_squares_is_the_constrained_optimum(kernel, power):
    """At the optimum, the error's gradient is a combination of the constraints' gradients."""
    result = equivalent_kernel(kernel, BINS, correction="least_squares", power=power)
    j = np.arange(len(result.taps)) - len(result.taps) // 2
    triangles = np.maximum(1 - abs(BINS * U - j[:, None]), 0)
    gradient = triangles @ (DU * (result(U) - KERNELS[kernel](U) * U**power))
    constraints = j[:, None] ** (np.array([0.0, 2.0]) + power % 2)
    multipliers = np.linalg.lstsq(constraints, gradient, rcond=None)[0]
    assert_allclose(constraints @ multipliers, gradient, atol=1e-12)


@pytest.mark.parametrize(
    ("kernel", "bins", "binning"),
    [("linear", 1, "linear"), ("linear", 4, "linear"), ("tophat", 3.5, "simple")],
)
@pytest.mark.parametrize("correction", [None, "moments"])
def test_a_kernel_made_of_the_binning_spline_is_reproduced(kernel, bins, binning, correction):
    result = equivalent_kernel(kernel, bins, binning=binning, correction=correction)
    assert result.relative_distance < 1e-10


def test_it_equals_binning_and_then_convolving():
    bins, nodes = 3.0, np.arange(-30, 31)
    points = np.random.default_rng(0).normal(size=50)
    result = equivalent_kernel("biweight", bins, correction="moments", power=1)
    counts = np.maximum(1 - abs(nodes[:, None] - bins * points), 0).sum(axis=1)
    binned = bins * np.convolve(counts, result.taps, "same")
    assert_allclose(binned, result(nodes[:, None] / bins - points).sum(axis=1), atol=1e-13)


@pytest.mark.parametrize("tail_mass", [1e-2, 1e-4, 1e-9])
@pytest.mark.parametrize("bins", [2 / 3, 3, 49])
def test_gaussian_taps_end_where_they_first_hold_the_mass(bins, tail_mass):
    taps = equivalent_kernel("gaussian", bins, tail_mass=tail_mass).taps
    assert taps[1:-1].sum() < 1 - tail_mass <= taps.sum()


@pytest.mark.parametrize("power", [0, 3])
def test_other_taps_leave_out_at_most_the_tail_mass(power):
    taps = abs(equivalent_kernel("exponential", 2, power=power).taps)
    whole = abs(equivalent_kernel("exponential", 2, power=power, tail_mass=1e-15).taps).sum()
    assert taps[1:-1].sum() < (1 - 1e-4) * whole <= taps.sum()


def test_calls_keep_their_shape_and_survive_pickling():
    result = pickle.loads(pickle.dumps(equivalent_kernel("cosine", 3, binning="cubic")))
    assert result(0).shape == ()
    assert result(np.zeros((2, 3), dtype=int)).shape == (2, 3)
    assert_array_equal(result([-np.inf, -2, 2, np.inf, np.nan]), [0, 0, 0, 0, np.nan])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"kernel": "normal"}, "kernel must be one of 'gaussian'"),
        ({"binning": "exact"}, "binning must be one of 'simple'"),
        ({"correction": True}, "correction must be one of 'moments'"),
        ({"bins_per_bandwidth": "auto"}, "bins_per_bandwidth must be a positive"),
        ({"bins_per_bandwidth": np.nan}, "bins_per_bandwidth must be a positive"),
        ({"bins_per_bandwidth": 1e9}, "bins_per_bandwidth must be from"),
        ({"bins_per_bandwidth": 0.3, "correction": "moments"}, "Raise bins_per_bandwidth above"),
        ({"power": -1}, "power must be a whole number"),
        ({"power": 1.5}, "power must be a whole number"),
        ({"tail_mass": 0}, "tail_mass must be a positive"),
        ({"tail_mass": 1}, "tail_mass .* below 1"),
        ({"tail_mass": 0.5, "correction": "moments"}, "cut less of the kernel's tail"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        equivalent_kernel(**{"kernel": "gaussian", "bins_per_bandwidth": 4} | arguments)
