"""One feature's rows as a density's selector reads them, and the bandwidths its kind allows."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from kernsmooth._core.description.features import MOST_SORTED_ROWS, Feature, Tally, tally_of
from kernsmooth._core.rules import peak_deviation, robust_spreads, standard_deviations
from kernsmooth._core.sample import Sample, Totals
from kernsmooth._core.selectors.density.pairs import (
    STARTS_PER_BANDWIDTH,
    Pairs,
    ceilings_in,
    lags_on_a_line,
)
from kernsmooth._core.selectors.problem import Problem, Selection
from kernsmooth._core.ties import merged_ties

_LEAST_STEPS = 1.01  # in a bandwidth: a narrower kernel would draw a comb
_LEAST_BINS = 1  # in a bandwidth: the blur of wider bins cannot be undone
_BLUR = 2.1  # bins: the nodes of one value lie within two of the heaviest
_BINS_PER_BANDWIDTH = 28  # their blur is then under a thousandth of its variance
_DEEPEST = 1e-9  # of the start, for a density that is infinite at a point
_NORMAL_IQR = 1.349
_COLLAPSE = 2.0  # ties may narrow a textbook selector's bandwidth this much
# The squared error that a mass on a bound adds, over that of one inside. The linear correction's is
# 6.4, and is raised since the selector sees a reflection's kink that it does not have.
_BOUND_COSTS = {"reflect": 2.0, "linear": 25.0}


@dataclass(frozen=True)
class Margin:
    feature: Feature
    problem: Problem  # of ascending values, without atoms, and with the size of independent rows
    given: Problem  # the same values, with their weights and size as they came
    least: float = 0.0  # set only if it is the given rows that are read

    @property
    def is_rounded(self) -> bool:
        """Whether independent rows share values, so that only one of them is to be left out."""
        sample = self.problem.sample
        return self.feature.step > 0 and sample.totals.n_effective > len(sample.points)

    @cached_property
    def pairs(self) -> Pairs:
        sample, feature = self.problem.sample, self.feature
        n, values = sample.totals.n_effective, sample.points[:, 0]
        deviation = peak_deviation(values, sample.weights) or feature.deviation
        start = deviation * max(n, 1.0) ** -0.2 / STARTS_PER_BANDWIDTH
        ceiling = ceilings_in(self.problem.domain).item()
        if ceiling == math.inf:  # no criterion asks for more, unless one row has all the weight
            ceiling = 2 * float(values[-1] - values[0])
        floor = max(_LEAST_STEPS * feature.step, _LEAST_BINS * self.problem.bin_widths.item())
        floor = min(max(floor, self.least, _DEEPEST * start), ceiling)
        if feature.has_levels and not self.least:
            floor = ceiling = feature.level_bandwidth(self.given.sample.totals.n_effective)
        limits = floor, ceiling, feature.seen.sparseness() if feature.seen else 0.0
        return Pairs(lags_on_a_line(self.problem, start), 1, n, 1 / n, start, *limits)

    def textbook_selection(self, select: Callable[["Margin"], Selection]) -> Selection:
        """For the rows as they are given, unless their ties make the bandwidth collapse."""
        untied = select(self)
        if self.problem is self.given:
            return untied
        given = replace(self, problem=self.given, least=untied.bandwidth.item() / _COLLAPSE)
        found = select(given)
        return found if found.bandwidth > given.pairs.floor else untied

    def shortened(self, bandwidth: float) -> Problem:
        """With nodes that follow the data's units, and no more of them than the bandwidth needs."""
        width = np.array([bandwidth / _BINS_PER_BANDWIDTH])
        is_long = self.problem.n_nodes or len(self.problem.sample.points) > MOST_SORTED_ROWS
        return self.problem.binned(width) if is_long else self.problem

    def robust_spread(self) -> float:
        """R's pilot scale: the lesser of the standard deviation and the scaled quartile range."""
        sample, bin_width = self.given.sample, self.given.bin_widths.item()
        if not bin_width or sample.weights is None:
            return robust_spreads(sample, _NORMAL_IQR).item()
        ranks, deviation = sample.weights.cumsum(), standard_deviations(sample).item()
        low, high = np.interp(ranks[-1] * np.array([0.25, 0.75]), ranks, sample.points[:, 0])
        are_tied = high - low < 4 * bin_width
        return deviation if are_tied else min(deviation, (high - low) / _NORMAL_IQR)


def margin_of(problem: Problem, index: int, feature: Feature, independent: Totals) -> Margin:
    """`independent` has the size of the independent sample that would be as noisy."""
    given = problem.only([index])
    if given is not problem and len(given.sample.points) > MOST_SORTED_ROWS:
        given = _sortable(given, feature.deviation * max(independent.n_effective, 1.0) ** -0.2)
    tally, totals = tally_of(given.sample)[0], given.sample.totals
    sample = Sample(tally.values[:, None], tally.weights, totals)
    given = replace(given, sample=sample, squared_weights=None)
    blur = _BLUR * given.bin_widths.item()
    untied = feature.without_atoms(tally, blur)
    weights, excess = _within_bounds(untied, feature, given, blur)
    if weights is tally.weights and independent.n_effective == totals.n_effective:
        return Margin(feature, given, given)
    weight = float(weights.sum())
    own_share = independent.own_weight / weight
    if not (feature.step or given.n_nodes or independent.are_counts):
        own_share = max(own_share, np.square(weights / weight).sum())  # of the rows that are left
    n = 1 / (own_share + _BOUND_COSTS[problem.boundary] * excess)
    sample = Sample(untied.values[:, None], weights, sized(independent, weight, max(n, 1.01)))
    return Margin(feature, replace(given, sample=sample), given)


def _sortable(margin: Problem, bandwidth: float) -> Problem:
    """With few enough values to sort. Nodes keep their places, so as not to be blurred twice."""
    if not margin.n_nodes:
        return margin.binned(np.array([bandwidth / _BINS_PER_BANDWIDTH]))
    sample, width = margin.sample, margin.bin_widths
    places = np.rint(sample.points / width)
    if places.max() - (first := places.min()) < len(places):
        sums = np.bincount((places[:, 0] - first).astype(np.int64), sample.weights)
        places, weights = first + np.argwhere(sums), sums[sums != 0].astype(np.float64)
    else:
        places, _, weights, *_ = merged_ties(replace(sample, points=places))
    points = margin.domain.folded(places * width)
    return replace(margin, sample=Sample(points, weights, sample.totals))


def sized(totals: Totals, weight: float, n: float) -> Totals:
    """For that much weight in `n` independent rows."""
    unit = n / weight if totals.are_counts else totals.unit
    return replace(totals, weight=weight, squared_weight=weight * (weight / n), unit=unit)


def _within_bounds(
    tally: Tally, feature: Feature, problem: Problem, blur: float
) -> tuple[np.ndarray, float]:
    """The weights without what rounded values hold beyond a bound, and its squared shares.

    A value on a bound stands for a whole step, but half of that is outside. The estimate keeps
    that excess as a spike, which is an error like noise and no detail to resolve.
    """
    weights, excess = tally.weights, 0.0
    if feature.has_levels or feature.step <= blur:
        return weights, excess
    for bound in filter(math.isfinite, problem.domain.bounds[0]):
        steps = np.abs(tally.values - bound) / feature.step
        is_outermost = steps < 0.5
        own, beside = weights @ is_outermost, weights @ (~is_outermost & (steps < 1.5))
        if own and beside:
            inside = 0.5 + np.average(steps[is_outermost], weights=weights[is_outermost])
            outside = min(max(own - beside * inside, 0.0), own * (1 - inside))
            excess += (outside / weights.sum()) ** 2
            weights = weights * (1 - is_outermost * outside / own)
    return weights, excess
