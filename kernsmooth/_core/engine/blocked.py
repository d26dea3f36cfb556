"""Direct kernel sums over many rows of many features, where a lattice would be too large."""

import math
from functools import cached_property

import numpy as np

from kernsmooth._core.engine.moments import Moments, Sums, recipe_of
from kernsmooth._core.engine.tree import boxes_of, spatial_order
from kernsmooth._core.kernels import Kernel
from kernsmooth._core.threads import spans
from kernsmooth._loops import blocked, sweep
from kernsmooth._loops.jit import Floats, Integers, aligned_zeros

_MOST_QUERIES = 256  # in a block: enough that reading a leaf from memory costs little
_MOST_SUMS = 2**12  # running at once, which then fit in the second cache
_LIGHTEST_SINGLE = 1e-12  # over the heaviest row: what float32 loses is negligible beside it
_LOWEST = -1e305  # the log of nothing, but finite


class Leaves:
    """Rows in whole leaves of the k-d order, with the boxes of the tree over them."""

    def __init__(self, coordinates: Floats, values: Floats) -> None:
        """Both have a column for each row. The first of the `values` is the weight."""
        self.coordinates, self.values = coordinates, values
        starts = np.arange(0, values.shape[1], sweep.LEAF)
        origins = np.zeros((1, len(coordinates)))
        self.boxes = boxes_of((coordinates, origins, values, starts, sweep.LEAF))
        self.leaf_boxes = self.boxes[len(self.boxes) // 2 :][: len(starts)]

    def log_share(self, tolerance: float) -> float:
        return math.log(tolerance) - self.boxes[1, -1]


def blocks_of(queries: Floats, scales: Floats, size: int) -> list[Integers]:
    """The queries in blocks of neighbours, each filled up to whole groups with its last one."""
    order = spatial_order(np.ascontiguousarray(queries), scales, sweep.GROUP)
    order = np.append(order, np.repeat(order[-1:], -len(order) % sweep.GROUP))
    groups = order.reshape(-1, sweep.GROUP)
    per_block = min(size, _MOST_QUERIES) // sweep.GROUP
    return [groups[span].ravel() for span in spans(len(groups), per_block)]


def first_state(rows: Integers, cutoffs: Floats | float = _LOWEST) -> Floats:
    state = np.zeros((sweep.STATE_ROWS, len(rows)))
    state[sweep.SHIFT], state[sweep.CUTOFF] = _LOWEST, np.maximum(cutoffs, _LOWEST)
    state[sweep.CUTOFF, 1:][rows[1:] == rows[:-1]] = math.inf
    return state


class BlockedRows:
    """Takes the place of a `Tree` of rows, with kernel weights that are right to about 1e-4."""

    def __init__(
        self, points: Floats, values: Floats, kernel: Kernel, scales: Floats, basis: Floats
    ) -> None:
        """Over rows that are `in_leaf_order`, with the `basis` of a `direct.Frame`."""
        self._leaves, self._kernel, self._scales = Leaves(points.T, values), kernel, scales
        self._shears = np.argwhere(basis * (1 - np.eye(len(basis)))).copy()
        self._multiples = basis[tuple(self._shears.T)]

    def sums(
        self,
        queries: Floats,
        moments: Moments,
        tolerance: float,
        log_known: Floats | float = -math.inf,
        excluded: Floats | None = None,
        tally: Floats | None = None,
    ) -> Sums:
        """As `Tree.sums`, but what is left out is certain to be below the tolerance."""
        leaves, result = self._leaves, Sums.zeros(moments, len(queries))
        log_share = leaves.log_share(tolerance)
        cutoffs = np.broadcast_to(log_known + log_share, len(queries))
        for rows in blocks_of(queries, self._scales, _MOST_SUMS // len(moments)):
            block = blocked.Block(
                leaves.coordinates,
                leaves.values,
                self._scales,
                self._kernel.code,
                queries[rows].T.copy(),
                np.empty((0, 0)) if excluded is None else excluded[rows].T.copy(),
                np.zeros(len(rows)),
                leaves.leaf_boxes,
            )
            state = first_state(rows, cutoffs[rows])
            is_real = state[sweep.CUTOFF] < math.inf
            values = self._sum_block(block, moments, log_share, state)
            rows = rows[is_real]
            result.values[:, rows] = values[:, is_real]
            result.shifts[rows] = state[sweep.SHIFT, is_real]
            if tally is not None:
                tally[rows] += block.tally[is_real]
        return result

    def _sum_block(
        self, block: blocked.Block, moments: Moments, log_share: float, state: Floats
    ) -> Floats:
        if len(moments) == 1:
            blocked.sum_weights(block, self._singles, self._leaves.boxes, log_share, state)
            return state[sweep.TOTAL, None]
        recipe, wanted = recipe_of(moments)
        workspace = blocked.Workspace(
            np.column_stack([recipe, np.isin(np.arange(len(recipe)), recipe[:, 2])]),
            self._shears,
            self._multiples,
            aligned_zeros((len(self._scales), blocked.LANES)),
            aligned_zeros((len(recipe), blocked.LANES)),
            aligned_zeros((state.shape[1], len(recipe), 8)),
        )
        blocked.sum_moments(block, workspace, self._leaves.boxes, log_share, state)
        return workspace.sums.sum(axis=2).T[wanted]

    @cached_property
    def _singles(self) -> blocked.Singles:
        n_features, boxes = len(self._scales), self._leaves.leaf_boxes
        weights = self._leaves.values[0].reshape(-1, sweep.LEAF)
        unit, lightest = float(weights.max()), weights.min(where=weights > 0, initial=math.inf)
        rows = aligned_zeros((len(boxes), n_features + 2, sweep.LEAF // 2)).view(np.float32)
        centres = boxes[:, :n_features] / 2 + boxes[:, n_features:-1] / 2
        offsets = rows[:, :n_features]
        with np.errstate(over="ignore", invalid="ignore"):  # in leaves that are too wide anyway
            for axis, scale in enumerate(self._scales):
                coordinates = self._leaves.coordinates[axis].reshape(weights.shape)
                np.multiply(coordinates - centres[:, axis, None], scale, offsets[:, axis])
            np.einsum("lar,lar->lr", offsets, offsets, out=rows[:, -2])
        leaves, places = np.nonzero(weights == 0)  # fillers, which must not seem to be the nearest
        rows[leaves, :, places] = rows[leaves, :, weights[leaves].argmax(axis=1)]
        np.divide(weights, unit, rows[:, -1])
        serves = self._kernel.is_gaussian and lightest >= _LIGHTEST_SINGLE * unit
        radii = rows[:, -2].max(axis=1).astype(float) + (0.0 if serves else math.inf)
        return blocked.Singles(rows, centres, radii, unit)
