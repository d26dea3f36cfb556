"""Convolution by FFT, for long filters that do not separate.

Its error is a tiny share of the largest value, which only the Gaussian's promise cannot bear.
"""

import math

import numpy as np
from scipy import fft

from kernsmooth._core.engine.tiles import Tiles, patch_nodes, tile_side
from kernsmooth._core.threads import in_threads
from kernsmooth._loops.jit import Floats, Integers
from kernsmooth._loops.tiles import OVERLAP

# Tiles along each edge of a transform. Fixed groups make results independent of the batch.
_GROUP = (256, 8, 4)


def filter_by_fft(
    sources: Tiles, nodes: Floats, taps: Floats, keys: Integers, out: Floats, places: Integers
) -> None:
    """Write the filtered patches of the tiles with these `keys` to `out[places]`."""
    n_features = keys.shape[1]
    cells, edge = tile_side(n_features), _GROUP[n_features - 1]
    radii = np.array(taps.shape) // 2
    margins = -(-(radii + OVERLAP) // cells)  # in tiles
    steps = np.argwhere(np.ones(edge + 2 * margins))
    block_shape = (edge + 2 * margins) * cells + OVERLAP
    needed = edge * cells + OVERLAP + 2 * radii
    window = tuple(map(slice, margins * cells - radii, margins * cells - radii + needed))
    shape = [fft.next_fast_len(int(size), real=True) for size in needed]
    response = fft.rfftn(taps, shape).conj()
    groups = Tiles.of_keys(keys // edge)
    group_of = groups.find_keys(keys // edge)

    def positions(steps: Integers, shape: Integers | list[int]) -> Integers:
        """Of the nodes of the patches at these steps from an array's corner."""
        strides = np.array([math.prod(shape[axis + 1 :]) for axis in range(n_features)])
        return (steps * cells @ strides)[:, None] + strides @ (patch_nodes(n_features) + 1).astype(
            int
        )

    def work(group: int) -> None:
        corner, members = groups.keys[group] * edge, np.flatnonzero(group_of == group)
        found = sources.find_keys(corner - margins + steps)
        at, values = positions(steps[found >= 0], block_shape), nodes[found[found >= 0]]
        block = np.bincount(at.ravel(), values.ravel(), block_shape.prod()).reshape(block_shape)
        spectrum = fft.rfftn(block[window], shape)
        spectrum *= response
        filtered = fft.irfftn(spectrum, shape, overwrite_x=True)
        out[places[members]] = filtered.take(positions(keys[members] - corner, shape))

    in_threads(work, range(len(groups)))
