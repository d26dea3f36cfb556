"""Kernel sums from a summary, at any point: the engine under every binned estimator.

Most queries are answered by the filtered nodes alone. Kept rows are added by a direct sum where
they matter. Where the total is so faint that cutting the taps could matter, a direct sum over
the nodes takes the filtered ones' place.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from itertools import accumulate

import numpy as np

from kernsmooth._core.checks import require_finite
from kernsmooth._core.engine.accuracy import Scheme
from kernsmooth._core.engine.anchored import AnchoredConvolution
from kernsmooth._core.engine.blocked import BlockedRows
from kernsmooth._core.engine.convolution import Convolution
from kernsmooth._core.engine.moments import Moments, Sums, with_lower_powers
from kernsmooth._core.engine.nodes import NodeSums
from kernsmooth._core.engine.readout import MOST_POINTS, Centring, Field, Patches
from kernsmooth._core.engine.shear import basis_of
from kernsmooth._core.engine.sorted_rows import SortedRows
from kernsmooth._core.engine.summary import Summary
from kernsmooth._core.engine.taps import FilterBank
from kernsmooth._core.engine.tiles import tile_side
from kernsmooth._core.engine.tree import NO_FRAME, Tree, metric_of
from kernsmooth._core.threads import in_threads, spans
from kernsmooth._loops import direct
from kernsmooth._loops.jit import Floats, Integers

Rows = slice | Integers
Use = Callable[[Rows, Sums], None]

_HANDOVER = 4.0  # filtered nodes take over gradually, up to this multiple of the trusted level
_SHORTEST_TASK, _LONGEST_TASK = 2e5, 1e8  # nanoseconds, roughly
_MOST_SUMS_PER_TASK = 2**17
_MOST_WAITING_SUMS = 2**21
_NOTHING_KNOWN = np.broadcast_to(-math.inf, 2**40)  # which takes no memory


class KernelSums:
    """The moments of a summary under one kernel and bandwidth.

    With a `shear`, which Pham's filters cannot follow, their powers are of sheared offsets.
    """

    def __init__(
        self, summary: Summary, scheme: Scheme, bandwidth: Floats, shear: Floats | None = None
    ) -> None:
        summary, self.nodes = summary.ordered(), None
        if summary.grid is not None:
            if (grid := summary.grid.with_shear(shear)) is not summary.grid:
                summary = replace(summary, grid=grid)
            self.nodes = NodeSums(grid, scheme, bandwidth)
        self.summary, self.scheme, self.bandwidth, self.shear = summary, scheme, bandwidth, shear
        self._fields: dict[Moments, Field] = {}
        is_plain = self.nodes is None and scheme.kernel.is_gaussian
        self._sorted = SortedRows.of(summary) if is_plain else None
        self._is_blocked = scheme.is_blocked(summary.n_features, summary.totals.n_rows)

    def at(self, points: Floats, moments: Moments, log_known: Floats | None = None) -> Sums:
        """The moments at each point, to the tolerance of their first sum plus exp(`log_known`)."""
        result = self._blank(moments, len(points))
        self.visit(points, moments, result.put, log_known)
        return result

    def visit(
        self, points: Floats, moments: Moments, use: Use, log_known: Floats | None = None
    ) -> None:
        """Call `use(rows, sums)` on threads, for chunks that fit in cache: once for each row."""
        known = _NOTHING_KNOWN[: len(points)] if log_known is None else log_known
        if self.nodes is None:

            def sum_exactly(rows: slice) -> None:
                require_finite(points[rows], "X")
                use(rows, self.from_kept_rows(points[rows], moments, known[rows]))

            in_threads(sum_exactly, self.direct_tasks(len(points), moments))
            return
        cost = len(moments) * 2 * 4 ** (points.shape[1] - 1)
        for rows, patches in self._field(self.nodes, moments).covering(points):
            tasks = self._tasks(len(points if rows is None else rows), moments, cost)
            chunks: list[Rows] = [span if rows is None else rows[span] for span in tasks]
            for some in spans(len(chunks), _MOST_WAITING_SUMS // _MOST_SUMS_PER_TASK):
                self._visit_chunks(points, known, chunks[some], patches, use)

    def from_kept_rows(
        self,
        points: Floats,
        moments: Moments,
        log_known: Floats | float = -math.inf,
        excluded: Floats | None = None,
        tally: Floats | None = None,
    ) -> Sums:
        """The part of the moments that is summed row by row; see `Tree.sums`."""
        if not len(self.summary.points):
            return Sums.zeros(moments, len(points))
        if self._is_blocked:
            return self._blocked.sums(points, moments, self.tolerance, log_known, excluded, tally)
        if self._sorted and excluded is None:
            return self._sorted.sums(points, self.metric[direct.SCALE, 0], moments, self.tolerance)
        given = points, self.scheme.kernel, self.metric, moments, self.tolerance
        return self._kept.sums(*given, log_known, excluded, tally, self._frame)

    def directly(self, points: Floats, moments: Moments) -> Sums:
        """The moments without filtering, for points that are far from the data."""
        kept = self.from_kept_rows(points, moments)
        if self.nodes is None:
            return kept
        return kept + self.nodes.at(points, moments, self.tolerance, kept.log_weight())

    def direct_tasks(self, n_points: int, moments: Moments) -> list[slice]:
        """How threads share the direct sums at so many points."""
        return self._tasks(n_points, moments, self._direct_cost(moments))

    def offsets(self, points: Floats, others: Floats) -> Floats:
        """Between pairs of points, in bandwidths."""
        return (points - others) * self.metric[direct.SCALE]

    @cached_property
    def tolerance(self) -> float:
        """The share of a sum that may be left out."""
        if self._is_blocked:
            return self.scheme.accuracy.blocked_tolerance
        if self.nodes is None:
            return self.scheme.accuracy.exact_tolerance
        return self.scheme.tolerance(len(self.bandwidth))

    @cached_property
    def metric(self) -> Floats:
        return metric_of(self.bandwidth)

    def _visit_chunks(
        self, points: Floats, log_known: Floats, chunks: list[Rows], patches: Patches, use: Use
    ) -> None:
        """Read every point. Chunks wait while the few that need direct sums get them, together."""

        counts = [c.stop - c.start if isinstance(c, slice) else len(c) for c in chunks]
        tables, moments = patches.room(counts), patches.moments

        def read(index: int) -> Integers:
            unsettled = patches.gather(points[chunks[index]], tables[index])
            if not len(unsettled):
                use(chunks[index], patches.sums(tables[index], counts[index]))
            return unsettled

        def settle(span: slice) -> None:
            require_finite(points[rows[span]], "X")  # a point that is not finite has no tile
            settled.put(span, self._settled(points[rows[span]], log_known[rows[span]], patches))

        def finish(index: int) -> None:
            sums, end = patches.sums(tables[index], counts[index]), ends[index]
            sums.put(places[index], settled.take(np.arange(end - len(places[index]), end)))
            use(chunks[index], sums)

        places = in_threads(read, range(len(chunks)))
        ends = list(accumulate(map(len, places)))
        if not ends[-1]:
            return
        pairs = zip(chunks, places, strict=True)
        rows = np.concatenate([c.start + at if isinstance(c, slice) else c[at] for c, at in pairs])
        settled = self._blank(moments, len(rows))
        in_threads(settle, self.direct_tasks(len(rows), moments))
        in_threads(finish, [index for index, at in enumerate(places) if len(at)])

    def _blank(self, moments: Moments, count: int) -> Sums:
        n_levers = len(self.bandwidth) if self.nodes and self.nodes.has_powers(moments) else 1
        return Sums(
            moments, np.empty((len(moments), count)), np.empty(count), np.empty((n_levers, count))
        )

    def _settled(self, points: Floats, log_known: Floats, patches: Patches) -> Sums:
        filtered = patches.read(points)
        filtered = filtered * (filtered.values[0] > 0)  # sharpened taps can be negative
        with np.errstate(divide="ignore"):
            log_others = np.maximum(np.log(filtered.values[0]), log_known)
        kept = self.from_kept_rows(points, filtered.moments, log_others)
        total = filtered + kept
        trusted = patches.trusted(points, self._least_trusted)
        weight = total.values[0] * np.exp(total.shifts) + np.exp(log_known)
        faint = np.flatnonzero(weight < _HANDOVER * trusted)
        if len(faint) and self.nodes is not None:
            points, filtered, kept = points[faint], filtered.take(faint), kept.take(faint)
            log_others = np.maximum(kept.log_weight(), log_known[faint])
            nodes = self.nodes.at(points, filtered.moments, self.tolerance, log_others)
            share = np.maximum(weight[faint] / trusted[faint] - 1, 0) / (_HANDOVER - 1)
            binned = filtered * share + nodes * (1 - share)
            if self.scheme.kernel.is_compact:
                binned = binned * self.nodes.is_reached(points)
            total.put(faint, kept + binned)
        return total

    def _field(self, nodes: NodeSums, moments: Moments) -> Field:
        if moments not in self._fields:
            grid, centring = nodes.grid, None
            reach = self.scheme.reach(len(self.bandwidth), self.summary.totals.n_rows)
            bank = FilterBank(self.scheme, grid.lattice.spline, tuple(nodes.bins.tolist()), reach)
            if nodes.has_powers(moments):
                needed = with_lower_powers(moments)
                anchored = AnchoredConvolution(grid, bank, needed)
                moving = anchored.anchors, grid.basis, anchored.expansion
                centring = Centring(*moving, nodes.units(needed), nodes.bins)
            convolution = anchored if centring else Convolution(grid, bank, moments)
            levels = self._levels(nodes, convolution, moments)
            self._fields[moments] = Field(convolution, grid.lattice, moments, levels, centring)
        return self._fields[moments]

    def _levels(
        self, nodes: NodeSums, convolution: Convolution, moments: Moments
    ) -> Callable[[Integers, Floats, Integers], Floats]:
        """How `Patches.levels` follow from tiles' keys and first sums.

        The function does not refer to `self`: a cycle would keep large arrays alive.
        """
        n_features, kernel, tolerance = len(nodes.bins), self.scheme.kernel, self.tolerance
        cells, widths = tile_side(n_features), nodes.grid.lattice.bin_widths
        kept = self._kept if len(self.summary.points) else None
        to_box, everywhere = self.metric.copy(), self._least_trusted
        to_box[direct.SLACK] = (cells / 2 + 1) / nodes.bins
        has_fringe = kernel.is_compact and self.scheme.keeps_promise
        fringe = self.scheme.accuracy.fringe
        per_tile = math.exp(kernel.log_mass(n_features)) * np.prod(nodes.bins / cells)

        def levels(keys: Integers, first_sums: Floats, places: Integers) -> Floats:
            trusted = np.full(len(keys), everywhere)
            if has_fringe:
                nearby = convolution.heaviest_neighbours(keys) * per_tile
                trusted = fringe * np.maximum(first_sums[places].max(axis=1), nearby)
            enough = _HANDOVER * trusted
            if kept is not None:
                centres = (keys + 0.5) * cells * widths
                # Only the first is used; with a second, the loop is the one that queries compile.
                most = kept.sums(centres, kernel, to_box, moments[:2], 0.1)
                enough += most.values[0] * np.exp(most.shifts) / tolerance
            return np.array([enough, trusted])

        return levels

    def _direct_cost(self, moments: Moments) -> float:
        """Roughly the nanoseconds that one point's direct sum can take."""
        n_features, n_rows = self.summary.n_features, len(self.summary.points)
        if self.summary.lattice is not None:  # kept rows are thin, so few lie within reach
            n_rows = min(n_rows, 5**n_features * max(self.summary.lattice.crowd, 8))
        per_nanosecond = 64 if self._is_blocked else 16
        return 100 * n_features + n_rows * (4 + n_features + 2 * len(moments)) / per_nanosecond

    @staticmethod
    def _tasks(n_points: int, moments: Moments, cost: float) -> list[slice]:
        """Enough points to be worth a thread, but few enough for the cache and for Ctrl-C."""
        size = max(n_points / 8, _SHORTEST_TASK / cost)
        most = min(_LONGEST_TASK / cost, MOST_POINTS, _MOST_SUMS_PER_TASK / len(moments))
        return spans(n_points, int(min(size, most)))

    @cached_property
    def _least_trusted(self) -> float:
        totals = self.summary.totals
        return totals.weight * self.scheme.trusted_share(len(self.bandwidth), totals.n_rows)

    @cached_property
    def _frame(self) -> direct.Frame:
        if self.shear is None:
            return NO_FRAME
        return basis_of(self.shear, 1 / self.bandwidth) * self.bandwidth, NO_FRAME[1]

    @cached_property
    def _kept(self) -> Tree:
        return Tree.of_rows(self.summary.points, self.summary.values)

    @cached_property
    def _blocked(self) -> BlockedRows:
        rows, scales = (self.summary.points, self.summary.values), self.metric[direct.SCALE]
        return BlockedRows(*rows, self.scheme.kernel, scales, self._frame[0])
