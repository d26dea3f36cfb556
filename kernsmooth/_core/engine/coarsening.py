"""Doubling a lattice's bin width exactly, by the cubic B-spline's two-scale relation."""

from functools import cache

import numpy as np

from kernsmooth._core.engine.tiles import Tiles, patch_side, tile_side
from kernsmooth._loops.jit import Floats, Integers

_TWO_SCALE = np.array([1, 4, 6, 4, 1]) / 8


def halved(keys: Integers, nodes: Floats, axis: int) -> tuple[Integers, Floats]:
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
