"""Doubling a lattice's bin width exactly, by the cubic B-spline's two-scale relation."""

from dataclasses import replace
from functools import cache

import numpy as np

from kernsmooth._core.engine.grid import NODES_IN_CACHE, Grid, heaviest_anchors
from kernsmooth._core.engine.lattice import Lattice
from kernsmooth._core.engine.tiles import Tiles, patch_side, tile_side
from kernsmooth._core.threads import spans
from kernsmooth._loops.jit import Floats, Integers

_TWO_SCALE = np.array([1, 4, 6, 4, 1]) / 8


def coarsened(grid: Grid, lattice: Lattice) -> Grid:
    """On a lattice whose bins are wider by a power of two along each axis."""
    halvings = np.log2(np.divide(grid.lattice.scales, lattice.scales)).round().astype(np.int64)
    if not halvings.any():
        return replace(grid, lattice=lattice)
    coarse_keys = grid.keys >> halvings.clip(max=63)
    anchors = heaviest_anchors(coarse_keys, grid.anchors, grid.tile_weights())
    tiles = Tiles.of_keys(coarse_keys)
    numbers = tiles.find_keys(coarse_keys)
    coarse = np.zeros((len(grid.nodes), len(tiles), grid.nodes.shape[2]))
    order = np.argsort(numbers, kind="stable")
    for span in spans(len(order), NODES_IN_CACHE // grid.nodes.shape[2]):
        part = grid.take(order[span]).with_anchors(anchors[order[span]])
        keys, nodes = part.keys, part.nodes
        for axis in np.repeat(np.arange(len(halvings)), halvings).tolist():
            keys, nodes = _halved(keys, nodes, axis)
        coarse[:, tiles.find_keys(keys)] += nodes
    if grid.layers.have_powers:  # positions are in bins
        coarse *= np.ldexp(1.0, -grid.layers.powers @ halvings)[:, None, None]
    coarse_anchors = np.empty(tiles.keys.shape)
    coarse_anchors[numbers] = anchors
    return replace(grid, lattice=lattice, keys=tiles.keys, nodes=coarse, anchors=coarse_anchors)


def _halved(keys: Integers, nodes: Floats, axis: int) -> tuple[Integers, Floats]:
    """The keys and nodes that binning at twice the width along `axis` would have given."""
    n_features = keys.shape[1]
    side = patch_side(n_features)
    coarse_keys = keys.copy()
    coarse_keys[:, axis] >>= 1
    tiles = Tiles.of_keys(coarse_keys)
    numbers = tiles.find_keys(coarse_keys)
    coarse = np.zeros((len(nodes), len(tiles), nodes.shape[2]))
    for half in (0, 1):
        fine = np.flatnonzero(keys[:, axis] % 2 == half)
        lines = nodes[:, fine].reshape(-1, side, side ** (n_features - 1 - axis))
        matrix = _two_scale_matrix(n_features, half)
        lines = lines[..., 0] @ matrix.T if lines.shape[2] == 1 else matrix @ lines
        coarse[:, numbers[fine]] += lines.reshape(len(nodes), len(fine), nodes.shape[2])
    return tiles.keys, coarse


@cache
def _two_scale_matrix(n_features: int, half: int) -> Floats:
    """From a patch's nodes to those of the coarse patch whose lower or upper half it is."""
    nodes = np.arange(patch_side(n_features)) - 1
    steps = nodes + half * tile_side(n_features) - 2 * nodes[:, None]
    return np.where(abs(steps) <= 2, _TWO_SCALE[np.clip(steps + 2, 0, 4)], 0.0)
