"""The integral of each row's kernel under Patil's methods: to 1e-9, or roughly."""

import math

import numpy as np

from kernsmooth._core.asymmetric.column import Column, counts_up_to
from kernsmooth._core.asymmetric.patil import BESIDE, PatilKernels
from kernsmooth._core.asymmetric.quadrature import gauss_legendre
from kernsmooth._core.asymmetric.sides import Precision, TwoPieceSum
from kernsmooth._core.distribution import places_in_runs
from kernsmooth._core.threads import in_threads, spans
from kernsmooth._loops.jit import Floats, Integers

_NEGLIGIBLE = 1e-14
_ROWS_PER_PART = 2**13
# Cells per scale at which nodes can be condensed, once enough rows average their errors away.
_FINE_CELLS = {"gaussian": 200.0, "tophat": math.inf}
_MANY_ROWS = 10_000
# The most that a cell of rough masses spans: in bandwidths, and in the log odds of its ranks.
_CELL_WIDTH, _CELL_LOG_ODDS = 0.05, 0.02


def row_masses(kernels: PatilKernels, may_condense: bool = True) -> Floats:
    """The integral of k, within the bounds, for each value of the column."""
    if not kernels.rows_set_scales:
        is_large = len(kernels.column.values) > _MANY_ROWS
        return _ClosedUpAxis(kernels, may_condense and is_large).row_masses()
    values, kernel, (low, high) = kernels.column.values, kernels.kernel, kernels.bounds
    scales, reach = np.array(kernels.scales(kernels.column.ranks())), kernel.reach(_NEGLIGIBLE)
    room = np.minimum([high - values, values - low], reach * scales)
    return (scales * kernel.area(room / scales)).sum(axis=0)


def rough_masses(kernels: PatilKernels, values: Floats) -> Floats:
    """Those of the rows at `values`, each taken to be at the mean of its narrow cell.

    The errors cancel to the first order, and leave the sum right to about 1e-4.
    """
    column = kernels.column
    ranks = column.ranks()
    steps = np.minimum(np.diff(column.values) / (_CELL_WIDTH * kernels.bandwidth), 1.0)
    cells = np.log(ranks / (kernels.top_rank - ranks)) / _CELL_LOG_ODDS
    cells[1:] += np.cumsum(steps)
    starts = np.append(0, np.flatnonzero(np.diff(np.floor(cells))) + 1)
    firsts, weights = column.values[starts], np.add.reduceat(column.weights, starts)
    rises = column.values - np.repeat(firsts, np.diff(starts, append=len(ranks)))
    means = firsts + np.add.reduceat(rises * column.weights, starts) / weights
    merged = Column(means, weights, column.weight_below(starts) + (weights + 1) / 2)
    masses = row_masses(kernels.of_column(merged), may_condense=False)
    return masses[counts_up_to(firsts, values, np.zeros(len(values))) - 1]


class _Nodes(Column):
    """Quadrature nodes, whose ranks are those of the rows around them."""

    def weight_below(self, index: Integers) -> Floats:
        return (np.cumsum(self.weights) - self.weights)[index]


class _ClosedUpAxis:
    """The rows, with every gap that no kernel can cross cut short.

    Float64 resolves each kernel on this axis, however far out its row lies. Between rows the
    scales are smooth, so Gauss-Legendre nodes integrate all kernels at once: a row's mass is a
    two-piece sum over the nodes.
    """

    def __init__(self, kernels: PatilKernels, condenses: bool) -> None:
        self._cells = _FINE_CELLS.get(kernels.kernel.name, 3200.0) if condenses else math.inf
        self._kernels, values = kernels, kernels.column.values
        self._reach = 2 * kernels.bandwidth * kernels.kernel.reach(_NEGLIGIBLE)
        gaps = np.minimum(np.diff(values), 2 * self._reach)
        first, last = np.minimum(np.abs(kernels.bounds - values[[0, -1]]), self._reach)
        self._rows = np.append(0.0, np.cumsum(gaps))
        # Each row owns the half of the gap on its left, and on its right.
        self._halves = np.array([np.append(-first, -gaps / 2), np.append(gaps / 2, last)])
        self._borders = np.append(self._rows + self._halves[0], self._rows[-1] + last)
        near = np.array([kernels.ranks(values, np.full(len(values), side)) for side in BESIDE])
        far = np.array([kernels.ranks(values, half) for half in self._halves])
        # On each side of a row, the width over which neither a kernel nor its scale changes much.
        slopes = np.abs(far - near) / np.maximum(
            np.abs(self._halves), kernels.scale_per_rank * 1e-9
        )
        least_ranks = np.minimum(near, kernels.top_rank - near)
        self._smooth = least_ranks / np.maximum(slopes, 1 / kernels.scale_per_rank)
        self._kinks = self._kernel_ends(near, far) if kernels.kernel.is_compact else np.empty(0)

    def row_masses(self) -> Floats:
        masses = np.zeros(len(self._rows))
        for part in spans(len(masses), _ROWS_PER_PART):
            ends = self._borders[[part.start, part.stop]]
            first, last = np.searchsorted(self._rows, ends + np.array([-1, 1]) * self._reach)
            masses[first:last] += self._sum_nodes(self._nodes(part), self._rows[first:last])
        return masses

    def _kernel_ends(self, near: Floats, far: Floats) -> Floats:
        """Where compact kernels end: x + 2 h p(x) rises, and there equals z or z + 2 h."""
        knots = np.column_stack([self._borders[:-1], self._rows, self._rows, self._borders[1:]])
        ranks = np.column_stack([far[0], near[0], near[1], far[1]])
        leads = np.maximum.accumulate((knots + self._kernels.scale_per_rank * ranks).ravel())
        targets = np.append(self._rows, self._rows + 2 * self._kernels.bandwidth)
        return np.sort(np.interp(targets, leads, knots.ravel()))

    def _ladders(self, part: slice) -> Floats:
        """Edges at doubling distances from each row, across the halves that are not smooth."""
        halves, smooth = self._halves[:, part].ravel(), self._smooth[:, part].ravel()
        doublings = np.log2(np.maximum(np.abs(halves) / smooth, 1.0))
        counts = np.ceil(doublings).astype(np.int64) + (doublings > 0)
        rungs = np.repeat(halves, counts) * 0.5 ** places_in_runs(counts)
        return np.repeat(np.tile(self._rows[part], 2), counts) + rungs

    def _nodes(self, part: slice) -> _Nodes:
        """Those between the borders of some rows."""

        def owners(positions: Floats) -> Integers:
            return part.start + np.searchsorted(self._borders[part][1:], positions, side="right")

        ends = self._borders[[part.start, part.stop]]
        kinks = self._kinks[slice(*np.searchsorted(self._kinks, ends))]
        edges = np.unique(np.concatenate([ends, self._rows[part], kinks, self._ladders(part)]))
        smooth = self._smooth[:, owners(edges)].min(axis=0)
        is_narrow = np.diff(edges) < 0.01 * np.minimum(smooth[:-1], smooth[1:])
        nodes, weights = gauss_legendre(edges, is_narrow)
        rows = owners(nodes)
        anchors = self._kernels.column.values[rows]
        return _Nodes(nodes, weights, self._kernels.ranks(anchors, nodes - self._rows[rows]))

    def _sum_nodes(self, nodes: _Nodes, rows: Floats) -> Floats:
        kernels = self._kernels
        precision = Precision(self._cells, 4e-5, math.inf, _NEGLIGIBLE)
        layout = kernels.scale_per_rank, (0.0, kernels.top_rank), True
        sums = TwoPieceSum(nodes, kernels.kernel, *layout, precision)

        def masses(span: slice) -> Floats:
            return sums.at(rows[span], np.zeros_like(rows[span]), None, False)[0]

        return np.concatenate(in_threads(masses, spans(len(rows), 2**23 // len(sums))))
