"""Features as ranks, along which no region is thin: a window widens where rows are few."""

from typing import NamedTuple

import numpy as np

from kernsmooth._core.domain import Domain
from kernsmooth._core.rules import quantiles
from kernsmooth._core.sample import Sample
from kernsmooth._loops.batches import interpolate
from kernsmooth._loops.jit import Floats

_SHARES = (1 - np.cos(np.linspace(0, np.pi, 17))) / 2  # closer together in the tails


class Ranks(NamedTuple):
    """For each feature, some of its values and their mid-ranks; none for a periodic one."""

    knots: list[Floats]

    @classmethod
    def of(cls, rows: Sample, domain: Domain) -> "Ranks":
        knots = []
        for values, period in zip(quantiles(rows, _SHARES).T, domain.periods, strict=True):
            distinct, ties = np.unique(values, return_inverse=True)
            table = np.array([distinct, np.bincount(ties, _SHARES) / np.bincount(ties)])
            knots.append(table[:, :0] if period else table)
        return cls(knots)

    def at(self, points: Floats) -> Floats:
        ranks = np.array(points.T, order="C")
        for column, (knots, heights) in zip(ranks, self.knots, strict=True):
            if len(knots):
                slopes = np.append(np.diff(heights) / np.diff(knots), 0.0)
                interpolate(column, knots, heights, slopes)
        return ranks.T
