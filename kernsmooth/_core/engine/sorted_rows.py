"""Direct Gaussian sums over a few rows of one feature, where walking a tree would take longer."""

import math

import numpy as np

from kernsmooth._core.engine.layers import WEIGHT
from kernsmooth._core.engine.moments import Moments, Sums, recipe_of
from kernsmooth._core.engine.summary import Summary
from kernsmooth._loops.jit import Floats, aligned_zeros, frozen
from kernsmooth._loops.sorted_rows import sum_windows

_MOST_ROWS = 2048  # their terms then stay in the first caches


class SortedRows:
    """Takes the place of a `Tree` over the kept rows of an ordered summary."""

    def __init__(self, summary: Summary, n_rows: int) -> None:
        self._rows = summary.points[:, 0], summary.values, n_rows
        self._log_weight = math.log(summary.totals.weight)

    @classmethod
    def of(cls, summary: Summary) -> "SortedRows | None":
        """None unless the rows are few, of one feature, and all have weight bar the padding."""
        if summary.n_features > 1 or len(summary.points) > _MOST_ROWS:
            return None
        weights = summary.values[WEIGHT]
        n_rows = int(np.count_nonzero(weights))
        return None if np.count_nonzero(weights[n_rows:]) else cls(summary, n_rows)

    def sums(self, queries: Floats, scale: float, moments: Moments, tolerance: float) -> Sums:
        """The moments for the bandwidth 1 / `scale`, but for `tolerance` of the first one."""
        (recipe, wanted), count = recipe_of(moments), len(queries)
        values, shifts = np.empty((len(recipe), count)), np.empty(count)
        scratch = aligned_zeros(((len(recipe) + 2) * len(self._rows[0]),))
        given = frozen(np.ascontiguousarray(queries[:, 0])), scale, recipe
        log_bound = self._log_weight - math.log(tolerance)
        sum_windows(*self._rows, *given, log_bound, shifts, values, scratch)
        values = values if len(wanted) == 1 else values[wanted]
        return Sums(moments, values, shifts, np.zeros((1, count)))
