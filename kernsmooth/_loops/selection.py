"""What the regressor's selectors repeat: pooling rows, and smoothing a few thousand at themselves.

The engine's sums serve any query to a stated tolerance. These trade that for speed, and give the
derivatives in the bandwidths that a search over many features needs.
"""

from typing import NamedTuple

from kernsmooth._loops.jit import Floats, Integers, loop, step
from kernsmooth._loops.profiles import EXPONENTIAL, GAUSSIAN, compact_profile
from kernsmooth._loops.simd import Vector, exp, full16, load16, smallest, sqrt, store, total

LANES = 16


@loop
def pool_rows(
    groups: Integers,
    points: Floats,
    means: Floats,
    weights: Floats,
    squares: Floats,
    scatter: Floats,
    pools: Floats,
) -> None:
    """Add each row to `pools[group]`: its mean, weight, squares, scatter, then its centroid.

    Welford's updates keep ties exact. Empty `weights` and `squares` are ones, and `scatter` zeros.
    """
    for row in range(len(groups)):
        group, weight = groups[row], weights[row] if len(weights) else 1.0
        before = pools[group, 1]
        share, change = weight / (before + weight), means[row] - pools[group, 0]
        pools[group, 0] += share * change
        pools[group, 1] = before + weight
        pools[group, 2] += squares[row] if len(squares) else 1.0
        pools[group, 3] += before * share * change * change + (scatter[row] if len(scatter) else 0)
        for axis in range(points.shape[1]):
            pools[group, 4 + axis] += share * (points[row, axis] - pools[group, 4 + axis])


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


@loop
def sum_products(windows: Windows, products: Floats) -> None:
    """Write the normal equations to `products[query]`, with their right side as a last column."""
    near, n_terms = windows.near, products.shape[1]
    response = len(windows.factors)
    for query in range(len(products)):
        count = _gather(windows, query)
        for i in range(n_terms):
            for j in range(i, n_terms + 1):
                running, other = full16(0.0), j if j < n_terms else response
                for at in range(count):
                    weighted = _get(near, at, response + 1) * _get(near, at, i)
                    running += weighted * _get(near, at, other)
                products[query, i, j] = total(running)
                if j < n_terms:
                    products[query, j, i] = products[query, i, j]


@loop
def sum_slopes(windows: Windows, solutions: Floats, slopes: Floats) -> None:
    """Write the derivatives of each fit and leverage in the log bandwidths of a Gaussian kernel.

    `solutions[query]` has two columns: the local polynomial p, and the polynomial q for which the
    fit is the sum of k q y. Then the derivatives are the sums of k u**2 q (y - p) and -k u**2 q**2.
    """
    near, response = windows.near, len(windows.factors)
    for query in range(len(solutions)):
        count = _gather(windows, query)
        for at in range(count):
            residual, influence = _get(near, at, response), full16(0.0)
            for term in range(solutions.shape[1]):
                residual -= solutions[query, term, 0] * _get(near, at, term)
                influence += solutions[query, term, 1] * _get(near, at, term)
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
