"""Selectors that start from the best fixed bandwidth for least squares, and go on from there."""

from dataclasses import replace

import numpy as np

from kernsmooth._core.engine.tiles import MOST_BINNED_FEATURES
from kernsmooth._core.regression.families import Family
from kernsmooth._core.regression.losses import are_whole
from kernsmooth._core.regression.observations import Observations
from kernsmooth._core.regression.trials import Trials
from kernsmooth._core.selectors.problem import Problem, Selection
from kernsmooth._core.selectors.regression.choices import REGRESSION_SELECTORS
from kernsmooth._core.selectors.search import maximise
from kernsmooth._core.subsample import random_rows
from kernsmooth._loops.jit import Floats

_MOST_NARROWING = (4.0, 1.7, 1.2)  # for one, two, and more features
_WIDEST = 2.0  # times the range of the data
_MOST_ROWS = 2**10  # that are scored, of more features than can be pooled
_AKAIKE, _STEADY = 2.0, 3.0  # prices of a degree of freedom; the second is less noisy
_FINEST_STEPS = (0.02, 0.17)  # of the log bandwidth, with one feature and with more, which are dear
_CRITERIA = ("least_squares_cv", "gcv", "aicc")


def ladder_anchor(problem: Problem, family: Family | None = None) -> Selection:
    """For an adaptive bandwidth: the best fixed one for a local line, which places the rungs."""
    found = REGRESSION_SELECTORS["auto"](replace(problem, degree=min(problem.degree or 0, 1)))
    return found if family is None else Selection(_for_trials(found.bandwidth, problem, family))


def by_deviance(family: Family, name: str, problem: Problem) -> Selection:
    """The multiple of the least-squares bandwidth that has the least penalised deviance.

    Cross-validation and its kin all come to the corrected AIC, whose scores are then returned.
    """
    start = REGRESSION_SELECTORS["auto" if name in _CRITERIA else name](problem).bandwidth
    start = _for_trials(start, problem, family)
    if not (varies := start > 0).any():
        return Selection(start)
    margin = problem.only(np.flatnonzero(varies).tolist())
    observations = Observations.of(margin, problem.noise, family)
    ratio = problem.scheme.kernel.canonical_ratio(varies.sum())
    price = _AKAIKE if name in _CRITERIA else _STEADY
    degree = problem.degree or 0
    found, scores = _search(start[varies] / ratio, observations, degree, price)
    bandwidths = np.zeros((len(scores), len(start)))
    bandwidths[:, varies] = found * ratio
    results = {"bandwidth": bandwidths, "score": scores} if name in _CRITERIA else None
    return Selection(bandwidths[scores.argmax()], results)


def _for_trials(start: Floats, problem: Problem, family: Family) -> Floats:
    """The least-squares bandwidth, narrowed to the normal rule's for the events behind the rows.

    Least squares takes the shape of a short table of shares or rates for noise, since it cannot
    know that each is the mean of many trials. The narrowing ends at the rows' spacing.
    """
    if are_whole(problem.subsample.rows.responses) or not (varies := start > 0).any():
        return start
    margin = problem.only(np.flatnonzero(varies).tolist())
    observations = Observations.of(margin, problem.noise, family)
    cells, n_features = observations.cells, varies.sum()
    n_trials = cells.weights.sum()
    n_events = n_trials * family.variance(family.predictor(cells.totals.sum() / n_trials))
    by_events = max(n_events, 1.0) ** (-1 / (n_features + 4)) / 12**0.5
    share = max(by_events, observations.n_rows ** (-1 / n_features))
    widest = share * np.ptp(observations.landmarks, axis=1)
    widest *= problem.scheme.kernel.canonical_ratio(n_features)
    return start * min((widest / start[varies]).max(), 1.0)


def _search(
    start: Floats, observations: Observations, degree: int, price: float
) -> tuple[Floats, Floats]:
    """The Gaussian bandwidths that were tried, and their scores."""
    n_features, cells, share = len(start), observations.cells, 1.0
    if n_features > MOST_BINNED_FEATURES:
        some = cells.take(random_rows(len(cells.points), _MOST_ROWS))
        share = some.weights.sum() / cells.weights.sum()
        observations = observations._replace(cells=some, n_rows=len(some.points))
    narrowing = _MOST_NARROWING[min(n_features, 3) - 1]
    trials = Trials(observations, start / narrowing)
    n_rows, points = trials.cells.weights.sum(), trials.cells.points
    price *= trials.dispersion(trials.fit(start, degree))[0].overall
    widest = np.maximum(trials.widest(_WIDEST), start)

    step = _FINEST_STEPS[n_features > 1]
    scores: dict[int, float] = {}

    def bandwidth_at(n_steps: int) -> Floats:
        return np.minimum(start * np.exp(n_steps * step), widest)

    def score(factor: Floats) -> float:
        if (n_steps := round(np.log(factor[0]) / step)) not in scores:
            trial = trials.fit(bandwidth_at(n_steps), degree)
            fit = trial.at(points, trial.grid.parents)
            dof = trials.dof(*fit).sum()
            penalty = price * dof / max(n_rows - dof - 1, 0.01)
            scores[n_steps] = -trials.loss(fit[0]).sum() / n_rows - penalty
        return scores[n_steps]

    lowest, highest = np.array([[1 / narrowing], [(widest / start).max()]])
    maximise(score, np.ones(1), lowest, highest, n_steps=3 if n_features == 1 else 1)
    tried, shrinkage = sorted(scores), share ** (1 / (n_features + 4))
    return shrinkage * np.array([*map(bandwidth_at, tried)]), np.array([scores[k] for k in tried])
