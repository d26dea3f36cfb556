"""Reducing rows of several features to a number that can be paired, and freeing them of ties."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kernsmooth._core.sample import Sample, Totals
from kernsmooth._core.selectors.density import ties
from kernsmooth._core.selectors.density.feature import Feature
from kernsmooth._core.selectors.problem import Problem
from kernsmooth._loops.jit import Floats, Integers

_TIE_BREAK = 1e-7
_PHASE = 0.6180339887498949  # irrational, so that no pick falls between two rows


def thinned(
    problem: Problem, features: Sequence[Feature], scales: Floats, most: int
) -> tuple[Problem, float]:
    """At most `most` rows without ties, and the effective size of the sample that they are from.

    Rows are picked by rank, so neither their order nor their units matter, nor whether equal
    ones come as counts.
    """
    rows = problem.sample
    order, may_repeat = _order(rows, features, scales), problem.n_nodes > 0
    if problem.n_nodes:  # even steps through a lattice would be more even than a sample
        order = np.random.default_rng(0).permutation(order)
        rows = ties.with_noise(rows, rows.totals.squared_weight)
    elif all(feature.has_ties for feature in features):
        rows = ties.merged_runs(rows.take(order))
        order = np.arange(len(rows.points))
        if len(order) < rows.totals.n_rows or ties.has_repeats(rows):
            may_repeat = all(feature.step for feature in features)  # equal rows are then no copies
            rows = rows if may_repeat else ties.without_copies(ties.without_atoms(rows))
    picks, weights = _picks(rows, order, most, may_repeat)
    bin_widths = problem.bin_widths
    points = problem.domain.folded(_scattered(rows.points[picks], features, scales, bin_widths))
    totals = Totals(len(points), float(weights.sum()), float(np.square(weights).sum()), False)
    few = problem.with_rows(Sample(points, weights, totals))
    return few, rows.totals.n_effective


def evenly_thinned(nodes: Problem, most: int) -> Problem:
    """At most `most` of the nodes, which stand for the density with next to no sampling noise."""
    rows = nodes.sample
    picks, weights = _picks(rows, np.lexsort(rows.points.T), most, may_repeat=False)
    return replace(nodes, sample=Sample(rows.points[picks], weights, rows.totals))


def _order(sample: Sample, features: Sequence[Feature], scales: Floats) -> Integers:
    """By the first feature that is neither rounded nor has atoms; the others break its ties."""
    leading = int(np.argmin([bool(feature.step or len(feature.atoms)) for feature in features]))
    if not features[leading].has_ties:
        return np.argsort(sample.points[:, leading])
    factors = _TIE_BREAK * np.exp(-np.sqrt(np.arange(len(scales)) + 1))
    factors[leading] = 1.0
    keys = np.zeros(len(sample.points))
    for column, feature, factor in zip(sample.points.T, features, factors / scales, strict=True):
        keys += (column - feature.centre) * factor
    return np.argsort(keys)


def _picks(rows: Sample, order: Integers, most: int, may_repeat: bool) -> tuple[Integers, Floats]:
    """The rows at even steps of the cumulative weight, and their new weights."""
    weights = np.ones(len(order)) if rows.weights is None else rows.weights[order]
    if len(order) <= most and not may_repeat:
        return order, weights
    count = min(most, max(round(rows.totals.n_effective), 2)) if may_repeat else most
    ranks = weights.cumsum()
    picks = ranks.searchsorted((np.arange(count) + _PHASE) / count * ranks[-1])
    if may_repeat:
        return order[picks], np.ones(count)
    picks, repeats = np.unique(picks, return_counts=True)
    return order[picks], repeats.astype(float)


def _scattered(
    points: Floats, features: Sequence[Feature], scales: Floats, bin_widths: Floats
) -> Floats:
    """With rounded or binned values spread over their cells, and atoms over the feature's scale."""
    spans = np.zeros(points.shape) + np.maximum([feature.step for feature in features], bin_widths)
    for index, feature in enumerate(features):
        if len(feature.atoms):
            column, radius = points[:, index], 2 * bin_widths[index]
            first = feature.atoms.searchsorted(column - radius)
            is_atom = feature.atoms.searchsorted(column + radius, "right") > first
            spans[is_atom, index] += 2 * scales[index]
    if not spans.any():
        return points
    return points + spans * (np.random.default_rng(0).random(points.shape) - 0.5)
