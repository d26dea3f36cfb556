"""The grids of `evaluate_grid`."""

import math
import warnings
from typing import Any

import numpy as np

from kernsmooth._core.mass_grid import MassGrid, grid_mass
from kernsmooth._estimators.time_parameters import intervals_in_seconds
from kernsmooth._estimators.validation import check_count, check_intervals, require_fitted
from kernsmooth._loops.jit import Floats

MOST_GRID_POINTS = 10**8
_DEFAULT_POINTS = {1: 1024, 2: 256, 3: 64}
# For a density's default grid: the error allowed in its mass, and the most points along an axis.
_MASS_TOLERANCE = {1: 0.01, 2: 0.02, 3: 0.05}
_MOST_POINTS = {1: 2**18, 2: 2048, 3: 128}
_GUIDING_DRAWS = 2**17  # a slab with 1e-4 of the mass gets a dozen


def grid_axes(estimator: Any, n_points: Any, limits: Any) -> tuple[Floats, ...]:
    """Evenly spaced axes; an open end in `limits` is that of the estimator's model."""
    require_fitted(estimator)
    default_limits = estimator._model.limits()
    n_features = len(default_limits)
    if n_points is None:
        n_points = _DEFAULT_POINTS.get(n_features, max(2, int(64 ** (3 / n_features))))
    counts = [n_points] * n_features if np.ndim(n_points) == 0 else n_points
    counts = [check_count("n_points", count, 2) for count in counts]
    if len(counts) != n_features:
        raise ValueError(f"n_points must be one number, or one for each of {n_features} features.")
    if math.prod(counts) > MOST_GRID_POINTS:
        raise ValueError(
            f"A grid of {' x '.join(map(str, counts))} points exceeds the limit of 1e8. "
            "Lower n_points, or evaluate only the rows that you need."
        )
    ends = check_intervals("limits", intervals_in_seconds(estimator, "limits", limits), n_features)
    ends = np.where(np.isfinite(ends), ends, default_limits)
    if (ends[:, 0] > ends[:, 1]).any():
        raise ValueError(f"limits={limits!r} lie beyond the default grid. Give both ends.")
    return tuple(map(np.linspace, ends[:, 0], ends[:, 1], counts))


def holding_the_mass(
    model: Any, axes: tuple[Floats, ...], values: Floats
) -> tuple[tuple[Floats, ...], Floats]:
    """A `DensityModel`'s even grid if that holds its mass, or else an uneven one that does."""
    tolerance = _MASS_TOLERANCE.get(len(axes))
    if tolerance is None or abs(grid_mass(axes, values) - 1) < tolerance:
        return axes, values
    draws = model.draw(np.random.default_rng(0), _GUIDING_DRAWS)
    grid = MassGrid(model.log_density, draws, model.limits())
    grid.refine(len(axes[0]))
    grid.refine(_MOST_POINTS[len(axes)], tolerance)
    if abs((mass := grid_mass(grid.axes, grid.values)) - 1) > tolerance:
        warnings.warn(
            f"The density has finer detail than a grid can follow: its mass there is {mass:.3g}, "
            "not 1. Raise the bandwidth, or pass limits around the part that you need.",
            stacklevel=3,
        )
    return grid.axes, grid.values
