"""What the regressor's selectors repeat: smoothing a few thousand rows at themselves.

The engine's sums serve any query to a stated tolerance. These trade that for speed, and give the
derivatives in the bandwidths that a search over many features needs.
"""

from typing import NamedTuple

from kernsmooth._loops.jit import Floats, Integers, loop, step
from kernsmooth._loops.profiles import EXPONENTIAL, GAUSSIAN, compact_profile
from kernsmooth._loops.simd import Vector, exp, full16, load16, smallest, sqrt, store, total

LANES = 16
_ROUNDING = 1e-12


class Windows(NamedTuple):
    """Rows and queries, in bandwidths, and which rows each query may reach."""

    points: Floats  # (n_features, n_rows), in whole vectors
    values: Floats  # (2, n_rows): weights and responses
    queries: Floats  # (n_queries, n_features)
    spans: Integers  # (2, n_queries): the first vector of rows, and one past the last
    kernel: int
    squared_reach: float
    factors: Integers  # (n_terms, 2): the two earlier terms that a higher term is the product of
    near: Floats  # (n_vectors, n_terms + 2, LANES): room for `_gather`
    system: Floats  # (n_terms, n_terms + 2): room for `_solve`


class Fits(NamedTuple):
    """The results, a row for each query."""

    coefficients: Floats
    leverages: Floats
    totals: Floats  # the kernel sums of the weights and of the responses
    slopes: Floats  # (n_queries, 2, n_features, or 0 if they are not wanted)


@step
def _get(near: Floats, vector: int, item: int) -> Vector:
    return load16(near, (vector * near.shape[1] + item) * LANES)


@step
def _set(near: Floats, vector: int, item: int, value: Vector) -> None:
    store(near, (vector * near.shape[1] + item) * LANES, value)


@step
def _gather(windows: Windows, query: int) -> int:
    """Fill `near` with terms, responses and kernel weights; count the vectors within reach."""
    points, near, kernel, count = windows.points, windows.near, windows.kernel, 0
    (n_features, n_rows), n_terms = points.shape, len(windows.factors)
    for vector in range(windows.spans[0, query], windows.spans[1, query]):
        squared = full16(0.0)
        for axis in range(n_features):
            u = load16(points, axis * n_rows + LANES * vector) - windows.queries[query, axis]
            squared += u * u
            _set(near, count, 1 + axis, u)
        if smallest(squared) < windows.squared_reach:
            for term in range(1 + n_features, n_terms):
                left, right = windows.factors[term, 0], windows.factors[term, 1]
                _set(near, count, term, _get(near, count, left) * _get(near, count, right))
            if kernel > EXPONENTIAL:
                profile = compact_profile(kernel, squared)
            else:
                profile = exp(-0.5 * squared if kernel == GAUSSIAN else -sqrt(squared))
            _set(near, count, n_terms, load16(windows.values, n_rows + LANES * vector))
            _set(near, count, n_terms + 1, load16(windows.values, LANES * vector) * profile)
            count += 1
    return count


@step
def _sum_products(near: Floats, count: int, system: Floats) -> None:
    """The upper half of the normal equations, with two right sides: the usual one, and e_1."""
    n_terms, response = len(system), near.shape[1] - 2
    for i in range(n_terms):
        for j in range(i, n_terms + 1):
            running, other = full16(0.0), j if j < n_terms else response
            for at in range(count):
                running += _get(near, at, response + 1) * _get(near, at, i) * _get(near, at, other)
            system[i, j] = total(running)
        system[i, n_terms + 1] = i == 0


@step
def _solve(system: Floats, ridge: float) -> None:
    """Put the solutions in place of the right sides, by symmetric elimination."""
    n_terms = len(system)
    for i in range(n_terms):
        system[i, i] += ridge + _ROUNDING * system[i, i]
    for i in range(n_terms):
        for k in range(i + 1, n_terms):
            factor = system[i, k] / system[i, i]
            for j in range(k, n_terms + 2):
                system[k, j] -= factor * system[i, j]
    for i in range(n_terms - 1, -1, -1):
        for side in range(n_terms, n_terms + 2):
            for j in range(i + 1, n_terms):
                system[i, side] -= system[i, j] * system[j, side]
            system[i, side] /= system[i, i]


@step
def _differentiate(near: Floats, count: int, system: Floats, slopes: Floats, query: int) -> None:
    """The derivatives of the fit and the leverage in the log bandwidths of a Gaussian kernel k.

    The solutions are the local polynomial p, and the polynomial q for which the fit is the sum of
    k q y. The derivatives are the sums of k u**2 q (y - p) and of -k u**2 q**2.
    """
    n_terms, response = len(system), near.shape[1] - 2
    for at in range(count):
        residual, influence = _get(near, at, response), full16(0.0)
        for term in range(n_terms):
            residual -= system[term, n_terms] * _get(near, at, term)
            influence += system[term, n_terms + 1] * _get(near, at, term)
        pull = _get(near, at, response + 1) * influence
        _set(near, at, response, pull * residual)
        _set(near, at, response + 1, -pull * influence)
    for axis in range(slopes.shape[2]):
        of_fit = of_leverage = full16(0.0)
        for at in range(count):
            u = _get(near, at, 1 + axis)
            of_fit += u * u * _get(near, at, response)
            of_leverage += u * u * _get(near, at, response + 1)
        slopes[query, 0, axis], slopes[query, 1, axis] = total(of_fit), total(of_leverage)


@loop
def smooth_rows(windows: Windows, ridges: Floats, fits: Fits) -> None:
    """Fit a local polynomial at each query."""
    near, system, n_terms = windows.near, windows.system, len(windows.system)
    for query in range(len(ridges)):
        count = _gather(windows, query)
        _sum_products(near, count, system)
        fits.totals[query, 0], fits.totals[query, 1] = system[0, 0], system[0, n_terms]
        _solve(system, ridges[query])
        for term in range(n_terms):
            fits.coefficients[query, term] = system[term, n_terms]
        fits.leverages[query] = system[0, n_terms + 1]
        if fits.slopes.shape[2]:
            _differentiate(near, count, system, fits.slopes, query)
