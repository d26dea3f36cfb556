"""Selectors that start from the best fixed bandwidth for least squares, and go on from there."""

from dataclasses import replace

import numpy as np

from kernsmooth._core.engine.tiles import MOST_BINNED_FEATURES
from kernsmooth._core.regression.families import Family
from kernsmooth._core.regression.observations import Observations
from kernsmooth._core.regression.trials import Trials
from kernsmooth._core.selectors.problem import Problem, Selection
from kernsmooth._core.selectors.regression.choices import REGRESSION_SELECTORS
from kernsmooth._core.selectors.search import maximise
from kernsmooth._core.subsample import random_rows
from kernsmooth._loops.jit import Floats

_MOST_NARROWING = (4.0, 2.0, 1.5)  # for one, two, and more features
_WIDEST = 2.0  # times the range of the data
_MOST_ROWS = 2**10  # that are scored, of more features than can be pooled
_AKAIKE, _STEADY = 2.0, 3.0  # prices of a degree of freedom; the second is less noisy
_CRITERIA = ("least_squares_cv", "gcv", "aicc")


def ladder_anchor(problem: Problem) -> Selection:
    """For an adaptive bandwidth: the best fixed one for a local line, which places the rungs."""
    return REGRESSION_SELECTORS["auto"](replace(problem, degree=min(problem.degree or 0, 1)))


def by_deviance(family: Family, name: str, problem: Problem) -> Selection:
    """The multiple of the least-squares bandwidth that has the least penalised deviance.

    Cross-validation and its kin all come to the corrected AIC, whose scores are then returned.
    """
    start = REGRESSION_SELECTORS["auto" if name in _CRITERIA else name](problem).bandwidth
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

    def score(factor: Floats) -> float:
        trial = trials.fit(np.minimum(start * factor, widest), degree)
        fit = trial.at(points, trial.grid.parents)
        dof = trials.dof(*fit).sum()
        return -trials.loss(fit[0]).sum() / n_rows - price * dof / max(n_rows - dof - 1, 0.01)

    lowest, highest = np.array([[1 / narrowing], [(widest / start).max()]])
    results = maximise(score, np.ones(1), lowest, highest, n_steps=3).cv_results
    assert results is not None
    shrinkage = share ** (1 / (n_features + 4))
    return np.minimum(start * results["bandwidth"], widest) * shrinkage, results["score"]
