"""The least-squares line through all the rows."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kernsmooth._core.engine.grid import Grid
from kernsmooth._core.engine.layers import WEIGHT, Powers, monomials, stepped
from kernsmooth._core.engine.shear import basis_of, mapped
from kernsmooth._core.engine.summary import Summary
from kernsmooth._core.responses import RESIDUAL, SQUARED_RESIDUAL
from kernsmooth._loops.jit import Floats, aligned_zeros

_COLLINEAR = 1e-11  # directions with less of the standardised variance get no slope


class GlobalLine(NamedTuple):
    """level + slopes . (x - centre), with x in `basis` coordinates if there is a basis."""

    centre: Floats
    level: float
    slopes: Floats
    precision: Floats  # the inverse of the design's covariance
    residual_variance: float
    basis: Floats | None = None

    def at(self, points: Floats) -> Floats:
        offsets = points - self.centre
        offsets = offsets if self.basis is None else mapped(self.basis, offsets)
        return self.level + np.einsum("na,a->n", offsets, self.slopes)


def line_through(
    places: Floats,
    sums: Floats,
    can_slope: np.ndarray,
    within: Floats | None = None,
    shear: Floats | None = None,
) -> GlobalLine:
    """Through groups of rows, given their centroids and their `sums` of w, w y and w y**2.

    `within` holds the products of x with (x, y) inside the groups, summed over all of them. If
    the places are sheared, the `shear` tells which directions are too thin for a slope.
    """
    total, origin = sums[0].sum(), places[sums[0].argmax()]
    mean, mean_square = sums[1:].sum(axis=1) / total
    places = places - origin
    centre = np.einsum("n,na->a", sums[0] / total, places)
    places -= centre
    within = np.zeros((len(centre), len(centre) + 1)) if within is None else within / total
    units = np.maximum(np.abs(places).max(axis=0), np.sqrt(np.abs(within.diagonal())))
    units[units == 0] = 1.0  # in these units no square overflows
    places, within = places / units, within / units[:, None]
    covariance = np.einsum("n,na,nb->ab", sums[0] / total, places, places) + within[:, :-1] / units
    cross = np.einsum("n,na->a", sums[1] / total, places) + within[:, -1]
    variances = covariance.diagonal()
    if shear is not None:
        back = np.linalg.inv(shear * units / units[:, None])
        can_slope = can_slope & (variances > _COLLINEAR * (back @ covariance @ back.T).diagonal())
    scaling = np.where(can_slope & (variances > 0), variances, np.inf) ** -0.5
    precision = np.outer(scaling, scaling)
    if len(units) > 1:
        precision *= np.linalg.pinv(covariance * precision, _COLLINEAR, hermitian=True)
    slopes = precision @ cross
    variance = max(mean_square - mean**2 - slopes @ cross, 0.0)
    with np.errstate(over="ignore"):
        precision = precision / units / units[:, None]
    return GlobalLine(origin + centre, mean, slopes / units, precision, variance)


def global_line(
    summary: Summary, can_slope: np.ndarray, bandwidth: Floats, shear: Floats | None
) -> GlobalLine:
    """For the residuals, with slopes per bandwidth along features with the `shear` of its grid.

    The power sums make it exact for binned rows too.
    """
    places, sums, grid = summary.points, summary.values[: SQUARED_RESIDUAL + 1], summary.grid
    if grid is not None:
        tile_sums = grid.nodes.sum(axis=2)
        places = np.vstack([grid.anchors, places])
        sums = np.hstack([tile_sums[: SQUARED_RESIDUAL + 1], sums])
    origin, basis = places[sums[WEIGHT].argmax()], basis_of(shear, 1 / bandwidth)
    places, within = mapped(basis, places - origin), None
    if grid is not None and can_slope.any():
        means, within = _within_tiles(grid, tile_sums, grid.lattice.bin_widths / bandwidth)
        places[: len(means)] += means
    line = line_through(
        places, sums, can_slope, within, None if shear is None else basis * bandwidth
    )
    level = line.level - line.slopes @ line.centre if can_slope.any() else 0.0
    return line._replace(centre=origin, level=float(level), basis=basis)


def less_line(summary: Summary, line: GlobalLine, bandwidth: Floats) -> Summary:
    """With residuals from the summary's `global_line`, whose slopes the power sums take exactly."""
    if not line.slopes.any() and not line.level:
        return summary
    values, rises, grid = aligned_zeros(summary.values.shape), line.at(summary.points), summary.grid
    values[:] = summary.values
    values[RESIDUAL] -= rises * values[WEIGHT]
    values[SQUARED_RESIDUAL] -= rises * (summary.values[RESIDUAL] + values[RESIDUAL])
    if grid is None:
        return replace(summary, values=values)
    nodes, numbers, levels = grid.nodes.copy(), grid.layers.numbers, line.at(grid.anchors)[:, None]
    per_bin = line.slopes * grid.lattice.bin_widths / bandwidth

    def times_line(sums: Floats, channel: int, powers: Powers) -> Floats:
        product = levels * sums[numbers[channel, powers]]
        for axis in np.flatnonzero(per_bin).tolist():
            product += per_bin[axis] * sums[numbers[channel, stepped(powers, axis, 1)]]
        return product

    constant, *_ = terms = monomials(len(bandwidth), grid.channels[RESIDUAL].order)
    for powers in terms:
        nodes[numbers[RESIDUAL, powers]] -= times_line(grid.nodes, WEIGHT, powers)
    for sums in (grid.nodes, nodes):
        nodes[SQUARED_RESIDUAL] -= times_line(sums, RESIDUAL, constant)
    return replace(summary, values=values, grid=replace(grid, nodes=nodes))


def scatter_about(line: GlobalLine, grid: Grid) -> Floats:
    """Within each node that has weight, about its own parallel to a line with slopes per bin."""
    numbers, axes = grid.layers.numbers, monomials(len(line.slopes), 1)[1:]
    factors = np.zeros((2, len(numbers)))  # of the layers, in the sums of residuals and squares
    factors[0, RESIDUAL] = factors[1, SQUARED_RESIDUAL] = 1.0
    for axis, slope in zip(axes, line.slopes, strict=True):
        factors[0, numbers[WEIGHT, axis]] = -slope
        factors[1, numbers[RESIDUAL, axis]] = -2 * slope
        for other, other_slope in enumerate(line.slopes):
            factors[1, numbers[WEIGHT, stepped(axis, other, 1)]] += slope * other_slope
    scatter = []
    for part in grid.in_parts():
        layers = part.nodes.reshape(len(numbers), -1)
        (sums, squares), has_weight = np.einsum("sl,ln->sn", factors, layers), layers[WEIGHT] > 0
        sums = sums[has_weight]
        scatter.append(squares[has_weight] - sums * (sums / layers[WEIGHT][has_weight]))
    return np.concatenate(scatter)


def _within_tiles(grid: Grid, sums: Floats, widths: Floats) -> tuple[Floats, Floats]:
    """Each tile's centroid, from its anchor, and the products about those."""
    axes, numbers = monomials(len(widths), 1)[1:], grid.layers.numbers
    firsts = sums[[numbers[WEIGHT, axis] for axis in axes]]
    means = firsts / np.maximum(sums[WEIGHT], 1e-300)
    seconds = [[numbers[WEIGHT, tuple(np.add(a, b).tolist())] for b in axes] for a in axes]
    raw = np.column_stack([seconds, [numbers[RESIDUAL, axis] for axis in axes]])
    within = sums.sum(axis=1)[raw] - np.einsum("at,bt->ab", means, [*firsts, sums[RESIDUAL]])
    return means.T * widths, within * widths[:, None] * np.append(widths, 1.0)
