"""Choosing a rung of a ladder of bandwidths for each place, from the finest rung upwards.

Each rung takes over from those below to the extent that its penalised loss nearby is no greater
than theirs. Cross-validating the sum over a window, and not a single fit, keeps the choice steady.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import special

from kernsmooth._core.engine.moments import Moment
from kernsmooth._core.kernels import GAUSSIAN
from kernsmooth._core.ladder import rung_bandwidths
from kernsmooth._core.regression.cells import summed
from kernsmooth._core.regression.trials import Trial, Trials
from kernsmooth._core.regression.windows import in_windows, reach_of
from kernsmooth._loops.jit import Floats

# Set by benchmarks/regression_adaptive.py.
_PRICE = 3.0  # of a degree of freedom; Mallows' is 2
_WINDOW = 1.1  # over which losses are summed, in the rung's bandwidths
_HEAD_START = 2.0  # of the wider rung, in units of deviance
_SOFTNESS = 1.5  # the gain that multiplies its odds by e
_HOPELESS = -30.0  # a gain: if a rung has no more anywhere, wider ones will do no better
_NARROWING = 0.82  # each rung is judged a little wider, to undo part of that leaning

RUNG_RATIO = 2**0.5
_RUNGS_BELOW = (3, 1, 1)  # the best fixed line's bandwidth, for one, two and three features
_LEAST_BINS = (3.0, 2.0, 1.6)  # to the lowest rung's bandwidth; fewer than the promise asks for
_MOST_RUNGS = 40


class Rung(NamedTuple):
    bandwidth: Floats
    degree: int


def finest_bandwidth(fixed: Floats, bin_widths: Floats) -> Floats:
    """The lowest rung's, given the best fixed one for a local line and the bins of a summary."""
    index = len(fixed) - 1
    least = _LEAST_BINS[index] * (bin_widths / fixed).max()
    return fixed * max(_NARROWING / RUNG_RATIO ** _RUNGS_BELOW[index], least)


def ladder_for(trials: Trials, degree: int) -> list[Rung]:
    """Up to about the data's range, and then one line for all, which no curve could match."""
    widest = np.maximum(trials.widest(0.5), trials.finest)
    bandwidths = rung_bandwidths(trials.finest, widest, RUNG_RATIO)[:_MOST_RUNGS]
    flat = np.maximum(trials.widest(2.0), trials.finest)
    rungs = [Rung(bandwidth, degree) for bandwidth in np.minimum(bandwidths, flat)]
    return [*rungs, Rung(np.minimum(4 * bandwidths[-1], flat), min(degree, 1))]


def chosen_places(trials: Trials, rungs: list[Rung]) -> Floats:
    """For each of the trials' cells, a place on the ladder, which can lie between two rungs."""

    @cache
    def trial_at(place: int) -> Trial:
        return trials.fit(rungs[place].bandwidth / _NARROWING, rungs[place].degree)

    close = trial_at(min(_RUNGS_BELOW[len(trials.finest) - 1], len(rungs) - 2))
    points, dispersions = trials.cells.points, trials.local_dispersions(close)
    price = _PRICE * dispersions

    def cost(fit: Floats) -> Floats:
        return (trials.loss(fit[0]) + price * trials.dof(*fit)) / dispersions

    blend, places = trial_at(0).at(points, trial_at(0).grid.parents), np.zeros(len(points))
    for place in range(1, len(rungs)):
        trial = trial_at(place)
        fit = trial.at(points, trial.grid.parents)
        gains = _summed_nearby(cost(blend) - cost(fit), trial, trials)
        if gains.max() < _HOPELESS:
            break
        shares = special.expit((gains + _HEAD_START) / _SOFTNESS)
        blend += shares * (fit - blend)
        places += shares * (place - places)
    return places


def _summed_nearby(gains: Floats, trial: Trial, trials: Trials) -> Floats:
    """Summed at the trial's centres, and carried to the fine cells along the sum's slopes."""
    (centres, parents), window = trial.grid, _WINDOW * trial.bandwidth
    periods, n_features = trials.observations.periods, len(window)
    pooled = summed(gains[None], parents)
    reach = reach_of(centres.points, pooled, GAUSSIAN, window, periods, 1e-3)
    moments = tuple(Moment(tuple(row)) for row in np.eye(n_features + 1, dtype=int)[:, 1:].tolist())
    sums = in_windows(reach, centres.points, lambda windows: windows.sums(moments))[:, parents]
    offsets = (trials.cells.points - centres.points[parents]) / window
    return sums[0] + np.einsum("aq,qa->q", sums[1:], offsets)
