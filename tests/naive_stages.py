"""The engine's stages in plain NumPy, a row at a time, with nothing from the package."""

import itertools

import numpy as np
from scipy.interpolate import BSpline

TILE_SIDES = {1: 61, 2: 29, 3: 13}  # in cells; a patch has a node more below, and two above


def spline(offsets, degree=3):
    knots = np.arange(degree + 2) - (degree + 1) / 2
    return np.nan_to_num(BSpline.basis_element(knots, extrapolate=False)(offsets))


def tile_keys(points, scales):
    return np.floor(points * scales).astype(int) // TILE_SIDES[len(scales)]


def tile_numbers(points, scales, keys):
    """The place of each point's tile among the `keys`, or -1."""
    numbers = {tuple(key): number for number, key in enumerate(keys.tolist())}
    return np.array([numbers.get(tuple(key), -1) for key in tile_keys(points, scales).tolist()])


def nodes_around(points, scales, degree=3):
    """For each of a cell's 4**d nodes: its place on the lattice, and each point's weight on it."""
    places = points * scales
    for step in itertools.product(range(-1, 3), repeat=len(scales)):
        nodes = np.floor(places).astype(int) + step
        yield nodes, spline(places - nodes, degree).prod(axis=1)


def in_patch(nodes, keys):
    side = TILE_SIDES[keys.shape[1]]
    return np.ravel_multi_index((nodes - keys * side + 1).T, (side + 3,) * keys.shape[1])


def on_lattice(patch_places, keys):
    side = TILE_SIDES[keys.shape[1]]
    steps = np.unravel_index(patch_places, (side + 3,) * keys.shape[1])
    return keys * side - 1 + np.transpose(steps)


def channels(kinds, weights, responses):
    return np.array([weights**a * responses**b for a, b, _ in kinds])


def positions(offsets, scales, shear):
    return (offsets if shear is None else offsets @ shear.T) * scales


def binned(grid, points, values, degree=3):
    """What the grid's nodes should hold, and the rows that lie in none of its tiles."""
    scales = grid.lattice.scales
    tiles = tile_numbers(points, scales, grid.keys)
    missed = np.flatnonzero(tiles < 0)
    points, values, tiles = points[tiles >= 0], values[:, tiles >= 0], tiles[tiles >= 0]
    z = positions(points - grid.anchors[tiles], scales, grid.shear)
    terms = [values[channel] * (z**powers).prod(axis=1) for channel, powers in grid.layers.numbers]
    sums = np.zeros(grid.nodes.shape)
    for nodes, weights in nodes_around(points, scales, degree):
        places = tiles, in_patch(nodes, grid.keys[tiles])
        for layer, term in zip(sums, terms, strict=True):
            np.add.at(layer, places, weights * term)
    return sums, missed


def filtered(points, scales, taps, targets):
    """What each row of unit weight, binned and filtered, gives each target node."""
    padded = np.pad(taps, 1)
    ends, total = np.array(padded.shape) - 1, 0.0
    for nodes, weights in nodes_around(points, scales):
        steps = (nodes - targets[:, None] + ends // 2).clip(0, ends)
        total = total + weights * padded[tuple(np.moveaxis(steps, 2, 0))]
    return total


def read(patches, keys, scales, points):
    """The spline through `patches[tile]`, and zero where there is no tile."""
    tiles, own = tile_numbers(points, scales, keys), tile_keys(points, scales)
    around = nodes_around(points, scales)
    return (tiles >= 0) * sum(w * patches[tiles, in_patch(nodes, own)] for nodes, w in around)
