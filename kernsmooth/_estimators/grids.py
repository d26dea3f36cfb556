"""The regular grids of `evaluate_grid`."""

import math
from typing import Any

import numpy as np

from kernsmooth._estimators.time_parameters import intervals_in_seconds
from kernsmooth._estimators.validation import check_count, check_intervals, require_fitted
from kernsmooth._loops.jit import Floats

MOST_GRID_POINTS = 10**8
_DEFAULT_POINTS = {1: 1024, 2: 256, 3: 64}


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
