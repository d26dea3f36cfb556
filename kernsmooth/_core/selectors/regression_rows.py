"""Rows that stand for groups of rows: ties, or all that lie in one cell of a grid."""

from typing import NamedTuple

import numpy as np

from kernsmooth._core.threads import in_threads, spans
from kernsmooth._core.tiles import Tiles, tile_side
from kernsmooth._loops.jit import Floats, Integers, frozen
from kernsmooth._loops.selection import pool_rows

_CHUNK = 2**17  # rows
_FARTHEST_CELL = 1e12


class Rows(NamedTuple):
    """Groups at their centroids. Unlike the engine's nodes, they blur no line, tie or edge.

    Until they are first pooled, rows of unit weight may leave the last three fields empty.
    """

    points: Floats  # (n_rows, n_features)
    means: Floats  # of the responses
    weights: Floats
    squares: Floats  # the sum of each member's weight times what leaving it out takes away
    scatter: Floats  # the weighted sum of squares about the mean

    @property
    def size(self) -> int:
        return len(self.points)

    def take(self, rows: slice | np.ndarray) -> "Rows":
        return Rows(*(field[rows] if len(field) else field for field in self))

    def pooled(self, groups: Integers, n_groups: int) -> "Rows":
        pools = np.zeros((n_groups, 4 + self.points.shape[1]))
        pool_rows(groups, *(frozen(np.ascontiguousarray(field)) for field in self), pools)
        return Rows(pools[:, 4:].copy(), *pools[:, :4].T.copy())

    def in_cells(self, widths: Floats, origin: Floats | float = 0.0) -> "Rows":
        """Pooled on a grid with a cell centred on `origin`, for up to three features."""

        def pool(rows: Rows) -> Rows:
            places = rows.points - (origin - widths / 2)
            places /= widths
            places.clip(-_FARTHEST_CELL, _FARTHEST_CELL, out=places)
            cells, groups = Tiles.of_rows(places, (float(tile_side(len(widths))),) * len(widths))
            return rows.pooled(groups, len(cells))

        parts = in_threads(lambda span: pool(self.take(span)), spans(self.size, _CHUNK))
        return pool(joined(parts)) if len(parts) > 1 else parts[0]

    def without_ties(self, origin: Floats, units: Floats) -> "Rows":
        """With equal points pooled, in an order that does not depend on the one they came in."""
        direction = np.log(np.pi + np.arange(len(units))) / units
        order = np.argsort(np.einsum("na,a->n", self.points - origin, direction))
        points = self.points[order]
        groups = np.zeros(self.size, np.int64)
        groups[order[1:]] = np.cumsum((points[1:] != points[:-1]).any(axis=1))
        return self.pooled(groups, groups[order[-1]] + 1)


def joined(parts: list[Rows]) -> Rows:
    return Rows(*map(np.concatenate, zip(*parts, strict=True)))
