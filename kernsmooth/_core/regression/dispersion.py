"""How noisy the responses are: their variance, over the one that their family gives them."""

from typing import NamedTuple

import numpy as np

from kernsmooth._core.regression.cells import Cells
from kernsmooth._core.regression.families import NORMAL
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
        """Pearson's estimate, from the rows of `residual_sums`."""
        return self.row_weight * np.maximum(sums[0], 0.0) / np.maximum(sums[1], _NOTHING)

    def local(self, sums: Floats, wider: Floats | float) -> Floats:
        """The same, helped by a wider one."""
        n_rows = _n_telling(sums, self.row_weight)
        return (n_rows * self.pearson(sums) + _BORROWED_ROWS * wider) / (n_rows + _BORROWED_ROWS)


def residual_sums(
    cells: Cells, observations: Observations, predictors: Floats, leverages: Floats
) -> Floats:
    """Rows: each cell's squared errors, what the family expects, and the weight left unfitted."""
    family, n_trials = observations.family, cells.weights.clip(1.0, observations.n_trials)
    variances, own_weights = (
        family.variance(predictors),
        n_trials * cells.squared_weights / cells.weights,
    )
    absorbed = np.minimum(leverages * variances * own_weights, 1.0)
    errors = cells.squared_errors(family.mean(predictors))
    left = cells.weights * (1 - absorbed) ** 2
    return np.array([errors, variances * left, left])


def _n_telling(sums: Floats, row_weight: float) -> Floats:
    """How many responses tell of the noise; or events, if those are fewer."""
    return np.minimum(sums[1], sums[2] / row_weight)


def dispersion_of(observations: Observations, sums: Floats) -> Dispersion:
    """From `residual_sums`."""
    cells, row_weight = observations.cells, observations.n_trials
    sums, weight = sums.sum(axis=1), cells.weights.sum()
    errors, variances, _ = sums
    if observations.family is NORMAL:
        floor = _ROUNDING * cells.squared_errors(np.zeros(1)).sum() / weight + 1e-280
        return Dispersion(errors / max(variances, 1.0) + floor, row_weight)
    n_rows = float(_n_telling(sums, row_weight))
    estimate = row_weight * errors / max(variances, _NOTHING)
    overall = (n_rows * estimate + _NOMINAL_ROWS) / (n_rows + _NOMINAL_ROWS)
    # A close fit to rare events absorbs them, so that they seem to vary less than they can.
    return Dispersion(max(overall, float(observations.are_whole)), row_weight)
