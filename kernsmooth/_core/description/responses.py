"""A regression's rows in groups that share a point, with exact copies counted once."""

from typing import cast

import numpy as np

from kernsmooth._core.description.evidence import Evidence
from kernsmooth._core.description.groups import Groups
from kernsmooth._core.sample import Sample, Totals
from kernsmooth._core.ties import Ties, merged_ties
from kernsmooth._loops.jit import Floats

_LEAST_WEIGHT = 1e-12  # of the greatest: lighter rows change no sum, and their squares underflow
_SAME_CENTROID = 2.0**-10  # bins: the nodes around a tie differ by rounding alone
_APART = 2.5  # bins between a feature's values, from which its nodes hardly share rows


def grouped_rows(evidence: Evidence, totals: Totals) -> tuple[Groups, float | None, Floats]:
    """The ordered groups, the design effect of the copies in their squares, and their blur.

    The effect is over independent rows with weights as `totals` reads them. It is None if equal
    rows may be so by chance. The blur is as `dependence.design_effect` takes it.
    """
    sample, some = evidence.sample, evidence.subsample.rows
    blurs = np.zeros(sample.n_features)
    if evidence.squared_weights is None:
        groups, copies = _of_rows(sample, totals)
    elif len(some.points) == totals.n_rows and some.responses is not None:
        groups, copies = _of_rows(some, totals)
    else:
        fields = sample.responses, sample.weights, evidence.squared_weights, evidence.scatter
        groups = Groups(sample.points, *cast(tuple[Floats, ...], fields))
        if evidence.n_nodes:
            groups, blurs = groups.in_cells(_SAME_CENTROID * evidence.bin_widths), _blurs(evidence)
        copies = _copies_among_many(evidence, totals)
        if totals.are_counts:
            groups = groups._replace(squares=groups.weights / totals.unit)
        groups = groups._replace(squares=groups.squares * (copies or 1.0))
    is_heavy = groups.weights > _LEAST_WEIGHT * groups.weights.max()
    return (groups if is_heavy.all() else groups.take(is_heavy)).ordered(), copies, blurs


def independent_squares(ties: Ties, totals: Totals) -> Floats:
    """The variance of the sum at each point, if the rows are independent."""
    return ties.weights / totals.unit if totals.are_counts else ties.squared_weights


def _of_rows(sample: Sample, totals: Totals) -> tuple[Groups, float | None]:
    ties = merged_ties(sample)
    groups, squares = Groups.of_ties(ties), independent_squares(ties, totals)
    if not groups.scatter.any():  # each point has one response
        return groups._replace(squares=groups.weights**2), _effect(groups.weights, squares)
    rows, is_rare = _distinct_rows(sample)
    if rows.weights[is_rare].sum() <= rows.weights.sum() / 2:
        return groups._replace(squares=squares), None
    squares = independent_squares(rows, totals)
    copies = _effect(rows.weights[is_rare], squares[is_rare])
    squares = np.where(is_rare, rows.weights**2, copies * squares)
    # The same points give the same order.
    sums = merged_ties(Sample(rows.points[:, :-1], squares + 1e-300, totals)).weights
    return groups._replace(squares=sums), copies


def _distinct_rows(sample: Sample) -> tuple[Ties, np.ndarray]:
    """Points with their responses, and which responses occur nowhere else: chance repeats none."""
    assert sample.responses is not None
    rows = merged_ties(
        Sample(np.c_[sample.points, sample.responses], sample.weights, sample.totals)
    )
    _, kinds, counts = np.unique(rows.points[:, -1], return_inverse=True, return_counts=True)
    return rows, counts[kinds] == 1


def _effect(weights: Floats, squares: Floats) -> float:
    return float((weights**2).sum() / squares.sum())


def _copies_among_many(evidence: Evidence, totals: Totals) -> float | None:
    """From the table of ties; or else, if responses never repeat, from the weights."""
    some, ties, _ = evidence.subsample
    if ties is not None and ties.scatter is not None and not ties.scatter.any():
        return _effect(ties.weights, independent_squares(ties, totals))
    has_counts = totals.are_counts and some.weights is not None and some.responses is not None
    if has_counts and _distinct_rows(some)[1].mean() > 0.5:
        return totals.squared_weight * totals.unit / totals.weight
    return None


def _blurs(evidence: Evidence) -> Floats:
    gaps = [np.diff(np.unique(column)) for column in evidence.subsample.rows.points.T]
    usual = np.array([np.median(gap) if len(gap) else 0.0 for gap in gaps])
    share = evidence.n_nodes / len(evidence.sample.points)
    return np.where(usual < _APART * evidence.bin_widths, share, 0.0)
