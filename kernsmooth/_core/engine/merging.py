"""Summaries add, once they share a lattice, a line and a unit of weight."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from operator import add

import numpy as np

from kernsmooth._core.engine.coarsening import halved
from kernsmooth._core.engine.lattice import Lattice
from kernsmooth._core.engine.summary import RESIDUAL, SQUARED_RESIDUAL, WEIGHT, Summary
from kernsmooth._core.engine.tiles import Tiles, patch_nodes, patch_side, patch_size
from kernsmooth._core.engine.trend import Line, reference_line
from kernsmooth._loops.jit import Floats


def merged(parts: Sequence[Summary], lattice: Lattice | None) -> Summary:
    """One summary of all the parts' rows, on `lattice` or as near it as their tiles allow.

    Tiles can only be coarsened, and only by powers of two.
    """
    binned = [part for part in parts if len(part.keys)]
    if binned:
        lattice = lattice or binned[0].lattice
        assert lattice is not None
        scales = np.min([part.lattice.scales for part in binned if part.lattice], axis=0)
        spare = np.maximum(np.floor(np.log2(scales / lattice.scales) + 1e-9), 0)
        lattice = replace(lattice, scales=tuple((scales / 2**spare).tolist()))
    if len(parts) == 1 and parts[0].lattice == lattice:
        return parts[0]
    totals = reduce(add, (part.totals for part in parts))
    line = _shared_line(parts, binned)
    n_channels, n_features = max(len(part.values) for part in parts), parts[0].n_features
    parts = [
        _in_unit(_on_lattice(_from_line(part, line), lattice), totals.unit, n_channels)
        for part in parts
    ]
    keys = np.concatenate([part.keys for part in parts])
    nodes = np.empty((n_channels, 0, 0 if lattice is None else patch_size(n_features)))
    if binned:
        tiles = Tiles.of_keys(keys)
        keys, nodes = tiles.keys, np.zeros((n_channels, len(tiles), nodes.shape[2]))
        for part in parts:
            if len(part.keys):
                nodes[:, tiles.find_keys(part.keys)] += part.nodes
    points, values = _kept_rows(parts)
    return Summary(totals, lattice, keys, nodes, points, values, line).settled()


def _kept_rows(parts: Sequence[Summary]) -> tuple[Floats, Floats]:
    points = np.concatenate([part.points for part in parts])
    values = np.hstack([part.values for part in parts])
    if values[WEIGHT].all():
        return points, values
    return points[values[WEIGHT] > 0], values[:, values[WEIGHT] > 0]


def _shared_line(parts: Sequence[Summary], binned: Sequence[Summary]) -> Line | None:
    """The line of the largest binned part, since only kept rows can change theirs exactly.

    It gives way if its slopes do not suit all the rows, as those of a narrow part may not.
    """
    line = max(binned or parts, key=lambda part: part.totals.n_rows).line
    if line is None or (binned and not line.slopes.any()):
        return line
    rows = [(part.line, *part.as_rows()[:2]) for part in parts if part.line]
    points = np.concatenate([points for _, points, _ in rows])
    responses = np.concatenate([own.at(at) + v[RESIDUAL] / v[WEIGHT] for own, at, v in rows])
    if binned:
        return line.suited_to(points, responses)
    return reference_line(points, responses, line.can_slope)


def _on_lattice(summary: Summary, lattice: Lattice | None) -> Summary:
    keys, nodes = summary.keys, summary.nodes
    if len(keys) and lattice and summary.lattice:
        halvings = np.log2(np.divide(summary.lattice.scales, lattice.scales)).round()
        for axis in np.repeat(np.arange(summary.n_features), halvings.astype(int)).tolist():
            keys, nodes = halved(keys, nodes, axis)
    return replace(summary, lattice=lattice, keys=keys, nodes=nodes)


def _in_unit(summary: Summary, unit: float, n_channels: int) -> Summary:
    """With weights in `unit`. Unweighted rows have no channel for w**2, which is their w."""
    if summary.totals.unit == unit and len(summary.values) == n_channels:
        return summary
    channels = np.arange(n_channels) % len(summary.values)
    factors = (summary.totals.unit / unit) ** np.array([1, 1, 1, 2])[:n_channels, None]
    nodes, values = summary.nodes[channels] * factors[..., None], summary.values[channels] * factors
    return replace(summary, nodes=nodes, values=values)


def _from_line(summary: Summary, line: Line | None) -> Summary:
    """With residuals from another line: each gains e(x), the old line less the new one."""
    if summary.line is None or line is None or summary.line is line:
        return summary
    change = summary.line - line
    values, nodes = summary.values.copy(), summary.nodes.copy()
    gains = change.at(summary.points)
    values[SQUARED_RESIDUAL] += gains * (2 * values[RESIDUAL] + gains * values[WEIGHT])
    values[RESIDUAL] += gains * values[WEIGHT]
    if len(summary.keys):
        gained = _times_line(summary, nodes[WEIGHT], change)
        nodes[SQUARED_RESIDUAL] += _times_line(summary, 2 * nodes[RESIDUAL] + gained, change)
        nodes[RESIDUAL] += gained
    return replace(summary, nodes=nodes, values=values, line=line)


def _times_line(summary: Summary, channel: Floats, line: Line) -> Floats:
    """The nodes that binning would have given, had each row's value been multiplied by `line`.

    A node's rows lie off it towards its heavier side, by the spline's variance times the slope.
    """
    assert summary.lattice is not None
    n_features = summary.n_features
    per_bin = line.slopes * summary.lattice.bin_widths
    product = channel * (
        line.at(summary.node_origins())[:, None] + per_bin @ patch_nodes(n_features)
    )
    shape = (-1, *[patch_side(n_features)] * n_features)
    for axis in np.flatnonzero(per_bin):
        given, result, weights = (
            np.moveaxis(array.reshape(shape), axis + 1, 0)
            for array in (channel, product, summary.nodes[WEIGHT])
        )
        flow = (given[1:] + given[:-1]) * ((weights[1:] > 0) & (weights[:-1] > 0))
        flow *= per_bin[axis] * summary.lattice.spline.variance / 2
        result[:-1] += flow
        result[1:] -= flow
    return product
