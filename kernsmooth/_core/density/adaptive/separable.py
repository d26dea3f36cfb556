"""The nodes' part of the moments in windows of three features, summed one feature at a time.

Windows on a lattice share their coordinates, so a patch costs a few products for each window.
"""

import math

import numpy as np

from kernsmooth._core.distribution import places_in_runs
from kernsmooth._core.engine.layers import WEIGHT
from kernsmooth._core.engine.nodes import NodeSums
from kernsmooth._core.threads import in_threads, spans
from kernsmooth._loops import direct
from kernsmooth._loops.jit import Floats, Integers
from kernsmooth._loops.separable import SIDE, add_patches

_PLANES_PER_TASK = 16


def node_moments(nodes: NodeSums, centres: Floats, negligible: float) -> Floats:
    """A row for each moment up to the second, leaving out tiles that add a `negligible` weight."""
    radius = math.sqrt(2 * math.log(max(nodes.grid.tile_weights().max() / negligible, 1.0)))
    values, ranks = zip(*(np.unique(c, return_inverse=True) for c in centres.T), strict=True)
    reaches, factors = _factors(nodes, values, radius)
    counts = np.array([len(distinct) for distinct in values])
    codes = (ranks[0] * counts[1] + ranks[1]) * counts[2] + ranks[2]
    order = np.argsort(codes)
    codes, weights = codes[order], nodes.grid.nodes[WEIGHT].ravel()
    sums = np.zeros((len(codes), 10))

    def add(planes: slice) -> None:
        within = reaches.copy()
        within[:, 0, :2] = within[:, 0, :2].clip(planes.start, planes.stop)
        add_patches(weights, within, factors, codes, counts, np.empty(3 * SIDE**2), sums)

    in_threads(add, spans(len(values[0]), _PLANES_PER_TASK))
    return sums[np.argsort(order)].T * nodes.gain


def _factors(nodes: NodeSums, values: tuple[Floats, ...], radius: float) -> tuple[Integers, Floats]:
    """Between tiles and the centres in their reach, laid out as `add_patches` takes them."""
    reaches = np.empty((len(nodes.grid.keys), 3, 3), np.int64)
    tables: list[Floats] = []
    metric = nodes.metric[[direct.SCALE, direct.EXCESS, direct.FADE]]
    for axis, (centres, (scale, excess, fade)) in enumerate(zip(values, metric.T, strict=True)):
        corners, tiles = np.unique(nodes.grid.corners()[:, axis], return_inverse=True)
        offsets = np.unique(nodes.grid.node_offsets()[axis])
        first = np.searchsorted(centres, corners + (offsets[0] - radius / scale))
        stop = np.searchsorted(centres, corners + (offsets[-1] + radius / scale))
        counts = stop - first
        shifts = sum(len(table) for table in tables) + np.cumsum(counts) - stop
        reaches[:, axis] = np.column_stack([first, stop, shifts])[tiles]
        gaps = corners.repeat(counts) - centres[first.repeat(counts) + places_in_runs(counts)]
        u = (gaps[:, None] + offsets) * scale
        # As in `NodeSums`: a narrower kernel and Hermite's polynomials undo the binning's blur.
        faded = 1 + fade * u**2
        kernel, steep = np.exp(-(u**2) * (1 + excess / faded) / 2), 1 + excess / faded**2
        powers = [np.ones_like(u), steep * u, (steep * u) ** 2 - (steep - 1)]
        tables.append(np.stack(powers, axis=1) * kernel[:, None])
    return reaches, np.concatenate(tables).ravel()
