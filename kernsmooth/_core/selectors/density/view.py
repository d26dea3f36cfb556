"""One feature's rows as a selector sees them: binned once, finely, if they are many."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from kernsmooth._core.selectors.density.pairs import Pairs, ceilings_in, lags_on_a_line
from kernsmooth._core.selectors.problem import Problem, Selection
from kernsmooth._core.selectors.rounding import LEAST_STEPS

MOST_UNBINNED_ROWS = 2**15
_BINS_PER_START = 4
_LEAST_BINS, _ENOUGH_BINS = 2, 6  # in a bandwidth
_REFINEMENT = 16
_DEEPEST = 1e-9  # of the start, for a density that is infinite at a point


@dataclass(frozen=True)
class View:
    source: Problem
    start: float  # where searches begin
    step: float  # of the rounding, or 0
    least: float = 0.0  # a further limit on the bandwidth

    @cached_property
    def problem(self) -> Problem:
        if not self.source.n_nodes and len(self.source.sample.points) > MOST_UNBINNED_ROWS:
            return self.source.binned(np.array([self.start / _BINS_PER_START]))
        return self.source

    @cached_property
    def pairs(self) -> Pairs:
        n, ceiling = self.source.sample.totals.n_effective, ceilings_in(self.source.domain).item()
        if ceiling == math.inf:  # no criterion asks for more, unless one row has all the weight
            ceiling = 2 * float(np.ptp(self.problem.sample.points))
        resolution = max(LEAST_STEPS * self.step, _LEAST_BINS * self._bin_width)
        floor = min(max(resolution, self.least, _DEEPEST * self.start), ceiling)
        lags = lags_on_a_line(self.problem, self.start)
        return Pairs(lags, 1, n, 1 / n, self.start, floor, ceiling)

    def selection(self, select: Callable[["View"], Selection]) -> Selection:
        """Select, and bin again if the bandwidth turns out to need it and the rows are at hand."""
        found = select(self)
        if self.problem is self.source or found.bandwidth > _ENOUGH_BINS * self._bin_width:
            return found
        least = max(self.least, _DEEPEST * self.start)
        return replace(self, start=self.start / _REFINEMENT, least=least).selection(select)

    @property
    def _bin_width(self) -> float:
        return self.problem.bin_widths.item()
