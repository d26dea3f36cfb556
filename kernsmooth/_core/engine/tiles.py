"""Sets of tiles, which exist only where they are needed."""

from functools import cache

import numpy as np

from kernsmooth._loops.jit import Floats, Integers, frozen
from kernsmooth._loops.tiles import (
    BLOCK,
    NOWHERE,
    OVERLAP,
    REAL_SIZE,
    WHOLE_SIZE,
    WIDEST_PATCH,
    Finder,
    Scales,
    number_tiles,
)

MOST_BINNED_FEATURES = 3
_MOST_ENTRIES = 2**15  # in a directory
_ORIGIN = np.zeros(MOST_BINNED_FEATURES)


def patch_side(n_features: int) -> int:
    """Nodes along each edge of a patch."""
    return WIDEST_PATCH >> n_features


def tile_side(n_features: int) -> int:
    """Cells along each edge of a tile."""
    return patch_side(n_features) - OVERLAP


def patch_size(n_features: int) -> int:
    return patch_side(n_features) ** n_features


@cache
def patch_nodes(n_features: int) -> Floats:
    """Where a patch's nodes lie, in cells from its tile's corner: (n_features, patch_size)."""
    return np.indices((patch_side(n_features),) * n_features, float).reshape(n_features, -1) - 1


class Tiles:
    """Numbered tiles. A tile's key is its place on the lattice, counted in tiles."""

    def __init__(self, keys: Integers, slots: np.ndarray) -> None:
        self.keys, self._slots = keys, slots

    def __len__(self) -> int:
        return len(self.keys)

    @classmethod
    def of_rows(cls, points: Floats, scales: Scales) -> tuple["Tiles", Integers]:
        """The tiles that hold the rows, and each row's tile: -1 where it is off the lattice."""
        room = cls(
            np.empty(points.shape, np.int64), np.zeros(2 << len(points).bit_length(), np.int32)
        )
        count, numbers = room._number(points, scales, 0)
        return cls(room.keys[:count], room._slots), numbers

    @classmethod
    def of_keys(cls, keys: Integers) -> "Tiles":
        """The tiles with these keys, numbered in order of first appearance."""
        return cls.of_rows(*_corners(keys))[0]

    def finder(self, points: Floats) -> Finder:
        """For the loops to locate these rows with, on one thread."""
        n_rows, n_features = points.shape
        size, centre = 1, _ORIGIN
        if n_rows > BLOCK:
            size = 1 + int(min(n_rows, 64 * len(self), _MOST_ENTRIES) ** (1 / n_features))
            centre = np.sort(points[:: n_rows // 8], axis=0)[4].copy()
        directory = np.empty(size**n_features, np.int64)
        directory.fill(NOWHERE)
        scratch = np.empty(WHOLE_SIZE, np.int64), np.empty(REAL_SIZE)
        return Finder(self.keys, self._slots, directory, size, centre, *scratch)

    def find_rows(self, points: Floats, scales: Scales) -> Integers:
        """Each row's tile, or -1."""
        return self._number(points, scales, len(self))[1]

    def find_keys(self, keys: Integers) -> Integers:
        """The tile with each key along the last axis, or -1."""
        return self.find_rows(*_corners(keys)).reshape(keys.shape[:-1])

    def _number(self, points: Floats, scales: Scales, n_known: int) -> tuple[int, Integers]:
        numbers, finder = np.empty(len(points), np.int64), self.finder(points)
        points = frozen(np.ascontiguousarray(points))
        return number_tiles(points, scales, finder, n_known, numbers), numbers


def _corners(keys: Integers) -> tuple[Floats, Scales]:
    """Rows that lie in the tiles with these keys, on a lattice of unit cells."""
    n_features = keys.shape[-1]
    return (keys.reshape(-1, n_features) * tile_side(n_features)).astype(float), (1.0,) * n_features
