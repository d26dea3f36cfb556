"""The rows as finely as they are known, prepared once for any number of fits."""

from typing import NamedTuple

import numpy as np

from kernsmooth._core.description.evidence import Evidence
from kernsmooth._core.description.noise import Noise
from kernsmooth._core.regression import losses
from kernsmooth._core.regression.cells import Cells, quantiles_of
from kernsmooth._core.regression.families import NORMAL, Family
from kernsmooth._core.regression.newton import with_global_fit
from kernsmooth._loops.jit import Floats


class Observations(NamedTuple):
    cells: Cells
    family: Family
    periods: Floats
    landmarks: Floats  # (n_features, 3): the least value, the median and the greatest
    bulk: Floats  # the range of all but the outer 1% each way
    n_rows: int
    are_whole: bool  # a likelihood's responses
    n_trials: float  # that a typical response is the mean of
    own_weight: float  # one independent row, in the weights that the estimator was given

    @classmethod
    def of(cls, evidence: Evidence, noise: Noise, family: Family) -> "Observations":
        totals, n_trials = evidence.sample.totals, 1.0
        noise = noise.as_repeats or noise
        # A count repeats a whole response, but a share or a rate is the mean of that many trials.
        are_whole = family is not NORMAL and losses.are_whole(evidence.subsample.rows.responses)
        if family is not NORMAL and not are_whole:
            n_trials = max(totals.n_effective / totals.n_rows, 1.0)
            noise = Noise(totals) if n_trials > 1 else noise
        cells, periods = _cells(evidence, noise, family is NORMAL), evidence.domain.periods
        own_weight = totals.weight / noise.n_independent
        if family is not NORMAL and not are_whole:
            more = max(_least_trials(cells, family, n_trials) / n_trials, 1.0)
            cells = cells._replace(channels=more * cells.channels)
            n_trials, own_weight = more * n_trials, own_weight / more
        if family is not NORMAL:
            cells = with_global_fit(cells, family, periods)
        levels = [0.0, 0.01, 0.5, 0.99, 1.0]
        marks = np.array([quantiles_of(x, cells.weights, levels) for x in cells.points.T])
        sizes = totals.n_rows, are_whole, n_trials, own_weight
        return cls(cells, family, periods, marks[:, ::2], marks[:, 3] - marks[:, 1], *sizes)

    def corner(self, widths: Floats) -> Floats:
        """Of a grid: near the median, but off the round values at which ties would lie on edges."""
        return self.landmarks[:, 1] - widths / np.pi

    def within(self, margins: Floats, points: Floats) -> Floats:
        """The points, brought to within these distances of the rows."""
        return points.clip(self.landmarks[:, 0] - margins, self.landmarks[:, 2] + margins)

    def trace(self, cells: Cells, leverages: Floats) -> float:
        """Of the smoother matrix, from the leverages of rows of unit weight in some cells."""
        return self.own_weight * float(np.einsum("n,n", cells.weights, leverages))


def _least_trials(cells: Cells, family: Family, row_weight: float) -> float:
    """Shares or rates that vary this little must each be the mean of at least so many trials.

    Without it, the prior's half an event would outweigh all the rows of a rate in small units.
    """
    weight = cells.weights.sum()
    mean = cells.totals.sum() / weight
    of_one_trial = family.variance(family.predictor(mean))
    # One more row, about as far off as the mean is from its bound, in case a few happen to agree.
    scatter = cells.squared_errors(mean).sum() + row_weight * of_one_trial**2
    return float(weight * of_one_trial / scatter)


def _cells(evidence: Evidence, noise: Noise, is_centred: bool) -> Cells:
    """Centred responses keep their digits in squares, however far from 0 they lie."""
    sample, own_weight = evidence.sample, noise.totals.own_weight * noise.design_effect
    assert sample.responses is not None
    given = np.ones(len(sample.points)) if sample.weights is None else sample.weights
    weights = squares = given / own_weight
    if not noise.totals.are_counts:
        squares = given**2 if evidence.squared_weights is None else evidence.squared_weights
        squares = squares * noise.design_effect / own_weight**2
    responses = sample.responses - is_centred * np.average(sample.responses, weights=weights)
    scatter = 0.0 if evidence.scatter is None else evidence.scatter / own_weight
    channels = [weights, weights * responses, weights * responses**2 + scatter, squares]
    return Cells(sample.points, np.array(channels))
