"""Distributions on (0, 1) whose density is 1 plus a series, raised to a floor and rescaled.

`basis[term, node]` is given at a multiple of eight even nodes, between which the density is
straight. Each place has its own `coefficients[term, place]`.
"""

import math

from kernsmooth._loops.jit import Floats, loop, step
from kernsmooth._loops.simd import full8, load8, maximum, store, total, where


@step
def _tabulate(
    basis: Floats, coefficients: Floats, place: int, floor: float, heights: Floats, areas: Floats
) -> float:
    """The density at the nodes and the area before each, in cells; returns the whole area."""
    for at in range(0, len(heights), 8):
        height = full8(1.0)
        for term in range(len(basis)):
            height += coefficients[term, place] * load8(basis[term], at)
        store(heights, at, maximum(height, floor))
    area = areas[0] = 0.0
    for node in range(1, len(heights)):
        area += (heights[node - 1] + heights[node]) / 2
        areas[node] = area
    return area


@loop
def integrate_series(
    basis: Floats, coefficients: Floats, floor: float, values: Floats, scratch: Floats, out: Floats
) -> None:
    """`out[place]` gets the distribution function and the density at `values[place, 0]`."""
    heights, areas, n_cells = scratch[0], scratch[1], basis.shape[1] - 1
    for place in range(len(values)):
        whole = _tabulate(basis, coefficients, place, floor, heights, areas)
        position = values[place, 0] * n_cells
        cell = max(min(int(position), n_cells - 1), 0)
        within = position - cell
        height = heights[cell] + within * (heights[cell + 1] - heights[cell])
        out[place, 0] = min((areas[cell] + within * (heights[cell] + height) / 2) / whole, 1.0)
        out[place, 1] = height * n_cells / whole


@loop
def invert_series(
    basis: Floats, coefficients: Floats, floor: float, levels: Floats, scratch: Floats, out: Floats
) -> None:
    """`out[place, k]` gets the quantile at `levels[place, k]`."""
    heights, areas, n_cells = scratch[0], scratch[1], basis.shape[1] - 1
    for place in range(len(levels)):
        whole = _tabulate(basis, coefficients, place, floor, heights, areas)
        for k in range(levels.shape[1]):
            area, passed = levels[place, k] * whole, full8(0.0)
            for at in range(0, len(areas), 8):
                passed += where(area < load8(areas, at), 0.0, 1.0)
            cell = min(int(total(passed)), n_cells) - 1
            rest, height = area - areas[cell], heights[cell]
            square = height * height + 2 * rest * (heights[cell + 1] - height)
            within = 2 * rest / (height + math.sqrt(max(square, 0.0)))
            out[place, k] = (cell + min(within, 1.0)) / n_cells
