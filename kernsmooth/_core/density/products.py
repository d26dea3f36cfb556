"""The Gaussian sum on a whole grid, an axis at a time.

Much of a grid lies far from the data, where sums point by point are slowest.
"""

import math

import numpy as np

from kernsmooth._core.engine.layers import WEIGHT
from kernsmooth._core.engine.nodes import NodeSums
from kernsmooth._core.engine.sums import KernelSums
from kernsmooth._core.engine.tiles import Tiles, patch_side, tile_side
from kernsmooth._core.threads import in_threads, spans
from kernsmooth._loops.jit import Floats, Integers, aligned_zeros
from kernsmooth._loops.products import WIDTH, add_products, gaussian_factors

_MOST_VALUES = 2**24  # in any one array
_POINT_COST = 20_000  # multiplications that take as long as one point's own sum
_TASK_COST = 10**7
_ROWS_PER_ITEM = 32


def suits_products(sums: KernelSums, axes: tuple[Floats, ...]) -> bool:
    """Whether `gaussian_grid` applies, is the quicker way, and fits in memory."""
    summary, scheme = sums.summary, sums.scheme
    if not (scheme.kernel.is_gaussian and len(axes) in (2, 3)):
        return False
    if summary.grid and not scheme.keeps_promise:
        return False
    shape = [len(axis) + -len(axis) % WIDTH for axis in axes]
    keys = summary.grid.keys[:, -1] if summary.grid else ()
    depth = len(summary.points) + len(np.unique(keys)) * patch_side(len(axes))
    sizes = (  # of the grid, the factors, and the results of the last step but one and the first
        math.prod(shape),
        max(shape) * depth,
        math.prod(shape[:-1]) * (depth - len(summary.points)),
        len(keys) * shape[0] * patch_side(len(axes)) ** (len(axes) - 1) // 2,
    )
    cost = math.prod(shape) * depth
    return max(sizes) <= _MOST_VALUES and cost < _POINT_COST * math.prod(map(len, axes))


def gaussian_grid(sums: KernelSums, axes: tuple[Floats, ...]) -> Floats:
    """The sum of weights times kernels, at each point of the grid."""
    padded = [np.resize(axis, len(axis) + -len(axis) % WIDTH) for axis in axes]
    shape = [len(axis) for axis in padded]
    if sums.nodes is not None:
        grid = _from_nodes(sums.nodes, padded)
    else:
        grid = aligned_zeros((1, math.prod(shape[:-1]), shape[-1]))
    if len(sums.summary.points):
        _add_kept_rows(sums, padded, grid)
    return grid.reshape(shape)[tuple(slice(len(axis)) for axis in axes)]


def _from_nodes(sums: NodeSums, axes: list[Floats]) -> Floats:
    """Each step turns the patches' first axis into a last axis of the grid, and adds the patches
    that differed only along it."""
    grid, n_features = sums.grid, len(axes)
    keys, values, side = grid.keys.copy(), grid.nodes[WEIGHT], patch_side(n_features)
    for feature, axis in enumerate(axes):
        distinct, which = np.unique(keys[:, feature], return_inverse=True)
        cells = distinct[:, None] * tile_side(n_features) + np.arange(-1, side - 1)
        places = cells / grid.lattice.scales[feature]
        factors = _factors(places, axis, sums.metric, feature)
        keys[:, feature] = 0
        tiles = Tiles.of_keys(keys)
        values = values.reshape(len(keys), side, -1)
        out = aligned_zeros((len(tiles), values.shape[2], len(axis)))
        _add(values, factors, which, tiles.find_keys(keys), out)
        keys, values = tiles.keys, out
    values *= sums.gain
    return values


def _add_kept_rows(sums: KernelSums, axes: list[Floats], grid: Floats) -> None:
    """Kept rows come in whole leaves, so they divide into items."""
    places = sums.summary.points.T.reshape(len(axes), -1, _ROWS_PER_ITEM)
    *others, last = (_factors(places[i], axis, sums.metric, i) for i, axis in enumerate(axes))
    first, *middle = (each.swapaxes(1, 2).reshape(*places.shape[1:], -1) for each in others)
    first *= sums.summary.values[WEIGHT].reshape(-1, _ROWS_PER_ITEM, 1)
    items = np.arange(len(first))
    if not middle:
        _add(first, last, items, 0 * items, grid)
        return

    def add_plane(index: int) -> None:
        values, plane = middle[0] * first[:, :, index, None], planes[index : index + 1]
        add_products(values, last, items, 0 * items, 0, plane.shape[1], plane)

    planes = grid.reshape([len(axis) for axis in axes])
    in_threads(add_plane, range(len(planes)))


def _factors(places: Floats, axis: Floats, metric: Floats, feature: int) -> Floats:
    factors = aligned_zeros((len(places), len(axis) // WIDTH, places.shape[1], WIDTH))
    gaussian_factors(np.ascontiguousarray(places), axis, metric[:, feature, None].copy(), factors)
    return factors


def _add(values: Floats, factors: Floats, which: Integers, targets: Integers, out: Floats) -> None:
    def work(rows: slice) -> None:
        add_products(values, factors, which, targets, rows.start, rows.stop, out)

    n_rows = values.shape[2]
    in_threads(work, spans(n_rows, _TASK_COST * n_rows // (values.size * out.shape[2])))
