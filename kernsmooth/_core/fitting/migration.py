"""From a fit that was packed in format 1 to one in format 2."""

from typing import Any

import numpy as np

from kernsmooth._core.engine.grid import Grid
from kernsmooth._core.engine.lattice import Lattice
from kernsmooth._core.engine.layers import WEIGHT, Channels, layers_of
from kernsmooth._core.engine.summary import Summary
from kernsmooth._core.engine.tiles import patch_nodes, patch_side, tile_side
from kernsmooth._core.regression.global_line import GlobalLine, less_line
from kernsmooth._core.sample import Sample, Totals
from kernsmooth._core.subsample import Subsample
from kernsmooth._loops.jit import Floats, Integers


def subsample_of_format_1(glimpse: dict[str, Any], totals: Totals) -> Subsample:
    """It had only points, and extremes only for bounds."""
    extremes = glimpse["extremes"] if len(glimpse["extremes"]) else None
    return Subsample(Sample(glimpse["raw_points"], None, totals), None, extremes)


def summary_of_format_1(
    arrays: dict[str, Any],
    line: dict[str, Any],
    totals: Totals,
    lattice: Lattice | None,
    channels: Channels,
) -> Summary:
    """A regression's nodes had no power sums, and held residuals from a `line` that could slope."""
    keys, nodes, points, values = (arrays[name] for name in ("keys", "nodes", "points", "values"))
    channels, level = channels[: len(values)], float(line.get("level", 0.0))
    grid = _with_powers(keys, nodes, lattice, channels) if len(keys) and lattice else None
    summary = Summary(totals, lattice, grid, points, values, channels, level, arrays["is_ordered"])
    if not line:
        return summary
    units = np.ones(summary.n_features)
    return less_line(summary, GlobalLine(line["centre"], 0.0, -line["slopes"], units, 0.0), units)


def _with_powers(keys: Integers, plain: Floats, lattice: Lattice, channels: Channels) -> Grid:
    """A node's rows lie towards its heavier side, by the spline's variance times the slope."""
    (n_tiles, n_features), layers = keys.shape, layers_of(channels, keys.shape[1])
    nodes, middle = np.empty((len(layers), *plain.shape[1:])), tile_side(n_features) / 2
    nodes[: len(plain)] = plain
    cubes = nodes.reshape(len(nodes), n_tiles, *[patch_side(n_features)] * n_features)
    for layer, (lower, axis) in enumerate(layers.factors.tolist(), len(plain)):
        nodes[layer] = nodes[lower] * (patch_nodes(n_features)[axis] - middle)
        given, result, weights = (
            np.moveaxis(cubes[i], axis + 1, 0) for i in (lower, layer, WEIGHT)
        )
        is_link = (weights[1:] > 0) & (weights[:-1] > 0)
        n_links = np.zeros(weights.shape)
        n_links[1:] += is_link
        n_links[:-1] += is_link
        shares = given * (lattice.spline.variance / np.maximum(n_links, 1))
        flow = (shares[1:] + shares[:-1]) * is_link
        result[:-1] += flow
        result[1:] -= flow
    anchors = (keys + 0.5) * tile_side(n_features) / lattice.scales
    return Grid(lattice, channels, keys, nodes, anchors, is_blurred=layers.have_powers)
