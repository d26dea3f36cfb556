"""Training rows as the smooths take them. Very many rows of one feature are averaged in batches."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kernsmooth._core.conditional.ranks import Ranks
from kernsmooth._core.sample import Sample, weighted_sample
from kernsmooth._loops.batches import deal
from kernsmooth._loops.jit import Floats, Integers

_MANY_ROWS = 2**16
# Cells of rank, each dealt out into batches of like size, whose means then show the noise.
_CELLS, _BATCHES = 2**10, 2**11


class Rows(NamedTuple):
    """Where there are no batches, each row is one."""

    sample: Sample
    ends: Floats  # of each rounded response's step, (2, n_rows); else the responses, (1, n_rows)
    batches: Sample  # at the mean of their rows
    ranks: Floats  # of the batches
    owners: Integers | None = None  # each row's batch

    @classmethod
    def of(cls, sample: Sample, ends: Floats, ranks: Ranks) -> "Rows":
        places = ranks.at(sample.points)
        if len(places) <= _MANY_ROWS or sample.n_features > 1 or sample.weights is not None:
            return cls(sample, ends, sample, places)
        owners = _dealt(places[:, 0])
        sizes, origin = np.bincount(owners).astype(float), sample.points[0, 0]
        points = origin + (np.bincount(owners, sample.points[:, 0] - origin) / sizes)[:, None]
        batches = weighted_sample(points, sizes, weighting="relative")
        return cls(sample, ends, batches, ranks.at(points), owners)

    def at_points(self, values: Floats) -> Sample:
        """The batches, with the means of their rows' values as responses."""
        return replace(self.batches, responses=self._means(values))

    def at_ranks(self, values: Floats, plus: Floats | float = 0.0) -> Sample:
        return replace(self.batches, points=self.ranks, responses=self._means(values) + plus)

    def spread(self, values: Floats) -> Floats:
        """Each batch's value, for each of its rows."""
        return values if self.owners is None else values.take(self.owners)

    def _means(self, values: Floats) -> Floats:
        if self.owners is None or self.batches.weights is None:
            return values
        return np.bincount(self.owners, values) / self.batches.weights


def _dealt(ranks: Floats) -> Integers:
    cells = (ranks * (_CELLS / (ranks.max() or 1.0))).astype(np.int64)
    counts = np.bincount(cells)
    n_batches = np.maximum((counts * (_BATCHES / len(ranks))).round(), counts > 0)
    firsts = np.append(0, np.cumsum(n_batches)).astype(np.int64)
    deal(cells, firsts, firsts.copy())
    return cells
