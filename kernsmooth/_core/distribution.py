"""Integrating a density of one feature, and tabulating its distribution function."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre, polynomial
from scipy import special

from kernsmooth._core.threads import in_threads, spans
from kernsmooth._loops.distribution import (
    Guide,
    fill_guide,
    find_cells,
    shares_to_values,
    values_to_shares,
)
from kernsmooth._loops.jit import Floats

# Lobatto's nodes on (0, 1), so that no step can hide between a panel's end and its first node.
# The two outer ones lie just inside, so that a jump between two panels belongs to neither.
_NODES = np.r_[1e-12, (special.roots_jacobi(7, 1, 1)[0] + 1) / 2, 1 - 1e-12]
_TO_LEGENDRE = np.linalg.inv(legendre.legvander(2 * _NODES - 1, 8))
_TO_POWERS = np.linalg.inv(polynomial.polyvander(_NODES - 0.5, 8))
_PIECES = 3  # into which a rough panel is cut
_MOST_EXTRA_PANELS = 2**19
_PANELS_PER_CALL = 2**16
_LOOKUPS_PER_TASK = 2**16

Density = Callable[[Floats, Floats], Floats]  # at anchors + offsets


class Panels(NamedTuple):
    """Disjoint intervals from `anchors + starts`, a sum that float64 need not resolve."""

    anchors: Floats
    starts: Floats
    widths: Floats

    def take(self, rows: slice | np.ndarray) -> "Panels":
        return Panels(self.anchors[rows], self.starts[rows], self.widths[rows])

    def split(self, counts: np.ndarray | int) -> "Panels":
        """Cut each panel into even pieces."""
        counts = np.broadcast_to(counts, self.widths.shape)
        anchors, starts, widths = self.take(np.repeat(np.arange(len(counts)), counts))
        widths /= np.repeat(counts, counts)
        return Panels(anchors, starts + widths * places_in_runs(counts), widths)


def places_in_runs(lengths: np.ndarray) -> np.ndarray:
    """0, 1, 2, ... within each of several consecutive runs."""
    return np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)


def resolve(density: Density, panels: Panels, tolerance: float) -> tuple[Panels, Floats]:
    """Cut the panels until a polynomial fits on each; return them with their `_node_masses`.

    `tolerance` is the error allowed in the total mass, relative to it. The panels' errors are
    taken to add as independent ones do.
    """
    finished: list[tuple[Floats, ...]] = []
    mass, count, most = 0.0, 0, len(panels.widths) + _MOST_EXTRA_PANELS
    while len(panels.widths):
        values = _node_masses(density, panels)
        masses, *highest = np.einsum("ij,kj->ki", values, _TO_LEGENDRE[[0, -2, -1]])
        errors = np.abs(highest).sum(axis=0)
        count += len(masses)
        sure_mass = mass + np.maximum(masses - errors, 0.0).sum()  # a spike overstates its panel
        is_rough = errors > tolerance * sure_mass / math.sqrt(count)
        # No cut removes the error that comes from rounding the nodes.
        blur = np.spacing(np.abs(panels.starts[is_rough])) / panels.widths[is_rough]
        is_rough[is_rough] = errors[is_rough] > 4 * blur * np.ptp(values[is_rough], axis=1)
        is_rough &= count + _PIECES * is_rough.sum() <= most
        is_kept = ~is_rough & (masses > 0)
        finished.append((*panels.take(is_kept), values[is_kept]))
        mass += masses[is_kept].sum()
        panels = panels.take(is_rough).split(_PIECES)
    *fields, values = map(np.concatenate, zip(*finished, strict=True))
    return Panels(*fields), values


def _node_masses(density: Density, panels: Panels) -> Floats:
    """The density at each panel's nodes, times its width."""
    values = np.empty((len(panels.widths), len(_NODES)))
    for span in spans(len(values), _PANELS_PER_CALL):
        anchors, starts, widths = (field[span, None] for field in panels)
        at_nodes = density(np.repeat(anchors, len(_NODES)), (starts + widths * _NODES).ravel())
        np.multiply(at_nodes.reshape(-1, len(_NODES)), widths, out=values[span])
    return values


def _panel_masses(values: Floats) -> Floats:
    return np.einsum("ij,j->i", values, _TO_LEGENDRE[0])


def integrate(density: Density, panels: Panels, tolerance: float) -> float:
    return float(_panel_masses(resolve(density, panels, tolerance)[1]).sum())


def masses_by_anchor(density: Density, panels: Panels, tolerance: float) -> tuple[Floats, Floats]:
    """The distinct anchors that have mass, in order, and the mass on each one's panels."""
    panels, values = resolve(density, panels, tolerance)
    anchors, owners = np.unique(panels.anchors, return_inverse=True)
    return anchors, np.bincount(owners, _panel_masses(values)).astype(float)


class Distribution:
    """The distribution function of a density scaled to unit mass, and its inverse.

    The polynomial on each panel is recast as monotone cubics on finer cells, which are quick to
    evaluate and to invert. `support` is what `ppf` gives at 0 and 1.
    """

    def __init__(
        self, density: Density, panels: Panels, support: tuple[float, float], tolerance: float
    ) -> None:
        panels, values = resolve(density, panels, tolerance)
        order = np.lexsort((panels.starts, panels.anchors))
        panels, values = panels.take(order), values[order]
        masses = _panel_masses(values)
        # A cubic's error falls as the fourth power of its width. Where cells are cheap, the
        # tails get more than they need, which keeps extreme quantiles accurate.
        least = np.clip(2**14 // len(masses), 1, 32)
        counts = np.clip((masses / masses.sum() / tolerance) ** 0.25, least, 64).astype(np.int64)
        rises, first, last = _cell_cubics(values, counts)
        cells = panels.split(counts)
        knots = np.maximum.accumulate(cells.anchors + cells.starts)
        shares = np.append(0.0, np.cumsum(rises))
        shares /= shares[-1]
        self._support = support
        self._cells = np.array(
            [knots, cells.widths, shares[:-1], shares[1:], first, 3 - 2 * first - last]
        )
        core = np.searchsorted(shares, [0.005, 0.995]) - 1  # heavy tails get one bucket each
        self._by_value = _guide(knots, *knots[core])
        self._by_share = _guide(shares[:-1], 0.0, 1.0)

    def cdf(self, values: Floats) -> Floats:
        return self._look_up(values_to_shares, self._by_value, values)

    def ppf(self, shares: Floats) -> Floats:
        values = self._look_up(shares_to_values, self._by_share, shares)
        for share, end in enumerate(self._support):
            values[shares == share] = end
        return values.clip(*self._support, out=values)

    def _look_up(self, convert: Callable[..., None], guide: Guide, given: Floats) -> Floats:
        out = np.empty(-(-len(given) // 8) * 8)  # whole vectors
        out[len(given) :] = 0.0

        def look_up(start: int) -> None:
            block, part = (array[start : start + _LOOKUPS_PER_TASK] for array in (out, given))
            block[: len(part)] = part
            found = np.empty(len(block), np.uint32)
            find_cells(guide, block, found)
            convert(self._cells, found, block)

        in_threads(look_up, range(0, len(given), _LOOKUPS_PER_TASK))
        return out[: len(given)]


def _cell_cubics(values: Floats, counts: np.ndarray) -> tuple[Floats, Floats, Floats]:
    """Each cell's mass, and its cubic's slopes at the two ends, limited to keep it monotone."""
    owners = np.repeat(np.arange(len(counts)), counts)
    width = 1 / counts[owners]
    ends = (places_in_runs(counts) + np.array([[0], [1]])) * width - 0.5
    heights, areas = np.zeros_like(ends), np.zeros_like(ends)
    for power in reversed(range(len(_NODES))):
        coefficient = np.einsum("ij,j->i", values, _TO_POWERS[power])[owners]
        heights = heights * ends + coefficient
        areas = (areas + coefficient / (power + 1)) * ends
    rises = np.maximum(areas[1] - areas[0], np.finfo(np.float64).tiny)
    first, last = np.clip(heights * width, 0.0, 3 * rises) / rises
    return rises, first, last


def _guide(keys: Floats, low: float, high: float) -> Guide:
    n_buckets = min(4 * len(keys), 2**17)
    per_unit = n_buckets / (high - low) if high - low > 1e-300 else 1.0
    guide = Guide(keys, float(low), float(per_unit), np.zeros(n_buckets + 1, np.uint32))
    fill_guide(guide)
    return guide
