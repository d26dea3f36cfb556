"""How noisy the rows really are, and so what their weights mean.

Sums over independent rows have a known variance. Copies, survey weights that pass for counts,
clusters and autocorrelation multiply it by a design effect, and ties that arise by chance do not.
The effect is measured, and an exact figure takes its place where the rows offer one that agrees.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from kernsmooth._core.description import dispersion
from kernsmooth._core.description.dependence import design_effect
from kernsmooth._core.description.evidence import Evidence
from kernsmooth._core.description.groups import Groups
from kernsmooth._core.description.responses import grouped_rows, independent_squares
from kernsmooth._core.filters import SPLINES
from kernsmooth._core.sample import Sample, Totals
from kernsmooth._core.ties import Ties, merged_ties
from kernsmooth._loops.jit import Floats

# Whole weights must predict as repeated rows do, which have no Kish's size. So a measured effect
# gives way to that exact figure only for weights beyond any number of repeats that is usual.
_MOST_REPEATS = 16
_AGREEMENT = 1.2  # between a measured effect and an exact one, beyond chance
_LEAST_COPIES = 1.15  # as a measured effect: fewer are not worth a risk
_ATOM = 30  # times the measured weight of a row: a point this heavy is no set of copies


@dataclass(frozen=True)
class Noise:
    totals: Totals  # with the weights as they are read
    design_effect: float = 1.0  # multiplies the variance that independent rows would have
    groups: Groups | None = None  # a regression's rows, whose squares include that effect

    @property
    def n_effective(self) -> float:
        return self.totals.n_effective

    @property
    def n_independent(self) -> float:
        """How many independent rows of equal weight would be as noisy."""
        return self.n_effective / self.design_effect

    @property
    def independent_totals(self) -> Totals:
        """The totals of that many rows."""
        if self.design_effect == 1:
            return self.totals
        squared_weight = self.totals.weight**2 / self.n_independent
        return replace(self.totals, squared_weight=squared_weight, are_counts=False)


class _Reading(NamedTuple):
    effect: float | None  # None if the rows cannot tell
    groups: Groups | None = None
    is_table: bool = False  # the rows list the values of a grid, once each


# Given totals, the effect over independent rows whose weights are read as those say.
_Measure = Callable[[Totals], _Reading]


def reads_weights(totals: Totals, weighting: str) -> bool:
    """Whether it takes a measurement to tell what the weights mean."""
    has_repeats = totals.squared_weight * totals.unit > totals.weight
    return weighting == "auto" and totals.are_counts and has_repeats


def noise_of(evidence: Evidence, weighting: str) -> Noise:
    is_density = evidence.sample.responses is None
    measure = partial(_of_density if is_density else _of_regression, evidence)
    return _noise(measure, evidence.sample.totals, weighting, partial(_rows_tie, evidence))


def noise_of_values(values: Floats, weights: Floats, totals: Totals, weighting: str) -> Noise:
    """From ascending, distinct values of one feature with their summed weights; some will do."""

    def measure(totals: Totals) -> _Reading:
        squares = totals.own_weight * weights
        found = dispersion.of_values(values, weights, squares)
        return _of_points(found, weights, squares, totals)

    return _noise(measure, totals, weighting, lambda: 2 * len(values) < totals.n_rows)


def _noise(
    measure: _Measure, totals: Totals, weighting: str, rows_tie: Callable[[], bool]
) -> Noise:
    relative = replace(totals, are_counts=False)
    if weighting != "auto" or not totals.are_counts:
        # Only dependence between different rows is in question.
        effect, groups, _ = measure(relative)
        effect = _bounded(effect, totals)
        if groups is not None and totals.are_counts:
            groups = groups._replace(squares=groups.weights * (effect / totals.unit))
        return Noise(totals, effect, groups)
    effect, groups, is_table = measure(totals)
    kish_effect = totals.n_effective / relative.n_effective
    if effect is None:  # a table lists no row twice
        are_relative = kish_effect > _MOST_REPEATS and rows_tie()
    else:
        are_relative = not is_table and effect > max(math.sqrt(kish_effect), kish_effect / 4)
    effect = _bounded(effect, totals)
    if not (are_relative and reads_weights(totals, weighting)):
        return Noise(totals, effect, groups)
    if kish_effect > _MOST_REPEATS:
        return _noise(measure, relative, "relative", rows_tie)
    effect /= kish_effect
    return Noise(relative, 1.0 if math.isclose(effect, 1) else effect, groups)


def _bounded(effect: float | None, totals: Totals) -> float:
    """At least one independent row is left."""
    if effect is None or math.isclose(effect, 1):
        return 1.0
    return max(min(effect, totals.n_effective), 1.0)


def _rows_tie(evidence: Evidence) -> bool:
    """Whether most of the rows that are known as they came have an equal."""
    rows = evidence.sample if evidence.squared_weights is None else evidence.subsample.rows
    if not len(rows.points):  # then rows that outnumber their nodes
        return evidence.sample.totals.n_rows > 2 * len(evidence.sample.points)
    points = rows.points if rows.responses is None else np.c_[rows.points, rows.responses]
    return 2 * len(merged_ties(Sample(points, None, rows.totals)).points) < len(points)


def _of_regression(evidence: Evidence, totals: Totals) -> _Reading:
    groups, copies, blurs = grouped_rows(evidence, totals)
    effect = design_effect(groups, blurs)
    if effect is None:
        return _Reading(copies, groups)
    groups = groups._replace(squares=groups.squares * effect)
    return _Reading(effect * (copies or 1.0), groups)


def _of_density(evidence: Evidence, totals: Totals) -> _Reading:
    ties, are_raw = evidence.subsample.ties, evidence.squared_weights is None
    if ties is None and not are_raw:
        found = _of_binned_margins(evidence, totals)
        return _Reading(found and (found.effect if found.is_clear else 1.0))
    ties = ties or merged_ties(evidence.sample)
    squares = independent_squares(ties, totals)
    if (ties.weights**2).sum() <= (1 + 1e-9) * squares.sum():
        return _Reading(1.0)
    if evidence.n_nodes:
        found = _of_binned_margins(evidence, totals)
    else:
        found = _of_margins(ties if ties.is_complete else merged_ties(evidence.sample), totals)
    return _of_points(found, ties.weights, squares, totals)


def _of_margins(ties: Ties, totals: Totals) -> dispersion.Dispersion | None:
    """Copies show along every feature, and whatever else is uneven need not."""
    squares = independent_squares(ties, totals)
    orders = ((column, np.argsort(column)) for column in ties.points.T)
    return dispersion.evenest(
        [dispersion.of_values(x[order], ties.weights[order], squares[order]) for x, order in orders]
    )


def _of_binned_margins(evidence: Evidence, totals: Totals) -> dispersion.Dispersion | None:
    sample, n_nodes, spline = evidence.sample, evidence.n_nodes, SPLINES["cubic"]
    assert sample.weights is not None
    readings = []
    for column, width in zip(sample.points.T, evidence.bin_widths, strict=True):
        nodes, kept = np.split(column / width, [n_nodes])
        is_near = (nodes.min() < kept) & (kept < nodes.max())
        around = np.floor(kept[is_near]) + np.arange(-1, 3)[:, None]
        shares = spline(around - kept[is_near]) * sample.weights[n_nodes:][is_near]
        places = np.append(nodes.round(), around[shares > 0])
        weights = np.append(sample.weights[:n_nodes], shares[shares > 0])
        readings.append(dispersion.of_nodes(places, weights, totals.own_weight, spline))
    return dispersion.evenest(readings)


def _of_points(
    found: dispersion.Dispersion | None, weights: Floats, squares: Floats, totals: Totals
) -> _Reading:
    """The exact effect is that of taking the rows at each point, bar atoms, for copies."""
    if found is None:
        return _Reading(None)
    effect = found.effect if found.is_clear else 1.0
    is_usual = weights <= _ATOM * effect * np.maximum(squares / weights, totals.own_weight)
    if is_usual.mean() > 0.5:
        exact = float((weights[is_usual] ** 2).sum() / squares[is_usual].sum())
        # Off a grid, chance makes few ties, so less evidence will do.
        is_plain = not found.fills_grid and found.effect > (1 + exact) / 2 > _LEAST_COPIES
        if is_plain or (found.is_clear and exact < _AGREEMENT * found.highest):
            effect = exact
    return _Reading(effect, is_table=found.fills_grid and len(weights) == totals.n_rows)
