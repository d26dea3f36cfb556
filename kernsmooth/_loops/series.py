"""Distributions on (0, 1) whose density is 1 plus a series, raised to a floor and rescaled.

`basis[term, node]` is given at even nodes, between which the density is straight. Each place has
its own `coefficients[term, place]`.
"""

import math

from kernsmooth._loops.jit import Floats, loop, step


@step
def _tabulate(
    basis: Floats, coefficients: Floats, place: int, floor: float, heights: Floats, areas: Floats
) -> float:
    """The density at the nodes and the area before each, in cells; returns the whole area."""
    for node in range(len(heights)):
        heights[node] = 1.0
    for term in range(len(basis)):
        coefficient, values = coefficients[term, place], basis[term]
        for node in range(len(heights)):
            heights[node] += coefficient * values[node]
    for node in range(len(heights)):
        heights[node] = max(heights[node], floor)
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
            area, cell = levels[place, k] * whole, 0
            for node in range(1, n_cells):
                cell += areas[node] <= area
            rest, height = area - areas[cell], heights[cell]
            square = height * height + 2 * rest * (heights[cell + 1] - height)
            within = 2 * rest / (height + math.sqrt(max(square, 0.0)))
            out[place, k] = (cell + min(within, 1.0)) / n_cells
