"""Choosing the tiles that are worth binning, and their anchors."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from kernsmooth._core.engine.grid import Grid
from kernsmooth._core.engine.lattice import Lattice
from kernsmooth._core.engine.layers import WEIGHT, Channels, layers_of
from kernsmooth._core.engine.shear import shear_of
from kernsmooth._core.engine.tiles import Tiles, patch_size
from kernsmooth._loops.jit import Floats, Integers

Admit = Callable[[Floats], Floats]  # checks rows, and gives them as they are to be binned

_FIRST_PILOT = 2048  # rows
_SURE_COUNT = 16  # of a pilot's rows in a tile, which tell its crowd to within a quarter
MOST_NODE_BYTES = 96 * 2**20  # for one layer; for more, at most three times that
# Beyond this many tiles, a further one must hold this many rows to repay its convolution. Heavy
# tails would otherwise scatter thousands of nearly empty tiles.
_MANY_TILES = ((1024, 32), (400, 128), (1000, 200))


def most_tiles(n_features: int, n_layers: int) -> int:
    return MOST_NODE_BYTES * min(n_layers, 3) // (8 * n_layers * patch_size(n_features))


def crowded_tiles(
    points: Floats, lattice: Lattice, room: int, n_binned: int = 0, stride: int = 1
) -> tuple[Integers, int]:
    """The keys of at most `room` crowded tiles, and how many rows lie in the thin ones.

    Each of the points stands for `stride` rows.
    """

    def least(crowd: int) -> float:
        return min(crowd, max(crowd / stride, _SURE_COUNT))

    tiles, numbers = Tiles.of_rows(lattice.snapped(points), lattice.scales)
    numbers += 1
    counts = np.bincount(numbers)[1:]
    crowded = np.flatnonzero(counts >= least(lattice.crowd))
    many, crowd = _MANY_TILES[len(lattice.scales) - 1]
    if lattice.crowd and n_binned + len(crowded) > many:
        crowded = crowded[counts[crowded] >= least(crowd)]
    n_thin = counts.sum() - counts[crowded].sum()
    if len(crowded) > room:
        if lattice.crowd == 0:
            raise ValueError(
                "Binning every row at this bandwidth needs too large a grid. Use binning='auto', "
                "a larger bandwidth or a smaller bins_per_bandwidth."
            )
        crowded = crowded[np.argsort(-counts[crowded], kind="stable")[:room]]
    keys = tiles.keys[crowded]
    return np.sort(keys, axis=0) if keys.shape[1] == 1 else keys, n_thin  # in runs, to bin quickly


def in_crowded_parts(points: Floats, lattice: Lattice) -> np.ndarray:
    """Whether each row lies in a part of a tile that holds a crowd."""
    _, parts = Tiles.of_rows(points, tuple(scale * lattice.parts for scale in lattice.scales))
    parts += 1
    is_crowded = np.bincount(parts) >= lattice.crowd
    is_crowded[0] = False
    return is_crowded[parts]


def _anchors_of(keys: Integers, points: Floats, lattice: Lattice) -> Floats:
    """In each of these tiles, the row that is nearest to the mean of its rows."""
    tiles = Tiles.of_keys(keys).find_rows(lattice.snapped(points), lattice.scales)
    rows = np.flatnonzero(tiles >= 0)
    tiles, distances = tiles[rows], np.zeros(len(rows))
    counts = np.bincount(tiles)
    for column, scale in zip(points.T, lattice.scales, strict=True):
        places = column[rows] * scale
        distances += np.abs(places - (np.bincount(tiles, places) / counts)[tiles])
    least, anchors = np.full(len(keys), np.inf), np.empty(keys.shape)
    np.minimum.at(least, tiles, distances)
    nearest = np.flatnonzero(distances == least[tiles])
    anchors[tiles[nearest]] = points[rows[nearest]]
    return anchors


def likely_grid(
    points: Floats, lattice: Lattice, channels: Channels, admit: Admit | None, like: Grid | None
) -> Grid | None:
    """Empty, on the tiles that a pilot shows to be crowded. It grows until they hold most rows."""
    layers = layers_of(channels, points.shape[1])
    stride = max(len(points) // _FIRST_PILOT, 1)
    while True:
        pilot = points[::stride] if admit is None else admit(points[::stride])
        if like and like.lattice == lattice and 8 * like.nodes[WEIGHT].size < len(points):
            nodes = np.zeros((len(layers), *like.nodes.shape[1:]))
            shear = _shear_for(pilot, lattice, channels)
            return Grid(lattice, channels, like.keys, nodes, like.anchors, shear)
        keys, n_thin = crowded_tiles(
            pilot, lattice, most_tiles(points.shape[1], len(layers)), 0, stride
        )
        # Stop once the rows to be missed cost less than the next pilot would.
        if stride < 16 or n_thin * stride < 4 * len(pilot):
            return grid_for(keys, pilot, lattice, channels)
        stride //= 8


def grid_for(
    keys: Integers, points: Floats, lattice: Lattice, channels: Channels, old: Grid | None = None
) -> Grid | None:
    """A copy of any `old` grid, with empty tiles for the `keys` that these points crowd."""
    if old is None and not len(keys):
        return None
    layers, n_old = layers_of(channels, keys.shape[1]), 0
    if old is not None:
        keys, n_old = Tiles.of_keys(np.concatenate([old.keys, keys])).keys, len(old.keys)
    nodes = np.zeros((len(layers), len(keys), patch_size(keys.shape[1])))
    anchors = np.zeros(keys.shape)
    if layers.have_powers and len(keys) > n_old:
        anchors[n_old:] = _anchors_of(keys[n_old:], points, lattice)
    if old is None:
        return Grid(lattice, channels, keys, nodes, anchors, _shear_for(points, lattice, channels))
    nodes[:, :n_old], anchors[:n_old] = old.nodes, old.anchors
    return replace(old, keys=keys, nodes=nodes, anchors=anchors)


def _shear_for(points: Floats, lattice: Lattice, channels: Channels) -> Floats | None:
    return shear_of(points, np.array(lattice.scales)) if channels[WEIGHT].order else None
