"""One feature of the training rows: its sorted distinct values, with weights and ranks."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from kernsmooth._core.checks import require_finite
from kernsmooth._loops.condensing import condense_cells
from kernsmooth._loops.jit import Floats, Integers
from kernsmooth._loops.ranks import LANES, count_up_to


class Column(NamedTuple):
    """A value's rank is the weight below it, plus (its own + 1) / 2.

    Where every weight is 1 the ranks are 1, 2, 3, ..., and neither is stored.
    """

    values: Floats
    stored_weights: Floats = np.empty(0)
    stored_ranks: Floats = np.empty(0)

    @property
    def has_unit_weights(self) -> bool:
        return not len(self.stored_weights)

    @property
    def weights(self) -> Floats:
        if self.has_unit_weights:
            return np.broadcast_to(1.0, len(self.values))
        return self.stored_weights

    @property
    def total_weight(self) -> float:
        return float(self.weight_from(np.array(0), np.array(len(self.values) - 1)))

    def ranks(self, index: Integers | None = None) -> Floats:
        """Of some values, or of all."""
        index = np.arange(len(self.values)) if index is None else index
        return np.add(index, 1.0) if self.has_unit_weights else self.stored_ranks[index]

    def weight_below(self, index: Integers) -> Floats:
        return self.ranks(index) - (self.weights[index] + 1) / 2

    def weight_from(self, first: Integers, last: Integers) -> Floats:
        """That of each run of values, with both its ends."""
        return self.weight_below(last) + self.weights[last] - self.weight_below(first)

    def index_of_share(self, shares: Floats | float) -> Integers:
        """The first value at which the weight so far reaches each share of the whole."""
        wanted = shares * self.total_weight
        if self.has_unit_weights:
            return np.maximum(np.ceil(wanted).astype(np.int64) - 1, 0)
        index = np.searchsorted(self.stored_ranks, wanted + 0.5).clip(0, len(self.values) - 1)
        return np.maximum(index - (self.weight_below(index) >= wanted), 0)

    def quantiles(self, shares: Floats) -> Floats:
        return self.values[self.index_of_share(shares)]

    def cell_edges(self, cut: Callable[[Integers], int]) -> Integers:
        """Run a loop that writes where cells end, and returns how many there are."""
        edges = np.empty(len(self.values) + 1, np.int64)
        edges[0] = 0
        return edges[: cut(edges[1:]) + 1].copy()

    def condensed(self, edges: Integers) -> Floats:
        """At most two points for the rows between each pair of `edges`.

        Returns their values, weights and ranks, and the weight below each.
        """
        starts = edges[:-1]
        points = np.empty((4, np.minimum(np.diff(edges), 2).sum()))
        condense_cells(tuple(self), self.weight_below(starts), edges, points)
        return points


def sorted_column(values: Floats, weights: Floats | None) -> Column:
    """Sort and merge ties, into new arrays."""
    if weights is None:
        values = np.sort(values)
    else:
        order = np.argsort(values)
        values, weights = values.take(order), weights.take(order)
    require_finite(values[[0, -1]], "X")  # NaN sorts last
    is_new = values[1:] != values[:-1]
    if not is_new.all():
        starts = np.flatnonzero(np.append(True, is_new))
        if weights is None:
            weights = np.diff(starts, append=len(values)).astype(np.float64)
        else:
            weights = np.add.reduceat(weights, starts)
        values = values.take(starts)
    if weights is None:
        return Column(values)
    ranks = np.cumsum(weights)
    ranks -= (weights - 1) / 2
    return Column(values, weights, ranks)


def counts_up_to(values: Floats, anchors: Floats, offsets: Floats) -> Integers:
    """How many of the sorted values lie at or below each `anchor + offset`."""
    counts = np.empty(len(anchors), np.int64)
    count_up_to(values, anchors, offsets, counts)
    return counts


def padded(array: Floats, before: float, after: float) -> Floats:
    """With a vector more at each end, so that loops need no case for the ends."""
    return np.concatenate([np.full(LANES, before), array, np.full(LANES, after)])
