"""Sets of tiles, which exist only where they are needed."""

import numpy as np

from kernsmooth._loops.jit import Floats, Integers, frozen
from kernsmooth._loops.tiles import OVERLAP, WIDEST_PATCH, Scales, number_tiles

MOST_BINNED_FEATURES = 3


def patch_side(n_features: int) -> int:
    """Nodes along each edge of a patch."""
    return WIDEST_PATCH >> n_features


def tile_side(n_features: int) -> int:
    """Cells along each edge of a tile."""
    return patch_side(n_features) - OVERLAP


def patch_size(n_features: int) -> int:
    return patch_side(n_features) ** n_features


def patch_nodes(n_features: int) -> Floats:
    """Where a patch's nodes lie, in cells from its tile's corner: (n_features, patch_size)."""
    return np.indices((patch_side(n_features),) * n_features).reshape(n_features, -1) - 1.0


class Tiles:
    """Numbered tiles. A tile's key is its place on the lattice, counted in tiles."""

    def __init__(self, n_features: int, capacity: int) -> None:
        # A sparse table seldom needs a second probe.
        n_slots = 1 << (capacity * (8 if capacity < 2**13 else 2)).bit_length()
        self.slots = np.zeros(n_slots, np.int32)
        self.keys = np.empty((capacity, n_features), np.int64)

    def __len__(self) -> int:
        return len(self.keys)

    @classmethod
    def of_rows(cls, points: Floats, scales: Scales) -> tuple["Tiles", Integers]:
        """The tiles that hold the rows, and each row's tile: -1 where it is off the lattice."""
        tiles = cls(len(scales), len(points))
        numbers = np.empty(len(points), np.int64)
        points = frozen(np.ascontiguousarray(points))
        count = number_tiles(points, scales, tiles.slots, tiles.keys, 0, numbers)
        tiles.keys = tiles.keys[:count]
        return tiles, numbers

    @classmethod
    def of_keys(cls, keys: Integers) -> "Tiles":
        """The tiles with these keys, numbered in order of first appearance."""
        return cls.of_rows(*_corners(keys))[0]

    def find_rows(self, points: Floats, scales: Scales) -> Integers:
        """Each row's tile, or -1."""
        numbers = np.empty(len(points), np.int64)
        points = frozen(np.ascontiguousarray(points))
        number_tiles(points, scales, self.slots, self.keys, len(self), numbers)
        return numbers

    def find_keys(self, keys: Integers) -> Integers:
        """The tile with each key along the last axis, or -1."""
        return self.find_rows(*_corners(keys)).reshape(keys.shape[:-1])


def _corners(keys: Integers) -> tuple[Floats, Scales]:
    """Rows that lie in the tiles with these keys, on a lattice of unit cells."""
    n_features = keys.shape[-1]
    return keys.reshape(-1, n_features) * float(tile_side(n_features)), (1.0,) * n_features
