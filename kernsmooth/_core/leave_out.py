"""Kernel sums without one training row, where subtracting its kernel would leave only error."""

import numpy as np

from kernsmooth._core.moments import Moments, Sums
from kernsmooth._core.sums import KernelSums
from kernsmooth._core.tiles import Tiles
from kernsmooth._loops.jit import Floats

_ROUNDING = 1e-14


def sums_without(
    sums: KernelSums, points: Floats, moments: Moments, own: Floats, weights: Floats
) -> Sums:
    """The moments at each point, with `weights` taken from the row at `own`.

    Only the first moment is corrected for rows that remain at `own`, where the others vanish.
    """
    summary, kernel = sums.summary, sums.scheme.kernel
    tally = np.zeros(len(points))
    result = sums.from_kept_rows(points, moments, excluded=own, tally=tally)
    remaining = np.where(tally > weights * (1 + 4e-16), tally - weights, 0.0)
    result += Sums.of_kernel(kernel, sums.offsets(points, own), moments) * remaining
    if not len(summary.keys) or summary.lattice is None:
        return result
    is_binned = Tiles.of_keys(summary.keys).find_rows(own, summary.lattice.scales) >= 0
    nodes = sums.from_nodes(points, moments, result.log_weight(), _ROUNDING)
    binned = np.flatnonzero(is_binned & (weights > 0))
    own_nodes = _binned_kernel(sums, points[binned], own[binned], moments) * weights[binned]
    nodes.put(binned, nodes.take(binned).less(own_nodes, 100 * _ROUNDING))
    return result + nodes


def _binned_kernel(sums: KernelSums, points: Floats, own: Floats, moments: Moments) -> Sums:
    """What `from_nodes` gets at each point from the nodes around a row of unit weight."""
    lattice, n_features = sums.summary.lattice, points.shape[1]
    assert lattice is not None
    places = own * lattice.scales
    total = Sums.zeros(moments, len(points))
    for step in np.ndindex((4,) * n_features):
        nodes = np.floor(places) + step - 1
        offsets = sums.as_from_nodes((nodes - points * lattice.scales) / sums.bins)
        weights = lattice.spline(nodes - places).prod(axis=1) * sums.node_gain
        total += Sums.of_kernel(sums.scheme.kernel, offsets, moments) * weights
    return total
