"""Direct sums over a grid's nodes. Unlike filtered ones, they are right at any distance."""

import math
from functools import cached_property

import numpy as np

from kernsmooth._core.engine.accuracy import Scheme
from kernsmooth._core.engine.grid import Grid
from kernsmooth._core.engine.layers import WEIGHT, stepped
from kernsmooth._core.engine.moments import Moment, Moments, Sums, weight_only, with_lower_powers
from kernsmooth._core.engine.tiles import patch_side
from kernsmooth._core.engine.tree import Tree, metric_of
from kernsmooth._core.kernels import KERNELS
from kernsmooth._loops import direct
from kernsmooth._loops.jit import Floats

# The log of the cubic spline's generating function is t**2 / 6 - t**4 / 720 + ..., in bins.
_FADE = 6 / 720


class NodeSums:
    """Binning has already spread each node, so its Gaussian kernel is narrower and higher."""

    def __init__(self, grid: Grid, scheme: Scheme, bandwidth: Floats) -> None:
        self.grid, self._scheme, self._bandwidth = grid, scheme, bandwidth
        # Pham's h/b along each axis, rounded so that fits share their filters.
        self.bins = (bandwidth * grid.lattice.scales).round(11)
        self.moves_powers = grid.layers.have_powers and scheme.keeps_promise and not grid.is_blurred

    def has_powers(self, moments: Moments) -> bool:
        """Whether the moments come from the layers' power sums, and not from Pham's filters."""
        is_held = ((m.channel, m.powers) in self.grid.layers.numbers for m in moments)
        return self.moves_powers and len(moments) > 1 and all(is_held)

    def units(self, moments: Moments) -> Floats:
        """What turns each moment from bins into bandwidths."""
        return (self.bins ** -np.array([moment.powers for moment in moments], float)).prod(axis=1)

    def at(
        self,
        points: Floats,
        moments: Moments,
        tolerance: float,
        log_known: Floats | float = -math.inf,
    ) -> Sums:
        given = points, self._scheme.kernel, self.metric
        if self.has_powers(moments):
            frame, layers = (self.grid.basis, self.grid.anchors), self.grid.layers
            sums = self._tree.sums(
                *given, moments, tolerance, log_known, frame=frame, layers=layers
            )
            sums.values *= self.units(moments)[:, None]
            sums.levers /= self.bins[:, None] ** 2
        else:
            sums = self._tree.sums(*given, with_lower_powers(moments), tolerance, log_known)
            values = self._unblurred(sums)[: len(moments)]
            sums = Sums(moments, values, sums.shifts, values[:1].copy())
        return sums * self.gain

    def is_reached(self, points: Floats) -> np.ndarray:
        """Whether a binned row is within a compact kernel's reach, to the nearest bin."""
        moments = weight_only(points.shape[1])
        sums = self._occupied.sums(points, KERNELS["tophat"], self.metric, moments, 1e-9)
        return sums.values[0] > 0

    def stretched(self, offsets: Floats) -> Floats:
        """Offsets from nodes, as the direct loop stretches them to narrow their kernels."""
        excess, fade = self.metric[[direct.EXCESS, direct.FADE]]
        return offsets * np.sqrt(1 + excess / (1 + fade * offsets**2))

    @cached_property
    def gain(self) -> float:
        """The height of a node's narrower kernel."""
        return math.sqrt(np.prod(1 + self.metric[direct.EXCESS]))

    @cached_property
    def metric(self) -> Floats:
        metric = metric_of(self._bandwidth)
        if self._scheme.kernel.is_gaussian and self._scheme.correction is not None:
            blur = self.grid.lattice.spline.variance / self.bins**2
            metric[direct.EXCESS], metric[direct.FADE] = blur / (1 - blur), _FADE / self.bins**2
        return metric

    def _unblurred(self, sums: Sums) -> Floats:
        """From the powers of the nodes' offsets to those of the rows'.

        They are Hermite polynomials, as in the Gaussian's taps: P(l + 1) = n u P(l) - l (n - 1)
        P(l - 1), where n is how much steeper the node's kernel is at the rows' mean offset.
        """
        values, rows = sums.values, {moment: row for row, moment in enumerate(sums.moments)}
        for axis, (excess, fade) in enumerate(self.metric[[direct.EXCESS, direct.FADE]].T):
            first = rows.get(Moment(stepped(sums.moments[0].powers, axis, 1)))
            if not excess or first is None:
                continue
            mean = (values[first] / np.maximum(values[0], 1e-300)).clip(-1e50, 1e50)
            steeper, given = excess / (1 + fade * mean**2) ** 2, values.copy()
            for row, moment in enumerate(sums.moments):
                power = moment.powers[axis]
                values[row] *= (1 + steeper) ** power
                for pairs in range(1, power // 2 + 1):
                    lower = rows[moment._replace(powers=stepped(moment.powers, axis, -2 * pairs))]
                    ways = math.perm(power, 2 * pairs) // math.factorial(pairs)
                    scale = (-steeper / 2) ** pairs * (1 + steeper) ** (power - 2 * pairs)
                    values[row] += ways * scale * given[lower]
        return values

    @cached_property
    def _tree(self) -> Tree:
        return self._tree_of(self.grid.nodes)

    @cached_property
    def _occupied(self) -> Tree:
        """A tree over the nodes that may lie next to a row: their neighbours have weight too."""
        n_features = len(self.bins)
        marks = self.grid.nodes[WEIGHT].reshape(-1, *[patch_side(n_features)] * n_features) > 0
        for axis in range(1, n_features + 1):
            along = np.moveaxis(marks, axis, 0)
            along[1:-1] &= along[:-2] & along[2:]
            along[[0, -1]] = False
        return self._tree_of(marks.reshape(1, len(marks), -1).astype(float))

    def _tree_of(self, nodes: Floats) -> Tree:
        grid = self.grid
        return Tree.of_patches(grid.node_offsets(), grid.corners(), nodes, 1 / self._bandwidth)
