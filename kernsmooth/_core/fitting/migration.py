"""From a fit that was packed in format 1 to one in format 2."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import ndimage

from kernsmooth._core.engine.binning import bin_values
from kernsmooth._core.engine.grid import Grid
from kernsmooth._core.engine.lattice import Lattice
from kernsmooth._core.engine.layers import WEIGHT, WEIGHT_ONLY, Channels, layers_of
from kernsmooth._core.engine.placing import grid_for
from kernsmooth._core.engine.summary import Summary
from kernsmooth._core.engine.tiles import Tiles, patch_nodes, patch_side
from kernsmooth._core.fitting.settings import Settings
from kernsmooth._core.responses import RESIDUAL, SQUARED_RESIDUAL
from kernsmooth._core.sample import Sample, Totals
from kernsmooth._core.subsample import Subsample
from kernsmooth._loops.jit import Floats

# Undoes the cubic spline's blur, up to the fifth moment.
_SHARPENING = np.array([0, 0, 1, 0, 0]) - np.array([0, 1, -2, 1, 0]) / 6
_SHARPENING += np.array([1, -4, 6, -4, 1]) * 7 / 240


def subsample_of_format_1(glimpse: dict[str, Any], totals: Totals) -> Subsample:
    """It had only points, and extremes only for bounds."""
    extremes = glimpse["extremes"] if len(glimpse["extremes"]) else None
    return Subsample(Sample(glimpse["raw_points"], None, totals), None, extremes)


def summary_of_format_1(
    arrays: dict[str, Any],
    line: dict[str, Any],
    totals: Totals,
    lattice: Lattice | None,
    settings: Settings,
    wanted: Lattice | None,
) -> Summary:
    """A regression's nodes had no power sums, and held residuals from a `line` that could slope.

    Sharpened, they stand for the rows, and are binned again as near to `wanted` as they allow.
    """
    keys, nodes, points, values = (arrays[name] for name in ("keys", "nodes", "points", "values"))
    channels, grid = settings.channels[: len(values)], None
    if len(keys) and lattice is not None:
        grid = Grid(lattice, WEIGHT_ONLY, keys, nodes, np.zeros(keys.shape))
    if line:
        values = _from_level(values, points, line)
        if grid is not None and wanted is not None and settings.scheme.keeps_promise:
            excess = np.ceil(np.log2(np.divide(wanted.scales, grid.lattice.scales)) - 1e-9)
            lattice = replace(wanted, scales=tuple((wanted.scales / 2 ** excess.clip(0)).tolist()))
            grid = _binned_again(grid, line, lattice, channels)
        elif grid is not None:
            grid = _with_powers(grid, line, channels)
    level = float(line["level"]) if line else 0.0
    return Summary(totals, lattice, grid, points, values, channels, level, arrays["is_ordered"])


def _from_level(values: Floats, points: Floats, line: dict[str, Any]) -> Floats:
    """With residuals from the line's level alone."""
    if not line["slopes"].any():
        return values
    values, rises = values.copy(), (points - line["centre"]) @ line["slopes"]
    values[SQUARED_RESIDUAL] += rises * (2 * values[RESIDUAL] + rises * values[WEIGHT])
    values[RESIDUAL] += rises * values[WEIGHT]
    return values


def _binned_again(
    old: Grid, line: dict[str, Any], lattice: Lattice, channels: Channels
) -> Grid | None:
    (n_tiles, n_features), margin = old.keys.shape, len(_SHARPENING) // 2
    nodes = old.nodes.reshape(-1, n_tiles, *[patch_side(n_features)] * n_features)
    nodes = np.pad(nodes, [(0, 0)] * 2 + [(margin, margin)] * n_features)
    for axis in range(2, nodes.ndim):
        nodes = ndimage.correlate1d(nodes, _SHARPENING, axis, mode="constant")
    tile, *steps = np.nonzero(is_used := nodes[WEIGHT] != 0)
    points = old.corners()[tile] + (np.column_stack(steps) - 1 - margin) * old.lattice.bin_widths
    grid = grid_for(Tiles.of_rows(points, lattice.scales)[0].keys, points, lattice, channels)
    if grid is not None:
        bin_values(grid, points, _from_level(nodes[:, is_used], points, line))
    return grid


def _with_powers(old: Grid, line: dict[str, Any], channels: Channels) -> Grid:
    """Pham's filters read the plain sums alone, so those stay. The rows count as on their nodes."""
    layers, places = layers_of(channels, old.keys.shape[1]), patch_nodes(old.keys.shape[1])
    plain = _from_level(old.nodes, old.corners()[:, None] + old.node_offsets().T, line)
    powers = (places ** layers.powers[..., None]).prod(axis=1)
    nodes = plain[[channel for channel, _ in layers.numbers]] * powers[:, None]
    return Grid(old.lattice, channels, old.keys, nodes, old.corners())
