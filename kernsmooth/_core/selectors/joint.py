"""Several features: each one's margin gives the kernel's shape, and all together its size."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from kernsmooth._core.selectors import cross_validation, plugin
from kernsmooth._core.selectors.feature import Feature
from kernsmooth._core.selectors.pairs import (
    STARTS_PER_BANDWIDTH,
    NormalPairs,
    Pairs,
    ceilings_in,
    lags_in_space,
)
from kernsmooth._core.selectors.problem import Problem
from kernsmooth._core.selectors.search import maximise
from kernsmooth._core.selectors.thinning import thinned
from kernsmooth._loops.jit import Floats

Rule = Callable[[Pairs], float]

_MOST_ASYMPTOTIC_FEATURES = 3  # with more, the plug-in formulas need astronomical samples
_MOST_PAIRED_ROWS = (2**12, 2**10)  # with that many features, and with more
_LEAST_MARGINAL_SIZE = 50.0
_NARROWEST = 1 / 24  # of the size for independent features: rows on a curve would take it to 0


def joint_bandwidth(problem: Problem, features: Sequence[Feature], rule: Rule) -> Floats:
    """Apply a rule to a few thousand rows, and carry its answer over to all of them."""
    n_features, n = len(features), problem.sample.totals.n_effective
    most = _MOST_PAIRED_ROWS[n_features > _MOST_ASYMPTOTIC_FEATURES]
    scales = seen = np.array([_normal_scale(f, n, n_features, rule) for f in features])
    few, n = thinned(problem, features, scales, most)
    n_few = few.sample.totals.n_effective
    if n > most:  # finer detail is beyond so few rows
        seen = np.array([_normal_scale(f, most, n_features, rule) for f in features])
    bandwidth = _size(few, seen, rule) * scales * (n_few / n) ** (1 / (n_features + 4))
    return bandwidth.clip(*limits_of(features))


def _size(problem: Problem, scales: Floats, rule: Rule) -> float:
    """The multiple of the scales that suits the rows."""
    n_features, n = len(scales), problem.sample.totals.n_effective
    usual, ceiling = n ** (-1 / (n_features + 4)), (ceilings_in(problem.domain) / scales).max()
    floor = min(_NARROWEST * usual, ceiling)
    is_asymptotic = n_features <= _MOST_ASYMPTOTIC_FEATURES
    if rule is plugin.automatic and not is_asymptotic:
        # The squared error then heeds only the tightest cluster, but the likelihood every row.
        own = cross_validation.own_weights(problem)
        score = cross_validation.likelihood(problem, usual * scales, own)
        limits = np.array([[usual], [floor], [ceiling]])
        return maximise(lambda size: score(size * scales), *limits, n_steps=1).bandwidth.item()
    lags = lags_in_space(problem, scales, 8 * usual)
    arguments = (lambda _: lags, n_features, n, 1 / n, usual / STARTS_PER_BANDWIDTH, floor, ceiling)
    pairs = Pairs(*arguments)
    if is_asymptotic:
        return rule(pairs)
    return rule(pairs) / rule(NormalPairs(*arguments)) * plugin.best_for_normal(pairs, 1.0)


def limits_of(features: Sequence[Feature]) -> tuple[Floats, Floats]:
    floors, ceilings = np.array(
        [(f.untied.pairs.floor, f.untied.pairs.ceiling) for f in features]
    ).T
    return floors, ceilings


def _normal_scale(feature: Feature, n: float, n_features: int, rule: Rule) -> float:
    """The feature's scale, at the resolution that `n` rows give in this many features.

    For independent features, the best bandwidths go as the fourth root of the ratio of two
    roughnesses: of the margin, and of its second derivative.
    """
    pairs = feature.untied.pairs
    pairs = replace(pairs, n=min(pairs.n, max(n ** (5 / (n_features + 4)), _LEAST_MARGINAL_SIZE)))
    bandwidth = rule(pairs)
    scale = bandwidth / plugin.best_for_normal(pairs, 1.0)
    if bandwidth == pairs.ceiling:
        return scale
    return scale * (scale / pairs.normal_scale(0, bandwidth)) ** 0.25
