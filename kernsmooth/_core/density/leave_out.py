"""Kernel sums without one training row, where subtracting its kernel would leave only error."""

import numpy as np

from kernsmooth._core.checks import require_finite
from kernsmooth._core.density.skewed import SkewedSums
from kernsmooth._core.engine.grid import Grid
from kernsmooth._core.engine.moments import Moments, Sums, weight_only
from kernsmooth._core.engine.nodes import NodeSums
from kernsmooth._core.engine.sums import KernelSums
from kernsmooth._core.engine.tiles import Tiles
from kernsmooth._core.kernels import Kernel
from kernsmooth._core.threads import in_threads
from kernsmooth._loops.jit import Floats

_ROUNDING = 1e-14
_LONELY = 0.2  # of a sum: if less is left without a row's own kernel, subtraction is too rough


def require_other_rows(own: Floats, weight: float) -> None:
    if own.max(initial=0.0) >= weight * (1 - 1e-15):
        raise ValueError(
            "No other row would be left. Fit to two or more rows, and pass the same weights."
        )


def leave_out(
    sums: KernelSums | SkewedSums,
    kernel: Kernel,
    full: Sums,
    points: Floats,
    own: Floats,
    weights: Floats,
) -> Sums:
    """The `full` sums at each point, with `weights` taken from the row at `own`."""
    rest = full.less(Sums.of_kernel(kernel, sums.offsets(points, own)) * weights)
    lonely = np.flatnonzero(rest.values[0] < _LONELY * full.values[0])
    if len(lonely):
        rows = (points[lonely], full.moments, own[lonely], weights[lonely])
        if isinstance(sums, SkewedSums):
            rest.put(lonely, _skewed_without(sums, kernel, *rows))
        else:
            rest.put(lonely, _without(sums, *rows))
    return rest


def log_sums_without(sums: KernelSums, points: Floats, weights: Floats) -> Floats:
    """At training rows, each less its own `weights`, in one pass over rows that are all kept."""
    require_finite(points, "X")
    moments = weight_only(points.shape[1])

    def logs(rows: slice) -> Floats:
        return _without(sums, points[rows], moments, points[rows], weights[rows]).log_weight()

    return np.concatenate(in_threads(logs, sums.direct_tasks(len(points), moments)))


def _is_binned(grid: Grid, own: Floats) -> np.ndarray:
    return Tiles.of_keys(grid.keys).find_rows(own, grid.lattice.scales) >= 0


def _skewed_without(
    sums: SkewedSums, kernel: Kernel, points: Floats, moments: Moments, own: Floats, weights: Floats
) -> Sums:
    """A row among the nodes has many neighbours in its tile, so it can be subtracted."""
    result = Sums.zeros(moments, len(points))
    if sums.nodes is not None and (grid := sums.summary.grid):
        (frame, part), is_binned = sums.nodes, _is_binned(grid, own)
        taken = Sums.of_kernel(kernel, sums.offsets(points, own)) * (weights * is_binned)
        result = sums.upright(frame, part.at(frame(points), moments)).less(taken, sums.tolerance)
        weights = weights * ~is_binned
    if sums.kept is not None:
        frame, part = sums.kept
        result += _without(part, frame(points), moments, frame(own), weights)
    return result


def _without(
    sums: KernelSums, points: Floats, moments: Moments, own: Floats, weights: Floats
) -> Sums:
    """Summed afresh: a kept row is skipped, and a binned one's nodes are taken off exactly.

    Only the first moment is corrected for rows that remain at `own`, where the others vanish.
    """
    kernel, tally = sums.scheme.kernel, np.zeros(len(points))
    result = sums.from_kept_rows(points, moments, excluded=own, tally=tally)
    remaining = np.where(tally > weights * (1 + 4e-16), tally - weights, 0.0)
    result += Sums.of_kernel(kernel, sums.offsets(points, own), moments) * remaining
    if sums.nodes is None:
        return result
    nodes = sums.nodes.at(points, moments, _ROUNDING, result.log_weight())
    binned = np.flatnonzero(_is_binned(sums.nodes.grid, own) & (weights > 0))
    own_nodes = _binned_kernel(sums.nodes, kernel, points[binned], own[binned], moments)
    nodes.put(binned, nodes.take(binned).less(own_nodes * weights[binned], 100 * _ROUNDING))
    return result + nodes


def _binned_kernel(
    sums: NodeSums, kernel: Kernel, points: Floats, own: Floats, moments: Moments
) -> Sums:
    """What the direct sum gets at each point from the nodes around a row of unit weight."""
    lattice, n_features = sums.grid.lattice, points.shape[1]
    places = own * lattice.scales
    total = Sums.zeros(moments, len(points))
    for step in np.ndindex((4,) * n_features):
        nodes = np.floor(places) + step - 1
        offsets = sums.stretched((nodes - points * lattice.scales) / sums.bins)
        weights = lattice.spline(nodes - places).prod(axis=1) * sums.gain
        total += Sums.of_kernel(kernel, offsets, moments) * weights
    return total
