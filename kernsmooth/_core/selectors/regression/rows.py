"""Rows that stand for groups of rows: ties, or all that lie in one cell of a grid."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from kernsmooth._core.engine.tiles import Tiles, tile_side
from kernsmooth._core.threads import in_threads, spans
from kernsmooth._loops.jit import Floats, Integers, frozen
from kernsmooth._loops.self_smoothing import pool_rows

_CHUNK = 2**15  # rows that stay in cache
_ROWS_PER_THREAD = 2**19
_FARTHEST_CELL = 1e12 + 39  # odd, so that huge values do not wrap around to cell 0
_MOST_DENSE_CELLS = 2**19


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

    @property
    def own_weights(self) -> Floats:
        """What leaving out one member takes away."""
        return self.squares / self.weights

    def take(self, rows: slice | np.ndarray) -> "Rows":
        return Rows(*(field[rows] if len(field) else field for field in self))

    def scaled(self, factors: Floats | float) -> "Rows":
        """With this many times the members."""
        return Rows(self.points, self.means, *(field * factors for field in self[2:]))

    def pooled(self, groups_of: Callable[[slice], Integers], n_groups: int) -> "Rows":
        """The groups that have members, given the group of each row in any span."""

        def pool(chunks: list[slice]) -> tuple[Rows, Integers]:
            pools = np.zeros((n_groups, 4 + self.points.shape[1]))
            for span in chunks:
                points, *rest = self.take(span)
                fields = (frozen(np.ascontiguousarray(field)) for field in (points.T, *rest))
                pool_rows(groups_of(span), *fields, pools)
            groups = np.flatnonzero(pools[:, 1])
            columns = pools[groups].T.copy()
            return Rows(columns[4:].T, *columns[:4]), groups

        chunks = spans(self.size, _CHUNK)
        tasks = spans(len(chunks), max(_ROWS_PER_THREAD, 16 * n_groups) // _CHUNK)
        parts, groups = zip(*in_threads(pool, [chunks[task] for task in tasks]), strict=True)
        if len(parts) == 1:
            return parts[0]
        return joined(parts).pooled(np.concatenate(groups).__getitem__, n_groups)

    def in_cells(self, widths: Floats, origin: Floats | float = 0.0) -> "Rows":
        """Pooled on a grid with a cell centred on `origin`, for up to three features."""
        corner, scales = origin - widths / 2, 1 / widths
        lows, highs = np.array([(column.min(), column.max()) for column in self.points.T]).T
        lows -= (lows - corner) % widths
        sizes = np.minimum((highs - lows) * scales, _FARTHEST_CELL).astype(np.int64) + 1

        def place_in_box(span: slice) -> Integers:
            columns = zip(self.points[span].T, lows, scales, strict=True)
            places, *others = (((x - low) * scale).astype(np.int64) for x, low, scale in columns)
            for cells, size in zip(others, sizes[1:], strict=True):
                places = places * size + cells
            return places

        if (n_cells := math.prod(sizes.tolist())) <= min(4 * self.size, _MOST_DENSE_CELLS):
            return self.pooled(place_in_box, n_cells)
        places = np.floor((self.points - corner) * scales)
        np.fmod(places, _FARTHEST_CELL, out=places, where=np.abs(places) > _FARTHEST_CELL)
        cells, groups = Tiles.of_rows(places, (float(tile_side(len(widths))),) * len(widths))
        return self.pooled(groups.__getitem__, len(cells))

    def without_ties(self, origin: Floats, units: Floats) -> "Rows":
        """With equal points pooled, in an order that does not depend on the one they came in."""
        direction = np.log(np.pi + np.arange(len(units))) / units
        order = np.argsort(np.einsum("na,a->n", self.points - origin, direction))
        points = self.points[order]
        groups = np.zeros(self.size, np.int64)
        groups[order[1:]] = np.cumsum((points[1:] != points[:-1]).any(axis=1))
        return self.pooled(groups.__getitem__, groups[order[-1]] + 1)


def joined(parts: Sequence[Rows]) -> Rows:
    return Rows(*map(np.concatenate, zip(*parts, strict=True)))
