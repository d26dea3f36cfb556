"""Convolution by FFT, for long filters that do not separate.

Its error is a tiny share of the largest value, which only the Gaussian's promise cannot bear.
"""

import numpy as np
from scipy import fft

from kernsmooth._core.engine.tiles import Tiles, patch_side, tile_side
from kernsmooth._core.threads import in_threads
from kernsmooth._loops.jit import Floats, Integers
from kernsmooth._loops.tiles import OVERLAP

_GROUP = 4  # tiles along each edge of a transform; fixed groups make results batch-independent


def filter_by_fft(
    sources: Tiles, nodes: Floats, taps: Floats, keys: Integers, out: Floats, places: Integers
) -> None:
    """Write the filtered patches of the tiles with these `keys` to `out[places]`."""
    n_features = keys.shape[1]
    side, cells = patch_side(n_features), tile_side(n_features)
    radii = np.array(taps.shape) // 2
    margins = -(-(radii + OVERLAP) // cells)  # in tiles
    steps = np.argwhere(np.ones(_GROUP + 2 * margins)) - margins
    needed = _GROUP * cells + OVERLAP + 2 * radii
    shape = [fft.next_fast_len(int(size), real=True) for size in needed]
    response = fft.rfftn(taps, shape).conj()
    groups = Tiles.of_keys(keys // _GROUP)
    group_of = groups.find_keys(keys // _GROUP)

    def window(start: Integers, size: Integers | int) -> tuple[slice, ...]:
        return tuple(map(slice, start.tolist(), (start + size).tolist()))

    def work(group: int) -> None:
        corner = groups.keys[group] * _GROUP
        block, found = (
            np.zeros((_GROUP + 2 * margins) * cells + OVERLAP),
            sources.find_keys(corner + steps),
        )
        for step, source in zip(steps[found >= 0], found[found >= 0], strict=True):
            block[window((step + margins) * cells, side)] += nodes[source].reshape(
                (side,) * n_features
            )
        spectrum = fft.rfftn(block[window(margins * cells - radii, needed)], shape)
        filtered = fft.irfftn(spectrum * response, shape)
        for tile in np.flatnonzero(group_of == group):
            out[places[tile]] = filtered[window((keys[tile] - corner) * cells, side)].ravel()

    in_threads(work, range(len(groups)))
