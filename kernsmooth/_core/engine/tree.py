"""A k-d tree over kept rows or binned nodes, for direct kernel sums."""

import math
from functools import partial

import numpy as np

from kernsmooth._core.engine.layers import Layers
from kernsmooth._core.engine.moments import Moments, Sums, recipe_of
from kernsmooth._core.kernels import Kernel
from kernsmooth._core.threads import in_threads, spans
from kernsmooth._loops import direct
from kernsmooth._loops.jit import Floats, Integers, aligned_zeros, frozen
from kernsmooth._loops.ordering import measure_boxes, split_by_halves

NO_FRAME = (np.empty((0, 0)), np.empty((0, 0)))
_ROWS_PER_TASK = 2**15  # whose keys and points stay in the second cache
_ROWS_FOR_SPREAD = 64
_SKIPPED_BRANCHES = 16  # that nearly mattered; an exponential's slow tail leaves many more


def _rows_per_leaf(n_features: int) -> int:
    return 32 if n_features <= 3 else 128


def spatial_order(points: Floats, scales: Floats, leaf_size: int = 1) -> Integers:
    """An order in which each aligned run of `leaf_size * 2**k` rows lies close together."""
    if points.shape[1] == 1:
        return np.argsort(points[:, 0])
    order, keys = np.arange(len(points)), np.empty(len(points))

    def halve(start: int, size: int, least: int) -> None:
        run = slice(start, start + size)
        split_by_halves(frozen(points), scales, order[run], keys[run], size, least)

    size = leaf_size << (len(points) // leaf_size).bit_length()
    while size > leaf_size:  # long runs a level at a time, so that threads can share each
        least = size // 2 if size > _ROWS_PER_TASK else leaf_size
        in_threads(partial(halve, size=size, least=least), range(0, len(points), size))
        size = least
    return order


def in_leaf_order(points: Floats, values: Floats, scales: Floats | None) -> tuple[Floats, Floats]:
    """Copies of the rows as `Tree.of_rows` takes them: whole leaves, a feature at a time.

    Without `scales`, features count in their own spreads.
    """
    n_rows, n_features = points.shape
    leaf_size = _rows_per_leaf(n_features)
    order = spatial_order(points, _inverse_spreads(points) if scales is None else scales, leaf_size)
    table = aligned_zeros((n_features + len(values), n_rows + -n_rows % leaf_size))

    def copy(span: slice) -> None:
        rows = order[span]
        # `take` is quicker than indexing, but first copies an array of another layout.
        taken = points.take(rows, axis=0) if points.flags.c_contiguous else points[rows]
        table[:n_features, span] = taken.T
        for source, target in zip(values, table[n_features:], strict=True):
            target[span] = source[rows]

    in_threads(copy, spans(n_rows, _ROWS_PER_TASK // 4))
    return table[:n_features].T, table[n_features:]


def _inverse_spreads(points: Floats) -> Floats:
    """Between the outer deciles of a few rows."""
    if len(points) <= _rows_per_leaf(points.shape[1]):
        return np.ones(points.shape[1])
    few = np.sort(points[:: len(points) // _ROWS_FOR_SPREAD + 1], axis=0)
    spreads = few[-1 - len(few) // 10] / 2 - few[len(few) // 10] / 2
    return 1 / np.where(spreads > 1e-300, spreads, 1.0)


def metric_of(bandwidth: Floats) -> Floats:
    """The direct loop's table of plain distances in bandwidths."""
    metric = np.zeros((4, len(bandwidth)))
    # Rounded up, so that a row exactly one bandwidth away is outside a compact kernel.
    metric[direct.SCALE] = [
        1 / h if 1 / h * h >= 1 else math.nextafter(1 / h, math.inf) for h in bandwidth.tolist()
    ]
    return metric


def boxes_of(leaves: direct.Leaves) -> Floats:
    """For each node of the tree: its low corner, its high corner and the log of its weight."""
    coordinates, _, _, starts, _ = leaves
    boxes = np.ones((2 << (len(starts) - 1).bit_length(), 2 * len(coordinates) + 1))
    measure_boxes(*leaves, boxes)
    with np.errstate(divide="ignore"):
        boxes[:, -1] = np.log(boxes[:, -1])
    return boxes


class Tree:
    """Leaves with their bounding boxes; `_loops/direct.py` describes the arrays."""

    def __init__(
        self, coordinates: Floats, origins: Floats, values: Floats, starts: Integers, size: int
    ) -> None:
        self._leaves = (coordinates, origins, values, starts, size)
        self._boxes = boxes_of(self._leaves)

    @classmethod
    def of_rows(cls, points: Floats, values: Floats) -> "Tree":
        """Over rows that are `in_leaf_order`."""
        n_rows, n_features = points.shape
        size = _rows_per_leaf(n_features)
        return cls(points.T, np.zeros((1, n_features)), values, np.arange(0, n_rows, size), size)

    @classmethod
    def of_patches(cls, offsets: Floats, origins: Floats, nodes: Floats, scales: Floats) -> "Tree":
        """Over `nodes[layer, tile, node]`, which lie at `origins[tile] + offsets[:, node]`."""
        size = min(offsets.shape[1], direct.LONGEST_LEAF)
        corners = (origins[:, None] + offsets.T[::size]).reshape(-1, len(offsets))
        starts = size * spatial_order(corners, scales)
        return cls(offsets, origins, nodes.reshape(len(nodes), -1), starts, size)

    def sums(
        self,
        queries: Floats,
        kernel: Kernel,
        metric: Floats,
        moments: Moments,
        tolerance: float,
        log_known: Floats | float = -math.inf,
        excluded: Floats | None = None,
        tally: Floats | None = None,
        frame: direct.Frame = NO_FRAME,
        layers: Layers | None = None,
    ) -> Sums:
        """The moments, but for about `tolerance` of the first one or of exp(`log_known`).

        Rows that equal a query's `excluded` point are left out, and `tally` gets their weight.
        A `frame` with anchors takes the powers from the `layers` of the nodes.
        """
        recipe, rows = recipe_of(moments, layers)
        values, shifts = np.empty((len(recipe), len(queries))), np.full(len(queries), log_known)
        scratch = aligned_zeros((direct.scratch_size(queries.shape[1], len(recipe)),))
        direct.sum_leaves(
            self._leaves,
            self._boxes,
            frozen(np.ascontiguousarray(queries)),
            metric,
            bool(metric[direct.SLACK :].any()),
            kernel.code,
            recipe if len(recipe) > 1 else None,  # which compiles to less
            frame,
            math.log(
                tolerance / (_SKIPPED_BRANCHES if kernel.is_gaussian else 64 * _SKIPPED_BRANCHES)
            ),
            None if excluded is None else frozen(np.ascontiguousarray(excluded)),
            np.empty(0) if tally is None else tally,
            shifts,
            values,
            scratch,
            np.empty(64, np.int64),
        )
        values = values if len(rows) == 1 else values[rows]
        levers = np.zeros((1, len(queries))) if layers is None else values[len(moments) :]
        return Sums(moments, values[: len(moments)], shifts, levers)
