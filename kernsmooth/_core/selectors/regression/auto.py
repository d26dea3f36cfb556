"""The default bandwidth: cross-validation for a smaller sample, carried over to the real one.

Cross-validation is noisy because its score is flat. Charging several times the usual price for each
degree of freedom finds the bandwidth for a fraction of the rows, where the squared bias stands well
above the noise. Theory then says how much narrower it should be for all of them, as in Marron's
partitioned cross-validation. The price follows the local noise.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import optimize

from kernsmooth._core.selectors.regression.cells import Cells, cells_for
from kernsmooth._core.selectors.regression.smoother import Smoother, Trial
from kernsmooth._core.selectors.regression.table import Table
from kernsmooth._core.selectors.search import maximise
from kernsmooth._loops.jit import Floats

# The constants here and in `cells.py` are set by `benchmarks/regression_selection.py`.
_MOST_ROUNDS = 6  # of cutting new cells; most searches need one
_MOST_TRIALS = 30  # in one descent
# Levels stay apart unless pooling them gains this share of the price of the degrees of freedom:
# a useless flag gains nothing, and eight that only shift the curve gain far more.
_LEVELS_MARGIN = 0.25
_BIAS_POWERS = (3.3, 3.7, 6.5, 6.5)  # of the bandwidth in the squared bias: edges lower 4 and 8


class Optimum(NamedTuple):
    cells: Cells
    bandwidth: Floats  # Gaussian, at which the criterion is least on these cells
    shrinkage: Floats  # the factors that make it right for the whole table at the usual price
    n_active: float  # about how many features are not smoothed away


def optimum(table: Table, surcharge: float, detail: float = 1.0) -> Optimum:
    """Search on cells that suit a first guess, and again for as long as the answer outruns them."""
    bandwidth = _first_guess(table)
    for _ in range(_MOST_ROUNDS):
        cells = cells_for(table, bandwidth)
        found = _optimum_on(cells, table, bandwidth, surcharge)
        is_coarse = (found.bandwidth < 1.3 * cells.floors) & (cells.floors > table.floors)
        is_fine = (found.bandwidth >= cells.ceilings) & (cells.ceilings < table.ceilings)
        has_moved = np.abs(np.log(found.bandwidth * found.shrinkage / bandwidth)).max() > 0.7
        if not (has_moved if cells.is_cramped else is_coarse.any() or is_fine.any()):
            break
        bandwidth = found.bandwidth * (found.shrinkage if cells.is_cramped else 1.0)
    if detail == 1:
        return found
    bandwidth = found.bandwidth * found.shrinkage
    return _optimum_on(cells_for(table, bandwidth, detail), table, bandwidth, surcharge)


def _penalty(dof: float, n_rows: float) -> tuple[float, float]:
    """What GCV adds to the log error, and its derivative. Near its pole it goes on as a line."""
    room = n_rows - dof - 2  # as in AICc, so that interpolation never pays
    least = max(room, 0.1)
    return -2 * math.log(least / n_rows) + 2 * (least - room) / least, 2 / least


def _optimum_on(cells: Cells, table: Table, start: Floats, surcharge: float) -> Optimum:
    smoother, n_rows = Smoother(cells.rows, table.periods, table.degree), cells.rows.weights.sum()
    trials: dict[bytes, Trial] = {}

    def trial_at(bandwidth: Floats) -> Trial:
        if (key := bandwidth.tobytes()) not in trials:
            trials[key] = smoother.at(bandwidth, with_slopes=True)
        return trials[key]

    start = start.clip(cells.floors, cells.ceilings)
    while (pilot := trial_at(start)).dof > n_rows / 4 and (start < cells.ceilings).any():
        start = np.minimum((1.2 + start) * start, cells.ceilings)  # the widest give way first
    charges = cells.rows.squares * _relative_noise(pilot, table)

    def parts(trial: Trial) -> tuple[float, float, float]:
        dof = (charges * trial.leverages).sum()
        return trial.errors.sum() + table.rounding_noise, *_penalty(dof, n_rows)

    def criterion(bandwidth: Floats) -> float:
        error, penalty, _ = parts(trial_at(bandwidth))
        return math.log(error) + surcharge * penalty

    def slopes(bandwidth: Floats) -> tuple[Floats, Floats]:
        """Of the log error, and of the penalty."""
        trial = trial_at(bandwidth)
        error, _, price = parts(trial)
        return trial.error_slopes() / error, price * trial.trace_slopes(charges)

    if table.n_features == 1:
        best = maximise(lambda h: -criterion(h), start, cells.floors, cells.ceilings, 2).bandwidth
    else:
        price = surcharge * parts(pilot)[2]
        descend = partial(
            _descent,
            lambda h: (criterion(h), np.dot([1, surcharge], slopes(h))),
            4 * price * (pilot.dof + 1),
            cells.floors,
        )
        best = descend(cells.ceilings, start)
        if table.has_levels.any():
            ceilings = np.where(table.has_levels, cells.floors, cells.ceilings)
            apart = descend(ceilings, np.minimum(best, ceilings))
            margin = price * _LEVELS_MARGIN * trial_at(best).dof
            best = apart if criterion(apart) < criterion(best) + margin else best
    of_error, of_penalty = slopes(best)
    # At a floor, the error may still fall faster than the penalty rises.
    is_held = cells.is_cramped & (best < 1.001 * cells.floors) & (cells.floors > table.floors)
    prices = np.where(is_held, of_error / np.maximum(-of_penalty, 1e-300), 0.0).clip(surcharge)
    powers = (-trial_at(best).trace_slopes(cells.rows.squares) / trial_at(best).dof).clip(0, 1)
    powers *= best < 0.999 * table.ceilings
    shrinkage = _shrinkage(prices, cells.share, powers, _BIAS_POWERS[table.degree])
    return Optimum(cells, best, np.maximum(shrinkage, table.floors / best), powers.sum())


def _relative_noise(pilot: Trial, table: Table) -> Floats:
    """Each row's variance over the mean one. A row that fits itself borrows the mean."""
    rows = pilot.rows
    absorbed = np.minimum(pilot.leverages * rows.own_weights, 1.0)
    errors = pilot.errors / rows.weights + table.rounding_noise / rows.weights.sum()
    mean = (errors * rows.weights).sum() / ((1.001 - absorbed) * rows.weights).sum()
    noise = (errors / mean + 0.1 * absorbed) / (1 - 0.9 * absorbed)
    return noise / np.average(noise, weights=rows.weights)


def _descent(
    objective: Callable[[Floats], tuple[float, Floats]],
    curvature: float,
    floors: Floats,
    ceilings: Floats,
    start: Floats,
) -> Floats:
    """Minimise a function, given its derivatives and rough curvature in the log bandwidths.

    The steps are in log(1 + 2 / h), which does not flatten out as a feature is smoothed away.
    """
    origin = np.log1p(2 / start)

    def bandwidth_at(place: Floats) -> Floats:
        return start if (place == origin).all() else 2 / np.expm1(place)

    def scaled(place: Floats) -> tuple[float, Floats]:
        bandwidth = bandwidth_at(place)
        value, slopes = objective(bandwidth)
        return (value - first) / curvature, -slopes * (1 + bandwidth / 2) / curvature

    first, _ = objective(start)
    bounds = np.log1p(2 / np.column_stack([ceilings, floors]))
    options = {"maxfun": _MOST_TRIALS, "maxls": 5, "gtol": 1e-3, "ftol": 1e-6}
    found = optimize.minimize(scaled, origin, (), "L-BFGS-B", True, bounds=bounds, options=options)
    return bandwidth_at(found.x)


def _shrinkage(prices: Floats, share: float, powers: Floats, bias_power: float) -> Floats:
    """From the best bandwidths at these prices, on a share of the rows, to the best ones overall.

    The variance goes as the product of h ** -powers, and each feature adds its own squared bias.
    """
    # The usual penalty is twice the trace of the smoother, and the variance this much of it.
    variance_share = 2 ** (-1 - powers.sum() / 2)
    log_excess = np.log((1 + (prices - 1) / variance_share) / share)
    # A feature that is nearly smoothed away has no bias to trade.
    activity = np.minimum(powers / 0.3, 1.0)
    effects = powers * activity
    variance_growth = effects @ log_excess / (bias_power + effects.sum())
    return np.exp(activity * np.minimum(variance_growth - log_excess, 0.0) / bias_power)


def _first_guess(table: Table) -> Floats:
    """Narrow along any feature that shows detail on its own, and moderate along the rest."""
    n_features, n_rows = table.n_features, table.rows.weights.sum()
    widths = np.array([_regressogram_width(table.marginal(j)) for j in range(n_features)])
    widths *= np.maximum(0.5 * (n_rows * widths) ** 0.2, 1.0)  # a line stays good over more steps
    moderate = 1.5 * n_rows ** (-1 / (4 + n_features))
    moderate = max(moderate, 0.5 * math.sqrt(max(n_features - 3, 0)))
    widest = 0.5 if n_features == 1 else moderate
    guess = np.minimum(widths, widest) * (2.0 if table.degree > 1 else 1.0)
    return guess.clip(table.floors, table.ceilings)


def _regressogram_width(table: Table) -> float:
    """The best width for a step function of the one feature: a quick look at every scale."""
    rows = table.rows.take(np.argsort(table.rows.points[:, 0]))
    jumps = np.diff(rows.means) ** 2 / (1 / rows.weights[1:] + 1 / rows.weights[:-1])
    noise = rows.scatter + np.append(jumps, 0.0) / 2 + np.append(0.0, jumps) / 2
    terms = np.array([rows.weights, rows.weights * rows.means, noise * rows.own_weights])
    widths = 2.0 ** np.arange(2, math.log2(max(table.floors[0], 2**-18)) - 1, -1)
    places, costs = rows.points[:, 0], []
    for width in widths[::-1]:
        cells = np.floor(places / width)
        firsts = np.flatnonzero(np.append(True, cells[1:] != cells[:-1]))
        places, terms = places[firsts], np.add.reduceat(terms, firsts, axis=1)
        costs.append(((4 * terms[2] - terms[1] ** 2) / terms[0]).sum())
    return widths[np.argmin(costs[::-1])]
