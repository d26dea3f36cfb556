"""The local least-squares fit (Pham, eq. 2.2, for any degree), for eight queries at a time."""

from kernsmooth._loops.jit import Floats, Integers, loop, step
from kernsmooth._loops.simd import Vector, full8, load8, maximum, minimum, sqrt, store

LANES = 8
FULL_SLOPE_DISTANCE = 4.0  # beyond this Mahalanobis distance the slopes are scaled down
_ROUNDING = 1e-14


@step
def _get(table: Floats, row: int, column: int) -> Vector:
    return load8(table, row * table.shape[1] + column)


@step
def _set(table: Floats, row: int, column: int, value: Vector) -> None:
    store(table, row * table.shape[1] + column, value)


@loop
def fit_locally(
    sums: Floats,
    binned: Floats,
    gram: Integers,
    cross: Integers,
    noise: Floats,
    lower: Integers,
    trend: Floats,
    factor: Floats,
    fits: Floats,
) -> None:
    """Solve the normal equations about the local means, by Cholesky's method.

    `gram[i, j]` and `cross[i]` are the rows of `sums` that hold the products of the polynomial's
    terms with each other and with the residual; term 0 is the constant. No pivot falls below what
    rounding and binning leave uncertain: along each axis, `noise[i]` times the mean squares of
    term i and of term `lower[i]`, for
    the `binned` share. The local fit is to the residuals from `trend`, the global
    line's coefficient on each term.

    With k terms, row i k + j of `factor` gets the factor L, rows 1 to k - 1 get the terms' means
    times its inverse, and rows i k the same for their covariances with the residual. The last k
    rows get each pivot's relative uncertainty. A `factor` with one vector a row is reused. `fits`
    gets the fit and the scale of its slopes.
    """
    n_terms = len(cross)
    doubts = n_terms * n_terms
    for vector in range(sums.shape[1] // LANES):
        query = LANES * vector
        at = query if factor.shape[1] > LANES else 0
        per_weight = 1.0 / _get(sums, 0, query)
        share = load8(binned, query) * per_weight
        level = _get(sums, cross[0], query) * per_weight
        fit, slope_part, distance = level, full8(0.0), full8(0.0)
        for i in range(1, n_terms):
            row = i * n_terms
            along_mean = mean = _get(sums, gram[0, i], query) * per_weight
            along_residual = _get(sums, cross[i], query) * per_weight - mean * level
            square = _get(sums, gram[i, i], query) * per_weight
            floor = square * _ROUNDING + 1e-280
            for axis in range(noise.shape[1]):
                below = _get(sums, gram[lower[i, axis], lower[i, axis]], query) * per_weight
                floor += share * noise[i, axis] * (square + below)
            pivot = square - mean * mean
            for j in range(1, n_terms):
                entry = _get(sums, gram[i, j], query) - mean * _get(sums, gram[0, j], query)
                entry *= per_weight
                along_residual -= entry * trend[j]
                if j < i:
                    for k in range(1, j):
                        entry -= _get(factor, row + k, at) * _get(factor, j * n_terms + k, at)
                    entry /= _get(factor, j * n_terms + j, at)
                    _set(factor, row + j, at, entry)
                    pivot -= entry * entry
                    floor += entry * entry * _get(factor, doubts + j, at)
                    along_mean -= entry * _get(factor, j, at)
                    along_residual -= entry * _get(factor, j * n_terms, at)
            pivot = maximum(maximum(pivot, -pivot), floor)
            root = sqrt(pivot)
            per_root = 1.0 / root
            along_mean, along_residual = along_mean * per_root, along_residual * per_root
            _set(factor, row + i, at, root)
            _set(factor, doubts + i, at, floor * per_root * per_root)
            _set(factor, i, at, along_mean)
            _set(factor, row, at, along_residual)
            fit -= mean * trend[i]
            distance += along_mean * along_mean
            slope_part += along_mean * along_residual
        scale = minimum(FULL_SLOPE_DISTANCE / sqrt(distance), 1.0)
        _set(fits, 0, query, fit - scale * slope_part)
        _set(fits, 1, query, scale)
