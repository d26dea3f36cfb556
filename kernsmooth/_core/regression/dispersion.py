"""How noisy the responses are: their variance, over the one that their family gives them."""

from typing import NamedTuple

import numpy as np

from kernsmooth._core.regression.cells import Cells
from kernsmooth._core.regression.families import NORMAL, Family
from kernsmooth._core.regression.observations import Observations
from kernsmooth._loops.jit import Floats

_NOMINAL_ROWS = 4.0  # the family's own variance counts for this many rows
_BORROWED_ROWS = 30.0  # and a wider estimate for this many in a local one: it is then within 25%
_ROUNDING = 1e-13  # of the responses' mean square
_NOTHING = 1e-12  # rows


class Dispersion(NamedTuple):
    """For a unit of weight."""

    overall: float
    row_weight: float  # of one response

    def pearson(self, sums: Floats) -> Floats:
        """Pearson's estimate, from rows that start as those of `residual_sums`."""
        return self.row_weight * np.maximum(sums[0], 0.0) / np.maximum(sums[1], _NOTHING)

    def local(self, sums: Floats, wider: Floats | float) -> Floats:
        """The same, helped by a wider one. The third row has the weights."""
        n_rows = np.minimum(sums[1], sums[2]) / self.row_weight  # or events, if those are rare
        return (n_rows * self.pearson(sums) + _BORROWED_ROWS * wider) / (n_rows + _BORROWED_ROWS)


def residual_sums(cells: Cells, family: Family, predictors: Floats, leverages: Floats) -> Floats:
    """Rows: each cell's squared errors, and what the family expects of them, given the fit."""
    variances = family.variance(predictors)
    absorbed = np.minimum(leverages * variances * cells.squared_weights / cells.weights, 1.0)
    errors = cells.squared_errors(family.mean(predictors))
    return np.array([errors, cells.weights * variances * (1 - absorbed) ** 2])


def dispersion_of(observations: Observations, sums: Floats) -> Dispersion:
    """From `residual_sums`."""
    cells, row_weight = observations.cells, observations.n_trials
    (errors, variances), weight = sums.sum(axis=1), cells.weights.sum()
    if observations.family is NORMAL:
        floor = _ROUNDING * cells.squared_errors(np.zeros(1)).sum() / weight + 1e-280
        return Dispersion(errors / max(variances, 1.0) + floor, row_weight)
    n_rows = min(variances, weight) / row_weight
    estimate = row_weight * errors / max(variances, _NOTHING)
    overall = (n_rows * estimate + _NOMINAL_ROWS) / (n_rows + _NOMINAL_ROWS)
    # A close fit to rare events absorbs them, so that they seem to vary less than they can.
    return Dispersion(max(overall, float(observations.are_whole)), row_weight)
