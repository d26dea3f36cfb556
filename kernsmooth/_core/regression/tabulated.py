"""A smooth function that is dear to evaluate, read from a lattice of its values."""

import itertools
from collections.abc import Callable

import numpy as np

from kernsmooth._core.checks import require_finite
from kernsmooth._core.threads import in_threads, spans
from kernsmooth._loops.jit import Floats, Integers, frozen
from kernsmooth._loops.lookup import look_up

# Gives rows of values at some points, and whether the function is smooth around each.
Function = Callable[[Floats], tuple[Floats, np.ndarray]]

_MOST_NODES = (2**16, 2**20, 2**21)
_POINTS_PER_NODE = 32  # from here on, solving every node is quicker than finding those needed
_POINTS_PER_TASK = 2**17


class Tabulated:
    """Nodes are solved when first needed, and a point's value never depends on the other points.

    The function itself answers off the lattice, and near a node where it is not smooth. The
    lattice spans each feature's `landmarks` (least, central, greatest), as far as memory allows.
    """

    def __init__(self, n_values: int, landmarks: Floats, spacing: Floats) -> None:
        self._spacing, (lows, centre, highs) = spacing, landmarks.T
        half = spacing * _MOST_NODES[len(spacing) - 1] ** (1 / len(spacing)) / 2
        if np.log(np.maximum((highs - lows) / half / 2, 4 * spacing / half)).sum() > 0:
            lows, highs = np.maximum(lows, centre - half), np.minimum(highs, centre + half)
        self._origin = lows - 1.5 * spacing
        self._shape = tuple(((highs - lows) / spacing + 5).astype(int).tolist())
        self._tables = np.full((n_values, np.prod(self._shape)), np.nan)
        self._is_solved = np.zeros(self._tables.shape[1], bool)

    def at(self, points: Floats, function: Function) -> Floats:
        """Of shape (n_values, n_points). The function must always be the same."""
        if len(points) > _POINTS_PER_NODE * len(self._is_solved):
            self._solve(np.flatnonzero(~self._is_solved), function)
        values, corners = self._read(points)
        if len(corners) and len(nodes := self._unsolved(corners[corners >= 0])):
            self._solve(nodes, function)
            values, corners = self._read(points)
        if len(corners):
            rest = np.flatnonzero(np.isnan(values[0]))
            require_finite(points[rest], "X")
            values[:, rest] = function(points[rest])[0]
        return values

    def _read(self, points: Floats) -> tuple[Floats, Integers]:
        values = np.empty((len(self._tables), len(points)))
        lattice = tuple(self._origin.tolist()), tuple((1 / self._spacing).tolist()), self._shape
        points = frozen(np.ascontiguousarray(points))

        def read(span: slice) -> Integers:
            corners = np.empty(span.stop - span.start, np.int64)
            for table, row in zip(self._tables, values, strict=True):
                n_missing = look_up(points[span], *lattice, table, row[span], corners)
            return corners[:n_missing]

        return values, np.concatenate(in_threads(read, spans(len(points), _POINTS_PER_TASK)))

    def _unsolved(self, corners: Integers) -> Integers:
        is_wanted = np.zeros_like(self._is_solved)
        is_wanted[corners] = True
        stencil = np.array(list(itertools.product(range(4), repeat=len(self._shape)))).T
        offsets = np.ravel_multi_index(tuple(stencil), self._shape)
        is_wanted[np.flatnonzero(is_wanted)[:, None] + offsets] = True
        return np.flatnonzero(is_wanted & ~self._is_solved)

    def _solve(self, nodes: Integers, function: Function) -> None:
        if len(nodes):
            places = np.column_stack(np.unravel_index(nodes, self._shape))
            values, is_smooth = function(self._origin + places * self._spacing)
            self._tables[:, nodes] = np.where(is_smooth, values, np.nan)
            self._is_solved[nodes] = True
