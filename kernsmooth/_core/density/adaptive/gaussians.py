"""Evaluating a sum of Gaussians that each have their own covariance."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from kernsmooth._core.engine.tree import spatial_order
from kernsmooth._core.threads import in_threads
from kernsmooth._loops.gaussians import LEAF, add_gaussians
from kernsmooth._loops.jit import Floats, Integers

_LEAVES_PER_TASK = 64


class Gaussians:
    """The sum of `heights * exp(-|whiteners @ (x - means)|**2 / 2) - cuts`, where positive."""

    def __init__(self, means: Floats, whiteners: Floats, heights: Floats, cuts: Floats) -> None:
        self.means, self.whiteners, self.heights, self.cuts = means, whiteners, heights, cuts
        self.terms = means, whiteners, heights, cuts

    def at(self, points: Floats, scales: Floats, with_gradient: bool = False) -> Floats:
        """The sum, and then any gradient, in rows. `scales` make the features comparable."""
        terms, extents = self.terms, self.extents
        n_sums = 1 + with_gradient * points.shape[1]

        def add(rows: Integers, boxes: Floats, out: Floats) -> None:
            add_gaussians(terms, extents, boxes, np.ascontiguousarray(points[rows].T), out)

        return by_leaves(add, points, scales, n_sums)

    @cached_property
    def roots(self) -> Floats:
        """Cholesky's factors of the covariances."""
        units = np.einsum("ijj->ij", self.whiteners)
        return np.linalg.inv(self.whiteners / units[:, None]) / units[:, :, None]

    @cached_property
    def deviations(self) -> Floats:
        return np.hypot.reduce(self.roots, axis=2)

    @cached_property
    def extents(self) -> Floats:
        """The lower and upper corner of the box around each term."""
        radii = np.sqrt(2 * np.log(np.maximum(self.heights / self.cuts, 1.0)))
        reaches = radii[:, None] * self.deviations
        return np.stack([self.means - reaches, self.means + reaches], axis=1)


def by_leaves(
    add: Callable[[Integers, Floats, Floats], None], points: Floats, scales: Floats, n_sums: int
) -> Floats:
    """Call `add(rows, boxes, out)` on threads, for whole leaves of neighbouring points."""
    sums = np.empty((n_sums, len(points)))
    order = spatial_order(points, scales, LEAF)
    leaves = np.append(order, order[-1:].repeat(-len(order) % LEAF)).reshape(-1, LEAF)

    def fill(first: int) -> None:
        rows = leaves[first : first + _LEAVES_PER_TASK].ravel()
        places, starts = points[rows], np.arange(0, len(rows), LEAF)
        lows, highs = np.minimum.reduceat(places, starts), np.maximum.reduceat(places, starts)
        boxes = np.stack([np.vstack([lows, lows.min(0)]), np.vstack([highs, highs.max(0)])], 1)
        out = np.zeros((n_sums, len(rows)))
        add(rows, np.ascontiguousarray(boxes), out)
        sums[:, rows] = out

    in_threads(fill, range(0, len(leaves), _LEAVES_PER_TASK))
    return sums
