"""Several features: each one's margin gives the kernel's shape, and all together its size.

Levels are kept apart, so only rows at the same levels are neighbours, and only the other features
count as dimensions.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from kernsmooth._core.engine.tiles import MOST_BINNED_FEATURES
from kernsmooth._core.sample import Totals
from kernsmooth._core.selectors.density import cross_validation, plugin
from kernsmooth._core.selectors.density.cross_validation import Criterion, count_closed
from kernsmooth._core.selectors.density.margin import Margin
from kernsmooth._core.selectors.density.pairs import (
    STARTS_PER_BANDWIDTH,
    NormalPairs,
    Pairs,
    ceilings_in,
    lags_in_space,
)
from kernsmooth._core.selectors.density.thinning import (
    pooled,
    thinned,
    with_few_kept_rows,
    without_atoms,
)
from kernsmooth._core.selectors.problem import Problem, Selection
from kernsmooth._core.selectors.search import maximise
from kernsmooth._loops.jit import Floats

Rule = Callable[[Pairs], float]

_MOST_ASYMPTOTIC_FEATURES = 3  # with more, the plug-in formulas need astronomical samples
_MOST_POOLED_FEATURES = 2  # in a plane, nodes are few enough to pair
_MOST_PAIRED_ROWS = (2**12, 2**10)  # with that many features, and with more
_MOST_VALIDATED_ROWS = {2: 2**20, 3: 2**15, 4: 2**11}  # by the number of features
_LEAST_MARGINAL_SIZE = 50.0
_TIED_SHARE = 1 / 8
_NARROWEST = 1 / 24  # of the size for independent features: rows on a curve would take it to 0
_WIDEST_WITH_LEVELS = 1.5  # scales: about a lone row's size, if no two rows share their levels
_LEVEL_DISTANCE = 100  # in scales, which no kernel spans


class Joint:
    """Rows of several features that all vary."""

    def __init__(self, problem: Problem, margins: Sequence[Margin], independent: Totals) -> None:
        self.margins, self.features = margins, [margin.feature for margin in margins]
        self.problem = without_atoms(problem, self.features, independent)
        self.n = self.problem.sample.totals.n_effective
        self.is_smoothed = np.array([not feature.has_levels for feature in self.features])
        self.n_smoothed = int(self.is_smoothed.sum())
        self.floors, self.ceilings = np.array([(m.pairs.floor, m.pairs.ceiling) for m in margins]).T

    def bandwidth(self, rule: Rule) -> Floats:
        """Apply a rule at the resolution of a few thousand rows, and carry its answer over."""
        if not self.n_smoothed:
            return self.floors
        most = _MOST_PAIRED_ROWS[self.n_smoothed > _MOST_ASYMPTOTIC_FEATURES]
        scales = self._scales(self.n, rule)
        seen = self._scales(most, rule) if self.n > most else scales  # few rows show less detail
        can_pool = self.n_smoothed <= _MOST_POOLED_FEATURES and len(scales) <= MOST_BINNED_FEATURES
        if self.n > 4 * most and can_pool:
            size, n_few = self._pooled_size(seen, rule, most), float(most)
        else:
            few = thinned(self.problem, self.features, scales, most)
            n_few = few.sample.totals.n_effective
            size = self._size(few, seen, rule, n_few)
        return (size * scales / self._growth(n_few)).clip(self.floors, self.ceilings)

    def cross_validated(self, start: Floats, criterion: Criterion) -> Selection:
        """On as many rows as can be afforded, with the answer carried over to all of them."""
        few, features = self.problem, self.features
        most = _MOST_VALIDATED_ROWS[min(len(features), 4)] // 8 ** count_closed(few.domain)
        has_ties = np.array([bool(feature.step or len(feature.atoms)) for feature in features])
        if not few.n_nodes or len(features) > _MOST_POOLED_FEATURES or has_ties.any():
            few = thinned(few, features, 3 * start, max(most, _MOST_PAIRED_ROWS[1]))
        growth = np.where(self.is_smoothed, self._growth(few.sample.totals.n_effective), 1.0)
        score = criterion(few, start, cross_validation.own_weights(few))
        # The few rows that share a value would draw that feature's bandwidth to zero.
        floors = np.maximum(self.floors, _TIED_SHARE * start * has_ties)
        return maximise(lambda width: score(width * growth), start, floors, self.ceilings, 2)

    def _growth(self, n_few: float) -> float:
        """The bandwidth for so few rows, over that for all."""
        return (self.n / n_few) ** (1 / (self.n_smoothed + 4))

    def _scales(self, n: float, rule: Rule) -> Floats:
        return np.array(
            [
                margin.feature.step / _LEVEL_DISTANCE
                if margin.feature.has_levels
                else _normal_scale(margin.pairs, n, self.n_smoothed, rule)
                for margin in self.margins
            ]
        )

    def _pooled_size(self, scales: Floats, rule: Rule, n: int) -> float:
        """The size for `n` rows, from many more. Unlike a subsample's, it is steady."""
        usual = n ** (-1 / (self.n_smoothed + 4))
        bin_width = usual / 2 ** (3 - self.n_smoothed)
        problem = with_few_kept_rows(self.problem, self.features, scales)
        while True:
            nodes = pooled(problem, self.features, scales, bin_width, n)
            size = self._size(nodes, scales, rule, n, bin_width)
            if size > 1.25 * bin_width or bin_width < _NARROWEST * usual:
                return size
            bin_width /= 3
            if (bin_width * scales < problem.bin_widths)[self.is_smoothed].all():
                return size  # the fit's own bins hide the rest, so it will bin again

    def _size(
        self, few: Problem, scales: Floats, rule: Rule, n: float, bin_width: float = 0.0
    ) -> float:
        """The multiple of the scales that suits `n` rows like these."""
        usual = n ** (-1 / (self.n_smoothed + 4))
        ceiling = (ceilings_in(few.domain) / scales)[self.is_smoothed].max()
        ceiling = ceiling if self.is_smoothed.all() else min(ceiling, _WIDEST_WITH_LEVELS)
        floor = min(max(_NARROWEST * usual, bin_width), ceiling)
        is_asymptotic = self.n_smoothed <= _MOST_ASYMPTOTIC_FEATURES
        if rule is plugin.automatic and not is_asymptotic:
            # The squared error then heeds only the tightest cluster, but the likelihood every row.
            return self._likeliest_size(few, scales, np.array([[usual], [floor], [ceiling]]))
        blurs = (few.bin_widths / scales)[self.is_smoothed]
        lags = lags_in_space(few, scales, 8 * usual, float(np.sqrt(np.mean(blurs**2))))
        own_share, start = 1 / few.sample.totals.n_effective, usual / STARTS_PER_BANDWIDTH
        fields = (lambda _: lags, self.n_smoothed, n, own_share, start, floor, ceiling)
        pairs = Pairs(*fields)
        if is_asymptotic:
            return rule(pairs)
        # With many features, the rule is calibrated to be right for normal rows.
        return rule(pairs) * plugin.best_for_normal(pairs, 1.0) / rule(NormalPairs(*fields))

    def _likeliest_size(self, few: Problem, scales: Floats, start_and_limits: Floats) -> float:
        def widths(size: Floats) -> Floats:
            return np.where(self.is_smoothed, size * scales, self.floors)

        start, floors, ceilings = start_and_limits
        score = cross_validation.likelihood(few, widths(start), cross_validation.own_weights(few))
        return maximise(
            lambda size: score(widths(size)), start, floors, ceilings, 1
        ).bandwidth.item()


def _normal_scale(pairs: Pairs, n: float, n_features: int, rule: Rule) -> float:
    """A margin's scale, at the resolution that `n` rows give in this many features.

    For independent features, the best bandwidths go as the fourth root of the ratio of two
    roughnesses: of the margin, and of its second derivative.
    """
    pairs = replace(pairs, n=min(pairs.n, max(n ** (5 / (n_features + 4)), _LEAST_MARGINAL_SIZE)))
    bandwidth = rule(pairs)
    scale = bandwidth / plugin.best_for_normal(pairs, 1.0)
    if bandwidth == pairs.ceiling:
        return scale
    return scale * (scale / pairs.normal_scale(0, bandwidth)) ** 0.25
