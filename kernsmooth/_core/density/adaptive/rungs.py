"""The ladder of window lattices, and the moments of the rows in any of its windows."""

import math
from functools import cache
from itertools import combinations_with_replacement

import numpy as np

from kernsmooth._core.density.adaptive.outline import Outline
from kernsmooth._core.density.adaptive.separable import node_moments
from kernsmooth._core.density.adaptive.windows import SPACING, WindowLattice
from kernsmooth._core.engine.accuracy import Scheme
from kernsmooth._core.engine.images import Images
from kernsmooth._core.engine.moments import Moment, Moments, Sums
from kernsmooth._core.engine.summary import Summary
from kernsmooth._core.engine.sums import KernelSums
from kernsmooth._core.ladder import Ladder
from kernsmooth._core.threads import in_threads, spans
from kernsmooth._loops.jit import Floats, Integers

# Rungs lie at this multiple of the pilot times powers of two; the density study hardly minds it.
_PHASE = 0.72
_MOST_HALVINGS = (4, 2, 1)  # below that, for one, two and three features
_STRIDES = (3, 1, 1)  # rungs that share a summary: with one feature, coarsening is the larger cost
_SPARSE_ROWS = 0.5
_FAINT = 0.01  # rows: a window that holds fewer needs no relative accuracy
_WINDOWS_PER_TASK = 2048
_THINNEST = 0.03  # a Gaussian's deviation in its window's bandwidths, which binned sums resolve


class Rungs:
    """Lattices from the widest, whose windows reach across the rows, to the finest.

    Each halves the bandwidth along every feature that is between its own widest and finest.
    """

    def __init__(self, summary: Summary, scheme: Scheme, outline: Outline) -> None:
        self.outline, self._usual = outline, _PHASE * outline.pilot
        domain = outline.domain
        self.heights, bandwidths = _bandwidths(outline, _finest_served(summary, scheme))
        low, high = domain.box.T
        origin = np.where(np.isfinite(low), low, np.where(np.isfinite(high), high, outline.centre))
        self.lattices = [WindowLattice(origin, bandwidth, domain) for bandwidth in bandwidths]
        self._scheme, self._stride = scheme, _STRIDES[summary.n_features - 1]
        ladder = Ladder(summary, scheme, bandwidths[:: -self._stride])
        self._summaries = [ladder.summary(rung).ordered() for rung in range(len(ladder))]

    def least_deviations(self, bandwidths: Floats) -> Floats:
        """Of the Gaussians in windows of these bandwidths, and in their units."""
        return np.clip(self.outline.grain / bandwidths, _THINNEST, 1.0)

    def sparseness(self, counts: Floats, bandwidths: Floats) -> Floats:
        """From 0 to 1, as a window near the pilot's width would hold ever less of a row."""
        rows = counts * np.prod(self._usual / bandwidths, axis=-1)
        return _SPARSE_ROWS / (_SPARSE_ROWS + rows)

    def moments(self, rung: int, keys: Integers) -> Floats:
        """In independent rows, and in the layout of `_loops/window_fits.py`."""
        lattice, summary = (
            self.lattices[rung],
            self._summaries[(len(self.lattices) - 1 - rung) // self._stride],
        )
        sums = KernelSums(summary, self._scheme, lattice.bandwidth)
        moments, places = _second_moments(keys.shape[1])
        log_faint = math.log(_FAINT / self.outline.rows_per_weight)

        def evaluate(_: Integers | slice, points: Floats, known: Floats | None) -> Sums:
            known = np.full(len(points), log_faint) if known is None else known.clip(log_faint)
            return _summed_directly(sums, points, moments, known)

        log_bound = math.log(sums.summary.totals.weight / sums.tolerance)
        images = Images(lattice.domain, sums.scheme.kernel, lattice.bandwidth, log_bound)
        found = images.summed(lattice.centres(keys), evaluate)
        values = found.values * (np.exp(found.shifts) * self.outline.rows_per_weight)
        return np.ascontiguousarray(values.T[:, places])


def _summed_directly(sums: KernelSums, points: Floats, moments: Moments, known: Floats) -> Sums:
    """Windows lie so far apart that filtering every node would waste time and memory."""
    found, nodes = Sums.zeros(moments, len(points)), sums.nodes
    if nodes is not None and points.shape[1] == 3:  # with fewer, too few nodes are in reach to pay
        values = node_moments(nodes, points, sums.tolerance * math.exp(known.min()))
        binned = Sums(moments, values, np.zeros(len(points)), values[:1].copy())
        nodes, known = None, np.maximum(known, binned.log_weight())
    else:
        binned = Sums.zeros(moments, len(points))

    def add(rows: slice) -> None:
        part = sums.from_kept_rows(points[rows], moments, known[rows])
        if nodes is not None:
            others = np.maximum(part.log_weight(), known[rows])
            part += nodes.at(points[rows], moments, sums.tolerance, others)
        found.put(rows, part)

    in_threads(add, spans(len(points), _WINDOWS_PER_TASK))
    return found + binned


def _finest_served(summary: Summary, scheme: Scheme) -> Floats | float:
    needed = scheme.lattice(np.ones(summary.n_features))
    if summary.grid is None or needed is None:
        return 0.0
    return summary.grid.lattice.bin_widths / needed.bin_widths


def _bandwidths(outline: Outline, served: Floats | float) -> tuple[Integers, Floats]:
    """Each rung's doublings above the pilot's, and its bandwidths."""
    domain, usual = outline.domain, _PHASE * outline.pilot
    whole = np.diff(domain.box)[:, 0] / SPACING  # the bandwidth of one window to the interval
    is_closed = np.isfinite(whole)
    narrowest = usual / 2 ** _MOST_HALVINGS[len(usual) - 1]
    # Windows must fit an interval, and are best stopped exactly at a grain that stops them.
    anchor = np.where(is_closed, whole, np.where(outline.grain > narrowest, outline.grain, usual))
    least = np.maximum(narrowest, outline.grain).clip(served)
    at_pilot = np.round(np.log2(usual) - np.log2(anchor))
    finest = np.ceil(np.log2(least) - np.log2(anchor) - 1e-9)
    widest = np.ceil(
        np.log2(np.maximum(np.diff(outline.extent)[:, 0] / 2, usual)) - np.log2(anchor) - 1e-9
    )
    widest = np.where(is_closed, 0, np.maximum(widest, finest))
    finest = np.minimum(finest, widest)
    heights = np.arange((widest - at_pilot).max(), (finest - at_pilot).min() - 1, -1).astype(int)
    powers = np.clip(heights[:, None] + at_pilot, finest, widest).astype(int)
    is_new = np.append(np.diff(powers, axis=0).any(axis=1), True)
    return heights[is_new], np.ldexp(anchor, powers[is_new])


@cache
def _second_moments(n_features: int) -> tuple[Moments, Integers]:
    """The moments up to the second, and the place of each in a window's matrix."""
    powers = np.eye(n_features + 1, dtype=int)[:, 1:]
    pairs = list(combinations_with_replacement(range(n_features + 1), 2))
    places = np.empty((n_features + 1, n_features + 1), np.int64)
    for place, (a, b) in enumerate(pairs):
        places[a, b] = places[b, a] = place
    return tuple(Moment(tuple((powers[a] + powers[b]).tolist())) for a, b in pairs), places
