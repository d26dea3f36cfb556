"""Evaluating a function of points on a regular grid."""

from collections.abc import Callable
from functools import partial

import numpy as np

from kernsmooth._core.threads import spans
from kernsmooth._loops.jit import Floats

_BLOCK = 2**20


def on_grid(function: Callable[[Floats], Floats], axes: tuple[Floats, ...]) -> Floats:
    """`function` of every point of the grid, in blocks so that the points never all exist."""

    def with_first(first: float, rest: Floats) -> Floats:
        return function(np.insert(rest, 0, first, axis=1))

    values = np.empty([len(axis) for axis in axes])
    if values[0].size > _BLOCK:
        for index, first in enumerate(axes[0]):
            values[index] = on_grid(partial(with_first, first), axes[1:])
        return values
    for span in spans(len(values), _BLOCK // values[0].size):
        block = values[span]
        points = np.empty((*block.shape, len(axes)))
        for feature, axis in enumerate(np.ix_(axes[0][span], *axes[1:])):
            points[..., feature] = axis
        block[...] = function(points.reshape(-1, len(axes))).reshape(block.shape)
    return values


def density_on_grid(log_density: Callable[[Floats], Floats], axes: tuple[Floats, ...]) -> Floats:
    values = on_grid(log_density, axes)
    return np.exp(values, out=values)
