"""Summaries add, once they share a lattice, a level, a unit of weight, a shear and anchors."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from operator import add

import numpy as np

from kernsmooth._core.engine.coarsening import coarsened
from kernsmooth._core.engine.grid import Grid, heaviest_anchors
from kernsmooth._core.engine.lattice import Lattice
from kernsmooth._core.engine.layers import WEIGHT, Channels, Layers, layers_of
from kernsmooth._core.engine.shear import shear_of
from kernsmooth._core.engine.summary import Summary
from kernsmooth._core.engine.tiles import Tiles
from kernsmooth._loops.jit import Floats

_NODES_FOR_SHEAR = 4096


def merged(parts: Sequence[Summary], lattice: Lattice | None) -> Summary:
    """One summary of all the parts' rows, on `lattice` or as near it as their tiles allow.

    Tiles can only be coarsened, and only by powers of two. A part whose lattice does not nest with
    the largest one's is binned again, which needs an order of 2.
    """
    if grids := [part.grid for part in parts if part.grid]:
        main = max(grids, key=lambda grid: (grid.is_blurred, grid.nodes.size))
        parts = [part if _can_join(part.grid, main) else part.unbinned() for part in parts]
        lattice = main.lattice if lattice is None or main.is_blurred else lattice
        lattices = [part.grid.lattice for part in parts if part.grid]
        scales = np.min([each.scales for each in lattices], axis=0)
        spare = np.maximum(np.floor(np.log2(scales / lattice.scales) + 1e-9), 0)
        lattice = replace(lattice, scales=tuple((scales / 2**spare).tolist()))
    if len(parts) == 1 and parts[0].lattice == lattice:
        return parts[0]
    totals = reduce(add, (part.totals for part in parts))
    channels = max((part.channels for part in parts), key=len)
    level = max(parts, key=lambda part: part.totals.n_rows).level
    parts = [_restated(part, channels, level, totals.unit) for part in parts]
    grids = [part.grid for part in parts if part.grid]
    points = np.concatenate([part.points for part in parts])
    values = np.hstack([part.values for part in parts])
    if not values[WEIGHT].all():
        points, values = points[values[WEIGHT] > 0], values[:, values[WEIGHT] > 0]
    grid = _added(grids, lattice, points) if grids and lattice else None
    return Summary(totals, lattice, grid, points, values, channels, level).absorbed()


def _can_join(grid: Grid | None, main: Grid) -> bool:
    """A blurred grid's bins must stay as fine as they are."""
    if grid is None or grid.lattice.scales == main.lattice.scales:
        return True
    return grid.lattice.nests_with(main.lattice) and grid.is_blurred == main.is_blurred


def _added(grids: Sequence[Grid], lattice: Lattice, kept: Floats) -> Grid:
    if len(grids) == 1 and grids[0].lattice.scales != lattice.scales:
        return coarsened(grids[0], lattice)
    is_blurred = any(grid.is_blurred for grid in grids)
    shear = None if is_blurred else _shared_shear(grids, lattice, kept)
    grids = [coarsened(grid.with_shear(shear), lattice) for grid in grids]
    if len(grids) == 1:
        return grids[0]
    keys = np.concatenate([grid.keys for grid in grids])
    tiles, anchors = Tiles.of_keys(keys), np.concatenate([grid.anchors for grid in grids])
    weights = np.concatenate([grid.tile_weights() for grid in grids])
    shared = np.empty(tiles.keys.shape)
    shared[tiles.find_keys(keys)] = heaviest_anchors(keys, anchors, weights)
    nodes = np.zeros((len(grids[0].nodes), len(tiles), grids[0].nodes.shape[2]))
    for grid in grids:
        numbers = tiles.find_keys(grid.keys)
        nodes[:, numbers] += grid.with_anchors(shared[numbers]).nodes
    return replace(grids[0], keys=tiles.keys, nodes=nodes, anchors=shared, is_blurred=is_blurred)


def _shared_shear(grids: Sequence[Grid], lattice: Lattice, kept: Floats) -> Floats | None:
    """The one for all the rows. A part may span too little of a band to show its slope."""
    if len(lattice.scales) == 1 or not grids[0].layers.have_powers:
        return None
    places = [kept[:: len(kept) // (_NODES_FOR_SHEAR // 16) + 1]]
    for grid in grids:
        weights = grid.nodes[WEIGHT].ravel().clip(0).cumsum()
        shares = (np.arange(_NODES_FOR_SHEAR // len(grids) + 1) + 0.5) / _NODES_FOR_SHEAR
        nodes = weights.searchsorted(shares * (weights[-1] / (shares[0] + shares[-1])))
        places.append(grid.centroids().reshape(len(lattice.scales), -1).T[nodes])
    return shear_of(np.concatenate(places), np.array(lattice.scales))


def _restated(summary: Summary, channels: Channels, level: float, unit: float) -> Summary:
    """With these channels, responses taken from `level`, and weights in `unit`."""
    if (summary.channels, summary.level, summary.totals.unit) == (channels, level, unit):
        return summary
    change = summary.level - level, summary.totals.unit / unit
    old, new = (layers_of(each, 0) for each in (summary.channels, channels))  # the plain sums
    values, grid = _mixed(summary.values, old, new, *change), summary.grid
    if grid is not None:
        nodes = _mixed(grid.nodes, grid.layers, layers_of(channels, summary.n_features), *change)
        grid = replace(grid, channels=channels, nodes=nodes)
    return replace(summary, grid=grid, values=values, channels=channels, level=level)


def _mixed(sums: Floats, old: Layers, new: Layers, rise: float, ratio: float) -> Floats:
    """The sums once each response has gained `rise`, and each weight is `ratio` times itself."""
    numbers = {channel[:2]: number for number, channel in enumerate(old.channels)}
    mixed = np.zeros((len(new), *sums.shape[1:]))
    for out, (channel, powers) in zip(mixed, new.numbers, strict=True):
        a, b, _ = new.channels[channel]
        for lower in range(b + 1):
            # Rows of unit weight have no channel for a higher power of it.
            source = old.numbers[numbers.get((a, lower), numbers[1, lower]), powers]
            out += math.comb(b, lower) * np.float64(rise) ** (b - lower) * ratio**a * sums[source]
    return mixed
