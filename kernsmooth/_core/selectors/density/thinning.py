"""Reducing rows of several features to a number that can be paired, and freeing them of ties."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kernsmooth._core.description.features import Feature
from kernsmooth._core.sample import Sample, Totals, weighted_sample
from kernsmooth._core.selectors.density.margin import sized
from kernsmooth._core.selectors.problem import Problem
from kernsmooth._core.ties import merged_ties
from kernsmooth._loops.jit import Floats, Integers

_TIE_BREAK = 1e-7
_PHASE = 0.6180339887498949  # irrational, so that no pick falls between two rows
_CHANCE_TIES = 1.5  # times Kish's size of the distinct rows: so many independent ones share points
_SCATTERED_ROWS = 2**16  # add a sixteenth to the noise of the rows that are paired


def without_atoms(problem: Problem, features: Sequence[Feature], independent: Totals) -> Problem:
    """With the size of independent rows, and without those at an atom of every smoothed feature."""
    rows = replace(problem.sample, totals=independent)
    smoothed = [index for index, feature in enumerate(features) if not feature.has_levels]
    if smoothed and all(len(features[index].atoms) for index in smoothed):
        is_atom = np.logical_and.reduce(_at_atoms(rows.points, problem, features)[smoothed])
        if not is_atom.all():
            rows = rows.take(~is_atom)
            weight = len(rows.points) if rows.weights is None else float(rows.weights.sum())
            n = max(weight / independent.own_weight, 1.01)
            rows = replace(rows, totals=sized(independent, weight, n))
    return replace(problem, sample=rows, squared_weights=None)


def thinned(problem: Problem, features: Sequence[Feature], scales: Floats, most: int) -> Problem:
    """At most `most` rows without ties, as a sample of their own.

    Rows are picked by rank, so neither their order nor their units matter, nor whether equal
    ones come as counts.
    """
    rows, n, ties = problem.sample, problem.sample.totals.n_effective, problem.subsample.ties
    if not problem.n_nodes and (ties is None or ties.counts.max() > 1):
        rows = _distinct(rows)
    weights = np.ones(len(rows.points)) if rows.weights is None else rows.weights
    count = min(most, max(round(n), 2))
    if problem.n_nodes:  # even steps through a lattice would be more even than a sample
        picks = np.random.default_rng(0).choice(len(weights), count, p=weights / weights.sum())
        weights = np.ones(count)
    elif n * (weights @ weights) > _CHANCE_TIES * weights.sum() ** 2:
        picks, weights = _picks(weights, _order(rows, features, scales), count), np.ones(count)
    else:
        picks, weights = _distinct_picks(weights, _order(rows, features, scales), most)
    points = _scattered(rows.points[picks], problem, features, scales)
    return problem.with_rows(weighted_sample(points, weights, weighting="relative"))


def with_few_kept_rows(problem: Problem, features: Sequence[Feature], scales: Floats) -> Problem:
    """Long tails leave most rows unbinned, and far fewer of those show the density as well."""
    rows, totals = problem.sample, problem.sample.totals
    if len(rows.points) - problem.n_nodes <= 2 * _SCATTERED_ROWS:
        return problem
    weights = np.ones(len(rows.points)) if rows.weights is None else rows.weights
    of_nodes, of_kept = np.split(weights, [problem.n_nodes])
    order = _order(rows.take(slice(problem.n_nodes, None)), features, scales)
    picks, of_picks = _distinct_picks(of_kept, order, _SCATTERED_ROWS)
    of_picks *= of_kept.sum() / of_picks.sum()
    noise = max(np.square(of_picks).sum() - np.square(of_kept).sum(), 0.0) / weights.sum() ** 2
    totals = sized(totals, totals.weight, 1 / (1 / totals.n_effective + noise))
    points = rows.points[np.r_[: problem.n_nodes, problem.n_nodes + picks]]
    return replace(problem, sample=Sample(points, np.append(of_nodes, of_picks), totals))


def pooled(
    problem: Problem, features: Sequence[Feature], scales: Floats, bin_width: float, most: int
) -> Problem:
    """At most `most` nodes, which stand for the density with next to no sampling noise."""
    rows = problem.sample
    steps = np.array([0.0 if feature.has_levels else feature.step for feature in features])
    if _at_atoms(rows.points, problem, features).any() or (steps > bin_width * scales / 2).any():
        weights = np.ones(len(rows.points)) if rows.weights is None else rows.weights
        picks = _picks(weights, _order(rows, features, scales), _SCATTERED_ROWS)
        points = _scattered(rows.points[picks], problem, features, scales)
        n = 1 / (1 / rows.totals.n_effective + 1 / len(picks))
        problem = problem.with_rows(
            Sample(points, None, Totals(len(picks), len(picks), len(picks) ** 2 / n, False))
        )
    nodes = problem.binned(bin_width * scales)
    rows = nodes.sample
    rows = _distinct(replace(rows, points=_at_levels(rows.points, features)))
    assert rows.weights is not None
    picks, weights = _distinct_picks(rows.weights, np.lexsort(rows.points.T), most)
    return replace(nodes, sample=Sample(rows.points[picks], weights, problem.sample.totals))


def _distinct(rows: Sample) -> Sample:
    ties = merged_ties(rows)
    return Sample(ties.points, ties.weights, rows.totals)


def _order(sample: Sample, features: Sequence[Feature], scales: Floats) -> Integers:
    """By the first feature that is neither rounded nor has atoms; the others break its ties."""
    leading = int(np.argmin([bool(feature.step or len(feature.atoms)) for feature in features]))
    factors = _TIE_BREAK * np.exp(-np.sqrt(np.arange(len(scales)) + 1))
    factors[leading] = 1.0
    keys = np.zeros(len(sample.points))
    for column, feature, factor in zip(sample.points.T, features, factors / scales, strict=True):
        keys += (column - feature.centre) * factor
    return np.argsort(keys)


def _picks(weights: Floats, order: Integers, count: int) -> Integers:
    """The rows at even steps of the cumulative weight."""
    ranks = weights[order].cumsum()
    return order[ranks.searchsorted((np.arange(count) + _PHASE) / count * ranks[-1])]


def _distinct_picks(weights: Floats, order: Integers, most: int) -> tuple[Integers, Floats]:
    """The same with each row once, and their new weights."""
    if len(order) <= most:
        return order, weights[order]
    picks = _picks(weights, order, most)
    picks = picks[np.diff(picks, prepend=-1) != 0]
    return picks, np.maximum(
        weights[picks], weights.sum() / most
    )  # a heavier row is sure to be picked


def _at_atoms(points: Floats, problem: Problem, features: Sequence[Feature]) -> np.ndarray:
    """Of shape (n_features, n_points). Nodes lie within two bins of their rows."""
    columns = zip(points.T, features, problem.bin_widths, strict=True)
    return np.array([feature.is_at_atom(column, 2 * width) for column, feature, width in columns])


def _at_levels(points: Floats, features: Sequence[Feature]) -> Floats:
    columns = zip(points.T, features, strict=True)
    return np.column_stack(
        [f.at_levels(column) if f.has_levels else column for column, f in columns]
    )


def _scattered(
    points: Floats, problem: Problem, features: Sequence[Feature], scales: Floats
) -> Floats:
    """With rounded or binned values spread over their cells, and atoms over the feature's scale."""
    cells = np.maximum([feature.step for feature in features], problem.bin_widths)
    spans = cells + 2 * scales * _at_atoms(points, problem, features).T
    spans[:, [feature.has_levels for feature in features]] = 0.0
    if spans.any():
        points = points + spans * (np.random.default_rng(0).random(points.shape) - 0.5)
    return problem.domain.folded(_at_levels(points, features))
