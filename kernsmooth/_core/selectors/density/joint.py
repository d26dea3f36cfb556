"""Several features: each one's margin gives the kernel's shape, and all together its size."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from kernsmooth._core.selectors.density import cross_validation, plugin, ties
from kernsmooth._core.selectors.density.cross_validation import Criterion, count_closed
from kernsmooth._core.selectors.density.feature import Feature
from kernsmooth._core.selectors.density.pairs import (
    STARTS_PER_BANDWIDTH,
    NormalPairs,
    Pairs,
    ceilings_in,
    lags_in_space,
)
from kernsmooth._core.selectors.density.thinning import evenly_thinned, thinned
from kernsmooth._core.selectors.problem import Problem, Selection
from kernsmooth._core.selectors.search import maximise
from kernsmooth._loops.jit import Floats

Rule = Callable[[Pairs], float]

_MOST_ASYMPTOTIC_FEATURES = 3  # with more, the plug-in formulas need astronomical samples
_MOST_PAIRED_ROWS = (2**12, 2**10)  # with that many features, and with more
_MOST_VALIDATED_ROWS = {2: 2**20, 3: 2**15, 4: 2**11}  # by the number of features
_LEAST_MARGINAL_SIZE = 50.0
_TIED_SHARE = 1 / 8
_NARROWEST = 1 / 24  # of the size for independent features: rows on a curve would take it to 0


def joint_bandwidth(problem: Problem, features: Sequence[Feature], rule: Rule) -> Floats:
    """Apply a rule at the resolution of a few thousand rows, and carry its answer over to all."""
    n_features, n = len(features), problem.sample.totals.n_effective
    most = _MOST_PAIRED_ROWS[n_features > _MOST_ASYMPTOTIC_FEATURES]
    scales = seen = np.array([_normal_scale(f, n, n_features, rule) for f in features])
    if n > most:  # finer detail is beyond so few rows
        seen = np.array([_normal_scale(f, most, n_features, rule) for f in features])
    n = min(feature.untied.pairs.n for feature in features)
    if n > 4 * most and _suits_nodes(features, seen):
        size, n_few = _size_from_nodes(problem, seen, rule, most), float(most)
    else:
        few, n = thinned(problem, features, scales, most)
        n_few = few.sample.totals.n_effective
        size = _size(few, seen, rule, n_few)
    bandwidth = size * scales * (n_few / n) ** (1 / (n_features + 4))
    return bandwidth.clip(*_limits_of(features))


def joint_validation(
    problem: Problem, features: Sequence[Feature], start: Floats, criterion: Criterion
) -> Selection:
    """Cross-validate as many rows as can be afforded, and carry the answer over to all of them."""
    most = _MOST_VALIDATED_ROWS[min(len(features), 4)] // 8 ** count_closed(problem.domain)
    if problem.n_nodes and _suits_nodes(features, 3 * start):
        sample = ties.with_noise(problem.sample, problem.sample.totals.squared_weight)
        few, n = replace(problem, sample=sample), sample.totals.n_effective
    else:
        few, n = thinned(problem, features, 3 * start, max(most, _MOST_PAIRED_ROWS[1]))
    growth = (n / few.sample.totals.n_effective) ** (1 / (len(features) + 4))
    score = criterion(few, start, cross_validation.own_weights(few))
    floors, ceilings = _limits_of(features)
    # The few rows that share a value would draw that feature's bandwidth to zero.
    floors = np.maximum(floors, _TIED_SHARE * start * [feature.has_ties for feature in features])
    return maximise(lambda width: score(width * growth), start, floors, ceilings, n_steps=2)


def _limits_of(features: Sequence[Feature]) -> tuple[Floats, Floats]:
    """The least and the greatest bandwidth that each feature allows."""
    margins = [feature.untied.pairs for feature in features]
    return np.array([m.floor for m in margins]), np.array([m.ceiling for m in margins])


def _suits_nodes(features: Sequence[Feature], scales: Floats) -> bool:
    """Whether binned rows can stand in as they are: in a plane they are few, but ties show."""
    return len(features) == 2 and all(
        not len(feature.atoms) and feature.step < scale / 20
        for feature, scale in zip(features, scales, strict=True)
    )


def _size_from_nodes(problem: Problem, scales: Floats, rule: Rule, n: int) -> float:
    """The size for `n` rows, from many more. Unlike a subsample's, it is the same for a stream."""
    usual = n ** (-1 / (len(scales) + 4))
    bin_width = usual / 2
    while True:
        nodes = evenly_thinned(problem.binned(bin_width * scales), n)
        size = _size(nodes, scales, rule, n, bin_width)
        if size > 1.25 * bin_width or bin_width < _NARROWEST * usual:
            return size
        bin_width /= 3


def _size(problem: Problem, scales: Floats, rule: Rule, n: float, bin_width: float = 0.0) -> float:
    """The multiple of the scales that suits `n` rows like these."""
    n_features = len(scales)
    usual, ceiling = n ** (-1 / (n_features + 4)), (ceilings_in(problem.domain) / scales).max()
    floor = min(max(_NARROWEST * usual, bin_width), ceiling)
    is_asymptotic = n_features <= _MOST_ASYMPTOTIC_FEATURES
    if rule is plugin.automatic and not is_asymptotic:
        # The squared error then heeds only the tightest cluster, but the likelihood every row.
        own = cross_validation.own_weights(problem)
        score = cross_validation.likelihood(problem, usual * scales, own)
        start, floors, ceilings = np.array([[usual], [floor], [ceiling]])
        found = maximise(lambda size: score(size * scales), start, floors, ceilings, n_steps=1)
        return found.bandwidth.item()
    lags = lags_in_space(problem, scales, 8 * usual)
    own_share = 1 / problem.sample.totals.n_effective
    fields = (
        lambda _: lags,
        n_features,
        n,
        own_share,
        usual / STARTS_PER_BANDWIDTH,
        floor,
        ceiling,
    )
    pairs = Pairs(*fields)
    # With many features, the rule is calibrated to be right for normal rows.
    bias = 1.0 if is_asymptotic else rule(NormalPairs(*fields)) / plugin.best_for_normal(pairs, 1.0)
    return rule(pairs) / bias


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
