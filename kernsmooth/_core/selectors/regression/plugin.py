"""The direct plug-in bandwidth of Ruppert, Sheather and Wand (1995), for one feature.

Where they use the range of the design, this uses the length that the rows cover. Their blocks also
end at wide gaps, and rows that stand alone have no say in the curvature.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from kernsmooth._core.description.groups import Groups
from kernsmooth._core.kernels import GAUSSIAN
from kernsmooth._core.selectors.regression.smoother import Smoother, Trial
from kernsmooth._core.selectors.regression.table import Table
from kernsmooth._loops.jit import Floats

# The first four are the paper's, as in R. The rest keep the result within 2% of its formulas.
_TRIMMED = 0.01  # of the weight, at each end
_MARGIN = 0.05  # of the length, at each end, where the curvature is not trusted
_MOST_BLOCKS, _LEAST_BLOCK = 5, 20
_WIDE_GAP = 0.8  # in the table's units
_MOST_GAPS = 8  # at which blocks end
_CELLS_PER_BANDWIDTH = 8
_ROOT_PI = math.sqrt(math.pi)
_NOISE_CONSTANT = 4 * (0.5 + 2 * math.sqrt(2) - 4 / 3 * math.sqrt(3)) / math.sqrt(2 * math.pi)


class _Quartics(NamedTuple):
    """Sums over a fit of one quartic to each block of rows."""

    error: float
    n_terms: int
    second_by_fourth: float  # derivatives
    fourth_squared: float


def plugin_bandwidth(table: Table) -> float:
    """For a Gaussian kernel. Above degree 1, the quartics' fourth derivatives are plugged in."""
    period = table.periods[0]
    rows = table.rows.take(np.argsort(table.rows.points[:, 0]))
    rows = rows if period else _trimmed(rows)
    n, floor, ceiling = rows.weights.sum(), table.floors[0], table.ceilings[0]
    gaps = np.diff(rows.points[:, 0], prepend=rows.points[0, 0])
    widest_gap = max(_WIDE_GAP, table.steps[0])
    covered = np.cumsum(np.minimum(gaps, widest_gap))
    length = max(covered[-1], floor)

    def root(numerator: float, denominator: float, power: int) -> float:
        ratio = numerator * length / (abs(denominator) + table.rounding_noise)
        return min(max(ratio ** (1 / power), floor), ceiling)

    def fit(bandwidth: float, degree: int) -> Trial:
        cells = rows.in_cells(np.array([bandwidth / _CELLS_PER_BANDWIDTH]))
        return Smoother(cells, table.periods, degree).at(np.array([bandwidth]))

    quartics = _best_quartics(rows, gaps * (gaps > widest_gap), table)
    noise = _variance(quartics.error, n - quartics.n_terms, table)
    constant = (3 / 8 if quartics.second_by_fourth < 0 else 15 / 16) / _ROOT_PI
    pilot = root(constant * noise, quartics.second_by_fourth, 7)
    pilot = max(pilot, table.steps[0])  # a cubic needs four values
    cubic = fit(pilot, 3)
    cells = cubic.rows
    places = np.interp(cells.points[:, 0], rows.points[:, 0], covered)
    depths = (0.5 - _MARGIN) * length - np.abs(places - length / 2)
    trust = 1.0 if period else (0.5 + depths * _CELLS_PER_BANDWIDTH / pilot).clip(0, 1)
    weights = cells.weights * trust * (cubic.leverages * cells.own_weights < 0.5)
    curvature = (weights * (2 * cubic.coefficients[:, 2] / pilot**2) ** 2).sum()

    linear = fit(root(_NOISE_CONSTANT * noise**2, curvature**2, 9), 1)
    noise = _variance(linear.errors.sum(), n - (2 - math.sqrt(0.5)) * linear.dof, table)
    bandwidth = root(noise * math.exp(GAUSSIAN.log_roughness()), curvature, 5)
    if table.degree < 2:
        return bandwidth
    higher = root(noise * 27 / (4 * _ROOT_PI), quartics.fourth_squared, 9)
    return min(max(higher, bandwidth), 4 * bandwidth)


def _variance(error: float, dof: float, table: Table) -> float:
    """Rounding error counts generously, so that an exact line is smoothed as far as it can be."""
    return (error + 1e3 * table.rounding_noise) / max(dof, 1.0)


def _between(rows: Groups, low: float, high: float) -> Groups:
    """The sorted rows between two cumulative weights; those that straddle one are cut."""
    ends = np.cumsum(rows.weights)
    shares = (np.minimum(ends, high) - np.maximum(ends - rows.weights, low)) / rows.weights
    return rows.take(shares > 1e-9).scaled(shares[shares > 1e-9])


def _trimmed(rows: Groups) -> Groups:
    total = rows.weights.sum()
    cut = np.floor(_TRIMMED * total + 1e-9)
    return _between(rows, cut, total - cut)


def _best_quartics(rows: Groups, wide_gaps: Floats, table: Table) -> _Quartics:
    """With the number of blocks that Mallows' Cp prefers."""
    n = rows.weights.sum()
    widest = np.argsort(-wide_gaps, kind="stable")[: min(np.count_nonzero(wide_gaps), _MOST_GAPS)]
    breaks = (np.cumsum(rows.weights) - rows.weights)[widest]
    fits = []
    for count in range(1, min(max(int(n / _LEAST_BLOCK + 1e-9), 1), _MOST_BLOCKS) + 1):
        ends = np.unique([*(np.arange(count) * np.floor(n / count + 1e-9)), *breaks, n])
        blocks = (_between(rows, *pair) for pair in pairwise(ends))
        fits.append(_Quartics(*np.sum([_quartic(block) for block in blocks if block.size], axis=0)))
    noise = _variance(fits[-1].error, n - fits[-1].n_terms, table)
    return min(fits, key=lambda fit: fit.error / noise + 2 * fit.n_terms)


def _quartic(rows: Groups) -> _Quartics:
    x, weights = rows.points[:, 0], rows.weights
    half_width = (x[-1] - x[0]) / 2 or 1.0
    size = min(rows.size, 5)
    terms = np.polynomial.polynomial.polyvander((x - x[0]) / half_width - 1, size - 1).T
    weighted, coefficients = terms * weights, np.zeros(5)
    gram, cross = np.einsum("in,jn->ij", weighted, terms), np.einsum("in,n", weighted, rows.means)
    coefficients[:size] = np.linalg.lstsq(gram, cross, 1e-13)[0]
    residuals = rows.means - np.einsum("in,i->n", terms, coefficients[:size])
    error = (weights * residuals**2 + rows.scatter).sum()
    if size < 5:
        return _Quartics(error, size, 0.0, 0.0)
    second = gram[0, :3] @ (coefficients[2:] * [2, 6, 12]) / half_width**2
    fourth = 24 * coefficients[4] / half_width**4
    return _Quartics(error, size, second * fourth, gram[0, 0] * fourth**2)
