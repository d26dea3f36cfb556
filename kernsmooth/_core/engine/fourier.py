"""Convolution by FFT, for long filters that do not separate.

Its error is a tiny share of the largest value, which only the Gaussian's promise cannot bear.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np
from scipy import fft

from kernsmooth._core.engine.tiles import Tiles, patch_nodes, tile_side
from kernsmooth._core.threads import in_threads
from kernsmooth._loops.jit import Floats, Integers
from kernsmooth._loops.tiles import OVERLAP

# Tiles along each edge of a transform. Fixed groups make results independent of the batch.
GROUP_EDGES = (256, 8, 4)

# For a group's key and the source tiles near it, the patches that each filter is to be applied to.
Gather = Callable[[Integers, Integers], Floats]


def filter_by_fft(
    sources: Tiles,
    gather: Gather,
    filters: Sequence[Floats],
    edge: int,
    keys: Integers,
    out: Floats,
    places: Integers,
) -> None:
    """Write the filtered patches of the tiles with these `keys` to `out[filter, places]`."""
    n_features = keys.shape[1]
    cells = tile_side(n_features)
    radii = np.array(filters[0].shape) // 2
    margins = -(-(radii + OVERLAP) // cells)  # in tiles
    steps = np.argwhere(np.ones(edge + 2 * margins))
    block_shape = (edge + 2 * margins) * cells + OVERLAP
    needed = edge * cells + OVERLAP + 2 * radii
    window = tuple(map(slice, margins * cells - radii, margins * cells - radii + needed))
    shape = [fft.next_fast_len(int(size), real=True) for size in needed]
    distinct = {id(taps): taps for taps in filters}
    responses = {name: fft.rfftn(taps, shape).conj() for name, taps in distinct.items()}
    groups = Tiles.of_keys(keys // edge)
    group_of = groups.find_keys(keys // edge)
    nodes = (patch_nodes(n_features) + 1).astype(np.int64)

    def positions(steps: Integers, shape: Integers | list[int]) -> Integers:
        """Of the nodes of the patches at these steps from an array's corner."""
        strides = np.array([math.prod(shape[axis + 1 :]) for axis in range(n_features)])
        return (steps * cells @ strides)[:, None] + strides @ nodes

    def work(group: int) -> None:
        corner, members = groups.keys[group] * edge, np.flatnonzero(group_of == group)
        found = sources.find_keys(corner - margins + steps)
        given = gather(groups.keys[group], found[found >= 0])
        at, wanted = (
            positions(steps[found >= 0], block_shape),
            positions(keys[members] - corner, shape),
        )
        for values, taps, patches in zip(given, filters, out, strict=True):
            block = np.bincount(at.ravel(), values.ravel(), block_shape.prod()).reshape(block_shape)
            spectrum = fft.rfftn(block[window], shape)
            spectrum *= responses[id(taps)]
            patches[places[members]] = fft.irfftn(spectrum, shape, overwrite_x=True).take(wanted)

    in_threads(work, range(len(groups)))
