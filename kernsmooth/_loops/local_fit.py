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
    levers: Floats,
    gram: Integers,
    cross: Integers,
    doubt: Floats,
    grain: Floats,
    factors: Integers,
    factor: Floats,
    fits: Floats,
) -> None:
    """Solve the normal equations about the local means, by Cholesky's method.

    `gram[i, j]` and `cross[i]` are the rows of `sums` that hold the products of the polynomial's
    terms with each other and with the residual; term 0 is the constant.

    No pivot falls below what the sums leave uncertain. They were worked out about points whose
    squared distances, summed with the weights, are the `levers`; along each axis the share `doubt`
    of that is error, and so is any squared `grain`.
    `factors[i]` names the earlier term and the axis that term i is a product of.

    With k terms, row i k + j of `factor` gets the factor L, rows 1 to k - 1 get the terms' means
    times its inverse, and rows i k the same for their covariances with the residual. The last 3 k
    rows are working space. A `factor` with one vector a row is reused. `fits`
    gets the fit and the scale of its slopes.
    """
    n_terms = len(cross)
    doubts = n_terms * n_terms  # each pivot's relative uncertainty
    sizes, errors = doubts + n_terms, doubts + 2 * n_terms  # of each term's mean square
    for vector in range(sums.shape[1] // LANES):
        query = LANES * vector
        at = query if factor.shape[1] > LANES else 0
        per_weight = 1.0 / _get(sums, 0, query)
        _set(factor, sizes, at, full8(1.0))
        _set(factor, errors, at, full8(0.0))
        level = _get(sums, cross[0], query) * per_weight
        slope_part, distance = full8(0.0), full8(0.0)
        for i in range(1, n_terms):
            row = i * n_terms
            along_mean = mean = _get(sums, gram[0, i], query) * per_weight
            along_residual = _get(sums, cross[i], query) * per_weight - mean * level
            square = _get(sums, gram[i, i], query) * per_weight
            floor = square * _ROUNDING + 1e-280
            if len(levers):
                lower, axis = factors[i, 0], factors[i, 1]
                lever = _get(levers, axis, query) * per_weight
                size = _get(sums, gram[1 + axis, 1 + axis], query) * per_weight
                size = maximum(size, -size) + lever
                error = _get(factor, errors + lower, at) * size
                blur = lever * doubt[axis] + (
                    _get(grain, axis, query) if len(grain) else full8(0.0)
                )
                error += _get(factor, sizes + lower, at) * blur
                _set(factor, sizes + i, at, _get(factor, sizes + lower, at) * size)
                _set(factor, errors + i, at, error)
                floor += error
            pivot = square - mean * mean
            for j in range(1, i):
                entry = _get(sums, gram[i, j], query) - mean * _get(sums, gram[0, j], query)
                entry *= per_weight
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
            distance += along_mean * along_mean
            slope_part += along_mean * along_residual
        scale = minimum(FULL_SLOPE_DISTANCE / sqrt(distance), 1.0)
        _set(fits, 0, query, level - scale * slope_part)
        _set(fits, 1, query, scale)
