"""Each stage of the engine alone: its input is made, and its output checked, in plain NumPy."""

import functools
from dataclasses import replace
from typing import NamedTuple

import naive
import naive_stages as plain
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from kernsmooth._core.engine import readout
from kernsmooth._core.engine.accuracy import Scheme
from kernsmooth._core.engine.anchored import AnchoredConvolution
from kernsmooth._core.engine.binning import bin_sample, bin_values
from kernsmooth._core.engine.coarsening import coarsened
from kernsmooth._core.engine.convolution import Convolution
from kernsmooth._core.engine.grid import Grid
from kernsmooth._core.engine.lattice import Lattice
from kernsmooth._core.engine.layers import WEIGHT_ONLY, Channel, expansion_of, layers_of
from kernsmooth._core.engine.merging import merged
from kernsmooth._core.engine.moments import Moment
from kernsmooth._core.engine.summary import Summary, summarise
from kernsmooth._core.engine.taps import FilterBank
from kernsmooth._core.engine.tiles import Tiles
from kernsmooth._core.filters import SPLINES
from kernsmooth._core.kernels import KERNELS
from kernsmooth._core.sample import weighted_sample

LOCAL_LINE = Channel(1, 0, 2), Channel(1, 1, 1), Channel(1, 2, 0), Channel(2, 0, 2)
LEVEL = 0.75

for_each_size = pytest.mark.parametrize("n_features", [1, 2, 3])
for_each_task = pytest.mark.parametrize(
    "channels", [WEIGHT_ONLY, LOCAL_LINE], ids=["density", "regression"]
)


class Rows(NamedTuple):
    points: np.ndarray
    weights: np.ndarray
    responses: np.ndarray

    def values(self, channels, level=LEVEL):
        return plain.channels(channels, self.weights, self.responses - level)

    def sample(self):
        return weighted_sample(self.points, self.weights, self.responses)


def random_rows(n_rows, n_features, seed=0):
    """A cloud a few tiles wide around the origin, and a far cluster."""
    rng = np.random.default_rng(seed)
    tiles = rng.normal(size=(n_rows, n_features)) * 0.6 + 40.5 * (rng.random((n_rows, 1)) < 0.1)
    points = tiles * plain.TILE_SIDES[n_features] / lattice_of(n_features).scales
    return Rows(points, rng.uniform(0.5, 2, n_rows), rng.normal(size=n_rows))


def lattice_of(n_features, factors=1.0, crowd=0):
    return Lattice(tuple((np.array([7.0, 0.3, 110.0])[:n_features] * factors).tolist()), crowd)


def plain_grid(rows, lattice, channels, level=LEVEL, slant=0.02, tiles=slice(None)):
    """On some of the tiles that hold rows, each anchored at its first row."""
    keys, first = np.unique(plain.tile_keys(rows.points, lattice.scales), axis=0, return_index=True)
    keys, anchors, n_features = keys[tiles].copy(), rows.points[first[tiles]], keys.shape[1]
    shear = None
    if channels is not WEIGHT_ONLY and n_features > 1:
        shear = np.eye(n_features)
        shear[0, 1] = slant
    patch = (plain.TILE_SIDES[n_features] + 3) ** n_features
    nodes = np.zeros((len(layers_of(channels, n_features)), len(keys), patch))
    grid = Grid(lattice, channels, keys, nodes, anchors, shear)
    return replace(grid, nodes=plain.binned(grid, rows.points, rows.values(channels, level))[0])


def emptied(grid):
    return replace(grid, nodes=np.zeros_like(grid.nodes))


def assert_same_sums(got, expected, tolerance=1e-10):
    """Each layer or moment, to a share of its largest value."""
    assert np.shape(got) == np.shape(expected)
    for ours, theirs in zip(got, expected, strict=True):
        assert np.abs(ours - theirs).max() < tolerance * np.abs(theirs).max()


def assert_holds(summary, rows):
    """Every row is either on the nodes or kept as it is."""
    values = rows.values(summary.channels, summary.level)
    nodes, missed = plain.binned(summary.grid, rows.points, values)
    assert_same_sums(summary.grid.nodes, nodes, 1e-8)
    ours, theirs = np.argsort(summary.points[:, 0]), missed[np.argsort(rows.points[missed, 0])]
    assert_array_equal(summary.points[ours], rows.points[theirs])
    assert_allclose(summary.values[:, ours], values[:, theirs], rtol=1e-9, atol=1e-12)
    assert summary.totals.n_rows == len(rows.points)
    assert summary.totals.weight == pytest.approx(rows.weights.sum())


# Binning


@for_each_task
@for_each_size
@pytest.mark.parametrize("given", ["rows", "values"])
def test_binning(given, n_features, channels):
    rows = random_rows(3001, n_features)
    expected = plain_grid(rows, lattice_of(n_features), channels, tiles=slice(None, None, 2))
    grid = emptied(expected)
    if given == "rows":
        missed = bin_sample(grid, rows.sample(), LEVEL)
    else:
        missed = bin_values(grid, rows.points, rows.values(channels))
    assert_same_sums(grid.nodes, expected.nodes, 1e-8)
    outside = np.flatnonzero(plain.tile_numbers(rows.points, grid.lattice.scales, grid.keys) < 0)
    assert len(outside) > 100
    assert_array_equal(np.sort(missed), outside)


@for_each_task
@pytest.mark.parametrize(("n_features", "is_sorted"), [(1, False), (1, True), (2, False)])
def test_binning_in_chunks_and_copies(n_features, is_sorted, channels):
    few = random_rows(2000, n_features)
    grid = plain_grid(few, lattice_of(n_features), channels, tiles=slice(None, -1))
    expected, grid = 300 * grid.nodes, emptied(grid)
    order = np.argsort(few.points[:, 0]).repeat(300) if is_sorted else np.tile(np.arange(2000), 300)
    missed = bin_sample(grid, Rows(*(part[order] for part in few)).sample(), LEVEL)
    assert_same_sums(grid.nodes, expected, 1e-8)
    is_outside = plain.tile_numbers(few.points, grid.lattice.scales, grid.keys) < 0
    assert_array_equal(np.sort(missed), np.flatnonzero(is_outside[order]))


@for_each_size
@pytest.mark.parametrize(("name", "degree"), [("simple", 0), ("linear", 1)])
def test_binning_with_other_splines(name, degree, n_features):
    rows = random_rows(500, n_features)
    lattice = replace(lattice_of(n_features), spline=SPLINES[name])
    grid = summarise(rows.sample(), lattice).grid
    tiles, places = np.nonzero(grid.nodes[0] > 1e-12)
    nodes, ours = np.unique(plain.on_lattice(places, grid.keys[tiles]), axis=0, return_inverse=True)
    weights = plain.spline(rows.points[:, None] * lattice.scales - nodes, degree).prod(axis=2)
    got = np.bincount(ours.ravel(), grid.nodes[0, tiles, places])
    assert_allclose(got, rows.weights @ weights, atol=1e-10)
    assert got.sum() == pytest.approx(rows.weights.sum())


@for_each_task
@pytest.mark.parametrize(("n_rows", "n_features"), [(2000, 2), (2000, 3), (20_000, 1), (20_000, 2)])
def test_a_summary_bins_crowded_tiles_and_keeps_other_rows(n_rows, n_features, channels):
    rows = random_rows(n_rows, n_features)
    rows.points[:5] *= 1e3
    summary = summarise(rows.sample(), lattice_of(n_features, crowd=20), channels)
    assert_holds(summary, rows)
    kept = plain.tile_keys(summary.points, summary.lattice.scales)
    assert 0 < np.unique(kept, axis=0, return_counts=True)[1].max() < 20


# The default taps


def bank_of(kernel, bins, reach=1.0):
    return FilterBank(Scheme(KERNELS[kernel]), SPLINES["cubic"], bins, reach)


def binned_kernel(taps, bins, rows, query):
    """Bin, filter and read out: what a row at each place gives the query."""
    around = list(plain.nodes_around(query[None], bins))
    targets, weights = (np.concatenate(part) for part in zip(*around, strict=True))
    return weights @ plain.filtered(rows, bins, taps, targets)


@pytest.mark.parametrize(("form", "variance"), [("plain", 1.0), ("squared", 0.5)])
@pytest.mark.parametrize("power", [0, 1, 2, 3])
@pytest.mark.parametrize(("bins", "tolerance"), [(16.0, 4e-7), (4.5, 8e-5)])
def test_gaussian_taps_undo_the_splines(bins, tolerance, power, form, variance):
    taps = bank_of("gaussian", (bins,), 7.0).taps(Moment((power,), form=form), (0,))
    rows, query = np.linspace(-8, 8, 801)[:, None], np.array([0.123])
    u = (rows - query)[:, 0]
    expected = u**power * np.exp(-(u**2) / (2 * variance))
    got = binned_kernel(taps, (bins,), rows, query)
    # A narrower kernel and higher powers bend more within a bin.
    assert_same_sums([got], [expected], tolerance * (1 + power) / variance**2)


@pytest.mark.parametrize("bins", [2.75, 4.5])
def test_gaussian_taps_and_two_splines_have_a_gaussians_cumulants(bins):
    taps = bank_of("gaussian", (bins,), 9.0).taps(Moment((0,)), (0,))
    steps = np.arange(len(taps)) - len(taps) // 2
    second, fourth = (np.average(steps**power, weights=taps) for power in (2, 4))
    assert second + 2 / 3 == pytest.approx(bins**2, rel=1e-9)
    assert fourth - 3 * second**2 - 2 / 30 == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("kernel", naive.KERNELS[1:])
@pytest.mark.parametrize("bins", [(24.0,), (8.0, 11.0)])
def test_other_taps_have_the_kernels_shape_mass_and_variance(bins, kernel):
    reach, n_features = 1.0 if kernel in naive.COMPACT else 20.0, len(bins)
    bank, axes = bank_of(kernel, bins, reach), tuple(range(n_features))
    taps = bank.taps(Moment((0,) * n_features), axes)
    u = (np.indices(taps.shape).T - np.array(taps.shape) // 2) / bins
    mass = naive.kernel_mass(kernel, n_features)
    assert taps.sum() / np.prod(bins) == pytest.approx(mass, rel=1e-6)
    # The kernel's variance along an axis, from its mass in two more dimensions.
    variance = naive.kernel_mass(kernel, n_features + 2) / mass / (2 * np.pi)
    with_splines = np.average(u[..., 0] ** 2, weights=taps.T) + 2 / 3 / bins[0] ** 2
    assert with_splines == pytest.approx(variance, rel=2e-3)
    rows = np.random.default_rng(0).uniform(-1.3, 1.3, (500, n_features))
    expected = naive.PROFILES[kernel](np.linalg.norm(rows, axis=1))
    slope_taps = bank.taps(Moment((1,) + (0,) * (n_features - 1)), axes)
    for each, factor in (taps, 1.0), (slope_taps, rows[:, 0]):
        errors = binned_kernel(each, bins, rows, np.zeros(n_features)) - factor * expected
        assert np.abs(errors).mean() < (0.05 if kernel == "tophat" else 0.005)


# Coarsening


@for_each_task
@pytest.mark.parametrize("factors", [[2], [16], [1, 2], [4, 2], [2, 1, 4]], ids=str)
def test_coarsening_is_binning_on_the_coarser_lattice(factors, channels):
    n_features = len(factors)
    rows, lattice = random_rows(1000, n_features), lattice_of(n_features, np.divide(1, factors))
    grid = coarsened(plain_grid(rows, lattice_of(n_features), channels), lattice)
    expected, missed = plain.binned(grid, rows.points, rows.values(channels))
    assert grid.lattice == lattice and not len(missed)
    assert_same_sums(grid.nodes, expected)
    if channels is LOCAL_LINE:  # digits are kept only if an anchor lies amid its rows
        assert_array_equal(plain.tile_keys(grid.anchors, lattice.scales), grid.keys)


# Convolution

FILTERS = {
    "separable": lambda d: bank_of("gaussian", (5.0, 3.0, 2.5)[:d], 5.0),
    "radial": lambda d: bank_of("epanechnikov", (5.0, 3.0, 2.5)[:d]),
    "by FFT": lambda d: bank_of("epanechnikov", [(600.0,), (22.0, 18.0), (8.0, 7.0, 6.0)][d - 1]),
}


def moments_of(grid):
    """For a density, its slopes too. For a regression, all but the last channel's."""
    n_features = grid.keys.shape[1]
    if grid.channels is WEIGHT_ONLY:
        return tuple(
            Moment(tuple(powers)) for powers in np.eye(n_features + 1, dtype=int)[:, 1:].tolist()
        )
    forms = ["plain", "plain", "plain", "squared"]
    return tuple(Moment(powers, c, forms[c]) for c, powers in grid.layers.numbers)


def whole_filter(bank, moment):
    return functools.reduce(np.multiply.outer, (bank.taps(moment, axes) for axes in bank.passes))


@for_each_task
@for_each_size
@pytest.mark.parametrize("way", FILTERS)
def test_convolution(way, n_features, channels):
    rng, rows, bank = (
        np.random.default_rng(0),
        random_rows(150, n_features),
        FILTERS[way](n_features),
    )
    grid = plain_grid(rows, lattice_of(n_features), channels)
    moments, scales, is_anchored = moments_of(grid), grid.lattice.scales, channels is LOCAL_LINE
    convolution = (AnchoredConvolution if is_anchored else Convolution)(grid, bank, moments)
    radii = np.array(whole_filter(bank, moments[0]).shape) // 2
    steps = rng.uniform(-1, 1, (40, n_features)) * radii * rng.random((40, 1)) ** 0.3
    tiles = plain.tile_numbers(rows.points[:40] + steps / scales, scales, convolution.tiles.keys)
    assert tiles.min() >= 0
    wanted, places = np.unique(tiles, return_inverse=True)
    patches = np.full((len(moments), len(wanted), grid.nodes.shape[2]), np.nan)
    convolution.write(wanted, patches, np.arange(len(wanted))[::-1].copy())
    assert np.isfinite(patches).all()

    targets = np.floor(rows.points[:40] * scales + steps).astype(int) + rng.integers(
        -1, 3, steps.shape
    )
    got = patches[:, ::-1][:, places, plain.in_patch(targets, convolution.tiles.keys[tiles])]
    expected, values = [], rows.values(channels)
    for moment in moments:
        terms = values[moment.channel]
        if is_anchored:  # the powers are exact, and the filter is the bare kernel's
            z = plain.positions(rows.points - convolution.anchors[tiles, None], scales, grid.shear)
            terms = terms * (z**moment.powers).prod(axis=2)
            moment = Moment(moments[0].powers, form=moment.form)
        weights = plain.filtered(rows.points, scales, whole_filter(bank, moment), targets)
        expected.append((weights * terms).sum(axis=1))
    assert_same_sums(got, expected, 1e-9)


def test_convolution_reaches_the_overlap_of_a_patch_two_tiles_away():
    side, bank = plain.TILE_SIDES[1], bank_of("gaussian", (12.0,), 5.0)
    rows = Rows(np.array([[side - 0.5]]), np.ones(1), np.zeros(1))
    grid, moment = plain_grid(rows, Lattice((1.0,), 0), WEIGHT_ONLY), Moment((0,))
    convolution, patch = Convolution(grid, bank, (moment,)), np.empty((1, 1, side + 3))
    (tile,) = convolution.tiles.find_keys(np.array([[2]]))
    assert tile >= 0
    convolution.write(np.array([tile]), patch, np.array([0]))
    targets = plain.on_lattice(np.arange(side + 3), np.array([[2]]))
    expected = plain.filtered(rows.points, (1.0,), whole_filter(bank, moment), targets)
    assert_same_sums(patch[0], expected.T)


# Read-out


def random_patches(n_features, channels):
    """Random nodes on half of the rows' tiles, and a floor for each tile."""
    rng, rows = np.random.default_rng(0), random_rows(1003, n_features)
    grid = plain_grid(rows, lattice_of(n_features), channels, tiles=slice(None, None, 2))
    moments, levels = moments_of(grid), rng.uniform(0.4, 0.6, (2, len(grid.keys)))
    values = rng.random((len(moments), *grid.nodes.shape[1:]))
    patches = readout.Patches(moments, grid.lattice, Tiles.of_keys(grid.keys), values, levels, None)
    return rows.points, grid, patches


@for_each_size
def test_read_out_is_the_spline_through_the_nodes(n_features):
    points, grid, patches = random_patches(n_features, WEIGHT_ONLY)
    sums, unsettled = patches.read(points), patches.gather(points, *patches.room([len(points)]))
    expected = [plain.read(each, grid.keys, grid.lattice.scales, points) for each in patches.values]
    assert_same_sums(sums.values, expected)
    tiles = plain.tile_numbers(points, grid.lattice.scales, grid.keys)
    assert_array_equal(unsettled, np.flatnonzero(expected[0] < patches.levels[0, tiles]))


@for_each_size
def test_read_out_moves_power_sums_to_the_query(n_features):
    """The nodes hold the sums of one row, so that the moments about any point are known."""
    points, grid, patches = random_patches(n_features, LOCAL_LINE)
    scales, moments, bins = grid.lattice.scales, patches.moments, np.arange(2.0, 2 + n_features)
    row, fields = np.full(n_features, 0.3), patches.values[[m.channel for m in moments]]
    powers = np.array([moment.powers for moment in moments])[:, None]
    z = plain.positions(row - grid.anchors, scales, grid.shear)
    expansion = expansion_of([(moment.channel, moment.powers) for moment in moments])
    units = (bins**-powers).prod(axis=2).ravel()
    centring = readout.Centring(grid.anchors, grid.basis, expansion, units, bins)
    values = fields * (z**powers).prod(axis=2)[..., None]
    sums = patches._replace(values=values, centring=centring).read(points)
    u = plain.positions(row - points, scales, grid.shear) / bins
    weights = [plain.read(field, grid.keys, scales, points) for field in fields]
    assert_same_sums(sums.values, weights * (u**powers).prod(axis=2))


@pytest.mark.parametrize("n_features", [1, 2])
def test_patches_that_come_in_batches_cover_each_point_once(n_features, monkeypatch):
    monkeypatch.setattr(readout, "_MOST_RESIDENT_BYTES", 0)
    monkeypatch.setattr(
        readout, "_BATCH_BYTES", 2 * 8 * (plain.TILE_SIDES[n_features] + 3) ** n_features
    )
    rows, bank = random_rows(200, n_features), FILTERS["separable"](n_features)
    grid, moments = (
        plain_grid(rows, lattice_of(n_features), WEIGHT_ONLY),
        (Moment((0,) * n_features),),
    )
    convolution = Convolution(grid, bank, moments)
    field = readout.Field(convolution, grid.lattice, moments, lambda *_: 0.0)
    points, got, n_batches = rows.points[:60] * 1.05, np.zeros(60), 0
    for batch, patches in field.covering(points):
        got[batch] += patches.read(points[batch]).values[0]
        n_batches += 1
    taps = whole_filter(bank, moments[0])
    expected = [
        binned_kernel(taps, grid.lattice.scales, rows.points, q) @ rows.weights for q in points
    ]
    assert n_batches > 1
    assert_same_sums([got], [np.array(expected)])


# Merging


def plain_summary(rows, lattice, channels, level, slant):
    grid = plain_grid(rows, lattice, channels, level, slant, tiles=slice(1, None))
    kept = plain.tile_numbers(rows.points, lattice.scales, grid.keys) < 0
    values = rows.values(channels, level)[:, kept]
    return Summary(rows.sample().totals, lattice, grid, rows.points[kept], values, channels, level)


def joined(*parts):
    return Rows(*map(np.concatenate, zip(*parts, strict=True)))


@for_each_task
@for_each_size
@pytest.mark.parametrize("coarser", [1, 2], ids=["one lattice", "two lattices"])
def test_merging_is_summarising_all_the_rows(coarser, n_features, channels):
    """The parts differ in their tiles, anchors, levels and shears."""
    first, second = random_rows(700, n_features, 1), random_rows(900, n_features, 2)
    second.points[:3] *= 1e3
    fine, coarse = lattice_of(n_features, crowd=10), lattice_of(n_features, 1 / coarser, crowd=10)
    parts = (
        plain_summary(first, fine, channels, 3.0, 0.02),
        plain_summary(second, coarse, channels, -2.0, -0.01),
    )
    before = [part.grid.nodes.copy() for part in parts]
    summary = merged(parts, fine)
    assert summary.lattice == coarse
    assert_holds(summary, joined(first, second))
    for part, nodes in zip(parts, before, strict=True):
        assert_array_equal(part.grid.nodes, nodes)


def test_merging_rows_without_weights_and_rows_with_them():
    first, second = random_rows(700, 1, 1)._replace(weights=np.ones(700)), random_rows(900, 1, 2)
    lattice = lattice_of(1, crowd=10)
    parts = (
        plain_summary(first, lattice, LOCAL_LINE[:3], 3.0, 0),
        plain_summary(second, lattice, LOCAL_LINE, 0.0, 0),
    )
    summary = merged(parts, lattice)
    assert summary.channels == LOCAL_LINE
    assert_holds(summary, joined(first, second))


def test_merging_weights_in_other_units():
    first, second, lattice = random_rows(700, 1, 1), random_rows(900, 1, 2), lattice_of(1, crowd=10)
    small, large = (plain_summary(rows, lattice, LOCAL_LINE, 0.0, 0) for rows in (first, second))
    summary = merged([small, replace(large, totals=replace(large.totals, unit=4.0))], lattice)
    assert summary.totals.unit == 4
    assert_holds(summary, joined(first._replace(weights=first.weights / 4), second))
