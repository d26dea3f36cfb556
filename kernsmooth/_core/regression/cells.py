"""Rows pooled on a grid, each cell at its centroid. Every loss here needs only their sums."""

from typing import NamedTuple

import numpy as np

from kernsmooth._core.engine.layers import WEIGHT
from kernsmooth._core.responses import RESIDUAL, SQUARED_RESIDUAL, SQUARED_WEIGHT
from kernsmooth._loops.jit import Floats, Integers


def quantiles_of(values: Floats, weights: Floats, levels: list[float]) -> Floats:
    """The least values that have these shares of the weight at or below them."""
    order = np.argsort(values)
    below = weights[order].cumsum()
    return values[order[below.searchsorted(np.multiply(levels, below[-1]))]]


def summed(rows: Floats, parents: Integers) -> Floats:
    """Each row's sums over the columns that share a parent."""
    return np.array([np.bincount(parents, row) for row in rows], float)


class Cells(NamedTuple):
    """Weights are in independent rows: the design effect has been divided out."""

    points: Floats  # (n_cells, n_features)
    # w, w y, w y**2, and w**2 (w for counts); for a likelihood also w times its global fit.
    channels: Floats

    @property
    def weights(self) -> Floats:
        return self.channels[WEIGHT]

    @property
    def totals(self) -> Floats:
        return self.channels[RESIDUAL]

    @property
    def squared_weights(self) -> Floats:
        return self.channels[SQUARED_WEIGHT]

    def squared_errors(self, fits: Floats) -> Floats:
        """Summed over each cell's rows."""
        errors = self.channels[SQUARED_RESIDUAL] + fits * (self.weights * fits - 2 * self.totals)
        return np.maximum(errors, 0.0)

    def take(self, cells: Integers) -> "Cells":
        return Cells(self.points[cells], self.channels[:, cells])

    def pooled(self, widths: Floats, corner: Floats) -> tuple["Cells", Integers]:
        """The cells of a grid, in lexical order, and the one that each of these falls in."""
        keys = np.floor((self.points - corner) / widths)
        order = np.lexsort(keys.T[::-1])
        keys = keys[order]
        is_first = np.append(True, (keys[1:] != keys[:-1]).any(axis=1))
        parents = np.empty(len(order), np.int64)
        parents[order] = is_first.cumsum() - 1
        channels = summed(self.channels, parents)
        firsts = self.points[order[is_first]]  # offsets from these keep ties exact
        offsets = (self.points - firsts[parents]).T * self.weights
        shifts = summed(offsets, parents) / channels[WEIGHT]
        return Cells(firsts + shifts.T, channels), parents
