"""The noise of a density's rows: measured along each feature, and exact if ties are copies."""

import math

import numpy as np

from kernsmooth._core.description import dispersion
from kernsmooth._core.description.dispersion import Dispersion
from kernsmooth._core.description.evidence import Evidence
from kernsmooth._core.description.reading import Reading, independent_squares
from kernsmooth._core.sample import Totals
from kernsmooth._core.ties import Ties, merged_ties
from kernsmooth._loops.jit import Floats

# Set by the densities in `benchmarks/noise.py`.
_AGREEMENT = 1.2  # between a measured effect and an exact one, beyond chance
_LEAST_COPIES = 1.3  # as an exact effect, for a weak measurement to bear it out
_ATOM = 30  # times the measured weight of a row: a point this heavy is no set of copies
_LEAST_SQUARES = 1e-24  # of the greatest: lighter points change no sum, and may have underflowed
_LEAST_POINTS = 10  # whose counts have a common divisor by chance once in a thousand times


def of_evidence(evidence: Evidence, totals: Totals) -> Reading:
    ties, are_raw = evidence.subsample.ties, evidence.squared_weights is None
    if ties is None and not are_raw:
        found = _of_binned_margins(evidence, totals)
        return Reading(found and (found.effect if found.is_clear else 1.0))
    ties = ties or merged_ties(evidence.sample)
    squares = independent_squares(ties, totals)
    if (ties.weights**2).sum() <= (1 + 1e-9) * squares.sum():
        return Reading(1.0)
    if evidence.n_nodes:
        found = _of_binned_margins(evidence, totals)
    else:
        found = _of_margins(ties if ties.is_complete else merged_ties(evidence.sample), totals)
    return _of_points(found, ties.weights, squares, totals)


def of_values(values: Floats, weights: Floats, totals: Totals) -> Reading:
    squares = totals.own_weight * weights
    return _of_points(dispersion.of_values(values, weights, squares), weights, squares, totals)


def _of_margins(ties: Ties, totals: Totals) -> Dispersion | None:
    """Copies show along every feature, and whatever else is uneven need not."""
    squares = independent_squares(ties, totals)
    orders = ((column, np.argsort(column)) for column in ties.points.T)
    found = dispersion.evenest(
        [dispersion.of_values(x[order], ties.weights[order], squares[order]) for x, order in orders]
    )
    if found is None or ties.points.shape[1] == 1:
        return found
    n_places = math.prod(float(len(np.unique(column))) for column in ties.points.T)
    return found._replace(filled=len(ties.points) / n_places)


def _of_binned_margins(evidence: Evidence, totals: Totals) -> Dispersion | None:
    sample, n_nodes, spline = evidence.sample, evidence.n_nodes, evidence.spline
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
    found: Dispersion | None, weights: Floats, squares: Floats, totals: Totals
) -> Reading:
    """The exact effect is that of taking the rows at each point, bar atoms, for copies."""
    is_heavy = squares > _LEAST_SQUARES * squares.max()
    weights, squares, n_points = weights[is_heavy], squares[is_heavy], len(weights)
    repeats = common_repeats(weights**2 / squares)
    if found is None:
        return Reading(repeats if repeats > 1 else None)
    effect, is_sparse = found.effect if found.is_clear else 1.0, found.filled < dispersion.DENSE
    if repeats > 1 and found.effect < repeats * found.leeway:
        effect = repeats
    is_usual = weights <= _ATOM * effect * np.maximum(squares / weights, totals.own_weight)
    if is_usual.mean() > 0.5 and (is_sparse or effect != repeats):
        exact = float((weights[is_usual] ** 2).sum() / squares[is_usual].sum())
        # Where most places are empty, chance makes few ties, so less evidence will do.
        is_likely = is_sparse and exact > _LEAST_COPIES and found.effect > (1 + exact) / 2
        if is_likely or (effect > 1 and exact < _AGREEMENT * found.effect * found.leeway):
            effect = exact
    return Reading(effect, is_table=not is_sparse and n_points == totals.n_rows)


def common_repeats(counts: Floats) -> float:
    """How many times over every row occurs, given the number at each point."""
    whole = counts.round()
    if len(counts) < _LEAST_POINTS or not (
        np.abs(counts - whole).max() < 1e-4 and whole.max() < 2**53
    ):
        return 1.0
    return float(np.gcd.reduce(whole.astype(np.int64)))
