"""Local likelihood (Tibshirani and Hastie, 1987), by Newton's method in each window.

A window without events, or with separated classes, has no finite maximum. So a weak prior moves
each response a little towards the window's mean, and that mean towards a global fit.
"""

from typing import NamedTuple

import numpy as np

from kernsmooth._core.engine.moments import Moment, Moments, Sums
from kernsmooth._core.kernels import KERNELS
from kernsmooth._core.regression.cells import Cells
from kernsmooth._core.regression.families import BINOMIAL, NORMAL, Family
from kernsmooth._core.regression.polynomial import LocalFit, Terms, terms_of
from kernsmooth._core.regression.windows import Windows, reach_of
from kernsmooth._loops.jit import Floats
from kernsmooth._loops.windows import CUMULANT

EXPECTED = 4  # a fifth channel of the cells: w times the mean that the global fit gives
_PRIOR_EVENTS = 0.5  # as in Jeffreys' prior
_MOST_LENT_EVENTS = 0.1  # to a window's count, which is biased by as much
_MOST_STEPS = 60
_LONGEST_STEP = 3.0  # in the linear predictor, as a root mean square over the window


class LocalPolynomials(NamedTuple):
    """The linear predictor around each query, in bandwidths."""

    coefficients: Floats  # (n_terms, n_queries)
    leverages: Floats  # the weight in the fit of a row at the query, over its variance
    events: Floats  # that the window is worth; without any, the prior decides the fit
    plain: LocalFit  # by least squares, which tells how far each query lies from its rows


def local_polynomials(
    windows: Windows, terms: Terms, family: Family, tolerance: float
) -> LocalPolynomials:
    """Newton's method ends with a step below `tolerance` standard errors."""
    constant = terms.moments[0].powers
    moments = terms.moments + (() if family is NORMAL else (Moment(constant, EXPECTED),))
    sums = windows.sums(moments)
    plain = least_squares(sums[: len(terms.moments)], terms)
    if family is NORMAL:
        return LocalPolynomials(
            plain.solution(), plain.leverage(), np.full(sums.shape[1], np.inf), plain
        )
    mean, events, targets = _with_prior(sums[terms.gram[0]], sums[terms.cross], sums[-1], family)
    # At a constant predictor, Newton's sums are multiples of the plain ones.
    start, design = np.zeros_like(targets), sums[: len(terms.design_moments)]
    start[0] = level = family.predictor(mean)
    cumulants = family.cumulant(level) * sums[0]
    at_start = np.vstack([family.variance(level) * design, mean * sums[terms.gram[0]], cumulants])
    maximum = _maximum(windows, terms, family.link, targets, start, at_start, tolerance)
    return LocalPolynomials(*maximum, events, plain)


def with_global_fit(cells: Cells, family: Family, periods: Floats) -> Cells:
    """With the fifth channel: from one linear predictor for all, along the features that end."""
    n_rows, n_features = cells.weights.sum(), len(periods)
    mean = (cells.totals.sum() + _PRIOR_EVENTS) / (n_rows + 1)
    channels = np.vstack([cells.channels[:EXPECTED], mean * cells.weights])
    offsets = (cells.points - cells.points[cells.weights.argmax()]) * (periods == 0)
    offsets /= np.maximum(np.abs(offsets).max(axis=0), 1e-300)
    reach = reach_of(offsets, channels, KERNELS["tophat"], np.full(n_features, n_features + 1.0))
    windows, terms = Windows(reach, np.zeros((1, n_features))), terms_of(n_features, 1)
    level, *slopes = local_polynomials(windows, terms, family, 1e-4).coefficients[:, 0]
    rise = np.einsum("na,a->n", offsets, slopes * reach.scales)
    least = _PRIOR_EVENTS / (n_rows + 1)
    means = family.mean(level + rise).clip(least, family.largest_response - least)
    channels[EXPECTED] = cells.weights * means
    return Cells(cells.points, channels)


def least_squares(sums: Floats, terms: Terms) -> LocalFit:
    """The fit from the sums of `terms.moments`."""
    count = sums.shape[1]
    nothing = np.empty((0, count))
    exact = Sums(terms.moments, sums, np.zeros(count), nothing)
    return LocalFit(exact, terms, np.empty(0), nothing, in_full=True)


def _with_prior(
    of_weight: Floats, of_response: Floats, expected: Floats, family: Family
) -> tuple[Floats, Floats, Floats]:
    """The window's mean, its events, and the terms' sums over the responses once moved."""
    rows, guess = of_weight[0], expected / of_weight[0]
    if family is BINOMIAL:
        mean = np.minimum((of_response[0] + guess) / (rows + 1), 1 - 1e-11)
        events = rows * mean * (1 - mean)
    else:  # a whole row of the global fit could outweigh a window of small counts
        events = np.maximum(of_response[0], 0.0) + np.minimum(guess, _MOST_LENT_EVENTS)
        mean = events / rows
    kept = events / (events + _PRIOR_EVENTS)
    return mean, events, mean * of_weight + kept * (of_response - of_response[0] / rows * of_weight)


def _maximum(
    windows: Windows,
    terms: Terms,
    link: int,
    targets: Floats,
    best: Floats,
    sums: Floats,
    tolerance: float,
) -> tuple[Floats, Floats]:
    """The coefficients and leverages, from a start and its sums. A step that falls is halved."""
    moments: Moments = (*terms.moments, Moment(terms.moments[0].powers, CUMULANT))
    count = best.shape[1]
    steps, heights, leverages = np.zeros_like(best), np.full(count, -np.inf), np.empty(count)
    active, tried = np.arange(count), best.copy()
    for _ in range(_MOST_STEPS):
        height = np.einsum("tq,tq->q", tried, targets[:, active]) - sums[-1]
        has_risen = height >= heights[active] - 1e-9 * (np.abs(height) + sums[-1])
        steps[:, active[~has_risen]] /= 2
        risen, sums = active[has_risen], sums[:-1, has_risen]
        best[:, risen], heights[risen] = tried[:, has_risen], height[has_risen]
        sums[terms.cross] = targets[:, risen] - sums[terms.cross]
        fit = least_squares(sums, terms)
        step, leverages[risen] = fit.solution(), fit.leverage()
        squared = np.abs(np.einsum("tq,tq->q", step, sums[terms.cross]))  # in standard errors
        steps[:, risen] = step / np.maximum(np.sqrt(squared / sums[0]) / _LONGEST_STEP, 1.0)
        is_done = np.zeros(len(active), bool)
        is_done[has_risen] = squared < tolerance**2 * sums[0].clip(0.01, 1.0)
        best[:, active[is_done]] += steps[:, active[is_done]]
        if is_done.all():
            break
        if is_done.any():
            active, windows = active[~is_done], windows.take(np.flatnonzero(~is_done))
        tried = best[:, active] + steps[:, active]
        sums = windows.sums(moments, link, tried)
    return best, leverages
