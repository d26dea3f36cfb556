"""Sums of a two-piece kernel over one sorted column, exact or over condensed rows."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from kernsmooth._core.asymmetric.column import Column, counts_up_to, padded
from kernsmooth._core.kernels import Kernel
from kernsmooth._core.threads import in_threads
from kernsmooth._loops.condensing import cut_by_rank
from kernsmooth._loops.jit import Floats
from kernsmooth._loops.patil import Side, fill_margins, two_piece_sums


class Precision(NamedTuple):
    cells_per_scale: float  # infinite to leave the rows as they are
    rank_change: float  # within a cell, where the rows set the scales: relative
    heavy: float  # the weight above which a cell is narrowed further
    negligible: float  # the level of k below which rows are left out


class TwoPieceSum:
    """The weighted sum of k(distance / scale) over a column.

    A scale is `scale_per_rank` times the distance of a rank from one of `zero_ranks`: the first
    for the rows below the query, the second for those above. It is the rows' own rank if
    `rows_set_scales`, and the query's otherwise. Each side is condensed to suit its own scales,
    so a sum has about as many terms wherever it is, however many rows there are.
    """

    def __init__(
        self,
        column: Column,
        kernel: Kernel,
        scale_per_rank: float,
        zero_ranks: tuple[float, float],
        rows_set_scales: bool,
        precision: Precision,
    ) -> None:
        self._kernel = kernel
        self._weight = column.total_weight
        self._scale_per_rank = scale_per_rank
        self._zero_ranks = zero_ranks
        self._rows_set_scales = rows_set_scales
        self._reach = kernel.reach(precision.negligible)

        def side(outwards: int) -> Side:
            zero_rank = zero_ranks[outwards > 0]
            return self._side(self._condense(column, zero_rank, precision), zero_rank, outwards)

        is_large = len(column.values) > 2**17
        self._sides = in_threads(side, (-1, 1)) if is_large else [side(-1), side(1)]

    def __len__(self) -> int:
        return len(self._sides[0].points)

    def at(
        self, anchors: Floats, offsets: Floats, ranks: Floats | None, follows_tails: bool
    ) -> tuple[Floats, Floats]:
        """The sums at queries with those `ranks`, and the logs of the units that they are in.

        Unless it `follows_tails`, every unit is 1, and a negligible sum may be 0.
        """
        out = np.empty(len(anchors)), np.empty(len(anchors))
        rates = [
            np.ones(len(anchors)) if ranks is None else self._rates(ranks, zero)
            for zero in self._zero_ranks
        ]
        counts = tuple(counts_up_to(side.points, anchors, offsets) for side in self._sides)
        settings = self._kernel.code, self._reach, follows_tails and not self._kernel.is_compact
        two_piece_sums(*self._sides, *settings, (anchors, offsets, *rates), counts, *out)
        return out

    def _rates(self, ranks: Floats, zero_rank: float) -> Floats:
        return 1 / self._scale_per_rank / np.abs(ranks - zero_rank)

    def _condense(self, column: Column, zero_rank: float, precision: Precision) -> Floats:
        if precision.cells_per_scale == math.inf:
            rows = np.arange(len(column.values))
            return np.array(
                [column.values, column.weights, column.ranks(), column.weight_below(rows)]
            )
        edges = column.cell_edges(
            partial(
                cut_by_rank,
                column.values,
                column.stored_ranks,
                zero_rank,
                self._scale_per_rank,
                precision.cells_per_scale,
                precision.rank_change if self._rows_set_scales else math.inf,
                precision.heavy,
            )
        )
        return column.condensed(edges[-1] - edges[::-1] if zero_rank else edges)

    def _side(self, points: Floats, zero_rank: float, outwards: int) -> Side:
        values, weights, ranks, below = points
        covered = self._reach if self._rows_set_scales else 0.0
        rates = self._rates(ranks, zero_rank) if self._rows_set_scales else np.ones(len(ranks))
        side = Side(
            padded(values, -math.inf, math.inf),
            padded(weights, 0.0, 0.0),
            padded(rates, 1.0, 1.0),
            padded(below, 0.0, self._weight),
            padded(covered / rates, 0.0, 0.0),
            covered,
            float(1 / rates.min()),
            outwards,
        )
        fill_margins(side)
        return side
