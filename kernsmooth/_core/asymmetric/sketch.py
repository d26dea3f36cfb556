"""A quick, rough estimate of one feature's density at any bandwidth, for the selector.

Each kernel is laid over a few bins around its query, whose contents are read from a table of the
distribution function. So a sketch costs the same for any number of rows.
"""

import math
from typing import NamedTuple

import numpy as np

from kernsmooth._core.asymmetric.column import Column
from kernsmooth._core.distribution import places_in_runs
from kernsmooth._loops.jit import Floats

_KNOTS = 2**13  # of the table
_EDGES = np.linspace(-3.2, 3.2, 13)  # of a kernel's bins, in its scales
# The best kernel holds about n**(2/3) rows or more, so these cells resolve it.
_CELLS_PER_CUBE_ROOT, _FEWEST_CELLS, _MOST_CELLS = 8, 16, 384
_FINEST = 1 / 8  # of a cell: enough for some hundred equal peaks
_MOST_DOUBLINGS = 30  # of the cells in a gap
_MOST_DEVIATION = 0.7  # over the mass: around lone rows, the error is bounded by their mass


class Estimate(NamedTuple):
    """In each cell of a sketch."""

    masses: Floats  # they sum to 1
    deviations: Floats  # the masses' standard deviations


class Sketch:
    """Of a feature that is not constant, and its cells, most of which hold equal weight."""

    def __init__(self, column: Column, atoms: Floats, n_rows: float, bounds: Floats) -> None:
        """No bandwidth suits an atom, so the rows in those intervals are set aside."""
        self._values, self._shares, kept = _table(column, atoms)
        if len(self._values) < 2:
            self._values, self._shares, kept = _table(column, atoms[:0])
        self.n_rows = n_rows = max(n_rows * kept, 1.0)
        self._bounds = bounds
        n_cells = int(np.clip(_CELLS_PER_CUBE_ROOT * np.cbrt(n_rows), _FEWEST_CELLS, _MOST_CELLS))
        shares = np.linspace(self._shares[0], self._shares[-1], n_cells + 1)
        quantiles = np.unique(self.quantiles(shares))
        narrow_cell = float(np.quantile(np.diff(quantiles), 0.25))
        self.resolution = narrow_cell * max(_FINEST, n_cells / n_rows)  # at least a row's room
        low, high = np.quantile(quantiles, [0.05, 0.95])
        self.spread = float(high - low) / 3.3  # the standard deviation, if normal
        edges = _graded(quantiles, bounds)
        self._widths = np.diff(edges)
        self._centres = edges[:-1, None] + self._widths[:, None] / 2

    def quantiles(self, shares: Floats) -> Floats:
        return np.interp(shares, self._shares, self._values)

    def estimate(self, method: str, bandwidth: float) -> Estimate:
        """By one of the estimator's methods, or by "plain" Gaussian kernels."""
        lay_kernels = {
            "plain": self._plain,
            "continuous": self._by_queries,
            "stepwise": self._by_queries,
            "sample_point": self._by_rows,
        }.get(method, self._chen)
        shares, heights = lay_kernels(bandwidth)
        heights = heights * _over(self._widths[:, None], bandwidth)
        terms = np.diff(shares) * heights
        masses, squares = terms.sum(axis=1), (terms * heights).sum(axis=1)
        deviations = np.sqrt(np.maximum(squares - masses**2, 0.0) / self.n_rows)
        total = max(masses.sum(), 1e-100)
        return Estimate(masses / total, np.minimum(deviations, _MOST_DEVIATION * masses) / total)

    def _share_below(self, values: Floats) -> Floats:
        return np.interp(values, self._values, self._shares)

    # The next four give the distribution function at the bins' edges, and the kernels' heights.

    def _plain(self, bandwidth: float) -> tuple[Floats, Floats]:
        """Cut off at the outermost rows, in case the support ends there."""
        room = _over(self._values[[0, -1]] - self._centres, bandwidth)
        offsets = _EDGES.clip(room[:, :1], room[:, 1:])
        is_inside = (room[:, :1] <= 0) & (room[:, 1:] >= 0)
        heights = is_inside * _with_unit_mass(_normal(_middles(offsets)), offsets)
        return self._share_below(self._centres + bandwidth * offsets), heights

    def _by_queries(self, bandwidth: float) -> tuple[Floats, Floats]:
        offsets = _EDGES * _scales(_EDGES, self._share_below(self._centres))
        heights = _normal(_middles(_EDGES))
        return self._share_below(self._centres + bandwidth * offsets), heights

    def _by_rows(self, bandwidth: float) -> tuple[Floats, Floats]:
        """The bins suit the widest kernel that can reach them."""
        farthest = self._share_below(self._centres + 2 * bandwidth * _EDGES)
        offsets = _EDGES * _scales(_EDGES, farthest)
        shares = self._share_below(self._centres + bandwidth * offsets)
        radii = _middles(offsets) / _scales(_middles(_EDGES), _middles(shares))
        return shares, _normal(radii)

    def _chen(self, bandwidth: float) -> tuple[Floats, Floats]:
        is_finite = np.isfinite(self._bounds)
        signs = np.array([1.0, -1.0])[is_finite, None, None]
        distances = _over(np.abs(self._centres - self._bounds[is_finite, None, None]), bandwidth)
        scales = (1 / (distances + 1)).sum(axis=0) ** -0.5
        room = _over(self._bounds - self._centres, bandwidth)
        means = (signs * scales**2 / (distances + 1)).sum(axis=0)
        offsets = (means + scales * _EDGES).clip(room[:, :1], room[:, 1:])
        excess = signs * _middles(offsets)
        ratios = np.maximum(excess / np.maximum(distances, 1e-60), 1e-15 - 1)
        # The deviances of `_loops/chen.py`, whose terms cancel far from the bound.
        deviances = np.where(
            distances < 1e6, excess - distances * np.log1p(ratios), excess * ratios / 2
        )
        heights = _with_unit_mass(np.exp(-deviances.sum(axis=0)), offsets)
        return self._share_below(self._centres + bandwidth * offsets), heights


def _table(column: Column, atoms: Floats) -> tuple[Floats, Floats, float]:
    """Values outside the atoms, the distribution function of such rows, and their share of all."""
    firsts = column.values.searchsorted(atoms[:, 0])
    stops = column.values.searchsorted(atoms[:, 1], "right")
    skipped = np.append(0.0, column.weight_from(firsts, stops - 1).cumsum())
    kept = column.total_weight - skipped[-1]
    wanted = np.linspace(0, kept, _KNOTS)
    wanted += skipped[(column.weight_below(firsts) - skipped[:-1]).searchsorted(wanted)]
    last = len(column.values) - 1
    knots = np.append(column.index_of_share(wanted / column.total_weight).clip(max=last), last)
    knots = knots[np.diff(knots, prepend=-1) > 0]
    n_passed = stops.searchsorted(knots, "right")
    is_kept = (n_passed == firsts.searchsorted(knots, "right")) & (kept > 1e-9 * skipped[-1])
    ranks = column.ranks(knots) - 0.5 - skipped[n_passed]
    return column.values[knots[is_kept]], ranks[is_kept] / kept, kept / column.total_weight


def _over(lengths: Floats, bandwidth: float) -> Floats:
    """In bandwidths, as far as their squares stay finite."""
    limit = 1e60 * float(bandwidth)
    return lengths.clip(-limit, limit) / bandwidth


def _scales(offsets: Floats, shares: Floats) -> Floats:
    """Patil's s, for rows at these offsets from their query."""
    return 2 * np.where(offsets < 0, 1 - shares, shares).clip(1e-100)


def _normal(radii: Floats) -> Floats:
    return np.exp(-(np.minimum(np.abs(radii), 30.0) ** 2) / 2) / math.sqrt(2 * math.pi)


def _with_unit_mass(heights: Floats, edges: Floats) -> Floats:
    return heights / (heights * np.diff(edges)).sum(axis=1, keepdims=True).clip(1e-100)


def _middles(edges: Floats) -> Floats:
    return (edges[..., 1:] + edges[..., :-1]) / 2


def _graded(edges: Floats, bounds: Floats) -> Floats:
    """With cells that widen by doubling into each gap, and past both ends, where kernels spill."""
    extent = edges[-1] - edges[0]
    edges = np.r_[edges[0] - extent, edges, edges[-1] + extent]
    widths = np.diff(edges)
    starts, steps = np.tile(edges[1:-1], 2), np.append(widths[:-1], -widths[1:])
    doublings = np.log2(np.append(widths[1:], widths[:-1])) - np.log2(2 * np.abs(steps))
    counts = doublings.round().clip(0, _MOST_DOUBLINGS).astype(np.int64)
    added = np.repeat(starts, counts) + np.repeat(steps, counts) * 2.0 ** places_in_runs(counts)
    return np.unique(np.append(edges, added).clip(*bounds))
