"""Kernel sums from a summary, at any point: the engine under every binned estimator.

Most queries are answered by the filtered nodes alone. Kept rows are added by a direct sum where
they matter. Where the total is so faint that cutting the taps could matter, a direct sum over
the nodes takes the filtered ones' place.
"""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np

from kernsmooth._core.checks import require_finite
from kernsmooth._core.engine.convolution import Convolution
from kernsmooth._core.engine.lattice import EXACT_TOLERANCE, Scheme
from kernsmooth._core.engine.moments import Moments, Sums, weight_only
from kernsmooth._core.engine.readout import MOST_POINTS, Field, Patches
from kernsmooth._core.engine.summary import WEIGHT, Summary
from kernsmooth._core.engine.taps import FilterBank
from kernsmooth._core.engine.tiles import patch_nodes, patch_side, tile_side
from kernsmooth._core.engine.tree import Tree, metric_of
from kernsmooth._core.kernels import KERNELS
from kernsmooth._core.threads import in_threads, spans
from kernsmooth._loops import direct
from kernsmooth._loops.jit import Floats, Integers

Rows = slice | Integers
_HANDOVER = 4.0  # filtered nodes take over gradually, up to this multiple of the trusted level
# Of a compact kernel's nearby sums: below it lies the blur at its edge, which upsets slopes more.
_FRINGE, _FRINGE_FOR_SLOPES = 1e-3, 1e-2
_SHORTEST_TASK, _LONGEST_TASK = 2e5, 1e8  # nanoseconds, roughly
_MOST_SUMS_PER_TASK = 2**17


class KernelSums:
    """The moments of a summary under one kernel and bandwidth."""

    def __init__(self, summary: Summary, scheme: Scheme, bandwidth: Floats) -> None:
        self.summary, self.scheme, self.bandwidth = summary.ordered(), scheme, bandwidth
        self._fields: dict[Moments, Field] = {}
        self._is_binned = len(summary.keys) > 0

    def at(self, points: Floats, moments: Moments, log_known: Floats | None = None) -> Sums:
        """The moments at each point, to the tolerance of their first sum plus exp(`log_known`)."""
        result = Sums(moments, np.empty((len(moments), len(points))), *np.empty((2, len(points))))
        self.visit(points, moments, result.put, log_known)
        return result

    def visit(
        self,
        points: Floats,
        moments: Moments,
        use: Callable[[Rows, Sums], None],
        log_known: Floats | None = None,
    ) -> None:
        """Call `use(rows, sums)` on threads, for chunks of the points that fit in cache.

        A row may come twice; its last sums are the right ones.
        """
        known = np.broadcast_to(-math.inf, len(points)) if log_known is None else log_known
        if not self._is_binned:

            def sum_exactly(rows: slice) -> None:
                require_finite(points[rows], "X")
                use(rows, self.from_kept_rows(points[rows], moments, known[rows]))

            in_threads(sum_exactly, self._tasks(len(points), moments, self._direct_cost(moments)))
            return
        for rows, patches in self._field(moments).covering(points):
            self._visit_patches(points, known, rows, patches, use)

    def _visit_patches(
        self,
        points: Floats,
        log_known: Floats,
        rows: Integers | None,
        patches: Patches,
        use: Callable[[Rows, Sums], None],
    ) -> None:
        """Read every point, then settle the few that need direct sums, all together."""

        def read(span: slice) -> Integers:
            chunk = span if rows is None else rows[span]
            sums, unsettled = patches.read(points[chunk])
            if len(unsettled):  # a point that is not finite has no tile, so it is among them
                require_finite(points[chunk][unsettled], "X")
            if len(unsettled) < len(sums.shifts):
                # For now they borrow the sums of the first settled row, which harm no formula.
                donor = np.count_nonzero(unsettled == np.arange(len(unsettled)))
                sums.values[:, unsettled] = sums.values[:, donor, None]
                use(chunk, sums)
            return span.start + unsettled

        def settle(span: slice) -> None:
            chunk = later[span]
            use(chunk, self._settled(points[chunk], log_known[chunk], patches))

        moments, count = patches.moments, len(points if rows is None else rows)
        cost = len(moments) * 2 * 4 ** (points.shape[1] - 1)
        later = np.concatenate(
            in_threads(read, self._tasks(count, moments, cost)) or [np.arange(0)]
        )
        later = later if rows is None else rows[later]
        in_threads(settle, self._tasks(len(later), moments, self._direct_cost(moments)))

    @cached_property
    def bins(self) -> Floats:
        """Pham's h/b along each axis, rounded so that fits share their filters."""
        assert self.summary.lattice is not None
        return (self.bandwidth * self.summary.lattice.scales).round(11)

    def from_kept_rows(
        self,
        points: Floats,
        moments: Moments,
        log_known: Floats | float = -math.inf,
        excluded: Floats | None = None,
        tally: Floats | None = None,
    ) -> Sums:
        """The part of the moments that is summed exactly; see `Tree.sums`."""
        if not len(self.summary.points):
            return Sums.zeros(moments, len(points))
        kernel, tolerance = self.scheme.kernel, self.tolerance
        return self._kept.sums(
            points, kernel, self.metric, moments, tolerance, log_known, excluded, tally
        )

    def from_nodes(
        self,
        points: Floats,
        moments: Moments,
        log_known: Floats | float = -math.inf,
        tolerance: float | None = None,
    ) -> Sums:
        """The binned part of the moments by a direct sum, which is right at any distance."""
        kernel, tolerance = self.scheme.kernel, tolerance or self.tolerance
        sums = self._nodes.sums(points, kernel, self.node_metric, moments, tolerance, log_known)
        sums.binned = sums.values[0]
        if self.scheme.degree is None and kernel.is_gaussian and len(moments) > 1:
            # A density's further moments are slopes, and a narrower kernel is steeper.
            axes = [moment.powers.index(1) for moment in moments[1:]]
            excess, fade = self.node_metric[[direct.EXCESS, direct.FADE]][:, axes, None]
            offsets = (sums.values[1:] / np.maximum(sums.values[0], 1e-300)).clip(-1e50, 1e50)
            sums.values[1:] *= 1 + excess / (1 + fade * offsets**2) ** 2
        return sums * self.node_gain

    def directly(self, points: Floats, moments: Moments) -> Sums:
        """The moments without filtering, for points that are far from the data."""
        kept = self.from_kept_rows(points, moments)
        if not self._is_binned:
            return kept
        return kept + self.from_nodes(points, moments, kept.log_weight())

    def offsets(self, points: Floats, others: Floats) -> Floats:
        """Between pairs of points, in bandwidths."""
        return (points - others) * self.metric[direct.SCALE]

    def as_from_nodes(self, offsets: Floats) -> Floats:
        """Offsets from nodes, stretched as the direct loop does to narrow their kernels."""
        excess, fade = self.node_metric[[direct.EXCESS, direct.FADE]]
        return offsets * np.sqrt(1 + excess / (1 + fade * offsets**2))

    @property
    def node_gain(self) -> float:
        """The height of a node's narrower kernel."""
        return math.sqrt(np.prod(1 + self.node_metric[direct.EXCESS]))

    def _settled(self, points: Floats, log_known: Floats, patches: Patches) -> Sums:
        filtered = patches.read(points)[0]
        filtered = filtered * (filtered.values[0] > 0)  # sharpened taps can be negative
        with np.errstate(divide="ignore"):
            log_others = np.maximum(np.log(filtered.values[0]), log_known)
        kept = self.from_kept_rows(points, filtered.moments, log_others)
        total = filtered + kept
        trusted = patches.trusted(points, self._least_trusted)
        weight = total.values[0] * np.exp(total.shifts) + np.exp(log_known)
        faint = np.flatnonzero(weight < _HANDOVER * trusted)
        if len(faint):
            points, filtered, kept = points[faint], filtered.take(faint), kept.take(faint)
            log_others = np.maximum(kept.log_weight(), log_known[faint])
            nodes = self.from_nodes(points, filtered.moments, log_others)
            share = np.maximum(weight[faint] / trusted[faint] - 1, 0) / (_HANDOVER - 1)
            binned = filtered * share + nodes * (1 - share)
            if self.scheme.kernel.is_compact:
                binned = binned * self._is_reached(points)
            total.put(faint, kept + binned)
        return total

    def _is_reached(self, points: Floats) -> np.ndarray:
        """Whether a binned row is within a compact kernel's reach, to the nearest bin."""
        moments = weight_only(points.shape[1])
        sums = self._occupied.sums(points, KERNELS["tophat"], self.metric, moments, 1e-9)
        return sums.values[0] > 0

    def _field(self, moments: Moments) -> Field:
        if moments not in self._fields:
            lattice = self.summary.lattice
            assert lattice is not None
            bank = FilterBank(self.scheme, lattice.spline, tuple(self.bins.tolist()), self._reach)
            convolution = Convolution(self.summary.keys, self.summary.nodes, bank, moments)
            self._fields[moments] = Field(convolution, lattice, moments, self._levels(convolution))
        return self._fields[moments]

    def _levels(self, convolution: Convolution) -> Callable[[Integers, Floats, Integers], Floats]:
        """How `Patches.levels` follow from tiles' keys and first sums.

        The function does not refer to `self`: a cycle would keep large arrays alive.
        """
        assert self.summary.lattice is not None
        n_features, kernel, tolerance = len(self.bins), self.scheme.kernel, self.tolerance
        cells, widths = tile_side(n_features), self.summary.lattice.bin_widths
        kept = self._kept if len(self.summary.points) else None
        to_box, everywhere = self.metric.copy(), self._least_trusted
        to_box[direct.SLACK] = (cells / 2 + 1) / self.bins
        has_fringe = kernel.is_compact and self.scheme.keeps_promise
        fringe = _FRINGE if self.scheme.degree is None else _FRINGE_FOR_SLOPES
        per_tile = math.exp(kernel.log_mass(n_features)) * np.prod(self.bins / cells)

        def levels(keys: Integers, first_sums: Floats, places: Integers) -> Floats:
            trusted = np.full(len(keys), everywhere)
            if has_fringe:
                nearby = convolution.heaviest_neighbours(keys) * per_tile
                trusted = fringe * np.maximum(first_sums[places].max(axis=1), nearby)
            enough = _HANDOVER * trusted
            if kept is not None:
                centres = (keys + 0.5) * cells * widths
                most = kept.sums(centres, kernel, to_box, weight_only(n_features), 0.1)
                enough += most.values[0] * np.exp(most.shifts) / tolerance
            return np.array([enough, trusted])

        return levels

    def _direct_cost(self, moments: Moments) -> float:
        """Roughly the nanoseconds that one point's direct sum can take."""
        n_features, n_rows = self.summary.n_features, len(self.summary.points)
        if self.summary.lattice is not None:  # kept rows are thin, so few lie within reach
            n_rows = min(n_rows, 5**n_features * max(self.summary.lattice.crowd, 8))
        return 100 * n_features + n_rows * (4 + n_features + 2 * len(moments)) / 16

    @staticmethod
    def _tasks(n_points: int, moments: Moments, cost: float) -> list[slice]:
        """Enough points to be worth a thread, but few enough for the cache and for Ctrl-C."""
        size = max(n_points / 8, _SHORTEST_TASK / cost)
        most = min(_LONGEST_TASK / cost, MOST_POINTS, _MOST_SUMS_PER_TASK / len(moments))
        return spans(n_points, int(min(size, most)))

    @cached_property
    def tolerance(self) -> float:
        """The share of a sum that may be left out."""
        if self._is_binned:
            return self.scheme.tolerance(len(self.bandwidth))
        # A local slope can rest on rows whose weights are the square of its tolerance.
        return EXACT_TOLERANCE ** (2 if self.scheme.degree else 1)

    @cached_property
    def _reach(self) -> float:
        return self.scheme.reach(len(self.bandwidth), self.summary.totals.n_rows)

    @cached_property
    def _least_trusted(self) -> float:
        totals = self.summary.totals
        return totals.weight * self.scheme.trusted_share(len(self.bandwidth), totals.n_rows)

    @cached_property
    def metric(self) -> Floats:
        return metric_of(self.bandwidth)

    @cached_property
    def node_metric(self) -> Floats:
        assert self.summary.lattice is not None
        metric = self.metric.copy()
        if self.scheme.kernel.is_gaussian and self.scheme.correction is not None:
            blur = self.summary.lattice.spline.variance / self.bins**2
            metric[direct.EXCESS], metric[direct.FADE] = blur / (1 - blur), 1 / 120 / self.bins**2
        return metric

    @cached_property
    def _kept(self) -> Tree:
        return Tree.of_rows(self.summary.points, self.summary.values)

    @cached_property
    def _nodes(self) -> Tree:
        return self._tree_of(self.summary.nodes)

    @cached_property
    def _occupied(self) -> Tree:
        """A tree over the nodes that may lie next to a row: their neighbours have weight too."""
        n_features = self.summary.n_features
        marks = self.summary.nodes[WEIGHT].reshape(-1, *[patch_side(n_features)] * n_features) > 0
        for axis in range(1, n_features + 1):
            along = np.moveaxis(marks, axis, 0)
            along[1:-1] &= along[:-2] & along[2:]
            along[[0, -1]] = False
        return self._tree_of(marks.reshape(1, len(marks), -1).astype(float))

    def _tree_of(self, nodes: Floats) -> Tree:
        assert self.summary.lattice is not None
        offsets = patch_nodes(self.summary.n_features) * self.summary.lattice.bin_widths[:, None]
        return Tree.of_patches(offsets, self.summary.node_origins(), nodes, 1 / self.bandwidth)
