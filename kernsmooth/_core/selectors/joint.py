"""Several features: each one's margin gives the kernel's shape, and all together its size."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from kernsmooth._core.sample import Sample, Totals
from kernsmooth._core.selectors import ties
from kernsmooth._core.selectors.feature import Feature
from kernsmooth._core.selectors.pairs import Pairs, ceilings_in, lags_in_space
from kernsmooth._core.selectors.plugin import best_for_normal
from kernsmooth._core.selectors.problem import Problem
from kernsmooth._loops.jit import Floats

_MOST_PAIRED_ROWS = 2**12
_LEAST_MARGINAL_SIZE = 50.0
_NARROWEST = 1 / 24  # of the size for independent features: rows on a curve would take it to 0
_TIE_BREAK = 1e-7
_PHASE = 0.6180339887498949  # irrational, so that no pick falls between two rows


def joint_bandwidth(
    problem: Problem, features: Sequence[Feature], rule: Callable[[Pairs], float]
) -> Floats:
    """Apply a plug-in rule to a few thousand rows, and carry its answer over to all of them."""
    n_features, n = len(features), problem.sample.totals.n_effective
    full = np.array([_normal_scale(f, n, n_features, rule) for f in features])
    few, n = thinned(problem, features, full, _MOST_PAIRED_ROWS)
    n_few = few.sample.totals.n_effective
    units = full
    if len(few.sample.points) > _MOST_PAIRED_ROWS / 2:  # finer detail is beyond so few rows
        units = np.array([_normal_scale(f, n_few, n_features, rule) for f in features])
    usual = n_few ** (-1 / (n_features + 4))
    lags = lags_in_space(few, units, 8 * usual)
    ceiling = float((ceilings_in(problem.domain) / units).max())
    limits = (usual / 8, min(_NARROWEST * usual, ceiling), ceiling)
    size = rule(Pairs(lambda _: lags, n_features, n_few, 1 / n_few, *limits))
    bandwidth = size * full * (n_few / n) ** (1 / (n_features + 4))
    return bandwidth.clip(*limits_of(features))


def limits_of(features: Sequence[Feature]) -> tuple[Floats, Floats]:
    floors, ceilings = np.array(
        [(f.untied.pairs.floor, f.untied.pairs.ceiling) for f in features]
    ).T
    return floors, ceilings


def _normal_scale(
    feature: Feature, n: float, n_features: int, rule: Callable[[Pairs], float]
) -> float:
    """The feature's scale, at the resolution that `n` rows give in this many features.

    For independent features, the best bandwidths go as the fourth root of the ratio of two
    roughnesses: of the margin, and of its second derivative.
    """
    pairs = feature.untied.pairs
    pairs = replace(pairs, n=min(pairs.n, max(n ** (5 / (n_features + 4)), _LEAST_MARGINAL_SIZE)))
    bandwidth = rule(pairs)
    scale = bandwidth / best_for_normal(pairs, 1.0)
    if bandwidth == pairs.ceiling:
        return scale
    return scale * (scale / pairs.normal_scale(0, bandwidth)) ** 0.25


def thinned(
    problem: Problem, features: Sequence[Feature], scales: Floats, most: int
) -> tuple[Problem, float]:
    """At most `most` rows without ties, and the effective size of the sample that they are from.

    Rows are picked by rank, so neither their order nor their units matter, nor whether equal
    ones come as counts. Values that are rounded, binned or atoms are scattered around themselves.
    """
    rows = _distinct(problem.sample, features, scales)
    bin_widths = (
        np.zeros(len(features)) if problem.condensed is None else problem.condensed.bin_widths
    )
    steps = np.maximum([feature.step for feature in features], bin_widths)
    has_ties = len(rows.points) < len(problem.sample.points) or ties.has_repeats(rows)
    if problem.condensed is not None:
        rows = ties.with_noise(rows, rows.totals.squared_weight)
    elif has_ties and not steps.all():  # on a grid, equal rows are no copies
        rows = ties.without_copies(ties.without_atoms(rows))
    points, weights = _picked(rows, most, may_repeat=has_ties and bool(steps.all()))
    spans = np.tile(steps, (len(points), 1))
    for span, column, feature, scale, width in zip(
        spans.T, points.T, features, scales, bin_widths, strict=True
    ):
        if len(atoms := feature.atoms):
            is_atom = atoms.searchsorted(column + 2 * width, "right") > atoms.searchsorted(
                column - 2 * width
            )
            span[is_atom] += 2 * scale
    if spans.any():
        jitter = np.random.default_rng(0).random(points.shape) - 0.5
        points = problem.domain.folded(points + spans * jitter)
    totals = Totals(len(points), float(weights.sum()), float(np.square(weights).sum()), False)
    return replace(
        problem, sample=Sample(points, weights, totals), condensed=None
    ), rows.totals.n_effective


def _picked(rows: Sample, most: int, may_repeat: bool) -> tuple[Floats, Floats]:
    """Points at even steps of the cumulative weight, and their new weights."""
    assert rows.weights is not None
    if len(rows.points) <= most and not may_repeat:
        return rows.points, rows.weights
    count = min(most, max(round(rows.totals.n_effective), 2)) if may_repeat else most
    ranks = rows.weights.cumsum()
    picks = ranks.searchsorted((np.arange(count) + _PHASE) / count * ranks[-1])
    if may_repeat:
        return rows.points[picks], np.ones(count)
    picks, repeats = np.unique(picks, return_counts=True)
    return rows.points[picks], repeats.astype(float)


def _distinct(sample: Sample, features: Sequence[Feature], scales: Floats) -> Sample:
    """In the order of the first feature with the fewest kinds of ties; the others break them."""
    leading = np.argmin([bool(feature.step) + bool(len(feature.atoms)) for feature in features])
    factors = _TIE_BREAK * np.exp(-np.sqrt(np.arange(len(scales)) + 1))
    factors[leading] = 1.0
    keys = np.zeros(len(sample.points))
    for column, feature, factor in zip(sample.points.T, features, factors / scales, strict=True):
        keys += (column - feature.centre) * factor
    order = np.argsort(keys)
    weights = None if sample.weights is None else sample.weights[order]
    return ties.merged_runs(sample.points.take(order, axis=0), weights, sample.totals)
