"""How closely features depend on each other, which their margins do not show."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import special

from kernsmooth._core.asymmetric.column import Column
from kernsmooth._core.sample import Sample
from kernsmooth._core.ties import merged_ties
from kernsmooth._loops.jit import Floats

_MOST_POINTS = 2**12
_CHANCE = 3.0  # standard errors, which a curved dependence must exceed


def variance_inflations(
    sample: Sample, columns: Sequence[Column], features: list[int], n_rows: float
) -> Floats:
    """For these features: the variance of each one's normal scores, over what the others leave."""
    if len(features) < 2:
        return np.ones(len(features))
    ties = merged_ties(sample, _MOST_POINTS)
    size = min(n_rows, len(ties.points))
    if size < len(features) + 3:
        return np.ones(len(features))
    scores = np.array([_normal_scores(columns[j], ties.points[:, j]) for j in features])
    linear = _linear(scores, ties.weights) * (size - len(features) - 2) / size  # less chance's
    return np.maximum(linear, _curved(scores))


def _normal_scores(column: Column, values: Floats) -> Floats:
    ranks = column.ranks(column.values.searchsorted(values))
    return special.ndtri(ranks / (column.total_weight + 1))


def _linear(scores: Floats, weights: Floats) -> Floats:
    covariance = np.cov(scores, aweights=weights, bias=True) + 1e-9 * np.eye(len(scores))
    return np.diag(np.linalg.inv(covariance)) * np.diag(covariance)


def _curved(scores: Floats) -> Floats:
    """With any one other feature, in either direction, from the differences of neighbours."""
    steps = (np.diff(scores[:, given.argsort(kind="stable")]) for given in scores)
    left = np.array([np.square(each).mean(axis=1) / 2 for each in steps]) + 1e-9
    left /= scores.var(axis=1) + 1e-9
    np.fill_diagonal(left, 1.0)
    least = np.minimum(left, left.T).min(axis=1)
    return 1 / np.minimum(least * (1 + _CHANCE / math.sqrt(scores.shape[1])), 1.0)
