"""Coordinates in which nearly collinear features, such as start and end times, come apart.

A shear is a matrix that takes multiples of some features from others. Sums of powers of the
sheared offsets keep the digits that lie across a thin, slanting band.
"""

import numpy as np

from kernsmooth._loops.jit import Floats

_MOST_ROWS = 512
_LEAST_ROWS = 10  # for each feature: fewer look collinear by chance
_TRIMMED = 0.1  # of the rows, at each end of each of three features, so that outliers have no say
# The share of a feature's variance, left by the others, below which it is sheared. Above it, the
# sixth powers that a cubic needs lose at most six digits.
_THIN = 0.01


def shear_of(points: Floats, scales: Floats) -> Floats | None:
    """None where no feature nearly follows from others. `scales` makes their units alike."""
    n_features = points.shape[1]
    if n_features == 1 or len(points) < _LEAST_ROWS * n_features:
        return None
    columns = points[:: len(points) // (_MOST_ROWS + _LEAST_ROWS * n_features) + 1].T
    ordered = np.sort(columns, axis=1)
    cut = int(_TRIMMED * columns.shape[1] * min(3 / n_features, 1))
    low, high = ordered[:, cut, None], ordered[:, -1 - cut, None]
    columns = columns[:, ((columns >= low) & (columns <= high)).all(axis=0)]
    with np.errstate(all="ignore"):  # rows that are not finite are refused later
        columns = (columns - low) * scales[:, None]
        columns /= np.abs(columns).max(initial=0.0)
        columns -= columns.sum(axis=1, keepdims=True) / columns.shape[1]
        products = np.einsum("an,bn->ab", columns, columns)
    shear = np.eye(n_features)
    bases: list[int] = []
    # The widest go first, so that no feature gains more than its own width.
    for feature in np.argsort(-products.diagonal(), kind="stable").tolist():
        if not (variance := products[feature, feature]) > 1e-200:
            break
        slopes = np.linalg.solve(products[bases][:, bases], products[bases, feature])
        if slopes @ products[bases, feature] > (1 - _THIN) * variance:
            shear[feature, bases] = -slopes * (scales[bases] / scales[feature])
        else:
            bases.append(feature)
    return shear if np.count_nonzero(shear) > n_features else None


def basis_of(shear: Floats | None, scales: Floats | tuple[float, ...]) -> Floats:
    """The matrix from offsets in the data's units to sheared ones times `scales`."""
    return np.diag(scales) if shear is None else np.array(scales)[:, None] * shear


def mapped(basis: np.ndarray, offsets: Floats) -> Floats:
    """`basis` times each offset along the last axis."""
    return np.einsum("ab,...b->...a", basis, offsets)
