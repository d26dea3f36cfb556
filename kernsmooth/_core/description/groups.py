"""Groups of a regression's rows: ties, nodes, or all that lie in one cell of a grid."""

import math
from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from kernsmooth._core.engine.tiles import Tiles, tile_side
from kernsmooth._core.engine.tree import spatial_order
from kernsmooth._core.ties import Ties
from kernsmooth._loops.groups import pool_groups
from kernsmooth._loops.jit import Floats, Integers, frozen

_FARTHEST_CELL = 1e12 + 39  # odd, so that huge values do not wrap around to cell 0
_QUICKLY_ORDERED = 2**14  # groups, which give their noise to a few percent
_MOST_DENSE_CELLS = 2**19


class Groups(NamedTuple):
    """Each at its rows' centroid, so that it blurs no line, tie or edge."""

    points: Floats  # (n_groups, n_features)
    means: Floats  # of the responses
    weights: Floats
    squares: Floats  # the variance of the weighted sum of responses, over that of one response
    scatter: Floats  # the weighted sum of squares about the mean

    @classmethod
    def of_ties(cls, ties: Ties) -> "Groups":
        assert ties.means is not None and ties.scatter is not None
        return cls(ties.points, ties.means, ties.weights, ties.squared_weights, ties.scatter)

    @property
    def size(self) -> int:
        return len(self.points)

    @property
    def own_weights(self) -> Floats:
        """What leaving out one independent member takes away."""
        return self.squares / self.weights

    def take(self, rows: slice | np.ndarray) -> "Groups":
        return Groups(*(field[rows] for field in self))

    def scaled(self, factors: Floats | float) -> "Groups":
        """With this many times the members."""
        return Groups(self.points, self.means, *(field * factors for field in self[2:]))

    def ordered(self) -> "Groups":
        """So that runs of 2**k lie close together, whatever their units and their order was."""
        if self.points.shape[1] == 1:
            return self.take(np.argsort(self.points[:, 0]))
        order = self.slanting_order()
        return self.take(order[spatial_order(self.points[order], self._frame()[1])])

    def slanting_order(self) -> Integers:
        """One that follows from the points alone, and not from their units."""
        centres, scales = self._frame()
        return np.argsort(np.einsum("na,a->n", self.points - centres, scales))

    def in_middle(self) -> "Groups":
        """With several features, as many as are quick to order: those in a box at the centre."""
        if self.size <= _QUICKLY_ORDERED or self.points.shape[1] == 1:
            return self
        frames = zip(self.points.T, *self._frame(), strict=True)
        distances = reduce(np.maximum, (np.abs(x - centre) * scale for x, centre, scale in frames))
        return self.take(distances.argpartition(_QUICKLY_ORDERED)[:_QUICKLY_ORDERED])

    def _frame(self) -> tuple[Floats, Floats]:
        """Each feature's median, and one over its spread."""
        ranked = np.sort(self.points.T)
        lows, centres, highs = ranked[:, [self.size // 20, self.size // 2, -1 - self.size // 20]].T
        spreads = np.where(highs > lows, highs - lows, ranked[:, -1] - ranked[:, 0])
        # Slightly uneven, so that rounding settles no tie between features.
        unevenness = 1 + 0.01 * np.log(np.pi + np.arange(len(spreads)))
        return centres, unevenness / np.where(spreads, spreads, 1.0)

    def in_cells(self, widths: Floats, homes: Floats | None = None) -> "Groups":
        """Pooled on a grid with a cell centred on the origin, for up to three features.

        Each goes to the cell of its point, or of its home if those are given.
        """
        points = self.points if homes is None else homes
        places = np.floor(points.T / widths[:, None] + 0.5, order="C")
        lows = places.min(axis=1)
        sizes = (places.max(axis=1) - lows + 1).tolist()
        if math.prod(sizes) <= min(4 * self.size, _MOST_DENSE_CELLS):
            cells = places[0] - lows[0]
            for column, low, size in zip(places[1:], lows[1:], sizes[1:], strict=True):
                cells = cells * size + (column - low)
            return self._pooled(cells.astype(np.int64), int(math.prod(sizes)))
        np.fmod(places, _FARTHEST_CELL, out=places, where=np.abs(places) > _FARTHEST_CELL)
        tiles, cells = Tiles.of_rows(places.T, (float(tile_side(len(widths))),) * len(widths))
        return self._pooled(cells, len(tiles))

    def _pooled(self, cells: Integers, n_cells: int) -> "Groups":
        pools = np.zeros((n_cells, 4 + self.points.shape[1]))
        fields = (frozen(np.ascontiguousarray(field)) for field in (self.points.T, *self[1:]))
        pool_groups(cells, *fields, pools)
        columns = pools[pools[:, 1] > 0].T.copy()
        return Groups(columns[4:].T, *columns[:4])


def joined(parts: Sequence[Groups]) -> Groups:
    return Groups(*map(np.concatenate, zip(*parts, strict=True)))
